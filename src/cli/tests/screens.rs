//! The screens of an incident, of the plain case and of a change review, pinned at 80 and 160 columns.

use std::time::Duration;

use super::{outputs, run};
use crate::diagnose::{CommandKind, Context, diagnose};
use crate::engine::{Mode, Next, Observation, Question, Reply, RunOptions, State, next, record};
use crate::model::{Refresh, Target, TargetState, Tick};
use crate::plan::Policy;
use crate::report::proposal::Agenda;
use crate::report::{FindingReport, Format, Outcome, Report, Screen};
use crate::snapshot::View;
use crate::testing::fixture::*;

fn at_both_widths(name: &str, draw: impl Fn(Screen) -> String) {
    for width in [80, 160] {
        let text = draw(Screen {
            width,
            color: false,
        });
        assert!(
            text.lines().all(|line| line.chars().count() <= width),
            "{text}"
        );
        insta::assert_snapshot!(format!("{name}_{width}"), text);
    }
}

/// As if it had come from a cluster.
fn report(cluster: &Sketch, line: &str) -> Report {
    let mut report = run(cluster, line).0;
    report
        .notes
        .retain(|note| !note.starts_with("Read from a file"));
    report
}

/// The plan and each question that a terminal is shown.
fn questions(
    cluster: &Sketch,
    command_kind: CommandKind,
    targets: Vec<Target>,
    screen: Screen,
) -> Vec<String> {
    let (snapshot, catalog) = (cluster.snapshot(), catalog());
    let order = RunOptions {
        run: "run".into(),
        command_kind,
        named: false,
        policy: Policy::default(),
        mode: Mode::Terminal,
    };
    let mut state = State::new(order, targets, Tick::default(), Duration::from_secs(60));
    let cx = Context {
        view: &View::new(&snapshot),
        settings: &settings(command_kind, &catalog, "shop"),
        memory: state.memory(),
    };
    let look = Observation {
        diagnosis: diagnose(cx, state.targets()),
        gaps: Vec::new(),
        refresh: Refresh::Everything,
        began: snapshot.moment(),
    };
    record(&mut state, Reply::Looked(&look), look.began);
    let Next::Ask(Question::Steps(proposal)) = next(&state, Some(&look), look.began) else {
        panic!()
    };
    let findings = Vec::from_iter(
        proposal
            .findings
            .iter()
            .map(|finding| FindingReport::new(finding, None)),
    );
    let agenda = Agenda::of(&proposal, &findings, false);
    [agenda.opening(screen)]
        .into_iter()
        .chain(
            agenda
                .items()
                .map(|(number, item)| item.card(&number, screen)),
        )
        .collect()
}

#[test]
fn the_first_screen_of_an_incident_fits_and_asks_for_no_allowance() {
    let scan = report(&scenes::incident(), "scan");
    assert_eq!(
        scan.next.as_deref(),
        Some("unwedge fix --all --context prod")
    );
    at_both_widths("incident_scan", |screen| {
        let text = scan.render(Format::Table, screen).unwrap();
        assert!(text.lines().count() < 24, "{text}");
        text
    });
}

#[test]
fn only_a_culprits_name_may_be_longer_than_a_line() {
    let long = |letter: &str| format!("{}.test", vec![letter.repeat(40); 4].join("."));
    let cluster = scenes::incident()
        .terminating(&"n".repeat(63))
        .deleting(held(
            config_map(&format!("{}/{}", "n".repeat(63), long("c"))),
            &[&format!("{}/cleanup", long("f"))],
        ));
    let text = report(&cluster, "scan")
        .render(
            Format::Table,
            Screen {
                width: 80,
                color: false,
            },
        )
        .unwrap();
    assert!(
        text.lines().count() < 24
            && text.contains(&long("c"))
            && text
                .lines()
                .all(|line| line.len() <= 80 || line.ends_with(&long("c"))),
        "{text}"
    );
}

#[test]
fn a_findings_command_carries_only_what_it_needs_and_never_overrules_what_can_be_mended() {
    let cluster = scenes::plain().deleting(scenes::balancer("shop/front"));
    let allowed = |kind: &str| {
        let command = report(&cluster, "scan")
            .findings
            .into_iter()
            .find(|finding| finding.object.kind == kind)?
            .command?;
        Some(
            command
                .split_once("--allow ")?
                .1
                .split(' ')
                .next()?
                .to_owned(),
        )
    };
    assert_eq!(
        [allowed("Widget"), allowed("Service")],
        [
            Some("unknown-leaks".into()),
            Some("unverified,leaks".into())
        ]
    );
    for line in [
        "scan",
        "scan failing",
        "scan running",
        "scan stopped",
        "fix failing running stopped --dry-run",
    ] {
        assert!(
            !report(&scenes::controllers(), line)
                .next
                .unwrap()
                .contains("live"),
            "{line}"
        );
    }
}

#[test]
fn an_incident_is_one_plan_and_six_questions() {
    let cluster = scenes::incident();
    let targets = Vec::from_iter(
        report(&cluster, "scan")
            .targets
            .into_iter()
            .map(|status| status.target),
    );
    at_both_widths("incident_questions", |screen| {
        let screens = questions(&cluster, CommandKind::Fix, targets.clone(), screen);
        assert!(
            screens.len() == 7 && screens.iter().all(|text| text.lines().count() < 24),
            "{screens:#?}"
        );
        screens.concat()
    });
}

