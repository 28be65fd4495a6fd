//! Claims with disks behind them, and a stand-in for the provisioner that erases those.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::Value;

use crate::objects::{claim, path, volume};
use crate::{Api, Worker, eventually};

/// The claim `NAMESPACE/NAME` with this metadata, bound to the `Delete` volume `NAMESPACE-NAME`, whose handle is
/// `share-NAMESPACE-NAME`. Returns the paths of both.
pub fn disk(api: &Api, name: &str, metadata: Value) -> [String; 2] {
    let short = name.replace('/', "-");
    let mut claim = claim(name, &short);
    for (field, value) in metadata.as_object().into_iter().flatten() {
        claim["metadata"][field] = value.clone();
    }
    let volume = api.create(volume(&short, "Delete"));
    let claim = api.create(claim);
    eventually("the claim is bound", || {
        api.get(&claim)["status"]["phase"] == "Bound"
    });
    [claim, volume]
}

/// Like `shouldDelete` in controller/controller.go of kubernetes-sigs/sig-storage-lib-external-provisioner, without its
/// finalizer: it takes the Released `Delete` volumes, and passes over one that is being deleted.
pub struct Provisioner {
    erased: Arc<Mutex<Vec<String>>>,
    _worker: Worker,
}

impl Provisioner {
    /// It serves the volumes whose names begin with `prefix`.
    pub fn start(api: &Api, prefix: &'static str) -> Self {
        let (api, erased) = (api.clone(), Arc::new(Mutex::new(Vec::new())));
        let record = erased.clone();
        let worker = Worker::every(Duration::from_millis(400), move || {
            for volume in api.list("/api/v1/persistentvolumes") {
                let name = volume["metadata"]["name"].as_str().unwrap_or_default();
                let is_due = volume["status"]["phase"] == "Released"
                    && volume["spec"]["persistentVolumeReclaimPolicy"] == "Delete";
                if name.starts_with(prefix)
                    && is_due
                    && volume["metadata"]["deletionTimestamp"].is_null()
                {
                    record.lock().unwrap().push(name.into());
                    api.call("DELETE", &path(&volume), &Value::Null);
                }
            }
        });
        Self {
            erased,
            _worker: worker,
        }
    }

    /// The names of the volumes whose disks it has erased.
    pub fn erased(&self) -> Vec<String> {
        self.erased.lock().unwrap().clone()
    }
}
