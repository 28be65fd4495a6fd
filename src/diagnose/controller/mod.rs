//! Is a finalizer's controller there? A wrong `gone` is the worst answer, and a needless `unknown` the second worst.

mod activity;
mod assess;
pub mod blocked;
mod candidate;
mod evidence;
mod finalizer_info;
mod finder;
mod names;
mod rank;
mod rights;
mod search;
#[cfg(test)]
mod tests;
mod workload_index;
mod workload_names;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use activity::ControllerActivity;
use finalizer_info::FinalizerInfo;
use finder::{Finder, Found, MAX_FOLLOWED, ObservedMatch};
use jiff::Timestamp;
pub use names::{Vendor, is_distinctive, words};
pub use rights::{RuleSpecificity, WRITE, Writers, groups};
pub use workload_index::IndexedWorkload;
use workload_index::WorkloadIndex;

use crate::catalog::{Controller, Runs};
use crate::diagnose::context::Context;
use crate::diagnose::deployers;
use crate::diagnose::search_cache::AccessScope;
use crate::model::resource::{
    CLUSTER_ROLES, DEPLOYMENTS, LEASES, NAMESPACES, SERVICE_ACCOUNTS, STATEFUL_SETS,
};
use crate::model::text::after;
use crate::model::{
    Change, ControllerState, Evidence, FinalizerGroup, NamespacedName, Object, ObjectRef, Outlook,
    Precondition, Readiness, Standing, Verdict,
};

/// A change that this run saw counts as life for this long.
const SEEN_LATELY: Duration = Duration::from_secs(30);
/// A write in `managedFields` counts as life for this long.
const WROTE_LATELY: Duration = Duration::from_secs(10);
/// A controller's back-off can reach 17 minutes, so a silence shorter than this proves nothing.
const MAX_SILENCE_LENGTH: Duration = Duration::from_secs(20 * 60);
/// How long a revived controller may take to become ready.
const STARTING: Duration = Duration::from_secs(180);

/// A Lease that lapsed longer ago than this is seldom the work of a holder whose clock is behind.
const USUAL_SKEW: Duration = Duration::from_secs(3600);
/// Such a Lease is watched only for this long, in which a holder renews it twice.
const GLIMPSE: Duration = Duration::from_secs(5);

/// Judges finalizers. Searches and signs are shared by all like objects.
pub struct Controllers<'a> {
    cx: Context<'a>,
    finder: Finder<'a>,
    signs: RefCell<BTreeMap<FinalizerGroup, ControllerActivity>>,
}

/// A controller that has no right to an object in a Terminating namespace.
#[derive(Clone)]
pub struct Lockout {
    pub account: NamespacedName,
    /// A ClusterRole that would give it one.
    pub role: Option<String>,
}

#[derive(Clone)]
pub struct Judgement {
    pub verdict: Verdict,
    pub outlook: Outlook,

    /// Until then the controller is visibly at work or starting, and is not overruled even with `live`.
    pub not_before: Timestamp,
    /// The workloads and pods that match best.
    workloads: Vec<ObjectRef>,
    /// Those that match less well, or are in doubt.
    doubts: Vec<ObjectRef>,
    /// Its only right to the object is a RoleBinding beside it.
    pub is_bound_beside: bool,
    pub lockout: Option<Lockout>,
    /// It has changed the object, or its like, a moment ago.
    pub is_at_work: bool,
    pub revivable: Option<Rc<Object>>,
    is_control_plane: bool,
}

impl Judgement {
    /// What could bring the verdict down.
    pub fn premises(&self) -> Vec<Precondition> {
        if self.verdict.state == ControllerState::Running || self.is_control_plane {
            return Vec::new();
        }
        let suspects = self
            .workloads
            .iter()
            .take(MAX_FOLLOWED)
            .cloned()
            .map(Precondition::Match);
        suspects.chain([Precondition::NoController]).collect()
    }

    /// The workloads and pods that match best.
    pub fn workloads(&self) -> &[ObjectRef] {
        &self.workloads
    }

    /// Whether every workload that it may be would go with this namespace.
    pub fn runs_only_in(&self, namespace: &str) -> bool {
        !self.workloads.is_empty()
            && self
                .workloads
                .iter()
                .all(|workload| workload.ns() == Some(namespace))
    }

