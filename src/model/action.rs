//! The writes that unwedge can make. `Action::profile` is the one table of what each needs, backs up and says.

use super::allowance::Allowance;
use super::change::{ChangeId, ChangeKind};
use super::emptying::{AutoSync, Switch};
use super::field_path::FieldPath;
use super::object_ref::ObjectRef;
use super::operation::Operation;
use super::profile::{Class, Need, Profile, Refresh, Strands};
use super::rescue::RescueWrite;
use super::stage::Stage;

/// The garbage collector's finalizer on an owner that waits for its dependents.
pub const FOREGROUND: &str = "foregroundDeletion";
/// The grace period that a hurried pod is left with, in seconds.
pub const HURRIED: u32 = 30;

/// Why an object is deleted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Purpose {
    /// Its namespace is being deleted, but the namespace controller cannot reach it.
    Doomed,
    /// The same, because a working policy refuses the controller, and the object may be what that protects.
    Guarded,
    /// Its namespace is gone.
    Stranded,
    /// A GitOps controller that is gone would have pruned it.
    Pruned,
    /// It is the Job whose tracking finalizer holds a force-deleted pod.
    TrackingJob,
    /// It would undo holding back the deployers that it made. They stay when it goes.
    Parent,
    Teardown(Stage),
}

/// The setting that makes an object's cleanup leave its disk or its cloud resource in place.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Retention {
    /// Such as `spec.deletionPolicy to Orphan`.
    pub says: String,
    /// The merge patch, as JSON.
    patch: String,
}

impl Retention {
    pub fn new(path: &FieldPath, value: &serde_json::Value) -> Self {
        let shown = value
            .as_str()
            .map_or_else(|| value.to_string(), String::from);
        Self {
            says: format!("{} to {shown}", path.as_str()),
            patch: path.patch(value.clone()).to_string(),
        }
    }

    pub fn patch(&self) -> serde_json::Value {
        serde_json::from_str(&self.patch).unwrap_or_default()
    }

    /// What an object now has in the field that this sets.
    pub fn value_in(&self, object: &serde_json::Value) -> serde_json::Value {
        let (mut patch, mut value) = (&self.patch(), object);
        while let Some((key, inner)) = patch.as_object().and_then(|fields| fields.iter().next()) {
            (patch, value) = (inner, &value[key]);
        }
        value.clone()
    }

    /// The merge patch that sets the same field to another value.
    pub fn patch_to(&self, value: &serde_json::Value) -> serde_json::Value {
        fn with_leaf(patch: &serde_json::Value, leaf: &serde_json::Value) -> serde_json::Value {
            match patch.as_object().and_then(|fields| fields.iter().next()) {
                Some((key, inner)) => serde_json::json!({key: with_leaf(inner, leaf)}),
                None => leaf.clone(),
            }
        }
        with_leaf(&self.patch(), value)
    }

    pub fn of_volume() -> Self {
        let patch = serde_json::json!({"spec": {"persistentVolumeReclaimPolicy": "Retain"}});
        Self {
            says: "the reclaim policy to Retain".into(),
            patch: patch.to_string(),
        }
    }
}

/// One kind of write.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Action {
    /// Changes an annotation so that controllers look at the object again.
    Nudge,
    RemoveFinalizer(String),
    /// Takes `foregroundDeletion` off an owner whose dependents will never all go while it waits.
    #[strum(serialize = "remove-finalizer")]
    Background,
    /// Removes one entry of a namespace's `spec.finalizers`.
    Finalize(String),
    /// Puts `kubernetes` back into a namespace's `spec.finalizers`.
    ResumeCleanup,
    Strand,
    Delete(Purpose),
    ForceDelete,
    /// Deletes a pod with a short grace period. What owns such a pod goes first and without its dependents, since
    /// the garbage collector would give the pod its whole period, and a kubelet heeds only the first.
    Hurry(Stage),
    DeleteDead,
    /// Creates a vanished namespace and deletes it at once, so that its objects can be written to again.
    RecreateNamespace,
    /// Sets `spec.suspend`, so that Flux lets go of an object without pruning.
    Suspend,
    /// Stops a GitOps object from putting back what is deleted.
    #[strum(serialize = "suspend")]
    Pause(Switch),
    /// Ends such a pause, which would hold the object's deletion too, and turns its automatic sync off instead.
    #[strum(serialize = "suspend")]
    StopSyncing(AutoSync),
    /// Removes the finalizer that would make Argo CD delete what an application deployed.
    Detach(String),
    /// Sets an object's own policy, so that what it stands for outlives it.
    Retain(Retention),
    Exempt {
        webhook: String,
        namespace: ObjectRef,
    },
    /// Exempts a namespace from a working webhook or, with none named, from a policy's binding.
    #[strum(serialize = "exempt")]
    Override {
        webhook: Option<String>,
        namespace: ObjectRef,
    },
    Revive {
        namespace: Option<ObjectRef>,
    },
    /// Gives a namespace the label that its exemptions go by. It follows them if their webhook guards it too.
    Label,
    /// Takes over an earlier run's temporary change.
    Adopt(ChangeId),
    Restore(ChangeId),
    Rescue(RescueWrite),
}

