//! Runs a test again where a kubelet can do no harm: as root of a user namespace that maps to unused ids, with mounts,
//! processes and a network of its own. It can write no kernel setting and no cgroup, and its containers end with it.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use crate::{eventually, programs};

const INSIDE: &str = "UNWEDGE_TEST_SANDBOX";
/// Root must not be mapped to root, which could still write the machine's settings.
const ID_MAP: &str = "0 300000 65536";
/// Where the Debian packages are inside.
pub(super) const PACKAGES: &str = "/mnt/packages";

/// The ids inside cannot read root's folders, so each program is mounted where they can.
const SHOW_PROGRAMS: &str = r#"
set -e
holder=$1 packages=$2 inner=$3 test=$4
shift 4
mount -t tmpfs -o mode=755 tmpfs /mnt
mkdir /mnt/bin /mnt/packages
mount --bind "$packages" /mnt/packages
for program in "$@"; do
  touch "/mnt/bin/${program%%=*}"
  mount --bind "${program#*=}" "/mnt/bin/${program%%=*}"
done
cd /
exec nsenter --user --target "$holder" \
  unshare --mount --net --pid --uts --ipc --fork --kill-child --mount-proc sh -c "$inner" sh "$test"
"#;

/// The shell stays as process 1, to reap what containerd leaves behind.
const SET_UP: &str = r#"
set -e
awk '$3 ~ /^cgroup/ { sub(/^rw/, "ro", $4); print $2, $4 }' /proc/mounts | while read -r place options; do
  mount -o "remount,bind,$options" "$place"
done
for folder in /run /tmp /var/lib /var/log; do mount -t tmpfs tmpfs "$folder"; done
mount --make-rshared /
hostname real
ip link set lo up
/mnt/bin/test --exact --include-ignored "$1"
"#;

/// `unwedge` is the program under test.
pub fn sandboxed(unwedge: PathBuf, test: impl FnOnce()) {
    if std::env::var_os(INSIDE).is_some() {
        return test();
    }
    assert!(
        rustix::process::geteuid().is_root(),
        "a real node takes root, to map a range of ids"
    );
    // Nothing can be installed from in there.
    let packages = programs::node_packages();
    let mut shown = vec![
        ("test", std::env::current_exe().unwrap()),
        ("unwedge", unwedge),
    ];
    for name in [
        "etcd",
        "kube-apiserver",
        "kube-controller-manager",
        "kube-scheduler",
        "kubelet",
        "kubectl",
        "helm",
    ] {
        shown.push((name, programs::find(name)));
    }
    // It ends when its input is closed.
    let mut holder = Command::new("unshare")
        .args(["--user", "cat"])
        .stdin(Stdio::piped())
        .spawn()
        .unwrap();
    let namespace_of = |process: &str| fs::read_link(format!("/proc/{process}/ns/user")).ok();
    let pid = holder.id().to_string();
    eventually("the user namespace is made", || {
        namespace_of(&pid) != namespace_of("self")
    });
    for map in ["uid_map", "gid_map"] {
        fs::write(format!("/proc/{pid}/{map}"), ID_MAP).unwrap();
    }
    let mut again = Command::new("unshare");
    again
        .args(["--mount", "sh", "-c", SHOW_PROGRAMS, "sh", &pid])
        .arg(packages)
        .args([SET_UP, std::thread::current().name().unwrap()])
        .args(
            shown
                .iter()
                .map(|(name, path)| format!("{name}={}", path.display())),
        )
        .env(INSIDE, "1")
        .env("UNWEDGE_TEST_BIN", "/mnt/bin")
        .env("UNWEDGE_TEST_PROGRAM", "/mnt/bin/unwedge")
        .env("HOME", "/tmp")
        .env("TMPDIR", "/tmp")
        .env(
            "PATH",
            format!("{PACKAGES}/usr/bin:{PACKAGES}/usr/sbin:/usr/sbin:/usr/bin:/sbin:/bin"),
        );
    let output = programs::output(&mut again);
    holder.wait().unwrap();
    assert!(output.contains(" 1 passed"), "{output}");
}
