//! The engine's decisions one at a time, on sketched clusters and with the time and the replies given by hand.

use std::time::Duration;

use super::*;
use crate::diagnose::{CommandKind, Context, diagnose, identify};
use crate::model::{Allowance, Failure, FailureKind, Moment, Target, Tick};
use crate::plan::{Coverage, Permit, Policy, Review, Subject, is_implied};
use crate::snapshot::View;
use crate::testing::fixture::{
    NOW, Sketch, catalog, json, lease, namespace, scenes, settings, to_service, webhook, widget,
    with,
};

const TIMEOUT: Duration = Duration::from_secs(120);

struct Run {
    cluster: Sketch,
    state: State,
    look: Option<Observation>,
    tick: Tick,
    /// Every look fails with this.
    outage: Option<FailureKind>,
}

fn failed(kind: FailureKind) -> WriteOutcome {
    WriteOutcome::Failed(Failure::new(kind, "no"))
}

/// A Widget that a dead webhook keeps from being deleted.
fn hooked() -> Sketch {
    let hook = webhook("Validating", "dead", "acme.test", to_service("gone/hook"));
    Sketch::new()
        .terminating("shop")
        .add_all([widget("acme.test", "shop/w"), hook])
}

impl Run {
    fn of(cluster: Sketch, mode: Mode, allow: &[Allowance]) -> Self {
        // The Widgets' finalizer is in no catalog.
        let policy = Policy {
            allow: allow
                .iter()
                .copied()
                .chain([Allowance::UnknownLeaks])
                .collect(),
            ..Policy::default()
        };
        let order = RunOptions {
            run: "run".into(),
            command_kind: CommandKind::Fix,
            named: false,
            policy,
            mode,
        };
        let state = State::new(
            order,
            vec![Target::of_namespace("shop")],
            Tick::default(),
            TIMEOUT,
        );
        Self {
            cluster,
            state,
            look: None,
            tick: Tick::default(),
            outage: None,
        }
    }

    fn now(&self) -> Moment {
        let start = Moment {
            tick: Tick::default(),
            server: NOW,
        };
        Moment {
            tick: self.tick,
            server: start.time_of(self.tick),
        }
    }

    fn tell(&mut self, reply: Reply) {
        let now = self.now();
        record(&mut self.state, reply, now);
    }

    fn next(&self) -> Next {
        next(&self.state, self.look.as_ref(), self.now())
    }

    /// Looks and waits as it is told, and returns the first thing of any other kind.
    fn proceed(&mut self) -> Next {
        let (mut snapshot, catalog) = (self.cluster.snapshot(), catalog());
        let settings = settings(CommandKind::Fix, &catalog, "shop");
        loop {
            snapshot.set_time(self.now());
            let view = View::new(&snapshot);
            match (self.next(), self.outage) {
                (Next::Identify | Next::Observe(_), Some(kind)) => {
                    self.tell(Reply::LookFailed(Failure::new(kind, "away")))
                }
                (Next::Identify, None) => {
                    self.tell(Reply::Identified(identify(&view, self.state.targets())))
                }
                (Next::Observe(refresh), None) => {
                    let cx = Context {
                        view: &view,
                        settings: &settings,
                        memory: self.state.memory(),
                    };
                    let diagnosis = diagnose(cx, self.state.targets());
                    let look = Observation {
                        diagnosis,
                        gaps: view.finish().1,
                        refresh,
                        began: self.now(),
                    };
                    self.tell(Reply::Looked(&look));
                    self.look = Some(look);
                }
                (Next::Wait(pause), _) => {
                    self.tick = self.tick.max(pause.until);
                    self.tell(Reply::Waited(pause));
                }
                (other, _) => return other,
            }
        }
    }

