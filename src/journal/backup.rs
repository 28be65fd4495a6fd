//! Copies of whole objects, one file per run beside the log.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::{Value, json};

use super::appliable::{self, remove};
use crate::error::{Error, Result};

const FORMAT: u32 = 1;

#[derive(Deserialize)]
struct Saved {
    format: u32,
    action: String,
    /// Release 0.1.0 did not say.
    restorable: Option<bool>,
    redacted: bool,
    object: Value,
}

pub fn path(log: &Path, run: &str) -> PathBuf {
    // A run's id is read back from the log, which someone may have edited.
    let name: String = run.chars().filter(|c| c.is_ascii_alphanumeric() || *c == '-').collect();
    log.with_file_name("backups").join(format!("{name}.jsonl"))
}

/// One line of a backup file: the object as it was before `action`.
pub(super) fn line(object: &Value, action: &str, restorable: bool, keep_secrets: bool) -> String {
    let mut object = object.clone();
    let redacted = !keep_secrets && object["kind"] == "Secret" && object["apiVersion"] == "v1";
    if redacted {
        remove(&mut object, &["data", "stringData"]);
        // Several tools keep a copy of the whole Secret in an annotation.
        remove(&mut object["metadata"], &["annotations"]);
    }
    json!({"format": FORMAT, "action": action, "restorable": restorable, "redacted": redacted, "object": object})
        .to_string()
}

/// A run's saved objects, ready to be created again.
#[derive(Default)]
pub struct Restorable {
    pub objects: Vec<Value>,
    /// Secrets that were saved without their values, and so are left out.
    pub redacted: Vec<String>,
    /// The claims that come back empty, each with the volume that it was bound to.
    pub unbound: Vec<String>,
    pub damaged_lines: usize,
}

/// The first copy of each object that the run deleted or let go and that `is_wanted`, in the order to create them in.
pub fn restorable(log: &Path, run: &str, is_wanted: impl Fn(&Value) -> bool) -> Result<Restorable> {
    let path = path(log, run);
    let bytes = std::fs::read(&path).map_err(|error| {
        Error::new(format!("cannot read the backups in {}: {error}", path.display()))
            .hint("keep that folder beside the log")
    })?;
    let mut result = Restorable::default();
    let mut copies = Vec::new();
    for line in String::from_utf8_lossy(&bytes).lines() {
        match serde_json::from_str::<Saved>(line) {
            Ok(saved) if saved.format > FORMAT => {
                return Err(Error::new(format!("{} is from a newer release", path.display())).hint("upgrade unwedge"));
            }
            Ok(saved) if saved.object["metadata"].is_object() => copies.push(saved),
            _ => result.damaged_lines += 1,
        }
    }
    let field = |saved: &Saved, name: &str| saved.object["metadata"][name].as_str().unwrap_or_default().to_owned();
    let removes = |saved: &Saved| {
        saved
            .restorable
            .unwrap_or_else(|| !["nudge", "exempt", "revive", "adopt", "restore"].contains(&saved.action.as_str()))
    };
    let removed: BTreeSet<_> = copies.iter().filter(|saved| removes(saved)).map(|saved| field(saved, "uid")).collect();
    let homes: BTreeSet<_> =
        copies.iter().filter(|saved| removes(saved)).map(|saved| field(saved, "namespace")).collect();
    let mut seen = BTreeSet::new();
    let is_needed = |saved: &Saved| saved.object["kind"] == "Namespace" && homes.contains(&field(saved, "name"));
    copies.retain(|saved| {
        (is_needed(saved) || removed.contains(&field(saved, "uid")))
            && is_wanted(&saved.object)
            && seen.insert(field(saved, "uid"))
    });
    for saved in copies.into_iter().filter(|saved| !appliable::is_made_by(&saved.object, &seen)) {
        let name = format!("{}/{}", field(&saved, "namespace"), field(&saved, "name"));
        if saved.redacted {
            result.redacted.push(name);
            continue;
        }
        let volume =
            saved.object["spec"]["volumeName"].as_str().filter(|_| saved.object["kind"] == "PersistentVolumeClaim");
        result.unbound.extend(volume.map(|volume| format!("{name} (was {volume})")));
        result.objects.push(appliable::anew(saved.object));
    }
    appliable::arrange(&mut result.objects);
    Ok(result)
}
