//! The oidc auth-provider.

use std::sync::{Arc, Mutex};

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use testbed::server::{Reply, Server};

use super::Outcome::{Admin, Fails};
use super::Rig;
use crate::harness::*;

fn id_token(serial: usize, expiry: i64) -> String {
    format!(
        "e30.{}.c2ln",
        BASE64_URL_SAFE_NO_PAD.encode(json!({"exp": expiry, "jti": serial}).to_string())
    )
}

#[test]
fn a_refresh_token_that_works_once_keeps_working_for_both() {
    let rig = Rig::new(shared());
    let (issued, lifetime) = (Arc::new(Mutex::new(0)), Arc::new(Mutex::new(0)));
    let (count, until) = (issued.clone(), lifetime.clone());
    let provider = Server::tls(rig.plane, move |request| {
        if !request.path.starts_with("/moved") {
            return Reply::Send(301, "Location: /moved\r\n".into(), Vec::new());
        }
        let (mut count, form) = (
            count.lock().unwrap(),
            String::from_utf8_lossy(&request.body),
        );
        let has = |pair: &str| form.split('&').any(|given| given == pair);
        let (code, reply) = if request.method == "GET" {
            (
                200,
                json!({"token_endpoint": format!("https://{}/moved/token", request.header("host"))}),
            )
        } else if has("client_id=public") && has(&format!("refresh_token=refresh-{count}")) {
            *count += 1;
            (
                200,
                json!({"access_token": "a", "id_token": id_token(*count, *until.lock().unwrap()), "refresh_token": format!("refresh-{count}")}),
            )
        } else {
            (400, json!({"error": "invalid_grant"}))
        };
        drop(count);
        std::thread::sleep(std::time::Duration::from_secs(
            if code == 200 && request.method == "POST" {
                2
            } else {
                0
            },
        ));
        Reply::Send(
            code,
            "Content-Type: application/json\r\n".into(),
            reply.to_string().into(),
        )
    });
    let config = json!({"idp-issuer-url": provider.url, "client-id": "public", "idp-certificate-authority": "ca.crt", "id-token": id_token(0, 1), "refresh-token": "refresh-0"});
    rig.prepare(
        &rig.front.url,
        &json!({"user": {"auth-provider": {"name": "oidc", "config": config}}}),
    );
    let (stale, none) = (rig.read("kubeconfig"), &Value::Null);

    // Neither a key press nor a kubeconfig that cannot be saved may spend the token.
    Started::of(
        rig.user
            .command("-- unwedge fix ")
            .env("UNWEDGE_COMPLETE", "fish")
            .arg(""),
    )
    .ends(0);
    Started::of(rig.user.tool("sh").args([
        "-c",
        "cat kubeconfig | unwedge scan --kubeconfig /dev/stdin",
    ]))
    .ends(1)
    .mentions("was not used");
    assert_eq!(*issued.lock().unwrap(), 0);

    // Nor may a signal, or a short deadline, lose the next one.
    let interrupted = rig.user.spawn("scan --request-timeout 1s");
    eventually("the token is spent", || *issued.lock().unwrap() == 1);
    interrupted.signal("INT");
    interrupted.wait();
    assert!(rig.read("kubeconfig").contains("refresh-1"));

    let newest = |expiry| {
        format!(
            "authorization: Bearer {}",
            id_token(*issued.lock().unwrap(), expiry)
        )
    };
    for program in [Rig::unwedge, Rig::kubectl, Rig::unwedge, Rig::kubectl] {
        let last = newest(0);
        let (run, sent) = program(&rig, none);
        assert!(
            run.code == 0 && sent.contains(&newest(0)) && !sent.contains(&last),
            "{run}"
        );
    }
    *lifetime.lock().unwrap() = 4_000_000_000;
    let (_, sent) = rig.unwedge(none);
    assert_eq!(
        [rig.agree(none, &Admin), sent],
        [[newest(4_000_000_000)], [newest(4_000_000_000)]]
    );
    assert!(!rig.user.file("kubeconfig.lock").exists());

    rig.user.write("kubeconfig", &stale);
    rig.agree(none, &Fails("invalid_grant"));
    assert_eq!(rig.read("kubeconfig"), stale);
}
