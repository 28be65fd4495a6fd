//! The writes that a saved plan covers. docs/formats.md specifies these fields; they may grow, but never change.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Deserializer, Serialize};

use super::step::{Reason, Step};
use crate::model::resource::NAMESPACES;
use crate::model::{
    Action, Allowance, ChangeKind, Class, Destroyed, Impact, Leak, LeakClass, ObjectRef, Place,
    Precondition, Purpose, Target,
};

fn is_false(value: &bool) -> bool {
    !value
}

/// Deleting the last entry of a YAML list leaves its key with no value.
fn none_if_null<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Subject>, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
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
    #[serde(deserialize_with = "none_if_null")]
    pub objects: Vec<Subject>,
}

/// An object that a [`Permit`] lists.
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

/// Something that the write to a [`Subject`] leaves behind or loses.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Loss {
    pub class: LeakClass,
    pub what: String,
    pub id: String,
}

/// Something that the steps are to destroy, with the uid of the object that stands for it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Doomed {
    what: String,
    id: String,
    uid: String,
}

impl Doomed {
    pub fn of(thing: &Leak) -> Self {
        Self {
            what: thing.what.clone(),
            id: thing.id.clone(),
            uid: thing.from.uid.clone(),
        }
    }
}

/// A Secret or a claim that the steps are to end.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Witnessed {
    object: String,
    uid: String,
}

impl Witnessed {
    pub fn of(id: &ObjectRef) -> Self {
        Self {
            object: id.to_string(),
            uid: id.uid.clone(),
        }
    }
}

/// How a plan tells what was reviewed from what came later.
#[derive(Clone, Debug)]
pub enum Review {
    /// It lists all that its steps destroy and end. With the uids of those Secrets and claims.
    Listed(BTreeSet<String>),
    /// It has no `ends`, so only the time shows it. `owns_contents` says that naming its targets showed what they hold.
    Dated {
        made: Timestamp,
        owns_contents: bool,
    },
}

impl Review {
    pub fn listing(ends: &[Witnessed]) -> Self {
        Self::Listed(ends.iter().map(|ended| ended.uid.clone()).collect())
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

    /// `UnknownLeaks` need not be listed, since the permit names the finalizer.
    fn allows(&self, needs: &[Allowance]) -> bool {
        needs
            .iter()
            .all(|need| *need == Allowance::UnknownLeaks || self.needs.contains(need))
    }

    fn is_same_kind(&self, other: &Self) -> bool {
        (&self.action, &self.finalizer, &self.webhook, self.orphaning)
            == (
                &other.action,
                &other.finalizer,
                &other.webhook,
                other.orphaning,
            )
    }
}

impl Subject {
    pub fn of(step: &Step) -> Self {
        let remedy = &step.remedy;
        // That its own cleanup is skipped goes without saying.
        let told = remedy
            .all_leaks()
            .filter(|leak| leak.unknown_finalizer().is_none() || leak.from != remedy.object);
        Self {
            object: remedy.object.to_string(),
            uid: remedy.object.uid.clone(),
            for_namespace: if let Class::Temporary(_, Some(namespace)) = step.class() {
                Some(namespace.name.clone())
            } else {
                None
            },
            leaks: told
                .map(|leak| Loss {
                    class: leak.class,
                    what: leak.what.clone(),
                    id: leak.id.clone(),
                })
                .collect(),
        }
    }

    /// What a plan has to list of a step. That a pod leaves things on a dead node goes without saying.
    fn to_cover(step: &Step) -> Self {
        let mut subject = Self::of(step);
        let mut preconditions = step.remedy.rests_on.iter();
        if preconditions.any(|precondition| matches!(precondition, Precondition::Node(_))) {
            subject
                .leaks
                .retain(|loss| loss.class != LeakClass::InCluster);
        }
        subject
    }

