//! The words for what `empty` leaves.

use super::wording::{Words, say};
use crate::model::text::some_of;
use crate::model::{KeptBecause, Obstacle};

pub fn kept(why: KeptBecause) -> &'static str {
    match why {
        KeptBecause::Excepted => "--except",
        KeptBecause::Managed => "--managed keep",
        KeptBecause::Provisioned => "--provisioned keep",
        KeptBecause::KeepVolumes => "--keep-volumes",
        KeptBecause::Foreign => "another controller serves it",
        KeptBecause::Policy => "by its own reclaim or deletion policy",
        KeptBecause::Unclaimed => "no claim is bound to it",
        KeptBecause::Infrastructure => "part of the cluster itself",
    }
}

pub(super) fn obstacle(obstacle: &Obstacle) -> Words {
    match obstacle {
        Obstacle::Unread => say("could not be read, so no safe order is known").advise(
            "Run again when it can be listed. If nothing of this type needs to go, name it with \
             --except.",
        ),
        Obstacle::Protected => {
            say("is left, since its namespace is labelled unwedge.io/protect=true")
                .advise("Take the label off, or keep it on purpose with --except.")
        }
        Obstacle::WouldHarm(spared) => say(format!(
            "is left, since deleting it would end or break {spared}, which is to stay"
        ))
        .advise("Release it by hand, or keep it on purpose with --except."),
        Obstacle::Entangled { leader, spared } => {
            let harm = if leader == spared {
                "which is to stay".into()
            } else {
                format!("and that would end or break {spared}")
            };
            say(format!("can go only together with {leader}, {harm}")).advise(
                "Controllers, namespaces and what is kept are never deleted. Release it by hand, \
                 or keep it on purpose with --except.",
            )
        }
        Obstacle::ComesBack(maker) => say(format!(
            "is put back by {} when it is deleted",
            maker.as_deref().unwrap_or("something")
        ))
        .advise("Stop whatever makes it, or take it out of that source; then run again."),
        Obstacle::ProtectedWith(root) => say(format!(
            "is left for the sake of {root}, whose namespace is labelled unwedge.io/protect=true"
        ))
        .advise("Take the label off, or keep it on purpose with --except."),
        Obstacle::MayOutlive => say("may be meant to outlive the cluster; choose --provisioned \
            keep or --provisioned delete"),
        Obstacle::HoldsData => say("holds data that would be destroyed; choose --provisioned \
            delete or --provisioned keep"),
        Obstacle::Unretainable(why) => say(format!(
            "its deletion would destroy data that is to be kept ({}), and no setting is known \
             that prevents that",
            kept(*why)
        ))
        .advise(
            "Set its own deletion policy first, or tell unwedge of that setting in a catalog. \
             Data that lives on the cluster's disks also takes --keep-volumes. --provisioned \
             delete lets it go.",
        ),
        Obstacle::Locked(field) => say(format!(
            "has deletion protection in {field}, so its controller would refuse to clean up"
        ))
        .advise("Turn that off, give the controller time to act on it, and run again."),
        Obstacle::UsersUnread => say(
            "is left, since what mounts it could not be listed, and may belong to a protected namespace",
        )
        .advise("Run again once you can list the pods and workloads in its namespace."),
        Obstacle::NamespaceUnread => say(
            "is left, since its deletion reaches into a namespace that could not be read, and may be protected",
        )
        .advise("Run again once you can list namespaces, or get that one."),
        Obstacle::AnothersObject => say(
            "another controller serves it, and uninstalling the release would delete its CRD",
        )
        .advise(
            "Move it away first, or annotate the CRD with helm.sh/resource-policy=keep in the \
             chart. --except accepts it.",
        ),
        Obstacle::Lagging => {
            say("removes what it made for the load balancers only when it next looks")
        }
        Obstacle::Collected => say(
            "is deleted by its controller some minutes after the last load balancer that uses it",
        )
        .advise("If a load balancer that is to stay uses it, keep it too with --except."),
        Obstacle::SyncsByHand => {
            say("has its automatic sync off, so that it puts nothing back and can be deleted")
                .advise("If the cluster is to live on, turn that on again.")
        }
        Obstacle::Carrier => {
            say("only carries the operator's finalizer; choose --managed keep or --managed delete")
        }
        Obstacle::WhoseType => say("cannot tell whether this type is the operator's own")
            .advise("If it is, empty it by its CRD. If not, name it with --except."),
        Obstacle::SharedType(others) => say(format!("{} serves this type too", some_of(others, 3)))
            .advise(
                "Its objects may be that installation's. If all are to go, empty it by its CRD. \
                 If none, name it with --except.",
            ),
        Obstacle::Suspended => say("was suspended, so that it puts nothing back").advise(
            "If the cluster is to live on, resume it. Resume an ApplicationSet before its \
             Applications.",
        ),
        Obstacle::SuspensionUndone => {
            say("would put things back, and something keeps undoing its suspension")
                .advise("Stop whatever manages it, or name it with --except; then run again.")
        }
        Obstacle::Unsuspendable => say("cannot be suspended here, so may put back what is deleted"),
    }
}
