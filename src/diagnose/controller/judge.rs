//! From what the search found, and what has happened to the objects, to a verdict.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use jiff::Timestamp;

use super::activity::ControllerActivity;
use super::finalizer_info::FinalizerInfo;
use super::finder::Finder;
use super::judgement::Judgement;
use super::observe::{Found, ObservedMatch};
use super::workload_index::WorkloadIndex;
use super::{evidence, lockout, names, status, watches};
use crate::catalog::{Controller, Runs};
use crate::diagnose::context::{CommandKind, Context};
use crate::diagnose::{deployers, nodes};
use crate::model::resource::{CLUSTER_ROLES, DEPLOYMENTS, LEASES, SERVICE_ACCOUNTS, STATEFUL_SETS};
use crate::model::text::after;
use crate::model::{
    Change, ControllerState, Dismissal, Evidence, FinalizerGroup, NamespacedName, Object,
    ObjectRef, Outlook, Readiness, Standing,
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
const SHORT_WATCH: Duration = Duration::from_secs(5);

/// Judges finalizers. The objects of one `FinalizerGroup` share their searches and their signs of activity.
pub struct Controllers<'a> {
    cx: Context<'a>,
    finder: Finder<'a>,
    activity: RefCell<BTreeMap<FinalizerGroup, ControllerActivity>>,
}

/// The activity that is recent enough to bear on a verdict.
struct RecentActivity {
    /// The latest change that shows the controller to be alive now.
    active_at: Option<Timestamp>,
    /// The latest write, and its manager, if the writer may only be backing off since.
    last_write: Option<(Timestamp, String)>,
}

impl<'a> Controllers<'a> {
    pub fn new(cx: Context<'a>) -> Self {
        Self {
            cx,
            finder: Finder::new(cx),
            activity: RefCell::default(),
        }
    }

