//! Finds a finalizer's controller, and searches no more often than it must. A search stands for as long as the lists
//! that it was made from.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use super::assessor::Assessor;
use super::finalizer_info::FinalizerInfo;
use super::observe::{Found, observe, pods_running_as};
use super::rights::WRITE;
use super::search;
use super::workload_index::{Sources, WorkloadIndex};
use crate::diagnose::context::Context;
use crate::diagnose::search_cache::{AccessScope, Answers, Match, Question, Search, Signature};
use crate::model::resource::PODS;
use crate::model::{Link, Object, Resource};
use crate::snapshot::Memo;

/// By the question, and the namespace of the object.
type FoundByQuestion = BTreeMap<(Question, Option<String>), Rc<Memo<Rc<Found>>>>;

/// The searches of one diagnosis. What is read through the `View` is kept in a `Memo`, so that each use of it meets
/// the same gaps.
pub struct Finder<'a> {
    cx: Context<'a>,
    sources: Memo<Sources<'a>>,
    index: OnceCell<WorkloadIndex<'a>>,
    found: RefCell<FoundByQuestion>,
}

/// The finalizer whose controller is sought, on its object.
struct Query<'a, 'q> {
    object: &'q Object,
    info: &'q FinalizerInfo<'a>,
    rivals: Vec<FinalizerInfo<'a>>,
}

impl Query<'_, '_> {
    fn question(&self, strays: &[&Object]) -> Question {
        let finalizers = [self.info].into_iter().chain(&self.rivals);
        Question {
            resource: self.object.id.resource.clone(),
            signatures: finalizers.map(signature).collect(),
            strays: strays.iter().map(|pod| pod.id.uid.clone()).collect(),
        }
    }
}

fn signature(info: &FinalizerInfo) -> Signature {
    let adder = info
        .adder
        .as_ref()
        .map(|adder| (adder.name.clone(), adder.creator));
    (info.finalizer.clone(), adder)
}

impl<'a> Finder<'a> {
    pub fn new(cx: Context<'a>) -> Self {
        Self {
            cx,
            sources: Memo::default(),
            index: OnceCell::new(),
            found: RefCell::default(),
        }
    }

    pub fn sources(&self) -> &Sources<'a> {
        self.cx
            .view
            .remember(&self.sources, || Sources::read(self.cx.view))
    }

    pub fn index(&self) -> &WorkloadIndex<'a> {
        let sources = self.sources();
        self.index.get_or_init(|| WorkloadIndex::of(sources, &[]))
    }

    pub fn find(&self, object: &Object, info: &FinalizerInfo<'a>) -> Rc<Found> {
        let rivals = info.rivals(&self.cx, object);
        let query = Query {
            object,
            info,
            rivals,
        };
        let key = (query.question(&[]), object.id.namespace.clone());
        let memo = self.found.borrow_mut().entry(key).or_default().clone();
        let found = self
            .cx
            .view
            .remember(&memo, || Rc::new(self.search_and_observe(&query)));
        found.clone()
    }

    /// Takes these workloads for the matches, with no search.
    pub fn take(&self, object: &Object, workloads: &[&Object]) -> Found {
        let writers = self.index().rbac.writers(&object.id.resource, WRITE);
        let mut search = Search::default();
        for &workload in workloads {
            let account = workload.id.ns().zip(
                workload
                    .template()
                    .map(|template| template.service_account.as_str()),
            );
            let may_write = account.is_some_and(|account| writers.grants(account).next().is_some());
            search.matches.push(Match {
                object: Rc::new(workload.clone()),
                link: Link::Driver,
                access: if may_write {
                    AccessScope::Here
                } else {
                    AccessScope::None
                },
                is_bound_beside: false,
                role: None,
                is_certain: workloads.len() == 1,
            });
        }
        Found {
            unread: self.sources().unread().cloned().collect(),
            ..observe(self.cx.view, Rc::new(search))
        }
    }

    fn search_and_observe(&self, query: &Query<'a, '_>) -> Found {
        let (view, cache) = (self.cx.view, &self.cx.memory.searches);
        let namespace = query.object.id.ns();
        let sources = self.sources();
        let mut unread: Vec<Resource> = sources.unread().cloned().collect();
        let Some(read_at) = sources.moments() else {
            return Found {
                unread,
                ..Found::default()
            };
        };
        let search = cache.get_or_search(&read_at, query.question(&[]), namespace, || {
            self.answers(query, self.index())
        });
        let mut found = observe(view, search);
        if found.is_running() || unread.contains(&PODS) {
            return Found { unread, ..found };
        }

        // An account that has the right and no workload may be used by a pod whose maker was not listed.
        let accounts = found.search.vacant_accounts.iter();
        let strays = view.attempt(|| {
            accounts
                .flat_map(|account| pods_running_as(view, account))
                .collect::<Vec<_>>()
        });
        if !strays.is_complete() {
            unread.push(PODS.clone());
        }
        let strays = strays.allow_partial();
        if !strays.is_empty() {
            let search = cache.get_or_search(&read_at, query.question(&strays), namespace, || {
                self.answers(query, &WorkloadIndex::of(sources, &strays))
            });
            found = observe(view, search);
        }
        Found { unread, ..found }
    }

    fn answers(&self, query: &Query<'a, '_>, index: &WorkloadIndex<'a>) -> Answers {
        let assessor = Assessor::new(&self.cx, index, query.object, query.info, &query.rivals);
        search::answers(&assessor)
    }
}
