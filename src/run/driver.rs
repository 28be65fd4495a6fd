//! Reads until a diagnosis wants nothing more.

use crate::catalog::Catalog;
use crate::cluster::Api;
use crate::diagnose::{Context, Memory, Settings};
use crate::error::{Error, Result};
use crate::model::{Failure, FailureKind, Gap, Moment};
use crate::report::Invocation;
use crate::snapshot::{Snapshot, View};
use crate::ui::Ui;

/// Far more than any chain of causes needs. It only guards against a server whose answers never settle.
const MAX_ROUNDS: usize = 200;

/// A snapshot, and the server that can add to it unless it came from a file.
pub struct Driver<'a, A> {
    pub api: Option<&'a A>,
    pub snapshot: Snapshot,
    pub catalog: &'a Catalog,
    pub ui: &'a Ui,
    pub invocation: &'a Invocation,
    /// Whether reads are shown as progress; a repair shows what it waits for instead.
    pub show_reads: bool,
}

impl<A: Api> Driver<'_, A> {
    pub fn now(&self) -> Moment {
        self.api.map_or(self.snapshot.moment(), Api::now)
    }

    pub fn error(&self, failure: &Failure) -> Error {
        self.api
            .map_or_else(|| Error::new(&failure.message), |api| api.error(failure))
    }

    /// Runs a pure function of the snapshot, reading what it asks for, until it asks for nothing.
    pub async fn read<T>(&mut self, work: impl Fn(&View) -> T) -> Result<(T, Vec<Gap>), Failure> {
        for _ in 0..MAX_ROUNDS {
            self.snapshot.set_time(self.now());
            let view = View::new(&self.snapshot);
            let result = work(&view);
            let (pending, gaps) = view.finish();
            let api = match self.api {
                Some(api) if !pending.is_empty() => api,
                _ => return Ok((result, gaps)),
            };
            drop(result);
            self.ui.debug(|| format!("reading {pending}"));
            let (ui, show, confirming) = (self.ui, self.show_reads, pending.confirming);
            api.fetch(pending, &mut self.snapshot, self.catalog, &|done, total| {
                if show {
                    ui.spin(&format!("reading the cluster: {done} of {total}"));
                }
            })
            .await?;
            if !confirming {
                self.snapshot.settle(api.now().tick);
            }
        }
        Err(Failure::new(
            FailureKind::Other,
            "its answers never settled; -v shows what is being read",
        ))
    }

    /// The same, for a diagnosis that no earlier observation has any bearing on.
    pub async fn diagnose<T>(
        &mut self,
        settings: &Settings<'_>,
        work: impl Fn(Context) -> T,
    ) -> Result<(T, Vec<Gap>)> {
        let memory = &Memory::default();
        self.read(|view| {
            work(Context {
                view,
                settings,
                memory,
            })
        })
        .await
        .map_err(|failure| self.error(&failure))
    }
}
