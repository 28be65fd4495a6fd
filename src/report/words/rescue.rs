//! The words for what a rescue has lost, and for what it leaves to do.

use std::collections::BTreeSet;
use std::mem::discriminant;

use crate::model::text::some_of;
use crate::model::{Chore, Leak, Loss, ObjectRef};
use crate::report::phrases::objects_phrase;

const MAX_NAMES: usize = 5;
/// The audit log gives this among the reasons for ending a namespace. A resumed rescue looks for it there.
pub const PASS_OVERDUE: &str = "the namespace controller's first pass is overdue";

pub fn loss(loss: Loss) -> &'static str {
    match loss {
        Loss::Erased => "its disk has been erased",
        Loss::CleanedUp => "its cleanup has run",
        Loss::Interrupted => "its cleanup had begun, so check what is left",
        Loss::Unlinked => {
            "the objects that it stood for have gone, though a policy may have kept their data"
        }
        Loss::Displaced => "its disk is kept, but the claim or the volume is now another's",
        Loss::WouldStartEmpty => "it would start empty, in the place of what is lost",
        Loss::NoValues => "its secret values are not saved, or need --key",
    }
}

/// What a person can find a thing by.
pub fn identifier(thing: &Leak) -> &str {
    let field = thing
        .identifiers
        .values()
        .next()
        .filter(|_| thing.id == thing.from.path());
    field.unwrap_or(&thing.id)
}

/// One sentence for each kind of chore.
pub fn chores(chores: &BTreeSet<Chore>) -> Vec<String> {
    let chores = Vec::from_iter(chores);
    let alike = chores.chunk_by(|one, other| discriminant(*one) == discriminant(*other));
    alike.filter_map(sentence).collect()
}

fn object_of(chore: &Chore) -> Option<&ObjectRef> {
    use Chore::*;
    match chore {
        DeployerMayDelete(_) | PassMayResume => None,
        CheckDisk(thing) | CheckFound(thing) => Some(&thing.from),
        CleanupRan(id)
        | NewAddress(id, _)
        | OtherValues(id)
        | NewToken(id)
        | Unfinished(id)
        | StillStopping(id)
        | SlowPods(id)
        | StaysHeld(id) => Some(id),
    }
}

fn sentence(alike: &[&Chore]) -> Option<String> {
    let objects = objects_phrase(alike.iter().filter_map(|chore| object_of(chore)), MAX_NAMES);
    let mut ids: Vec<&str> = Vec::new();
    for chore in alike {
        match chore {
            Chore::CheckDisk(thing) | Chore::CheckFound(thing) => ids.push(identifier(thing)),
            Chore::NewAddress(_, addresses) => ids.extend(addresses.iter().map(String::as_str)),
            _ => {}
        }
    }
    let ids = some_of(ids, MAX_NAMES);
    Some(match alike.first()? {
        Chore::DeployerMayDelete(deployer) => format!(
            "{deployer} applied it, and will delete it again if it is no longer in Git. Put it back there, or suspend that."
        ),
        Chore::PassMayResume => "The namespace controller did not finish with the old namespace. If it has only stalled, it will delete from the new one. See that kube-controller-manager has restarted, or deletes other namespaces.".into(),
        Chore::CheckDisk(_) => format!(
            "Check that these disks exist, since their claims had gone before they were held: {ids}"
        ),
        Chore::CheckFound(_) => format!(
            "Check that the controller of {objects} finds the old data, and makes nothing new: {ids}"
        ),
        Chore::CleanupRan(_) => format!(
            "A cleanup has run for {objects}. Check that it destroyed nothing that you need."
        ),
        Chore::NewAddress(..) if ids.is_empty() => {
            format!("Point DNS at the new load balancer of {objects}.")
        }
        Chore::NewAddress(..) => {
            format!("Point DNS at the new load balancer of {objects}. The old address was {ids}.")
        }
        Chore::OtherValues(_) => format!(
            "Somebody has given new values to {objects}. `unwedge log backup` has the old ones."
        ),
        Chore::NewToken(_) => format!("Hand out the new token in {objects}."),
        Chore::Unfinished(_) => {
            format!("Start again what had not finished, if it is still wanted: {objects}")
        }
        Chore::StillStopping(_) => format!(
            "A StatefulSet waits for its old pod to stop: {objects}. If it never does, use `unwedge fix`."
        ),
        Chore::SlowPods(_) => {
            format!("Kubernetes may take five minutes to make the pods of {objects}.")
        }
        Chore::StaysHeld(_) => format!(
            "Still set to keep the data: {objects}. The annotation unwedge.io/held has the old policy, for when that is safe."
        ),
    })
}
