//! The Helm releases that should exist, whichever files list them.

use std::collections::BTreeSet;

use crate::error::Error;
use crate::input::Source;
use crate::model::NamespacedName;

/// The desired releases of all the files together, and which live releases they have a say over.
#[derive(Debug, Default, PartialEq)]
pub struct Desired {
    pub releases: BTreeSet<NamespacedName>,
    pub helmsman: Option<HelmsmanScope>,
    /// The other formats govern every release in these namespaces.
    pub namespaces: BTreeSet<String>,
}

/// Helmsman's files govern the releases that are labelled with their context, in the namespaces that they name.
#[derive(Debug, PartialEq)]
pub struct HelmsmanScope {
    pub context: String,
    pub namespaces: BTreeSet<String>,
}

/// What the files are read against.
pub struct Setting<'a> {
    pub kube_context: Option<&'a str>,
    /// The namespaces given with `-n`.
    pub namespaces: &'a [String],
    pub variable: &'a dyn Fn(&str) -> Option<String>,
}

pub(super) fn lists_nothing(source: &Source) -> Error {
    source
        .error("lists no release, which would make every release look untracked")
        .hint("check how the file was made")
}
