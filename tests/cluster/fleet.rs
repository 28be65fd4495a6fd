//! Many clusters, week by week: `--contexts`, `--baseline`, the web page and the metrics.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use testbed::browser::Browser;
use testbed::server::Reply;
use testbed::{programs, proxy};

use crate::harness::*;
use crate::terminal::Terminal;

/// Gives the user a context for each name, with that server and those credentials.
fn contexts(user: &User, all: &[(&str, &Plane, &str, Value)]) {
    let part = |part: &str| {
        let entry = |(name, plane, server, credentials): &(&str, &Plane, &str, Value)| {
            let parts = json!({"cluster": {"server": server, "certificate-authority-data": plane.ca_bundle()}, "user": credentials, "context": {"cluster": name, "user": name}});
            json!({"name": name, part: parts[part]})
        };
        Vec::from_iter(all.iter().map(entry))
    };
    user.write(
        "kubeconfig",
        &json!({"clusters": part("cluster"), "users": part("user"), "contexts": part("context")})
            .to_string(),
    );
}

fn each(run: &Run, pointer: &str) -> Value {
    items(&run.json["reports"])
        .iter()
        .map(|report| report.pointer(pointer).cloned().unwrap_or_default())
        .collect()
}

#[test]
#[ignore = "scripts/test-slow runs it"]
fn a_fleet_is_audited_week_by_week() {
    let (east, west) = (&*Plane::from_pool(), &*Plane::from_pool());
    for plane in [east, west] {
        scenes::orphaned_widgets(plane, "shop", "acme.test", 2);
        plane.wedge(&["shop"]);
    }
    west.namespace("web");
    let balancer = scenes::load_balancer(west, "web", "web-1.elb.test");
    west.wedge(&["web"]);
    let (user, admin) = (User::admin(east), json!({"token": "admin-token"}));
    let silent = proxy::start(east, |_, _| Reply::Hang);
    let fleet = |west_user: &Value| {
        let all = [
            ("prod-east", east, east.url.as_str(), admin.clone()),
            ("prod-west", west, &west.url, west_user.clone()),
            ("lab-silent", east, &silent.url, admin.clone()),
            ("lab-locked", east, &east.url, json!({"token": "wrong"})),
        ];
        contexts(&user, &all);
    };
    fleet(&admin);

    let all = user.run("scan --all-contexts --request-timeout 10s", 3);
    assert_eq!(
        each(&all, "/cluster/context"),
        json!(["lab-locked", "lab-silent", "prod-east", "prod-west"])
    );
    assert_eq!(each(&all, "/exitCode"), json!([1, 1, 3, 3]));
    assert_eq!(
        all.json["reports"][3]["findings"],
        user.run("scan --context prod-west", 3).json["findings"]
    );
    user.run("scan --contexts lab-* --request-timeout 1s", 1)
        .mentions("no cluster could be read");
    user.run("scan default --contexts prod-* --contexts *-east", 0);
    user.run("scan default --contexts prod-east,lab-locked", 4);
    assert_eq!(
        user.run("scan --contexts prod-* --contexts stage-*", 1)
            .mentions("stage-*")
            .json["reports"],
        json!([])
    );
    user.run("scan --all-contexts --token x", 2);
    user.run("fix --all --yes --all-contexts", 2)
        .mentions("one --context");
    let screen = user.text("scan --contexts prod-*,lab-locked", 3);
    screen
        .mentions("4 Widgets in prod-east, prod-west")
        .mentions("lab-locked: the cluster");
    assert_eq!(
        screen.stdout.matches("acme.test/cleanup: ").count(),
        1,
        "{screen}"
    );
    let names = user.text("scan --contexts prod-* -o name", 3).stdout;
    assert!(
        names.starts_with("namespace/shop --context=prod-east\n"),
        "{names}"
    );
    let piped =
        "unwedge scan --contexts 'prod-*' -o name | unwedge teardown - --yes --context prod-east";
    user.obey(&piped.into(), 2).mentions("many clusters");
    let mut waiting = user.spawn("scan --contexts prod-east,lab-silent --request-timeout 5m -v");
    waiting.says("prod-east: exit 3");
    waiting.signal("INT");
    assert_eq!(each(&waiting.ends(130), "/exitCode"), json!([130, 3]));

    let week = |more: &str, code| {
        user.text(
            &format!("audit --contexts prod-* -o json --output-file last.json {more}"),
            code,
        );
        Started::of(
            user.tool("sh")
                .args(["-c", &format!("cat last.json; exit {code}")]),
        )
        .wait()
    };
    let trend = |run: Run| {
        ["new", "known", "fixed", "unseen"].map(|name| run.json["totals"][name].as_u64().unwrap())
    };
    assert_eq!(each(&week("", 3), "/totals/high"), json!([2, 3]));
    assert_eq!(trend(week("--baseline last.json", 0)), [0, 5, 0, 0]);
    // Neither an outage nor lost rights fix anything, and afterwards nothing is new.
    fleet(&json!({"token": "wrong"}));
    assert_eq!(trend(week("--baseline last.json", 4)), [0, 2, 0, 3]);
    fleet(&json!({"token": "nobody-token"}));
    assert_eq!(trend(week("--baseline last.json", 4)), [0, 2, 0, 3]);
    fleet(&admin);
    assert_eq!(
        trend(user.run("audit -n web --context prod-west --baseline last.json", 0)),
        [0, 1, 0, 2]
    );
    assert!(
        [east, west]
            .iter()
            .all(|plane| !plane.requests().iter().any(Request::is_write))
    );

    user.obey(
        &all.json["reports"][2]["next"]
            .as_str()
            .map(|next| format!("{next} --yes"))
            .into(),
        0,
    );
    assert_gone(east, "shop");
    scenes::orphaned_widgets(east, "cart", "other.test", 1);
    assert!(west.exists(&balancer) && west.exists(&ns("shop")));
    let line = "audit --contexts prod-*,lab-locked --baseline last.json";
    assert_eq!(trend(user.run(line, 3)), [1, 3, 2, 0]);
    user.text(&format!("{line} -o csv"), 3)
        .mentions(",server,baseline,time\n")
        .mentions(",fixed,20")
        .mentions("gap,,,cluster,failed");
    user.text(
        "audit --context prod-east -o json --output-file east.json",
        3,
    );
    let before = std::fs::read(user.file("east.json")).unwrap();
    user.run(
        "audit --context prod-west --baseline east.json --output-file east.json",
        1,
    )
    .mentions("another cluster");
    user.run("audit --contexts lab-locked --output-file east.json", 1);
    assert_eq!(std::fs::read(user.file("east.json")).unwrap(), before);
    user.text(
        "audit --contexts absent -o prometheus --output-file east.prom",
        1,
    );
    assert!(
        std::fs::read_to_string(user.file("east.prom"))
            .unwrap()
            .contains("unwedge_up{context=\"\"} 0")
    );

    let metrics = user.text(&format!("{line} -o prometheus"), 3);
    metrics.mentions(
        "unwedge_findings{context=\"prod-west\",namespace=\"shop\",cause=\"finalizer\",severity=\"high\"} 2\n",
    );
    metrics
        .mentions("unwedge_up{context=\"lab-locked\"} 0\n")
        .mentions("_seconds{context=\"prod-west\",namespace=\"web\"} ");
    assert!(
        !metrics
            .stdout
            .contains("unwedge_gaps{context=\"lab-locked\"}")
    );
    check_metrics(&user, &metrics.stdout);
    check_metrics(
        &user,
        &user
            .text("scan --context lab-locked -o prometheus", 1)
            .mentions("unwedge_up{")
            .stdout,
    );

    let mut disk = volume("disk", "Retain");
    disk["spec"]["csi"]["volumeHandle"] = HOSTILE.into();
    disk["spec"]["claimRef"] = json!({"namespace": "old", "name": "data", "uid": "gone"});
    let disk = east.create(disk);
    eventually("the volume is released", || {
        east.get(&disk)["status"]["phase"] == "Released"
    });
    let config = std::fs::read_to_string(user.file("kubeconfig")).unwrap();
    user.write(
        "kubeconfig",
        &config.replace(
            "\"lab-locked\"",
            &json!(format!("prod-{HOSTILE}")).to_string(),
        ),
    );
    check_metrics(
        &user,
        &user.text("audit --contexts prod-* -o prometheus", 3).stdout,
    );
    user.text(
        "audit --contexts prod-* --baseline last.json -o html --output-file audit.html",
        3,
    );
    use_the_page(&user);
}

