//! Talks to one API server: discovery, lists, dry runs and writes. A real write must come from the journal.
//!
//! kube builds the requests and sends them. Retries, deadlines, the server's clock and the decoding of a list while it
//! arrives are ours, since `Api<K>` has none of them. No decision about the cluster's objects belongs here.

mod api;
mod archive;
mod body;
mod concurrency;
mod discovery;
mod liveness;
mod metrics;
mod objects;
mod page;
mod paging;
mod probe;
mod read;
mod request;
mod retry;
mod team_catalog;
#[cfg(test)]
mod tests;
mod transport;
mod witnesses;
mod write;

use std::rc::Rc;
use std::time::Duration;

pub use api::Api;
#[cfg(test)]
pub use archive::Listed;
pub use archive::{Archive, Query};
pub use concurrency::CONCURRENCY;
use futures_util::future::OptionFuture;
use kube::core::params::ListParams;
use kube::core::subresource::LogParams;
use objects::ObjectReader;
use request::{JSON, Request, collection, collection_of};
use serde_json::Value;
use transport::Transport;
use write::Sending;
pub use write::{Write, check_removal};

use crate::catalog::{Catalog, CatalogFile};
use crate::client::{Client, Endpoint, Logins};
use crate::error::{Error, Result};
use crate::journal::{Journaled, Receipt};
use crate::model::resource::NAMESPACES;
use crate::model::{ClusterId, Discovery, Failure, FailureKind, Moment, ObjectRef, Tick};
use crate::snapshot::{PendingReads, Snapshot};

