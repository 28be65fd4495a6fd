//! The planner's guarantees, over random findings and allowances.

use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use strum::VariantArray;

use super::*;
use crate::model::resource::{CONFIG_MAPS, NAMESPACES};
use crate::model::{
    Bar, ControllerState, Emptiness, Leak, LeakClass, ObjectRef, Outlook, Precondition,
    PreconditionState, Problem, Standing, TargetState, TargetStatus, Verdict,
};

fn plan(diagnosis: &Diagnosis, policy: &Policy) -> Plan {
    Planner {
        diagnosis,
        policy,
        history: &History::default(),
        now: Moment::default(),
        run: "r",
    }
    .plan()
}

fn namespace() -> ObjectRef {
    ObjectRef {
        uid: "ns".into(),
        ..ObjectRef::unread(&NAMESPACES, "Namespace", "shop")
    }
}

fn finding() -> impl Strategy<Value = Finding> {
    use ControllerState::*;
    let actions = vec![
        Action::RemoveFinalizer("a".into()),
        Action::RemoveFinalizer("b".into()),
        Action::Finalize("a".into()),
        Action::Finalize("kubernetes".into()),
        Action::ForceDelete,
        Action::DeleteDead,
        Action::Exempt {
            webhook: "w".into(),
            namespace: namespace(),
        },
        Action::Revive {
            namespace: Some(namespace()),
        },
    ];
    let states = select(vec![Running, Failing, Stopped, Unknown, Gone]);
    let classes = select(vec![
        LeakClass::Data,
        LeakClass::External,
        LeakClass::InCluster,
        LeakClass::Unknown,
    ]);
    (select(actions), states, classes, any::<(bool, bool, u16)>()).prop_map(
        |(action, state, class, (on_namespace, hopeful, uid))| {
            let inside = ObjectRef {
                uid: uid.to_string(),
                namespace: Some("shop".into()),
                ..ObjectRef::unread(&CONFIG_MAPS, "ConfigMap", "c")
            };
            let own = matches!(action, Action::Finalize(_))
                || (on_namespace && action.finalizer().is_some());
            let object = if own { namespace() } else { inside };
            let leak = Leak {
                class,
                what: String::new(),
                id: String::new(),
                from: object.clone(),
                identifiers: BTreeMap::new(),
                site: Default::default(),
            };
            let mut finding = Finding::new(Problem::Finalizer, &object, "").repair([Remedy {
                serves: vec![Target::of_namespace("shop")],
                ..Remedy::unseen(action, object).leaking(vec![leak])
            }]);
            finding.controller = Some(Verdict {
                state,
                name: None,
                workload: None,
                evidence: Vec::new(),
                standing: Standing::Plain,
            });
            finding.blocks.push(Target::of_namespace("shop"));
            finding.outlook(if hopeful {
                Outlook::Progressing
            } else {
                Outlook::Stuck
            })
        },
    )
}

fn diagnosis(findings: Vec<Finding>, emptiness: Emptiness) -> Diagnosis {
    let target = Target::of_namespace("shop");
    let mut diagnosis = Diagnosis::default();
    diagnosis.findings = findings;
    diagnosis.last_resorts.push(Remedy {
        serves: vec![target.clone()],
        ..Remedy::unseen(Action::Strand, namespace())
    });
    diagnosis.targets.push(TargetStatus {
        partly_read: false,
        target,
        state: TargetState::Terminating,
        since: None,
        uid: Some("ns".into()),
        objects: None,
        emptiness,
        replaced: false,
        absent: false,
        protected: false,
    });
    diagnosis
}

fn permitted(plan: Plan) -> Vec<Step> {
    plan.steps
        .into_iter()
        .filter(|step| !matches!(step.gate, Gate::Refused(_)))
        .collect()
}

fn everything() -> Policy {
    Policy {
        allow: Allowance::VARIANTS.iter().copied().collect(),
        ..Policy::default()
    }
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn no_step_runs_without_its_allowance(
        findings in prop::collection::vec(finding(), 0..6),
        allow in subsequence(Allowance::VARIANTS, 0..=9),
        emptiness in select(vec![Emptiness::Shown, Emptiness::Guarded, Emptiness::Unguarded]),
    ) {
        let policy = Policy { allow: allow.iter().copied().collect(), ..Policy::default() };
        for step in permitted(plan(&diagnosis(findings, emptiness), &policy)) {
            let has = |allowance| allow.contains(&allowance);
            let leaks = |class| step.remedy.leaks.iter().any(|leak| leak.class == class);
            prop_assert!(!leaks(LeakClass::External) || has(Allowance::Leaks));
            prop_assert!(!leaks(LeakClass::Data) || has(Allowance::DataLoss));
            let is_skipped = step.remedy.action.finalizer().is_some() && leaks(LeakClass::Unknown);
prop_assert!(!is_skipped || has(Allowance::UnknownLeaks) || has(Allowance::Leaks));
let last_guard = step.remedy.object.uid == "ns" && emptiness == Emptiness::Unguarded;
            let allowed = match &step.remedy.action {
                Action::Finalize(name) if name == "kubernetes" => emptiness == Emptiness::Shown || has(Allowance::Strand),
                Action::RemoveFinalizer(_) | Action::Finalize(_) if last_guard && !has(Allowance::Strand) => false,
                Action::RemoveFinalizer(_) | Action::Finalize(_) => match step.controller().unwrap() {
                    ControllerState::Gone => true,
                    ControllerState::Unknown => has(Allowance::Unverified),
                    _ => has(Allowance::Live),
                },
                Action::Strand => has(Allowance::Strand),
                Action::ForceDelete => has(Allowance::Pods),
                Action::DeleteDead => has(Allowance::DeleteDead),
                Action::Exempt { .. } | Action::Label => has(Allowance::Exempt),
                Action::Revive { .. } => has(Allowance::Revive),
                other => matches!(other, Action::Nudge | Action::Restore(_)),
            };
            prop_assert!(allowed, "{:?}", step);
        }
    }

    #[test]
    fn no_finalizer_goes_before_a_nudge_and_strand_comes_last(findings in prop::collection::vec(finding(), 1..6)) {
        let steps = permitted(plan(&diagnosis(findings, Emptiness::Guarded), &everything()));
        prop_assert!(!steps.is_empty());
        for step in steps {
            prop_assert_ne!(&step.remedy.action, &Action::Strand);
            prop_assert!(step.remedy.action.finalizer().is_none() || step.gate == Gate::AfterNudge);
        }
    }

    #[test]
    fn only_listed_finalizers_are_removed(findings in prop::collection::vec(finding(), 0..6)) {
        let policy = Policy { only: vec!["a".into()], ..everything() };
        for step in permitted(plan(&diagnosis(findings, Emptiness::Shown), &policy)) {
            prop_assert!(step.remedy.action.finalizer().is_none_or(|name| name == "a") && step.remedy.action != Action::Strand);
        }
    }

    #[test]
    fn nothing_touches_a_protected_namespace(findings in prop::collection::vec(finding(), 0..6)) {
        let mut diagnosis = diagnosis(findings, Emptiness::Shown);
        diagnosis.preconditions.insert(Precondition::Namespace("shop".into()), PreconditionState::Barred(Bar::Protected));
        prop_assert!(permitted(plan(&diagnosis, &everything())).is_empty());
    }
}
