//! A leak is followed to its end with each cloud's real CLI, where only loopback exists. moto answers `aws`, and small
//! mocks answer `gcloud` and `az`, so this proves the CLIs and not the clouds.

mod aws;
mod azure;
mod google;

use std::collections::BTreeMap;
use std::path::PathBuf;

use testbed::programs;
use testbed::server::{Reply, Server};

use crate::harness::*;

fn reply(status: u16, body: Value) -> Reply {
    Reply::Send(
        status,
        "Content-Type: application/json\r\n".into(),
        body.to_string().into(),
    )
}

/// A user with one cloud's CLI, and the variables that point it at a stand-in.
struct Console<'a> {
    user: User<'a>,
    cli: PathBuf,
    variables: BTreeMap<&'static str, String>,
}

impl Console<'_> {
    #[track_caller]
    fn shell(&self, line: &str, code: i32) -> Run {
        let line = format!(
            "PATH=\"{}:$PATH\"; {line}",
            self.cli.with_file_name("").display()
        );
        Started::of(
            self.user
                .tool("sh")
                .args(["-ec", &line])
                .envs(&self.variables),
        )
        .ends(code)
    }

    /// The open leaks with what a check says of each.
    #[track_caller]
    fn check(&self) -> Vec<Value> {
        items(
            &self
                .shell("unwedge log leaks --check --request-timeout 2m -o json", 0)
                .json["leaks"],
        )
    }

    /// Fails unless the check says this of every leak.
    #[track_caller]
    fn expect(&self, number: usize, check: &str) -> Vec<Value> {
        let leaks = self.check();
        assert!(
            leaks.len() == number && leaks.iter().all(|leak| leak["check"] == check),
            "{leaks:#?}"
        );
        leaks
    }

    /// Runs the commands that the leaks come with.
    fn delete(&self, leaks: &[Value]) {
        for command in leaks.iter().flat_map(|leak| items(&leak["delete"])) {
            self.shell(&text(&command), 0);
        }
    }
}

fn balancer(address: Value) -> Value {
    let service = held(
        testbed::cloud::balanced_service("shop/front"),
        &["service.kubernetes.io/load-balancer-cleanup"],
    );
    with(
        service,
        json!({"status": {"loadBalancer": {"ingress": [address]}}}),
    )
}

fn disk(name: &str, driver: &str, handle: &str) -> Value {
    let disk = with(
        volume(name, "Delete"),
        json!({"spec": {"csi": {"driver": driver, "volumeHandle": handle}}}),
    );
    held(
        disk,
        &["external-provisioner.volume.kubernetes.io/finalizer"],
    )
}

/// An operator's object that stands for the thing with this full name.
fn provisioned(name: &str, id: &str) -> Value {
    with(
        widget("acme.test", &format!("shop/{name}")),
        json!({"status": {"id": id}}),
    )
}

/// Skips the cleanups of these objects, on a cluster with one node.
fn leave_behind<'a>(plane: &'a Plane, provider_id: &str, objects: Vec<Value>) -> User<'a> {
    plane.create(object(
        "v1",
        "Node",
        "worker",
        json!({"spec": {"providerID": provider_id}}),
    ));
    plane.namespace("shop");
    plane.create(crd("acme.test", "Widget"));
    for object in objects {
        let path = plane.create(object.clone());
        if object["status"]["loadBalancer"].is_object() {
            plane.set_status(&path, object["status"].clone());
        }
        plane.delete(&path);
    }
    let user = User::admin(plane);
    user.run("fix -A --yes --allow all", 0);
    user
}
