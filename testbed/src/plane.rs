//! etcd, kube-apiserver and kube-controller-manager on loopback.

use std::fs;
use std::net::TcpListener;
use std::ops::Deref;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Mutex;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use crate::{Api, Supervised, eventually, programs};

/// One request by the program under test, from the API server's own audit log.
#[derive(Debug)]
pub struct Request {
    pub user: String,
    pub verb: String,
    pub path: String,
    pub query: String,
    /// The server took it as a dry run. A DELETE with a body is one only if the body says so.
    pub dry_run: bool,
    pub time: jiff::Timestamp,
}

impl Request {
    pub fn is_write(&self) -> bool {
        !self.is_read() && !self.dry_run
    }

    pub fn is_read(&self) -> bool {
        matches!(self.verb.as_str(), "get" | "list")
    }
}

pub struct Plane {
    api: Api,
    pub folder: PathBuf,
    /// In PEM. It serves the API server and the test's webhooks alike.
    pub certificate: String,
    etcd_url: String,
    pub controller_manager: Supervised,
    /// Dropped in this order.
    _processes: [Supervised; 3],
}

impl Deref for Plane {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.api
    }
}

/// Below the range that the kernel hands out, so that no outgoing connection takes it before its server does.
fn free_port() -> u16 {
    std::iter::repeat_with(|| fastrand::u16(10_000..30_000))
        .find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok())
        .unwrap()
}

impl Plane {
    pub fn start() -> Self {
        Self::with_flags(&[])
    }

