//! Paths into an object, as catalog and rules files write them.

use serde::Deserialize;
use serde_json::Value;

use super::redact::redact;

/// One step of a path.
#[derive(Clone, Debug, PartialEq)]
enum Segment {
    Key(String),
    /// `[]`: each element of a list.
    Each,
    /// `{a,b}`: several fields of one map, joined by `/`.
    Join(Vec<String>),
}

/// A path such as `status.ingress[].hostname` or `metadata.annotations[example.com/id]`.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct FieldPath {
    text: String,
    segments: Vec<Segment>,
}

impl TryFrom<String> for FieldPath {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let segments = parse(&text).ok_or_else(|| {
            format!("`{text}` is not a path; write it like status.items[].id or metadata.annotations[example.com/id]")
        })?;
        let mut keys = segments.iter().flat_map(|segment| match segment {
            Segment::Key(key) => std::slice::from_ref(key),
            Segment::Join(keys) => keys,
            Segment::Each => &[],
        });
        let rooted = keys
            .next()
            .is_some_and(|root| matches!(root.as_str(), "metadata" | "spec" | "status"));
        if !rooted || keys.any(|key| key == "env" || key.contains("last-applied")) {
            return Err(format!(
                "`{text}` could put a secret into reports; a path starts with metadata, spec or status, \
                 and avoids env and last-applied annotations"
            ));
        }
        Ok(Self { text, segments })
    }
}

fn parse(text: &str) -> Option<Vec<Segment>> {
    let mut segments = Vec::new();
    let mut rest = text;
    loop {
        if let Some(keys) = rest.strip_prefix('{') {
            segments.push(Segment::Join(
                keys.strip_suffix('}')?.split(',').map(Into::into).collect(),
            ));
            return (segments.len() > 1).then_some(segments);
        }
        let (key, after) = rest.split_at(rest.find(['.', '[']).unwrap_or(rest.len()));
        if key.is_empty() || key.contains([']', ' ', '}']) {
            return None;
        }
        segments.push(Segment::Key(key.into()));
        rest = after;
        while let Some(bracketed) = rest.strip_prefix('[') {
            let (inner, after) = bracketed.split_once(']')?;
            let inner = inner.trim_matches(['"', '\'']);
            segments.push(if inner.is_empty() {
                Segment::Each
            } else {
                Segment::Key(inner.into())
            });
            rest = after;
        }
        if rest.is_empty() {
            return Some(segments);
        }
        rest = rest.strip_prefix('.')?;
    }
}

fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) if !text.is_empty() => Some(redact(text).into_owned()),
        Value::Bool(_) | Value::Number(_) => Some(value.to_string()),
        _ => None,
    }
}

/// A missing field keeps its place, as an empty text.
fn join_fields(map: &Value, keys: &[String]) -> String {
    let values: Vec<String> = keys
        .iter()
        .map(|key| map.get(key).and_then(scalar).unwrap_or_default())
        .collect();
    values.join("/")
}

impl FieldPath {
    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// The key, if this is the path of a label. Labels are known of an object that was not read whole.
    pub fn label(&self) -> Option<&str> {
        match &self.segments[..] {
            [Segment::Key(root), Segment::Key(field), Segment::Key(key)]
                if root == "metadata" && field == "labels" =>
            {
                Some(key)
            }
            _ => None,
        }
    }

    /// Whether it names a single field, and not the elements of a list.
    pub fn is_single(&self) -> bool {
        self.segments
            .iter()
            .all(|segment| matches!(segment, Segment::Key(_)))
    }

    /// The merge patch that sets a single field.
    pub fn patch(&self, mut value: Value) -> Value {
        for segment in self.segments.iter().rev() {
            if let Segment::Key(key) = segment {
                value = Value::from_iter([(key.clone(), value)]);
            }
        }
        value
    }

    /// The strings, numbers and booleans at this path. Maps and lists are never taken whole.
    pub fn pick(&self, object: &Value) -> Vec<String> {
        let mut here = vec![object];
        for segment in &self.segments {
            here = match segment {
                Segment::Key(key) => here
                    .into_iter()
                    .filter_map(|value| value.get(key))
                    .collect(),
                Segment::Each => here
                    .into_iter()
                    .filter_map(Value::as_array)
                    .flatten()
                    .collect(),
                Segment::Join(keys) => {
                    return here.into_iter().map(|map| join_fields(map, keys)).collect();
                }
            };
        }
        here.into_iter().filter_map(scalar).collect()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    fn pick(path: &str) -> Result<Vec<String>, String> {
        let object = json!({
            "metadata": {"annotations": {"a.io/id": "x"}},
            "status": {"list": [{"k": "A", "n": 1}, {"k": "B"}], "map": {"secret": "s"}},
        });
        FieldPath::try_from(path.to_owned()).map(|path| path.pick(&object))
    }

    #[test]
    fn picks_scalars_through_lists_and_dotted_keys() {
        assert_eq!(pick("metadata.annotations[a.io/id]").unwrap(), ["x"]);
        assert_eq!(pick("status.list[].k").unwrap(), ["A", "B"]);
        assert_eq!(pick("status.list[].{k,n}").unwrap(), ["A/1", "B/"]);
        assert!(pick("status.map").unwrap().is_empty());
    }

    #[test]
    fn refuses_paths_to_secrets_and_malformed_ones() {
        let applied = "metadata.annotations[kubectl.kubernetes.io/last-applied-configuration]";
        for path in [
            "data.key",
            "spec.containers[].env[].value",
            applied,
            "",
            "spec..x",
            "spec[x",
            "{spec,data}",
        ] {
            assert!(pick(path).is_err(), "{path}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn no_accepted_path_yields_a_whole_map(path in "(status|metadata)[a-z.\\[\\]{},é]{0,12}") {
            prop_assert!(pick(&path).unwrap_or_default().iter().all(|value| !value.contains("secret")));
        }
    }
}
