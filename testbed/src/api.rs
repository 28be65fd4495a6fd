//! A small blocking client that shares no code with the program under test.

use std::sync::Arc;
use std::time::Duration;

use rustls::ServerConfig;
use rustls::pki_types::PrivateKeyDer;
use serde_json::{Value, json};
use ureq::Agent;
use ureq::tls::{Certificate, RootCerts, TlsConfig};

use crate::eventually;

pub(crate) fn cryptography() -> Arc<rustls::crypto::CryptoProvider> {
    Arc::new(rustls::crypto::aws_lc_rs::default_provider())
}

/// With a certificate, an agent for our own control plane; without, one for downloads.
pub(crate) fn agent(certificate: Option<&str>) -> Agent {
    let tls = TlsConfig::builder().unversioned_rustls_crypto_provider(cryptography());
    let config = Agent::config_builder();
    let Some(pem) = certificate else {
        return config.tls_config(tls.build()).build().into();
    };
    let tls = tls.root_certs(RootCerts::new_with_certs(&[Certificate::from_pem(
        pem.as_bytes(),
    )
    .unwrap()]));
    let config = config
        .tls_config(tls.build())
        .http_status_as_error(false)
        .proxy(None)
        .timeout_global(Some(Duration::from_secs(90)));
    config
        .max_idle_connections(64)
        .max_idle_connections_per_host(64)
        .build()
        .into()
}

/// The items of a list, or none.
pub fn items(list: &Value) -> Vec<Value> {
    list.as_array()
        .or(list["items"].as_array())
        .cloned()
        .unwrap_or_default()
}

#[derive(Clone)]
pub struct Api {
    pub(crate) agent: Agent,
    /// With the plane's certificate, for servers that stand beside it.
    pub(crate) serving: Arc<ServerConfig>,
    pub url: String,
    /// The field manager that the server records for our writes.
    manager: String,
}

impl Api {
    pub(crate) fn new(url: &str, identity: &rcgen::CertifiedKey<rcgen::KeyPair>) -> Self {
        let builder = ServerConfig::builder_with_provider(cryptography())
            .with_safe_default_protocol_versions()
            .unwrap();
        let key = PrivateKeyDer::Pkcs8(identity.signing_key.serialize_der().into());
        let serving = builder
            .with_no_client_auth()
            .with_single_cert(vec![identity.cert.der().clone()], key)
            .unwrap();
        Self {
            agent: agent(Some(&identity.cert.pem())),
            serving: serving.into(),
            url: url.into(),
            manager: "kubectl-testbed".into(),
        }
    }

    pub fn as_manager(&self, manager: &str) -> Self {
        Self {
            manager: manager.into(),
            ..self.clone()
        }
    }

    /// The status and the reply; status 0 if there was none. A PATCH with a list is a JSON Patch, else a merge.
    pub fn call(&self, method: &str, path: &str, body: &Value) -> (u16, Value) {
        let content_type = match (method, body.is_array()) {
            ("PATCH", true) => "application/json-patch+json",
            ("PATCH", false) => "application/merge-patch+json",
            _ => "application/json",
        };
        let request = ureq::http::Request::builder()
            .method(method)
            .uri(format!("{}{path}", self.url));
        let request = request
            .header("Authorization", "Bearer testbed")
            .header("User-Agent", &self.manager)
            .header("Content-Type", content_type);
        match self.agent.run(
            request
                .body(if body.is_null() {
                    String::new()
                } else {
                    body.to_string()
                })
                .unwrap(),
        ) {
            Ok(mut reply) => {
                let bytes = reply
                    .body_mut()
                    .with_config()
                    .limit(u64::MAX)
                    .read_to_vec()
                    .unwrap_or_default();
                (
                    reply.status().as_u16(),
                    serde_json::from_slice(&bytes)
                        .unwrap_or_else(|_| String::from_utf8_lossy(&bytes).into()),
                )
            }
            Err(error) => (0, error.to_string().into()),
        }
    }

    #[track_caller]
    pub fn must(&self, method: &str, path: &str, body: &Value) -> Value {
        let (status, reply) = self.call(method, path, body);
        assert!(
            (200..300).contains(&status),
            "{method} {path}: {status} {reply}"
        );
        reply
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.must("GET", path, &Value::Null)
    }

