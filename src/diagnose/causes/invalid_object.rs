//! `invalid-object`: the type's schema rejects even a patch that touches only the finalizers.

use crate::model::{Cause, Failure, Finding, Object, Target};

pub fn find(object: &Object, failure: &Failure) -> Finding {
    let rule = failure.message.split_once(" is invalid: ").map_or(failure.message.as_str(), |(_, rule)| rule);
    // A rule on the whole object names no field.
    let field = rule
        .trim_start_matches('[')
        .split_once(':')
        .map(|(field, _)| field)
        .filter(|field| !field.contains(['<', ' ']));
    let field = field.filter(|field| !field.is_empty()).unwrap_or("spec.FIELD");
    let patch = field.rsplit('.').fold("VALUE".to_owned(), |inner, key| format!("{{{key:?}:{inner}}}"));
    let mut command = vec!["kubectl".to_owned(), "patch".into()];
    command.extend(Target::from(&object.id).arguments());
    command.extend(["--type=merge".into(), "-p".into(), patch]);
    Finding::new(Cause::InvalidObject, &object.id, "", format!("the schema rejects any change to it: {rule}"))
        .evidence([format!("The server says: {failure}")])
        .advice("Fill in a value that meets the rule, run that patch, then run fix again.")
        .suggest(command)
}
