//! A real node: kubelet, kube-scheduler, containerd and runc. It takes root, and runs only inside `sandboxed`.

pub mod csi;
mod images;
mod network;
mod sandbox;

use std::fs;
use std::ops::Deref;
use std::path::Path;
use std::process::Command;
use std::sync::Mutex;

pub use images::{BUSYBOX, import_program};
pub use sandbox::sandboxed;
use serde_json::{Value, json};

use self::network::Network;
use crate::plane::SERVICE_ADDRESS;
use crate::{Plane, Supervised, eventually, items, programs};

pub const NODE: &str = "real";
const SOCKET: &str = "/run/containerd/containerd.sock";

/// A control plane with one real node.
pub struct Node {
    plane: Plane,
    network: Network,
    kubelet: Mutex<Option<Supervised>>,
    _processes: [Supervised; 2],
}

impl Deref for Node {
    type Target = Plane;

    fn deref(&self) -> &Plane {
        &self.plane
    }
}

/// The spec of a pod that runs a script, with a claim at `/data`.
pub fn shell(script: &str, claim: Option<&str>) -> Value {
    let mut spec = crate::objects::pod_spec("", claim);
    let mounts = Vec::from_iter(claim.map(|_| json!({"name": "data", "mountPath": "/data"})));
    spec["containers"] = json!([{"name": "main", "image": BUSYBOX, "command": ["sh", "-c", script], "volumeMounts": mounts}]);
    spec
}

/// Whether any process has this in its command line, whatever the API says.
pub fn runs(mark: &str) -> bool {
    let mut processes = fs::read_dir("/proc").unwrap().flatten();
    processes.any(|process| {
        fs::read_to_string(process.path().join("cmdline")).is_ok_and(|line| line.contains(mark))
    })
}

/// A user namespace has no cgroup of its own to write to, and may not lower a score or load a profile.
fn runtime_settings() -> String {
    format!(
        r#"version = 2
disabled_plugins = ["io.containerd.internal.v1.opt", "io.containerd.snapshotter.v1.aufs"]
[plugins."io.containerd.grpc.v1.cri"]
restrict_oom_score_adj = true
disable_apparmor = true
disable_cgroup = true
sandbox_image = "{BUSYBOX}"
cni.bin_dir = "{0}"
cni.conf_dir = "{0}"
"#,
        network::FOLDER
    )
}

fn kubelet_settings() -> Value {
    json!({
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "containerRuntimeEndpoint": format!("unix://{SOCKET}"),
        "address": "127.0.0.1",
        "healthzPort": 0,
        "authentication": {"webhook": {"enabled": false}, "anonymous": {"enabled": true}},
        "authorization": {"mode": "AlwaysAllow"},
        "volumePluginDir": "/var/lib/volume-plugins",
        "resolvConf": "",
        // The rest keeps it from managing what is the machine's.
        "featureGates": {"KubeletInUserNamespace": true},
        "cgroupDriver": "cgroupfs",
        "cgroupsPerQOS": false,
        "enforceNodeAllocatable": [],
        "evictionHard": {"nodefs.available": "0%"},
        "failCgroupV1": false,
        "failSwapOn": false,
        "imageGCHighThresholdPercent": 100,
        "localStorageCapacityIsolation": false,
        "makeIPTablesUtilChains": false,
        "oomScoreAdj": 0,
    })
}

fn start(plane: &Plane, program: &Path, flags: &[&str]) -> Supervised {
    let log = plane
        .folder
        .join(program.file_name().unwrap())
        .with_extension("log");
    Supervised::start(Command::new(program).args(flags), &log)
}

impl Node {
    pub fn start() -> Self {
        let plane = Plane::with_flags(&["--kubelet-preferred-address-types=InternalIP".into()]);
        let network = Network::start();
        network.route(
            &format!("{SERVICE_ADDRESS}:443"),
            plane.url.trim_start_matches("https://"),
        );
        fs::write("/run/containerd.toml", runtime_settings()).unwrap();
        fs::write("/run/kubelet.json", kubelet_settings().to_string()).unwrap();
        fs::write("/run/kubeconfig", plane.kubeconfig("testbed").to_string()).unwrap();
        let runtime = start(
            &plane,
            Path::new("containerd"),
            &["--config=/run/containerd.toml"],
        );
        let flags = [
            "--kubeconfig=/run/kubeconfig",
            "--secure-port=0",
            "--leader-elect=false",
        ];
        let scheduler = start(&plane, &programs::find("kube-scheduler"), &flags);
        eventually("containerd listens", || Path::new(SOCKET).exists());
        images::import_busybox();
        let node = Self {
            plane,
            network,
            kubelet: Mutex::default(),
            _processes: [runtime, scheduler],
        };
        node.start_kubelet();

        // A kubelet takes no loopback address by itself. These two are the work of a cloud's controller.
        let path = format!("/api/v1/nodes/{NODE}");
        eventually("the kubelet has registered", || node.exists(&path));
        node.set_status(
            &path,
            json!({"addresses": [{"type": "InternalIP", "address": "127.0.0.1"}]}),
        );
        node.patch(&path, json!({"spec": {"taints": null}}));
        eventually("the node is ready", || {
            let conditions = items(&node.get(&path)["status"]["conditions"]);
            conditions
                .iter()
                .any(|condition| condition["type"] == "Ready" && condition["status"] == "True")
        });
        node
    }

    pub fn start_kubelet(&self) {
        let flags = [
            "--config=/run/kubelet.json",
            "--kubeconfig=/run/kubeconfig",
            "--cloud-provider=external",
        ];
        *self.kubelet.lock().unwrap() = Some(start(self, &programs::find("kubelet"), &flags));
    }

    /// The containers run on.
    pub fn kill_kubelet(&self) {
        self.kubelet.lock().unwrap().take();
    }

    /// Lets the pods that start from now on reach a server on loopback, at its own address.
    pub fn expose(&self, address: &str) {
        self.network.route(address, address);
    }

    /// Makes the network plugin fail with this error to tear down the sandbox of any pod of this name.
    pub fn break_sandbox(&self, pod: &str, error: &str) {
        fs::write(Path::new(network::FOLDER).join("broken").join(pod), error).unwrap();
    }

    /// Waits until a namespace has this many pods, and all are running.
    pub fn await_pods(&self, namespace: &str, count: usize) {
        eventually(&format!("the pods of {namespace} run"), || {
            let pods = self.list(&format!("/api/v1/namespaces/{namespace}/pods"));
            pods.len() == count && pods.iter().all(|pod| pod["status"]["phase"] == "Running")
        });
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        // The logs end with the sandbox.
        if std::thread::panicking() {
            let log = fs::read_to_string(self.folder.join("kubelet.log")).unwrap_or_default();
            let errors: Vec<&str> = log
                .lines()
                .rev()
                .filter(|line| line.starts_with('E'))
                .take(8)
                .collect();
            eprintln!("The kubelet's last errors:\n{}", errors.join("\n"));
        }
    }
}
