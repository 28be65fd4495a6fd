//! The guided flow, through a pseudo-terminal.

use crate::harness::*;
use crate::terminal::Terminal;

const DOWN: &str = "j";
const ENTER: &str = "\r";
const YES: &[&str] = &["y\r"];
const ASKS: &str = "q Quit] ";

#[test]
#[ignore = "scripts/test-slow runs it"]
fn no_is_the_default_and_consent_covers_only_what_was_chosen() {
    let (plane, user) = (shared(), User::admin(shared()));
    let widgets = scenes::orphaned_widgets(plane, "asked", "asked.test", 3);
    plane.wedge(&["asked"]);
    let fix = || Terminal::start(&user, "fix asked");

    let declined = fix()
        .on("context testbed", &[])
        .on("from 3 Widgets", &[])
        .on(ASKS, &[ENTER])
        .ends(3);
    assert!(
        declined.contains("declined remove finalizer") && !declined.contains("strand"),
        "{declined}"
    );
    fix().on(ASKS, &["\x03"]).ends(130);
    fix().on(ASKS, &["\x04\r"]).ends(3);
    fix().on(ASKS, &["y", "\x15", ENTER]).ends(3);
    fix()
        .on(ASKS, &["d\r"])
        .on("No workload, pod or Lease", &[])
        .on(ASKS, &["yse\r"])
        .on(ASKS, &["q\r"])
        .ends(3);
    user.assert_wrote_nothing();

    fix()
        .on(ASKS, &["c\r"])
        .on("asked/w2", &[DOWN, " ", ENTER])
        .ends(3);
    assert_eq!(
        widgets
            .iter()
            .map(|path| plane.exists(path))
            .collect::<Vec<_>>(),
        [true, false, true]
    );
    assert!(user.writes().iter().all(|write| write.path == widgets[1]));

    // One question, also after names from a pipe; and an hour's wait that the person cuts short.
    let mut piped = Terminal::of(user.tool("sh").args([
        "-c",
        "echo ns/asked | unwedge fix - --grace 1h --timeout 2h",
    ]));
    piped.on(ASKS, &["y\r\r"]).on("Enter goes now", &[]);
    std::thread::sleep(std::time::Duration::from_secs(7));
    assert!(plane.exists(&widgets[0]));
    assert!(!piped.on("Enter goes now", &[ENTER]).ends(0).contains(ASKS));
    assert_gone(plane, "asked");
    user.text("log show last", 0)
        .mentions("chose not to wait for --grace");
}

#[test]
#[ignore = "scripts/test-slow runs it"]
fn a_teardown_and_a_loss_of_data_take_the_targets_name() {
    let (plane, user) = (shared(), User::admin(shared()));
    plane.namespace("typed");
    scenes::load_balancer(plane, "typed", "typed.elb.example");
    let guarded = plane.create(config_map("typed/ledger"));
    plane.as_manager("kubectl-edit").patch(
        &guarded,
        json!({"metadata": {"finalizers": ["typed.test/keep"]}}),
    );
    let teardown = || Terminal::start(&user, "teardown typed");

    teardown().on("Type \"typed\"", &["y\r"]).ends(3);
    user.assert_wrote_nothing();

    let mut terminal = teardown();
    terminal
        .on("1 of 2: Type \"typed\"", &["typed\r"])
        .on("cannot be undone", &[])
        .on(ASKS, YES)
        .on("none of those", &[])
        .on(ASKS, &["typed\r"]);
    // A cloud would have cleaned up by itself, so this could not be foreseen.
    terminal
        .on("More has come to light", &[])
        .on("typed.elb.example", &[])
        .on(ASKS, YES)
        .ends(0);
    assert_gone(plane, "typed");
    let removals = user
        .log()
        .into_iter()
        .filter(|record| record["action"] == "remove-finalizer");
    assert_eq!(
        Vec::from_iter(removals.map(|record| text(&record["consent"]))),
        [
            "prompt, allowing unverified,leaks",
            "prompt, allowing data-loss"
        ]
    );
}