    pub fn workload_index(&self) -> &WorkloadIndex<'a> {
        self.finder.index()
    }

    /// Asks for all that a search reads.
    pub fn prepare(&self) {
        self.cx.view.ignoring_gaps(|| _ = self.finder.sources());
    }

    pub fn judge(&self, object: &Object, finalizer: &str) -> Judgement {
        self.judge_among(object, finalizer, &[])
    }

    /// The same where the object itself names its controller's `workloads`, as a volume names its driver.
    /// With none, they are searched for.
    pub fn judge_among(
        &self,
        object: &Object,
        finalizer: &str,
        workloads: &[&Object],
    ) -> Judgement {
        let cx = &self.cx;
        let info = FinalizerInfo::new(cx, object, finalizer, object.adder_of(finalizer));
        let mut judgement =
            Judgement::unknown(info.known.map(|known| known.controller.owner.clone()));
        if info.is_control_plane() {
            return judge_control_plane(cx, object, &info, judgement);
        }
        let found = if workloads.is_empty() {
            self.finder.find(object, &info)
        } else {
            Rc::new(self.finder.take(object, workloads))
        };
        note_matches(cx, object, &info, &found, &mut judgement);

        let recent = self.recent_activity(object, finalizer, &found);
        if recent.active_at.is_none()
            && let Some((up, down)) = found.tie()
        {
            return judge_tie(cx, object, judgement, up, down);
        }
        if recent.active_at.is_some() || found.is_running() {
            let mut judgement = judge_running(cx, object, &info, judgement, recent.active_at);
            judgement.lockout = lockout::find(cx, &self.finder, object, &found, &judgement);
            return judgement;
        }
        if let Some((state, best)) = found.liveliest() {
            return judge_not_running(cx, object, judgement, state, &best.object);
        }
        // A deployer applies other people's manifests, so its write shows no controller.
        let last_write = recent
            .last_write
            .filter(|(_, manager)| !names::is_deployer(manager));
        match self.why_not_gone(object, &info, &found, last_write) {
            Some((standing, evidence)) => {
                let mut judgement =
                    judgement.conclude(ControllerState::Unknown, standing, evidence);
                if object.is_deleting() {
                    judgement
                        .verdict
                        .evidence
                        .extend(status::complaints(cx, object));
                }
                judgement
            }
            None => judge_by_watches(cx, object, judgement),
        }
    }

    fn recent_activity(&self, object: &Object, finalizer: &str, found: &Found) -> RecentActivity {
        let cx = &self.cx;
        let activity = if object.is_deleting() {
            self.group_activity(object, finalizer)
        } else {
            ControllerActivity::default()
        };
        // Silence lasts only as long as somebody was listening.
        let heard_until = match cx.view.activity().last_read(object) {
            Some(tick) => cx.view.moment().time_of(tick),
            None => cx.now(),
        };
        let last_write = activity.recorded.filter(|(at, _)| {
            heard_until < after(*at, MAX_SILENCE_LENGTH) && !has_ended_since(cx, found, *at)
        });
        let seen = activity
            .seen
            .filter(|at| heard_until < after(*at, SEEN_LATELY));
        let written = last_write
            .as_ref()
            .map(|(at, _)| *at)
            .max(activity.conflict);
        let written = written.filter(|at| heard_until < after(*at, WROTE_LATELY));
        RecentActivity {
            active_at: seen.max(written),
            last_write,
        }
    }

    /// A controller works through a queue, so a sign on one object speaks for its neighbours too.
    fn group_activity(&self, object: &Object, finalizer: &str) -> ControllerActivity {
        let cx = &self.cx;
        let group = FinalizerGroup::of(&object.id, finalizer);
        let conflict = cx.memory.conflicts.get(&group);
        let conflict = conflict.map(|tick| cx.view.moment().time_of(*tick));
        let mut activity = self
            .activity
            .borrow_mut()
            .entry(group)
            .or_insert_with(|| self.neighbours_activity(object, finalizer))
            .clone();
        self.add_activity(&mut activity, object, finalizer);
        ControllerActivity {
            conflict,
            ..activity
        }
    }

    fn neighbours_activity(&self, object: &Object, finalizer: &str) -> ControllerActivity {
        let mut activity = ControllerActivity::default();
        for neighbour in self.cx.view.neighbours(object) {
            if neighbour.has_finalizer(finalizer) {
                self.add_activity(&mut activity, neighbour, finalizer);
            }
        }
        activity
    }

    fn add_activity(&self, activity: &mut ControllerActivity, object: &Object, finalizer: &str) {
        let cx = &self.cx;
        let info = FinalizerInfo::new(cx, object, finalizer, object.adder_of(finalizer));
        let rivals = info.rivals(cx, object);
        let is_rival_alive = rivals.iter().any(|rival| {
            object.has_finalizer(&rival.finalizer) && self.finder.find(object, rival).is_running()
        });
        activity.add(cx, object, &info, &rivals, is_rival_alive);
    }

    /// Nothing was found. That means `gone` only if everything was read and nothing could have been missed.
    fn why_not_gone(
        &self,
        object: &Object,
        info: &FinalizerInfo,
        found: &Found,
        last_write: Option<(Timestamp, String)>,
    ) -> Option<(Standing, Option<Evidence>)> {
        let cx = &self.cx;
        if !found.unread.is_empty() {
            let evidence = Evidence::SourcesUnread(found.unread.clone());
            return Some((Standing::EvidenceUnread, Some(evidence)));
        }
        if let Some(child) = deployers::awaited(cx, object) {
            let evidence = Evidence::Awaits(child.id.clone());
            return Some((Standing::Awaiting(child.id.clone()), Some(evidence)));
        }
        if let Some(known) = info.known
            && let Some(evidence) = self.may_run_outside(known.controller)
        {
            let standing = Standing::MayRunOutside(known.controller.owner.clone());
            return Some((standing, Some(evidence)));
        }
        if let Some((doubt, _)) = found.search.doubts.first() {
            return Some((Standing::InDoubt(doubt.clone()), None));
        }
        if let Some((at, manager)) = last_write {
            let standing = Standing::WroteLately(after(at, MAX_SILENCE_LENGTH));
            return Some((standing, Some(Evidence::WroteLately { manager, at })));
        }
        if object.is_deleting() && cx.within_grace(object) {
            let standing = Standing::Settling(cx.grace_end(object));
            return Some((standing, Some(Evidence::YoungDeletion)));
        }
        None
    }

    fn may_run_outside(&self, controller: &Controller) -> Option<Evidence> {
        if controller.runs == Runs::Unseen {
            return Some(Evidence::MayRunOutside);
        }
        // A cloud that offers to run this controller is recognised by its ClusterRoles.
        for pattern in &controller.hosted_with {
            let mut roles = self.finder.sources().of([&CLUSTER_ROLES]);
            if roles.any(|role| pattern.matches(&role.id.name)) {
                return Some(Evidence::MayBeHosted);
            }
        }
        None
    }
}

