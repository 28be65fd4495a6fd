//! Copies of whole objects, one file per run beside the log.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::appliable;
use super::confidential::{self, Values};
use super::keys::{self, Secrecy};
use super::seal::{PrivateKey, PublicKey};
use crate::error::{Error, Result};
use crate::model::manifest::anew;

const FORMAT: u32 = 2;

/// How many lines share one seal. Sealing takes as long for one value as for many, but a damaged seal loses them all.
const LINES_IN_A_SEAL: usize = 100;

/// One line of a backup file. docs/formats.md specifies it.
#[derive(Serialize, Deserialize)]
struct Saved {
    action: String,
    format: u32,
    /// Release 0.1.0 did not say.
    restorable: Option<bool>,
    /// It is a Secret, and `object` lacks its values.
    redacted: bool,
    /// The JSON Pointers of what was taken out of `object`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    hidden: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    sealed: Option<Sealed>,
    object: Value,
}

/// What was taken out of the objects on this line and the next ones, for whoever has the key.
#[derive(Serialize, Deserialize)]
struct Sealed {
    recipient: String,
    /// In base64, an `age` file that holds `ByUid` as JSON.
    values: String,
}

type ByUid = BTreeMap<String, Values>;

impl Sealed {
    fn new(values: &ByUid, key: &PublicKey) -> Result<Self> {
        let sealed = key.seal(json!(values).to_string().as_bytes())?;
        Ok(Self {
            recipient: key.name(),
            values: BASE64_STANDARD.encode(sealed),
        })
    }

    fn open(&self, keys: &BTreeMap<String, &PrivateKey>) -> Result<ByUid, Lack> {
        let key = keys
            .get(&self.recipient)
            .ok_or_else(|| Lack::NoKey(self.recipient.clone()))?;
        let json = BASE64_STANDARD
            .decode(&self.values)
            .ok()
            .and_then(|sealed| key.open(&sealed));
        json.and_then(|json| serde_json::from_slice(&json).ok())
            .ok_or(Lack::Damaged)
    }
}

/// An object as it was before a write.
pub(super) struct Original<'a> {
    pub object: &'a Value,
    pub action: &'a str,
    pub restorable: bool,
}

pub fn path(log: &Path, run: &str) -> PathBuf {
    // A run's id is read back from the log, which someone may have edited.
    let name: String = run
        .chars()
        .filter(|c| c.is_ascii_alphanumeric() || *c == '-')
        .collect();
    log.with_file_name("backups").join(format!("{name}.jsonl"))
}

/// Turns objects into the lines of a backup file, and remembers what the user should hear of that.
pub struct Packer {
    secrecy: Secrecy,
    /// The key file that this run has made.
    pub made_key: Option<PathBuf>,
}

impl Packer {
    pub fn new(secrecy: Secrecy) -> Self {
        Self {
            secrecy,
            made_key: None,
        }
    }

    /// One line for each.
    pub(super) fn lines(&mut self, originals: &[Original]) -> Result<Vec<String>> {
        let mut lines = Vec::new();
        for batch in originals.chunks(LINES_IN_A_SEAL) {
            for saved in self.pack(batch)? {
                let line = serde_json::to_string(&saved);
                lines.push(
                    line.map_err(|error| Error::new(format!("cannot make a backup: {error}")))?,
                );
            }
        }
        Ok(lines)
    }

    fn pack(&mut self, batch: &[Original]) -> Result<Vec<Saved>> {
        let is_clear = matches!(self.secrecy, Secrecy::Clear);
        let mut packed = Vec::new();
        let mut taken = ByUid::new();
        for original in batch {
            let mut object = original.object.clone();
            let values = if is_clear {
                Values::new()
            } else {
                confidential::take(&mut object)
            };
            let saved = Saved {
                action: original.action.into(),
                format: FORMAT,
                restorable: Some(original.restorable),
                redacted: !is_clear && confidential::is_secret(&object),
                hidden: values.keys().cloned().collect(),
                sealed: None,
                object,
            };
            if saved.is_partial() {
                taken.entry(saved.field("uid")).or_insert(values);
            }
            packed.push(saved);
        }
        if let Some(first) = packed.iter_mut().find(|saved| saved.is_partial())
            && let Some(key) = self.recipient()?
        {
            first.sealed = Some(Sealed::new(&taken, &key)?);
        }
        Ok(packed)
    }

    fn recipient(&mut self) -> Result<Option<PublicKey>> {
        if let Secrecy::Unmade(path) = self.secrecy.clone() {
            self.secrecy = Secrecy::Sealed(keys::make(&path)?);
            self.made_key = Some(path);
        }
        Ok(if let Secrecy::Sealed(recipient) = &self.secrecy {
            Some(recipient.clone())
        } else {
            None
        })
    }
}

/// Why a saved object lacks its secret values.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lack {
    NotSaved,
    /// The public key whose private one would open them.
    NoKey(String),
    Damaged,
}

impl Saved {
    fn field(&self, name: &str) -> String {
        self.object["metadata"][name]
            .as_str()
            .unwrap_or_default()
            .to_owned()
    }

    fn is_partial(&self) -> bool {
        self.redacted || !self.hidden.is_empty()
    }

    fn hides_essentials(&self) -> bool {
        self.hidden
            .iter()
            .any(|pointer| confidential::is_essential(pointer))
    }

    /// Whether the write that it was saved for ended it.
    fn is_removed(&self) -> bool {
        self.restorable.unwrap_or_else(|| {
            !["nudge", "exempt", "revive", "adopt", "restore"].contains(&self.action.as_str())
        })
    }
}

