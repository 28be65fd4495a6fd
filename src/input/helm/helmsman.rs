//! Helmsman's desired state files: their variables, their keys, and how several merge.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::desired::{Desired, HelmsmanScope, Setting, lists_nothing};
use crate::error::{Error, Result};
use crate::input::Source;
use crate::model::NamespacedName;

/// One entry of `apps`. A later file may give what it leaves out.
#[derive(Default)]
struct App {
    name: Option<String>,
    namespace: Option<String>,
    file: String,
}

/// What one desired state file says.
#[derive(Default)]
pub struct Helmsman {
    context: Option<String>,
    namespaces: Vec<String>,
    apps: Vec<(String, App)>,
}

impl Helmsman {
    pub fn is_empty(&self) -> bool {
        self.apps.is_empty()
    }
}

/// Merges as `helmsman -f a -f b` does: per app key, later files winning, and with the last context for all.
pub fn merge(desired: &mut Desired, states: Vec<Helmsman>) -> Result<()> {
    let mut apps: BTreeMap<String, App> = BTreeMap::new();
    for state in states {
        let scope = desired.helmsman.get_or_insert_with(|| HelmsmanScope {
            context: "default".into(),
            namespaces: BTreeSet::new(),
        });
        if let Some(context) = state.context {
            scope.context = context;
        }
        scope.namespaces.extend(state.namespaces);
        for (key, app) in state.apps {
            let earlier = apps.remove(&key).unwrap_or_default();
            let merged = App {
                name: app.name.or(earlier.name),
                namespace: app.namespace.or(earlier.namespace),
                ..app
            };
            apps.insert(key, merged);
        }
    }
    for (key, app) in apps {
        let namespace = app.namespace.ok_or_else(|| {
            Error::new(format!("{}: app {key} has no namespace", app.file))
                .hint("give it one in the file")
        })?;
        if let Some(scope) = &mut desired.helmsman {
            scope.namespaces.insert(namespace.clone());
        }
        desired.releases.insert(NamespacedName {
            namespace,
            name: app.name.unwrap_or(key),
        });
    }
    Ok(())
}

/// A line without its `#` comment, and the comment.
pub(super) fn split_comment(line: &str) -> (&str, &str) {
    let mut quote = None;
    let mut after_space = true;
    for (index, c) in line.char_indices() {
        match c {
            '#' if quote.is_none() && after_space => return line.split_at(index),
            '"' | '\'' if quote.is_none() => quote = Some(c),
            c if quote == Some(c) => quote = None,
            _ => {}
        }
        after_space = c.is_whitespace();
    }
    (line, "")
}

/// Replaces `$VAR` and `${VAR}` from the environment, as Helmsman does before it parses.
pub fn substitute(source: &Source, setting: &Setting) -> Result<Source> {
    let mut text = String::with_capacity(source.text.len());
    for (number, line) in (1..).zip(source.text.lines()) {
        let (mut rest, comment) = split_comment(line);
        if rest.contains("{{ssm:") || rest.contains("{{ ssm:") {
            return Err(source
                .error_at(number, "an SSM variable is unresolved")
                .hint("pass a rendered copy"));
        }
        while let Some((before, after)) = rest.split_once('$') {
            text.push_str(before);
            let word = after
                .find(|c: char| !c.is_ascii_alphanumeric() && c != '_')
                .unwrap_or(after.len());
            let (name, tail) = after
                .strip_prefix('{')
                .and_then(|braced| braced.split_once('}'))
                .unwrap_or(after.split_at(word));
            rest = tail;
            // `$$` stands for one dollar sign.
            if name.is_empty() {
                text.push('$');
                rest = rest.strip_prefix('$').unwrap_or(rest);
                continue;
            }
            text.push_str(&(setting.variable)(name).ok_or_else(|| {
                source
                    .error_at(number, format!("the variable {name} is unresolved"))
                    .hint("set it in the environment, as for Helmsman")
            })?);
        }
        text.extend([rest, comment, "\n"]);
    }
    Ok(Source {
        name: source.name.clone(),
        text,
    })
}

