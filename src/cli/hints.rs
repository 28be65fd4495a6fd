//! What to type instead, for command lines that kubectl's habits lead to.

use clap::error::{ContextKind, ContextValue, ErrorKind};

use super::values::namespace_name;

pub fn instead(error: &clap::Error) -> Option<String> {
    let quoted = |kind| if let Some(ContextValue::String(word)) = error.get(kind) { Some(word.as_str()) } else { None };
    match (error.kind(), quoted(ContextKind::InvalidArg).or(quoted(ContextKind::InvalidSubcommand))) {
(ErrorKind::UnknownArgument, Some("--force" | "--grace-period" | "--now")) => Some(
"nothing is forced blindly. --yes repairs without asking, and a step that takes more names its --allow. --dry-run shows the plan".into()),
(ErrorKind::InvalidSubcommand, Some("delete" | "rm")) => Some("`unwedge teardown NAMESPACE` deletes a namespace, and `unwedge fix NAMESPACE` repairs one that is stuck".into()),
(ErrorKind::InvalidSubcommand, Some("get" | "list" | "ls" | "describe")) => Some("`unwedge scan` lists what is stuck, and `unwedge explain NAMESPACE` says why".into()),
(ErrorKind::InvalidSubcommand, Some(word)) => namespace_name(word).ok().map(|name| format!(
"if {name} is a namespace, `unwedge explain {name}` says why it is stuck, and `unwedge fix {name}` repairs it")),
(ErrorKind::MissingSubcommand, _) => Some("`unwedge scan` lists what is stuck, and `unwedge fix NAMESPACE` repairs it".into()),
_ => None,
}
}
