//! Holds an audit against an earlier report: what is new, what was known, and what has gone.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde_json::Value;

use super::comparison::{Comparison, Earlier};
use super::data::{FLEET_SCHEMA, Report, SCHEMA};
use super::finding::{FindingReport, Novelty};
use crate::catalog::Rule;
use crate::error::{Error, Result};
use crate::input::Source;
use crate::model::resource::{group_of, is_built_in};
use crate::model::{Cause, ClusterId, Gap, Severity, Target};

const HINT: &str = "save one with `unwedge audit -o json --output-file FILE`";

/// The part of a saved gap that a comparison needs.
#[derive(Deserialize)]
struct SavedGap {
    what: String,
}

/// One cluster's report in a baseline.
#[derive(Deserialize)]
struct SavedReport {
    cluster: ClusterId,
    findings: Vec<Earlier>,
    #[serde(default)]
    unseen: Vec<Earlier>,
    gaps: Vec<SavedGap>,
    error: Option<String>,
    /// The report as it was saved.
    #[serde(skip)]
    json: Value,
}

/// The reports in the file that `--baseline` names.
pub struct Baseline(Vec<SavedReport>);

/// What an audit looked for.
#[derive(Default)]
pub struct AuditScope<'a> {
    /// None means the whole cluster.
    pub namespaces: Vec<String>,
    /// With a selector, the namespaces that it does not match. Any that is in neither list has gone.
    pub unselected: Option<Vec<String>>,
    pub releases: bool,
    /// The rules for leftover namespaces.
    pub rules: &'a [Rule],
    /// What is being deleted, but not yet for `--grace`.
    pub settling: BTreeSet<Target>,
}

impl Baseline {
    pub fn parse(source: &Source) -> Result<Self> {
        let documents = source
            .documents::<Value>()
            .map_err(|error| error.hint(HINT))?;
        if documents.is_empty() {
            return Err(invalid(
                source,
                "it is empty, as a file is that the shell's > has just opened",
            ));
        }
        let mut reports = Vec::new();
        for mut document in documents {
            let unaudited = document
                .as_object_mut()
                .and_then(|fields| fields.remove("unaudited"));
            let audited = match document["schema"].as_str() {
                Some(SCHEMA) => Value::from([document]),
                Some(FLEET_SCHEMA) => document["reports"].take(),
                Some(other) => {
                    let why = format!("its schema is {other}, not {SCHEMA} or {FLEET_SCHEMA}");
                    return Err(invalid(source, &why));
                }
                None => return Err(invalid(source, "it is not a report of unwedge")),
            };
            for list in [audited].into_iter().chain(unaudited) {
                let saved = SavedReport::parse_list(list)
                    .map_err(|error| invalid(source, &format!("the report is damaged: {error}")))?;
                reports.extend(saved);
            }
        }
        Ok(Self(reports))
    }

    /// The uid decides where both have one; else context and server must agree. Of several contexts
    /// for one cluster, the namesake is taken.
    fn report_of(&self, cluster: &ClusterId) -> Option<&SavedReport> {
        self.0
            .iter()
            .filter(|saved| match saved.agreement(cluster) {
                [Some(same_uid), ..] => same_uid,
                [None, None, None] => self.0.len() == 1,
                [None, context, server] => context != Some(false) && server != Some(false),
            })
            .max_by_key(|saved| saved.agreement(cluster).map(|same| same == Some(true)))
    }

    /// Its reports that none of these takes the place of, with their clusters.
    pub fn others(&self, reports: &[Report]) -> Vec<(&ClusterId, &Value)> {
        let renewed: Vec<&SavedReport> = reports
            .iter()
            .filter_map(|report| self.report_of(&report.cluster))
            .collect();
        let mut others = Vec::new();
        for saved in &self.0 {
            let is_renewed = renewed.iter().any(|other| std::ptr::eq(*other, saved));
            // A cluster that was made anew has another uid under the same context.
            let context = &saved.cluster.context;
            let has_namesake = context.is_some()
                && reports
                    .iter()
                    .any(|report| report.cluster.context == *context);
            if !is_renewed && !has_namesake {
                others.push((&saved.cluster, &saved.json));
            }
        }
        others
    }

    pub fn covers(&self, cluster: &ClusterId) -> bool {
        self.report_of(cluster).is_some()
    }

    /// A report with no time is of a cluster that could not be read at all.
    pub fn compare(&self, report: &mut Report, scope: &AuditScope) {
        let saved = self.report_of(&report.cluster);
        let earlier = saved.map(SavedReport::open_findings).unwrap_or_default();
        mark_novelty(&mut report.findings, &earlier);
        report.comparison = Some(fixed_and_unseen(report, earlier, scope));
        let lacks_audit =
            saved.is_none_or(|saved| saved.error.is_some() && saved.unseen.is_empty());
        if lacks_audit && !report.findings.is_empty() {
            let note = "The baseline has no audit of this cluster, so every finding is new.";
            report.notes.push(note.into());
        }
    }
}

fn invalid(source: &Source, why: &str) -> Error {
    source.error(why).hint(HINT)
}

