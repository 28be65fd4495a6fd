//! The report, and its forms. Text from a cluster stays text in every one of them.

mod baseline;
mod finding;
mod format;
mod groups;
pub mod history;
mod invocation;
pub mod proposal;
mod roots;
mod screen;
mod steps;
mod suggest;
mod totals;
mod tree;
pub mod words;

use std::collections::BTreeSet;
use std::time::Duration;

pub use baseline::{Baseline, Novelty, Scope};
pub use finding::FindingReport;
pub use groups::{destroy_lines, group_by, kept_lines, objects_phrase};
pub use invocation::{Invocation, flag};
use jiff::Timestamp;
pub use roots::Root;
use schemars::JsonSchema;
pub use screen::{Screen, clip};
use serde::Serialize;
pub use totals::Totals;

use self::format::{csv, fleet, html, markdown, names, prometheus, table};
use crate::error::{Error, Exit, Result};
use crate::model::text::is_unprintable;
use crate::model::{Action, Allowance, ClusterId, Gap, Kept, Leak, ObjectRef, TargetStatus};
use crate::plan::{Gate, Step};

const SCHEMA: &str = "unwedge/v1";
const FLEET_SCHEMA: &str = "unwedge-fleet/v1";

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Format {
    Table,
    Wide,
    Json,
    Yaml,
    Markdown,
    Csv,
    Name,
    Html,
    Prometheus,
}

/// What the report leads with.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Layout {
    #[default]
    Causes,
    Tree,
    Audit,
    Steps,
    Emptying,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema, strum::Display,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Outcome {
    Done,
    Planned,
    Skipped,
    Failed,
    Refused,
}

/// One write, made or not.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct StepReport {
    pub action: &'static str,
    pub object: ObjectRef,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub finalizer: Option<String>,
    pub needs: Vec<Allowance>,
    pub outcome: Outcome,
    /// Why it was skipped or refused, or how it failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// It is for a layer that is still hidden, and is made only if that turns out as foreseen.
    pub foreseen: bool,
    #[serde(skip)]
    pub declined: bool,
    #[serde(skip)]
    pub source: Action,
}

impl StepReport {
    pub fn new(step: &Step, outcome: Outcome, message: Option<String>) -> Self {
        let action = &step.remedy.action;
        Self {
            action: action.name(),
            object: step.remedy.object.clone(),
            finalizer: action.finalizer().map(Into::into),
            needs: step.needs.clone(),
            outcome,
            message,
            foreseen: false,
            declined: step.is_declined(),
            source: action.clone(),
        }
    }

    pub fn label(&self) -> String {
        if self.declined {
            "declined".into()
        } else {
            self.outcome.to_string()
        }
    }

    /// A step that has not been carried out.
    pub fn unsent(step: &Step) -> Self {
        match &step.gate {
            Gate::Refused(refusal) => {
                Self::new(step, Outcome::Refused, Some(words::refusal(refusal)))
            }
            _ => Self::new(step, Outcome::Planned, None),
        }
    }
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
    /// The server's time at the last look; null if there was none.
    #[serde(rename = "time")]
    pub now: Option<Timestamp>,
    pub dry_run: bool,
    /// Why the run ended early.
    pub error: Option<String>,
    pub exit_code: u8,
    pub cluster: ClusterId,
    /// Whether everything that the findings rest on could be read.
    pub complete: bool,
    pub gaps: Vec<Gap>,
    pub targets: Vec<TargetStatus>,
    /// The objects that are stuck in an Active namespace that `scan` or `explain` was given.
    pub inside: Vec<TargetStatus>,
    pub findings: Vec<FindingReport>,
    #[serde(flatten)]
    pub comparison: Option<baseline::Comparison>,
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
    /// How long that would first wait for `--grace`.
    #[serde(skip)]
    pub wait: Option<Duration>,
    #[serde(skip)]
    pub layout: Layout,
    /// With `--contexts`, the report of each. This one then says only how the run ended.
    #[serde(skip)]
    pub fleet: Option<Vec<Report>>,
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
        self.exit_code = result
            .as_ref()
            .map_or_else(|error| error.exit, |exit| *exit)
            .code();
        self.error = result.as_ref().err().map(ToString::to_string);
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

