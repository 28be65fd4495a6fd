//! Choosing the cluster and the credentials.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;

use testbed::proxy;
use testbed::server::Reply;

use crate::harness::*;

#[test]
fn nothing_falls_back() {
    let user = User::admin(shared());
    user.run("scan --cluster nope", 1).mentions("no cluster named").mentions("testbed");
    user.run("scan --user nope", 1).mentions("no user named");
    user.run("scan --kubeconfig absent", 1).mentions("cannot read absent");
    user.run("scan --in-cluster", 1).mentions("pod's credentials");
    Started::of(user.command("scan").env("KUBECONFIG", "absent:gone")).ends(1).mentions("KUBECONFIG names no file");
    Started::of(user.command("scan").env_remove("KUBECONFIG")).ends(1).mentions("there is no kubeconfig");
    assert!(user.requests().is_empty());
}

#[test]
fn kubeconfig_lists_and_flags_work_as_in_kubectl() {
    let (plane, user) = (shared(), User::admin(shared()));
    user.write("first", "\u{feff}# no context\r\ncurrent-context: \"\"\r\n");
    Started::of(user.command("scan default").env("KUBECONFIG", "absent:first:kubeconfig"))
        .ends(0)
        .mentions("context testbed");
    user.write("ca.crt", &plane.certificate);
    let bare = |flags: &str| {
        Started::of(user.command(&format!("scan default --server {} {flags}", plane.url)).env_remove("KUBECONFIG"))
    };
    bare("--token admin-token --certificate-authority ca.crt").ends(0);
    bare("--token admin-token --insecure-skip-tls-verify --as nobody").ends(4);
    bare("--token admin-token --insecure-skip-tls-verify --as x --as-group system:masters").ends(0);
    bare("--token admin-token").ends(1).mentions("cannot reach");
    bare("--token wrong --certificate-authority ca.crt").ends(1).mentions("rejects the credentials");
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
        request.headers.push(("authorization".into(), "Bearer admin-token".into()));
        proxy::forward(api, &request)
    });
    let mut config = plane.kubeconfig("");
    config["clusters"][0]["cluster"] = json!({"server": proxy.url});
    config["users"][0]["user"] =
        json!({"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": "bin/login"}});
    user.write("kubeconfig", &config.to_string());
    assert_eq!(user.run("scan absent", 0).json["complete"], true);
    assert_eq!(std::fs::read_to_string(user.file("calls")).unwrap(), "x\nx\n");
}

#[test]
fn a_cluster_that_does_not_answer_is_an_error_and_never_success() {
    let (plane, user) = (shared(), User::admin(shared()));
    let silent = proxy::start(plane, |_, _| Reply::Hang);
    let misrouted = proxy::start(plane, |_, _| Reply::Send(404, String::new(), "404 page not found".into()));
    let closed = format!("https://{}", TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap());
    // This one answers discovery, and then dies.
    let dying = proxy::start(plane, |api, request| {
        let early = ["/api", "/apis", "/api/v1/namespaces/kube-system"].contains(&request.path.as_str());
        if early { proxy::forward(api, &request) } else { Reply::Hang }
    });
    for server in [&silent.url, &misrouted.url, &closed, &dying.url] {
        let run = user.run(&format!("teardown anything --yes --request-timeout 2s --server {server}"), 1);
        assert!(text(&run.json["error"]).contains("cannot reach"), "{run}");
    }
}

#[test]
fn contexts_and_terminating_namespaces_complete() {
    let (plane, user) = (shared(), User::admin(shared()));
    plane.create(held(object("v1", "Namespace", "tab-stuck", json!({})), &["tab.test/x"]));
    plane.namespace("tab-live");
    plane.delete(&ns("tab-stuck"));
    let complete = |line: &str| {
        Started::of(user.command(&format!("-- unwedge {line}")).env("UNWEDGE_COMPLETE", "fish")).ends(0).stdout
    };
    assert_eq!(complete("fix tab-"), "tab-stuck\n");
    assert_eq!(complete("scan --context te"), "testbed\n");
}

#[test]
fn a_kubeconfigs_proxy_is_used() {
    let (plane, user) = (shared(), User::admin(shared()));
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut config = plane.kubeconfig("admin-token");
    // Nothing listens there, so only the proxy's tunnel can reach the server.
    config["clusters"][0]["cluster"]["server"] = "https://127.0.0.1:1".into();
    config["clusters"][0]["cluster"]["proxy-url"] = format!("http://{}", listener.local_addr().unwrap()).into();
    user.write("kubeconfig", &config.to_string());
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            BufReader::new(&client).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).for_each(drop);
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
            let server = TcpStream::connect(plane.url.trim_start_matches("https://")).unwrap();
            for (mut from, mut to) in [(client.try_clone().unwrap(), server.try_clone().unwrap()), (server, client)] {
                std::thread::spawn(move || std::io::copy(&mut from, &mut to));
            }
        }
    });
    user.run("scan default", 0);
}
