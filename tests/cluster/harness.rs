//! Runs the program as a user of its own, so that the API server's audit log shows what each test did.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::{LazyLock, Mutex};

pub use serde_json::{Value, json};
pub use testbed::objects::*;
use testbed::server::{Incoming, Reply, Server};
use testbed::{Api, Worker, proxy};
pub use testbed::{Plane, Request, eventually, items, scenes, shared};

/// `UNWEDGE_TEST_PROGRAM` names an installed copy to test instead.
pub fn program() -> PathBuf {
    std::env::var_os("UNWEDGE_TEST_PROGRAM")
        .map_or(env!("CARGO_BIN_EXE_unwedge").into(), PathBuf::from)
}

pub fn ns(name: &str) -> String {
    format!("/api/v1/namespaces/{name}")
}

#[track_caller]
pub fn assert_gone(plane: &Plane, namespace: &str) {
    assert_eq!(plane.etcd_keys(namespace), [""; 0]);
}

pub struct User<'a> {
    plane: &'a Plane,
    pub name: String,
    pub home: tempfile::TempDir,
    is_bare: bool,
}

impl<'a> User<'a> {
    pub fn admin(plane: &'a Plane) -> Self {
        Self::new(plane, &["system:masters"])
    }

    /// An administrator who allows nothing but what each line says.
    pub fn bare(plane: &'a Plane) -> Self {
        let mut user = Self::admin(plane);
        user.is_bare = true;
        user
    }

    /// A user who holds these ClusterRoles and nothing else.
    pub fn with_roles(plane: &'a Plane, roles: &[&str]) -> Self {
        let user = Self::new(plane, &["system:authenticated"]);
        for role in roles {
            plane.create(binding(
                &format!("{}-{role}", user.name),
                role,
                json!({"kind": "User", "name": user.name}),
            ));
        }
        // The authorizer learns of bindings from a watch, in their order. This last one allows nothing that matters.
        let marker = format!("{}-marker", user.name);
        plane.create(object(
            RBAC,
            "ClusterRole",
            &marker,
            json!({"rules": [{"nonResourceURLs": ["/marker"], "verbs": ["get"]}]}),
        ));
        plane.create(binding(
            &marker,
            &marker,
            json!({"kind": "User", "name": user.name}),
        ));
        let review = json!({"spec": {"user": user.name, "nonResourceAttributes": {"path": "/marker", "verb": "get"}}});
        eventually("the authorizer knows the bindings", || {
            plane.must(
                "POST",
                "/apis/authorization.k8s.io/v1/subjectaccessreviews",
                &review,
            )["status"]["allowed"]
                == true
        });
        user
    }

