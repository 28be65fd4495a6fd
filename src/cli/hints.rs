//! What to type instead, for command lines that kubectl's habits lead to.

use clap::error::{ContextKind, ContextValue, ErrorKind};

use super::args::values::namespace_name;

fn quoted(error: &clap::Error, kind: ContextKind) -> Option<&str> {
    match error.get(kind)? {
        ContextValue::String(word) => Some(word),
        _ => None,
    }
}

pub fn instead(error: &clap::Error) -> Option<String> {
    let word =
        quoted(error, ContextKind::InvalidArg).or(quoted(error, ContextKind::InvalidSubcommand));
    let hint = match (error.kind(), word) {
        (ErrorKind::UnknownArgument, Some("--force" | "--grace-period" | "--now")) => {
            "nothing is forced blindly. --yes repairs without asking, and a step that takes more names its --allow. \
             --dry-run shows the plan"
        }
        (ErrorKind::UnknownArgument, Some("--contexts" | "--all-contexts")) => {
            "only scan and audit read many clusters, and the flag comes after them. All else takes one --context"
        }
        (ErrorKind::UnknownArgument, Some(word))
            if ["--v", "-="].contains(&word) || word.parse::<i8>().is_ok() =>
        {
            "a switch takes no value. -v has one level, which says what is being read"
        }
        (ErrorKind::InvalidSubcommand, Some("delete" | "rm")) => {
            "`unwedge teardown NAMESPACE` deletes a namespace, and `unwedge fix NAMESPACE` repairs one that is stuck"
        }
        (ErrorKind::InvalidSubcommand, Some("get" | "list" | "ls" | "describe")) => {
            "`unwedge scan` lists what is stuck, and `unwedge explain NAMESPACE` says why"
        }
        (ErrorKind::InvalidSubcommand, Some(word)) => {
            let name = namespace_name(word).ok()?;
            &format!(
                "if {name} is a namespace, `unwedge explain {name}` says why it is stuck, and `unwedge fix {name}` \
                 repairs it"
            )
        }
        (ErrorKind::MissingSubcommand, _) => {
            "`unwedge scan` lists what is stuck, and `unwedge fix NAMESPACE` repairs it"
        }
        _ => return None,
    };
    Some(hint.into())
}

#[cfg(test)]
mod tests {
    use super::instead;

    #[test]
    fn kubectls_habits_get_a_way_on() {
        for (line, words) in [
            ("scan -v=6", "one level"),
            ("scan -v6", "one level"),
            ("scan --v=6", "one level"),
            ("fix shop --force", "--allow"),
            ("fix shop --all-contexts", "one --context"),
            ("delete shop", "unwedge teardown"),
            ("shop", "unwedge explain shop"),
        ] {
            let error = crate::cli::definition()
                .try_get_matches_from(format!("unwedge {line}").split(' '))
                .unwrap_err();
            assert!(
                instead(&error).is_some_and(|hint| hint.contains(words)),
                "{line}: {error}"
            );
        }
    }
}
