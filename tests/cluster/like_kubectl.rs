//! The real kubectl and unwedge, on the same kubeconfigs, flags and environments.

use std::collections::BTreeSet;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;
use std::sync::{Arc, Mutex};

use Outcome::{Admin, Fails, Nobody};
use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use testbed::relay::Relay;
use testbed::server::{Incoming, Reply, Server};
use testbed::{programs, proxy};

use crate::harness::*;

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
            let is_telling = |name: &str| name == "authorization" || name.starts_with("impersonate-");
            let telling = request.headers.extract_if(.., |(name, _)| is_telling(name));
            record.lock().unwrap().extend(telling.map(|(name, value)| format!("{name}: {value}")));
            request.headers.push(("authorization".into(), "Bearer testbed".into()));
            request.path = request.path.find("/api").map_or(request.path.clone(), |at| request.path[at..].into());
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
        for part in ["cluster", "context"].into_iter().filter(|part| setup[part].is_object()) {
            json_patch::merge(&mut config[format!("{part}s")][0][part], &setup[part]);
        }
        setup.get("user").inspect(|user| config["users"][0]["user"] = (*user).clone());
        self.user.write("kubeconfig", &config.to_string());
    }

    /// The run, and all that the front and the proxy saw of it.
    fn run(&self, mut command: Command, setup: &Value) -> (Run, Vec<String>) {
        command.args(text(&setup["flags"]).split_whitespace());
        command.envs(setup["env"].as_object().into_iter().flatten().map(|(name, value)| (name, text(value))));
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
        assert!(is_as_expected, "{setup} is not {expected:?}\nkubectl: {theirs}\nunwedge: {ours}");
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
        self.user.write(name, &format!("#!/bin/sh\n{before}\ncat <<'END'\n{reply}\nEND\n"));
        std::fs::set_permissions(self.user.file(name), PermissionsExt::from_mode(0o755)).unwrap();
        json!({"apiVersion": version, "command": format!("./{name}"), "args": null, "env": null})
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.user.file(name)).unwrap()
    }
}