    /// Proceeds to the next batch, gives all of it this fate, and returns its actions.
    #[track_caller]
    fn write(&mut self, fate: WriteOutcome) -> Vec<&'static str> {
        let Next::Write(batch) = self.proceed() else {
            panic!("no write, but {:?}", self.next())
        };
        batch
            .dispatches
            .iter()
            .for_each(|dispatch| self.tell(Reply::Wrote(&dispatch.step, &fate)));
        let mut actions = Vec::from_iter(
            batch
                .dispatches
                .iter()
                .map(|dispatch| dispatch.step.remedy.action.name()),
        );
        actions.dedup();
        actions
    }

    #[track_caller]
    fn asked(&mut self) -> Proposal {
        let Next::Ask(Question::Steps(proposal)) = self.proceed() else {
            panic!("no question, but {:?}", self.next())
        };
        *proposal
    }

    #[track_caller]
    fn close(&mut self) -> Ending {
        let Next::Close(ending) = self.proceed() else {
            panic!("no end, but {:?}", self.next())
        };
        self.tell(Reply::Closed(ending.clone()));
        ending
    }
}

#[test]
fn a_removal_follows_five_silent_seconds_after_a_nudge_that_the_server_took() {
    let mut run = Run::of(scenes::plain(), Mode::Flag, &[]);
    assert_eq!(run.write(failed(FailureKind::NoAnswer)), ["nudge"]);
    assert_eq!(run.write(WriteOutcome::Done), ["nudge"]);
    let nudged = run.tick;
    assert_eq!(run.write(WriteOutcome::Done), ["remove-finalizer"]);
    assert_eq!(run.tick.since(nudged), Duration::from_secs(5));
}

#[test]
fn after_a_refused_nudge_a_removal_needs_unverified() {
    let [mut bare, mut allowed] = [&[][..], &[Allowance::Unverified]]
        .map(|allow| Run::of(scenes::plain(), Mode::Flag, allow));
    bare.write(failed(FailureKind::Denied));
    allowed.write(failed(FailureKind::Denied));
    assert_eq!(bare.close(), Ending::Finished);
    assert_eq!(allowed.write(WriteOutcome::Done), ["remove-finalizer"]);
}

#[test]
fn a_conflict_on_one_object_spares_its_like() {
    let mut run = Run::of(scenes::plain(), Mode::Flag, &[]);
    run.write(WriteOutcome::Done);
    let Next::Write(batch) = run.proceed() else {
        panic!()
    };
    run.tell(Reply::Wrote(
        &batch.dispatches[0].step,
        &WriteOutcome::Skipped(Skip::Changed),
    ));
    let conflict = run.tick;
    assert_eq!(run.write(WriteOutcome::Done), ["remove-finalizer"]);
    assert!(run.tick.since(conflict) >= Duration::from_secs(10));
}

#[test]
fn nothing_is_sent_on_a_look_that_is_ten_seconds_old() {
    let mut run = Run::of(scenes::plain(), Mode::Flag, &[]);
    run.write(WriteOutcome::Done);
    let Next::Write(batch) = run.proceed() else {
        panic!()
    };
    let limit = run.tick + Duration::from_secs(10);
    assert!(
        batch
            .dispatches
            .iter()
            .all(|dispatch| dispatch.send_by == Some(limit))
    );
    run.tick = limit;
    assert!(matches!(run.next(), Next::Wait(_)));
}

#[test]
fn an_outage_is_ridden_out_until_the_timeout_and_the_restore_tries_a_minute_more() {
    let mut run = Run::of(hooked(), Mode::Flag, &[Allowance::Exempt]);
    assert_eq!(run.write(WriteOutcome::Done), ["label"]);
    assert_eq!(run.write(failed(FailureKind::NoAnswer)), ["exempt"]);
    run.outage = Some(FailureKind::Unreachable);
    assert!(matches!(run.close(), Ending::Unreachable(_)));
    assert_eq!(run.tick, Tick(TIMEOUT));
    while !matches!(run.proceed(), Next::Done) {
        assert_eq!(run.write(failed(FailureKind::Unreachable)), ["restore"]);
    }
    assert_eq!(
        (
            run.tick.since(Tick(TIMEOUT)).as_secs(),
            run.state.owed().count()
        ),
        (60, 1)
    );
}