#[test]
fn the_plain_case_is_one_question_and_mentions_its_wait() {
    let young = json!({"metadata": {"deletionTimestamp": ago(10)}});
    let cluster = Sketch::new()
        .terminating("shop")
        .deleting(with(widget("acme.test", "shop/w"), young));
    at_both_widths("plain", |screen| {
        let screens = questions(
            &cluster,
            CommandKind::Fix,
            vec![Target::of_namespace("shop")],
            screen,
        );
        assert_eq!(screens.len(), 2);
        report(&cluster, "scan")
            .render(Format::Table, screen)
            .unwrap()
            + &screens.concat()
    });
}

#[test]
fn a_namespace_that_was_deleted_a_moment_ago_is_one_question_too() {
    let young = with(
        namespace("shop"),
        json!({"metadata": {"deletionTimestamp": ago(1)}}),
    );
    let cluster = Sketch::new().add_all([young, widget("acme.test", "shop/w")]);
    let screens = questions(
        &cluster,
        CommandKind::Fix,
        vec![Target::of_namespace("shop")],
        Screen {
            width: 80,
            color: false,
        },
    );
    assert!(
        matches!(&screens[..], [opening, card] if opening.is_empty() && card.contains("remove finalizer")),
        "{screens:?}"
    );
}

#[test]
fn a_teardown_foresees_what_will_stick() {
    let cluster = Sketch::new()
        .active("shop")
        .add_all([
            widget("acme.test", "shop/w"),
            scenes::balancer("shop/front"),
            object("v1", "Node", "n1", json!({})),
            object(
                "v1",
                "Pod",
                "shop/db",
                json!({"spec": pod_spec("n1", None)}),
            ),
        ])
        .broken("metrics.k8s.io", "v1beta1");
    insta::assert_snapshot!(
        questions(
            &cluster,
            CommandKind::Teardown,
            vec![Target::of_namespace("shop")],
            Screen {
                width: 80,
                color: false
            }
        )
        .concat()
    );
}

#[test]
fn the_summary_of_an_incident_is_a_few_lines() {
    let mut done = report(
        &scenes::incident(),
        "fix --all --dry-run --allow all,revive",
    );
    (done.dry_run, done.next, done.destroyed) = (false, None, done.destroys.clone());
    done.steps
        .iter_mut()
        .for_each(|step| step.outcome = Outcome::Done);
    done.findings
        .iter_mut()
        .for_each(|finding| finding.resolved = true);
    done.targets
        .iter_mut()
        .for_each(|status| (status.state, status.since) = (TargetState::Gone, None));
    at_both_widths("incident_summary", |screen| {
        done.render(Format::Table, screen).unwrap()
    });
}

#[test]
fn a_change_review_shows_hidden_layers_with_their_leaks() {
    let hook = webhook("Validating", "dead", "", to_service("gone/hook"));
    let cluster = scenes::plain()
        .terminating("edge")
        .add(scenes::balancer("edge/front"))
        .add(hook);
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut review = report(
        &cluster,
        &format!(
            "fix --all --dry-run --allow exempt,unverified,leaks --plan-out {}",
            file.path().display()
        ),
    );
    assert!(
        review
            .leaks
            .iter()
            .any(|leak| leak.id == "edge.front.lb.test")
    );
    for text in review.notes.iter_mut().chain(&mut review.next) {
        *text = text.replace(&file.path().display().to_string(), "plan.yaml");
    }
    at_both_widths("review", |screen| {
        review.render(Format::Table, screen).unwrap()
    });
    insta::assert_snapshot!("review_file", std::fs::read_to_string(file).unwrap());
}

#[test]
fn live_namespaces_and_kubectls_habits() {
    let lines = [
        "scan shop",
        "explain -n shop",
        "scan -A",
        "-n shop fix --dry-run=client",
        "scan ns/shop -o name",
        "scan -A -o name",
        "fix widget old young -n shop --dry-run -o name",
        "scan shpo",
        "audit shop -o name",
    ];
    insta::assert_snapshot!(outputs(&scenes::live(), &lines));
}

#[test]
fn a_graph_joins_only_what_holds_its_target() {
    let cluster = scenes::plain().add(scenes::left_revived("kube-system/billing"));
    let text = run(&cluster, "audit -o markdown").1;
    let graph = text.split("```").nth(1).unwrap();
    assert!(
        text.contains("leftover-change") && graph.contains("Widgets") && !graph.contains("billing"),
        "{graph}"
    );
}

#[test]
fn a_culprits_name_is_never_cut() {
    for (name, line) in [
        (
            "streams-validating-webhook",
            "[webhook-down] Webhook streams-validating-webhook holds shop\n",
        ),
        (&"long-".repeat(20), &"long-".repeat(20)),
    ] {
        let mut hook = webhook(
            "Validating",
            "streams",
            "acme.test",
            to_service("gone/hook"),
        );
        hook["metadata"]["name"] = name.into();
        let text = run(&scenes::plain().add(hook), "scan").1;
        assert!(text.contains(line), "{text}");
    }
}