impl Action {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Rescue(write) => write.into(),
            _ => self.into(),
        }
    }

    /// The table of actions.
    pub fn profile(&self) -> Profile<'_> {
        match self {
            Self::Nudge => Profile {
                reads: Refresh::Targets,
                ..Profile::unrestorable(
                    "annotate, to wake any controller,",
                    Need::Nothing,
                    Class::Nudge,
                )
            },
            Self::RemoveFinalizer(name) => Profile {
                strands: Strands::IfUnguarded,
                ..Profile::release(name.as_str(), Need::ByVerdict)
            },
            Self::Background => Profile::release(FOREGROUND, Need::Nothing),
            Self::Finalize(name) => finalize_profile(name),
            Self::ResumeCleanup => {
                Profile::finalize("put kubernetes back into spec.finalizers of", Need::Nothing)
            }
            Self::Strand => Profile::finalize(
                "force away, leaving its objects in etcd,",
                Need::Only(Allowance::Strand),
            ),
            Self::Delete(purpose) => delete_profile(*purpose),
            Self::ForceDelete => Profile {
                operation: Some(Operation::ForceDelete),
                ..Profile::repair("force-delete", Need::Allowance(Allowance::Pods))
            },
            Self::Hurry(_) => Profile {
                needs: Need::Allowance(Allowance::Hurry),
                ..Profile::teardown(&format!("delete, with {HURRIED}s for pods to stop,"))
            },
            Self::DeleteDead => Profile {
                cures: true,
                ..Profile::repair("delete dead", Need::Allowance(Allowance::DeleteDead))
            },
            Self::RecreateNamespace => Profile {
                cures: true,
                ..Profile::repair("recreate and at once delete", Need::Nothing)
            },
            Self::Pause(_) => Profile {
                reads: Refresh::Everything,
                operation: Some(Operation::Update),
                ..Profile::unrestorable("suspend", Need::Nothing, Class::HoldBack)
            },
            Self::StopSyncing(_) => Profile {
                reads: Refresh::Everything,
                operation: Some(Operation::Update),
                ..Profile::unrestorable(
                    "resume, with automatic sync off,",
                    Need::Nothing,
                    Class::HoldBack,
                )
            },
            Self::Retain(retention) => Profile {
                reads: Refresh::Machinery,
                operation: Some(Operation::Update),
                ..Profile::unrestorable(
                    &format!("set {} on", retention.says),
                    Need::Nothing,
                    Class::Repair,
                )
            },
            Self::Suspend => Profile {
                class: Class::HoldBack,
                ..Profile::repair("suspend", Need::Nothing)
            },
            Self::Detach(name) => Profile {
                class: Class::HoldBack,
                ..Profile::release(name.as_str(), Need::Nothing)
            },
            Self::Exempt { webhook, namespace } => {
                exemption_profile(Some(webhook), namespace, Allowance::Exempt)
            }
            Self::Override { webhook, namespace } => {
                exemption_profile(webhook.as_deref(), namespace, Allowance::Policy)
            }
            Self::Revive { namespace } => Profile::unrestorable(
                "scale up, for this run,",
                Need::Allowance(Allowance::Revive),
                Class::Temporary(ChangeKind::Revive, namespace.as_ref()),
            ),
            Self::Label => Profile {
                operation: Some(Operation::Update),
                cures: true,
                ..Profile::upkeep("label, for its exemption,")
            },
            Self::Adopt(change) => {
                Profile::upkeep(&format!("adopt a temporary change ({change}) on"))
            }
            Self::Restore(change) => restore_profile(change),
            Self::Rescue(write) => {
                Profile::unrestorable(write.says(), Need::Nothing, Class::Repair)
            }
        }
    }

    /// The stage of a teardown that it belongs to.
    pub fn stage(&self) -> Option<Stage> {
        match self {
            Self::Delete(Purpose::Teardown(stage)) | Self::Hurry(stage) => Some(*stage),
            Self::Pause(_) => Some(Stage::Suspension),
            Self::StopSyncing(_) => Some(Stage::ManualSync),
            _ => None,
        }
    }

    /// The finalizer that this action removes.
    pub fn finalizer(&self) -> Option<&str> {
        self.profile().finalizer
    }

    /// The temporary change that `run` holds once it has done this.
    pub fn change(&self, run: &str) -> Option<ChangeId> {
        if let Self::Adopt(old) = self {
            return Some(ChangeId {
                run: run.into(),
                ..old.clone()
            });
        }
        let Class::Temporary(kind, namespace) = self.profile().class else {
            return None;
        };
        let (namespace, namespace_uid) = namespace
            .map(|id| (id.name.clone(), id.uid.clone()))
            .unwrap_or_default();
        Some(ChangeId {
            kind,
            run: run.into(),
            namespace,
            namespace_uid,
        })
    }
}

