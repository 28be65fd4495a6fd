//! From the arguments that name targets, in any of kubectl's spellings, to a selection.

use std::path::Path;

use super::values::{namespace_name, prefixed_namespace};
use crate::error::{Error, Result};
use crate::input::Source;
use crate::run::{ObjectArg, Selection};

const FORMS: &str = "name namespaces, or objects as TYPE/NAME... or as TYPE NAME... with -n";

/// Whether names are to be read from standard input.
pub fn is_piped(args: &[String]) -> bool {
    args.iter().any(|arg| arg == "-")
}

/// The arguments, with those on standard input in place of `-`. `from` is the value of `--from`.
pub fn expand(args: &[String], from: Option<&Path>) -> Result<Vec<String>> {
    if !is_piped(args) {
        return Ok(args.to_vec());
    }
    if from == Some(Path::new("-")) {
        return Err(
            Error::usage("standard input cannot hold both the names and --from")
                .hint("put one of them into a file"),
        );
    }
    let piped = listed(&Source::read(Path::new("-"))?.text)?;
    Ok(args
        .iter()
        .filter(|arg| *arg != "-")
        .cloned()
        .chain(piped)
        .collect())
}

fn listed(text: &str) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for line in text
        .lines()
        .map(|line| line.split(" #").next().unwrap_or_default().trim())
        .filter(|line| !line.starts_with('#'))
    {
        let args: Vec<&str> = line.split_whitespace().collect();
        // The other columns of a table, such as an age, could be namespaces too.
        if args.len() > 1
            && args
                .iter()
                .any(|arg| ["NAME", "Active", "Terminating"].contains(arg))
        {
            return Err(Error::usage("standard input holds a table, not names")
                .hint("give kubectl -o name"));
        }
        if line.contains("--context=") {
            return Err(Error::usage("standard input names things in many clusters")
                .hint("run one command for each line, with xargs -L1"));
        }
        names.extend(args.into_iter().map(String::from));
    }
    if names.is_empty() {
        return Err(Error::usage("standard input holds no names")
            .hint("check the command that was to print them"));
    }
    Ok(names)
}

/// Arguments that can only be namespaces.
pub fn namespaces(args: &[String]) -> Result<Vec<String>> {
    args.iter()
        .map(|arg| {
            namespace_name(arg)
                .map_err(|why| Error::usage(format!("\"{arg}\" cannot be a target: {why}")))
        })
        .collect()
}

/// `TYPE/NAME` or `TYPE/NAMESPACE/NAME`. `namespace` is what `-n` names.
pub fn object(arg: &str, namespace: Option<&String>) -> Option<ObjectArg> {
    let (spelling, namespace, name) = match arg.split('/').collect::<Vec<_>>()[..] {
        [spelling, name] => (spelling, namespace.cloned(), name),
        [spelling, own, name] if namespace.is_none_or(|namespace| namespace == own) => {
            (spelling, Some(namespace_name(own).ok()?), name)
        }
        _ => return None,
    };
    if spelling.is_empty() || matches!(name, "" | "." | "..") {
        return None;
    }
    Some(ObjectArg {
        spelling: spelling.into(),
        namespace,
        name: name.into(),
    })
}

/// Namespaces or objects. With no arguments, the namespace that `-n` names.
pub fn selection(args: &[String], namespace: Option<&String>) -> Result<Selection> {
    let Some((first, rest)) = args.split_first() else {
        return match namespace {
            Some(namespace) => Ok(Selection::Namespaces(vec![namespace.clone()])),
            None => Err(Error::usage("nothing is named").hint(FORMS)),
        };
    };
    if args.iter().any(|arg| is_object(arg)) {
        return objects(args, namespace);
    }
    if let Some(given) = namespace {
        // With -n, `TYPE NAME...` names objects, as in kubectl.
        if !rest.is_empty() && args.iter().all(|arg| !arg.contains('/')) {
            let typed: Vec<String> = rest.iter().map(|name| format!("{first}/{name}")).collect();
            return objects(&typed, namespace);
        }
        if args.iter().any(|arg| !arg.contains('/') && arg != given) {
            return Err(Error::usage("both -n and the arguments name a namespace").hint(FORMS));
        }
    }
    namespaces(args).map(Selection::Namespaces)
}

/// Whether it is `TYPE/NAME` for another type than Namespace.
pub fn is_object(arg: &str) -> bool {
    arg.contains('/') && prefixed_namespace(arg).is_none()
}

fn objects(args: &[String], namespace: Option<&String>) -> Result<Selection> {
    let mut objects = Vec::new();
    for arg in args {
        let Some(object) = object(arg, namespace) else {
            return Err(Error::usage(format!("cannot tell which object \"{arg}\" is")).hint(FORMS));
        };
        objects.push(object);
    }
    Ok(Selection::Objects(objects))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(line: &str, home: Option<&str>) -> Option<String> {
        let words: Vec<String> = line.split_whitespace().map(Into::into).collect();
        let spell = |named: &ObjectArg| {
            format!(
                "{}:{}:{}",
                named.spelling,
                named.namespace.as_deref().unwrap_or("-"),
                named.name
            )
        };
        match selection(&words, home.map(String::from).as_ref()).ok()? {
            Selection::Objects(named) => Some(Vec::from_iter(named.iter().map(spell)).join(" ")),
            Selection::Namespaces(names) => Some(names.join(" ")),
            other => panic!("{other:?}"),
        }
    }

    #[test]
    fn every_spelling_means_what_it_does_to_kubectl() {
        for (line, home, meaning) in [
            ("a ns/b Namespace/c", None, "a b c"),
            ("", Some("a"), "a"),
            ("a", Some("a"), "a"),
            ("ns/b", Some("a"), "b"),
            ("pvc x y", Some("a"), "pvc:a:x pvc:a:y"),
            ("pvc/x pod/y", Some("a"), "pvc:a:x pod:a:y"),
            ("pvc/a/x pv/y ns/b", None, "pvc:a:x pv:-:y ns:-:b"),
        ] {
            assert_eq!(read(line, home).as_deref(), Some(meaning), "{line}");
        }
        for (line, home) in [
            ("", None),
            ("b", Some("a")),
            ("b pvc/x", None),
            ("pvc/b/x", Some("a")),
            ("pvc/..", None),
            ("ns/", None),
            ("B", None),
        ] {
            assert_eq!(read(line, home), None, "{line}");
        }
    }

    #[test]
    fn piped_names_are_names_and_nothing_else() {
        assert_eq!(
            listed("# old\na b\n\nnamespace/c # mine\n").unwrap(),
            ["a", "b", "namespace/c"]
        );
        assert!(listed(" \n").is_err() && listed("shop   Active   3d\n").is_err());
        assert!(listed("namespace/shop --context=arn:cluster/prod\n").is_err());
    }
}