const HOSTILE: &str = "\"'></pre></script><img src=x onerror=alert(1)>\\ \u{202e}";

pub fn check_metrics(user: &User, metrics: &str) {
    user.write("metrics", metrics);
    programs::output(
        Command::new(programs::find("promtool"))
            .args(["check", "metrics"])
            .stdin(std::fs::File::open(user.file("metrics")).unwrap()),
    );
}

/// `UNWEDGE_TEST_SCREENSHOTS` names a folder for pictures of it.
fn use_the_page(user: &User) {
    let page = &mut Browser::open(&user.file("audit.html"));
    assert_eq!(
        page.visible("#totals dd"),
        ["3", "2", "0", "0", "2", "3", "2"]
    );
    assert_eq!(
        page.visible("#clusters .badge"),
        ["failed", "stuck", "findings"]
    );
    assert_eq!(page.visible("#ages b"), ["2", "0", "0", "0", "0"]);
    assert!(
        page.visible("#at-stake tbody tr")
            .concat()
            .contains("web-1.elb.test")
    );
    assert_eq!(page.visible("#shown"), ["5 of 5 shown"]);
    assert_eq!(
        page.visible("#leaked h2"),
        ["Leaked already: 5.0 GiB of storage"]
    );
    let mut filter = |script: &str| {
        let control = script.split('.').next().unwrap();
        page.evaluate(&format!(
            "document.querySelector('#{control}').{}; filters.dispatchEvent(new Event('input'))",
            &script[control.len() + 1..]
        ));
        page.visible(".cause summary b")
    };
    assert_eq!(filter("search.value = 'ELB web-1'"), ["Service web/front"]);
    assert_eq!(filter("search.value = ''").len(), 4);
    assert_eq!(
        filter("new.checked = true"),
        ["Widget cart/w0", "PersistentVolume disk"]
    );
    assert_eq!(filter("severity.value = 'high'"), NONE);
    assert_eq!(filter("new.checked = false").len(), 2);
    assert_eq!(filter("cluster.value = 'prod-east'"), NONE);
    assert_eq!(
        filter("severity.value = ''"),
        ["Widget cart/w0", "PersistentVolume disk"]
    );
    assert_eq!(filter("cluster.value = ''").len(), 4);

    page.evaluate("document.querySelectorAll('summary').forEach(summary => summary.click())");
    let trees = page.visible(".tree").concat();
    assert!(
        trees.contains("Namespace shop: Terminating")
            && trees.contains("<img src=x onerror=alert(1)>"),
        "{trees}"
    );
    page.evaluate("document.querySelector('.command button').click()");
    eventually("the command is copied", || {
        page.evaluate("navigator.clipboard.readText()") == page.visible(".command pre")[0]
    });
    assert!(page.visible(".command pre")[0].contains("--context prod-west"));
    for width in [1280, 360] {
        page.resize(width);
        assert_eq!(
            page.evaluate("document.documentElement.scrollWidth <= innerWidth"),
            true,
            "it scrolls sideways at {width}"
        );
        if let Some(folder) = std::env::var_os("UNWEDGE_TEST_SCREENSHOTS") {
            std::fs::write(
                std::path::Path::new(&folder).join(format!("audit-{width}.png")),
                page.screenshot(),
            )
            .unwrap();
        }
    }
    assert_eq!(
        page.evaluate(
            "[document.images.length, document.scripts.length, document.body.textContent.includes('\\u202e')]"
        ),
        json!([0, 1, false])
    );
    let events =
        |method: &str| Vec::from_iter(page.events.iter().filter(|event| event["method"] == method));
    assert_eq!(
        [
            "Network.requestWillBeSent",
            "Log.entryAdded",
            "Runtime.exceptionThrown"
        ]
        .map(|method| events(method).len()),
        [1, 0, 0],
        "{:?}",
        page.events
    );
}

