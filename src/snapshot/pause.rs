//! Finds the mark that tells an object's controller to leave it alone, by the names that such marks have.

use serde_json::Value;

use crate::model::PauseMark;

/// A key with one of these words in its name is a mark, unless its value turns it off.
const PAUSE_WORDS: [&str; 4] = ["pause", "paused", "suspend", "suspended"];
/// Marks that say it with their value, by the end of their key.
const BY_VALUE: [(&str, &str); 2] = [
    ("shoot.gardener.cloud/ignore", "true"),
    ("do_not_reconcile", "true"),
];
/// Marks that count whatever their value.
const BY_PRESENCE: [&str; 2] = ["cluster.x-k8s.io/paused", "baremetalhost.metal3.io/paused"];

fn is_pausing(key: &str, value: &str) -> bool {
    let key = key.to_lowercase();
    let name = key.rsplit('/').next().unwrap_or_default();
    let is_named = name
        .split(['-', '_', '.'])
        .any(|word| PAUSE_WORDS.contains(&word))
        || name.starts_with("skip-reconcil");
    let is_off = ["false", "no", "0", "off"]
        .iter()
        .any(|off| value.eq_ignore_ascii_case(off));
    (is_named && !is_off)
        || BY_PRESENCE.contains(&key.as_str())
        || BY_VALUE
            .iter()
            .any(|(end, wanted)| key.ends_with(end) && value.eq_ignore_ascii_case(wanted))
}

pub fn in_metadata<'a>(
    annotations: impl Iterator<Item = (&'a String, &'a Value)>,
    labels: impl Iterator<Item = (&'a str, &'a str)>,
) -> Option<PauseMark> {
    for (key, value) in annotations {
        if value.as_str().is_some_and(|value| is_pausing(key, value)) {
            return Some(PauseMark::Annotation(key.clone()));
        }
    }
    for (key, value) in labels {
        if is_pausing(key, value) {
            return Some(PauseMark::Label(key.into()));
        }
    }
    None
}

pub fn in_spec(spec: &Value) -> Option<PauseMark> {
    ["paused", "suspend", "suspended"]
        .into_iter()
        .find(|key| spec[key] == true)
        .map(|key| PauseMark::Spec(key.into()))
}