    fn new(plane: &'a Plane, groups: &[&str]) -> Self {
        let user = Self {
            plane,
            name: format!("user-{:x}", fastrand::u64(..)),
            home: tempfile::tempdir().unwrap(),
            is_bare: false,
        };
        let mut config = plane.kubeconfig("admin-token");
        config["users"][0]["user"] =
            json!({"token": "admin-token", "as": user.name, "as-groups": groups});
        user.write("kubeconfig", &config.to_string());
        user
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.home.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.file(name).parent().unwrap()).unwrap();
        fs::write(self.file(name), text).unwrap();
    }

    /// Any program, with this user's home and kubeconfig, and with unwedge on its PATH.
    pub fn tool(&self, path: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(path);
        command
            .env_clear()
            .current_dir(self.home.path())
            .stdin(Stdio::null());
        command.env(
            "PATH",
            format!("{}:/usr/bin:/bin", program().parent().unwrap().display()),
        );
        command
            .env("HOME", self.home.path())
            .env("KUBECONFIG", self.file("kubeconfig"));
        command
    }

    /// Deletions in tests are seconds old, so there is no grace period unless one is given. Their finalizers are made up,
    /// so their cleanups are unknown, and a writing command may skip those unless the user `is_bare`.
    pub fn command(&self, line: &str) -> Command {
        let mut command = self.tool(program());
        command.args(shlex::split(line).unwrap());
        let judges = ["scan", "explain", "fix", "teardown", "empty", "audit"]
            .iter()
            .any(|verb| line.starts_with(verb));
        if judges && !line.contains("--grace") {
            command.args(["--grace", "0s"]);
        }
        let writes = ["fix", "teardown", "empty"]
            .iter()
            .any(|verb| line.starts_with(verb));
        if writes && !line.contains("--timeout") {
            command.args(["--timeout", "150s"]);
        }
        if writes && !self.is_bare {
            command.args(["--allow", "unknown-leaks"]);
        }
        command
    }

    /// Starts a run that prints JSON.
    pub fn spawn(&self, line: &str) -> Started {
        Started::of(self.command(line).args(["-o", "json"]))
    }

    #[track_caller]
    pub fn run(&self, line: &str, code: i32) -> Run {
        self.spawn(line).ends(code)
    }

    /// A run that prints whatever the line asks for.
    #[track_caller]
    pub fn text(&self, line: &str, code: i32) -> Run {
        Started::of(&mut self.command(line)).ends(code)
    }

    /// Runs a suggested command in a shell, as it was printed.
    #[track_caller]
    pub fn obey(&self, command: &Value, code: i32) -> Run {
        assert!(command.is_string(), "nothing was suggested");
        self.shell(&text(command)).ends(code)
    }

    /// A line for a shell that finds kubectl and Helm.
    pub fn shell(&self, line: &str) -> Started {
        let [kubectl, helm] =
            ["kubectl", "helm"].map(|name| testbed::programs::find(name).with_file_name(""));
        let line = format!(
            "PATH=\"$PATH:{}:{}\"; {line}",
            kubectl.display(),
            helm.display()
        );
        Started::of(self.tool("sh").args(["-c", &line]))
    }

    /// `fix --yes` stops without waiting out its timeout, and names this. Its next command then ends the namespace, or
    /// makes it so that `fix` does. Returns the first run.
    #[track_caller]
    pub fn follow_advice(&self, namespace: &str, named: &str) -> Run {
        let fix = self.run(&format!("fix {namespace} --yes"), 3);
        assert!(
            !fix.mentions(named).stdout.contains("--timeout passed"),
            "{fix}"
        );
        self.obey(&fix.json["next"], 0);
        self.run(&format!("fix {namespace} --yes"), 0);
        assert_gone(self.plane, namespace);
        fix
    }

    /// Copies a Terraform example into this user's home, with the values of its root's variables, and initialises it.
    pub fn copy_example(&self, name: &str, variables: Value) {
        let from = format!("{}/examples/terraform/{name}", env!("CARGO_MANIFEST_DIR"));
        for file in ["main.tf", "module/main.tf"] {
            self.write(
                &format!("example/{file}"),
                &fs::read_to_string(format!("{from}/{file}")).unwrap(),
            );
        }
        self.write("example/terraform.tfvars.json", &variables.to_string());
        self.write("plain", &self.plane.kubeconfig("admin-token").to_string());
        self.tofu("init", 0);
    }

    /// Takes the state over, as a later job on another machine does. The other's home is then removed.
    pub fn take_state_of(&self, other: Self) {
        let state = fs::read_to_string(other.file("example/terraform.tfstate")).unwrap();
        assert!(!state.contains(other.file("plain").to_str().unwrap()));
        self.write("example/terraform.tfstate", &state);
    }

    /// The real `tofu`, in the example's root.
    pub fn tofu_command(&self, line: &str) -> Command {
        let program = testbed::programs::find("tofu");
        let plugins = program.parent().unwrap().with_file_name("plugins");
        let offline = (line == "init" && plugins.exists())
            .then(|| format!("-plugin-dir={}", plugins.display()));
        let mut command = self.tool(program);
        command
            .current_dir(self.file("example"))
            .args(line.split(' '))
            .args(offline);
        command
            .env_remove("KUBECONFIG")
            .env("KUBE_CONFIG_PATH", self.file("plain"))
            .env("TF_CLI_ARGS", "-no-color");
        command
    }

    #[track_caller]
    pub fn tofu(&self, line: &str, code: i32) -> Run {
        Started::of(&mut self.tofu_command(line)).ends(code)
    }

    pub fn requests(&self) -> Vec<Request> {
        self.plane
            .requests_naming(&self.name)
            .into_iter()
            .filter(|request| request.user == self.name)
            .collect()
    }

    /// What the API server was asked to change, dry runs aside.
    pub fn writes(&self) -> Vec<Request> {
        let writes: Vec<Request> = self
            .requests()
            .into_iter()
            .filter(Request::is_write)
            .collect();
        assert!(
            writes
                .iter()
                .all(|write| write.query == "fieldManager=unwedge"),
            "{writes:#?}"
        );
        writes
    }

    #[track_caller]
    pub fn assert_wrote_nothing(&self) {
        assert!(
            !self.requests().is_empty(),
            "the server's audit log does not show this user at all"
        );
        assert!(self.writes().is_empty(), "{:#?}", self.writes());
    }

    pub fn log_path(&self) -> PathBuf {
        self.file(".local/state/unwedge/audit.jsonl")
    }

    pub fn log(&self) -> Vec<Value> {
        fs::read_to_string(self.log_path())
            .unwrap_or_default()
            .lines()
            .filter_map(|line| serde_json::from_str(line).ok())
            .collect()
    }
}

