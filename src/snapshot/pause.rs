//! Finds the mark that tells an object's controller to leave it alone, by the names that such marks have.

use serde_json::Value;

use crate::model::PauseMark;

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
    let says = |word: &str| ["pause", "paused", "suspend", "suspended"].contains(&word);
    let is_named = name.split(['-', '_', '.']).any(says) || name.starts_with("skip-reconcil");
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
    mut labels: impl Iterator<Item = (&'a str, &'a str)>,
) -> Option<PauseMark> {
    let mut annotations = annotations.filter_map(|(key, value)| Some((key, value.as_str()?)));
    let annotated = annotations
        .find(|(key, value)| is_pausing(key, value))
        .map(|(key, _)| PauseMark::Annotation(key.clone()));
    annotated.or_else(|| {
        labels
            .find(|(key, value)| is_pausing(key, value))
            .map(|(key, _)| PauseMark::Label(key.into()))
    })
}

pub fn in_spec(spec: &Value) -> Option<PauseMark> {
    ["paused", "suspend", "suspended"]
        .into_iter()
        .find(|key| spec[key] == true)
        .map(|key| PauseMark::Spec(key.into()))
}
