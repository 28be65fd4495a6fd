//! What a run needs of an API server. The simulation stands in for a real one here.

use serde_json::Value;

use super::write::Write;
use crate::catalog::Catalog;
use crate::error::Error;
use crate::journal::{Journaled, Receipt};
use crate::model::{Discovery, Failure, Moment, ObjectRef, Tick};
use crate::snapshot::{PendingReads, Snapshot};

pub trait Api {
    fn now(&self) -> Moment;

    async fn discover(&self) -> Result<Discovery, Failure>;

    /// Adds everything wanted to the snapshot. It fails only if the server as a whole does.
    /// `progress` hears how many reads of how many are done.
    async fn fetch(
        &self,
        wants: PendingReads,
        snapshot: &mut Snapshot,
        catalog: &Catalog,
        progress: &dyn Fn(usize, usize),
    ) -> Result<(), Failure>;

    /// The objects that now have these names, uncut and in the same order.
    async fn current(&self, ids: &[&ObjectRef]) -> Vec<Result<Option<Value>, Failure>>;

    /// Changes the cluster. A request that was turned away unheard is not sent again after `send_by`.
    async fn commit(
        &self,
        write: Journaled<Write>,
        send_by: Option<Tick>,
    ) -> (Receipt, Result<Value, Failure>);

    /// Runs a write through admission and validation without storing it.
    async fn try_dry_run(&self, write: &Write) -> Result<Value, Failure>;

    /// The name that the server knows us by, or else the kubeconfig's.
    async fn user(&self) -> Option<String>;

    /// The provider IDs of a few nodes, if they can be read at once.
    async fn witnesses(&self) -> Vec<String> {
        Vec::new()
    }

    /// Gives a server that stopped answering another chance.
    fn try_again(&self);

    /// The error that ends a run, for a failure of the server as a whole.
    fn error(&self, failure: &Failure) -> Error;
}