impl Drop for User<'_> {
    fn drop(&mut self) {
        let is_temporary =
            |record: &Value| ["exempt", "revive"].contains(&&*text(&record["action"]));
        assert!(
            std::thread::panicking()
                || !testbed::is_shared(self.plane)
                || !self.log().iter().any(is_temporary),
            "other tests' runs would take this test's temporary change back; give it Plane::from_pool()"
        );
    }
}

pub struct Started(Child, [tempfile::NamedTempFile; 2]);

impl Started {
    pub fn of(command: &mut Command) -> Self {
        let files = [(); 2].map(|()| tempfile::NamedTempFile::new().unwrap());
        Self(
            command
                .stdout(files[0].reopen().unwrap())
                .stderr(files[1].reopen().unwrap())
                .spawn()
                .unwrap(),
            files,
        )
    }

    pub fn stderr(&self) -> String {
        fs::read_to_string(self.1[1].path()).unwrap()
    }

    #[track_caller]
    pub fn says(&mut self, text: &str) {
        eventually(&format!("the run says {text}"), || {
            let ended = self.0.try_wait().unwrap().is_some();
            assert!(
                !ended || self.stderr().contains(text),
                "ended without saying {text}:\n{}",
                self.stderr()
            );
            self.stderr().contains(text)
        });
    }

    pub fn id(&self) -> u32 {
        self.0.id()
    }

    pub fn signal(&self, name: &str) {
        Command::new("sh")
            .args(["-c", &format!("kill -s {name} {}", self.0.id())])
            .status()
            .unwrap();
    }

    pub fn wait(mut self) -> Run {
        let code = self.0.wait().unwrap().code().unwrap_or(-1);
        let stdout = fs::read_to_string(self.1[0].path()).unwrap();
        let json: Value = serde_json::from_str(&stdout).unwrap_or_default();
        let reports = match json["schema"].as_str() {
            Some("unwedge/v1") => vec![json.clone()],
            Some("unwedge-fleet/v1") => items(&json["reports"]),
            _ => Vec::new(),
        };
        for report in &reports {
            static SCHEMA: LazyLock<jsonschema::Validator> = LazyLock::new(|| {
                jsonschema::validator_for(
                    &serde_json::from_str(include_str!("../../docs/report.schema.json")).unwrap(),
                )
                .unwrap()
            });
            SCHEMA.validate(report).unwrap();
            assert_eq!(json["exitCode"], code);
            assert_commands_parse(report);
        }
        Run {
            code,
            json,
            stdout,
            stderr: self.stderr(),
        }
    }

    #[track_caller]
    pub fn ends(self, code: i32) -> Run {
        let run = self.wait();
        assert_eq!(run.code, code, "{run}");
        run
    }
}

/// Every command that a report suggests, also in an error's hint or in a sentence.
fn commands_in(report: &Value) -> Vec<String> {
    let mut commands = vec![text(&report["next"])];
    let mut prose = [items(&report["notes"]), vec![report["error"].clone()]].concat();
    for finding in items(&report["findings"]) {
        commands.push(text(&finding["command"]));
        prose.extend(items(&finding["evidence"]));
    }
    commands.extend(
        prose
            .iter()
            .filter_map(|line| Some(text(line).split_once("run: ")?.1.to_owned())),
    );
    commands.retain(|command| !command.is_empty());
    commands
}