    /// Whether another write to this object is for the same namespace, and leaves no more behind.
    fn includes(&self, other: &Self, action: &Action) -> bool {
        // All that a pod leaves has the same id, and a review of its mounts says nothing of running containers.
        let is_exact = *action == Action::ForceDelete;
        let key = |loss: &Loss| {
            (
                loss.class,
                loss.id.clone(),
                is_exact.then(|| loss.what.clone()),
            )
        };
        let agreed: BTreeSet<_> = self.leaks.iter().map(key).collect();
        self.for_namespace == other.for_namespace
            && other.leaks.iter().all(|loss| agreed.contains(&key(loss)))
    }
}

/// Whether a step comes with others, so needs no place in a plan.
pub fn is_implied(step: &Step) -> bool {
    !step.tests.is_empty() || matches!(step.reason, Reason::Temporary)
}

/// The writes of a saved plan, and how far they may reach.
#[derive(Clone, Debug)]
pub struct Coverage {
    review: Review,
    /// By uid.
    permits: BTreeMap<String, Vec<(Permit, Subject)>>,
    /// The identifiers and the uids of what is to be destroyed. Either may change as it goes.
    doomed: BTreeSet<String>,
}

impl Coverage {
    pub fn of(permits: &[Permit], doomed: &[Doomed], review: Review) -> Self {
        let doomed = doomed
            .iter()
            .flat_map(|thing| [thing.id.clone(), thing.uid.clone()])
            .collect();
        let mut coverage = Self {
            doomed,
            review,
            permits: BTreeMap::new(),
        };
        for permit in permits {
            let kind = Permit {
                objects: Vec::new(),
                ..permit.clone()
            };
            for subject in &permit.objects {
                let lost = subject
                    .leaks
                    .iter()
                    .filter(|loss| loss.class == LeakClass::Data);
                coverage.doomed.extend(lost.map(|loss| loss.id.clone()));
                coverage
                    .permits
                    .entry(subject.uid.clone())
                    .or_default()
                    .push((kind.clone(), subject.clone()));
            }
        }
        coverage
    }

    /// Whether the review saw all that an impact destroys and ends.
    pub fn shows(&self, impact: &Impact) -> bool {
        match &self.review {
            Review::Listed(ends) => {
                impact
                    .destroys
                    .iter()
                    .all(|destroyed| self.lists(destroyed))
                    && impact
                        .ends
                        .iter()
                        .all(|ended| ends.contains(&ended.object.uid))
            }
            &Review::Dated {
                made,
                owns_contents,
            } => self.shows_by_date(impact, made, owns_contents),
        }
    }

    fn lists(&self, Destroyed { thing, .. }: &Destroyed) -> bool {
        self.doomed.contains(&thing.id) || self.doomed.contains(&thing.from.uid)
    }

    fn shows_by_date(&self, impact: &Impact, made: Timestamp, owns_contents: bool) -> bool {
        for destroyed in &impact.destroys {
            let is_own = owns_contents && destroyed.place == Place::Inside && !impact.loses_data;
            let was_implied =
                existed_at(destroyed.created, made) && (is_own || !destroyed.stake.holds_data());
            if !self.lists(destroyed) && !was_implied {
                return false;
            }
        }
        impact
            .ends
            .iter()
            .all(|ended| existed_at(ended.created, made))
    }

    /// A step that needs more, or would leave more behind, than was agreed to is not covered.
    pub fn covers(&self, step: &Step) -> bool {
        if is_implied(step) {
            return true;
        }
        let (remedy, kind, subject) = (&step.remedy, Permit::like(step), Subject::to_cover(step));
        let mut listed = self
            .permits
            .get(&subject.uid)
            .into_iter()
            .flatten()
            .filter(|(_, listed)| listed.object == subject.object);
        match step.class() {
            Class::Nudge => {
                let nudges_own_target = remedy.object.is(&NAMESPACES)
                    && remedy.serves.contains(&Target::from(&remedy.object));
                nudges_own_target || listed.any(|(permit, _)| permit.is_same_kind(&kind))
            }
            // An earlier try at the same plan may have left its temporary changes.
            Class::Upkeep => listed.any(|(permit, _)| {
                ["exempt", "revive", &kind.action].contains(&permit.action.as_str())
            }),
            Class::Repair | Class::Teardown | Class::HoldBack | Class::Temporary(..) => {
                listed.any(|(permit, listed)| {
                    permit.is_same_kind(&kind)
                        && permit.allows(&kind.needs)
                        && listed.includes(&subject, &remedy.action)
                })
            }
        }
    }
}

fn existed_at(created: Option<Timestamp>, time: Timestamp) -> bool {
    created.is_some_and(|created| created <= time)
}