    /// The workloads that must outlast an object in this namespace. A weaker match elsewhere is left out, since it
    /// could tie two namespaces together that have an order.
    pub fn needed(self, namespace: &str) -> Vec<ObjectRef> {
        let is_open = self.workloads.is_empty();
        let doubts = self
            .doubts
            .into_iter()
            .filter(|doubt| is_open || doubt.ns() == Some(namespace));
        self.workloads.into_iter().chain(doubts).collect()
    }

    fn conclude(
        mut self,
        state: ControllerState,
        standing: Standing,
        evidence: Option<Evidence>,
    ) -> Self {
        self.verdict.state = state;
        self.verdict.standing = standing;
        self.verdict.evidence.extend(evidence);
        self
    }
}

/// Whether kube-controller-manager runs.
pub fn control_plane(cx: &Context) -> ControllerState {
    let lease = cx.view.ignoring_gaps(|| {
        cx.view
            .get(&LEASES, Some("kube-system"), "kube-controller-manager")
    });
    match lease.found().filter(|_| cx.view.origin().has_a_clock()) {
        Some(lease) if cx.view.is_renewed(lease) => ControllerState::Running,
        Some(_) => ControllerState::Failing,
        None => ControllerState::Unknown,
    }
}

/// A holder's clock may be behind, so a Lease that looks lapsed is watched, as its rivals would. No verdict
/// is acted on that has read it only once.
fn lapses_confirmed(cx: &Context, found: &Found) -> Option<Timestamp> {
    let confirmed = |suspect: &ObservedMatch| {
        let lease = suspect
            .object
            .lease()
            .filter(|lease| suspect.vitals == Readiness::Expired && !lease.holder.is_empty())?;
        let since = cx.view.activity().unchanged_since(&suspect.object)?;
        let is_recent = lease
            .renewed
            .is_some_and(|renewed| cx.now() < after(renewed, USUAL_SKEW));
        Some(
            cx.view
                .moment()
                .time_of(since + if is_recent { lease.term() } else { GLIMPSE }),
        )
    };
    found.suspects.iter().filter_map(confirmed).max()
}

/// A workload on the default account, with no role anywhere, gets its rights in some other way.
fn lockout(cx: &Context, object: &Object, found: &Found, best: &ObservedMatch) -> Option<Lockout> {
    let name = best.object.template()?.service_account.clone();
    let has_lost = best.power == AccessScope::Elsewhere
        || (best.power == AccessScope::None && name != "default");
    let is_sealed = || {
        object
            .id
            .ns()
            .and_then(|home| cx.view.get(&NAMESPACES, None, home).found())
            .is_some_and(Object::is_deleting)
    };
    let account = NamespacedName {
        namespace: best.object.id.namespace.clone()?,
        name,
    };
    (has_lost && found.has_all_rbac() && is_sealed()).then(|| Lockout {
        account,
        role: best.role.clone(),
    })
}

/// Whether the cluster shows where the controller ran when it last wrote, and that it runs there no more.
fn shows_its_end(cx: &Context, found: &Found, wrote: Timestamp) -> bool {
    let lapsed = |object: &Object| {
        let lease = object.lease().filter(|_| !cx.view.is_renewed(object));
        lease.is_some_and(|l| l.renewed.is_some_and(|at| after(at, l.term()) >= wrote))
    };
    let idle = &found.search.idle_accounts;
    let deleted = |NamespacedName { namespace, name }: &NamespacedName| {
        cx.view
            .ignoring_gaps(|| cx.view.get(&SERVICE_ACCOUNTS, Some(namespace), name))
            .is_absent()
    };
    found.suspects.iter().any(|suspect| lapsed(&suspect.object))
        || (!idle.is_empty() && idle.iter().all(deleted))
}

impl<'a> Controllers<'a> {
    pub fn new(cx: Context<'a>) -> Self {
        Self {
            cx,
            finder: Finder::new(cx),
            signs: RefCell::default(),
        }
    }

