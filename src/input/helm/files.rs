//! Reads the three kinds of file: Helmsman's, the output of `helmfile list --output json`, and a plain list.

use std::path::Path;

use serde::Deserialize;

use super::desired::{Desired, Setting, lists_nothing};
use super::helmsman::{self, Helmsman, split_comment, substitute};
use crate::error::Result;
use crate::input::Source;
use crate::model::NamespacedName;

/// What one file holds.
enum Contents {
    Releases(Vec<NamespacedName>),
    Helmsman(Helmsman),
}

impl Desired {
    pub fn parse(sources: &[Source], setting: &Setting) -> Result<Self> {
        let mut desired = Self::default();
        let mut states = Vec::new();
        for source in sources {
            match parse_file(source, setting)? {
                Contents::Releases(releases) if releases.is_empty() => {
                    return Err(lists_nothing(source));
                }
                Contents::Releases(releases) => {
                    let named = releases
                        .iter()
                        .map(|release| &release.namespace)
                        .chain(setting.namespaces);
                    desired.namespaces.extend(named.cloned());
                    desired.releases.extend(releases);
                }
                Contents::Helmsman(state) => states.push((source, state)),
            }
        }
        // One of several Helmsman files may hold settings alone.
        if let Some((source, _)) = states.first()
            && states.iter().all(|(_, state)| state.is_empty())
        {
            return Err(lists_nothing(source));
        }
        helmsman::merge(
            &mut desired,
            states.into_iter().map(|(_, state)| state).collect(),
        )?;
        Ok(desired)
    }
}

/// Lines with their numbers, without comments and blanks.
fn content_lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let lines = text.lines().map(|line| split_comment(line).0.trim());
    (1..)
        .zip(lines)
        .filter(|(_, line)| !line.is_empty() && *line != "---")
}

/// Helmsman goes by a file's ending, and so does this. A pipe has none, so only the other two can come through one.
fn parse_file(source: &Source, setting: &Setting) -> Result<Contents> {
    let ending = Path::new(&source.name)
        .extension()
        .unwrap_or_default()
        .to_string_lossy()
        .to_lowercase();
    let documents = match ending.as_str() {
        "toml" => vec![substitute(source, setting)?.toml()?],
        "yaml" | "yml" => substitute(source, setting)?.yaml()?,
        _ => return release_list(source, &ending, setting).map(Contents::Releases),
    };
    helmsman::parse(source, &documents, setting).map(Contents::Helmsman)
}

fn release_list(source: &Source, ending: &str, setting: &Setting) -> Result<Vec<NamespacedName>> {
    let is_from_helmfile = ending == "json" || source.is_json() || source.text.trim() == "null";
    if is_from_helmfile {
        helmfile(source, setting)
    } else {
        plain_list(&substitute(source, setting)?)
    }
}

fn is_name(text: &str) -> bool {
    !text.is_empty()
        && text
            .chars()
            .all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || "-.".contains(c))
}

fn plain_list(source: &Source) -> Result<Vec<NamespacedName>> {
    let mut releases = Vec::new();
    for (number, line) in content_lines(&source.text) {
        let names = line
            .split_once('/')
            .filter(|(namespace, name)| is_name(namespace) && is_name(name));
        let Some((namespace, name)) = names else {
            let hint = "write one release per line, in lower case; the name of a Helmsman file ends in .toml or .yaml";
            return Err(source
                .error_at(number, "expected namespace/name")
                .hint(hint));
        };
        releases.push(NamespacedName {
            namespace: namespace.into(),
            name: name.into(),
        });
    }
    Ok(releases)
}

/// One entry of the output of `helmfile list`.
#[derive(Deserialize)]
struct Release {
    name: String,
    #[serde(default)]
    namespace: String,
}

fn helmfile(source: &Source, setting: &Setting) -> Result<Vec<NamespacedName>> {
    // helmfile prints `null` where there is no release.
    let lists = source.json::<Option<Vec<Release>>>()?;
    let releases = lists.into_iter().flatten().flatten();
    releases
        .map(|release| release.resolve(source, setting))
        .collect()
}