#[test]
fn tokens_passwords_and_impersonation() {
    let rig = Rig::new(shared());
    let bearer = ["authorization: Bearer t"];
    rig.user.write("token", " t\n");
    rig.both_send(json!({"user": {"tokenFile": "token"}}), &bearer);
    rig.both_send(json!({"user": {"tokenFile": "token", "token": "old"}}), &bearer);
    rig.both_send(json!({"user": {"tokenFile": "absent", "token": "t"}}), &bearer);
    let empty = json!({"token": "t", "tokenFile": "", "client-certificate-data": "", "client-key-data": "", "as": ""});
    rig.both_send(
        json!({"user": empty, "cluster": {"tls-server-name": "", "proxy-url": "", "certificate-authority": ""}}),
        &bearer,
    );
    rig.both_send(
        json!({"context": {"user": "absent"}, "flags": "--token t --cache-dir c --disable-compression"}),
        &bearer,
    );
    let bare = format!("--server {} --certificate-authority ca.crt --token t", rig.front.url);
    rig.both_send(json!({"env": {"KUBECONFIG": "absent"}, "flags": bare}), &bearer);
    rig.both_send(
        json!({"cluster": {"server": "https://127.0.0.1:1", "tls-server-name": "other"}, "flags": bare}),
        &bearer,
    );
    rig.both_send(json!({"user": {"username": "a", "password": "b"}}), &["authorization: Basic YTpi"]);
    rig.both_send(json!({"user": {}, "flags": "--username a --password b"}), &["authorization: Basic YTpi"]);
    let whom = json!({"token": "old", "as": "é", "as-uid": "1", "as-groups": ["a"], "as-user-extra": {"a.test/k": ["x", "y"]}});
    let extra = ["impersonate-extra-a.test%2fk: x", "impersonate-extra-a.test%2fk: y"];
    rig.both_send(
        json!({"user": whom, "flags": "--token t --as-group b --as-uid 2"}),
        &[bearer[0], extra[0], extra[1], "impersonate-group: b", "impersonate-uid: 2", "impersonate-user: é"],
    );
    rig.both_send(json!({"flags": format!("--server {} --as a", rig.plain_front.url)}), &["impersonate-user: a"]);
    let schemeless = rig.plain_front.url.trim_start_matches("http://");
    rig.both_send(json!({"env": {"KUBECONFIG": "absent"}, "flags": format!("--server {schemeless}")}), &[]);

    rig.both(json!({"user": {"token": "old", "as": "x"}, "flags": "--token admin-token"}), Nobody);
    rig.both(json!({"user": {"token": "admin\n-token"}}), Fails("line break"));
    rig.both(json!({"user": {"tokenFile": "absent"}}), Fails("cannot read"));
    rig.both(json!({"user": {"auth-provider": {"name": "azure"}}}), Fails("kubelogin"));
    rig.both(json!({"cluster": {"server": ""}}), Fails("names no server"));

    let cluster = format!("{{server: '{}', insecure-skip-tls-verify: yes, extensions: null}}", rig.plane.url);
    let yaml = format!(
        "current-context: c\npreferences: {{}}\nclusters: [{{name: c, cluster: {cluster}}}]\ncontexts: [{{name: c, context: {{cluster: c, user: user}}}}]\nusers: null\n"
    );
    rig.user.write("sub/first", &yaml);
    rig.user.write("sub/second", "users: [{name: user, user: {tokenFile: token}}]");
    rig.user.write("sub/token", "nobody-token");
    rig.agree(&json!({"env": {"KUBECONFIG": ":sub/first:absent:sub/second:kubeconfig"}}), &Nobody);
    rig.user.write("sub/first", &format!("current-context: absent\n{yaml}"));
    let flags = "--user absent --user user --insecure-skip-tls-verify=1";
    rig.agree(&json!({"env": {"KUBECONFIG": "sub/first:sub/second"}, "flags": flags}), &Nobody);
    // A slip of indentation leaves a key beside `context`, where it means nothing.
    rig.user
        .write("sub/first", &yaml.replace("contexts: [{name: c,", "contexts: [null, {name: c, cluster: x, user: y,"));
    rig.agree(&json!({"env": {"KUBECONFIG": "sub/first:sub/second"}}), &Nobody);
    rig.user.write("sub/first", &yaml.replace("yes", "'yes'"));
    rig.agree(&json!({"env": {"KUBECONFIG": "sub/first:sub/second"}}), &Fails("expected true or false"));
}