/// Whatever a report tells its reader to run must name a cluster, and be a command line that its program takes.
fn assert_commands_parse(report: &Value) {
    // Only a real shell reads the `$'...'` of a name that holds control characters.
    for line in commands_in(report)
        .iter()
        .filter(|line| !line.contains("$'"))
    {
        for words in shlex::split(line).unwrap().split(|word| word == "&&") {
            let places = [
                "--context",
                "--cluster",
                "--server",
                "--in-cluster",
                "--kube-context",
                "--kube-apiserver",
            ];
            assert!(
                words
                    .iter()
                    .any(|word| places.iter().any(|flag| word.starts_with(flag))),
                "{line}"
            );
            let words = Vec::from_iter(
                words
                    .iter()
                    .skip_while(|word| *word == "env" || word.contains('=')),
            );
            if let Some(position) = words.iter().take(2).position(|word| *word == "unwedge") {
                let parsed = unwedge::cli::definition().try_get_matches_from(&words[position..]);
                assert!(parsed.is_ok(), "{line}: {parsed:?}");
            } else {
                assert_flags_exist(&words);
            }
        }
    }
}

/// kubectl and Helm parse their flags before they heed `--help`. Each is started once for each set of flags.
fn assert_flags_exist(words: &[&String]) {
    static TRIED: Mutex<BTreeSet<Vec<String>>> = Mutex::new(BTreeSet::new());
    let shape = words[..2]
        .iter()
        .chain(words.iter().filter(|word| word.starts_with('-')));
    if TRIED
        .lock()
        .unwrap()
        .insert(shape.map(ToString::to_string).collect())
    {
        testbed::programs::output(
            Command::new(testbed::programs::find(words[0]))
                .args(&words[1..])
                .arg("--help"),
        );
    }
}

pub struct Run {
    pub code: i32,
    pub json: Value,
    pub stdout: String,
    pub stderr: String,
}

impl std::fmt::Display for Run {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(
            f,
            "\n{}\n{}",
            self.stderr,
            if self.json.is_null() {
                self.stdout.clone()
            } else {
                self.json.to_string()
            }
        )
    }
}

pub fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}

fn sorted(names: impl Iterator<Item = String>) -> Vec<String> {
    names.collect::<BTreeSet<_>>().into_iter().collect()
}

impl Run {
    /// What its report and its warnings suggest.
    pub fn commands(&self) -> Vec<String> {
        let warned = self
            .stderr
            .lines()
            .filter_map(|line| Some(line.split_once("run: ")?.1.to_owned()));
        sorted(commands_in(&self.json).into_iter().chain(warned))
    }

    pub fn findings(&self, cause: &str) -> Vec<Value> {
        items(&self.json["findings"])
            .into_iter()
            .filter(|finding| finding["cause"] == cause)
            .collect()
    }

    #[track_caller]
    pub fn finding(&self, cause: &str) -> Value {
        self.findings(cause)
            .into_iter()
            .next()
            .unwrap_or_else(|| panic!("no {cause} finding: {self}"))
    }

    /// The names of the objects with findings of this cause.
    pub fn blamed(&self, cause: &str) -> Vec<String> {
        sorted(
            self.findings(cause)
                .iter()
                .map(|finding| text(&finding["object"]["name"])),
        )
    }

    #[track_caller]
    pub fn state(&self) -> String {
        text(&self.finding("finalizer")["controller"]["state"])
    }

    /// The names of the objects on which this action was carried out.
    pub fn did(&self, action: &str) -> Vec<String> {
        let steps = items(&self.json["steps"])
            .into_iter()
            .filter(|step| step["action"] == action && step["outcome"] == "done");
        sorted(steps.map(|step| text(&step["object"]["name"])))
    }

    pub fn leaks(&self) -> Vec<String> {
        sorted(
            items(&self.json["leaks"])
                .iter()
                .map(|leak| text(&leak["id"])),
        )
    }

    pub fn destroys(&self) -> Vec<String> {
        sorted(
            items(&self.json["destroys"])
                .iter()
                .map(|thing| text(&thing["id"])),
        )
    }

    pub fn kept(&self) -> Vec<String> {
        sorted(
            items(&self.json["kept"])
                .iter()
                .map(|kept| text(&kept["id"])),
        )
    }

    #[track_caller]
    pub fn mentions(&self, words: &str) -> &Self {
        assert!(
            self.stdout.contains(words) || self.stderr.contains(words),
            "no \"{words}\" in {self}"
        );
        self
    }
}

pub const NONE: [&str; 0] = [];

/// Creates a Deployment's objects, and waits until it is ready unless it is scaled to zero.
pub fn deploy(plane: &Plane, objects: [Value; 4]) -> String {
    let path = plane.create_all(objects).pop().unwrap();
    eventually("the operator is ready", || {
        let deployment = plane.get(&path);
        deployment["spec"]["replicas"] == 0 || deployment["status"]["readyReplicas"] == 1
    });
    path
}

