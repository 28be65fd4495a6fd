//! The connection to an API server: reads and dry runs. A real write must come from the journal.

mod api;
mod body;
mod discovery;
mod page;
mod read;
mod transport;
mod write;

use std::rc::Rc;
use std::time::Duration;

pub use api::Api;
use serde_json::Value;
pub use transport::CONCURRENCY;
use transport::Transport;
use write::Sending;
pub use write::{Write, check_removal};

use crate::access::{Endpoint, Logins};
use crate::catalog::Catalog;
use crate::error::{Error, Result};
use crate::journal::{Journaled, Receipt};
use crate::model::{ClusterId, Discovery, Failure, FailureKind, Moment, ObjectRef, Tick};
use crate::snapshot::{Snapshot, Wants};

pub struct Cluster {
    transport: Transport,
    pub id: ClusterId,
    /// The namespace of the context, unless that is `default`.
    pub namespace: Option<String>,
    /// The kubeconfig's name for the user, or whom they impersonate.
    configured_user: Option<String>,
    /// Whether a Secret that is read for a backup comes with its values.
    pub reads_secrets: bool,
}

impl Cluster {
    /// Logs in. Nothing is sent to the server yet.
    pub async fn connect(endpoint: Endpoint, logins: Rc<Logins>, request_timeout: Duration) -> Result<Self> {
        let (id, configured_user) = (endpoint.id.clone(), endpoint.user_name.clone());
        let namespace = endpoint.namespace.clone().filter(|name| name != "default");
        Ok(Self {
            transport: Transport::new(endpoint, logins, request_timeout).await?,
            id,
            namespace,
            configured_user,
            reads_secrets: true,
        })
    }

    /// Uses half as many connections. Among many clusters, their handshakes cost more time than they save.
    pub fn narrow(&self) {
        self.transport.narrow();
    }

    /// Learns which cluster this is and what it serves.
    pub async fn open(&mut self) -> Result<Snapshot> {
        let system = self.transport.get::<Value>("/api/v1/namespaces/kube-system", transport::JSON);
        let (system, discovery) = tokio::join!(system, discovery::discover(&self.transport));
        let discovery = discovery.map_err(|failure| self.error(&failure))?;
        self.id.uid = match system {
            Ok(system) => system["metadata"]["uid"].as_str().map(Into::into),
            Err(failure) if matches!(failure.kind, FailureKind::Forbidden | FailureKind::NotFound) => None,
            Err(failure) => return Err(self.error(&failure)),
        };
        let mut snapshot = Snapshot::new(self.id.clone(), discovery);
        snapshot.set_time(self.now());
        Ok(snapshot)
    }

    /// The end of a container's log.
    pub async fn log(&self, pod: &ObjectRef, container: &str, previous: bool) -> Result<String, Failure> {
        let pod = write::path_of("v1", &pod.resource, pod.ns(), Some(&pod.name));
        let path = format!(
            "{pod}/log?container={}&previous={previous}&tailLines=5000&limitBytes=8000000",
            write::encode(container)
        );
        Ok(String::from_utf8_lossy(&self.transport.get_bytes(&path, "*/*").await?.0).into_owned())
    }

    /// One request, for shell completion.
    pub async fn terminating_namespaces(&self) -> Option<Vec<String>> {
        let path = "/api/v1/namespaces?fieldSelector=status.phase%3DTerminating";
        let list: Value = self.transport.get(path, transport::JSON).await.ok()?;
        Some(
            list["items"]
                .as_array()?
                .iter()
                .filter_map(|item| item["metadata"]["name"].as_str().map(Into::into))
                .collect(),
        )
    }
}

impl Api for Cluster {
    fn now(&self) -> Moment {
        self.transport.now()
    }

    async fn discover(&self) -> Result<Discovery, Failure> {
        discovery::discover(&self.transport).await
    }

    async fn fetch(
        &self,
        wants: Wants,
        snapshot: &mut Snapshot,
        catalog: &Catalog,
        progress: &dyn Fn(usize, usize),
    ) -> Result<(), Failure> {
        self.read(wants, snapshot, catalog, progress).await
    }

    async fn current(&self, ids: &[&ObjectRef]) -> Vec<Result<Option<Value>, Failure>> {
        self.read_all_uncut(ids).await
    }

    async fn commit(&self, write: Journaled<Write>, send_by: Option<Tick>) -> (Receipt, Result<Value, Failure>) {
        let (write, receipt) = write.spend();
        (receipt, self.send(&write, Sending::Real(send_by)).await)
    }

    async fn rehearse(&self, write: &Write) -> Result<Value, Failure> {
        self.send(write, Sending::DryRun).await
    }

    async fn user(&self) -> Option<String> {
        self.who_am_i().await.or(self.configured_user.clone())
    }

    fn try_again(&self) {
        self.transport.try_again();
    }

    fn error(&self, failure: &Failure) -> Error {
        let is_plain = self.id.server.as_ref().is_some_and(|server| server.starts_with("http://"));
        let error = match failure.kind {
            FailureKind::Unauthorized | FailureKind::Forbidden if is_plain => {
                Error::new(format!("the cluster ({}) wants credentials: {failure}", self.id))
                    .hint("none are sent over plain HTTP; begin the server's address with https://")
            }
            FailureKind::Unauthorized => {
                Error::new(format!("the cluster ({}) rejects the credentials: {failure}", self.id))
                    .hint("log in again, or choose others with --user or --token")
            }
            FailureKind::Forbidden => {
                Error::new(format!("the cluster ({}) refuses even discovery: {failure}", self.id))
                    .hint("check that the context has a user with credentials")
            }
            _ => Error::new(format!("cannot reach the cluster ({}): {failure}", self.id))
                .hint("check the context and the network, or raise --request-timeout"),
        };
        Error { hint: self.transport.advice().or(error.hint), ..error }
    }
}
