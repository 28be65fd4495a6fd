//! Reads the kubeconfig files into kube's types, as kubectl reads them.
//!
//! `Kubeconfig::read` fails on a file of `KUBECONFIG` that is absent, takes `""` for a value, and refuses a `null` in a
//! list or a key that is there twice. kubectl takes all of those, so each file is pruned before kube's types see it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use kube::config::{AuthInfo, Cluster, Context, Kubeconfig};
use serde_json::Value;

use crate::error::{Error, Result};
use crate::input::Source;
use crate::model::text::some_of;

/// What installers call the context of every cluster that they make.
const STOCK_CONTEXTS: [&str; 5] = [
    "default",
    "kubernetes-admin@kubernetes",
    "admin",
    "local",
    "microk8s",
];

/// All kubeconfig files in use, merged. Of entries with one name, the first counts.
#[derive(Default)]
pub struct Kubeconfigs {
    merged: Kubeconfig,
    /// The file that each user comes from, since that is where new tokens are saved.
    user_files: BTreeMap<String, PathBuf>,
    /// Why no file was read.
    absence: Option<String>,
}

fn default_path() -> Option<PathBuf> {
    Some(std::env::home_dir()?.join(".kube").join("config"))
}

fn listed_paths() -> Option<std::ffi::OsString> {
    std::env::var_os("KUBECONFIG").filter(|list| !list.is_empty())
}

impl Kubeconfigs {
    /// The file that is named, or else those of `KUBECONFIG`, or else the default one.
    pub fn load(explicit: Option<&Path>) -> Result<Self> {
        let mut files = Self::default();
        if let Some(path) = explicit {
            files.add(path)?;
            return Ok(files);
        }
        let (mut paths, absence): (Vec<PathBuf>, String) = match listed_paths() {
            Some(list) => (
                std::env::split_paths(&list).collect(),
                format!("KUBECONFIG names no file that exists: {}", list.display()),
            ),
            None => (
                Vec::from_iter(default_path()),
                "there is no kubeconfig".into(),
            ),
        };
        paths.retain(|path| path.exists());
        if paths.is_empty() {
            files.absence = Some(absence);
        }
        for path in &paths {
            files.add(path)?;
        }
        Ok(files)
    }

    fn add(&mut self, path: &Path) -> Result<()> {
        let source = Source::read(path)?;
        let mut file = parse_lax(&source)?;
        resolve_paths(&mut file, path.parent().unwrap_or(Path::new("")));
        for user in &file.auth_infos {
            self.user_files
                .entry(user.name.clone())
                .or_insert_with(|| path.into());
        }
        // kube refuses to merge files that differ in these, and nothing reads them.
        (file.kind, file.api_version) = (None, None);
        self.merged = std::mem::take(&mut self.merged)
            .merge(file)
            .map_err(|error| source.error(error))?;
        Ok(())
    }

    /// An error unless some file was read.
    pub fn require(&self) -> Result<()> {
        match &self.absence {
            Some(why) => Err(Error::new(why)
                .hint("pass --kubeconfig, or --server and --token, or --in-cluster inside a pod")),
            None => Ok(()),
        }
    }

    pub fn context_names(&self) -> BTreeSet<&str> {
        self.merged
            .contexts
            .iter()
            .map(|named| named.name.as_str())
            .collect()
    }

    pub(super) fn current_context(&self) -> Option<&String> {
        self.merged.current_context.as_ref()
    }

    pub(super) fn context(&self, name: &str) -> Result<Context> {
        find(
            "context",
            name,
            self.merged
                .contexts
                .iter()
                .map(|named| (&named.name, &named.context)),
        )
    }

    pub(super) fn cluster(&self, name: &str) -> Result<Cluster> {
        find(
            "cluster",
            name,
            self.merged
                .clusters
                .iter()
                .map(|named| (&named.name, &named.cluster)),
        )
    }

    /// kube would take a user that is not there for one with no credentials.
    pub(super) fn user(&self, name: &str) -> Result<AuthInfo> {
        find(
            "user",
            name,
            self.merged
                .auth_infos
                .iter()
                .map(|named| (&named.name, &named.auth_info)),
        )
    }

    pub(super) fn file_of_user(&self, name: &str) -> Option<&PathBuf> {
        self.user_files.get(name)
    }
}

/// A file's first document. kubectl reads no other.
pub fn parse_lax(source: &Source) -> Result<Kubeconfig> {
    let documents = source
        .lax_yaml::<Value>()
        .map_err(|error| error.hint("correct that line"))?;
    let Some(mut document) = documents.into_iter().next() else {
        return Ok(Kubeconfig::default());
    };
    prune(&mut document);
    for list in ["clusters", "users", "contexts"] {
        if let Some(Value::Array(entries)) = document.get_mut(list) {
            entries.retain(|entry| entry.get("name").is_some());
        }
    }
    // kube requires this field, which `--server` or `--cluster` may stand in for.
    for entry in document
        .get_mut("contexts")
        .and_then(Value::as_array_mut)
        .into_iter()
        .flatten()
    {
        if let Some(Value::Object(context)) = entry.get_mut("context") {
            context.entry("cluster").or_insert("".into());
        }
    }
    serde_path_to_error::deserialize(document).map_err(|error| {
        // The rest of the message quotes the value, which may be a token.
        let message = error.inner().to_string();
        let expected = message
            .rfind("expected ")
            .and_then(|start| message.get(start..));
        source
            .error(format!(
                "{}: {}",
                error.path(),
                expected.unwrap_or(&message)
            ))
            .hint("correct that field")
    })
}

