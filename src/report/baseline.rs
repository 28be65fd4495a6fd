//! Holds an audit against an earlier report: what is new, what was known, and what has gone.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::groups::{group_by, objects_phrase};
use super::{FLEET_SCHEMA, Report, SCHEMA};
use crate::catalog::Rule;
use crate::error::Result;
use crate::input::Source;
use crate::model::resource::{group_of, is_built_in};
use crate::model::{Cause, ClusterId, ObjectRef, Severity, Target};

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema, strum::Display,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Novelty {
    New,
    Known,
}

/// A finding of the baseline, as it was then.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Earlier {
    pub id: String,
    pub cause: String,
    pub severity: String,
    pub summary: String,
    pub object: ObjectRef,
    /// The gaps of the audit that saw it. They did not hide it then, so do not now.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    despite: BTreeSet<String>,
    #[serde(default, skip_serializing)]
    #[schemars(skip)]
    resolved: bool,
}

/// The findings of `--baseline` that this report lacks.
#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Comparison {
    /// They have gone.
    pub fixed: Vec<Earlier>,
    /// A gap could hide them, or they were not looked for. They stay known to an audit that has this one as its baseline.
    pub unseen: Vec<Earlier>,
}

#[derive(Deserialize)]
struct Unread {
    what: String,
}

#[derive(Deserialize)]
struct Past {
    cluster: ClusterId,
    findings: Vec<Earlier>,
    #[serde(default)]
    unseen: Vec<Earlier>,
    gaps: Vec<Unread>,
    error: Option<String>,
    /// The report as it was saved.
    #[serde(skip)]
    whole: Value,
}

pub struct Baseline(Vec<Past>);

/// What an audit looked for.
#[derive(Default)]
pub struct Scope<'a> {
    /// None means the whole cluster.
    pub namespaces: &'a [String],
    pub releases: bool,
    /// The rules for leftover namespaces.
    pub rules: &'a [Rule],
    /// What is being deleted, but not yet for `--grace`.
    pub settling: BTreeSet<Target>,
}

impl Baseline {
    pub fn parse(source: &Source) -> Result<Self> {
        let hint = "save one with `unwedge audit -o json --output-file FILE`";
        let mut reports = Vec::new();
        let documents = source
            .documents::<Value>()
            .map_err(|error| error.hint(hint))?;
        if documents.is_empty() {
            return Err(source
                .error("it is empty, as a file is that the shell's > has just opened")
                .hint(hint));
        }
        for mut document in documents {
            let unaudited = document
                .as_object_mut()
                .and_then(|fields| fields.remove("unaudited"));
            let list = match document["schema"].as_str() {
                Some(SCHEMA) => Value::from([document]),
                Some(FLEET_SCHEMA) => document["reports"].take(),
                Some(other) => {
                    return Err(source
                        .error(format!(
                            "its schema is {other}, not {SCHEMA} or {FLEET_SCHEMA}"
                        ))
                        .hint(hint));
                }
                None => return Err(source.error("it is not a report of unwedge").hint(hint)),
            };
            let damaged = |error| {
                source
                    .error(format!("the report is damaged: {error}"))
                    .hint(hint)
            };
            for list in [list].into_iter().chain(unaudited) {
                for whole in Vec::<Value>::deserialize(list).map_err(damaged)? {
                    let past = Past::deserialize(&whole).map_err(damaged)?;
                    reports.push(Past { whole, ..past });
                }
            }
        }
        Ok(Self(reports))
    }

    /// The uid decides where both have one; else context and server must agree. Of several contexts for one cluster, the namesake is taken.
    fn past(&self, cluster: &ClusterId) -> Option<&Past> {
        let same = |a: &Option<String>, b: &Option<String>| {
            a.as_ref().zip(b.as_ref()).map(|(a, b)| a == b)
        };
        let likeness = |past: &Past| {
            [
                same(&past.cluster.uid, &cluster.uid),
                same(&past.cluster.context, &cluster.context),
                same(&past.cluster.server, &cluster.server),
            ]
        };
        let fits = |past: &&Past| match likeness(past) {
            [Some(is_same), ..] => is_same,
            [None, None, None] => self.0.len() == 1,
            [None, context, server] => context != Some(false) && server != Some(false),
        };
        self.0
            .iter()
            .filter(fits)
            .max_by_key(|past| likeness(past).map(|is_same| is_same == Some(true)))
    }

    /// Its reports that none of these takes the place of, with their clusters.
    pub fn others(&self, reports: &[Report]) -> Vec<(&ClusterId, &Value)> {
        let renewed: Vec<&Past> = reports
            .iter()
            .filter_map(|report| self.past(&report.cluster))
            .collect();
        let is_renewed = |past: &Past| {
            // A cluster that was made anew has another uid under the same context.
            let is_namesake = |report: &Report| {
                past.cluster.context.is_some() && report.cluster.context == past.cluster.context
            };
            renewed.iter().any(|other| std::ptr::eq(*other, past))
                || reports.iter().any(is_namesake)
        };
        self.0
            .iter()
            .filter(|past| !is_renewed(past))
            .map(|past| (&past.cluster, &past.whole))
            .collect()
    }

