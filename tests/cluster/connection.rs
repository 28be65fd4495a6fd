//! Choosing the cluster and the credentials.

use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;

use testbed::proxy;
use testbed::server::Reply;

use crate::harness::*;
use crate::terminal::Terminal;

#[test]
fn nothing_falls_back() {
    let user = User::admin(shared());
    user.run("scan --cluster nope", 1)
        .mentions("no cluster named")
        .mentions("testbed");
    user.run("scan --user nope", 1).mentions("no user named");
    user.run("scan --kubeconfig absent", 1)
        .mentions("cannot read absent");
    user.run("scan --kubeconfig /dev/null", 1)
        .mentions("has no contexts");
    user.run("scan --in-cluster", 1)
        .mentions("pod's credentials");
    Started::of(user.command("scan").env("KUBECONFIG", "absent:gone"))
        .ends(1)
        .mentions("KUBECONFIG names no file");
    Started::of(user.command("scan").env_remove("KUBECONFIG"))
        .ends(1)
        .mentions("there is no kubeconfig");
    assert!(user.requests().is_empty());
}

#[test]
fn kubeconfig_lists_and_flags_work_as_in_kubectl() {
    let (plane, user) = (shared(), User::admin(shared()));
    user.write("first", "\u{feff}# no context\r\ncurrent-context: \"\"\r\n");
    Started::of(
        user.command("scan default")
            .env("KUBECONFIG", "absent:first:kubeconfig"),
    )
    .ends(0)
    .mentions("context testbed");
    user.write("ca.crt", &plane.certificate);
    let bare = |flags: &str| {
        Started::of(
            user.command(&format!("scan default --server {} {flags}", plane.url))
                .env_remove("KUBECONFIG"),
        )
    };
    bare("--token admin-token --certificate-authority ca.crt").ends(0);
    bare("--token admin-token --insecure-skip-tls-verify --as nobody").ends(4);
    bare("--token admin-token --insecure-skip-tls-verify --as x --as-group system:masters").ends(0);
    bare("--token admin-token").ends(1).mentions("cannot reach");
    bare("--token wrong --certificate-authority ca.crt")
        .ends(1)
        .mentions("rejects the credentials");
}

#[test]
fn a_plugin_runs_once_and_again_when_its_token_expires_mid_run() {
    let (plane, user) = (shared(), User::admin(shared()));
    let script = r#"echo x >> calls; echo "{\"status\": {\"token\": \"t$(grep -c x calls)\"}}""#;
    user.write("bin/login", &format!("#!/bin/sh\n{script}\n"));
    std::fs::set_permissions(user.file("bin/login"), PermissionsExt::from_mode(0o755)).unwrap();
    let proxy = proxy::start(plane, |api, mut request| {
        if request.header("authorization") == "Bearer t1" && request.path.contains("/pods") {
            return proxy::status(401, "Unauthorized");
        }
        request.headers.retain(|(name, _)| name != "authorization");
        request
            .headers
            .push(("authorization".into(), "Bearer admin-token".into()));
        proxy::forward(api, &request)
    });
    let mut config = plane.kubeconfig("");
    config["clusters"][0]["cluster"]["server"] = proxy.url.clone().into();
    config["users"][0]["user"] =
        json!({"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": "bin/login"}});
    user.write("kubeconfig", &config.to_string());
    assert_eq!(user.run("scan absent", 0).json["complete"], true);
    assert_eq!(
        std::fs::read_to_string(user.file("calls")).unwrap(),
        "x\nx\n"
    );
}