/// Removes the nulls and the empty strings, which to kubectl are absent fields.
fn prune(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            // An extension's content belongs to whoever reads it.
            fields.retain(|key, field| key == "extension" || !(field.is_null() || *field == ""));
            for (key, field) in fields {
                if key != "extension" {
                    prune(field);
                }
                // Go's decoder of base64 passes over line breaks.
                if let Value::String(data) = field
                    && key.ends_with("-data")
                {
                    data.retain(|c| !c.is_whitespace());
                }
            }
        }
        Value::Array(items) => {
            items.retain(|item| !item.is_null());
            items.iter_mut().for_each(prune);
        }
        _ => {}
    }
}

/// Paths in a kubeconfig are relative to its folder.
fn resolve_paths(file: &mut Kubeconfig, folder: &Path) {
    let mut paths: Vec<&mut String> = Vec::new();
    for cluster in file
        .clusters
        .iter_mut()
        .filter_map(|named| named.cluster.as_mut())
    {
        paths.extend(&mut cluster.certificate_authority);
    }
    for user in file
        .auth_infos
        .iter_mut()
        .filter_map(|named| named.auth_info.as_mut())
    {
        paths.extend(
            [
                &mut user.client_certificate,
                &mut user.client_key,
                &mut user.token_file,
            ]
            .into_iter()
            .flatten(),
        );
        // A bare command is looked up on PATH.
        let command = user.exec.as_mut().and_then(|exec| exec.command.as_mut());
        paths.extend(command.filter(|command| command.contains(std::path::is_separator)));
    }
    for path in paths {
        *path = folder.join(&*path).display().to_string();
    }
}

fn find<'a, T: Clone + Default + 'a>(
    what: &str,
    name: &str,
    entries: impl Iterator<Item = (&'a String, &'a Option<T>)> + Clone,
) -> Result<T> {
    match entries.clone().find(|(known, _)| *known == name) {
        Some((_, entry)) => Ok(entry.clone().unwrap_or_default()),
        None => Err(
            Error::new(format!("the kubeconfig has no {what} named \"{name}\""))
                .hint(known_names(entries.map(|(known, _)| known.as_str()))),
        ),
    }
}

/// The hint for a name that the kubeconfig lacks.
pub fn known_names<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    let names = some_of(names, 50);
    if names.is_empty() {
        "it has none".into()
    } else {
        format!("it has: {names}")
    }
}

/// The one file that `KUBECONFIG` names, if without it this context's name may lead to another cluster. The variable may
/// have been set for one command only.
pub fn telling_file(context: &str) -> Option<PathBuf> {
    let [file] =
        <[PathBuf; 1]>::try_from(Vec::from_iter(std::env::split_paths(&listed_paths()?))).ok()?;
    let usual = default_path();
    if usual.as_ref() == Some(&file) {
        return None;
    }
    let usual = usual
        .and_then(|usual| Kubeconfigs::load(Some(&usual)).ok())
        .unwrap_or_default();
    (STOCK_CONTEXTS.contains(&context) || usual.context_names().contains(context)).then_some(file)
}

/// The content of a field that is given either as `FIELD-data` or as a file. kube's reader of these is private.
pub fn data_or_file(
    field: &str,
    data: Option<&str>,
    file: Option<&str>,
) -> Result<Option<Vec<u8>>> {
    match (data, file) {
        (Some(data), _) => BASE64_STANDARD.decode(data).map(Some).map_err(|_| {
            Error::new(format!("the kubeconfig's {field}-data is not base64"))
                .hint("copy it again, whole")
        }),
        (None, Some(file)) => std::fs::read(file).map(Some).map_err(|error| {
            Error::new(format!("cannot read the {field} {file}: {error}")).hint("correct the path")
        }),
        (None, None) => Ok(None),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Kubeconfig> {
        parse_lax(&Source::built_in("config", text))
    }

    #[test]
    fn what_kubectl_passes_over_is_passed_over() {
        let text = "current-context: a\ncurrent-context: ''\nusers: [null, {user: {}}, {name: u, user: {token: '', exec: {command: c, args: ['']}}}]\n\
            contexts: [{name: c, context: {user: u}}]\n---\ncurrent-context: later\n";
        let file = parse(text).unwrap();
        assert_eq!(
            (
                file.current_context,
                file.auth_infos.len(),
                file.contexts.len()
            ),
            (None, 1, 1)
        );
        let user = file.auth_infos[0].auth_info.clone().unwrap();
        assert!(user.token.is_none() && user.exec.unwrap().args == Some(vec![String::new()]));
    }

    #[test]
    fn a_field_of_the_wrong_type_is_named_and_not_quoted() {
        let error = parse("users: [{name: u, user: CANARY}]")
            .unwrap_err()
            .message;
        assert!(
            error.starts_with("config: users[0].user: expected") && !error.contains("CANARY"),
            "{error}"
        );
    }
}