#[test]
fn a_namespace_controller_that_runs_is_waited_for_until_the_timeout() {
    let nudged_in_vain = |renewed: i64, nudges: usize, allow: &[Allowance]| {
        let manager = with(
            lease("kube-system/kube-controller-manager", renewed),
            json!({"spec": {"leaseDurationSeconds": 3600}}),
        );
        let cluster = Sketch::new().terminating("shop").add(manager);
        let mut run = Run::of(cluster, Mode::Flag, allow);
        for _ in 0..nudges {
            assert_eq!(run.write(WriteOutcome::Done), ["nudge"]);
        }
        run
    };
    assert_eq!(nudged_in_vain(1, 8, &[]).close(), Ending::TimedOut);
    assert_eq!(nudged_in_vain(86_400, 1, &[]).close(), Ending::Finished);
    let mut forcing = nudged_in_vain(1, 8, &[Allowance::Strand]);
    assert_eq!(forcing.write(WriteOutcome::Done), ["strand"]);
}

#[test]
fn a_cluster_that_never_answered_or_rejects_the_credentials_is_not_waited_for() {
    let mut never = Run {
        outage: Some(FailureKind::Unreachable),
        ..Run::of(scenes::plain(), Mode::Flag, &[])
    };
    let mut rejected = Run::of(scenes::plain(), Mode::Flag, &[]);
    rejected.write(WriteOutcome::Done);
    rejected.outage = Some(FailureKind::Unauthorized);
    for run in [&mut never, &mut rejected] {
        assert!(matches!(run.close(), Ending::Unreachable(_)) && run.tick == Tick::default());
    }
}

#[test]
fn a_write_that_was_refused_leaves_nothing_in_memory() {
    let mut run = Run::of(hooked(), Mode::Flag, &[Allowance::Exempt]);
    assert_eq!(run.write(WriteOutcome::Done), ["label"]);
    assert_eq!(run.write(failed(FailureKind::Forbidden)), ["exempt"]);
    assert_eq!(run.state.owed().count(), 0);

    let mut run = Run::of(hooked(), Mode::Flag, &[Allowance::Strand]);
    assert_eq!(run.write(failed(FailureKind::Forbidden)), ["strand"]);
    assert!(run.state.memory().stranded.is_empty());
}

#[test]
fn a_dry_run_shows_the_nudges_and_the_restores_and_writes_nothing() {
    let mut run = Run::of(
        scenes::plain().add(scenes::left_revived("ops/billing")),
        Mode::DryRun,
        &[],
    );
    let Next::Rehearse(steps) = run.proceed() else {
        panic!()
    };
    let actions =
        std::collections::BTreeSet::from_iter(steps.iter().map(|step| step.remedy.action.name()));
    assert_eq!(
        Vec::from_iter(actions),
        ["nudge", "remove-finalizer", "restore"]
    );
    run.tell(Reply::Rehearsed(&[]));
    assert_eq!(run.close(), Ending::Finished);
    assert!(matches!(run.next(), Next::Done));
}

#[test]
fn a_repair_that_is_off_limits_makes_no_graver_one_eligible() {
    let protected = with(
        namespace("shop"),
        json!({"metadata": {"labels": {"unwedge.io/protect": "true"}}}),
    );
    let allow = [Allowance::Exempt, Allowance::DeleteDead, Allowance::Strand];
    assert_eq!(
        Run::of(hooked().deleting(protected), Mode::Flag, &allow).close(),
        Ending::Finished
    );
}

#[test]
fn an_answer_covers_what_was_shown_and_its_time_does_not_count() {
    let mut run = Run::of(scenes::plain(), Mode::Terminal, &[]);
    let repairs = run.asked().repairs;
    run.tick = Tick(TIMEOUT * 2);
    let answer = Answer::Steps {
        torn_down: Vec::new(),
        approved: repairs,
        declined: Vec::new(),
    };
    run.tell(Reply::Answered(answer, TIMEOUT * 2));
    assert_eq!(run.write(WriteOutcome::Done), ["nudge"]);

    run.cluster = run.cluster.deleting(widget("acme.test", "shop/late"));
    let repairs = run.asked().repairs;
    assert_eq!(
        Vec::from_iter(repairs.iter().map(|step| &step.remedy.object.name)),
        ["late"]
    );
}