#[test]
fn a_cluster_that_does_not_answer_is_an_error_and_never_success() {
    let (plane, user) = (shared(), User::admin(shared()));
    let silent = proxy::start(plane, |_, _| Reply::Hang);
    let misrouted = proxy::start(plane, |_, _| {
        Reply::Send(404, String::new(), "404 page not found".into())
    });
    let closed = format!(
        "https://{}",
        TcpListener::bind("127.0.0.1:0")
            .unwrap()
            .local_addr()
            .unwrap()
    );
    // This one answers discovery, and then dies.
    let dying = proxy::start(plane, |api, request| {
        let early =
            ["/api", "/apis", "/api/v1/namespaces/kube-system"].contains(&request.path.as_str());
        if early {
            proxy::forward(api, &request)
        } else {
            Reply::Hang
        }
    });
    for server in [&silent.url, &misrouted.url, &closed, &dying.url] {
        let run = user.run(
            &format!("teardown anything --yes --request-timeout 2s --server {server}"),
            1,
        );
        assert!(text(&run.json["error"]).contains("cannot reach"), "{run}");
    }
}

#[test]
fn contexts_and_terminating_namespaces_complete() {
    let (plane, user) = (shared(), User::admin(shared()));
    plane.create(held(
        object("v1", "Namespace", "tab-stuck", json!({})),
        &["tab.test/x"],
    ));
    plane.namespace("tab-live");
    plane.delete(&ns("tab-stuck"));
    let complete = |line: &str| {
        Started::of(
            user.command(&format!("-- unwedge {line}"))
                .env("UNWEDGE_COMPLETE", "fish"),
        )
        .ends(0)
        .stdout
    };
    assert_eq!(complete("fix tab-"), "tab-stuck\n");
    assert_eq!(complete("scan --context te"), "testbed\n");
}

#[test]
fn a_redirect_is_named_and_not_followed() {
    let (plane, user) = (shared(), User::admin(shared()));
    let moved = proxy::start(plane, |api, request| {
        Reply::Send(
            307,
            format!("Location: {}{}\r\n", api.url, request.path),
            Vec::new(),
        )
    });
    user.run(&format!("scan --server {}", moved.url), 1)
        .mentions(&format!("it redirects to {}", plane.url));
    assert!(user.requests().is_empty());
}

#[test]
fn a_plugins_prompt_has_the_terminal_to_itself_also_mid_run() {
    let (plane, user) = (shared(), User::admin(shared()));
    let reply = r#"{\"status\": {\"token\": \"$code\"}}"#;
    user.write(
        "login",
        &format!("printf 'Code: ' >&2; sleep 3; printf '> ' >&2; read code; echo \"{reply}\""),
    );
    let proxy = intercept(plane, |_, request| {
        let is_stale =
            request.header("authorization") == "Bearer testbed" && request.path.contains("/pods");
        is_stale.then(|| proxy::status(401, "Unauthorized"))
    });
    let mut config = plane.kubeconfig("");
    config["users"][0]["user"] = json!({"exec": {"command": "sh", "args": [user.file("login")]}});
    user.write("kubeconfig", &config.to_string());
    // Each login outlasts the deadline of a request. Whatever was drawn meanwhile would part the prompt's two halves.
    let mut terminal = Terminal::start(
        &user,
        &format!("scan absent --request-timeout 3s --server {}", proxy.url),
    );
    terminal
        .on("logging in to testbed: Code: > ", &["testbed\r"])
        .on("Code: > ", &["admin-token\r"])
        .on("does not exist", &[]);
    assert!(!terminal.ends(0).contains("Code"));
}

#[test]
fn a_plugin_that_fails_leaves_its_words_and_a_terminal_that_echoes() {
    let (plane, user) = (shared(), User::admin(shared()));
    let mut config = plane.kubeconfig("");
    config["users"][0]["user"] =
        json!({"exec": {"command": "sh", "args": ["-c", "stty -echo; printf Denied >&2; exit 1"]}});
    user.write("kubeconfig", &config.to_string());
    let screen = Terminal::of(user.tool("sh").args(["-c", "unwedge scan; stty -a"])).ends(0);
    assert!(
        screen.contains("Denied\r\n") && screen.contains(" echo "),
        "{screen}"
    );
}
