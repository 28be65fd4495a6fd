//! The kubeconfig files, read and merged as kubectl does. An empty string and `null` are an absent field.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::error::{Error, Result};
use crate::input::Source;
use crate::model::text::some_of;

fn text<'de, D: Deserializer<'de>, T: From<String>>(from: D) -> Result<Option<T>, D::Error> {
    Ok(Option::<String>::deserialize(from)?.filter(|text| !text.is_empty()).map(T::from))
}

fn nullable<'de, D: Deserializer<'de>, T: Default + Deserialize<'de>>(from: D) -> Result<T, D::Error> {
    Ok(Option::deserialize(from)?.unwrap_or_default())
}

/// Takes no quoted word for a boolean, as the parser would for a `bool`: one of these turns a check off.
fn switch<'de, D: Deserializer<'de>>(from: D) -> Result<bool, D::Error> {
    match Value::deserialize(from)? {
        Value::Bool(is_on) => Ok(is_on),
        Value::Null => Ok(false),
        _ => Err(D::Error::custom("expected true or false")),
    }
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub(super) struct Cluster {
    #[serde(deserialize_with = "text")]
    pub server: Option<String>,
    #[serde(deserialize_with = "text")]
    pub tls_server_name: Option<String>,
    #[serde(deserialize_with = "switch")]
    pub insecure_skip_tls_verify: bool,
    #[serde(deserialize_with = "text")]
    pub certificate_authority: Option<PathBuf>,
    #[serde(deserialize_with = "text")]
    pub certificate_authority_data: Option<String>,
    #[serde(deserialize_with = "text")]
    pub proxy_url: Option<String>,
    #[serde(deserialize_with = "switch")]
    pub disable_compression: bool,
    #[serde(deserialize_with = "nullable")]
    pub extensions: Vec<Value>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub(super) struct User {
    #[serde(deserialize_with = "text")]
    pub client_certificate: Option<PathBuf>,
    #[serde(deserialize_with = "text")]
    pub client_certificate_data: Option<String>,
    #[serde(deserialize_with = "text")]
    pub client_key: Option<PathBuf>,
    #[serde(deserialize_with = "text")]
    pub client_key_data: Option<String>,
    #[serde(deserialize_with = "text")]
    pub token: Option<String>,
    #[serde(deserialize_with = "text", rename = "tokenFile")]
    pub token_file: Option<PathBuf>,
    #[serde(deserialize_with = "text")]
    pub username: Option<String>,
    #[serde(deserialize_with = "text")]
    pub password: Option<String>,
    pub auth_provider: Option<Provider>,
    pub exec: Option<Exec>,
    #[serde(deserialize_with = "text")]
    pub r#as: Option<String>,
    #[serde(deserialize_with = "text")]
    pub as_uid: Option<String>,
    #[serde(deserialize_with = "nullable")]
    pub as_groups: Vec<String>,
    #[serde(deserialize_with = "nullable")]
    pub as_user_extra: BTreeMap<String, Vec<String>>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub(super) struct Provider {
    pub name: String,
    #[serde(deserialize_with = "nullable")]
    config: BTreeMap<String, Option<String>>,
}

impl Provider {
    pub fn get(&self, key: &str) -> Option<&str> {
        self.config.get(key)?.as_deref().filter(|value| !value.is_empty())
    }
}

#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Exec {
    pub api_version: String,
    pub command: PathBuf,
    #[serde(deserialize_with = "nullable")]
    pub args: Vec<String>,
    #[serde(deserialize_with = "nullable")]
    pub env: Vec<Variable>,
    #[serde(deserialize_with = "text")]
    pub install_hint: Option<String>,
    #[serde(deserialize_with = "switch")]
    pub provide_cluster_info: bool,
    #[serde(deserialize_with = "nullable")]
    pub interactive_mode: InteractiveMode,
}

#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
pub(super) struct Variable {
    pub name: String,
    #[serde(deserialize_with = "nullable")]
    pub value: String,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
pub(super) enum InteractiveMode {
    Never,
    Always,
    #[default]
    #[serde(other)]
    IfAvailable,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub(super) struct Context {
    #[serde(deserialize_with = "text")]
    pub cluster: Option<String>,
    #[serde(deserialize_with = "text")]
    pub user: Option<String>,
    #[serde(deserialize_with = "text")]
    pub namespace: Option<String>,
}

pub(super) struct Named<T> {
    pub name: String,
    pub entry: T,
    pub file: PathBuf,
}

/// Defines how a list is read whose items have their content under `$key`. Other keys and `null` items mean nothing.
macro_rules! named_list {
    ($function:ident, $key:ident, $entry:ty) => {
        fn $function<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<Named<$entry>>, D::Error> {
            #[derive(Default, Deserialize)]
            #[serde(default)]
            struct Item {
                #[serde(deserialize_with = "nullable")]
                name: String,
                #[serde(deserialize_with = "nullable")]
                $key: $entry,
            }
            let items = nullable::<_, Vec<Option<Item>>>(from)?.into_iter().flatten();
            Ok(items.map(|item| Named { name: item.name, entry: item.$key, file: PathBuf::new() }).collect())
        }
    };
}

named_list!(clusters, cluster, Cluster);
named_list!(users, user, User);
named_list!(contexts, context, Context);

/// All files in use. Of entries with one name, the first counts.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Kubeconfig {
    #[serde(deserialize_with = "text")]
    pub(super) current_context: Option<String>,
    #[serde(deserialize_with = "clusters")]
    pub(super) clusters: Vec<Named<Cluster>>,
    #[serde(deserialize_with = "users")]
    pub(super) users: Vec<Named<User>>,
    #[serde(deserialize_with = "contexts")]
    pub(super) contexts: Vec<Named<Context>>,
    /// Why no file was read.
    #[serde(skip)]
    absence: Option<String>,
}

/// What installers call the context of every cluster that they make.
const STOCK_CONTEXTS: [&str; 5] = ["default", "kubernetes-admin@kubernetes", "admin", "local", "microk8s"];

fn default_path() -> Option<PathBuf> {
    Some(std::env::home_dir()?.join(".kube").join("config"))
}

/// The one file that `KUBECONFIG` names, if without it this context's name may lead to another cluster. The variable may
/// have been set for one command only.
pub fn telling_file(context: &str) -> Option<PathBuf> {
    let list = std::env::var_os("KUBECONFIG").filter(|list| !list.is_empty())?;
    let [file] = <[PathBuf; 1]>::try_from(Vec::from_iter(std::env::split_paths(&list))).ok()?;
    let usual = default_path();
    let has_namesake = || {
        let config = usual.as_deref().and_then(|usual| Kubeconfig::load(Some(usual)).ok());
        config.is_some_and(|config| config.contexts.iter().any(|named| named.name == context))
    };
    (usual.as_ref() != Some(&file) && (STOCK_CONTEXTS.contains(&context) || has_namesake())).then_some(file)
}

impl Kubeconfig {
    /// The file that is named, or else those of `KUBECONFIG`, or else the default one.
    pub fn load(explicit: Option<&Path>) -> Result<Self> {
        let existing = |paths: Vec<PathBuf>| Vec::from_iter(paths.into_iter().filter(|path| path.exists()));
        let (paths, absence) = match (explicit, std::env::var_os("KUBECONFIG").filter(|list| !list.is_empty())) {
            (Some(path), _) => (vec![path.into()], String::new()),
            (None, Some(list)) => (
                existing(std::env::split_paths(&list).collect()),
                format!("KUBECONFIG names no file that exists: {}", list.display()),
            ),
            (None, None) => (existing(Vec::from_iter(default_path())), "there is no kubeconfig".into()),
        };
        let mut merged = Self { absence: paths.is_empty().then_some(absence), ..Self::default() };
        for path in &paths {
            for mut part in
                Source::read(path)?.lax_documents::<Self>().map_err(|error| error.hint("correct that line"))?
            {
                part.anchor(path);
                merged.current_context = merged.current_context.or(part.current_context);
                merged.clusters.extend(part.clusters);
                merged.users.extend(part.users);
                merged.contexts.extend(part.contexts);
            }
        }
        Ok(merged)
    }

    /// Paths in a kubeconfig are relative to its folder.
    fn anchor(&mut self, file: &Path) {
        let folder = file.parent().unwrap_or(Path::new(""));
        let anchor = |path: &mut PathBuf| *path = folder.join(&*path);
        self.clusters.iter_mut().filter_map(|named| named.entry.certificate_authority.as_mut()).for_each(anchor);
        for Named { entry: user, file: home, .. } in &mut self.users {
            *home = file.into();
            [&mut user.client_certificate, &mut user.client_key, &mut user.token_file]
                .into_iter()
                .flatten()
                .for_each(anchor);
            let command = user.exec.as_mut().map(|exec| &mut exec.command);
            command
                .into_iter()
                .filter(|command| command.to_string_lossy().contains(std::path::is_separator))
                .for_each(anchor);
        }
    }

    /// An error unless some file was read.
    pub fn require(&self) -> Result<()> {
        let hint = "pass --kubeconfig, or --server and --token, or --in-cluster inside a pod";
        self.absence.as_ref().map_or(Ok(()), |why| Err(Error::new(why).hint(hint)))
    }

    pub fn context_names(&self) -> std::collections::BTreeSet<&str> {
        self.contexts.iter().map(|named| named.name.as_str()).filter(|name| !name.is_empty()).collect()
    }
}

pub(super) fn find<'a, T>(what: &str, name: &str, all: &'a [Named<T>]) -> Result<&'a Named<T>> {
    all.iter().find(|named| named.name == name).ok_or_else(|| {
        let names = all.iter().map(|named| named.name.as_str());
        Error::new(format!("the kubeconfig has no {what} named \"{name}\"")).hint(offer(names))
    })
}

/// The hint for a name that the kubeconfig lacks.
pub fn offer<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    let names = some_of(names, 50);
    format!("it has{}", if names.is_empty() { " none".into() } else { format!(": {names}") })
}

/// The content of a field that is given either as `FIELD-data` or as a file.
pub(super) fn material(field: &str, data: Option<&str>, file: Option<&Path>) -> Result<Option<Vec<u8>>> {
    let decode = |data: &str| {
        BASE64_STANDARD.decode(data.split_whitespace().collect::<String>()).map_err(|_| {
            Error::new(format!("the kubeconfig's {field}-data is not base64")).hint("copy it again, whole")
        })
    };
    let read = |file: &Path| {
        std::fs::read(file).map_err(|error| {
            Error::new(format!("cannot read the {field} {}: {error}", file.display())).hint("correct the path")
        })
    };
    data.map(decode).or_else(|| file.map(read)).transpose()
}
