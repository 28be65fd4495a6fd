//! Credential plugins, and the gcp auth-provider.

use super::Outcome::Fails;
use super::Rig;
use crate::harness::*;

/// A plugin that notes what it is asked.
fn recording(rig: &Rig) -> Value {
    let exec = rig.plugin(
        "login",
        r#"echo "$KUBERNETES_EXEC_INFO" >> asked"#,
        json!({"token": "t"}),
    );
    with(exec, json!({"provideClusterInfo": true}))
}

/// By kubectl, and by unwedge.
fn asked_by_each(rig: &Rig) -> [Vec<Value>; 2] {
    [Rig::kubectl, Rig::unwedge].map(|run| {
        rig.user.write("asked", "");
        run(rig, &Value::Null);
        serde_json::Deserializer::from_str(&rig.read("asked"))
            .into_iter()
            .map(Result::unwrap)
            .collect()
    })
}

#[test]
fn a_plugin_is_asked_once_and_in_the_same_words() {
    let rig = Rig::new(shared());
    let cluster = json!({"extensions": [{"name": "client.authentication.k8s.io/exec", "extension": {"audience": "a"}}]});
    rig.both_send(
        json!({"user": {"token": "", "exec": recording(&rig)}, "cluster": cluster}),
        &["authorization: Bearer t"],
    );
    // gcloud's kubectl is a wrapper, which logs in once more to learn the server's version.
    let [theirs, ours] = asked_by_each(&rig);
    assert_eq!(ours, [theirs.last().unwrap().clone()]);
}

#[test]
fn a_plugin_is_not_run_beside_a_token() {
    let rig = Rig::new(shared());
    rig.both_send(
        json!({"user": {"token": "own", "exec": recording(&rig)}}),
        &["authorization: Bearer own"],
    );
    assert_eq!(asked_by_each(&rig).map(|asked| asked.len()), [0, 0]);
}

#[test]
fn a_script_can_give_a_plugin_a_deadline() {
    let rig = Rig::new(shared());
    let slow = rig.plugin("slow", "sleep 2", json!({"token": "admin-token"}));
    rig.prepare(&rig.plane.url, &json!({"user": {"exec": slow}}));
    rig.user
        .run("scan -l like-kubectl=none --request-timeout 1s", 1)
        .mentions("did not answer in time");
    rig.user.run("scan -l like-kubectl=none", 0);
}

comparisons! {
    rig on shared();
    a_plugin_that_gives_no_token => rig.both(
        json!({"user": {"exec": rig.plugin("mute", "", json!({}))}}),
        Fails("printed no ExecCredential"),
    );
    a_plugin_that_fails => rig.both(
        json!({"user": {"exec": rig.plugin("broken", "exit 7", json!({}))}}),
        Fails("exit status: 7"),
    );
    a_plugin_that_needs_a_terminal => rig.both(
        json!({"user": {"exec": with(recording(&rig), json!({"interactiveMode": "Always"}))}}),
        Fails("needs a terminal"),
    );
}

/// kubectl has dropped this provider, so there is nothing to compare with.
#[test]
fn the_gcp_provider_takes_a_saved_token_or_asks_gcloud() {
    let rig = Rig::new(shared());
    rig.plugin(
        "gcloud",
        r#"[ "$*" = "config config-helper" ] || exit 1"#,
        json!({"access_token": "fresh"}),
    );
    let sent = |expiry: &str, arguments: &str| {
        let config = json!({"access-token": "saved", "expiry": expiry, "cmd-path": rig.user.file("gcloud"), "cmd-args": arguments, "token-key": "{.status.access_token}"});
        rig.prepare(
            &rig.front.url,
            &json!({"user": {"auth-provider": {"name": "gcp", "config": config}}}),
        );
        rig.unwedge(&Value::Null)
    };
    assert_eq!(
        sent("2999-01-01T00:00:00Z", "").1,
        ["authorization: Bearer saved"]
    );
    assert_eq!(
        sent("2001-01-01T00:00:00Z", "config config-helper").1,
        ["authorization: Bearer fresh"]
    );
    let (failed, seen) = sent("2001-01-01T00:00:00Z", "");
    assert_eq!(
        (failed.mentions("gke-gcloud-auth-plugin").code, seen.len()),
        (1, 0)
    );
}
