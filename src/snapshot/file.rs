//! Saves a snapshot, and loads whatever `--from` names.

use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::dump::{Dump, UNNAMED};
use super::parsed::ParsedFile;
use super::store::{Origin, Snapshot};
use crate::catalog::Catalog;
use crate::error::{Error, Result};
use crate::input::Source;
use crate::input::dump::{Unpacked, unpack};
use crate::model::redact;
use crate::model::resource::NAMESPACES;
use crate::model::text::count;

const SCHEMA: &str = "unwedge-snapshot/v1";
const HINT: &str = "--from takes a snapshot, or the output of `kubectl get -o json`, `-o yaml` or `kubectl describe`";

/// A saved snapshot, with the name of its format.
#[derive(Serialize, Deserialize)]
struct Envelope<T> {
    schema: String,
    snapshot: T,
}

impl Snapshot {
    pub fn to_json(&self) -> Result<String> {
        serde_json::to_string(&Envelope {
            schema: SCHEMA.into(),
            snapshot: self,
        })
        .map_err(|error| Error::new(format!("cannot encode the snapshot: {error}")))
    }

    /// Gives this name to a namespace of which only the status was pasted.
    pub fn name_unnamed(&mut self, name: &str) {
        for listing in self.lists.get_mut(&NAMESPACES).into_iter().flatten() {
            if let [only] = listing.objects.as_mut_slice()
                && only.id.name == UNNAMED
            {
                only.id.name = name.into();
            }
        }
    }

    /// Loads one snapshot, or kubectl's output from a file, a folder, an archive or standard input. With it come notes
    /// on what was passed over.
    pub fn load(path: &Path, catalog: &Catalog) -> Result<(Self, Vec<String>)> {
        let mut loader = Loader {
            catalog,
            dump: Dump::new(catalog),
            saved: None,
            other_files: 0,
            stray_lines: 0,
            damaged: Vec::new(),
        };
        unpack(path, &mut |file| loader.take(file))?;
        let notes = loader.notes();
        match (loader.saved, loader.dump.objects_seen) {
            (Some((_, snapshot)), 0) => Ok((snapshot, notes)),
            (Some((name, _)), _) => Err(among_others(&name)),
            (None, 0) => Err(loader.damaged.into_iter().next().unwrap_or_else(|| {
                Error::new(format!("{} holds no Kubernetes objects", path.display())).hint(HINT)
            })),
            (None, _) => Ok((loader.dump.into_snapshot(), notes)),
        }
    }
}

/// Gathers the files of one `--from`.
struct Loader<'c> {
    catalog: &'c Catalog,
    dump: Dump<'c>,
    /// With the name of its file.
    saved: Option<(String, Snapshot)>,
    other_files: usize,
    stray_lines: usize,
    damaged: Vec<Error>,
}

fn among_others(name: &str) -> Error {
    Error::new(format!("{name} is a snapshot among other objects")).hint("pass it alone")
}

impl Loader<'_> {
    fn take(&mut self, file: Unpacked) -> Result<()> {
        match file {
            Unpacked::Alone(source) => self.read(source)?,
            Unpacked::Other => self.other_files += 1,
            Unpacked::Member(source) => {
                if let Err(error) = source.and_then(|source| self.read(source)) {
                    self.damaged.push(error);
                }
            }
        }
        Ok(())
    }

    /// What a damaged file held before its fault is kept.
    fn read(&mut self, mut source: Source) -> Result<()> {
        let mut parsed = ParsedFile::parse(&mut source, self.catalog);
        let fault = parsed
            .dump
            .fault
            .take()
            .map(|fault| source.error(fault).hint(HINT));
        let error = parsed.error.take().or(fault);
        if parsed.is_empty() {
            self.other_files += usize::from(error.is_none());
        } else {
            self.stray_lines += parsed.stray_lines;
            self.dump.absorb(parsed.dump);
            for document in parsed.own_documents {
                self.keep_snapshot(&source, document)?;
            }
        }
        error.map_or(Ok(()), Err)
    }

    fn keep_snapshot(&mut self, source: &Source, mut document: Value) -> Result<()> {
        if document["schema"] != SCHEMA {
            let hint = format!("this release reads {SCHEMA}, which `unwedge snapshot` makes");
            return Err(source
                .error(format!(
                    "has the schema {}",
                    document["schema"].as_str().unwrap_or_default()
                ))
                .hint(hint));
        }
        if self.saved.is_some() {
            return Err(among_others(&source.name));
        }
        redact_all(&mut document);
        let envelope = Envelope::<Snapshot>::deserialize(document)
            .map_err(|error| source.error(format!("the snapshot is damaged: {error}")))?;
        self.saved = Some((
            source.name.clone(),
            Snapshot {
                origin: Origin::Snapshot,
                ..envelope.snapshot
            },
        ));
        Ok(())
    }

    fn notes(&self) -> Vec<String> {
        let tally = [
            (self.other_files, "other file"),
            (self.dump.skipped_documents, "other document"),
            (self.stray_lines, "other line"),
            (self.dump.repeated, "older copy"),
        ];
        let parts: Vec<String> = tally
            .iter()
            .filter(|(number, _)| *number > 0)
            .map(|(number, what)| count(*number, what))
            .collect();
        let mut notes = Vec::new();
        if !parts.is_empty() {
            notes.push(format!("Passed over {}.", parts.join(", ")));
        }
        if let Some(first) = self.damaged.first() {
            let files = count(self.damaged.len(), "file");
            notes.push(format!(
                "{files} could not be read in full, such as: {}",
                first.message
            ));
        }
        notes
    }
}