/// A proxy on which `hook` sees each request first. It may wait, change the request, or answer in the server's place.
pub fn intercept(
    plane: &Plane,
    hook: impl Fn(&Api, &mut Incoming) -> Option<Reply> + Send + Sync + 'static,
) -> Server {
    proxy::start(plane, move |api, mut request| {
        hook(api, &mut request).unwrap_or_else(|| proxy::forward(api, &request))
    })
}

/// Renews a Lease of 3 s, as a controller outside the cluster does whose clock is `lag` seconds slow.
pub fn leader(api: &Api, name: &str, lag: i64) -> Worker {
    let renewal = move || {
        json!({"spec": {"holderIdentity": "far-away", "leaseDurationSeconds": 3,
        "renewTime": format!("{:.6}", jiff::Timestamp::now() - jiff::SignedDuration::from_secs(lag))}})
    };
    let (api, path) = (
        api.clone(),
        api.create(object("coordination.k8s.io/v1", "Lease", name, renewal())),
    );
    Worker::every(std::time::Duration::from_millis(500), move || {
        drop(api.call("PATCH", &path, &renewal()))
    })
}

/// Applies YAML with the real kubectl.
pub fn apply(user: &User, yaml: &str) {
    user.write("apply.yaml", yaml);
    testbed::programs::output(user.tool(testbed::programs::find("kubectl")).args([
        "apply",
        "--validate=false",
        "-f",
        "apply.yaml",
    ]));
}

/// A working webhook `NAMESPACE-policy` for one namespace. Returns its server and its configuration's path.
pub fn policy_webhook(
    plane: &Plane,
    flavour: &str,
    namespace: &str,
    rule: Value,
    review: impl Fn(&Value) -> Value + Send + Sync + 'static,
) -> (Server, String) {
    let (server, client) = Server::webhook(plane, review);
    let mut configuration = webhook(flavour, &format!("{namespace}-policy"), "*", client);
    let hook = &mut configuration["webhooks"][0];
    hook["namespaceSelector"] = json!({"matchLabels": {"kubernetes.io/metadata.name": namespace}});
    json_patch::merge(&mut hook["rules"][0], &rule);
    let path = plane.create(configuration);
    await_admission(plane, flavour, namespace);
    (server, path)
}

/// Admission learns of configurations from a watch, in their order, so one more that bites shows that it knows the rest.
fn await_admission(plane: &Plane, flavour: &str, namespace: &str) {
    let name = format!("{namespace}-marker");
    let mut marker = webhook(flavour, &name, "", json!({"url": "https://127.0.0.1:1"}));
    marker["webhooks"][0]["rules"][0]["resources"] = json!(["podtemplates"]);
    marker["webhooks"][0]["rules"][0]["operations"] = json!(["CREATE"]);
    marker["webhooks"][0]["objectSelector"] = json!({"matchLabels": {"marker": name}});
    marker["webhooks"][0]["namespaceSelector"] =
        json!({"matchLabels": {"kubernetes.io/metadata.name": "kube-public"}});
    let marker = plane.create(marker);
    let content =
        json!({"metadata": {"labels": {"marker": name}}, "template": {"spec": pod_spec("", None)}});
    let template = object("v1", "PodTemplate", "kube-public/marker", content);
    eventually("admission knows the webhook", || {
        plane
            .call(
                "POST",
                &format!("{}/podtemplates?dryRun=All", ns("kube-public")),
                &template,
            )
            .0
            == 500
    });
    plane.delete(&marker);
}

pub fn denial(message: &str) -> Value {
    json!({"allowed": false, "status": {"message": message}})
}

/// The metadata that makes the object at this path the owner of another.
pub fn owned_by(api: &Api, path: &str) -> Value {
    let owner = api.get(path);
    let metadata = &owner["metadata"];
    json!({"ownerReferences": [{"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": metadata["name"], "uid": metadata["uid"]}]})
}

/// A manifest with more fields merged in.
pub fn with(mut manifest: Value, more: Value) -> Value {
    json_patch::merge(&mut manifest, &more);
    manifest
}

/// A Widget that stands for a cloud database, with the ARN `arn:aws:rds:::NAMESPACE/NAME`.
pub fn database(group: &str, name: &str) -> Value {
    with(
        widget(group, name),
        json!({"status": {"arn": format!("arn:aws:rds:::{name}")}}),
    )
}

pub fn is_live(api: &Api, path: &str) -> bool {
    api.exists(path) && !api.is_deleting(path)
}