#[test]
fn an_answer_covers_a_hidden_layer_and_a_no_is_not_followed_by_a_graver_question() {
    let [mut agreed, mut declined] = [(); 2].map(|()| Run::of(hooked(), Mode::Terminal, &[]));
    let repairs = agreed.asked().repairs;
    assert_eq!(
        Vec::from_iter(repairs.iter().map(|step| step.remedy.action.name())),
        ["exempt", "remove-finalizer"]
    );
    declined.asked();
    agreed.tell(Reply::Answered(
        Answer::Steps {
            torn_down: Vec::new(),
            approved: repairs.clone(),
            declined: Vec::new(),
        },
        Duration::ZERO,
    ));
    declined.tell(Reply::Answered(
        Answer::Steps {
            torn_down: Vec::new(),
            approved: Vec::new(),
            declined: repairs,
        },
        Duration::ZERO,
    ));
    assert_eq!(declined.close(), Ending::Finished);

    assert_eq!(
        [
            agreed.write(WriteOutcome::Done),
            agreed.write(WriteOutcome::Done)
        ],
        [["label"], ["exempt"]]
    );
    agreed.cluster = Sketch::new()
        .terminating("shop")
        .deleting(widget("acme.test", "shop/w"));
    assert_eq!(
        [
            agreed.write(WriteOutcome::Done),
            agreed.write(WriteOutcome::Done)
        ],
        [["nudge"], ["remove-finalizer"]]
    );
}

#[test]
fn a_saved_plan_covers_a_finalize_that_it_foresaw_and_nothing_that_was_struck_out() {
    let cluster = scenes::plain().broken("metrics.k8s.io", "v1beta1");
    let mut review = Run::of(cluster.clone(), Mode::DryRun, &[]);
    review.proceed();
    let plan = review.state.plan(review.look.as_ref().unwrap());
    let kept = plan
        .all_steps()
        .filter(|step| !is_implied(step) && step.remedy.object.name != "w1");
    let permits = Vec::from_iter(kept.map(|step| Permit {
        objects: vec![Subject::of(step)],
        ..Permit::like(step)
    }));

    let mut run = Run::of(cluster, Mode::Terminal, &[]);
    run.state.options.policy.saved = Some(Coverage::of(&permits, &[], Review::listing(&[])));
    assert_eq!(
        Vec::from_iter(
            run.asked()
                .repairs
                .iter()
                .map(|step| step.remedy.object.name.clone())
        ),
        ["w0", "w2", "shop"]
    );
}

#[test]
fn a_repair_that_is_declined_or_not_in_the_saved_plan_does_not_make_way_for_force() {
    let mut declined = Run::of(scenes::plain(), Mode::Terminal, &[Allowance::Strand]);
    let repairs = declined.asked().repairs;
    declined.tell(Reply::Answered(
        Answer::Steps {
            torn_down: Vec::new(),
            approved: Vec::new(),
            declined: repairs,
        },
        Duration::ZERO,
    ));
    assert_eq!(declined.close(), Ending::Finished);

    // The plan was made while the operator was failing, and it has been uninstalled since.
    let mut review = Run::of(
        scenes::plain().operator("kube-system/acme-operator", "acme.test", 1, 0),
        Mode::DryRun,
        &[Allowance::Strand],
    );
    let Next::Rehearse(steps) = review.proceed() else {
        panic!()
    };
    let permits = Vec::from_iter(steps.iter().map(|step| Permit {
        objects: vec![Subject::of(step)],
        ..Permit::like(step)
    }));
    assert_eq!(permits[0].action, "strand");
    let mut run = Run::of(scenes::plain(), Mode::Flag, &[Allowance::Strand]);
    run.state.options.policy.saved = Some(Coverage::of(&permits, &[], Review::listing(&[])));
    assert_eq!(run.close(), Ending::Finished);
}

#[test]
fn a_label_follows_the_exemption_from_a_webhook_that_guards_the_namespace_too() {
    let hook = webhook("Validating", "dead", "*", to_service("gone/hook"));
    let cluster = Sketch::new()
        .terminating("shop")
        .add_all([widget("acme.test", "shop/w"), hook]);
    let mut run = Run::of(cluster, Mode::Flag, &[Allowance::Exempt]);
    assert_eq!(run.write(WriteOutcome::Done), ["exempt"]);
    assert_eq!(run.write(WriteOutcome::Done), ["label"]);
}
