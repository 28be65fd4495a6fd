//! Finds a finalizer's controller. A search stands for as long as the survey that it was made from, and what it found
//! is followed by name.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::assess::Assessor;
use super::finalizer_info::FinalizerInfo;
use super::search::Assessments;
use super::workload_index::{Sources, WorkloadIndex};
use crate::diagnose::context::Context;
use crate::diagnose::search_cache::{AccessScope, Answers, Match, Question, Search};
use crate::model::resource::{PODS, ROLES};
use crate::model::{ControllerState, Link, NamespacedName, Object, Readiness, Resource};
use crate::snapshot::{Memo, PodFilter, Presence};

/// This many suspects are read again, while a run waits and before a removal.
pub const MAX_FOLLOWED: usize = 8;

/// A suspect as it was last read.
pub struct ObservedMatch {
    pub object: Rc<Object>,
    pub vitals: Readiness,
    pub link: Link,
    pub power: AccessScope,
    pub is_bound_beside: bool,
    pub role: Option<String>,
}

#[derive(Default)]
pub struct Found {
    pub search: Rc<Search>,
    /// The most alive first.
    pub suspects: Vec<ObservedMatch>,
    pub unread: Vec<Resource>,
}

impl ObservedMatch {
    pub fn is_lease(&self) -> bool {
        self.object.lease().is_some()
    }
}

impl Found {
    /// An expired Lease shows no controller at all.
    pub fn liveliest(&self) -> Option<(ControllerState, &ObservedMatch)> {
        self.suspects
            .first()
            .and_then(|first| Some((first.vitals.state()?, first)))
    }

    pub fn has_all_rbac(&self) -> bool {
        !self
            .unread
            .iter()
            .any(|resource| resource.group == ROLES.group)
    }

    pub fn is_running(&self) -> bool {
        self.liveliest()
            .is_some_and(|(state, _)| state == ControllerState::Running)
    }
}

type Findings = BTreeMap<(Question, Option<String>), Rc<Memo<Rc<Found>>>>;

pub struct Finder<'a> {
    cx: Context<'a>,
    sources: Memo<Sources<'a>>,
    survey: OnceCell<WorkloadIndex<'a>>,
    found: RefCell<Findings>,
}

impl<'a> Finder<'a> {
    pub fn new(cx: Context<'a>) -> Self {
        Self {
            cx,
            sources: Memo::default(),
            survey: OnceCell::new(),
            found: RefCell::default(),
        }
    }

