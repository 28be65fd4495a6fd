//! Secret values are never lost with their objects, and never shown.

use std::fs;

use age::secrecy::ExposeSecret;
use base64::prelude::{BASE64_STANDARD, Engine};
use testbed::kubelet::NODE;
use testbed::server::Reply;

use crate::harness::*;

const CANARY: &str = "CANARY-0";
const COMPLAINT: &str = "cannot drop: app:CANARY-1@tcp(db:3306)/orders; host=db password=CANARY-2; \
    Authorization: Bearer CANARY-3; AccountKey=CANARY-4; https://app:CANARY-5@db.test/?sig=CANARY-6";

/// The log and the backups.
fn records(user: &User) -> String {
    let backups = fs::read_dir(user.log_path().with_file_name("backups"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    backups
        .chain([user.log_path()])
        .map(|path| fs::read_to_string(path).unwrap())
        .collect()
}

#[track_caller]
fn assert_no_canary(what: &str, seen: &str) {
    let encoded = BASE64_STANDARD.encode(CANARY);
    assert!(
        !seen.contains("CANARY") && !seen.contains(&encoded) && !seen.contains("admin-token"),
        "{what}: {seen}"
    );
}

fn password(plane: &testbed::Api, path: &str) -> String {
    String::from_utf8(
        BASE64_STANDARD
            .decode(text(&plane.get(path)["data"]["password"]))
            .unwrap(),
    )
    .unwrap()
}

/// A Secret that is being deleted in a live namespace, and that only its finalizer holds.
fn caught_secret(plane: &Plane, name: &str) -> String {
    let path = plane.create(held(secret(name, CANARY), &["catch.test/do-not-delete"]));
    plane.delete(&path);
    path
}

#[test]
fn core_no_canary_is_in_any_report_log_snapshot_page_or_backup_and_the_key_brings_all_back() {
    let (plane, user) = (shared(), User::admin(shared()));
    plane.namespace("vault");
    plane.create(crd("vault.test", "Widget"));
    let applied = json!({"metadata": {"annotations": {"kubectl.kubernetes.io/last-applied-configuration": CANARY}}});
    let mut pod = pod_spec(NODE, None);
    pod["containers"][0]["env"] = json!([{"name": "ANYTHING", "value": CANARY}]);
    let mut controller = operator("default/vault-operator", "vault.test", 1);
    controller[3]["spec"]["template"]["spec"]["containers"][0]["env"] =
        pod["containers"][0]["env"].clone();
    deploy(plane, controller);
    let status = json!({"status": {"conditions": [{"type": "Ready", "status": "False", "message": COMPLAINT}]}});
    let [key, web, widget] = plane
        .create_all([
            with(
                held(secret("vault/key", CANARY), &["vault.test/cleanup"]),
                applied.clone(),
            ),
            with(workload("Deployment", "vault/web", 1, pod), applied.clone()),
            with(with(widget("vault.test", "vault/w"), applied), status),
        ])
        .try_into()
        .unwrap();
    let metadata = plane.get(&widget)["metadata"].take();
    let about = json!({"apiVersion": "vault.test/v1", "kind": "Widget", "namespace": "vault", "name": "w", "uid": metadata["uid"]});
    plane.delete(&widget);
    let now = format!("{:.0}", jiff::Timestamp::now());
    let event = json!({"involvedObject": about, "type": "Warning", "reason": "Failed", "lastTimestamp": now, "message": format!("event: {COMPLAINT}")});
    plane.create(object("v1", "Event", "vault/w.1", event));
    // The shared stand-in kubelet serves one test's logs at a time.
    let logs = intercept(plane, |_, request| {
        let line = format!("logged for vault/w: {COMPLAINT}\n");
        request
            .path
            .contains("/log?")
            .then(|| Reply::Send(200, String::new(), line.into()))
    });

    let explained = user.text(
        &format!(
            "explain widget.vault.test/w -n vault --logs -v --server {}",
            logs.url
        ),
        3,
    );
    assert_no_canary(
        "explain",
        &explained
            .mentions("logged for")
            .mentions("event: ")
            .to_string(),
    );
    for format in [
        "wide",
        "json",
        "yaml",
        "markdown",
        "csv",
        "html",
        "prometheus",
    ] {
        let audit = user.text(&format!("audit -n vault -o {format}"), 3);
        assert!(
            format == "prometheus" || audit.stdout.contains("cannot drop"),
            "{audit}"
        );
        assert_no_canary(format, &audit.to_string());
    }
    assert_no_canary(
        "snapshot",
        &user
            .text("snapshot vault -f -", 0)
            .mentions("cannot drop")
            .to_string(),
    );
    let dry = user.text(
        "teardown vault --allow live --dry-run --plan-out plan.yaml -o wide",
        3,
    );
    assert_no_canary(
        "plan",
        &(dry.to_string() + &fs::read_to_string(user.file("plan.yaml")).unwrap()),
    );
    assert!(!user.file(".config").exists());

    let teardown = user.run("teardown vault --yes --allow live,data-loss", 0);
    assert_gone(plane, "vault");
    assert_no_canary(
        "teardown",
        &teardown
            .mentions(".config/unwedge/backup-key.txt")
            .to_string(),
    );
    assert_no_canary("records", &records(&user));
    for line in [
        "log show last",
        "log show last -o markdown",
        "log show last -o json",
        "log leaks",
        "log verify",
    ] {
        assert_no_canary(line, &user.text(line, 0).to_string());
    }

    // Whoever is sent the log's folder gets the objects, and is told what they lack.
    let stranger = User::admin(plane);
    let line = format!("log backup last --audit-log {}", user.log_path().display());
    let unopened = stranger.text(&line, 0);
    assert_no_canary(
        "backup",
        &unopened
            .mentions("Secret vault/key")
            .mentions("Deployment vault/web")
            .to_string(),
    );
    assert!(
        from_yaml(&unopened.stdout)
            .iter()
            .all(|object| object["kind"] != "Deployment"),
        "{unopened}"
    );
    stranger.write(".config/unwedge/backup-key.txt", "damaged");
    let opened = stranger.text(
        &format!(
            "{line} --key {}",
            user.file(".config/unwedge/backup-key.txt").display()
        ),
        0,
    );
    assert_eq!(opened.stdout, user.text("log backup last", 0).stdout);
    apply(&user, &opened.stdout);
    assert_eq!(password(plane, &key), CANARY);
    assert_eq!(
        plane.get(&web)["spec"]["template"]["spec"]["containers"][0]["env"][0]["value"],
        CANARY
    );
}

#[test]
#[ignore = "scripts/test-slow runs it"]
fn values_are_sealed_for_a_named_key_or_left_out_or_clear_as_asked() {
    let plane = shared();
    plane.namespace("keyring");
    let fix = |user: &User, name: &str, more: &str| {
        user.command(&format!(
            "fix secret/{name} -n keyring --yes --allow data-loss {more}"
        ))
    };

    let (ci, key) = (User::admin(plane), age::pq::Identity::generate());
    let path = caught_secret(plane, "keyring/named");
    Started::of(fix(&ci, "named", "").env("UNWEDGE_BACKUP_RECIPIENT", "age1typo"))
        .ends(2)
        .mentions("no public key");
    assert!(plane.exists(&path));
    Started::of(fix(&ci, "named", "").env("UNWEDGE_BACKUP_RECIPIENT", key.to_public().to_string()))
        .ends(0);
    assert!(!plane.exists(&path) && !ci.file(".config").exists());
    assert_no_canary(
        "records",
        &(records(&ci) + &ci.text("log backup last", 0).mentions("--key").to_string()),
    );
    ci.write("key.txt", key.to_string().expose_secret());
    apply(&ci, &ci.text("log backup last --key key.txt", 0).stdout);
    assert_eq!(password(plane, &path), CANARY);

    let homeless = User::admin(plane);
    homeless.write(".config", "a file, so that no folder can be made here");
    caught_secret(plane, "keyring/keyless");
    for more in ["--dry-run", ""] {
        Started::of(&mut fix(&homeless, "keyless", more))
            .wait()
            .mentions("UNWEDGE_BACKUP_RECIPIENT");
    }
    assert_no_canary("records", &records(&homeless));
    homeless.text("log backup last", 0).mentions("not saved");

    let blind = User::admin(plane);
    let path = caught_secret(plane, "keyring/unread");
    let watcher = testbed::proxy::start(plane, |api, request| {
        let reply = testbed::proxy::forward(api, &request);
        let tells = matches!(&reply, Reply::Send(_, _, body) if String::from_utf8_lossy(body).contains(&BASE64_STANDARD.encode(CANARY)));
        if tells {
            Reply::Send(500, String::new(), "a value was read".into())
        } else {
            reply
        }
    });
    Started::of(&mut fix(
        &blind,
        "unread",
        &format!(
            "--backup-secrets=none --disable-compression --server {}",
            watcher.url
        ),
    ))
    .ends(0);
    assert!(!plane.exists(&path) && !blind.file(".config").exists());

    let trusting = User::admin(plane);
    caught_secret(plane, "keyring/clear");
    Started::of(&mut fix(&trusting, "clear", "--backup-secrets")).ends(0);
    assert!(
        records(&trusting).contains(&BASE64_STANDARD.encode(CANARY))
            && !trusting.file(".config").exists()
    );
}

#[test]
fn a_secret_that_goes_with_a_released_owner_is_saved_first() {
    let (plane, user) = (shared(), User::admin(shared()));
    let owner = scenes::orphaned_widgets(plane, "heirloom", "heirloom.test", 1).remove(0);
    let key = plane.create(with(
        secret("heirloom/key", CANARY),
        json!({"metadata": owned_by(plane, &owner)}),
    ));
    plane.delete(&owner);
    user.run("fix -n heirloom --yes", 0);
    eventually("the garbage collector has taken it", || !plane.exists(&key));
    assert_no_canary("records", &records(&user));
    apply(&user, &user.text("log backup last secret/key", 0).stdout);
    assert_eq!(password(plane, &key), CANARY);
}

#[test]
fn deleting_a_dead_webhook_saves_the_secrets_of_every_namespace_that_it_releases() {
    let plane = &*Plane::from_pool();
    let user = User::admin(plane);
    for name in ["target", "bystander"] {
        plane.namespace(name);
        plane.create(secret(&format!("{name}/key"), CANARY));
    }
    let mut dead = webhook("Validating", "dead", "", to_service("gone/hook"));
    dead["webhooks"][0]["rules"][0]["resources"] = json!(["secrets"]);
    plane.create(dead);
    let key = format!("{}/secrets/key", ns("bystander"));
    eventually("the webhook bites", || {
        plane
            .call("DELETE", &format!("{key}?dryRun=All"), &Value::Null)
            .0
            == 500
    });
    plane.wedge(&["target", "bystander"]);
    assert_eq!(
        user.run("fix target --yes --allow delete-dead", 0)
            .did("delete-dead"),
        ["dead"]
    );
    for name in ["target", "bystander"] {
        user.text(&format!("log backup last secret/key -n {name}"), 0)
            .mentions(&BASE64_STANDARD.encode(CANARY));
    }
}
