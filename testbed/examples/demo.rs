//! Wedges a few namespaces on a throwaway control plane, and repairs them. Started by `scripts/demo`.

use std::io::IsTerminal;
use std::process::{Command, ExitCode};

use testbed::objects::{to_service, webhook};
use testbed::{Plane, scenes};

const NAMESPACES: [&str; 4] = ["shop", "billing", "edge", "database"];

fn main() -> ExitCode {
    let mut arguments = std::env::args().skip(1);
    let program = arguments.next().expect("the path of unwedge");
    let option = arguments.next();
    eprintln!("Starting etcd, kube-apiserver and kube-controller-manager on loopback...");
    let plane = Plane::start();
    eprintln!("Wedging four namespaces...");
    scenes::orphaned_widgets(&plane, "shop", "acme.test", 40);
    scenes::orphaned_widgets(&plane, "billing", "ledger.test", 3);
    plane.namespace("edge");
    scenes::load_balancer(&plane, "edge", "a1b2.elb.example");
    plane.namespace("database");
    scenes::pod_on_dead_node(&plane, "database", "worker-3");
    NAMESPACES[2..]
        .iter()
        .for_each(|name| plane.delete(&format!("/api/v1/namespaces/{name}")));
    plane.wedge(&NAMESPACES[..2]);
    plane.create(webhook(
        "Validating",
        "ledger",
        "ledger.test",
        to_service("ledger-system/webhook"),
    ));

    let (kubeconfig, log) = (
        plane.folder.join("kubeconfig"),
        plane.folder.join("unwedge/audit.jsonl"),
    );
    std::fs::write(&kubeconfig, plane.kubeconfig("admin-token").to_string()).unwrap();
    let run = |line: &str| {
        println!("\n$ unwedge {line}");
        let mut command = Command::new(&program);
        command
            .args(line.split(' '))
            .env("KUBECONFIG", &kubeconfig)
            .env("UNWEDGE_AUDIT_LOG", &log)
            .status()
            .unwrap()
            .success()
    };
    // The namespaces have been stuck for seconds and not for days, so the grace period is short.
    run("scan --grace 0s");
    match option.as_deref() {
        Some("--scan") => return ExitCode::SUCCESS,
        Some("--keep") => {
            println!("\nThe cluster stays up until Ctrl-C. In another terminal:\n");
            println!(
                "  export KUBECONFIG={} UNWEDGE_AUDIT_LOG={}\n  {program} explain shop",
                kubeconfig.display(),
                log.display()
            );
            loop {
                std::thread::park();
            }
        }
        _ => {}
    }
    run("explain billing --grace 0s");
    let attended = std::io::stdin().is_terminal() && std::io::stderr().is_terminal();
    let repaired = run(if attended {
        "fix --all --grace 0s"
    } else {
        "fix --all --grace 0s --yes --allow exempt,pods,unverified,leaks"
    });
    run("log list");
    let left: Vec<String> = NAMESPACES
        .iter()
        .flat_map(|name| plane.etcd_keys(name))
        .collect();
    println!("\netcd holds {} keys of those namespaces.", left.len());
    if attended || (repaired && left.is_empty()) {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}
