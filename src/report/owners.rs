//! An audit's findings and storage, added up for each value of `--owner-label`.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use bytesize::ByteSize;
use schemars::JsonSchema;
use serde::Serialize;

use super::finding::FindingReport;
use crate::model::{Leak, Severity};

/// What stands for the owner of what has no such label.
pub const NOBODY: &str = "(none)";

/// One team's part of an audit.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "Owner")]
pub struct OwnerTotals {
    /// The label's value; null for what has none.
    pub owner: Option<String>,
    pub findings: usize,
    pub high: usize,
    pub medium: usize,
    pub low: usize,
    pub info: usize,
    /// The storage that has been left behind already.
    pub leaked_bytes: u64,
    /// That of stuck deletions and orphaned objects, which forcing them would destroy or leave behind.
    pub at_stake_bytes: u64,
}

/// Adds up findings and disks, each with what tells its cluster from others.
#[derive(Default)]
pub struct OwnerTally<'a> {
    owners: BTreeMap<Option<&'a String>, OwnerTotals>,
    /// Each thing once, by cluster and identifier, with its owner and whether it has leaked.
    storage: BTreeMap<(&'a str, &'a str), (Option<&'a String>, u64, bool)>,
}

impl<'a> OwnerTally<'a> {
    pub fn add_finding(&mut self, cluster: &'a str, finding: &'a FindingReport) {
        let totals = self.owners.entry(finding.owner.as_ref()).or_default();
        totals.findings += 1;
        *match finding.severity {
            Severity::High => &mut totals.high,
            Severity::Medium => &mut totals.medium,
            Severity::Low => &mut totals.low,
            Severity::Info => &mut totals.info,
        } += 1;
        for leak in &finding.leaks {
            self.add_storage(cluster, finding.owner.as_ref(), leak, finding.has_leaked());
        }
    }

    pub fn add_storage(
        &mut self,
        cluster: &'a str,
        owner: Option<&'a String>,
        thing: &'a Leak,
        has_leaked: bool,
    ) {
        if let Some(size) = bytes(thing) {
            self.storage
                .entry((cluster, &thing.id))
                .or_insert((owner, size, has_leaked));
        }
    }

    /// Those with the gravest findings first, and what has no owner last.
    pub fn finish(mut self) -> Vec<OwnerTotals> {
        for (owner, size, has_leaked) in self.storage.into_values() {
            let totals = self.owners.entry(owner).or_default();
            let sum = if has_leaked {
                &mut totals.leaked_bytes
            } else {
                &mut totals.at_stake_bytes
            };
            *sum = sum.saturating_add(size);
        }
        let mut all = Vec::new();
        for (owner, totals) in self.owners {
            all.push(OwnerTotals {
                owner: owner.cloned(),
                ..totals
            });
        }
        all.sort_by_key(|one| {
            (
                one.owner.is_none(),
                Reverse((one.high, one.medium, one.low)),
            )
        });
        all
    }
}

pub fn bytes(thing: &Leak) -> Option<u64> {
    Some(thing.site.size.as_ref()?.parse::<ByteSize>().ok()?.as_u64())
}

pub fn size_phrase(bytes: u64) -> String {
    if bytes == 0 {
        "0".into()
    } else {
        ByteSize(bytes).to_string()
    }
}

impl OwnerTotals {
    pub const HEADER: [&str; 8] = [
        "Owner", "Findings", "High", "Medium", "Low", "Info", "Leaked", "At stake",
    ];

    pub fn name(&self) -> &str {
        self.owner.as_deref().unwrap_or(NOBODY)
    }

    pub fn cells(&self) -> Vec<String> {
        let mut cells = vec![self.name().to_owned()];
        cells.extend(
            [self.findings, self.high, self.medium, self.low, self.info]
                .map(|number| number.to_string()),
        );
        cells.extend([self.leaked_bytes, self.at_stake_bytes].map(size_phrase));
        cells
    }

    /// For the formats that have no place for a table.
    pub fn line(&self) -> String {
        let [leaked, at_stake] = [self.leaked_bytes, self.at_stake_bytes].map(size_phrase);
        let findings = crate::model::text::count(self.findings, "finding");
        format!(
            "Owner {}: {findings}, {} high. Storage leaked: {leaked}; at stake: {at_stake}.",
            self.name(),
            self.high
        )
    }
}
