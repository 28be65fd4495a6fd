//! An audit of 150,000 pods in 2,000 namespaces. A proxy makes up those lists, and the real server answers the rest.

use std::io::Write;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::{Value, json};
use testbed::objects::{crd, object, widget};
use testbed::proxy;
use testbed::server::{Incoming, Reply};

use crate::crowd::{Model, models};
use crate::measure::{Bench, unwedge};

const TEAMS: usize = 2000;
const PODS: usize = 150_000;

pub fn page(request: &Incoming, total: usize, item: impl Fn(usize) -> Value) -> Reply {
    let number = |key: &str| {
        request
            .path
            .split(['?', '&'])
            .find_map(|pair| pair.strip_prefix(key)?.parse::<usize>().ok())
    };
    let start = number("continue=").unwrap_or(0);
    let end = total.min(start + number("limit=").unwrap_or(total));
    let is_partial = request.header("accept").contains("PartialObjectMetadata");
    let items: Vec<Value> = (start..end)
        .map(item)
        .map(|mut item| {
            if is_partial {
                json!({"metadata": item["metadata"].take()})
            } else {
                item
            }
        })
        .collect();
    let metadata = if end < total {
        json!({"continue": end.to_string()})
    } else {
        json!({})
    };
    let mut packer = GzEncoder::new(Vec::new(), Compression::fast());
    packer
        .write_all(
            format!(
                r#"{{"metadata":{metadata},"items":{}}}"#,
                Value::from(items)
            )
            .as_bytes(),
        )
        .unwrap();
    Reply::Send(
        200,
        "Content-Encoding: gzip\r\n".into(),
        packer.finish().unwrap(),
    )
}

fn made_up(models: &[Model], request: &Incoming) -> Option<Reply> {
    let (path, query) = request.path.split_once('?')?;
    let stamped = |mut item: Value, uid: String| {
        item["metadata"]["uid"] = uid.into();
        item
    };
    Some(
        match path
            .rsplit('/')
            .next()
            .filter(|_| !path.contains("/namespaces/"))?
        {
            "namespaces" => page(request, TEAMS, |n| {
                stamped(
                    object("v1", "Namespace", &format!("team-{n}"), json!({})),
                    format!("n{n}"),
                )
            }),
            "widgets" => page(request, TEAMS, |n| {
                stamped(
                    widget("group0.test", &format!("team-{n}/w")),
                    format!("w{n}"),
                )
            }),
            "pods" if query.contains("labelSelector") => page(request, 0, |_| Value::Null),
            plural => {
                let model = models.iter().find(|model| model.folder == plural)?;
                page(request, PODS / 10 * model.share, |index| {
                    model.copy(index, TEAMS)
                })
            }
        },
    )
}

pub fn run() {
    let bench = Bench::start();
    let plane = &bench.0;
    plane.namespace("xteam");
    plane.create(crd("group0.test", "Widget"));
    plane.signal_controllers("STOP");
    let models = models(plane);
    let proxy = proxy::start(plane, move |api, request| {
        made_up(&models, &request).unwrap_or_else(|| proxy::forward(api, &request))
    });
    let audit = unwedge(&format!("audit --server {}", proxy.url));
    let whole = bench.once(&audit, 3);
    println!("audit: {whole}");

    let interrupted = |share: f64| {
        let mut run = bench
            .command("sh")
            .args(["-c", &audit])
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        std::thread::sleep(Duration::from_secs_f64(whole.seconds * share));
        let sent = Instant::now();
        Command::new("sh")
            .args(["-c", &format!("kill -s INT {}", run.id())])
            .status()
            .unwrap();
        let code = run.wait().unwrap().code();
        format!(
            "{:.2} s (exit {})",
            sent.elapsed().as_secs_f64(),
            code.unwrap_or(-1)
        )
    };
    println!(
        "Ctrl-C answered in: {}",
        [0.1, 0.5, 0.9, 0.97].map(interrupted).join(", ")
    );
}