#[test]
fn plugins() {
    let rig = Rig::new(shared());
    let mut exec = rig.plugin("login", r#"echo "$KUBERNETES_EXEC_INFO" >> asked"#, json!({"token": "t"}));
    exec["provideClusterInfo"] = true.into();
    let cluster =
        json!({"extensions": [{"name": "client.authentication.k8s.io/exec", "extension": {"audience": "a"}}]});
    let asked_by_each = || {
        [Rig::kubectl, Rig::unwedge].map(|run| {
            rig.user.write("asked", "");
            run(&rig, &Value::Null);
            let asked = rig.read("asked");
            Vec::<Value>::from_iter(serde_json::Deserializer::from_str(&asked).into_iter().map(Result::unwrap))
        })
    };
    rig.both_send(json!({"user": {"token": "", "exec": exec}, "cluster": cluster}), &["authorization: Bearer t"]);
    // gcloud's kubectl is a wrapper, which logs in once more to learn the server's version.
    let [theirs, ours] = asked_by_each();
    assert_eq!(ours, [theirs.last().unwrap().clone()]);
    rig.both_send(json!({"user": {"token": "own", "exec": exec}}), &["authorization: Bearer own"]);
    assert_eq!(asked_by_each().map(|asked| asked.len()), [0, 0]);

    rig.both(json!({"user": {"exec": rig.plugin("mute", "", json!({}))}}), Fails("printed no ExecCredential"));
    rig.both(json!({"user": {"exec": rig.plugin("broken", "exit 7", json!({}))}}), Fails("exit status: 7"));
    exec["interactiveMode"] = "Always".into();
    rig.both(json!({"user": {"exec": exec}}), Fails("needs a terminal"));

    // A browser login outlasts the default deadline of a request, but not one that a script has set.
    rig.prepare(
        &rig.plane.url,
        &json!({"user": {"exec": rig.plugin("slow", "sleep 32", json!({"token": "admin-token"}))}}),
    );
    rig.user.run("scan absent --request-timeout 1s", 1).mentions("did not answer in time");
    rig.user.run("scan absent", 0);
}

/// kubectl has dropped this provider, so there is nothing to compare with.
#[test]
fn the_gcp_provider_takes_a_saved_token_or_asks_gcloud() {
    let rig = Rig::new(shared());
    rig.plugin("gcloud", r#"[ "$*" = "config config-helper" ] || exit 1"#, json!({"access_token": "fresh"}));
    let sent = |expiry: &str, arguments: &str| {
        let config = json!({"access-token": "saved", "expiry": expiry, "cmd-path": rig.user.file("gcloud"), "cmd-args": arguments, "token-key": "{.status.access_token}"});
        rig.prepare(&rig.front.url, &json!({"user": {"auth-provider": {"name": "gcp", "config": config}}}));
        rig.unwedge(&Value::Null)
    };
    assert_eq!(sent("2999-01-01T00:00:00Z", "").1, ["authorization: Bearer saved"]);
    assert_eq!(sent("2001-01-01T00:00:00Z", "config config-helper").1, ["authorization: Bearer fresh"]);
    let (failed, seen) = sent("2001-01-01T00:00:00Z", "");
    assert_eq!((failed.mentions("gke-gcloud-auth-plugin").code, seen.len()), (1, 0));
}

#[test]
fn proxies() {
    let rig = Rig::new(shared());
    let (relay, port) = (&rig.relay.address, rig.plane.url.rsplit(':').next().unwrap());
    // This address leads to this machine, yet is not loopback.
    let at = |host: &str| json!({"server": format!("https://{host}:{port}"), "tls-server-name": "127.0.0.1"});
    for (host, env, seen) in [
        ("127.0.0.1", json!({"HTTPS_PROXY": relay}), ""),
        ("localhost", json!({"HTTPS_PROXY": relay}), ""),
        ("0.0.0.0", json!({"HTTPS_PROXY": relay}), "CONNECT 0.0.0.0"),
        ("0.0.0.0", json!({"HTTP_PROXY": relay, "ALL_PROXY": relay}), ""),
        ("0.0.0.0", json!({"HTTPS_PROXY": relay, "no_proxy": format!("a.test,, 0.0.0.0:{port},")}), ""),
        ("0.0.0.0", json!({"HTTPS_PROXY": relay, "NO_PROXY": "0.0.0.0/8"}), ""),
        ("0.0.0.0", json!({"HTTPS_PROXY": "", "https_proxy": relay, "NO_PROXY": "0.0.0.0:1,"}), "CONNECT 0.0.0.0"),
        (
            "api.test",
            json!({"HTTPS_PROXY": format!("http://me:p%40ss@{relay}/"), "NO_PROXY": ".api.test"}),
            "CONNECT api.test me:p@ss",
        ),
        ("api.test", json!({"HTTPS_PROXY": format!("socks5://me:pass@{relay}")}), "SOCKS api.test me:pass"),
    ] {
        assert_eq!(rig.both(json!({"cluster": at(host), "env": env}), Admin).concat(), seen, "{env}");
    }
    let own = json!({"cluster": {"proxy-url": format!("http://{relay}")}, "env": {"NO_PROXY": "*"}});
    assert_eq!(rig.both(own, Admin), ["CONNECT 127.0.0.1"]);
    let secure = Relay::tls(rig.plane);
    let through =
        |host: &str| json!({"proxy-url": secure.address.replace("127.0.0.1", &format!("https://me:pass@{host}"))});
    rig.prepare(&rig.plane.url, &json!({"cluster": through("127.0.0.1")}));
    for run in [Rig::kubectl, Rig::unwedge] {
        let run = run(&rig, &Value::Null).0;
        let seen = BTreeSet::from_iter(secure.seen.lock().unwrap().drain(..));
        assert_eq!((run.code, Vec::from_iter(seen).concat().as_str()), (0, "CONNECT 127.0.0.1 me:pass"), "{run}");
    }
    // The proxy's certificate is checked as the server's is, `tls-server-name` included.
    rig.both(json!({"cluster": through("0.0.0.0")}), Fails("not valid for name"));
    rig.both(json!({"cluster": through("0.0.0.0"), "flags": "--tls-server-name 127.0.0.1"}), Admin);
    let plain = json!({"server": format!("http://plain.test:{}", rig.plain_front.port())});
    assert_eq!(
        rig.both(json!({"cluster": plain, "env": {"HTTP_PROXY": format!("me:pass@{relay}")}}), Admin),
        ["GET plain.test me:pass"]
    );
    rig.both(json!({"cluster": {"proxy-url": "http://127.0.0.1:1"}}), Fails("through the proxy 127.0.0.1:1"));
    rig.both(json!({"cluster": {"proxy-url": format!("ftp://{relay}")}}), Fails("not the address of a proxy"));
}

/// Makes `NAME.key` and `NAME.crt`. Without an issuer it signs itself, and without extensions it is of version 1.
fn certify(folder: &Path, name: &str, key: &str, subject: &str, issuer: Option<&str>, extensions: &str) {
    let openssl =
        |line: String| Command::new("openssl").current_dir(folder).args(line.split_whitespace()).output().unwrap();
    assert!(
        openssl(format!("req -new -newkey {key} -nodes -keyout {name}.key -subj {subject} -out {name}.csr"))
            .status
            .success()
    );
    std::fs::write(folder.join("extensions"), extensions.replace(' ', "\n")).unwrap();
    let signer = |key: &str| {
        issuer.map_or(format!("-signkey {name}.key"), |issuer| format!("-CA {issuer}.crt -CAkey {issuer}.key {key}"))
    };
    let more = if extensions.is_empty() { "" } else { "-extfile extensions" };
    // From OpenSSL 3.2 on, version 1 has to be asked for.
    let is_made = extensions.is_empty()
        && openssl(format!("req -x509v1 -in {name}.csr {} -out {name}.crt", signer(""))).status.success();
    assert!(
        is_made
            || openssl(format!("x509 -req -in {name}.csr {} {more} -out {name}.crt", signer("-CAcreateserial")))
                .status
                .success()
    );
}

#[test]
fn certificates() {
    const RSA: &str = "rsa:2048";
    const P521: &str = "ec -pkeyopt ec_paramgen_curve:P-521";
    const CA: &str = "basicConstraints=critical,CA:TRUE";
    let folder = tempfile::tempdir().unwrap();
    let (folder, admin) = (folder.path(), "/CN=sre/O=system:masters");
    let file = |name: &str| folder.join(name).display().to_string();
    certify(folder, "ca", P521, "/CN=ca", None, CA);
    certify(folder, "v1", RSA, admin, Some("ca"), "");
    certify(folder, "ed", "ed25519", "/CN=nobody", Some("ca"), "extendedKeyUsage=clientAuth");
    certify(folder, "p521", P521, admin, Some("ca"), "extendedKeyUsage=clientAuth");
    certify(folder, "curved", P521, "/CN=a", Some("ca"), "subjectAltName=DNS:curved");
    certify(folder, "own", RSA, "/CN=own", None, &format!("{CA} subjectAltName=DNS:own"));
    certify(folder, "twin", RSA, "/CN=own", None, &format!("{CA} subjectAltName=DNS:own"));
    certify(
        folder,
        "misused",
        RSA,
        "/CN=b",
        None,
        &format!("{CA} subjectAltName=DNS:misused extendedKeyUsage=clientAuth"),
    );
    let unfit = [
        ("leaf", "basicConstraints=CA:FALSE"),
        ("mute", &format!("{CA} keyUsage=digitalSignature")),
        ("bare", "subjectAltName=DNS:bare"),
    ];
    for (name, extensions) in unfit {
        certify(folder, name, RSA, &format!("/CN={name}"), None, extensions);
    }
    let signers = ["leaf", "mute", "bare", "misused"];
    for name in signers {
        certify(folder, &format!("by-{name}"), P521, "/CN=c", Some(name), &format!("subjectAltName=DNS:by-{name}"));
    }
    let vouched = signers.map(|name| format!("--tls-sni-cert-key={0}.crt,{0}.key", file(&format!("by-{name}"))));
    for (name, from, until) in [("old", 2001, 2002), ("early", 2998, 2999)] {
        let (key, mut params) =
            (rcgen::KeyPair::generate().unwrap(), rcgen::CertificateParams::new([name.to_owned()]).unwrap());
        (params.not_before, params.not_after) = (rcgen::date_time_ymd(from, 1, 1), rcgen::date_time_ymd(until, 1, 1));
        params.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
        std::fs::write(file(&format!("{name}.crt")), params.self_signed(&key).unwrap().pem()).unwrap();
        std::fs::write(file(&format!("{name}.key")), key.serialize_pem()).unwrap();
    }
    let served =
        [("curved", "curved"), ("own", "own,alias"), ("misused", "misused"), ("old", "old"), ("early", "early")];
    let served = served.map(|(name, hosts)| format!("--tls-sni-cert-key={0}.crt,{0}.key:{hosts}", file(name)));
    let plane = Plane::with_flags(&[&served[..], &vouched, &[format!("--client-ca-file={}", file("ca.crt"))]].concat());
    let rig = Rig::new(&plane);

    let pair = |name: &str| json!({"client-certificate": file(&format!("{name}.crt")), "client-key": file(&format!("{name}.key"))});
    let pem = |name: &str| std::fs::read_to_string(file(name)).unwrap();
    let wrapped = |text: &str| {
        Vec::from_iter(BASE64_STANDARD.encode(text).as_bytes().chunks(76).map(String::from_utf8_lossy)).join("\n")
    };
    rig.both(json!({"user": pair("v1")}), Admin);
    rig.both(json!({"user": pair("p521")}), Admin);
    rig.both(json!({"user": pair("ed")}), Nobody);
    let sec1 = programs::output(Command::new("openssl").args(["ec", "-in", &file("p521.key")]));
    let data = json!({"client-certificate-data": wrapped(&pem("p521.crt")), "client-key-data": wrapped(&sec1)});
    rig.both(json!({"user": data, "cluster": {"certificate-authority-data": wrapped(&plane.certificate)}}), Admin);
    rig.both(
        json!({"user": pair("v1"), "flags": format!("--client-certificate {0}.crt --client-key {0}.key", file("ed"))}),
        Nobody,
    );
    let issued = json!({"clientCertificateData": pem("v1.crt"), "clientKeyData": pem("v1.key")});
    rig.both(json!({"user": {"exec": rig.plugin("issue", "", issued)}}), Admin);
    let mut beside = pair("v1");
    beside["exec"] = rig.plugin("broken", "exit 1", json!({}));
    rig.both(json!({"user": beside}), Admin);
    rig.both(
        json!({"user": {"client-certificate": file("v1.crt"), "client-key": file("ed.key")}}),
        Fails("does not belong"),
    );
    rig.both(json!({"user": {"client-certificate": file("v1.crt")}}), Fails("no key"));

    for (name, authority, expected) in [
        ("curved", "ca", Admin),
        ("curved", "curved", Admin),
        ("own", "own", Admin),
        ("curved", "own", Fails("another authority")),
        ("own", "twin", Fails("invalid peer certificate")),
        ("alias", "own", Fails("--tls-server-name")),
        ("misused", "misused", Fails("invalid peer certificate")),
        ("by-leaf", "by-leaf", Admin),
        ("by-leaf", "leaf", Fails("another authority")),
        ("by-mute", "mute", Fails("another authority")),
        ("by-bare", "bare", Fails("another authority")),
        ("by-misused", "misused", Fails("another authority")),
        ("old", "old", Fails("has expired")),
        ("early", "early", Fails("clock")),
    ] {
        rig.both(
            json!({"flags": format!("--tls-server-name {name} --certificate-authority {}.crt", file(authority))}),
            expected,
        );
    }
    rig.both(json!({"flags": "--tls-server-name old --insecure-skip-tls-verify"}), Admin);
    rig.both(json!({"cluster": {"insecure-skip-tls-verify": true}}), Fails("leave one out"));
    rig.both(json!({"cluster": {"certificate-authority-data": null}, "env": {"SSL_CERT_FILE": "ca.crt"}}), Admin);
    rig.both(
        json!({"cluster": {"certificate-authority-data": null}, "env": {"SSL_CERT_FILE": file("ca.crt")}}),
        Fails("another authority"),
    );
    rig.both(
        json!({"flags": format!("--server https://127.0.0.1:{}", rig.plain_front.port()), "user": {"token": "t"}}),
        Fails("does not speak TLS"),
    );
}

fn id_token(serial: usize, expiry: i64) -> String {
    format!("e30.{}.c2ln", BASE64_URL_SAFE_NO_PAD.encode(json!({"exp": expiry, "jti": serial}).to_string()))
}

#[test]
fn a_refresh_token_that_works_once_keeps_working_for_both() {
    let rig = Rig::new(shared());
    let (issued, lifetime) = (Arc::new(Mutex::new(0)), Arc::new(Mutex::new(0)));
    let (count, until) = (issued.clone(), lifetime.clone());
    let provider = Server::tls(rig.plane, move |request| {
        if !request.path.starts_with("/moved") {
            return Reply::Send(301, "Location: /moved\r\n".into(), Vec::new());
        }
        let (mut count, form) = (count.lock().unwrap(), String::from_utf8_lossy(&request.body));
        let has = |pair: &str| form.split('&').any(|given| given == pair);
        let (code, reply) = if request.method == "GET" {
            (200, json!({"token_endpoint": format!("https://{}/moved/token", request.header("host"))}))
        } else if has("client_id=public") && has(&format!("refresh_token=refresh-{count}")) {
            *count += 1;
            (
                200,
                json!({"access_token": "a", "id_token": id_token(*count, *until.lock().unwrap()), "refresh_token": format!("refresh-{count}")}),
            )
        } else {
            (400, json!({"error": "invalid_grant"}))
        };
        drop(count);
        std::thread::sleep(std::time::Duration::from_secs(if code == 200 && request.method == "POST" { 2 } else { 0 }));
        Reply::Send(code, "Content-Type: application/json\r\n".into(), reply.to_string().into())
    });
    let config = json!({"idp-issuer-url": provider.url, "client-id": "public", "idp-certificate-authority": "ca.crt", "id-token": id_token(0, 1), "refresh-token": "refresh-0"});
    rig.prepare(&rig.front.url, &json!({"user": {"auth-provider": {"name": "oidc", "config": config}}}));
    let (stale, none) = (rig.read("kubeconfig"), &Value::Null);

    // Neither a key press nor a kubeconfig that cannot be saved may spend the token.
    Started::of(rig.user.command("-- unwedge fix ").env("UNWEDGE_COMPLETE", "fish").arg("")).ends(0);
    Started::of(rig.user.tool("sh").args(["-c", "cat kubeconfig | unwedge scan --kubeconfig /dev/stdin"]))
        .ends(1)
        .mentions("was not used");
    assert_eq!(*issued.lock().unwrap(), 0);

    // Nor may a signal, or a short deadline, lose the next one.
    let interrupted = rig.user.spawn("scan --request-timeout 1s");
    eventually("the token is spent", || *issued.lock().unwrap() == 1);
    interrupted.signal("INT");
    interrupted.wait();
    assert!(rig.read("kubeconfig").contains("refresh-1"));

    let newest = |expiry| format!("authorization: Bearer {}", id_token(*issued.lock().unwrap(), expiry));
    for program in [Rig::unwedge, Rig::kubectl, Rig::unwedge, Rig::kubectl] {
        let last = newest(0);
        let (run, sent) = program(&rig, none);
        assert!(run.code == 0 && sent.contains(&newest(0)) && !sent.contains(&last), "{run}");
    }
    *lifetime.lock().unwrap() = 4_000_000_000;
    let (_, sent) = rig.unwedge(none);
    assert_eq!([rig.agree(none, &Admin), sent], [[newest(4_000_000_000)], [newest(4_000_000_000)]]);
    assert!(!rig.user.file("kubeconfig.lock").exists());

    rig.user.write("kubeconfig", &stale);
    rig.agree(none, &Fails("invalid_grant"));
    assert_eq!(rig.read("kubeconfig"), stale);
}
