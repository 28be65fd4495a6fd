//! From the words that name targets, in any of kubectl's spellings, to a selection.

use std::path::Path;

use super::values::{namespace_name, prefixed_namespace};
use crate::error::{Error, Result};
use crate::input::Source;
use crate::run::{Named, Selection};

const FORMS: &str = "name namespaces, or objects as TYPE/NAME... or as TYPE NAME... with -n";

/// Whether names are to be read from standard input.
pub fn is_piped(words: &[String]) -> bool {
    words.iter().any(|word| word == "-")
}

/// The words, with those on standard input in place of `-`. `from` is the value of `--from`.
pub fn expand(words: &[String], from: Option<&Path>) -> Result<Vec<String>> {
    if !is_piped(words) {
        return Ok(words.to_vec());
    }
    if from == Some(Path::new("-")) {
        return Err(
            Error::usage("standard input cannot hold both the names and --from")
                .hint("put one of them into a file"),
        );
    }
    let piped = listed(&Source::read(Path::new("-"))?.text)?;
    Ok(words
        .iter()
        .filter(|word| *word != "-")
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
        let words: Vec<&str> = line.split_whitespace().collect();
        // The other columns of a table, such as an age, could be namespaces too.
        if words.len() > 1
            && words
                .iter()
                .any(|word| ["NAME", "Active", "Terminating"].contains(word))
        {
            return Err(Error::usage("standard input holds a table, not names")
                .hint("give kubectl -o name"));
        }
        if line.contains("--context=") {
            return Err(Error::usage("standard input names things in many clusters")
                .hint("run one command for each line, with xargs -L1"));
        }
        names.extend(words.into_iter().map(String::from));
    }
    if names.is_empty() {
        return Err(Error::usage("standard input holds no names")
            .hint("check the command that was to print them"));
    }
    Ok(names)
}

/// Words that can only be namespaces.
pub fn namespaces(words: &[String]) -> Result<Vec<String>> {
    let name = |word: &String| {
        namespace_name(word)
            .map_err(|why| Error::usage(format!("\"{word}\" cannot be a target: {why}")))
    };
    words.iter().map(name).collect()
}

/// `TYPE/NAME` or `TYPE/NAMESPACE/NAME`. `home` is what `-n` names.
pub fn object(word: &str, home: Option<&String>) -> Option<Named> {
    let (spelling, namespace, name) = match word.split('/').collect::<Vec<_>>()[..] {
        [spelling, name] => (spelling, home.cloned(), name),
        [spelling, own, name] if home.is_none_or(|home| home == own) => {
            (spelling, Some(namespace_name(own).ok()?), name)
        }
        _ => return None,
    };
    (!spelling.is_empty() && !matches!(name, "" | "." | "..")).then(|| Named {
        spelling: spelling.into(),
        namespace,
        name: name.into(),
    })
}

/// Namespaces or objects. With no words, the namespace that `-n` names.
pub fn selection(words: &[String], home: Option<&String>) -> Result<Selection> {
    let objects = |words: &[String]| {
        let named = |word: &String| {
            object(word, home).ok_or_else(|| {
                Error::usage(format!("cannot tell which object \"{word}\" is")).hint(FORMS)
            })
        };
        words
            .iter()
            .map(named)
            .collect::<Result<_>>()
            .map(Selection::Objects)
    };
    let is_bare = |word: &String| !word.contains('/');
    match (words, home) {
        ([], Some(home)) => Ok(Selection::Namespaces(vec![home.clone()])),
        ([], None) => Err(Error::usage("nothing is named").hint(FORMS)),
        _ if words
            .iter()
            .any(|word| !is_bare(word) && prefixed_namespace(word).is_none()) =>
        {
            objects(words)
        }
        ([spelling, names @ ..], Some(_)) if !names.is_empty() && words.iter().all(is_bare) => {
            objects(&Vec::from_iter(
                names.iter().map(|name| format!("{spelling}/{name}")),
            ))
        }
        (_, Some(home)) if words.iter().any(|word| is_bare(word) && word != home) => {
            Err(Error::usage("both -n and the arguments name a namespace").hint(FORMS))
        }
        _ => namespaces(words).map(Selection::Namespaces),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(line: &str, home: Option<&str>) -> Option<String> {
        let words: Vec<String> = line.split_whitespace().map(Into::into).collect();
        let spell = |named: &Named| {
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
