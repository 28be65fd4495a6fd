//! etcd, kube-apiserver and kube-controller-manager on loopback.

use std::fs;
use std::net::TcpListener;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use crate::etcd::{Contents, Etcd};
use crate::{Api, Supervised, eventually, items, programs};

/// The cluster IP of the `kubernetes` Service.
pub(crate) const SERVICE_ADDRESS: &str = "127.99.0.1";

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
        matches!(self.verb.as_str(), "get" | "list" | "watch")
    }
}

/// One control plane. It ends when this is dropped.
pub struct Plane {
    api: Api,
    pub folder: PathBuf,
    /// In PEM. It serves the API server and the test's webhooks alike.
    pub certificate: String,
    etcd: Etcd,
    controller_manager: Mutex<Supervised>,
    /// What etcd held before any controller or test had run.
    pristine: Contents,
    pristine_groups: usize,
    /// How much of the audit log is from before the last reset.
    audited_before: AtomicUsize,
    apiserver_flags: Vec<String>,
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
        let [etcd, apiserver] = ["etcd", "kube-apiserver"].map(programs::find);
        let _turn = STARTING
            .lock()
            .unwrap_or_else(std::sync::PoisonError::into_inner);
        let folder = tempfile::Builder::new()
            .prefix("unwedge-plane-")
            .tempdir()
            .unwrap()
            .keep();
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
        let identity =
            rcgen::generate_simple_self_signed(["127.0.0.1".into(), SERVICE_ADDRESS.into()])
                .unwrap();
        let certificate = identity.cert.pem();
        let (crt, key) = (
            file("tls.crt", &certificate),
            file("tls.key", &identity.signing_key.serialize_pem()),
        );
        let public = file("sa.pub", &identity.signing_key.public_key_pem());
        let tokens = file(
            "tokens.csv",
            "testbed,testbed,1,system:masters\nadmin-token,admin,2,system:masters\nnobody-token,nobody,3\n",
        );
        let users = ["admin", "nobody"];
        let rules = json!([{"level": "Request", "users": users, "verbs": ["delete"]}, {"level": "Metadata", "users": users}, {"level": "None"}]);
        let policy = json!({"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "omitStages": ["RequestReceived", "ResponseStarted"], "rules": rules});
        let policy = file("audit-policy.json", &policy.to_string());

        let (etcd_url, peer_url, port) = (
            format!("http://127.0.0.1:{}", free_port()),
            format!("http://127.0.0.1:{}", free_port()),
            free_port(),
        );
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
        eventually("etcd listens", || {
            std::net::TcpStream::connect(&etcd_url["http://".len()..]).is_ok()
        });
        let apiserver_flags = [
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
                format!(
                    "--feature-gates={}",
                    if mutating_policies {
                        "MutatingAdmissionPolicy=true"
                    } else {
                        ""
                    }
                ),
                format!(
                    "--runtime-config={}",
                    if mutating_policies {
                        "admissionregistration.k8s.io/v1beta1=true"
                    } else {
                        "api/ga=true"
                    }
                ),
            ],
        ]
        .concat();
        let apiserver = start(apiserver, "apiserver", &apiserver_flags);
        let api = Api::new(&format!("https://127.0.0.1:{port}"), &identity);
        eventually(&format!("the API server is ready (logs in {here})"), || {
            api.call("GET", "/readyz", &Value::Null).0 == 200
        });
        file(
            "manager.kubeconfig",
            &kubeconfig(&api.url, &certificate, "testbed").to_string(),
        );
        let store = Etcd {
            url: etcd_url,
            agent: api.agent.clone(),
        };
        eventually("the API server has made its own Service", || {
            api.exists("/api/v1/namespaces/default/services/kubernetes")
        });
        let (pristine, pristine_groups) = (store.contents(), api_groups(&api));
        let controller_manager = Mutex::new(start_controllers(&api, &folder));
        Self {
            api,
            folder,
            certificate,
            etcd: store,
            controller_manager,
            pristine,
            pristine_groups,
            audited_before: AtomicUsize::new(0),
            apiserver_flags,
            _processes: [apiserver, etcd, janitor],
        }
    }

    /// Another API server on the same etcd. It ends when its process is dropped.
    pub fn second_api_server(&self) -> (Api, Supervised) {
        let port = free_port();
        let mut server = Command::new(programs::find("kube-apiserver"));
        // The last of two flags counts.
        server
            .args(&self.apiserver_flags)
            .args([format!("--secure-port={port}"), "--audit-log-path=-".into()])
            .env("NO_PROXY", "*");
        let process = Supervised::start(&server, &self.folder.join("apiserver-2.log"));
        let mut api = self.api.clone();
        api.url = format!("https://127.0.0.1:{port}");
        eventually("the second API server is ready", || {
            api.call("GET", "/readyz", &Value::Null).0 == 200
        });
        if programs::kubernetes_minor() < 26 {
            return (api, process);
        }
        // From 1.26 on, a server's identity comes from its host's name, so these two share a Lease. On two hosts each would have one.
        let identity = json!({"labels": {"apiserver.kubernetes.io/identity": "kube-apiserver"}});
        let spec = json!({"holderIdentity": "second", "leaseDurationSeconds": 3600, "renewTime": format!("{:.6}", jiff::Timestamp::now())});
        self.create(crate::objects::object(
            "coordination.k8s.io/v1",
            "Lease",
            "kube-system/apiserver-second",
            json!({"metadata": identity, "spec": spec}),
        ));
        (api, process)
    }