    pub fn covers(&self, cluster: &ClusterId) -> bool {
        self.past(cluster).is_some()
    }

    /// A report with no time is of a cluster that could not be read at all.
    pub fn compare(&self, report: &mut Report, scope: &Scope) {
        let past = self.past(&report.cluster);
        let seen = past
            .into_iter()
            .flat_map(|past| &past.findings)
            .filter(|finding| !finding.resolved);
        let old_gaps = BTreeSet::from_iter(
            past.into_iter()
                .flat_map(|past| &past.gaps)
                .map(|gap| gap.what.clone()),
        );
        let seen = seen.map(|finding| Earlier {
            despite: old_gaps.clone(),
            ..finding.clone()
        });
        let earlier: Vec<Earlier> = seen
            .chain(past.into_iter().flat_map(|past| past.unseen.clone()))
            .collect();
        // A severity that only a later version has hides nothing.
        let known: BTreeMap<&String, Option<Severity>> = earlier
            .iter()
            .map(|finding| (&finding.id, finding.severity.parse().ok()))
            .collect();
        for finding in &mut report.findings {
            let before = known.get(&finding.id).copied().flatten();
            finding.baseline = Some(if before >= Some(finding.severity) {
                Novelty::Known
            } else {
                Novelty::New
            });
            if let Some(before) = before.filter(|before| *before < finding.severity) {
                finding
                    .evidence
                    .push(format!("Its severity was {before} in the baseline."));
            }
        }
        let present: BTreeSet<&String> =
            report.findings.iter().map(|finding| &finding.id).collect();
        let mut comparison = Comparison::default();
        for finding in earlier
            .into_iter()
            .filter(|finding| !present.contains(&finding.id))
        {
            let is_hidden = report.gaps.iter().any(|gap| {
                finding.is_in(&gap.what)
                    || (!finding.despite.contains(&gap.what) && finding.rests_on(&gap.what))
            });
            if report.now.is_some() && finding.is_within(scope) && !is_hidden {
                comparison.fixed.push(Earlier {
                    despite: BTreeSet::new(),
                    ..finding
                });
            } else {
                comparison.unseen.push(finding);
            }
        }
        if !report.findings.is_empty()
            && past.is_none_or(|past| past.error.is_some() && past.unseen.is_empty())
        {
            report
                .notes
                .push("The baseline has no audit of this cluster, so every finding is new.".into());
        }
        report.comparison = Some(comparison);
    }
}

impl Earlier {
    /// `None` for one that a later version has.
    fn cause(&self) -> Option<Cause> {
        self.cause.parse().ok()
    }

    fn is_within(&self, scope: &Scope) -> bool {
        let is_covered = scope.namespaces.is_empty()
            || scope
                .namespaces
                .iter()
                .any(|name| Some(name.as_str()) == self.object.namespace_or_self());
        let mut holders = self
            .object
            .namespace_or_self()
            .map(Target::of_namespace)
            .into_iter()
            .chain([Target::from(&self.object)]);
        let is_sought = |cause| match cause {
            Cause::UntrackedRelease => scope.releases,
            // The summary is all that a report has of the rule.
            Cause::LeftoverNamespace => scope
                .rules
                .iter()
                .any(|rule| self.summary.starts_with(&format!("{} ", rule.name))),
            _ => true,
        };
        is_covered
            && self.cause().is_some_and(is_sought)
            && !holders.any(|holder| scope.settling.contains(&holder))
    }

    /// Whether the object itself is in what was not read: a type, a group version, or all that a dump lacks.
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

impl Comparison {
    pub const FIXED: &str = "Fixed since the baseline";
    pub const UNSEEN: &str = "In the baseline, and could not be checked";

    /// Each heading, with its lines.
    pub fn sections(&self, names: usize) -> [(&'static str, Vec<String>); 2] {
        [
            (Self::FIXED, by_cause(&self.fixed, names)),
            (Self::UNSEEN, by_cause(&self.unseen, names)),
        ]
    }
}

/// One line for each cause.
pub fn by_cause(findings: &[Earlier], names: usize) -> Vec<String> {
    let line = |group: &Vec<&Earlier>| {
        let objects = objects_phrase(group.iter().map(|finding| &finding.object), names);
        Some(format!("[{}] {objects}", group.first()?.cause))
    };
    group_by(findings, |finding| &finding.cause)
        .iter()
        .filter_map(line)
        .collect()
}
