//! What the code for particular products needs kept of the objects that are read.

use super::{deployers, empty};
use crate::catalog::Interests;

fn field_names() -> impl Iterator<Item = (&'static str, &'static str)> {
    let groups = deployers::fields().chain([&empty::FIELDS]);
    groups.flat_map(|(group, paths)| paths.iter().map(move |path| (*group, *path)))
}

pub fn interests() -> Interests {
    Interests {
        fields: field_names()
            .filter_map(|(group, path)| Some((group, path.to_owned().try_into().ok()?)))
            .collect(),
        annotations: deployers::annotations(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_field_parses() {
        assert_eq!(interests().fields.len(), field_names().count());
    }
}