#[test]
fn a_controller_that_returns_while_a_question_stands_is_not_overruled() {
    let (plane, user) = (shared(), User::admin(shared()));
    let widget = scenes::orphaned_widgets(plane, "pondered", "pondered.test", 1).remove(0);
    plane.wedge(&["pondered"]);
    let mut agreeing = Terminal::start(&user, "fix pondered --timeout 20s");
    agreeing.on("is gone", &[]).on(ASKS, &[]);
    let _controller = leader(plane, "kube-system/1a2b.pondered.test", 0);
    // Time at a prompt does not count towards --timeout.
    std::thread::sleep(std::time::Duration::from_secs(21));

    // What is new may be asked about before --timeout passes. The first answer must not cover it.
    agreeing.on("", YES);
    eventually("the run ends or asks again", || {
        agreeing.child.try_wait().unwrap().is_some()
            || agreeing.unread.lock().unwrap().contains(ASKS)
    });
    if agreeing.child.try_wait().unwrap().is_none() {
        agreeing.on(ASKS, &["q\r"]);
    }
    agreeing.ends(3);
    assert!(plane.exists(&widget));
}

#[test]
fn a_job_in_the_background_waits_without_the_keyboard() {
    let (plane, user) = (shared(), User::admin(shared()));
    let widget = scenes::orphaned_widgets(plane, "background", "background.test", 1).remove(0);
    let line =
        "set -m; unwedge teardown background --yes --allow unknown-leaks --grace 5m & wait $!";
    let mut job = Terminal::of(user.tool("bash").args(["-c", line]));
    job.on("younger than --grace", &[]);
    plane.patch(&widget, json!({"metadata": {"finalizers": null}}));
    job.ends(0);
    assert_gone(plane, "background");
}

#[test]
#[ignore = "scripts/test-slow runs it"]
fn an_incident_takes_one_screen_six_answers_and_one_page() {
    let plane = &*Plane::from_pool();
    let (user, _kubelet) = (User::admin(plane), testbed::kubelet::start(plane));
    let (names, revived) = scenes::incident(plane);
    let bystander = scenes::orphaned_widgets(plane, "shop-prod", "acme.test", 1).remove(0);
    let before = plane.get(&bystander);

    let scan = user.text("scan", 3);
    assert!(
        scan.stdout.lines().count() < 24 && scan.stdout.lines().all(|line| line.len() <= 80),
        "{scan}"
    );
    assert_eq!(
        scan.stdout
            .lines()
            .filter(|line| line.starts_with('['))
            .count(),
        6,
        "{scan}"
    );
    assert_eq!(user.text("scan -o name", 3).stdout.lines().count(), 30);

    let mut fix = Terminal::start(&user, "fix --all");
    for number in 1..=6 {
        fix.on(&format!("{number} of 6"), &[]).on(ASKS, YES);
    }
    let rest = fix.on("cleared", &[]).ends(0);
    assert!(
        !rest.contains(ASKS) && rest.rsplit("Cluster:").next().unwrap().lines().count() < 24,
        "{rest}"
    );
    names.iter().for_each(|name| assert_gone(plane, name));
    assert_eq!(
        (revived.cleaned().len(), plane.get(&bystander)),
        (3, before)
    );

    let ticket = user.text("log show last -o markdown", 0);
    assert!(
        ticket
            .mentions("lb3.elb.example")
            .mentions("Still down (2)")
            .mentions("Finished (30)")
            .stdout
            .lines()
            .count()
            <= 40,
        "{ticket}"
    );
    assert_eq!(
        user.run("log leaks", 0).json["leaks"][0]["id"],
        "lb1.elb.example"
    );

    // Emptying a cluster takes the name of its context.
    let balancer = scenes::load_balancer(plane, "ops", "ops.elb.example");
    plane.patch(&balancer, json!({"metadata": {"finalizers": null}}));
    let empty = || Terminal::start(&user, "empty cluster --except widgets.acme.test");
    empty()
        .on("ops.elb.example", &[])
        .on("Type \"testbed\"", YES)
        .ends(3);
    assert!(plane.exists(&balancer));
    empty().on("Type \"testbed\"", &["testbed\r"]).ends(0);
    assert!(!plane.exists(&balancer));
}