    pub fn sources(&self) -> &Sources<'a> {
        self.cx
            .view
            .remember(&self.sources, || Sources::read(self.cx.view))
    }

    pub fn survey(&self) -> &WorkloadIndex<'a> {
        let sources = self.sources();
        self.survey.get_or_init(|| WorkloadIndex::of(sources, &[]))
    }

    pub fn find(&self, object: &Object, clues: &FinalizerInfo<'a>) -> Rc<Found> {
        let rivals = clues.rivals(&self.cx, object);
        let signature = |clues: &FinalizerInfo| {
            (
                clues.finalizer.clone(),
                clues
                    .adder
                    .as_ref()
                    .map(|adder| (adder.name.clone(), adder.creator)),
            )
        };
        let signatures = [clues].into_iter().chain(&rivals).map(signature).collect();
        let question = Question {
            resource: object.id.resource.clone(),
            signatures,
            strays: Vec::new(),
        };
        let memo = self
            .found
            .borrow_mut()
            .entry((question.clone(), object.id.namespace.clone()))
            .or_default()
            .clone();
        self.cx
            .view
            .remember(&memo, || {
                Rc::new(self.seek(question, object, clues, &rivals))
            })
            .clone()
    }

    fn seek(
        &self,
        question: Question,
        object: &Object,
        clues: &FinalizerInfo<'a>,
        rivals: &[FinalizerInfo<'a>],
    ) -> Found {
        let sources = self.sources();
        let mut unread: Vec<Resource> = sources.unread().cloned().collect();
        let Some(moments) = sources.moments() else {
            return Found {
                unread,
                ..Found::default()
            };
        };
        let search = |strays: &[&'a Object]| {
            let canvass = |survey: &WorkloadIndex<'a>| {
                let canvass = Assessments::of(
                    &Assessor::new(&self.cx, survey, object, clues, rivals),
                    survey,
                    &object.id.resource,
                );
                let own = |namespace: &str| {
                    (
                        namespace.to_owned(),
                        Rc::new(canvass.search(Some(namespace))),
                    )
                };
                Answers {
                    elsewhere: Rc::new(canvass.search(None)),
                    by_namespace: canvass.exceptions().map(own).collect(),
                }
            };
            let (surveyed, known) = &mut *self.cx.memory.searches.0.borrow_mut();
            if *surveyed != moments {
                surveyed.clone_from(&moments);
                known.clear();
            }
            let question = Question {
                strays: strays.iter().map(|pod| pod.id.uid.clone()).collect(),
                ..question.clone()
            };
            let answers = known.entry(question).or_insert_with(|| {
                if strays.is_empty() {
                    canvass(self.survey())
                } else {
                    canvass(&WorkloadIndex::of(sources, strays))
                }
            });
            object
                .id
                .ns()
                .and_then(|namespace| answers.by_namespace.get(namespace))
                .unwrap_or(&answers.elsewhere)
                .clone()
        };
        let mut found = self.follow(search(&[]));
        if !found.is_running() && !unread.contains(&PODS) {
            let accounts = &found.search.vacant_accounts;
            let strays = self.cx.view.attempt(|| {
                accounts
                    .iter()
                    .flat_map(|account| self.pods_of(account))
                    .collect::<Vec<_>>()
            });
            if !strays.is_complete() {
                unread.push(PODS.clone());
            }
            let strays = strays.allow_partial();
            if !strays.is_empty() {
                found = self.follow(search(&strays));
            }
        }
        Found { unread, ..found }
    }

    fn pods_of(&self, account: &NamespacedName) -> Vec<&'a Object> {
        let filter = PodFilter::RunningAs(account.clone());
        self.cx
            .view
            .pods(&filter)
            .allow_partial()
            .iter()
            .filter(|pod| filter.keeps(pod))
            .collect()
    }

    fn follow(&self, search: Rc<Search>) -> Found {
        let sight = |suspects: &[Match]| {
            let sighted = suspects
                .iter()
                .enumerate()
                .filter_map(|(index, suspect)| self.sight(suspect, index < MAX_FOLLOWED));
            sighted.collect::<Vec<_>>()
        };
        let mut suspects = sight(&search.suspects);
        if suspects.iter().all(ObservedMatch::is_lease) {
            suspects.extend(sight(&search.weaker));
        }
        if !suspects
            .iter()
            .any(|suspect| suspect.vitals.state() == Some(ControllerState::Running))
        {
            suspects
                .iter_mut()
                .take(MAX_FOLLOWED)
                .for_each(|suspect| self.ask_its_pods(suspect));
        }
        suspects.sort_by_key(|suspect| {
            (
                suspect.vitals.state().is_none(),
                suspect.vitals.state(),
                suspect.is_lease(),
                suspect.link,
            )
        });
        Found {
            search,
            suspects,
            unread: Vec::new(),
        }
    }

    fn vitals(&self, object: &Object) -> Option<Readiness> {
        let of_lease = |_| {
            if self.cx.view.is_renewed(object) {
                Readiness::Renewed
            } else {
                Readiness::Expired
            }
        };
        object.lease().map(of_lease).or_else(|| object.vitals())
    }

    /// `None` if it has gone since the survey.
    fn sight(&self, suspect: &Match, is_followed: bool) -> Option<ObservedMatch> {
        let (view, then) = (self.cx.view, &suspect.object);
        let now = if is_followed {
            view.ignoring_gaps(|| view.get(&then.id.resource, then.id.ns(), &then.id.name))
        } else {
            Presence::Unread
        };
        let object = match now {
            Presence::Found(now)
                if now.facts != then.facts || now.resource_version != then.resource_version =>
            {
                Some(Rc::new(now.clone()))
            }
            Presence::Found(_) | Presence::Unread => Some(then.clone()),
            Presence::Absent => None,
        };
        let vitals = object.as_ref().and_then(|object| self.vitals(object));
        let is_alive = |vitals: &Option<Readiness>| {
            vitals.as_ref().and_then(Readiness::state) == Some(ControllerState::Running)
        };
        // Its work may have passed to something that the survey has not seen.
        if object.is_none() || (is_alive(&self.vitals(then)) && !is_alive(&vitals)) {
            Sources::renew(view);
        }
        Some(ObservedMatch {
            object: object?,
            vitals: vitals?,
            link: suspect.link,
            power: suspect.power,
            is_bound_beside: suspect.is_bound_beside,
            role: suspect.role.clone(),
        })
    }

    /// A workload's status lags behind its pods, and does not say what ails them.
    fn ask_its_pods(&self, suspect: &mut ObservedMatch) {
        let Some(workload) = suspect.object.workload() else {
            return;
        };
        let namespace = suspect.object.id.namespace.clone().unwrap_or_default();
        let account = NamespacedName {
            namespace,
            name: workload.template.service_account.clone(),
        };
        let is_its = |pod: &&Object| workload.template.labels.choose(&pod.labels);
        let pods: Vec<_> = self
            .cx
            .view
            .ignoring_gaps(|| self.pods_of(&account))
            .into_iter()
            .filter(is_its)
            .filter_map(Object::pod)
            .collect();
        let troubles: BTreeSet<&String> =
            pods.iter().filter_map(|pod| pod.trouble.as_ref()).collect();
        if pods.iter().any(|pod| pod.ready) {
            suspect.vitals = Readiness::Ready;
        } else if let Readiness::NotReady(trouble) = &mut suspect.vitals {
            *trouble = troubles.first().map(|trouble| (*trouble).clone());
        }
    }
}
