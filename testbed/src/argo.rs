//! Argo CD's real application controller. Without a repository to sync from, it still deletes what it tracks.

use std::process::Command;
use std::time::Duration;

use serde_json::{Value, json};

use crate::objects::{config_map, crd, held, object};
use crate::{Plane, Supervised, Worker, eventually, on_loopback_only, programs};

pub const NAMESPACE: &str = "argocd";
const REPO_SERVER: &str = "127.0.0.1:8081";

/// The controller serves its metrics on every address, so its tests run where only loopback exists.
pub fn isolated(test: impl FnOnce()) {
    programs::find("argocd");
    programs::redis();
    on_loopback_only(test);
}

pub fn install(plane: &Plane) {
    plane.namespace(NAMESPACE);
    for kind in ["Application", "AppProject"] {
        let mut definition = crd("argoproj.io", kind);
        definition["spec"]["versions"][0]["name"] = "v1alpha1".into();
        plane.create(definition);
    }
    let own = json!({"labels": {"app.kubernetes.io/part-of": "argocd"}});
    let anywhere =
        json!({"sourceRepos": ["*"], "destinations": [{"server": "*", "namespace": "*"}]});
    plane.create_all([
        object(
            "v1",
            "ConfigMap",
            "argocd/argocd-cm",
            json!({"metadata": own}),
        ),
        object(
            "v1",
            "Secret",
            "argocd/argocd-secret",
            json!({"metadata": own, "stringData": {"server.secretkey": "x"}}),
        ),
        object(
            "argoproj.io/v1alpha1",
            "AppProject",
            "argocd/default",
            json!({"spec": anywhere}),
        ),
    ]);
}

/// An Application, and the ConfigMap `apps/NAME` that it deployed. Returns their paths once the controller tracks it.
pub fn application(plane: &Plane, name: &str, childs_finalizers: &[&str]) -> [String; 2] {
    let mut child = held(config_map(&format!("apps/{name}")), childs_finalizers);
    child["metadata"]["annotations"] =
        json!({"argocd.argoproj.io/tracking-id": format!("{name}:/ConfigMap:apps/{name}")});
    let spec = json!({"project": "default", "source": {"repoURL": "https://127.0.0.1:1/none.git", "path": "."},
        "destination": {"server": "https://kubernetes.default.svc", "namespace": "apps"}});
    let application = object(
        "argoproj.io/v1alpha1",
        "Application",
        &format!("{NAMESPACE}/{name}"),
        json!({"spec": spec}),
    );
    let child = plane.create(child);
    let application = plane.create(held(
        application,
        &["resources-finalizer.argocd.argoproj.io"],
    ));
    eventually("Argo CD tracks what was deployed", || {
        plane.get(&application)["status"]["resources"][0]["name"] == name
    });
    [application, child]
}

/// Keeps the controller running for as long as `is_wanted` says.
pub fn run(plane: &Plane, mut is_wanted: impl FnMut() -> bool + Send + 'static) -> Worker {
    let folder = plane.folder.clone();
    std::fs::write(
        folder.join("argo.kubeconfig"),
        plane.kubeconfig("testbed").to_string(),
    )
    .unwrap();
    let mut redis = Command::new(programs::redis());
    let redis = Supervised::start(
        redis.args(["--bind", "127.0.0.1", "--save", ""]),
        &folder.join("redis.log"),
    );
    let mut controller = Command::new(programs::find("argocd"));
    controller
        .env("ARGOCD_BINARY_NAME", "argocd-application-controller")
        .env("ARGOCD_FAKE_IN_CLUSTER", "true");
    controller
        .env("KUBECONFIG", folder.join("argo.kubeconfig"))
        .env("HOME", &folder)
        .env("NO_PROXY", "*");
    controller.args(["--namespace", NAMESPACE, "--redis", "127.0.0.1:6379"]);
    controller.args(["--app-resync", "4", "--app-resync-jitter", "0"]);
    controller.args([
        "--repo-server",
        REPO_SERVER,
        "--self-heal-timeout-seconds",
        "1",
        "--commit-server",
        "127.0.0.1:1",
    ]);
    let mut processes = (None, redis);
    Worker::every(Duration::from_millis(200), move || {
        let (running, _redis) = &mut processes;
        let start = || Supervised::start(&controller, &folder.join("argo.log"));
        *running = is_wanted().then(|| running.take().unwrap_or_else(start));
    })
}

/// Argo CD's real repository server, and an Application that keeps this object in the cluster, from a git folder.
pub fn heal(plane: &Plane, name: &str, manifest: &Value) -> (Supervised, String) {
    let repository = plane.folder.join("repository");
    std::fs::create_dir(&repository).unwrap();
    std::fs::write(repository.join("it.json"), manifest.to_string()).unwrap();
    for words in [
        "init -q",
        "add .",
        "-c user.name=test -c user.email=test@example.com commit -qm it",
    ] {
        programs::output(
            Command::new("git")
                .args(words.split(' '))
                .current_dir(&repository)
                .env("GIT_CONFIG_GLOBAL", "/dev/null"),
        );
    }
    let mut server = Command::new(programs::find("argocd"));
    server
        .env("ARGOCD_BINARY_NAME", "argocd-repo-server")
        .env("ARGOCD_GPG_ENABLED", "false");
    server
        .env("HOME", &plane.folder)
        .env("TMPDIR", &plane.folder)
        .env("ARGOCD_ASK_PASS_SOCK", plane.folder.join("ask"));
    let server = Supervised::start(
        server.args(["--redis", "127.0.0.1:6379"]),
        &plane.folder.join("repo-server.log"),
    );
    eventually("the repository server listens", || {
        std::net::TcpStream::connect(REPO_SERVER).is_ok()
    });
    let spec = json!({"project": "default", "source": {"repoURL": format!("file://{}", repository.display()), "path": "."},
                      "destination": {"server": "https://kubernetes.default.svc"}, "syncPolicy": {"automated": {"selfHeal": true}}});
    (
        server,
        plane.create(object(
            "argoproj.io/v1alpha1",
            "Application",
            &format!("{NAMESPACE}/{name}"),
            json!({"spec": spec}),
        )),
    )
}
