//! The harness's own promises: verified downloads, and no process left behind.

use std::fs;
use std::process::Command;

use sha2::{Digest, Sha256};
use testbed::programs::{Download, fetch, output};
use testbed::server::{Reply, Server};
use testbed::{Supervised, eventually};

#[test]
fn a_download_is_installed_only_if_its_checksum_agrees() {
    let folder = tempfile::tempdir().unwrap();
    let script = b"#!/bin/sh\necho it runs\n".to_vec();
    fs::write(folder.path().join("tool"), &script).unwrap();
    output(
        Command::new("tar")
            .args(["-czf", "tool.tar.gz", "tool"])
            .current_dir(&folder),
    );
    let archive = fs::read(folder.path().join("tool.tar.gz")).unwrap();
    let server = Server::plain(move |request| {
        let sum = |bytes: &[u8]| hex::encode(Sha256::digest(bytes));
        let body = match request.path.as_str() {
            "/tool" => script.clone(),
            "/tool.sha256" => sum(&script).into(),
            "/tool.tar.gz" => archive.clone(),
            _ => format!(
                "{}  other.zip\n{}  tool.tar.gz\n",
                sum(b"other"),
                sum(&archive)
            )
            .into(),
        };
        Reply::Send(200, String::new(), body)
    });
    let install = |file: &str, sums: &str, member: Option<&str>| {
        let download = Download {
            url: format!("{}/{file}", server.url),
            checksums: format!("{}/{sums}", server.url),
            member: member.map(Into::into),
        };
        let path = folder.path().join(format!("bin/{file}-{sums}"));
        let result = fetch(&download, &path).map(|()| output(Command::new("sh").arg(&path)));
        assert_eq!(path.exists(), result.is_ok());
        result.ok()
    };
    assert_eq!(install("tool", "tool.sha256", None).unwrap(), "it runs\n");
    assert_eq!(
        install("tool.tar.gz", "SHA256SUMS", Some("tool")).unwrap(),
        "it runs\n"
    );
    assert_eq!(install("tool.tar.gz", "tool.sha256", Some("tool")), None);
    assert_eq!(install("tool", "SHA256SUMS", None), None);
}

#[test]
fn a_child_ends_when_its_parent_is_killed() {
    // The test runs itself once more as the parent that is to be killed.
    if let Some(log) = std::env::var_os("TESTBED_PARENT") {
        let _child = Supervised::start(Command::new("sleep").arg("100"), log.as_ref());
        return std::thread::sleep(std::time::Duration::from_secs(100));
    }
    let folder = tempfile::tempdir().unwrap();
    let mut parent = Command::new(std::env::current_exe().unwrap());
    parent
        .arg("a_child_ends")
        .env("TESTBED_PARENT", folder.path().join("child.log"))
        .stdout(std::process::Stdio::null());
    let mut parent = parent.spawn().unwrap();
    let pid = || fs::read_to_string(folder.path().join("child.pid")).unwrap_or_default();
    let is_alive = || {
        Command::new("sh")
            .args(["-c", &format!("kill -0 {}", pid())])
            .output()
            .unwrap()
            .status
            .success()
    };
    eventually("the child runs", is_alive);
    parent.kill().unwrap();
    parent.wait().unwrap();
    eventually("the child has ended", || !is_alive());
}

#[test]
fn a_pooled_plane_comes_back_as_new_whatever_was_left_in_it() {
    use testbed::objects::{to_service, webhook};
    let mut urls = Vec::new();
    for _ in 0..2 {
        let plane = testbed::Plane::from_pool();
        assert!(
            plane.etcd_keys("shop").is_empty()
                && plane
                    .list("/apis/apiextensions.k8s.io/v1/customresourcedefinitions")
                    .is_empty()
        );
        testbed::scenes::orphaned_widgets(&plane, "shop", "acme.test", 1);
        plane.wedge(&["shop"]);
        plane.create(webhook("Validating", "dead", "*", to_service("gone/hook")));
        urls.push(plane.url.clone());
    }
    assert_eq!(urls[0], urls[1]);
}
