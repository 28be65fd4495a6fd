//! Runs a test in a network namespace of its own.

use std::process::Command;

use crate::programs;

const ISOLATED: &str = "UNWEDGE_TEST_ISOLATED";

/// Runs the calling test again where only loopback exists. Nothing can be installed from there, so find programs first.
pub fn on_loopback_only(test: impl FnOnce()) {
    if std::env::var_os(ISOLATED).is_some() {
        return test();
    }
    for program in ["etcd", "kube-apiserver", "kubectl"] {
        programs::find(program);
    }
    let mut again = Command::new("unshare");
    again.args([
        "-rn",
        "sh",
        "-c",
        r#"PATH="$PATH:/usr/sbin" ip link set lo up && exec "$@""#,
        "sh",
    ]);
    again.arg(std::env::current_exe().unwrap()).args([
        "--include-ignored",
        "--exact",
        std::thread::current().name().unwrap(),
    ]);
    assert!(programs::output(again.env(ISOLATED, "1")).contains(" 1 passed"));
}
