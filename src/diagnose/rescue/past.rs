//! What unwedge itself has done to the objects, which the cluster no longer shows.

use std::collections::BTreeSet;

use crate::model::{ObjectRef, Target};

/// The writes of earlier runs, and of this one so far.
#[derive(Default)]
pub struct Past {
    /// The cleanups that were skipped, by uid and finalizer.
    pub(super) skipped: BTreeSet<(String, String)>,
    /// The uids of the objects whose cleanup a rescue broke off half way.
    pub(super) interrupted: BTreeSet<String>,
    /// The uids of those that were set to keep their data.
    pub(super) held: BTreeSet<String>,
    /// What the rescue of this deletion has created, and whether that is certain.
    pub(super) created: BTreeSet<(Target, bool)>,
    /// It has ended the old namespace.
    pub has_ended: bool,
}

/// One write that was made, or may have been.
pub struct Deed<'a> {
    pub action: &'a str,
    pub object: &'a ObjectRef,
    pub finalizer: Option<&'a str>,
    pub has_leaks: bool,
    pub is_certain: bool,
    /// It belongs to this rescue, or to one that this goes on from.
    pub is_ours: bool,
}

impl Past {
    pub fn note(&mut self, deed: &Deed) {
        let uid = deed.object.uid.clone();
        match (deed.action, deed.finalizer) {
            ("remove-finalizer", _) if deed.is_ours && deed.has_leaks => {
                _ = self.interrupted.insert(uid)
            }
            ("remove-finalizer" | "detach", Some(finalizer)) => {
                _ = self.skipped.insert((uid, finalizer.into()))
            }
            ("retain", _) if deed.is_certain => _ = self.held.insert(uid),
            ("reinstate", _) => _ = self.held.remove(&uid),
            ("create", _) if deed.is_ours => {
                _ = self.created.insert((deed.object.into(), deed.is_certain))
            }
            ("finalize", _) if deed.is_ours => self.has_ended = true,
            _ => {}
        }
    }

    pub(super) fn may_have_created(&self, id: &ObjectRef) -> bool {
        self.has_created(id) || self.created.contains(&(id.into(), false))
    }

    pub(super) fn has_created(&self, id: &ObjectRef) -> bool {
        self.created.contains(&(id.into(), true))
    }
}
