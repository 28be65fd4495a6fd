//! The real kubectl and unwedge, on the same kubeconfigs, flags and environments.

/// Makes a test of each `name => expression`, in which `rig` is a new `Rig` on this plane.
macro_rules! comparisons {
    ($rig:ident on $plane:expr; $($name:ident => $body:expr;)*) => {$(
        #[test]
        fn $name() {
            let $rig = super::Rig::new($plane);
            $body;
        }
    )*};
}

mod certificates;
mod credentials;
mod files;
mod oidc;
mod plugins;
mod proxies;

use std::collections::BTreeSet;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use std::sync::{Arc, Mutex};

use Outcome::{Admin, Fails, Nobody};
use testbed::relay::Relay;
use testbed::server::{Incoming, Server};
use testbed::{programs, proxy};

use crate::harness::*;

/// Who the server takes both programs for.
#[derive(Debug, PartialEq)]
enum Outcome {
    Admin,
    Nobody,
    /// With these words in our error.
    Fails(&'static str),
}

/// Both programs, and a front to the real server that notes who they say they are.
struct Rig<'a> {
    plane: &'a Plane,
    user: User<'a>,
    front: Server,
    plain_front: Server,
    relay: Relay,
    seen: Arc<Mutex<BTreeSet<String>>>,
}

impl<'a> Rig<'a> {
    fn new(plane: &'a Plane) -> Self {
        let seen = Arc::new(Mutex::new(BTreeSet::new()));
        let (api, record) = ((**plane).clone(), seen.clone());
        let pass_on = move |mut request: Incoming| {
            let is_telling =
                |name: &str| name == "authorization" || name.starts_with("impersonate-");
            let telling = request.headers.extract_if(.., |(name, _)| is_telling(name));
            record
                .lock()
                .unwrap()
                .extend(telling.map(|(name, value)| format!("{name}: {value}")));
            request
                .headers
                .push(("authorization".into(), "Bearer testbed".into()));
            request.path = request
                .path
                .find("/api")
                .map_or(request.path.clone(), |at| request.path[at..].into());
            proxy::forward(&api, &request)
        };
        let user = User::admin(plane);
        user.write("ca.crt", &plane.certificate);
        Self {
            plane,
            user,
            front: Server::tls(plane, pass_on.clone()),
            plain_front: Server::plain(pass_on),
            relay: Relay::start(),
            seen,
        }
    }

    /// `setup` may have a `cluster`, `user`, `context` and `env`, and `flags`.
    fn prepare(&self, server: &str, setup: &Value) {
        let mut config = self.plane.kubeconfig("admin-token");
        config["clusters"][0]["cluster"]["server"] = server.into();
        for part in ["cluster", "context"]
            .into_iter()
            .filter(|part| setup[part].is_object())
        {
            json_patch::merge(&mut config[format!("{part}s")][0][part], &setup[part]);
        }
        setup
            .get("user")
            .inspect(|user| config["users"][0]["user"] = (*user).clone());
        self.user.write("kubeconfig", &config.to_string());
    }

    /// The run, and all that the front and the proxy saw of it.
    fn run(&self, mut command: Command, setup: &Value) -> (Run, Vec<String>) {
        command.args(text(&setup["flags"]).split_whitespace());
        command.envs(
            setup["env"]
                .as_object()
                .into_iter()
                .flatten()
                .map(|(name, value)| (name, text(value))),
        );
        let run = Started::of(&mut command).wait();
        let mut seen = std::mem::take(&mut *self.seen.lock().unwrap());
        seen.extend(self.relay.seen.lock().unwrap().drain(..));
        (run, Vec::from_iter(seen))
    }

    fn kubectl(&self, setup: &Value) -> (Run, Vec<String>) {
        let mut command = self.user.tool(programs::find("kubectl"));
        command.args(["get", "--raw", "/api/v1/namespaces/default"]);
        self.run(command, setup)
    }

    fn unwedge(&self, setup: &Value) -> (Run, Vec<String>) {
        self.run(self.user.command("scan -l like-kubectl=none"), setup)
    }

    /// Returns what both were seen to send.
    #[track_caller]
    fn agree(&self, setup: &Value, expected: &Outcome) -> Vec<String> {
        let ((theirs, they_sent), (ours, we_sent)) = (self.kubectl(setup), self.unwedge(setup));
        let is_as_expected = match expected {
            Admin => (theirs.code, ours.code) == (0, 0),
            Nobody => theirs.stderr.contains("Forbidden") && ours.code == 4,
            Fails(words) => {
                theirs.code != 0
                    && !theirs.stderr.contains("Forbidden")
                    && ours.code == 1
                    && ours.stderr.contains(words)
                    && ours.stderr.contains("hint: ")
            }
        };
        assert!(
            is_as_expected,
            "{setup} is not {expected:?}\nkubectl: {theirs}\nunwedge: {ours}"
        );
        assert_eq!(we_sent, they_sent, "{setup}");
        we_sent
    }

    #[track_caller]
    fn both(&self, setup: Value, expected: Outcome) -> Vec<String> {
        self.prepare(&self.plane.url, &setup);
        self.agree(&setup, &expected)
    }

    #[track_caller]
    fn both_send(&self, setup: Value, expected: &[&str]) {
        self.prepare(&self.front.url, &setup);
        assert_eq!(self.agree(&setup, &Admin), expected, "{setup}");
    }

    fn plugin(&self, name: &str, before: &str, status: Value) -> Value {
        let version = "client.authentication.k8s.io/v1beta1";
        let reply = json!({"apiVersion": version, "kind": "ExecCredential", "status": status});
        self.user.write(
            name,
            &format!("#!/bin/sh\n{before}\ncat <<'END'\n{reply}\nEND\n"),
        );
        std::fs::set_permissions(self.user.file(name), PermissionsExt::from_mode(0o755)).unwrap();
        json!({"apiVersion": version, "command": format!("./{name}"), "args": null, "env": null})
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.user.file(name)).unwrap()
    }
}