#[test]
fn the_alert_rules_pass_their_tests() {
    let tests = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/alerts.yaml");
    assert!(
        programs::output(Command::new(programs::find("promtool")).args(["test", "rules", tests]))
            .contains("SUCCESS")
    );
}

#[test]
fn logins_take_turns_and_a_shared_one_is_asked_for_once() {
    let (plane, user) = (shared(), User::admin(shared()));
    let reply = r#"{\"status\": {\"token\": \"$code\"}}"#;
    user.write(
        "login",
        &format!("#!/bin/sh\nsleep 1; printf \"Code of $1: \" >&2; read code; echo \"{reply}\""),
    );
    std::fs::set_permissions(user.file("login"), PermissionsExt::from_mode(0o755)).unwrap();
    let login = |account: &str| json!({"exec": {"command": user.file("login"), "args": [account]}});
    // Its cluster outlasts the logins, so that the bar is drawn.
    let slow = intercept(plane, |_, _| {
        std::thread::sleep(std::time::Duration::from_millis(300));
        None
    });
    contexts(
        &user,
        &[
            ("a", plane, &plane.url, login("one")),
            ("b", plane, &slow.url, login("two")),
            ("c", plane, &plane.url, login("one")),
        ],
    );
    let mut terminal = Terminal::start(&user, "scan -l fleet=none --all-contexts");
    terminal
        .on("logging in to a: Code of one: ", &["admin-token\r"])
        .on("logging in to b: Code of two: ", &["admin-token\r"]);
    let rest = terminal.on(" of 3 clusters; reading b", &[]).ends(0);
    assert!(
        rest.contains("1 cluster under 3 contexts: 1 clear") && !rest.contains("Code of"),
        "{rest}"
    );
}

