//! What each problem is called, and what a person should do about it where unwedge will not.

use super::api::{
    FROM_A_FILE, api_down, controller_fails, conversion, is_from_a_file, policy_denied,
    webhook_down,
};
use super::evidence::short_names;
use super::verdict::{verdict_advice, verdict_phrase};
use super::wording::{Words, say};
use super::{emptying, pods};
use crate::model::text::{count, some_of};
use crate::model::{
    Evidence, Finding, KeptBecause, Operation, Problem, Relation, Risk, Verdict, VolumeFate,
};

/// Leaves out the object's name, so that like findings read alike.
pub fn summary(finding: &Finding) -> String {
    let mut summary = words(finding).summary;
    if finding.second_hand {
        summary += " (second-hand, from the namespace's conditions)";
    }
    summary
}

pub fn advice(finding: &Finding) -> Option<String> {
    if finding
        .all_evidence()
        .any(|sign| *sign == Evidence::NoNodes)
    {
        return Some(
            "Add a node, or scale a node group up. What it needs then starts by itself.".into(),
        );
    }
    words(finding).advice
}

/// One arm for each problem, so that the compiler asks for the words of a new one.
fn words(finding: &Finding) -> Words {
    use Problem::*;
    let finalizer = finding.finalizer.as_deref().unwrap_or_default();
    let verdict = finding.controller.as_ref();
    match &finding.problem {
        ApiDown { version, service } => api_down(version, service.as_ref(), &finding.evidence),
        ApiUnread(version) => say(format!("API {version} is down")).advise(format!(
            "Look at `kubectl get apiservice {}`, and bring its server back.",
            version.api_service()
        )),
        ApiServedFromTarget(version) => say(format!(
            "API {version} is served from the namespace, and would then hold every deletion"
        ))
        .advise("Uninstall it first, or allow `delete-dead`."),
        WebhookDown {
            name,
            backend,
            health,
            removable,
            fails_closed,
        } => webhook_down(name, backend, *health, *removable, *fails_closed, &finding.evidence),
        WebhookUnread(name) if is_from_a_file(name) => say(format!("webhook {name} is down")).advise(FROM_A_FILE),
        WebhookUnread(name) => say(format!("webhook {name} is down")).advise(
            "Its configuration could not be read. Run again with the right to list webhook \
             configurations.",
        ),
        WebhookMustApprove(name) => say(format!(
            "webhook {name} is served from the namespace, and must approve its emptying"
        ))
        .advise("Uninstall the webhook first, or allow `exempt`."),
        WebhookWouldDie(name) => say(format!(
            "webhook {name} is served from the namespace, and would be left dead"
        )),
        ExemptionPending(name) => say(format!("the exemption from {name} has yet to take effect")),
        ConversionDown { backend, objects } => conversion(backend.as_ref(), objects),
        VersionDropped(version) => say(format!(
            "its objects are stored at {version}, which it no longer has, so none can be listed"
        ))
        .advise("This command gives it that version back, unserved. Then run fix again."),
        ConversionUnusable => say(
            "the API server cannot use its conversion settings, so fails every request for the \
             type",
        )
        .advise(
            "Its caBundle is probably no certificate. This command takes that out; then run fix \
             again.",
        ),
        TooLarge => say("is too large for etcd to mark it as deleted")
            .advise("Make it smaller, by a few hundred bytes at least; then run fix again."),
        DependentsRecreated => say("waits for its dependents, and something keeps making new ones"),
        DependentsUnchangeable => {
            say("waits until its dependents no longer name it as their owner")
        }
        ServesNoVersion => say(
            "serves no version, so any objects of it are hidden, and outlive their namespace",
        )
        .advise(
            "This command serves them again. Then `fix`, given the namespace by name, clears them.",
        ),
        PolicyDenied {
            denier,
            operation,
            exemptable,
        } => policy_denied(denier, operation, *exemptable),
        ExemptionReverted { by, .. } => say(format!(
            "{} reverted the exemption that this run made",
            by.as_deref().unwrap_or("something")
        ))
        .advise(
            "Stop or pause whatever manages this object for a minute, and run the same command \
             again.",
        ),
        ControllerFails { culprit, listed } => controller_fails(culprit, *listed),
        FinalizerReported(objects) => say(format!(
            "{finalizer} holds {} that could not be listed",
            count(*objects, "object")
        ))
        .advise(
            "Seeing and repairing those takes a live cluster and an administrator's rights: a \
             namespace's own RoleBindings are deleted with it. Have one run `unwedge fix` on it.",
        ),
        OwnerCycle(others) => say(format!(
            "waits for its dependent {}, which in turn waits for it",
            short_names(others, 3)
        )),
        LongGrace(seconds) => pods::long_grace(*seconds),
        InvalidObject { rule } => say(format!("the schema rejects any change to it: {rule}"))
            .advise("Fill in a value that meets the rule, run that patch, then run fix again."),
        PodOnDeadNode { node, kubelet, job } => pods::on_dead_node(node, *kubelet, job.as_ref()),
        PodWithinGrace => say("is within its grace period"),
        PodNotStopping { node, hang } => pods::not_stopping(node, hang),
        PodUnconfirmed(node) => pods::unconfirmed(node),
        BudgetHoldsDrain(node) => pods::budget_holds_drain(node),
        PodHoldsDrain { node, annotation } => pods::pod_holds_drain(node, annotation),
        Finalizer => Words {
            advice: verdict.and_then(|verdict| verdict_advice(verdict, finding)),
            ..with_verdict(finalizer, verdict)
        },
        FinalizerRisk(risk) => finalizer_risk(risk, finalizer, verdict),
        OrphanedFinalizer => with_verdict(finalizer, verdict).advise(
            "Deleting it will hang. Reinstall its operator, or delete it and then run the command.",
        ),
        WouldLoseController(workloads) => {
            let whose = if finalizer.is_empty() {
                String::new()
            } else {
                format!("{finalizer}: ")
            };
            say(format!(
                "{whose}it would lose its controller ({})",
                some_of(workloads, 2)
            ))
            .advise(
                "Have these cleaned up first, with the command, or tear their namespaces down in \
                 the same run.",
            )
        }
        CrdWaits => say("waits until all its instances have gone"),
        InstancesUnread(why) => say("waits until all its instances have gone")
            .advise(format!("Its instances could not be listed: {why}")),
        Stranded => say("its namespace is gone, but it is still in etcd").advise(
            "Recreating the namespace would bring it back. `fix`, given the namespace by name, \
             deletes it for good.",
        ),
        RecreationUnfinished => say("was recreated to clear stranded objects, by a run that \
            stopped before deleting it again"),
        NamespaceControllerDown => say("the namespace controller is not running")
            .advise("Bring kube-controller-manager back, or ask whoever runs the control plane."),
        NamespaceControllerBusy => say("the namespace controller is not done yet"),
        NamespaceControllerBacksOff => say("the namespace controller is backing off"),
        NamespaceControllerDismissed => {
            say("nothing empties it, since kubernetes was taken out of spec.finalizers")
        }
        NamespaceNeedsSecondDelete => {
            say("it has no finalizer left, and only needs deleting once more")
        }
        HeldByUnread => say("nothing that could be read holds it").advise(
            "What holds it may be of a type that could not be read. Run again with the right to \
             list every type.",
        ),
        Forbidden(Operation::Finalize) => say("you may not finalize it").advise(
            "Only an administrator can: it takes the right to update namespaces/finalize across \
             the cluster.",
        ),
        Forbidden(_) => say("you may not change it").advise(
            "Have an administrator run the same command. A namespace's own RoleBindings are \
             deleted with it, and it takes no new ones.",
        ),
        Refused => say("the server refuses to change it")
            .advise("Deal with what the server says, then run again."),
        BeingDeleted => say("is being deleted"),
        Lingering => say("is deleted and has no finalizer, yet is still there").advise(
            "Delete it once more with kubectl. If it stays, look at the server that stores this \
             type.",
        ),
        BehindPods => say("is deleted only after the pods"),
        RestBehindPods(objects) => say(format!(
            "the rest ({}) is deleted only after the pods",
            count(*objects, "object")
        )),
        HeldBy { relation, holders } => {
            let relation = match relation {
                Relation::UsedBy => "is in use by",
                Relation::ReservedFor => "is reserved for",
                Relation::BoundTo => "is bound to",
                Relation::OwnerOf => "waits for its dependent",
            };
            say(format!("{relation} {}", short_names(holders, 3)))
        }
        HoldsOther(object) => say(format!("holds {object}, and is not being deleted"))
            .advise("If it has finished or is no longer needed, delete it."),
        HoldsLeaderLock(lock) => say(format!("has ended, and still holds the controller's leader lock, {lock}"))
            .advise("This command frees the lock. The pod that runs then takes over, and does the cleanup."),
        ControlPlaneToRelease(finalizer) => {
            say(format!("the control plane has yet to remove {finalizer}"))
        }
        ControlPlaneOverdue(finalizer) => say(format!(
            "the control plane has yet to remove {finalizer}"
        ))
        .advise("unwedge never removes this finalizer. Check that kube-controller-manager runs."),
        JobToRelease => say("its Job lets go once it has ended"),
        GoesAfter(served) => say(format!(
            "goes after {}, which it serves",
            some_of(served, 4)
        )),
        MayServe(others) => say(format!(
            "goes after {}, since it cannot be told whom it serves",
            some_of(others, 4)
        )),
        OrderUnknown(resource) => say(format!(
            "its {resource} could not be listed, so no safe order is known"
        ))
        .advise("Run again when they can be listed."),
        KeptUnread(resources, why) => say(format!(
            "its {} could not be listed, so {} cannot keep their data",
            some_of(resources, 3),
            emptying::kept(*why)
        ))
        .advise(if *why == KeptBecause::KeepVolumes {
            "Run again when they can be listed. Without that flag, the disks go."
        } else {
            "Run again when they can be listed. --provisioned delete lets it go."
        }),
        PutBack => {
            say("was put back after it was deleted, and is left to the namespace's deletion")
        }
        WouldBePutBack(manager) => say(format!("{manager} would put back what is deleted"))
            .advise("Take the namespace out of that source first."),
        WouldHarm(kept) => say(format!(
            "its deletion would end or break {kept}, which is protected or is to be kept"
        ))
        .advise(
            "Cut that tie first, or take the label unwedge.io/protect off. For what GitOps \
             deployed, --managed keep leaves it alone.",
        ),
        StillNeedsController => {
            say("its cleanup is under way, and its controller runs in a namespace that is to go")
        }
        ManagedUnchosen => say("manages other objects; choose --managed keep or --managed delete"),
        CannotHoldBack => say("would delete what it deployed, and unwedge cannot hold it back")
            .advise("Detach it in its own project's way first, or pass --managed delete."),
        HoldBackUndone => {
            say("would delete what it deployed, and something keeps undoing what holds it back")
                .advise("Take it out of whatever manages it first, or pass --managed delete.")
        }
        Volume {
            fate,
            awaited: false,
        } => volume(fate),
        Volume {
            fate,
            awaited: true,
        } => {
            volume(fate).advise("Mend its provisioner, or give the storage up with --allow leaks.")
        }
        LostClaim => say("has lost its volume, so no pod can use it").advise(
            "Recreate the volume under its old name if the storage survives; otherwise delete \
             the claim.",
        ),
        LeftoverChange(change) => say(format!(
            "a temporary change was not taken back: {}",
            change.id
        )),
        LeftoverNamespace {
            rule,
            uninstalled: true,
        } => say(format!("{rule} made it, and is no longer installed")),
        LeftoverNamespace {
            rule,
            uninstalled: false,
        } => say(format!("{rule} made it for an owner that no longer exists")),
        StuckRelease(release, status) => say(format!(
            "Helm release {release} has been left {status}"
        ))
        .advise(match status.as_str() {
            "uninstalling" => {
                "Clear whatever else is stuck there, and finish the uninstall. If that fails to build its objects, \
                 the release has a kind that is no longer served: put its CRD back, or for a removed API run the \
                 mapkubeapis plugin."
            }
            _ => "Helm refuses to upgrade it. If no helm is still at work on it, run the command.",
        }),
        HookFailed(release, job) => say(format!(
            "Helm release {release} cannot be uninstalled, since its hook {job} fails"
        ))
        .advise(
            "Every uninstall runs the hook again. Mend what its log complains of, and uninstall. If the hook's \
             cleanup is not needed, uninstall with --no-hooks.",
        ),
        ReleaseInTarget(release, left) if left.is_empty() => say(format!(
            "Helm release {release} goes without its delete hooks"
        ))
        .advise("To have them run, uninstall it before the teardown."),
        ReleaseInTarget(release, left) => say(format!(
            "Helm release {release} goes without its cluster-scoped objects: {}",
            some_of(left, 20)
        ))
        .advise("Uninstall it before the teardown, or delete those by hand afterwards."),
        Emptying(obstacle) => emptying::obstacle(obstacle),
        UntrackedRelease(release) => say(format!(
            "Helm release {release} is not in the desired state"
        )),
        UngovernedRelease(release) => say(format!(
            "Helm release {release} is outside the namespaces of the desired state"
        ))
        .advise(
            "It may be another team's. If it is yours, list its namespace in the Helmsman file.",
        ),
    }
}