    pub fn survey(&self) -> &WorkloadIndex<'a> {
        self.finder.survey()
    }

    /// Asks for all that a search reads.
    pub fn prepare(&self) {
        self.cx.view.ignoring_gaps(|| _ = self.finder.sources());
    }

    /// A controller works through a queue, so a sign on one object speaks for its neighbours too.
    fn signs(&self, object: &Object, finalizer: &str) -> ControllerActivity {
        let cx = &self.cx;
        let add = |signs: &mut ControllerActivity, object: &Object| {
            let clues = FinalizerInfo::new(cx, object, finalizer, object.adder_of(finalizer));
            let rivals = clues.rivals(cx, object);
            let alive = |rival: &FinalizerInfo<'a>| {
                object.has_finalizer(&rival.finalizer)
                    && self.finder.find(object, rival).is_running()
            };
            signs.add(cx, object, &clues, &rivals, rivals.iter().any(alive));
        };
        let of_neighbours = || {
            let mut signs = ControllerActivity::default();
            cx.view
                .neighbours(object)
                .filter(|other| other.has_finalizer(finalizer))
                .for_each(|other| add(&mut signs, other));
            signs
        };
        let like = FinalizerGroup::of(&object.id, finalizer);
        let conflict = cx
            .memory
            .conflicts
            .get(&like)
            .map(|tick| cx.view.moment().time_of(*tick));
        let mut signs = self
            .signs
            .borrow_mut()
            .entry(like)
            .or_insert_with(of_neighbours)
            .clone();
        add(&mut signs, object);
        ControllerActivity { conflict, ..signs }
    }

    pub fn judge(&self, object: &Object, finalizer: &str) -> Judgement {
        let cx = &self.cx;
        let clues = FinalizerInfo::new(cx, object, finalizer, object.adder_of(finalizer));
        let owner = clues.known.map(|known| known.controller.owner.clone());
        let mut judgement = Judgement {
            verdict: Verdict {
                state: ControllerState::Unknown,
                name: owner,
                workload: None,
                evidence: Vec::new(),
                standing: Standing::Plain,
            },
            outlook: Outlook::Stuck,

            not_before: Timestamp::MIN,
            workloads: Vec::new(),
            doubts: Vec::new(),
            is_bound_beside: false,
            revivable: None,
            lockout: None,
            is_at_work: false,
            is_control_plane: clues
                .known
                .is_some_and(|known| known.controller.runs == Runs::ControlPlane),
        };
        if judgement.is_control_plane {
            let state = control_plane(cx);
            judgement.verdict.evidence = evidence::of_clues(&clues);
            judgement.outlook = if state == ControllerState::Running {
                Outlook::Until(after(cx.grace_end(object), SEEN_LATELY))
            } else {
                Outlook::Stuck
            };
            return judgement.conclude(state, Standing::Plain, Some(Evidence::ControlPlane(state)));
        }
        let found = self.finder.find(object, &clues);
        judgement.not_before = lapses_confirmed(cx, &found).unwrap_or(Timestamp::MIN);
        judgement.verdict.evidence = evidence::of_search(object, &clues, &found);
        let workloads = found.suspects.iter().filter(|suspect| !suspect.is_lease());
        judgement.workloads = workloads.map(|suspect| suspect.object.id.clone()).collect();
        judgement.doubts = found
            .search
            .doubts
            .iter()
            .map(|(id, _)| id.clone())
            .collect();
        let best = found.liveliest();
        if let Some((_, best)) = best {
            judgement.verdict.name = Some(best.object.id.to_string());
            judgement.is_bound_beside = best.is_bound_beside;
            judgement.verdict.workload = (!best.is_lease()).then(|| best.object.id.clone());
            judgement.lockout = lockout(cx, object, &found, best);
        }

        let signs = if object.is_deleting() {
            self.signs(object, finalizer)
        } else {
            ControllerActivity::default()
        };
        // Silence lasts only as long as somebody was listening.
        let heard_until = cx
            .view
            .activity()
            .last_read(object)
            .map_or(cx.now(), |tick| cx.view.moment().time_of(tick));
        let within = |time: Timestamp, window| heard_until < after(time, window);
        let wrote = signs
            .recorded
            .as_ref()
            .filter(|(at, _)| within(*at, MAX_SILENCE_LENGTH) && !shows_its_end(cx, &found, *at));
        let active = signs.seen.filter(|at| within(*at, SEEN_LATELY)).max(
            wrote
                .map(|(at, _)| *at)
                .max(signs.conflict)
                .filter(|at| within(*at, WROTE_LATELY)),
        );
        match best {
            _ if active.is_some() || found.is_running() => {
                running(cx, object, &clues, judgement, active)
            }
            Some((state, best)) => not_running(cx, object, judgement, state, &best.object),
            None => {
                let writer = wrote.filter(|(_, manager)| !names::is_deployer(manager));
                self.absent(&found, object, &clues, judgement, writer)
            }
        }
    }

    /// Whether the cluster is of a cloud that offers to run this controller.
    fn may_be_hosted(&self, controller: &Controller) -> bool {
        let roles = || self.finder.sources().of([&CLUSTER_ROLES]);
        controller
            .hosted_with
            .iter()
            .any(|pattern| roles().any(|role| pattern.matches(&role.id.name)))
    }

    /// Nothing was found. That means `gone` only if everything was read and nothing could have been missed.
    fn absent(
        &self,
        found: &Found,
        object: &Object,
        clues: &FinalizerInfo,
        judgement: Judgement,
        writer: Option<&(Timestamp, String)>,
    ) -> Judgement {
        let (cx, controller) = (&self.cx, clues.known.map(|known| known.controller));
        let (standing, evidence) = if !found.unread.is_empty() {
            (
                Standing::EvidenceUnread,
                Some(Evidence::SourcesUnread(found.unread.clone())),
            )
        } else if let Some(child) = deployers::awaited(cx, object) {
            (
                Standing::Awaiting(child.id.clone()),
                Some(Evidence::Awaits(child.id.clone())),
            )
        } else if let Some(controller) =
            controller.filter(|controller| controller.runs == Runs::Unseen)
        {
            (
                Standing::MayRunOutside(controller.owner.clone()),
                Some(Evidence::MayRunOutside),
            )
        } else if let Some(controller) =
            controller.filter(|controller| self.may_be_hosted(controller))
        {
            (
                Standing::MayRunOutside(controller.owner.clone()),
                Some(Evidence::MayBeHosted),
            )
        } else if let Some((doubt, _)) = found.search.doubts.first() {
            (Standing::InDoubt(doubt.clone()), None)
        } else if let Some((at, manager)) = writer {
            (
                Standing::WroteLately(after(*at, MAX_SILENCE_LENGTH)),
                Some(Evidence::WroteLately {
                    manager: manager.clone(),
                    at: *at,
                }),
            )
        } else if object.is_deleting() && cx.within_grace(object) {
            (
                Standing::Settling(cx.grace_end(object)),
                Some(Evidence::YoungDeletion),
            )
        } else {
            return judgement.conclude(ControllerState::Gone, Standing::Plain, None);
        };
        judgement.conclude(ControllerState::Unknown, standing, evidence)
    }
}

