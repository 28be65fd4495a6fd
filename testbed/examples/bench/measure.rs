//! Runs a command against a control plane, and says what it took.

use std::fs;
use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use serde_json::json;
use testbed::objects::object;
use testbed::{Plane, items};

pub const CONCURRENCY: usize = 16;
pub const CURL: &str =
    "exec curl -sf --noproxy '*' --cacert tls.crt -H 'Authorization: Bearer admin-token'";

pub fn in_parallel(range: std::ops::Range<usize>, work: impl Fn(usize) + Sync) {
    let next = AtomicUsize::new(range.start);
    let worker = || {
        std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed))
            .take_while(|i| *i < range.end)
            .for_each(&work)
    };
    std::thread::scope(|scope| (0..CONCURRENCY).for_each(|_| drop(scope.spawn(worker))));
}

/// The script that runs unwedge with exactly these arguments.
pub fn plain_unwedge(line: &str) -> String {
    let program = std::env::args().nth(1).expect("the path of unwedge");
    format!("exec '{program}' {line}")
}

pub fn unwedge(line: &str) -> String {
    plain_unwedge(&format!("{line} --grace 0s"))
}

#[derive(Clone, Copy)]
pub struct Measure {
    pub seconds: f64,
    /// In the program and in the kernel for it.
    pub cpu: f64,
    pub mebibytes: f64,
    pub requests: usize,
}

impl std::fmt::Display for Measure {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(
            f,
            "{:.2} s, {:.2} s of CPU, {:.0} MiB, {} requests",
            self.seconds, self.cpu, self.mebibytes, self.requests
        )
    }
}

pub struct Bench(pub Plane);

fn pump(mut from: TcpStream, mut to: TcpStream, total: &AtomicUsize) {
    let mut buffer = vec![0; 1 << 16];
    to.set_nodelay(true).unwrap();
    while let Ok(length @ 1..) = from.read(&mut buffer) {
        total.fetch_add(length, Ordering::Relaxed);
        if to.write_all(&buffer[..length]).is_err() {
            break;
        }
    }
    let _ = to.shutdown(Shutdown::Write);
}

impl Bench {
    pub fn start() -> Self {
        let plane = Plane::start();
        fs::write(
            plane.folder.join("kubeconfig"),
            plane.kubeconfig("admin-token").to_string(),
        )
        .unwrap();
        Self(plane)
    }

    pub fn namespace(&self, name: &str) {
        self.0.create(object("v1", "Namespace", name, json!({})));
    }

    /// curl listing every namespaced type, 16 at a time. `within` is empty, or `/namespaces/NAME`.
    pub fn curl_each_type(&self, server: &str, within: &str) -> String {
        let mut roots = vec!["/api/v1".to_owned()];
        for group in items(&self.0.get("/apis")["groups"]) {
            let version = group["preferredVersion"]["groupVersion"].as_str().unwrap();
            roots.push(format!("/apis/{version}"));
        }
        let mut config = String::new();
        for root in roots {
            for served in items(&self.0.get(&root)["resources"]) {
                if served["namespaced"] == true && items(&served["verbs"]).contains(&"list".into())
                {
                    let plural = served["name"].as_str().unwrap();
                    config += &format!("url = \"{server}{root}{within}/{plural}\"\n");
                }
            }
        }
        fs::write(self.0.folder.join("urls"), config).unwrap();
        format!("{CURL} --parallel --parallel-max {CONCURRENCY} -K urls")
    }

    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(&self.0.folder)
            .env("HOME", &self.0.folder)
            .stdout(Stdio::null());
        command
            .env("KUBECONFIG", "kubeconfig")
            .env("UNWEDGE_AUDIT_LOG", "log/audit.jsonl");
        command
    }

    pub fn once(&self, script: &str, code: i32) -> Measure {
        let before = self.0.requests().len();
        let started = Instant::now();
        let output = self
            .command("time")
            .args(["-q", "-f", "%M %U %S", "-o", "used", "sh", "-c", script])
            .output()
            .expect("GNU time");
        let seconds = started.elapsed().as_secs_f64();
        assert_eq!(
            output.status.code(),
            Some(code),
            "{script}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        let used = fs::read_to_string(self.0.folder.join("used")).unwrap();
        let used: Vec<f64> = used
            .split_whitespace()
            .map(|number| number.parse().unwrap())
            .collect();
        Measure {
            seconds,
            cpu: used[1] + used[2],
            mebibytes: used[0] / 1024.0,
            requests: self.0.requests().len() - before,
        }
    }

    /// The median of each script, taking turns so that a busy moment hits them all alike.
    pub fn medians<const N: usize>(
        &self,
        scripts: &[(&str, String, i32); N],
        repeats: usize,
    ) -> [Measure; N] {
        let rounds: Vec<[Measure; N]> = (0..repeats)
            .map(|_| {
                scripts
                    .each_ref()
                    .map(|(_, script, code)| self.once(script, *code))
            })
            .collect();
        std::array::from_fn(|index| {
            let mut all: Vec<Measure> = rounds.iter().map(|round| round[index]).collect();
            all.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
            all[repeats / 2]
        })
    }

    /// Runs unwedge through a relay. Returns also the megabytes that the server sent, with TLS around them.
    pub fn metered(&self, line: &str, code: i32) -> (Measure, f64) {
        let (relay, received) = (
            TcpListener::bind("127.0.0.1:0").unwrap(),
            Arc::new(AtomicUsize::new(0)),
        );
        let (address, server) = (
            relay.local_addr().unwrap(),
            self.0.url.replace("https://", ""),
        );
        let total = received.clone();
        std::thread::spawn(move || {
            for near in relay.incoming().flatten() {
                let (far, total) = (TcpStream::connect(&server).unwrap(), total.clone());
                let ends = (near.try_clone().unwrap(), far.try_clone().unwrap());
                std::thread::spawn(move || pump(ends.0, ends.1, &AtomicUsize::new(0)));
                std::thread::spawn(move || pump(far, near, &total));
            }
        });
        let measure = self.once(
            &unwedge(&format!("{line} --server https://{address}")),
            code,
        );
        (measure, received.load(Ordering::Relaxed) as f64 / 1e6)
    }
}
