//! Reads and writes etcd behind the API server's back, through its JSON gateway.

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use crate::items;

/// Values by their keys.
pub type Contents = BTreeMap<String, Vec<u8>>;

/// A plane's etcd.
pub struct Etcd {
    pub url: String,
    pub agent: ureq::Agent,
}

/// The API server renews this by itself.
fn is_own_lease(key: &str) -> bool {
    key.starts_with("/registry/leases/kube-system/apiserver-")
}

impl Etcd {
    fn call(&self, method: &str, request: &Value) -> Value {
        let mut reply = self
            .agent
            .post(format!("{}/v3/kv/{method}", self.url))
            .send(request.to_string())
            .unwrap();
        assert!(reply.status().is_success(), "etcd refused a {method}");
        serde_json::from_slice(
            &reply
                .body_mut()
                .with_config()
                .limit(u64::MAX)
                .read_to_vec()
                .unwrap(),
        )
        .unwrap()
    }

    fn read(&self, keys_only: bool) -> Contents {
        // `0` follows `/`, so this is every key that begins with `/registry/`.
        let [key, range_end] = ["/registry/", "/registry0"].map(|key| BASE64_STANDARD.encode(key));
        let reply = self.call(
            "range",
            &json!({"key": key, "range_end": range_end, "keys_only": keys_only}),
        );
        let decode = |field: &Value| {
            BASE64_STANDARD
                .decode(field.as_str().unwrap_or_default())
                .unwrap()
        };
        items(&reply["kvs"])
            .iter()
            .map(|pair| {
                (
                    String::from_utf8(decode(&pair["key"])).unwrap(),
                    decode(&pair["value"]),
                )
            })
            .collect()
    }

    pub fn keys(&self) -> Vec<String> {
        self.read(true).into_keys().collect()
    }

    pub fn contents(&self) -> Contents {
        let mut contents = self.read(false);
        contents.retain(|key, _| !is_own_lease(key));
        contents
    }

    /// Puts each value, and deletes each key that has none.
    pub fn change(&self, changes: &[(String, Option<Vec<u8>>)]) {
        for chunk in changes.chunks(100) {
            let mut operations = Vec::new();
            for (key, value) in chunk {
                let key = BASE64_STANDARD.encode(key);
                operations.push(match value {
                    Some(value) => {
                        json!({"requestPut": {"key": key, "value": BASE64_STANDARD.encode(value)}})
                    }
                    None => json!({"requestDeleteRange": {"key": key}}),
                });
            }
            self.call("txn", &json!({"success": operations}));
        }
    }

    /// Makes it hold just this again. Returns whether any key was there that should not be.
    pub fn restore(&self, wanted: &Contents) -> bool {
        let present = self.contents();
        let mut changes = Vec::from_iter(
            present
                .keys()
                .filter(|key| !wanted.contains_key(*key))
                .map(|key| (key.clone(), None)),
        );
        let had_more = !changes.is_empty();
        for (key, value) in wanted {
            if present.get(key) != Some(value) {
                changes.push((key.clone(), Some(value.clone())));
            }
        }
        self.change(&changes);
        had_more
    }
}