/// An earlier release may have left credentials in a snapshot.
fn redact_all(value: &mut Value) {
    match value {
        Value::String(text) => *text = redact(text).into_owned(),
        Value::Array(items) => items.iter_mut().for_each(redact_all),
        Value::Object(map) => map.values_mut().for_each(redact_all),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use flate2::Compression;
    use flate2::write::GzEncoder;
    use proptest::prelude::*;

    use super::*;
    use crate::testing::fixture::{catalog, json, namespace, widget, with};

    fn objects() -> [Value; 2] {
        let stamps = json!({"metadata": {"deletionTimestamp": "2026-01-02T00:00:00Z", "resourceVersion": "9"}});
        [namespace("shop"), widget("acme.test", "shop/w0")]
            .map(|object| with(object, stamps.clone()))
    }

    fn gzip(bytes: &[u8]) -> Vec<u8> {
        let mut packer = GzEncoder::new(Vec::new(), Compression::fast());
        packer.write_all(bytes).unwrap();
        packer.finish().unwrap()
    }

    fn archive(files: &[(&str, String)]) -> Vec<u8> {
        let mut builder = tar::Builder::new(Vec::new());
        for (name, text) in files {
            let mut header = tar::Header::new_gnu();
            header.set_size(text.len() as u64);
            builder
                .append_data(&mut header, name, text.as_bytes())
                .unwrap();
        }
        gzip(&builder.into_inner().unwrap())
    }

    /// What was kept, and the notes.
    fn load(bytes: impl AsRef<[u8]>) -> Result<(Value, String), String> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(file.path(), bytes).unwrap();
        let (snapshot, notes) =
            Snapshot::load(file.path(), &catalog()).map_err(|error| error.message)?;
        Ok((json!(snapshot.lists), notes.join(" ")))
    }

    fn yaml(value: &Value) -> String {
        serde_saphyr::to_string(value).unwrap()
    }

    #[test]
    fn whatever_stands_around_a_dump_it_reads_as_the_clean_one() {
        let [shop, w0] = objects();
        let list = |items: &[&Value]| json!({"apiVersion": "v1", "kind": "List", "items": items});
        let (both, older) = (
            list(&[&shop, &w0]),
            with(
                namespace("shop"),
                json!({"metadata": {"resourceVersion": "3"}}),
            ),
        );
        let (clean, notes) = load(both.to_string()).unwrap();
        assert_eq!((clean.as_object().unwrap().len(), notes.as_str()), (2, ""));
        let indented: String = yaml(&both)
            .lines()
            .map(|line| format!("    {line}\n"))
            .collect();
        let kyaml =
            format!("{{\n  apiVersion: \"v1\",\n  items: [{shop}, {w0}],\n  kind: \"List\",\n}}\n");
        let bare = with(shop.clone(), json!({"apiVersion": null, "kind": null}));
        let typed = json!({"apiVersion": "v1", "items": [bare], "kind": "NamespaceList"});
        let project = with(
            shop.clone(),
            json!({"apiVersion": "project.openshift.io/v1", "kind": "Project"}),
        );
        let logs = format!(
            "==== START logs for container a of pod b/c ====\n{older}\n{{\"cut==== END logs for container a of pod b/c ====\n"
        );
        for (text, note) in [
            (
                format!(
                    "[sre@host ~]$ kubectl get ns -o yaml\n{}[sre@host ~]$ \n",
                    yaml(&both)
                ),
                "2 other lines",
            ),
            (
                format!(
                    "Warning: v1 Endpoints is deprecated\nE1225 memcache.go:287] no answer\n{both:#}\n"
                ),
                "2 other lines",
            ),
            (
                format!("It hangs:\n\n```yaml\n{}```\n", yaml(&both)),
                "3 other lines",
            ),
            (format!("See:\n\n{indented}\nThanks\n"), "2 other lines"),
            (
                yaml(&list(&[&shop])) + &yaml(&list(&[])) + &yaml(&list(&[&w0])),
                "",
            ),
            (
                format!("{}error: no such type\n{}", yaml(&shop), yaml(&w0)),
                "1 other line",
            ),
            (format!("{typed:#}\n{logs}{w0}"), "2 other lines"),
            (yaml(&both).replace(' ', "\u{a0}"), ""),
            (format!("{project}{w0}"), ""),
            (format!("---\n{kyaml}"), ""),
            (
                format!("$ kubectl get -o kyaml\n---\n{kyaml}$ \n"),
                "2 other lines",
            ),
            (yaml(&both).replace("kind:", "\"kind\" :"), ""),
            (format!("{shop}\n\u{feff}{w0}"), ""),
            (format!("{older}\n{both}\n{older}"), "2 older copies"),
            (
                format!("replicas: 2\n---\n{}", yaml(&json!([shop, w0]))).replace('\n', "\r\n"),
                "1 other document",
            ),
        ] {
            let notes = if note.is_empty() {
                String::new()
            } else {
                format!("Passed over {note}.")
            };
            assert_eq!(load(&text), Ok((clean.clone(), notes)), "{text}");
        }
        assert_eq!(load(gzip(both.to_string().as_bytes())).unwrap().0, clean);
        let (bundled, notes) = load(archive(&[
            (
                "b/cluster-resources/namespaces.json",
                json!([bare]).to_string(),
            ),
            (
                "b/cluster-resources/custom-resources/widgets.acme.test/shop.yaml",
                yaml(&json!([w0])),
            ),
            (
                "b/cluster-resources/resources.json",
                json!([{"kind": "APIResourceList", "resources": []}]).to_string(),
            ),
            ("b/version.yaml", "apiVersion: a/v1\nkind: Bundle\n".into()),
            ("b/pods/logs/a.log", older.to_string()),
            (
                "b/redacted.yaml",
                "apiVersion: v1\nip: ***HIDDEN***\n".into(),
            ),
        ]))
        .unwrap();
        assert_eq!(bundled, clean);
        assert!(
            notes.starts_with("Passed over 3 other files. 1 file could not be read in full")
                && notes.contains("redacted.yaml, line 2"),
            "{notes}"
        );
    }

    #[test]
    fn a_damaged_dump_is_an_error_with_its_line() {
        let text = format!("$ kubectl get\n{:#}", objects()[0]);
        assert!(load(&text[..60]).unwrap_err().contains(", line 4: "));
        assert!(
            load("$ kubectl get\napiVersion: v1\nkind: [\n")
                .unwrap_err()
                .contains(", line ")
        );
        assert!(
            load("NAME STATUS\nshop Terminating\n")
                .unwrap_err()
                .ends_with("holds no Kubernetes objects")
        );
    }

    #[test]
    fn an_archive_that_would_unpack_too_large_is_refused_by_its_header() {
        let mut header = tar::Header::new_gnu();
        header.set_path("huge.log").unwrap();
        header.set_size(3 << 30);
        header.set_cksum();
        assert!(
            load(gzip(header.as_bytes()))
                .unwrap_err()
                .ends_with("unpacks to more than 2 GiB")
        );
    }

    proptest! {
     #![proptest_config(crate::seeded())]
     #[test]
     fn any_text_is_read_or_refused(pieces in prop::collection::vec(prop::sample::select(&["{", "[", "\"", "}", "\n", " ", "- ", "é", "Name:", "Status: Terminating", "items:", "kind: List", "apiVersion: v1", "==== START logs for "][..]), 0..12)) {
      prop_assert!(load(pieces.concat()).err().is_none_or(|message| !message.is_empty()));
     }
    }
}