#[test]
fn a_baseline_hides_no_escalation_and_loses_no_cluster() {
    let (east, west) = (&*Plane::from_pool(), &*Plane::from_pool());
    let (user, admin) = (User::admin(east), json!({"token": "admin-token"}));
    let all = [("east", east), ("twin", east), ("west", west)];
    contexts(
        &user,
        &all.map(|(name, plane)| (name, plane, plane.url.as_str(), admin.clone())),
    );
    let mut lenient = webhook("Validating", "dead", "acme.test", to_service("gone/hook"));
    lenient["webhooks"][0]["failurePolicy"] = "Ignore".into();
    let hook = east.create(lenient);
    west.create(webhook(
        "Validating",
        "dead",
        "acme.test",
        to_service("gone/hook"),
    ));
    let totals = |line: &str, code| user.run(line, code).json["totals"].take();
    assert_eq!(totals("audit --all-contexts", 3)["findings"], 2);
    user.text("audit --all-contexts -o json --output-file last.json", 3);

    let before = std::fs::read(user.file("last.json")).unwrap();
    user.text(
        "audit --all-contexts --baseline last.json --output-file ./last.json",
        2,
    )
    .mentions("-o json");
    assert_eq!(std::fs::read(user.file("last.json")).unwrap(), before);
    for part in ["--contexts east", "--context east"] {
        user.text(
            &format!("audit {part} --baseline last.json -o json --output-file ./last.json"),
            0,
        )
        .mentions("west");
        assert_eq!(
            totals("audit --all-contexts --baseline last.json", 0)["known"],
            2
        );
    }

    east.must(
        "PATCH",
        &hook,
        &json!([{"op": "replace", "path": "/webhooks/0/failurePolicy", "value": "Fail"}]),
    );
    assert_eq!(
        totals("audit --all-contexts --baseline last.json", 3)["new"],
        1
    );
}