    /// With more flags for the API server.
    pub fn with_flags(more: &[String]) -> Self {
        // Starting takes every core for a few seconds, so planes start one at a time.
        static STARTING: Mutex<()> = Mutex::new(());
        let [etcd, apiserver, manager] = ["etcd", "kube-apiserver", "kube-controller-manager"].map(programs::find);
        let _turn = STARTING.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
        let folder = tempfile::Builder::new().prefix("unwedge-plane-").tempdir().unwrap().keep();
        let janitor = Supervised::janitor(&folder);
        let file = |name: &str, content: &str| {
            fs::write(folder.join(name), content).unwrap();
            folder.join(name).display().to_string()
        };
        let start = |program: PathBuf, name: &str, flags: &[String]| {
            Supervised::start(
                Command::new(program).args(flags).env("NO_PROXY", "*"),
                &folder.join(format!("{name}.log")),
            )
        };
        let identity = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
        let certificate = identity.cert.pem();
        let (crt, key) = (file("tls.crt", &certificate), file("tls.key", &identity.signing_key.serialize_pem()));
        let public = file("sa.pub", &identity.signing_key.public_key_pem());
        let tokens = file(
            "tokens.csv",
            "testbed,testbed,1,system:masters\nadmin-token,admin,2,system:masters\nnobody-token,nobody,3\n",
        );
        let users = ["admin", "nobody"];
        let rules = json!([{"level": "Request", "users": users, "verbs": ["delete"]}, {"level": "Metadata", "users": users}, {"level": "None"}]);
        let policy = json!({"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "omitStages": ["RequestReceived", "ResponseStarted"], "rules": rules});
        let policy = file("audit-policy.json", &policy.to_string());

        let (etcd_url, peer_url, port) =
            (format!("http://127.0.0.1:{}", free_port()), format!("http://127.0.0.1:{}", free_port()), free_port());
        let mutating_policies = programs::kubernetes_minor() >= 34;
        let here = folder.display();
        let etcd = start(
            etcd,
            "etcd",
            &[
                format!("--data-dir={here}/etcd"),
                format!("--listen-client-urls={etcd_url}"),
                format!("--advertise-client-urls={etcd_url}"),
                format!("--listen-peer-urls={peer_url}"),
                format!("--initial-advertise-peer-urls={peer_url}"),
                format!("--initial-cluster=default={peer_url}"),
                "--unsafe-no-fsync".into(),
            ],
        );
        eventually("etcd listens", || std::net::TcpStream::connect(&etcd_url["http://".len()..]).is_ok());
        let apiserver = start(
            apiserver,
            "apiserver",
            &[
                more,
                &[
                    format!("--etcd-servers={etcd_url}"),
                    format!("--secure-port={port}"),
                    format!("--tls-cert-file={crt}"),
                    format!("--tls-private-key-file={key}"),
                    format!("--token-auth-file={tokens}"),
                    format!("--service-account-key-file={public}"),
                    format!("--service-account-signing-key-file={key}"),
                    format!("--audit-policy-file={policy}"),
                    format!("--audit-log-path={here}/audit.log"),
                    "--audit-log-maxsize=4000".into(),
                    "--service-account-issuer=https://127.0.0.1".into(),
                    "--authorization-mode=RBAC".into(),
                    "--bind-address=127.0.0.1".into(),
                    "--advertise-address=127.0.0.1".into(),
                    "--endpoint-reconciler-type=none".into(),
                    // Calls to a webhook's Service then stay on this machine.
                    "--service-cluster-ip-range=127.99.0.0/16".into(),
                    format!("--feature-gates={}", if mutating_policies { "MutatingAdmissionPolicy=true" } else { "" }),
                    format!(
                        "--runtime-config={}",
                        if mutating_policies { "admissionregistration.k8s.io/v1beta1=true" } else { "api/ga=true" }
                    ),
                ],
            ]
            .concat(),
        );
        let api = Api::new(&format!("https://127.0.0.1:{port}"), &identity);
        eventually(&format!("the API server is ready (logs in {here})"), || {
            api.call("GET", "/readyz", &Value::Null).0 == 200
        });
        let config = file("manager.kubeconfig", &kubeconfig(&api.url, &certificate, "testbed").to_string());
        let controller_manager = start(
            manager,
            "manager",
            &[
                format!("--kubeconfig={config}"),
                format!("--root-ca-file={crt}"),
                "--secure-port=0".into(),
                "--kube-api-qps=200".into(),
                "--kube-api-burst=400".into(),
                // It must survive being paused, and must not touch nodes that have no real kubelet.
                "--leader-elect-lease-duration=3600s".into(),
                "--leader-elect-renew-deadline=3000s".into(),
                "--controllers=*,-nodelifecycle".into(),
            ],
        );
        eventually("the controllers run", || api.exists("/api/v1/namespaces/default/serviceaccounts/default"));
        Self { api, folder, certificate, etcd_url, controller_manager, _processes: [apiserver, etcd, janitor] }
    }

    /// A kubeconfig whose only context is `testbed`. The tokens are `admin-token` and `nobody-token`.
    pub fn kubeconfig(&self, token: &str) -> Value {
        kubeconfig(&self.url, &self.certificate, token)
    }

    pub fn ca_bundle(&self) -> String {
        BASE64_STANDARD.encode(&self.certificate)
    }

    /// What `admin` and `nobody` have asked for, each under the name that they impersonated, if any.
    pub fn requests(&self) -> Vec<Request> {
        self.requests_naming("")
    }

    /// Those whose record holds this text. Parsing a shared plane's whole log is slow.
    pub fn requests_naming(&self, text: &str) -> Vec<Request> {
        // A request is logged just after its reply is sent.
        std::thread::sleep(std::time::Duration::from_millis(200));
        let log = fs::read_to_string(self.folder.join("audit.log")).unwrap_or_default();
        let request = |event: Value| {
            let text = |value: &Value| value.as_str().map(String::from);
            let uri = text(&event["requestURI"])?;
            let (path, query) = uri.split_once('?').unwrap_or((&uri, ""));
            let dry_run = match event.get("requestObject") {
                Some(options) => options["dryRun"][0] == "All",
                None => query.contains("dryRun=All"),
            };
            Some(Request {
                user: text(&event["impersonatedUser"]["username"]).or(text(&event["user"]["username"]))?,
                verb: text(&event["verb"])?,
                path: path.into(),
                query: query.into(),
                dry_run,
                time: text(&event["requestReceivedTimestamp"])?.parse().ok()?,
            })
        };
        log.lines()
            .filter(|line| line.contains(text))
            .filter_map(|line| request(serde_json::from_str(line).ok()?))
            .collect()
    }

    pub fn etcdctl(&self, arguments: &[&str]) -> String {
        programs::output(Command::new(programs::find("etcdctl")).args(["--endpoints", &self.etcd_url]).args(arguments))
    }

    /// Writes objects straight into etcd, which is many times quicker than creating them. Each comes with its type's folder.
    pub fn store(&self, objects: &[(&str, Value)]) {
        let put = |(folder, object): &(&str, Value)| {
            let [namespace, name] = ["namespace", "name"].map(|field| object["metadata"][field].as_str().unwrap());
            let key = BASE64_STANDARD.encode(format!("/registry/{folder}/{namespace}/{name}"));
            json!({"requestPut": {"key": key, "value": BASE64_STANDARD.encode(object.to_string())}})
        };
        for chunk in objects.chunks(100) {
            let transaction = json!({"success": chunk.iter().map(put).collect::<Vec<_>>()});
            let reply = self.agent.post(format!("{}/v3/kv/txn", self.etcd_url)).send(transaction.to_string()).unwrap();
            assert!(reply.status().is_success());
        }
    }

    /// The keys that etcd holds for a namespace and its objects.
    pub fn etcd_keys(&self, namespace: &str) -> Vec<String> {
        let keys = self.etcdctl(&["get", "/registry/", "--prefix", "--keys-only"]);
        let its =
            |key: &&str| key.contains(&format!("/{namespace}/")) || *key == format!("/registry/namespaces/{namespace}");
        keys.lines().filter(its).map(Into::into).collect()
    }
}

fn kubeconfig(url: &str, certificate: &str, token: &str) -> Value {
    json!({
        "apiVersion": "v1", "kind": "Config", "current-context": "testbed",
        "clusters": [{"name": "testbed", "cluster": {"server": url, "certificate-authority-data": BASE64_STANDARD.encode(certificate)}}],
        "users": [{"name": "user", "user": {"token": token}}],
        "contexts": [{"name": "testbed", "context": {"cluster": "testbed", "user": "user"}}],
    })
}
