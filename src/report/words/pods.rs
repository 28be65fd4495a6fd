//! The words for pods that stay after their deletion, and for what holds a drain.

use std::time::Duration;

use super::wording::{Words, say};
use crate::model::{Hang, Kubelet, ObjectRef};

pub(super) fn on_dead_node(node: &str, kubelet: Kubelet, job: Option<&ObjectRef>) -> Words {
    let state = if kubelet == Kubelet::NodeGone {
        "no longer exists"
    } else {
        "is unreachable"
    };
    say(format!("its node {node} {state}")).advise(match job {
        Some(job) => format!("Delete Job {}, which also ends its other pods.", job.path()),
        None => "Make sure that the machine is really off: if it is only cut off, the containers \
            still run."
            .into(),
    })
}

pub(super) fn not_stopping(node: &str, hang: &Hang) -> Words {
    match hang {
        Hang::Running(Some(until)) => say(format!("is still running, and its grace period lasts until {until}")).advise(
            "Its containers may be finishing work, and a kubelet ignores a second, shorter period. Wait, or end \
             their processes. --allow pods removes the object, and they run on until then.",
        ),
        Hang::Running(None) => say(format!("is still running on {node}, past its grace period")).advise(
            "The kubelet's and the container runtime's logs say why it cannot be killed. --allow pods removes \
             the object, and its containers may run on.",
        ),
        Hang::Sandbox => say(format!("has stopped, but {node} cannot tear down its sandbox")).advise(
            "Mend the node's network plugin, and the pod goes by itself. --allow pods removes the object, and \
             leaves the sandbox and its address.",
        ),
        Hang::Unmount => say(format!("has ended, but {node} has not unmounted its volumes")).advise(
            "The kubelet's log names the mount. Free that, and the pod goes by itself. --allow pods removes the \
             object, and leaves the volumes mounted and attached.",
        ),
        Hang::DriverMissing(driver) => say(format!("has ended, but {node} cannot unmount without the CSI driver {driver}")).advise(
            "Install the driver's node plugin again, and the pod goes by itself. --allow pods removes the object, \
             and leaves the volumes mounted and attached.",
        ),
        Hang::DeleteRefused => say("has ended, but its kubelet's last DELETE is refused"),
        Hang::Unremoved => say(format!("has ended, but the kubelet on {node} has not removed it")).advise(
            "Its log says what it waits for, or what refuses it. --allow pods removes the object.",
        ),
    }
}

pub(super) fn unconfirmed(node: &str) -> Words {
    say(format!("its kubelet on {node} has not confirmed its end"))
        .advise("The node could not be read. Run again with the right to get nodes and Leases.")
}

pub(super) fn long_grace(seconds: i64) -> Words {
    let period = humantime::format_duration(Duration::from_secs(seconds.unsigned_abs()));
    say(format!(
        "may take {period} to stop, which is longer than --timeout"
    ))
    .advise("--allow hurry gives it 30s. That works only before its deletion has been sent.")
}

pub(super) fn budget_holds_drain(node: &str) -> Words {
    say(format!("lets no pod be evicted, which holds the drain of {node}")).advise(
        "Give its pods somewhere else to run, if you can. If not, this command deletes the budget and the drain \
         goes on; put the budget back afterwards.",
    )
}

pub(super) fn pod_holds_drain(node: &str, annotation: &str) -> Words {
    say(format!(
        "has the annotation {annotation}, which holds the drain of {node}"
    ))
    .advise("Let it finish, or take the annotation off with this command. It is then evicted.")
}
