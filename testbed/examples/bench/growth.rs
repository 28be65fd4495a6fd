//! What ten times the claims, or the Applications, cost a dry run. A proxy makes up those lists.

use serde_json::{Value, json};
use testbed::objects::{claim, crd, held, object, pod_spec, volume};
use testbed::proxy;

use crate::measure::{Bench, unwedge};
use crate::throng::page;

/// The object of this type and number in the namespace `big`, if the type is one that is made up.
fn made_up(plural: &str, n: usize) -> Option<Value> {
    let mut item = match plural {
        "persistentvolumeclaims" => claim(&format!("big/c{n}"), &format!("v{n}")),
        "pods" => object(
            "v1",
            "Pod",
            &format!("big/p{n}"),
            json!({"spec": pod_spec("", Some(&format!("c{n}")))}),
        ),
        "persistentvolumes" => {
            let mut volume = volume(&format!("v{n}"), "Delete");
            volume["spec"]["claimRef"] = json!({"namespace": "big", "name": format!("c{n}")});
            volume["status"] = json!({"phase": "Bound"});
            volume
        }
        "applications" => {
            let deployed = (0..20)
                .map(|index| json!({"kind": "ConfigMap", "namespace": format!("t{n}"), "name": format!("c{index}")}));
            let status = json!({"status": {"resources": Vec::from_iter(deployed)}});
            held(
                object(
                    "argoproj.io/v1",
                    "Application",
                    &format!("big/a{n}"),
                    status,
                ),
                &["resources-finalizer.argocd.argoproj.io"],
            )
        }
        _ => return None,
    };
    item["metadata"]["uid"] = format!("{plural}-{n}").into();
    Some(item)
}

pub fn run() {
    let bench = Bench::start();
    bench.namespace("big");
    bench.0.create(crd("argoproj.io", "Application"));
    let jobs = [
        ("teardown big", false, 0),
        ("empty cluster", false, 3),
        ("empty crd/applications.argoproj.io", true, 3),
    ];
    for (line, is_argo, code) in jobs {
        let [small, large] = [1000, 10_000].map(|total| {
            let proxy = proxy::start(&bench.0, move |api, request| {
                let plural = request
                    .path
                    .split('?')
                    .next()
                    .and_then(|path| path.rsplit('/').next())
                    .unwrap_or_default();
                if made_up(plural, 0).is_some() && (plural == "applications") == is_argo {
                    page(&request, total, |n| made_up(plural, n).unwrap())
                } else {
                    proxy::forward(api, &request)
                }
            });
            let script = unwedge(&format!(
                "{line} --managed keep --dry-run=client --server {}",
                proxy.url
            ));
            let mut seconds: Vec<f64> = (0..5).map(|_| bench.once(&script, code).cpu).collect();
            seconds.sort_by(f64::total_cmp);
            seconds[2]
        });
        println!(
            "{line}: {small:.2} s of CPU for 1,000, {large:.2} s for 10,000: {:.1} times",
            large / small
        );
    }
}