/// Whether kube-controller-manager runs.
pub fn control_plane(cx: &Context) -> ControllerState {
    let lease = cx.view.ignoring_gaps(|| {
        cx.view
            .get(&LEASES, Some("kube-system"), "kube-controller-manager")
    });
    let Some(lease) = lease.found() else {
        return ControllerState::Unknown;
    };
    if !cx.view.origin().has_a_clock() {
        ControllerState::Unknown
    } else if cx.view.is_renewed(lease) {
        ControllerState::Running
    } else {
        ControllerState::Failing
    }
}

fn judge_control_plane(
    cx: &Context,
    object: &Object,
    info: &FinalizerInfo,
    mut judgement: Judgement,
) -> Judgement {
    let state = control_plane(cx);
    judgement.is_control_plane = true;
    judgement.verdict.evidence = evidence::of_finalizer(info);
    if state == ControllerState::Running {
        judgement.outlook = Outlook::Until(after(cx.grace_end(object), SEEN_LATELY));
    }
    judgement.conclude(state, Standing::Plain, Some(Evidence::ControlPlane(state)))
}

/// Fills in what the search shows, whatever the verdict turns out to be.
fn note_matches(
    cx: &Context,
    object: &Object,
    info: &FinalizerInfo,
    found: &Found,
    judgement: &mut Judgement,
) {
    for matched in &found.matches {
        if let Some(confirmed) = lapse_confirmed_at(cx, matched) {
            judgement.not_before = judgement.not_before.max(confirmed);
        }
        if !matched.is_lease() {
            judgement.workloads.push(matched.object.id.clone());
        }
    }
    judgement.verdict.evidence = evidence::of_search(object, info, found);
    for (id, why) in &found.search.doubts {
        judgement.doubts.push(id.clone());
        if *why == Dismissal::Weaker {
            judgement.outranked.push(id.clone());
        }
    }
    if let Some((_, best)) = found.liveliest() {
        judgement.verdict.name = Some(best.object.id.to_string());
        if !best.is_lease() {
            judgement.verdict.workload = Some(best.object.id.clone());
        }
        judgement.is_bound_beside = best.is_bound_beside;
    }
}

/// A holder's clock may be behind, so a Lease that looks lapsed is watched, as its rivals would. No verdict
/// is acted on that has read it only once.
fn lapse_confirmed_at(cx: &Context, matched: &ObservedMatch) -> Option<Timestamp> {
    let lease = matched.object.lease()?;
    if matched.readiness != Readiness::Expired || lease.holder.is_empty() {
        return None;
    }
    let since = cx.view.activity().unchanged_since(&matched.object)?;
    let is_recent = lease
        .renewed
        .is_some_and(|renewed| cx.now() < after(renewed, USUAL_SKEW));
    let watch = if is_recent { lease.term() } else { SHORT_WATCH };
    Some(cx.view.moment().time_of(since + watch))
}

/// Whether the cluster shows where the controller ran when it last wrote, and that it runs there no more.
fn has_ended_since(cx: &Context, found: &Found, wrote: Timestamp) -> bool {
    for matched in &found.matches {
        if let Some(lease) = matched.object.lease()
            && !cx.view.is_renewed(&matched.object)
            && lease
                .renewed
                .is_some_and(|at| after(at, lease.term()) >= wrote)
        {
            return true;
        }
    }
    let idle = &found.search.idle_accounts;
    !idle.is_empty() && idle.iter().all(|account| is_account_deleted(cx, account))
}

