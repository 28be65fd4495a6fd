//! The report as data, which every format renders.

use std::collections::BTreeSet;
use std::time::Duration;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use super::comparison::Comparison;
use super::finding::FindingReport;
use super::owners::OwnerTotals;
use super::rescue::RescueReport;
use super::step::StepReport;
use super::totals::Totals;
use crate::catalog::CatalogFile;
use crate::error::{Exit, Result};
use crate::model::{ClusterId, Gap, Kept, Leak, TargetStatus};

pub const SCHEMA: &str = "unwedge/v1";
pub const FLEET_SCHEMA: &str = "unwedge-fleet/v1";

/// What the report leads with.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Layout {
    #[default]
    Causes,
    Tree,
    Audit,
    Steps,
    Emptying,
    Rescue,
}

/// What `-o json` and `-o yaml` print. Fields and enumerations may grow.
#[derive(Debug, Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(title = "unwedge report")]
pub struct Report {
    /// Always `unwedge/v1`.
    pub schema: &'static str,
    /// The id under which the audit log has this run's writes.
    pub run: String,
    /// Only in an audit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub totals: Option<Totals>,
    /// Only in an audit with `--owner-label`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub owners: Option<Vec<OwnerTotals>>,
    /// With that, the disks of what is stuck, each with its owner.
    #[serde(skip)]
    pub disks: Vec<(Option<String>, Leak)>,
    /// The server's time at the last look; null if there was none.
    #[serde(rename = "time")]
    pub now: Option<Timestamp>,
    pub dry_run: bool,
    /// Why the run ended early.
    pub error: Option<String>,
    pub exit_code: u8,
    pub cluster: ClusterId,
    /// The user's catalog files that are in use, the weakest first. Only their names are shown.
    #[serde(skip_serializing_if = "Vec::is_empty", serialize_with = "names_only")]
    #[schemars(with = "Vec<String>")]
    pub catalogs: Vec<CatalogFile>,
    /// Whether everything that the findings rest on could be read.
    pub complete: bool,
    pub gaps: Vec<Gap>,
    pub targets: Vec<TargetStatus>,
    /// The objects that are stuck in an Active namespace that `scan` or `explain` was given.
    pub inside: Vec<TargetStatus>,
    pub findings: Vec<FindingReport>,
    #[serde(flatten)]
    pub comparison: Option<Comparison>,
    #[serde(flatten)]
    pub rescue: Option<RescueReport>,
    pub steps: Vec<StepReport>,
    /// What the steps left behind; without steps, what forcing would. For `empty`, also all that has yet to go.
    pub leaks: Vec<Leak>,
    /// What the steps destroy, or would: disks, snapshots, databases, load balancers, machines, and unknown cleanups.
    pub destroys: Vec<Leak>,
    /// The part of `destroys` that the run has set off, and that was no longer there at its last look.
    #[serde(skip)]
    pub destroyed: Vec<Leak>,
    /// What stays on purpose.
    pub kept: Vec<Kept>,
    /// What was to stay, but whose cleanup had begun before it could be told so.
    #[serde(skip)]
    pub doubted: Vec<Leak>,
    /// The part of `leaks` that `empty` has yet to remove.
    #[serde(skip)]
    pub billed: Vec<Leak>,
    pub notes: Vec<String>,
    /// In a renewed baseline: its reports of the clusters that this run did not audit.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unaudited: Vec<serde_json::Value>,
    /// The command to run next.
    pub next: Option<String>,
    /// What to install again, which is better than skipping its cleanup.
    #[serde(skip)]
    pub reinstall: Option<String>,
    /// How long that would first wait for `--grace`.
    #[serde(skip)]
    pub wait: Option<Duration>,
    #[serde(skip)]
    pub layout: Layout,
    /// With `--contexts`, the report of each. This one then says only how the run ended.
    #[serde(skip)]
    pub fleet: Option<Vec<Report>>,
}

fn names_only<S: serde::Serializer>(
    files: &[CatalogFile],
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(files.iter().map(|file| &file.name))
}

impl Report {
    pub fn new() -> Self {
        let run = format!(
            "{}-{:06x}",
            Timestamp::now().strftime("%Y%m%d-%H%M%S"),
            fastrand::u32(..1 << 24)
        );
        Self {
            schema: SCHEMA,
            run,
            ..Self::default()
        }
    }

    pub fn conclude(&mut self, result: &Result<Exit>) {
        let (exit, error) = match result {
            Ok(exit) => (*exit, None),
            Err(error) => (error.exit, Some(error.to_string())),
        };
        self.exit_code = exit.code();
        self.error = error;
        self.complete &= self.error.is_none();
    }

    /// What the cluster is called among others.
    pub fn label(&self) -> &str {
        self.cluster
            .context
            .as_deref()
            .or(self.cluster.server.as_deref())
            .unwrap_or_default()
    }

    /// The targets, and the stuck objects in those that are Active.
    pub fn statuses(&self) -> impl Iterator<Item = &TargetStatus> {
        self.targets.iter().chain(&self.inside)
    }

    /// The part of an audit's `leaks` that has been left behind already.
    pub(super) fn leaked(&self) -> BTreeSet<&Leak> {
        let findings = self
            .findings
            .iter()
            .filter(|finding| self.layout == Layout::Audit && finding.has_leaked());
        findings.flat_map(|finding| &finding.leaks).collect()
    }

    /// The part of `destroys` that is still there.
    pub(super) fn undestroyed(&self) -> Vec<&Leak> {
        let destroyed: BTreeSet<&Leak> = self.destroyed.iter().collect();
        self.destroys
            .iter()
            .filter(|thing| !destroyed.contains(thing))
            .collect()
    }

    /// Takes over a diagnosis, gravest findings first.
    pub fn set_findings(&mut self, mut findings: Vec<FindingReport>) {
        findings.sort_by(|a, b| {
            (b.severity, a.cause, &a.object, &a.id).cmp(&(a.severity, b.cause, &b.object, &b.id))
        });
        self.findings = findings;
    }
}
