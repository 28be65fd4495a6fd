//! Tokens, passwords and impersonation.

use super::Outcome::{Fails, Nobody};
use super::Rig;
use crate::harness::*;

const BEARER: &[&str] = &["authorization: Bearer t"];
const BASIC: &[&str] = &["authorization: Basic YTpi"];

fn with_token_file(rig: &Rig, user: Value) {
    rig.user.write("token", " t\n");
    rig.both_send(json!({"user": user}), BEARER);
}

fn bare_flags(rig: &Rig) -> String {
    format!(
        "--server {} --certificate-authority ca.crt --token t",
        rig.front.url
    )
}

comparisons! {
    rig on shared();
    a_token_file_is_trimmed => with_token_file(&rig, json!({"tokenFile": "token"}));
    a_token_file_wins_over_a_token => with_token_file(&rig, json!({"tokenFile": "token", "token": "old"}));
    a_token_stands_in_for_an_absent_file => with_token_file(&rig, json!({"tokenFile": "absent", "token": "t"}));
    an_absent_token_file_is_an_error => rig.both(json!({"user": {"tokenFile": "absent"}}), Fails("cannot read"));
    empty_fields_are_absent => rig.both_send(
        json!({
            "user": {"token": "t", "tokenFile": "", "client-certificate-data": "", "client-key-data": "", "as": ""},
            "cluster": {"tls-server-name": "", "proxy-url": "", "certificate-authority": ""},
        }),
        BEARER,
    );
    a_token_flag_stands_in_for_the_user => rig.both_send(
        json!({"context": {"user": "absent"}, "flags": "--token t --cache-dir c --disable-compression"}),
        BEARER,
    );
    flags_need_no_kubeconfig => rig.both_send(
        json!({"env": {"KUBECONFIG": "absent"}, "flags": bare_flags(&rig)}),
        BEARER,
    );
    another_server_drops_the_server_name => rig.both_send(
        json!({
            "cluster": {"server": "https://127.0.0.1:1", "tls-server-name": "other"},
            "flags": bare_flags(&rig),
        }),
        BEARER,
    );
    a_password_in_the_file => rig.both_send(json!({"user": {"username": "a", "password": "b"}}), BASIC);
    a_password_in_flags => rig.both_send(json!({"user": {}, "flags": "--username a --password b"}), BASIC);
    flags_overrule_parts_of_an_impersonation => rig.both_send(
        json!({
            "user": {
                "token": "old", "as": "é", "as-uid": "1", "as-groups": ["a"],
                "as-user-extra": {"a.test/k": ["x", "y"]},
            },
            "flags": "--token t --as-group b --as-uid 2",
        }),
        &[
            BEARER[0],
            "impersonate-extra-a.test%2fk: x",
            "impersonate-extra-a.test%2fk: y",
            "impersonate-group: b",
            "impersonate-uid: 2",
            "impersonate-user: é",
        ],
    );
    a_token_flag_keeps_the_impersonation => rig.both(
        json!({"user": {"token": "old", "as": "x"}, "flags": "--token admin-token"}),
        Nobody,
    );
    plain_http_gets_no_token => rig.both_send(
        json!({"flags": format!("--server {} --as a", rig.plain_front.url)}),
        &["impersonate-user: a"],
    );
    a_bare_address_is_plain_http => rig.both_send(
        json!({
            "env": {"KUBECONFIG": "absent"},
            "flags": format!("--server 127.0.0.1:{}", rig.plain_front.port()),
        }),
        &[],
    );
    a_token_with_a_line_break => rig.both(json!({"user": {"token": "admin\n-token"}}), Fails("line break"));
    the_azure_provider => rig.both(json!({"user": {"auth-provider": {"name": "azure"}}}), Fails("kubelogin"));
    no_server => rig.both(json!({"cluster": {"server": ""}}), Fails("names no server"));
}