fn volume(fate: &VolumeFate) -> Words {
    const KEPT: &str = "is kept after its claim, by its reclaim policy";
    const CLEAR_AWAY: &str = "If its data is not needed, delete it, and its storage by hand.";
    match fate {
        VolumeFate::Kept => say(KEPT).advise(CLEAR_AWAY),
        VolumeFate::KeptAs(id) => say(format!("{KEPT} ({id})")).advise(CLEAR_AWAY),
        VolumeFate::Failed => say("could not be deleted by its provisioner")
            .advise("Mend what the provisioner complains of, or delete the storage by hand."),
        VolumeFate::Undeleted => say("has not been deleted by its provisioner")
            .advise("Check that the provisioner runs and has its credentials."),
        VolumeFate::SecretGoesFirst(secret) => say(format!(
            "would leak: its provisioner needs Secret {secret}, which is deleted first"
        )),
        VolumeFate::ProvisionerGoesFirst => say("would leak: its provisioner is deleted first"),
        VolumeFate::DriverUnseen(driver) => say(format!(
            "may leak: nothing was seen running its driver, {driver}"
        ))
        .advise(
            "A cloud may run the driver out of sight. Otherwise, bring it back before the claim \
             is deleted.",
        ),
    }
}

fn with_verdict(finalizer: &str, verdict: Option<&Verdict>) -> Words {
    let verdict = verdict.map(verdict_phrase).unwrap_or_default();
    say(format!("{finalizer}: {verdict}"))
}

fn finalizer_risk(risk: &Risk, finalizer: &str, verdict: Option<&Verdict>) -> Words {
    let controller = verdict
        .and_then(|verdict| verdict.name.as_deref())
        .unwrap_or_default();
    match risk {
        Risk::ControllerGoesFirst => say(format!(
            "{finalizer}: its controller ({controller}) is deleted before it"
        )),
        Risk::ControllerLosesRights => say(format!(
            "{finalizer}: its controller ({controller}) loses its rights with the namespace"
        )),
        Risk::CleanupCreates => say(format!(
            "{finalizer}: its cleanup must create something, which a Terminating namespace refuses"
        )),
        Risk::DeletesDeployed => say(format!(
            "{finalizer}: its controller deletes what it deployed"
        )),
        Risk::ControllerNotRunning => with_verdict(finalizer, verdict),
    }
}
