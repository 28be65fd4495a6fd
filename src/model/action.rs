//! The writes that unwedge can make. `Action::profile` is the one table of what each needs, backs up and says.

use super::{Allowance, ChangeId, ChangeKind, FieldPath, ObjectRef, Switch};

pub const FOREGROUND: &str = "foregroundDeletion";
/// The grace period that a hurried pod is left with, in seconds.
pub const HURRIED: u32 = 30;

/// The stages of a teardown, of emptying a cluster and of emptying an operator, each in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
pub enum Stage {
    #[strum(to_string = "1/5 GitOps objects")]
    GitOps,
    #[strum(to_string = "1/5 GitOps sources")]
    Sources,
    #[strum(to_string = "2/5 objects with finalizers")]
    Finalized,
    #[strum(to_string = "2/5 credentials with finalizers")]
    Credentials,
    #[strum(to_string = "3/5 workloads")]
    Workloads,
    #[strum(to_string = "3/5 pods")]
    Pods,
    #[strum(to_string = "4/5 claims and their volumes")]
    Claims,
    #[strum(to_string = "4/5 servers with disks")]
    Servers,
    #[strum(to_string = "5/5 the namespace")]
    Namespace,

    #[strum(to_string = "1/5 GitOps objects")]
    Suspension,
    #[strum(to_string = "2/5 what operators provisioned")]
    Provisioned,
    #[strum(to_string = "3/5 load balancers")]
    Balancers,
    #[strum(to_string = "4/5 workloads with disks")]
    Mounters,
    #[strum(to_string = "4/5 claims and their volumes")]
    Disks,
    #[strum(to_string = "4/5 objects whose cleanup is unknown")]
    Unknown,
    #[strum(to_string = "5/5 node pools")]
    Machines,
    #[strum(to_string = "5/5 node classes")]
    MachineClasses,

    #[strum(to_string = "1/3 GitOps objects")]
    Appliers,
    #[strum(to_string = "2/3 objects with its cleanups")]
    Operands,
    #[strum(to_string = "3/3 its settings and credentials")]
    Settings,
}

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
    /// Shortens a deleted pod's grace period.
    Hurry,
    DeleteDead,
    /// Creates a vanished namespace and deletes it at once, so that its objects can be written to again.
    RecreateNamespace,
    /// Sets `spec.suspend`, so that Flux lets go of an object without pruning.
    Suspend,
    /// Stops a GitOps object from putting back what is deleted.
    #[strum(serialize = "suspend")]
    Pause(Switch),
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
    /// Gives a namespace the label that its exemptions go by. It follows them, since their webhook may guard it too.
    Label,
    /// Takes over an earlier run's temporary change.
    Adopt(ChangeId),
    Restore(ChangeId),
}

/// How much is read anew when a repair looks again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Refresh {
    /// The targets, and the types that were found in them.
    Targets,
    /// Also webhooks, APIs and volumes. The controllers that were found are followed, and no others looked for.
    Machinery,
    /// Also all that could show a controller.
    Evidence,
    Everything,
}

/// The allowance that an action takes, besides those for what it leaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    Nothing,
    Allowance(Allowance),
    /// Whichever fits the verdict on the controller that it overrules.
    ByVerdict,
    /// This one stands for all the others.
    Only(Allowance),
}

/// How a run treats an action.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Class<'a> {
    /// It comes with any repair of its target, and changes nothing that matters.
    Nudge,
    Repair,
    /// It is agreed to together with the rest of a teardown.
    Teardown,
    /// The same, and it stops a deployer from deleting anything.
    HoldBack,
    /// It must be taken back, at the latest when this namespace has gone.
    Temporary(ChangeKind, Option<&'a ObjectRef>),
    /// It deals with a temporary change, so goes first, and no protection forbids it.
    Upkeep,
}

/// What a write on a Namespace can do to the objects that are still in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strands {
    Never,
    /// Only if `kubernetes` has already left its `spec`.
    IfUnguarded,
    UnlessEmpty,
}

pub struct Profile<'a> {
    /// What it does, to be followed by the objects that it does it to.
    pub says: String,
    pub needs: Need,
    pub class: Class<'a>,
    /// How much must have been read just before it.
    pub reads: Refresh,
    /// What admission sees, where a refusal tells the next diagnosis something.
    pub operation: Option<Operation>,
    pub finalizer: Option<&'a str>,
    pub strands: Strands,
    /// Whether `log backup` offers to bring its object back.
    pub restorable: bool,
    /// It may cure a refusal by admission or for a missing namespace.
    pub cures: bool,
}