    /// Whatever can be listed now; nothing on an error.
    pub fn list(&self, path: &str) -> Vec<Value> {
        let list = self.call("GET", path, &Value::Null).1;
        let kind = list["kind"]
            .as_str()
            .and_then(|kind| kind.strip_suffix("List"));
        // The items of a built-in type's list come without these.
        let complete = |mut item: Value| {
            item["apiVersion"] = list["apiVersion"].clone();
            item["kind"] = kind.into();
            item
        };
        items(&list).into_iter().map(complete).collect()
    }

    #[track_caller]
    pub fn exists(&self, path: &str) -> bool {
        let (status, reply) = self.call("GET", path, &Value::Null);
        assert!(
            status == 200 || status == 404,
            "GET {path}: {status} {reply}"
        );
        status == 200
    }

    #[track_caller]
    pub fn is_deleting(&self, path: &str) -> bool {
        self.get(path)["metadata"]["deletionTimestamp"].is_string()
    }

    #[track_caller]
    pub fn patch(&self, path: &str, patch: Value) -> Value {
        self.must("PATCH", path, &patch)
    }

    #[track_caller]
    pub fn set_status(&self, path: &str, status: Value) {
        self.patch(&format!("{path}/status"), json!({"status": status}));
    }

    #[track_caller]
    pub fn delete(&self, path: &str) {
        self.must("DELETE", path, &Value::Null);
    }

    /// Creates an object, waiting for a new type or a new namespace's service account, and returns its path.
    #[track_caller]
    pub fn create(&self, object: Value) -> String {
        let path = crate::objects::path(&object);
        let collection = path.rsplit_once('/').unwrap().0;
        eventually(&format!("{path} can be created"), || {
            let (status, reply) = self.call("POST", collection, &object);
            let early = status == 404
                || reply["message"]
                    .as_str()
                    .is_some_and(|text| text.contains("service account"));
            assert!(
                status == 201 || early,
                "POST {collection}: {status} {reply}"
            );
            status == 201
        });
        if object["kind"] == "CustomResourceDefinition" {
            let spec = &object["spec"];
            let served = format!(
                "/apis/{}/{}",
                spec["group"].as_str().unwrap(),
                spec["versions"][0]["name"].as_str().unwrap()
            );
            let listed = |resource: &Value| resource["name"] == spec["names"]["plural"];
            eventually("the type is served", || {
                items(&self.call("GET", &served, &Value::Null).1["resources"])
                    .iter()
                    .any(listed)
            });
        }
        path
    }

    pub fn create_all(&self, objects: impl IntoIterator<Item = Value>) -> Vec<String> {
        objects
            .into_iter()
            .map(|object| self.create(object))
            .collect()
    }

    /// Creates a namespace, waits for what the control plane puts into it, and returns its path.
    pub fn namespace(&self, name: &str) -> String {
        let path = self.create(crate::objects::object("v1", "Namespace", name, json!({})));
        let furnished = || {
            ["serviceaccounts/default", "configmaps/kube-root-ca.crt"]
                .iter()
                .all(|part| self.exists(&format!("{path}/{part}")))
        };
        eventually("the namespace is furnished", furnished);
        path
    }

    /// Deletes namespaces in the plain way, and waits until the namespace controller has made its first pass.
    pub fn wedge(&self, names: &[&str]) {
        let paths = || {
            names
                .iter()
                .map(|name| format!("/api/v1/namespaces/{name}"))
        };
        paths().for_each(|path| self.delete(&path));
        for path in paths() {
            eventually("the namespace controller has had its turn", || {
                self.get(&path)["status"]["conditions"].is_array()
            });
        }
    }

    /// The one-liner that people paste.
    pub fn force_away(&self, name: &str) {
        let path = format!("/api/v1/namespaces/{name}");
        self.must(
            "PUT",
            &format!("{path}/finalize"),
            &crate::objects::object("v1", "Namespace", name, json!({})),
        );
        eventually("the namespace has gone", || !self.exists(&path));
    }
}