/// Puts the sealed values back, and says of each line why it still lacks them, if it does.
fn unseal(lines: Vec<Saved>, keys: &[PrivateKey]) -> Vec<(Saved, Option<Lack>)> {
    let keys = keys.iter().map(|key| (key.public().name(), key)).collect();
    let mut opened = Err(Lack::NotSaved);
    let mut result = Vec::new();
    for mut saved in lines {
        if let Some(sealed) = saved.sealed.take() {
            opened = sealed.open(&keys);
        }
        if !saved.is_partial() {
            result.push((saved, None));
            continue;
        }
        let uid = saved.field("uid");
        let lack = match opened.as_ref().map(|values| values.get(&uid)) {
            Ok(Some(values)) => {
                confidential::put_back(&mut saved.object, values.clone());
                None
            }
            // The line with its seal could not be read.
            Ok(None) => Some(Lack::Damaged),
            Err(lack) => Some(lack.clone()),
        };
        result.push((saved, lack));
    }
    result
}

/// A run's saved objects, ready to be created again.
#[derive(Default)]
pub struct Restorable {
    pub objects: Vec<Value>,
    /// The Secrets that lack their values, and so are left out.
    pub left_out: BTreeMap<Lack, Vec<String>>,
    /// The other objects that lack some. Applied as they are, they would not be what they were.
    pub incomplete: BTreeMap<Lack, Vec<String>>,
    /// What there is of those.
    pub remnants: Vec<Value>,
    /// The claims that come back empty, each with the volume that it was bound to.
    pub unbound: Vec<String>,
    pub damaged_lines: usize,
}

impl Restorable {
    fn add(&mut self, saved: Saved, lack: Option<Lack>) {
        let name = format!("{}/{}", saved.field("namespace"), saved.field("name"));
        let kind = saved.object["kind"].as_str().unwrap_or_default();
        if let Some(lack) = lack {
            if saved.redacted {
                self.left_out.entry(lack).or_default().push(name);
                return;
            }
            if saved.hides_essentials() {
                let described = format!("{kind} {}", name.trim_start_matches('/'));
                self.incomplete.entry(lack).or_default().push(described);
                self.remnants.push(anew(saved.object));
                return;
            }
        }
        if kind == "PersistentVolumeClaim"
            && let Some(volume) = saved.object["spec"]["volumeName"].as_str()
        {
            self.unbound.push(format!("{name} (was {volume})"));
        }
        self.objects.push(anew(saved.object));
    }
}

/// The first copy of each object that the run deleted or let go and that `is_wanted`, in the order to create them in.
pub fn restorable(
    log: &Path,
    run: &str,
    keys: &[PrivateKey],
    is_wanted: impl Fn(&Value) -> bool,
) -> Result<Restorable> {
    let (copies, damaged_lines) = read_saved(&path(log, run))?;
    let (mut uids, mut namespaces) = (BTreeSet::new(), BTreeSet::new());
    for saved in copies.iter().filter(|saved| saved.is_removed()) {
        uids.insert(saved.field("uid"));
        namespaces.insert(saved.field("namespace"));
    }
    let mut seen = BTreeSet::new();
    let mut copies = unseal(copies, keys);
    copies.retain(|(saved, _)| {
        // Objects cannot come back without their namespace.
        let holds_removed =
            saved.object["kind"] == "Namespace" && namespaces.contains(&saved.field("name"));
        (holds_removed || uids.contains(&saved.field("uid")))
            && is_wanted(&saved.object)
            && seen.insert(saved.field("uid"))
    });
    let mut result = Restorable {
        damaged_lines,
        ..Restorable::default()
    };
    for (saved, lack) in copies {
        if !appliable::is_made_by(&saved.object, &seen) {
            result.add(saved, lack);
        }
    }
    appliable::arrange(&mut result.objects);
    Ok(result)
}

/// An object in a run's backups, as it was.
pub struct Copy {
    pub object: Value,
    /// The action of the write that it was saved for.
    pub action: String,
    /// Made again from this, it would lack secret values.
    pub lacks_values: bool,
}

/// Every copy that a run made, in the order in which it did.
pub fn copies(log: &Path, run: &str, keys: &[PrivateKey]) -> Result<Vec<Copy>> {
    let (lines, _) = read_saved(&path(log, run))?;
    let mut copies = Vec::new();
    for (saved, lack) in unseal(lines, keys) {
        copies.push(Copy {
            lacks_values: lack.is_some() && (saved.redacted || saved.hides_essentials()),
            object: saved.object,
            action: saved.action,
        });
    }
    Ok(copies)
}

/// The lines of a backup file that can be read, and how many cannot.
fn read_saved(path: &Path) -> Result<(Vec<Saved>, usize)> {
    let bytes = std::fs::read(path).map_err(|error| {
        Error::new(format!(
            "cannot read the backups in {}: {error}",
            path.display()
        ))
        .hint("keep that folder beside the log")
    })?;
    let mut copies = Vec::new();
    let mut damaged_lines = 0;
    for line in String::from_utf8_lossy(&bytes).lines() {
        match serde_json::from_str::<Saved>(line) {
            Ok(saved) if saved.format > FORMAT => {
                return Err(
                    Error::new(format!("{} is from a newer release", path.display()))
                        .hint("upgrade unwedge"),
                );
            }
            Ok(saved) if saved.object["metadata"].is_object() => copies.push(saved),
            _ => damaged_lines += 1,
        }
    }
    Ok((copies, damaged_lines))
}