impl Action {
    pub fn name(&self) -> &'static str {
        self.into()
    }

    pub fn profile(&self) -> Profile<'_> {
        let repair = |says: &str, needs| Profile {
            says: says.into(),
            needs,
            class: Class::Repair,
            reads: Refresh::Evidence,
            operation: None,
            finalizer: None,
            strands: Strands::Never,
            restorable: true,
            cures: false,
        };
        let delete = |says, needs| Profile {
            operation: Some(Operation::Delete),
            ..repair(says, needs)
        };
        let finalize = |says: &str, needs| Profile {
            operation: Some(Operation::Finalize),
            ..repair(says, needs)
        };
        let release = |name, needs| Profile {
            operation: Some(Operation::Release(String::from(name))),
            finalizer: Some(name),
            ..repair(&format!("remove finalizer {name} from"), needs)
        };
        let passing = |says: &str, needs, class| Profile {
            class,
            restorable: false,
            ..repair(says, needs)
        };
        let upkeep = |says: &str| Profile {
            reads: Refresh::Targets,
            ..passing(says, Need::Nothing, Class::Upkeep)
        };
        let teardown = |says| Profile {
            class: Class::Teardown,
            reads: Refresh::Everything,
            ..delete(says, Need::Nothing)
        };
        let allow = Need::Allowance;
        match self {
            Self::Nudge => Profile {
                reads: Refresh::Targets,
                ..passing(
                    "annotate, to wake any controller,",
                    Need::Nothing,
                    Class::Nudge,
                )
            },
            Self::RemoveFinalizer(name) => Profile {
                strands: Strands::IfUnguarded,
                ..release(name.as_str(), Need::ByVerdict)
            },
            Self::Background => release(FOREGROUND, Need::Nothing),
            Self::Finalize(name) => {
                let (says, needs, strands) = match name.as_str() {
                    "kubernetes" => (
                        "finalize, once shown empty,".into(),
                        Need::Nothing,
                        Strands::UnlessEmpty,
                    ),
                    _ => (
                        format!("remove {name} from spec.finalizers of"),
                        Need::ByVerdict,
                        Strands::IfUnguarded,
                    ),
                };
                Profile {
                    finalizer: Some(name),
                    strands,
                    ..finalize(&says, needs)
                }
            }
            Self::ResumeCleanup => {
                finalize("put kubernetes back into spec.finalizers of", Need::Nothing)
            }
            Self::Strand => finalize(
                "force away, leaving its objects in etcd,",
                Need::Only(Allowance::Strand),
            ),
            Self::Delete(Purpose::Doomed) => Profile {
                strands: Strands::IfUnguarded,
                ..delete("delete", Need::Nothing)
            },
            Self::Delete(Purpose::Guarded) => delete("delete", allow(Allowance::Policy)),
            Self::Delete(Purpose::Stranded) => delete("delete stranded", Need::Nothing),
            Self::Delete(Purpose::Pruned) => delete("prune", Need::Nothing),
            Self::Delete(Purpose::TrackingJob) => delete("delete", allow(Allowance::Pods)),
            Self::Delete(Purpose::Parent) => teardown("delete, without what it made,"),
            Self::Delete(Purpose::Teardown(_)) => teardown("delete"),
            Self::ForceDelete => Profile {
                operation: Some(Operation::ForceDelete),
                ..repair("force-delete", allow(Allowance::Pods))
            },
            Self::Hurry => Profile {
                restorable: false,
                ..delete("shorten the grace period of", allow(Allowance::Hurry))
            },
            Self::DeleteDead => Profile {
                cures: true,
                ..repair("delete dead", allow(Allowance::DeleteDead))
            },
            Self::RecreateNamespace => Profile {
                cures: true,
                ..repair("recreate and at once delete", Need::Nothing)
            },
            Self::Pause(_) => Profile {
                reads: Refresh::Everything,
                operation: Some(Operation::Update),
                ..passing("suspend", Need::Nothing, Class::HoldBack)
            },
            Self::Retain(retention) => Profile {
                reads: Refresh::Machinery,
                operation: Some(Operation::Update),
                ..passing(
                    &format!("set {} on", retention.says),
                    Need::Nothing,
                    Class::Repair,
                )
            },
            Self::Suspend => Profile {
                class: Class::HoldBack,
                ..repair("suspend", Need::Nothing)
            },
            Self::Detach(name) => Profile {
                class: Class::HoldBack,
                ..release(name.as_str(), Need::Nothing)
            },
            Self::Exempt { webhook, namespace } => {
                let says = format!("exempt {} from webhook {webhook} of", namespace.name);
                let class = Class::Temporary(
                    ChangeKind::Exempt {
                        webhook: webhook.clone(),
                    },
                    Some(namespace),
                );
                Profile {
                    cures: true,
                    ..passing(&says, allow(Allowance::Exempt), class)
                }
            }
            Self::Override { webhook, namespace } => {
                let which = webhook
                    .as_ref()
                    .map(|name| format!(" webhook {name} of"))
                    .unwrap_or_default();
                let kind = webhook
                    .clone()
                    .map_or(ChangeKind::ExemptBinding, |webhook| ChangeKind::Exempt {
                        webhook,
                    });
                let says = format!("exempt {} from{which}", namespace.name);
                Profile {
                    cures: true,
                    ..passing(
                        &says,
                        allow(Allowance::Policy),
                        Class::Temporary(kind, Some(namespace)),
                    )
                }
            }
            Self::Revive { namespace } => passing(
                "scale up, for this run,",
                allow(Allowance::Revive),
                Class::Temporary(ChangeKind::Revive, namespace.as_ref()),
            ),
            Self::Label => Profile {
                operation: Some(Operation::Update),
                cures: true,
                ..upkeep("label, for its exemption,")
            },
            Self::Adopt(change) => upkeep(&format!("adopt a temporary change ({change}) on")),
            Self::Restore(ChangeId {
                kind: ChangeKind::ExemptBinding,
                namespace,
                ..
            }) => upkeep(&format!("end the exemption of {namespace} from")),
            Self::Restore(ChangeId {
                kind: ChangeKind::Revive,
                ..
            }) => upkeep("scale back down"),
            Self::Restore(ChangeId {
                kind: ChangeKind::Exempt { webhook },
                namespace,
                ..
            }) => upkeep(&format!(
                "end the exemption of {namespace} from webhook {webhook} of"
            )),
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