/// A real API server.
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
    pub async fn connect(
        endpoint: Endpoint,
        logins: Rc<Logins>,
        request_timeout: Duration,
    ) -> Result<Self> {
        let (id, configured_user) = (endpoint.id.clone(), endpoint.user_name.clone());
        let namespace = endpoint.namespace.clone().filter(|name| name != "default");
        let client = Client::new(&endpoint, &logins, None).await?;
        Ok(Self {
            transport: Transport::new(client, endpoint, logins, request_timeout),
            id,
            namespace,
            configured_user,
            reads_secrets: true,
        })
    }

    /// Uses half as many connections. Among many clusters, their handshakes cost more time than they save.
    pub fn reduce_concurrency(&self) {
        self.transport.slots.cap(CONCURRENCY / 2);
    }

    /// Learns which cluster this is.
    pub async fn identify(&self) -> Result<ClusterId> {
        let namespaces = collection("v1", &NAMESPACES, None);
        let uid = match objects::get(&self.transport, &namespaces, "kube-system", JSON).await {
            Ok(found) => {
                found.and_then(|(system, _)| system["metadata"]["uid"].as_str().map(Into::into))
            }
            Err(failure) if failure.kind == FailureKind::Forbidden => None,
            Err(failure) => return Err(self.error(&failure)),
        };
        Ok(ClusterId {
            uid,
            ..self.id.clone()
        })
    }

    /// The team's catalog files, or why they could not be listed. One that is no text is an error.
    pub async fn catalog_files(&self) -> Result<Result<Vec<CatalogFile>, Failure>> {
        match team_catalog::list(&self.transport).await {
            Ok(config_maps) => team_catalog::files(config_maps).map(Ok),
            Err(failure) => Ok(Err(failure)),
        }
    }

    /// Learns which cluster this is and what it serves. With `wants_catalog`, the snapshot has the team's catalog
    /// files, or else comes with the reason why they could not be listed.
    pub async fn open(&self, wants_catalog: bool) -> Result<(Snapshot, Option<Failure>)> {
        let catalog = OptionFuture::from(wants_catalog.then(|| self.catalog_files()));
        let (id, discovery, catalog) = tokio::join!(self.identify(), self.discover(), catalog);
        let discovery = discovery.map_err(|failure| self.error(&failure))?;
        let mut snapshot = Snapshot::new(id?, discovery);
        snapshot.set_time(self.now());
        match catalog.transpose()?.transpose() {
            Ok(files) => snapshot.catalogs = files.unwrap_or_default(),
            Err(failure) => return Ok((snapshot, Some(failure))),
        }
        Ok((snapshot, None))
    }

    /// The end of a container's log.
    pub async fn log(
        &self,
        pod: &ObjectRef,
        container: &str,
        previous: bool,
    ) -> Result<String, Failure> {
        let params = LogParams {
            container: Some(container.into()),
            previous,
            tail_lines: Some(5000),
            limit_bytes: Some(8_000_000),
            ..LogParams::default()
        };
        let (log, _) = self
            .transport
            .bytes(&Request::read(
                collection_of(pod).logs(&pod.name, &params),
                "*/*",
            )?)
            .await?;
        Ok(String::from_utf8_lossy(&log).into_owned())
    }

    /// One request, for shell completion.
    pub async fn terminating_namespaces(&self) -> Option<Vec<String>> {
        let built = collection("v1", &NAMESPACES, None)
            .list(&ListParams::default().fields("status.phase=Terminating"));
        let list: Value = self
            .transport
            .json(&Request::read(built, JSON).ok()?)
            .await
            .ok()?;
        let names = list["items"]
            .as_array()?
            .iter()
            .filter_map(|item| item["metadata"]["name"].as_str());
        Some(names.map(Into::into).collect())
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
        wants: PendingReads,
        snapshot: &mut Snapshot,
        catalog: &Catalog,
        progress: &dyn Fn(usize, usize),
    ) -> Result<(), Failure> {
        read::fetch(&self.transport, wants, snapshot, catalog, progress).await
    }

    async fn current(&self, ids: &[&ObjectRef]) -> Vec<Result<Option<Value>, Failure>> {
        ObjectReader {
            transport: &self.transport,
            reads_secrets: self.reads_secrets,
        }
        .many(ids)
        .await
    }

    async fn commit(
        &self,
        write: Journaled<Write>,
        send_by: Option<Tick>,
    ) -> (Receipt, Result<Value, Failure>) {
        let (write, receipt) = write.spend();
        (
            receipt,
            write.send(&self.transport, Sending::Real(send_by)).await,
        )
    }

    async fn try_dry_run(&self, write: &Write) -> Result<Value, Failure> {
        write.send(&self.transport, Sending::DryRun).await
    }

    async fn user(&self) -> Option<String> {
        probe::who_am_i(&self.transport)
            .await
            .or(self.configured_user.clone())
    }

    async fn witnesses(&self) -> Vec<String> {
        witnesses::provider_ids(&self.transport)
            .await
            .unwrap_or_default()
    }

    fn try_again(&self) {
        self.transport.liveness.try_again();
    }

    fn error(&self, failure: &Failure) -> Error {
        let is_plain = self
            .id
            .server
            .as_ref()
            .is_some_and(|server| server.starts_with("http://"));
        let error = match failure.kind {
            FailureKind::Unauthorized | FailureKind::Forbidden if is_plain => Error::new(format!(
                "the cluster ({}) wants credentials: {failure}",
                self.id
            ))
            .hint("none are sent over plain HTTP; begin the server's address with https://"),
            FailureKind::Unauthorized => Error::new(format!(
                "the cluster ({}) rejects the credentials: {failure}",
                self.id
            ))
            .hint("log in again, or choose others with --user or --token"),
            FailureKind::Forbidden => Error::new(format!(
                "the cluster ({}) refuses even discovery: {failure}",
                self.id
            ))
            .hint("check that the context has a user with credentials"),
            _ => Error::new(format!("cannot reach the cluster ({}): {failure}", self.id))
                .hint("check the context and the network, or raise --request-timeout"),
        };
        Error {
            hint: self.transport.advice().or(error.hint),
            ..error
        }
    }
}