/// Go's decoders take keys in any case.
fn field<'a>(map: &'a Value, key: &str) -> Option<&'a Value> {
    map.as_object()?
        .iter()
        .find(|(name, _)| name.eq_ignore_ascii_case(key))
        .map(|(_, value)| value)
}

fn text_field(map: &Value, key: &str) -> Option<String> {
    match field(map, key)? {
        Value::String(text) if !text.is_empty() => Some(text.clone()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}

/// The entries of the map under this key; none if it is missing or no map.
fn entries<'a>(
    map: &'a Value,
    key: &str,
) -> impl Iterator<Item = (&'a String, &'a Value)> + use<'a> {
    field(map, key)
        .and_then(Value::as_object)
        .into_iter()
        .flatten()
}

pub fn parse(source: &Source, documents: &[Value], setting: &Setting) -> Result<Helmsman> {
    let mut state = Helmsman::default();
    for document in documents {
        check_is_helmsman(source, document)?;
        check_no_empty_value(source, document)?;
        check_kube_context(source, document, setting)?;
        state.context = text_field(document, "context").or(state.context);
        for (namespace, _) in entries(document, "namespaces") {
            state.namespaces.push(namespace.clone());
        }
        for (key, app) in entries(document, "apps") {
            state.apps.push((key.clone(), parse_app(source, key, app)?));
        }
    }
    Ok(state)
}

fn check_is_helmsman(source: &Source, document: &Value) -> Result<()> {
    if field(document, "releases").is_some() || field(document, "helmfiles").is_some() {
        let hint = "pass the output of `helmfile list --output json --skip-charts` instead";
        return Err(source
            .error("is a helmfile, whose templates only helmfile can resolve")
            .hint(hint));
    }
    let known_keys = ["apps", "settings", "namespaces", "context", "helmRepos"];
    if !known_keys.iter().any(|key| field(document, key).is_some()) {
        return Err(lists_nothing(source));
    }
    Ok(())
}

/// An empty variable would turn these fields into their defaults, which may be another team's.
fn check_no_empty_value(source: &Source, document: &Value) -> Result<()> {
    for (_, app) in entries(document, "apps") {
        check_not_empty(source, app, "name")?;
    }
    check_not_empty(source, document, "context")?;
    if let Some(settings) = field(document, "settings") {
        check_not_empty(source, settings, "kubeContext")?;
    }
    Ok(())
}

fn check_not_empty(source: &Source, map: &Value, key: &str) -> Result<()> {
    if field(map, key).is_some() && text_field(map, key).is_none() {
        return Err(source
            .error(format!("has an empty {key}"))
            .hint("is a variable set to nothing?"));
    }
    Ok(())
}

fn check_kube_context(source: &Source, document: &Value, setting: &Setting) -> Result<()> {
    if let Some(settings) = field(document, "settings")
        && let Some(named) = text_field(settings, "kubeContext")
        && setting.kube_context != Some(&named)
    {
        let in_use = setting.kube_context.unwrap_or("none");
        let message = format!("is for the kube context {named}, but the one in use is {in_use}");
        return Err(source
            .error(message)
            .hint(format!("pass --context {named}")));
    }
    Ok(())
}

fn parse_app(source: &Source, key: &str, app: &Value) -> Result<App> {
    let name = text_field(app, "name");
    let namespace = text_field(app, "namespace");
    // The key stands for a name that is left out.
    for text in [
        name.as_deref().unwrap_or(key),
        namespace.as_deref().unwrap_or_default(),
    ] {
        if text.contains('{') {
            return Err(source.error(format!("app {key} has the unresolved variable {text}")));
        }
    }
    Ok(App {
        name,
        namespace,
        file: source.name.clone(),
    })
}