fn running(
    cx: &Context,
    object: &Object,
    clues: &FinalizerInfo,
    mut judgement: Judgement,
    active: Option<Timestamp>,
) -> Judgement {
    let changing = active.map(|_| Evidence::KeepsChanging);
    judgement.is_at_work = active.is_some();
    if !object.is_deleting() {
        return judgement.conclude(ControllerState::Running, Standing::Plain, changing);
    }
    let mut complaints = activity::complaints(cx, object);
    let home = object
        .id
        .ns()
        .and_then(|name| cx.view.get(&NAMESPACES, None, name).found());
    if clues.known.is_some_and(|known| known.entry.creates) && home.is_some_and(Object::is_deleting)
    {
        complaints.push(Evidence::CleanupMustCreate);
    }
    let hopeless = complaints.iter().any(|complaint| match complaint {
        Evidence::Quote(_, words) => activity::is_hopeless(words),
        other => *other == Evidence::CleanupMustCreate,
    });
    let progress = activity::progress(object, &complaints).filter(|_| !hopeless);
    judgement
        .verdict
        .evidence
        .extend(complaints.into_iter().chain(progress));
    if !hopeless {
        judgement.outlook = Outlook::Progressing;
        judgement.not_before = active.map_or(Timestamp::MIN, |at| after(at, WROTE_LATELY));
    }
    let standing = if hopeless {
        Standing::CannotFinish {
            sealed: home.is_some_and(Object::is_deleting),
        }
    } else {
        Standing::Plain
    };
    judgement.conclude(ControllerState::Running, standing, changing)
}

fn not_running(
    cx: &Context,
    object: &Object,
    mut judgement: Judgement,
    state: ControllerState,
    workload: &Rc<Object>,
) -> Judgement {
    if object.is_deleting() {
        judgement
            .verdict
            .evidence
            .extend(activity::complaints(cx, object));
    }
    let revived = Change::on(workload)
        .into_iter()
        .map(|change| after(change.made, STARTING))
        .max();
    if let Some(until) = revived.filter(|_| state == ControllerState::Failing) {
        judgement.outlook = Outlook::Until(until);
        judgement.not_before = judgement.not_before.max(until);
    }
    let scalable = workload.id.is(&DEPLOYMENTS) || workload.id.is(&STATEFUL_SETS);
    judgement.revivable =
        (state == ControllerState::Stopped && scalable && !workload.is_deleting())
            .then(|| workload.clone());
    judgement.conclude(state, Standing::Idle(workload.id.clone()), None)
}