fn mark_novelty(findings: &mut [FindingReport], earlier: &[Earlier]) {
    // A severity that only a later version has hides nothing.
    let known: BTreeMap<&String, Option<Severity>> = earlier
        .iter()
        .map(|finding| (&finding.id, finding.severity.parse().ok()))
        .collect();
    for finding in findings {
        let novelty = match known.get(&finding.id).copied().flatten() {
            Some(before) if before >= finding.severity => Novelty::Known,
            Some(before) => {
                finding
                    .evidence
                    .push(format!("Its severity was {before} in the baseline."));
                Novelty::New
            }
            None => Novelty::New,
        };
        finding.baseline = Some(novelty);
    }
}

/// An earlier finding that the report lacks is fixed only if this audit would have seen it.
fn fixed_and_unseen(report: &Report, earlier: Vec<Earlier>, scope: &AuditScope) -> Comparison {
    let present: BTreeSet<&String> = report.findings.iter().map(|finding| &finding.id).collect();
    let mut comparison = Comparison::default();
    for finding in earlier {
        if present.contains(&finding.id) {
            continue;
        }
        let is_hidden = report.gaps.iter().any(|gap| finding.is_hidden_by(gap));
        if report.now.is_some() && finding.is_within(scope) && !is_hidden {
            comparison.fixed.push(Earlier {
                despite: BTreeSet::new(),
                ..finding
            });
        } else {
            comparison.unseen.push(finding);
        }
    }
    comparison
}

impl SavedReport {
    fn parse_list(list: Value) -> serde_json::Result<Vec<Self>> {
        let mut reports = Vec::new();
        for json in Vec::<Value>::deserialize(list)? {
            let saved = Self::deserialize(&json)?;
            reports.push(Self { json, ..saved });
        }
        Ok(reports)
    }

    /// Whether the uid, the context and the server are the same; `None` where either side lacks it.
    fn agreement(&self, cluster: &ClusterId) -> [Option<bool>; 3] {
        [
            (&self.cluster.uid, &cluster.uid),
            (&self.cluster.context, &cluster.context),
            (&self.cluster.server, &cluster.server),
        ]
        .map(|(saved, current)| Some(saved.as_ref()? == current.as_ref()?))
    }

    /// What that audit saw, and then what it carried over from its own baseline.
    fn open_findings(&self) -> Vec<Earlier> {
        let gaps: BTreeSet<String> = self.gaps.iter().map(|gap| gap.what.clone()).collect();
        let mut open = Vec::new();
        for finding in self.findings.iter().filter(|finding| !finding.resolved) {
            open.push(Earlier {
                despite: gaps.clone(),
                ..finding.clone()
            });
        }
        open.extend(self.unseen.clone());
        open
    }
}

impl Earlier {
    /// `None` for one that a later version has.
    fn cause(&self) -> Option<Cause> {
        self.cause.parse().ok()
    }

    fn is_within(&self, scope: &AuditScope) -> bool {
        let namespace = self.object.namespace_or_self();
        let is_among = |names: &[String]| names.iter().any(|name| Some(name.as_str()) == namespace);
        let is_covered = is_among(&scope.namespaces)
            || match &scope.unselected {
                // What is stranded outlives its namespace, and the labels of that.
                Some(others) => {
                    namespace.is_some()
                        && !is_among(others)
                        && self.cause() != Some(Cause::Stranded)
                }
                None => scope.namespaces.is_empty(),
            };
        let is_settling = namespace
            .is_some_and(|name| scope.settling.contains(&Target::of_namespace(name)))
            || scope.settling.contains(&Target::from(&self.object));
        is_covered && self.is_looked_for(scope) && !is_settling
    }

    fn is_looked_for(&self, scope: &AuditScope) -> bool {
        match self.cause() {
            None => false,
            Some(Cause::UntrackedRelease) => scope.releases,
            // The summary is all that a report has of the rule.
            Some(Cause::LeftoverNamespace) => scope
                .rules
                .iter()
                .any(|rule| self.summary.starts_with(&format!("{} ", rule.name))),
            Some(_) => true,
        }
    }

    fn is_hidden_by(&self, gap: &Gap) -> bool {
        let is_new_gap = !self.despite.contains(&gap.what);
        self.is_in(&gap.what) || (is_new_gap && self.rests_on(&gap.what))
    }

    /// Whether the object itself is in what was not read: a type, a group version, or all that a
    /// dump lacks.
    fn is_in(&self, unread: &str) -> bool {
        let resource = &self.object.resource;
        unread == "dump"
            || unread == resource.to_string()
            || (unread.contains('/') && group_of(unread) == &*resource.group)
    }

    /// Whether finding it again may take what was not read.
    fn rests_on(&self, unread: &str) -> bool {
        let group = if unread.contains('/') {
            group_of(unread)
        } else {
            unread.split_once('.').map_or("", |(_, group)| group)
        };
        let is_machinery = is_built_in(group) && !["secrets", "configmaps"].contains(&unread);
        match self.cause() {
            Some(
                Cause::LeftoverVolume
                | Cause::LostClaim
                | Cause::StuckRelease
                | Cause::LeftoverChange,
            ) => false,
            Some(
                Cause::Finalizer
                | Cause::OrphanedFinalizer
                | Cause::Stranded
                | Cause::PodOnDeadNode
                | Cause::WebhookDown
                | Cause::ApiUnavailable,
            ) => is_machinery,
            _ => true,
        }
    }
}