fn is_account_deleted(cx: &Context, NamespacedName { namespace, name }: &NamespacedName) -> bool {
    cx.view
        .ignoring_gaps(|| cx.view.get(&SERVICE_ACCOUNTS, Some(namespace), name))
        .is_absent()
}

/// Either may be the controller, so neither one's state is the verdict.
fn judge_tie(
    cx: &Context,
    object: &Object,
    mut judgement: Judgement,
    up: &ObjectRef,
    down: &ObjectRef,
) -> Judgement {
    judgement.verdict.name = Some(format!("{up} or {down}"));
    judgement.verdict.workload = None;
    if object.is_deleting() && cx.within_grace(object) {
        judgement.outlook = Outlook::Until(cx.grace_end(object));
    }
    let standing = Standing::Tied(up.clone(), down.clone());
    judgement.conclude(ControllerState::Unknown, standing, None)
}

/// Nothing else shows a controller. This comes last, since the metrics are large.
fn judge_by_watches(cx: &Context, object: &Object, judgement: Judgement) -> Judgement {
    match watches::count(cx, &object.id.resource) {
        Some((evidence, Some(standing))) => {
            judgement.conclude(ControllerState::Unknown, standing, Some(evidence))
        }
        count => {
            // The garbage collector's own watch comes and goes, and is of interest only to `explain`.
            let shown = count.filter(|_| cx.settings.command_kind == CommandKind::Forecast);
            judgement.conclude(
                ControllerState::Gone,
                Standing::Plain,
                shown.map(|(evidence, _)| evidence),
            )
        }
    }
}

fn judge_running(
    cx: &Context,
    object: &Object,
    info: &FinalizerInfo,
    mut judgement: Judgement,
    mut active_at: Option<Timestamp>,
) -> Judgement {
    judgement.is_at_work = active_at.is_some();
    let mut changing = judgement.is_at_work.then_some(Evidence::KeepsChanging);
    if !object.is_deleting() {
        return judgement.conclude(ControllerState::Running, Standing::Plain, changing);
    }
    let mut complaints = status::complaints(cx, object);
    // A Terminating namespace refuses whatever the cleanup has to create in it.
    let sealed = object.id.ns().is_some_and(|name| cx.is_terminating(name));
    let cannot_create = sealed && info.known.is_some_and(|known| known.entry.creates);
    if cannot_create {
        complaints.push(Evidence::CleanupMustCreate);
    }
    let reports_hopeless_error = complaints.iter().any(|complaint| {
        matches!(complaint, Evidence::Quote(_, text) if status::is_hopeless(text))
            || status::detaches_what_has_gone(complaint)
    });
    if cannot_create || reports_hopeless_error {
        judgement.verdict.evidence.extend(complaints);
        let standing = Standing::CannotFinish { sealed };
        return judgement.conclude(ControllerState::Running, standing, changing);
    }
    let progress = status::progress(object, &complaints);
    if status::has_error(&complaints) {
        (changing, active_at) = (None, None);
    }
    judgement.verdict.evidence.extend(complaints);
    judgement.verdict.evidence.extend(progress);
    judgement.outlook = Outlook::Progressing;
    let working_until = active_at.map_or(Timestamp::MIN, |at| after(at, WROTE_LATELY));
    judgement.not_before = judgement.not_before.max(working_until);
    judgement.conclude(ControllerState::Running, Standing::Plain, changing)
}

fn judge_not_running(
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
            .extend(status::complaints(cx, object));
    }
    if state == ControllerState::Failing {
        judgement.verdict.evidence.extend(nodes::none_ready(cx));
    }
    // A workload that unwedge has just revived is not ready either, and is given time to start.
    let changes = Change::on(workload).into_iter();
    if state == ControllerState::Failing
        && let Some(until) = changes.map(|change| after(change.made, STARTING)).max()
    {
        judgement.outlook = Outlook::Until(until);
        judgement.not_before = judgement.not_before.max(until);
    }
    let is_scalable = workload.id.is(&DEPLOYMENTS) || workload.id.is(&STATEFUL_SETS);
    if state == ControllerState::Stopped && is_scalable && !workload.is_deleting() {
        judgement.revivable = Some(workload.clone());
    }
    judgement.conclude(state, Standing::Idle(workload.id.clone()), None)
}
