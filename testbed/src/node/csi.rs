//! A CSI node driver for the real kubelet. Its disks are folders.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::json;

use super::NODE;
use super::sandbox::PACKAGES;
use crate::objects::{claim, object, path, volume};
use crate::{Plane, Supervised, eventually, items};

const DISKS: &str = "/var/lib/disks";

/// It is uninstalled when this is dropped.
pub struct Driver {
    socket: PathBuf,
    _process: Supervised,
}

impl Driver {
    pub fn start(plane: &Plane, name: &str) -> Self {
        let spec = json!({"spec": {"attachRequired": false, "fsGroupPolicy": "File"}});
        let definition = object("storage.k8s.io/v1", "CSIDriver", name, spec);
        if !plane.exists(&path(&definition)) {
            plane.create(definition);
        }
        let socket = PathBuf::from(format!("/var/lib/kubelet/plugins_registry/{name}.sock"));
        let mut command = Command::new("/usr/bin/python3");
        command
            .args(["-c", include_str!("csi_driver.py"), name])
            .arg(&socket)
            .arg(DISKS)
            .env(
                "PYTHONPATH",
                format!("{PACKAGES}/usr/lib/python3/dist-packages"),
            )
            .env(
                "LD_LIBRARY_PATH",
                format!("{PACKAGES}/usr/lib/{}-linux-gnu", std::env::consts::ARCH),
            );
        let process = Supervised::start(&command, &plane.folder.join(format!("{name}.log")));
        eventually("the driver is registered", || is_registered(plane, name));
        Self {
            socket,
            _process: process,
        }
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        // The kubelet forgets a driver whose socket has gone.
        _ = fs::remove_file(&self.socket);
    }
}

pub fn is_registered(plane: &Plane, driver: &str) -> bool {
    let node = plane.get(&format!("/apis/storage.k8s.io/v1/csinodes/{NODE}"));
    items(&node["spec"]["drivers"])
        .iter()
        .any(|known| known["name"] == driver)
}

/// Makes the volume `NAMESPACE-NAME` for the claim `NAMESPACE/NAME`, which may be made before or after it.
/// Returns the folder that is its disk.
pub fn provision(plane: &Plane, driver: &str, claim: &str, policy: &str) -> PathBuf {
    let (namespace, name) = claim.split_once('/').unwrap();
    let handle = claim.replace('/', "-");
    let mut disk = volume(&handle, policy);
    disk["metadata"]["annotations"]["pv.kubernetes.io/provisioned-by"] = driver.into();
    disk["spec"]["csi"] = json!({"driver": driver, "volumeHandle": handle});
    disk["spec"]["accessModes"] = json!(["ReadWriteOnce", "ReadWriteMany"]);
    disk["spec"]["claimRef"] = json!({"namespace": namespace, "name": name});
    plane.create(disk);
    let folder = Path::new(DISKS).join(handle);
    fs::create_dir_all(&folder).unwrap();
    folder
}

/// The same with its claim, under the policy `Retain`.
pub fn disk(plane: &Plane, driver: &str, name: &str) -> PathBuf {
    let folder = provision(plane, driver, name, "Retain");
    plane.create(claim(name, &name.replace('/', "-")));
    folder
}