impl Release {
    fn resolve(self, source: &Source, setting: &Setting) -> Result<NamespacedName> {
        let Self { name, namespace } = self;
        if name.contains(['$', '{', '<']) || namespace.contains(['$', '{', '<']) {
            return Err(source.error(format!(
                "release {namespace}/{name} has an unresolved variable"
            )));
        }
        if !namespace.is_empty() {
            return Ok(NamespacedName { namespace, name });
        }
        let [only] = setting.namespaces else {
            return Err(source
                .error(format!("release {name} has no namespace"))
                .hint("name it with one -n"));
        };
        Ok(NamespacedName {
            namespace: only.clone(),
            name,
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::input::helm::desired::HelmsmanScope;

    fn parse(texts: &[&str]) -> Result<Desired, String> {
        let name = |text: &str| match (
            text.contains(" = "),
            text.contains("apps:") || text.contains("releases:"),
        ) {
            (true, _) => "f.toml",
            (_, true) => "f.yaml",
            _ => "standard input",
        };
        let sources: Vec<_> = texts
            .iter()
            .map(|text| Source::built_in(name(text), text))
            .collect();
        let variable = |name: &str| (name == "NS").then(|| "shop".to_owned());
        Desired::parse(
            &sources,
            &Setting {
                kube_context: Some("prod"),
                namespaces: &[],
                variable: &variable,
            },
        )
        .map_err(|error| error.message)
    }

    fn releases(texts: &[&str]) -> Vec<String> {
        parse(texts)
            .unwrap()
            .releases
            .iter()
            .map(ToString::to_string)
            .collect()
    }

    #[test]
    fn every_format_gives_the_same_releases() {
        for text in [
            "# $UNSET\nshop/db\n\nshop/web # the front\n",
            r#"[{"name":"db","namespace":"shop"},{"name":"web","namespace":"shop","installed":false}]"#,
            "context = 'a'\n[Apps.db]\nNamespace = '$NS'\n[Apps.x]\nname = 'web'\nnamespace = '${NS}'\nv = '$$5'",
            "appsTemplates:\n  t: &t {namespace: shop}\napps:\n  db:\n    <<: *t\n  web:\n    <<: *t\n    enabled: false",
        ] {
            assert_eq!(releases(&[text]), ["shop/db", "shop/web"], "{text}");
        }
    }

    #[test]
    fn helmsman_files_merge_per_app_and_keep_their_context() {
        let texts = [
            "context: a\napps:\n  db: {namespace: x}",
            "apps:\n  db: {name: pg}",
        ];
        assert_eq!(releases(&texts), ["x/pg"]);
        let desired = parse(&texts).unwrap();
        assert_eq!(
            desired.helmsman,
            Some(HelmsmanScope {
                context: "a".into(),
                namespaces: ["x".into()].into()
            })
        );
        assert!(desired.namespaces.is_empty());
    }

    #[test]
    fn the_last_context_holds_for_all_apps() {
        let texts = [
            "namespaces: {x: , y: {}}\napps:\n  db: {namespace: x}",
            "context: prod\napps:\n  db: {version: 2}",
        ];
        let scope = HelmsmanScope {
            context: "prod".into(),
            namespaces: ["x".into(), "y".into()].into(),
        };
        assert_eq!(
            (releases(&texts), parse(&texts).unwrap().helmsman),
            (vec!["x/db".into()], Some(scope))
        );
    }

    #[test]
    fn doubtful_files_are_refused_with_the_reason() {
        for (text, reason) in [
            ("", "lists no release"),
            ("null", "lists no release"),
            ("[]", "lists no release"),
            ("apps: {}", "lists no release"),
            (
                "apps:\n  a: {namespace: $OTHER}",
                "line 2: the variable OTHER is unresolved",
            ),
            (
                "settings: {kubeContext: dev}\napps:\n  a: {namespace: x}",
                "kube context dev",
            ),
            ("context:\napps:\n  a: {namespace: x}", "empty context"),
            ("releases:\n- name: a", "is a helmfile"),
            ("context: a", "line 1: expected namespace/name"),
            ("shop/a\nweb\n", "line 2: expected namespace/name"),
            (r#"[{"name":"a","namespace":""}]"#, "has no namespace"),
        ] {
            let message = parse(&[text]).unwrap_err();
            assert!(message.contains(reason), "{text}: {message}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn an_accepted_file_always_lists_a_release(text in "(apps:|[a-z/$#{}:=\\[\\]'é \n]){0,20}") {
            prop_assert!(parse(&[&text]).map_or(true, |desired| !desired.releases.is_empty()));
        }
    }
}
