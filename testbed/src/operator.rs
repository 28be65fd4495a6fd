//! A small controller that removes one finalizer, and acts only while its pod runs.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::{Api, Worker, items, objects};

/// Tries to clean up after an object, and says whether that is done.
pub type Cleanup = Box<dyn Fn(&Api, &Value) -> bool + Send>;

pub struct Operator {
    /// The path that lists its objects.
    pub collection: String,
    pub finalizer: String,
    /// The Deployment, as `namespace/name`, whose pod it runs in; `None` to run outside the cluster.
    pub deployment: Option<String>,
    /// How long each cleanup takes.
    pub delay: Duration,
    pub cleanup: Cleanup,
}

pub struct Running {
    cleaned: Arc<Mutex<Vec<String>>>,
    _worker: Worker,
}

impl Running {
    /// The objects whose cleanup it finished and whose finalizer it removed itself.
    pub fn cleaned(&self) -> Vec<String> {
        let mut names = self.cleaned.lock().unwrap().clone();
        names.sort();
        names
    }
}

/// Whether a Deployment `namespace/name` has a running pod.
pub fn is_up(api: &Api, deployment: &str) -> bool {
    let (namespace, name) = deployment.split_once('/').unwrap();
    let pods = api.list(&format!(
        "/api/v1/namespaces/{namespace}/pods?labelSelector=run%3D{name}"
    ));
    pods.iter().any(|pod| {
        pod["status"]["phase"] == "Running" && pod["metadata"]["deletionTimestamp"].is_null()
    })
}

impl Operator {
    /// An operator for the Widgets of one group.
    pub fn of_widgets(group: &str, deployment: Option<&str>, seconds: u64) -> Self {
        let (collection, finalizer) = (
            format!("/apis/{group}/v1/widgets"),
            format!("{group}/cleanup"),
        );
        Self {
            collection,
            finalizer,
            deployment: deployment.map(Into::into),
            delay: Duration::from_secs(seconds),
            cleanup: Box::new(|_, _| true),
        }
    }

    pub fn start(self, api: &Api) -> Running {
        let (api, cleaned) = (api.as_manager("manager"), Arc::new(Mutex::new(Vec::new())));
        let (record, mut began) = (cleaned.clone(), HashMap::new());
        let worker = Worker::every(Duration::from_millis(400), move || {
            let mut deleting = api.list(&self.collection);
            deleting.retain(|object| object["metadata"]["deletionTimestamp"].is_string());
            if deleting.is_empty()
                || self
                    .deployment
                    .as_ref()
                    .is_some_and(|name| !is_up(&api, name))
            {
                return;
            }
            for object in deleting {
                let metadata = &object["metadata"];
                let Some(index) = items(&metadata["finalizers"])
                    .iter()
                    .position(|name| *name == *self.finalizer)
                else {
                    continue;
                };
                let waited = began
                    .entry(metadata["uid"].to_string())
                    .or_insert_with(Instant::now)
                    .elapsed();
                if (self.cleanup)(&api, &object) && waited >= self.delay {
                    let entry = format!("/metadata/finalizers/{index}");
                    let patch = json!([{"op": "test", "path": entry, "value": self.finalizer}, {"op": "remove", "path": entry}]);
                    let mut record = record.lock().unwrap();
                    if api.call("PATCH", &objects::path(&object), &patch).0 == 200 {
                        record.push(metadata["name"].as_str().unwrap().to_owned());
                    }
                }
            }
        });
        Running {
            cleaned,
            _worker: worker,
        }
    }
}