    /// Makes it as it was at the start, for a fraction of the processor time. No finalizer or webhook can hinder this.
    /// Its controllers must have been stopped.
    pub(crate) fn reset(&self) {
        eventually("the API server has forgotten the last test", || {
            !self.etcd.restore(&self.pristine) && api_groups(self) == self.pristine_groups
        });
        // New controllers remember no namespace's back-off, and watch no type that has gone.
        *self.controller_manager.lock().unwrap() = start_controllers(&self.api, &self.folder);
        self.audited_before
            .store(self.audit_log().len(), Ordering::Relaxed);
    }

    pub(crate) fn stop_controllers(&self) {
        self.controller_manager.lock().unwrap().stop();
    }

    /// Sends kube-controller-manager a signal, such as `STOP`.
    pub fn signal_controllers(&self, name: &str) {
        self.controller_manager.lock().unwrap().signal(name);
    }

    fn audit_log(&self) -> String {
        fs::read_to_string(self.folder.join("audit.log")).unwrap_or_default()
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
        let log = self
            .audit_log()
            .split_off(self.audited_before.load(Ordering::Relaxed));
        let request = |event: Value| {
            let text = |value: &Value| value.as_str().map(String::from);
            let uri = text(&event["requestURI"])?;
            let (path, query) = uri.split_once('?').unwrap_or((&uri, ""));
            let dry_run = match event.get("requestObject") {
                Some(options) => options["dryRun"][0] == "All",
                None => query.contains("dryRun=All"),
            };
            Some(Request {
                user: text(&event["impersonatedUser"]["username"])
                    .or(text(&event["user"]["username"]))?,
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
        programs::output(
            Command::new(programs::find("etcdctl"))
                .args(["--endpoints", &self.etcd.url])
                .args(arguments),
        )
    }

    /// Writes objects straight into etcd, which is many times quicker than creating them. Each comes with its type's folder.
    pub fn store(&self, objects: &[(&str, Value)]) {
        let mut changes = Vec::new();
        for (folder, object) in objects {
            let [namespace, name] =
                ["namespace", "name"].map(|field| object["metadata"][field].as_str().unwrap());
            changes.push((
                format!("/registry/{folder}/{namespace}/{name}"),
                Some(object.to_string().into_bytes()),
            ));
        }
        self.etcd.change(&changes);
    }

    /// The keys that etcd holds for a namespace and its objects.
    pub fn etcd_keys(&self, namespace: &str) -> Vec<String> {
        let mut keys = self.etcd.keys();
        keys.retain(|key| {
            key.contains(&format!("/{namespace}/"))
                || *key == format!("/registry/namespaces/{namespace}")
        });
        keys
    }
}

fn api_groups(api: &Api) -> usize {
    items(&api.get("/apis")["groups"]).len()
}

fn start_controllers(api: &Api, folder: &Path) -> Supervised {
    let here = folder.display();
    let mut command = Command::new(programs::find("kube-controller-manager"));
    command.env("NO_PROXY", "*").args([
        &format!("--kubeconfig={here}/manager.kubeconfig"),
        &format!("--root-ca-file={here}/tls.crt"),
        "--secure-port=0",
        "--kube-api-qps=200",
        "--kube-api-burst=400",
        // It must survive being paused, and must not touch nodes that have no real kubelet.
        "--leader-elect-lease-duration=3600s",
        "--leader-elect-renew-deadline=3000s",
        "--controllers=*,-nodelifecycle",
    ]);
    let manager = Supervised::start(&command, &folder.join("manager.log"));
    eventually("the controllers run", || {
        api.exists("/api/v1/namespaces/default/serviceaccounts/default")
    });
    manager
}

fn kubeconfig(url: &str, certificate: &str, token: &str) -> Value {
    json!({
        "apiVersion": "v1", "kind": "Config", "current-context": "testbed",
        "clusters": [{"name": "testbed", "cluster": {"server": url, "certificate-authority-data": BASE64_STANDARD.encode(certificate)}}],
        "users": [{"name": "user", "user": {"token": token}}],
        "contexts": [{"name": "testbed", "context": {"cluster": "testbed", "user": "user"}}],
    })
}