fn finalize_profile(finalizer: &str) -> Profile<'_> {
    // This entry is the namespace controller's, and is what keeps a namespace until it is empty.
    if finalizer == "kubernetes" {
        return Profile {
            finalizer: Some(finalizer),
            strands: Strands::UnlessEmpty,
            ..Profile::finalize("finalize, once shown empty,", Need::Nothing)
        };
    }
    let says = format!("remove {finalizer} from spec.finalizers of");
    Profile {
        finalizer: Some(finalizer),
        strands: Strands::IfUnguarded,
        ..Profile::finalize(&says, Need::ByVerdict)
    }
}

fn delete_profile(purpose: Purpose) -> Profile<'static> {
    match purpose {
        Purpose::Doomed => Profile {
            strands: Strands::IfUnguarded,
            ..Profile::delete("delete", Need::Nothing)
        },
        Purpose::Guarded => Profile::delete("delete", Need::Allowance(Allowance::Policy)),
        Purpose::Stranded => Profile::delete("delete stranded", Need::Nothing),
        Purpose::Pruned => Profile::delete("prune", Need::Nothing),
        Purpose::TrackingJob => Profile::delete("delete", Need::Allowance(Allowance::Pods)),
        Purpose::Parent => Profile::teardown("delete, without what it made,"),
        Purpose::Teardown(_) => Profile::teardown("delete"),
    }
}

/// With no webhook, the exemption is from a policy's binding.
fn exemption_profile<'a>(
    webhook: Option<&str>,
    namespace: &'a ObjectRef,
    allowance: Allowance,
) -> Profile<'a> {
    let (says, kind) = match webhook {
        Some(webhook) => (
            format!("exempt {} from webhook {webhook} of", namespace.name),
            ChangeKind::Exempt {
                webhook: webhook.into(),
            },
        ),
        None => (
            format!("exempt {} from", namespace.name),
            ChangeKind::ExemptBinding,
        ),
    };
    let class = Class::Temporary(kind, Some(namespace));
    Profile {
        cures: true,
        ..Profile::unrestorable(&says, Need::Allowance(allowance), class)
    }
}

fn restore_profile(change: &ChangeId) -> Profile<'static> {
    let namespace = &change.namespace;
    let says = match &change.kind {
        ChangeKind::Exempt { webhook } => {
            format!("end the exemption of {namespace} from webhook {webhook} of")
        }
        ChangeKind::ExemptBinding => format!("end the exemption of {namespace} from"),
        ChangeKind::Revive => "scale back down".into(),
    };
    Profile::upkeep(&says)
}
