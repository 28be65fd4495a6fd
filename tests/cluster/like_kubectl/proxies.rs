//! Proxy variables and `proxy-url`.

use std::collections::BTreeSet;

use testbed::relay::Relay;

use super::Outcome::{
    Admin, Fails, {self},
};
use super::Rig;
use crate::harness::*;

/// This address leads to this machine, yet is not loopback.
const HERE: &str = "0.0.0.0";

/// `RELAY` and `PORT` in the variables stand for the proxy's address and the server's port.
#[track_caller]
fn proxy_sees(rig: &Rig, host: &str, env: Value, seen: &str) {
    let port = rig.plane.url.rsplit(':').next().unwrap();
    let env: Value = env
        .to_string()
        .replace("RELAY", &rig.relay.address)
        .replace("PORT", port)
        .parse()
        .unwrap();
    let cluster =
        json!({"server": format!("https://{host}:{port}"), "tls-server-name": "127.0.0.1"});
    assert_eq!(
        rig.both(json!({"cluster": cluster, "env": env}), Admin)
            .concat(),
        seen
    );
}

fn through(relay: &Relay, host: &str) -> Value {
    json!({"proxy-url": relay.address.replace("127.0.0.1", &format!("https://me:pass@{host}"))})
}

fn through_tls(rig: &Rig, flags: &str, expected: Outcome) {
    let relay = Relay::tls(rig.plane);
    rig.both(
        json!({"cluster": through(&relay, HERE), "flags": flags}),
        expected,
    );
}

#[test]
fn an_https_proxy_gets_its_login() {
    let rig = Rig::new(shared());
    let relay = Relay::tls(rig.plane);
    rig.prepare(
        &rig.plane.url,
        &json!({"cluster": through(&relay, "127.0.0.1")}),
    );
    for run in [Rig::kubectl, Rig::unwedge] {
        let run = run(&rig, &Value::Null).0;
        let seen = BTreeSet::from_iter(relay.seen.lock().unwrap().drain(..));
        assert_eq!(
            (run.code, Vec::from_iter(seen).concat().as_str()),
            (0, "CONNECT 127.0.0.1 me:pass"),
            "{run}"
        );
    }
}

#[test]
fn proxy_url_has_no_exceptions() {
    let rig = Rig::new(shared());
    let setup = json!({"cluster": {"proxy-url": format!("http://{}", rig.relay.address)}, "env": {"NO_PROXY": "*"}});
    assert_eq!(rig.both(setup, Admin), ["CONNECT 127.0.0.1"]);
}

#[test]
fn plain_http_is_relayed_and_not_tunnelled() {
    let rig = Rig::new(shared());
    let cluster = json!({"server": format!("http://plain.test:{}", rig.plain_front.port())});
    let env = json!({"HTTP_PROXY": format!("me:pass@{}", rig.relay.address)});
    assert_eq!(
        rig.both(json!({"cluster": cluster, "env": env}), Admin),
        ["GET plain.test me:pass"]
    );
}

comparisons! {
    rig on shared();
    loopback_is_direct => proxy_sees(&rig, "127.0.0.1", json!({"HTTPS_PROXY": "RELAY"}), "");
    localhost_is_direct => proxy_sees(&rig, "localhost", json!({"HTTPS_PROXY": "RELAY"}), "");
    https_proxy_applies => proxy_sees(&rig, HERE, json!({"HTTPS_PROXY": "RELAY"}), "CONNECT 0.0.0.0");
    the_other_variables_do_not =>
        proxy_sees(&rig, HERE, json!({"HTTP_PROXY": "RELAY", "ALL_PROXY": "RELAY"}), "");
    no_proxy_with_a_port_and_empty_entries =>
        proxy_sees(&rig, HERE, json!({"HTTPS_PROXY": "RELAY", "no_proxy": "a.test,, 0.0.0.0:PORT,"}), "");
    no_proxy_with_a_network =>
        proxy_sees(&rig, HERE, json!({"HTTPS_PROXY": "RELAY", "NO_PROXY": "0.0.0.0/8"}), "");
    no_proxy_with_another_port => proxy_sees(
        &rig,
        HERE,
        json!({"HTTPS_PROXY": "", "https_proxy": "RELAY", "NO_PROXY": "0.0.0.0:1,"}),
        "CONNECT 0.0.0.0",
    );
    a_login_is_decoded => proxy_sees(
        &rig,
        "api.test",
        json!({"HTTPS_PROXY": "http://me:p%40ss@RELAY/", "NO_PROXY": ".api.test"}),
        "CONNECT api.test me:p@ss",
    );
    socks_with_a_login =>
        proxy_sees(&rig, "api.test", json!({"HTTPS_PROXY": "socks5://me:pass@RELAY"}), "SOCKS api.test me:pass");
    a_proxys_certificate_is_checked => through_tls(&rig, "", Fails("not valid for name"));
    it_is_checked_against_the_server_name => through_tls(&rig, "--tls-server-name 127.0.0.1", Admin);
    a_proxy_that_is_down => rig.both(
        json!({"cluster": {"proxy-url": "http://127.0.0.1:1"}}),
        Fails("through the proxy 127.0.0.1:1"),
    );
    a_proxy_of_another_protocol => rig.both(
        json!({"cluster": {"proxy-url": format!("ftp://{}", rig.relay.address)}}),
        Fails("not the address of a proxy"),
    );
}
