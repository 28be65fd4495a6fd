//! The writes that a saved plan covers. docs/formats.md specifies these fields; they may grow, but never change.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::step::{Reason, Step};
use crate::model::resource::NAMESPACES;
use crate::model::{Action, Allowance, ChangeKind, Class, Leak, LeakClass, Purpose, Target};

fn is_false(value: &bool) -> bool {
    !value
}

/// One kind of write, on the objects that it lists.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Permit {
    pub action: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub finalizer: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub webhook: Option<String>,
    /// A deletion that leaves the object's dependents alone.
    #[serde(default, skip_serializing_if = "is_false")]
    pub orphaning: bool,
    /// For the reader only.
    #[serde(default)]
    pub why: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub needs: Vec<Allowance>,
    pub objects: Vec<Subject>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Subject {
    /// Its kind, namespace and name. These must match as well as the uid, since they are what a reviewer reads.
    pub object: String,
    pub uid: String,
    /// The namespace that a temporary change is for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub for_namespace: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub leaks: Vec<Loss>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Loss {
    pub class: LeakClass,
    pub what: String,
    pub id: String,
}

/// Something outside the cluster that `empty` is to destroy, with the uid of the object that stands for it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Doomed {
    what: String,
    id: String,
    uid: String,
}

impl Doomed {
    pub fn of(thing: &Leak) -> Option<Self> {
        (thing.class < LeakClass::InCluster).then(|| Self {
            what: thing.what.clone(),
            id: thing.id.clone(),
            uid: thing.from.uid.clone(),
        })
    }
}

impl Permit {
    /// One for a step's kind of write, with no objects yet.
    pub fn like(step: &Step) -> Self {
        let action = &step.remedy.action;
        let webhook = match step.class() {
            Class::Temporary(ChangeKind::Exempt { webhook }, _) => Some(webhook),
            _ => None,
        };
        Self {
            action: action.name().into(),
            finalizer: action.finalizer().map(Into::into),
            webhook,
            orphaning: *action == Action::Delete(Purpose::Parent),
            needs: step.needs.clone(),
            ..Self::default()
        }
    }

    fn is_like(&self, other: &Self) -> bool {
        (&self.action, &self.finalizer, &self.webhook, self.orphaning)
            == (&other.action, &other.finalizer, &other.webhook, other.orphaning)
    }
}

impl Subject {
    pub fn of(step: &Step) -> Self {
        let remedy = &step.remedy;
        // That its own cleanup is skipped goes without saying.
        let told = remedy.leaks.iter().filter(|leak| leak.unknown_finalizer().is_none() || leak.from != remedy.object);
        Self {
            object: remedy.object.to_string(),
            uid: remedy.object.uid.clone(),
            for_namespace: if let Class::Temporary(_, Some(namespace)) = step.class() {
                Some(namespace.name.clone())
            } else {
                None
            },
            leaks: told.map(|leak| Loss { class: leak.class, what: leak.what.clone(), id: leak.id.clone() }).collect(),
        }
    }
}

/// Whether a step comes with others, so needs no place in a plan.
pub fn is_implied(step: &Step) -> bool {
    !step.tests.is_empty() || matches!(step.reason, Reason::Temporary)
}

#[derive(Clone, Debug, Default)]
pub struct Coverage {
    /// By uid.
    permits: BTreeMap<String, Vec<(Permit, Subject)>>,
    /// The identifiers and the uids of what is to be destroyed. Either may change as it goes.
    doomed: BTreeSet<String>,
}

impl Coverage {
    pub fn of(permits: &[Permit], doomed: &[Doomed]) -> Self {
        let doomed = doomed.iter().flat_map(|thing| [thing.id.clone(), thing.uid.clone()]).collect();
        let mut coverage = Self { doomed, ..Self::default() };
        for permit in permits {
            let kind = Permit { objects: Vec::new(), ..permit.clone() };
            for subject in &permit.objects {
                coverage.permits.entry(subject.uid.clone()).or_default().push((kind.clone(), subject.clone()));
            }
        }
        coverage
    }

    pub fn may_destroy(&self, thing: &Leak) -> bool {
        Doomed::of(thing).is_none_or(|thing| self.doomed.contains(&thing.id) || self.doomed.contains(&thing.uid))
    }

    /// A step that needs more, or would leave more behind, than was agreed to is not covered.
    pub fn covers(&self, step: &Step) -> bool {
        let (remedy, kind, subject) = (&step.remedy, Permit::like(step), Subject::of(step));
        let mut listed =
            self.permits.get(&subject.uid).into_iter().flatten().filter(|(_, listed)| listed.object == subject.object);
        match step.class() {
            _ if is_implied(step) => true,
            Class::Nudge => {
                listed.any(|(permit, _)| permit.is_like(&kind))
                    || (remedy.object.is(&NAMESPACES) && remedy.serves.contains(&Target::from(&remedy.object)))
            }
            // An earlier try at the same plan may have left its temporary changes.
            Class::Upkeep => {
                listed.any(|(permit, _)| ["exempt", "revive", &kind.action].contains(&permit.action.as_str()))
            }
            Class::Repair | Class::Teardown | Class::HoldBack | Class::Temporary(..) => {
                listed.any(|(permit, listed)| {
                    let agreed = BTreeSet::from_iter(listed.leaks.iter().map(|loss| (loss.class, &loss.id)));
                    permit.is_like(&kind)
                        && listed.for_namespace == subject.for_namespace
                        && kind.needs.iter().all(|need| permit.needs.contains(need))
                        && subject.leaks.iter().all(|loss| agreed.contains(&(loss.class, &loss.id)))
                })
            }
        }
    }
}
