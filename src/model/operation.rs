//! Writes as the API server and its admission see them.

/// A write that stands between an object and its end.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Operation {
    Delete,
    ForceDelete,
    /// Taking this finalizer off, which its controller has to do as well.
    Release(String),
    /// Any other change to it.
    Update,
    /// A write to a namespace's `finalize` subresource.
    Finalize,
}

/// Part of a finding's id, so it must not change.
impl std::fmt::Display for Operation {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Delete | Self::ForceDelete => f.write_str("the deletion"),
            Self::Release(finalizer) => write!(f, "the removal of {finalizer}"),
            Self::Update => f.write_str("a change to it"),
            Self::Finalize => f.write_str("the namespace's finalize"),
        }
    }
}