    /// The part of `destroys` that is still there.
    fn undestroyed(&self) -> Vec<&Leak> {
        let destroyed: BTreeSet<&Leak> = self.destroyed.iter().collect();
        self.destroys
            .iter()
            .filter(|thing| !destroyed.contains(thing))
            .collect()
    }

    /// The heading above `next`.
    fn next_heading(&self) -> String {
        let wait = |wait: Duration| {
            format!(
                "Next (it first gives controllers up to {}s; --grace 0s skips that)",
                wait.as_secs_f64().ceil()
            )
        };
        let words = || self.next.iter().flat_map(|next| next.split(' '));
        let repairs = words()
            .take(3)
            .any(|word| ["fix", "teardown", "empty"].contains(&word))
            && !words().any(|word| word == "--dry-run");
        self.wait.filter(|_| repairs).map_or("Next".into(), wait)
    }

    /// What a format has no place for.
    pub fn asides(&self, format: Format) -> Vec<String> {
        let fleet = self.fleet.as_deref().filter(|reports| !reports.is_empty());
        let opening = || fleet.map_or_else(|| self.opening(), fleet::headline);
        let rest = || -> Vec<String> {
            let Some(reports) = fleet else {
                let gaps = groups::gap_lines(&self.gaps, 6)
                    .into_iter()
                    .map(|line| format!("Not read: {line}"));
                return gaps.chain(self.notes.clone()).collect();
            };
            let sections = fleet::remarks(reports, 3).into_iter();
            sections
                .flat_map(|(heading, lines)| {
                    lines
                        .into_iter()
                        .map(move |line| format!("{heading}: {line}"))
                })
                .collect()
        };
        match format {
            Format::Name => [opening(), rest()].concat(),
            Format::Csv => opening(),
            Format::Prometheus if self.fleet.is_some() => rest(),
            _ => Vec::new(),
        }
    }

    /// The totals of an audit.
    fn opening(&self) -> Vec<String> {
        self.totals.iter().flat_map(Totals::lines).collect()
    }

    /// Takes over a diagnosis, gravest findings first.
    pub fn set_findings(&mut self, mut findings: Vec<FindingReport>) {
        findings.sort_by(|a, b| {
            (b.severity, a.cause, &a.object, &a.id).cmp(&(a.severity, b.cause, &b.object, &b.id))
        });
        self.findings = findings;
    }

    pub fn render(&self, format: Format, screen: Screen) -> Result<String> {
        if let Some(reports) = self
            .fleet
            .as_ref()
            .filter(|reports| !reports.is_empty() || format != Format::Prometheus)
        {
            return fleet::Fleet::new(self, reports).render(format, screen);
        }
        let alone = std::slice::from_ref(self);
        Ok(match format {
            Format::Json => json(self)?,
            Format::Yaml => yaml(self)?,
            Format::Prometheus if self.exit_code != Exit::Usage.code() => prometheus::render(alone),
            Format::Prometheus => String::new(),
            // An error before the first look is on stderr, and there is nothing to add to it.
            _ if self.now.is_none() => String::new(),
            Format::Table => table::render(self, screen, false),
            Format::Wide => table::render(self, screen, true),
            Format::Markdown => markdown::render(self),
            Format::Csv => csv::render(alone),
            Format::Name => names::render(self, None),
            Format::Html => html::render(alone),
        })
    }
}

/// JSON leaves some characters raw that a terminal would act on. They occur only inside strings.
pub fn json(value: &impl Serialize) -> Result<String> {
    let text = serde_json::to_string_pretty(value)
        .map_err(|error| Error::new(format!("cannot write JSON: {error}")))?;
    let mut safe = String::with_capacity(text.len() + 1);
    for c in text.chars().chain(['\n']) {
        if c != '\n' && is_unprintable(c) {
            safe.push_str(&format!("\\u{:04x}", u32::from(c)))
        } else {
            safe.push(c)
        }
    }
    Ok(safe)
}

pub fn yaml(value: &impl Serialize) -> Result<String> {
    let text = serde_saphyr::to_string(value)
        .map_err(|error| Error::new(format!("cannot write YAML: {error}")))?;
    // JSON is YAML too, and can escape anything.
    if text.contains(|c| c != '\n' && is_unprintable(c)) {
        json(value)
    } else {
        Ok(text)
    }
}
