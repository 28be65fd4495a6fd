//! The part of the page to work from: each cause with its trees and commands.

use std::collections::BTreeSet;

use maud::{Markup, html};

use crate::model::text::count;
use crate::report::data::Report;
use crate::report::finding::{FindingReport, Novelty};
use crate::report::format::fleet::{Shared, all_shared};
use crate::report::group_by::group_by;
use crate::report::groups::Group;
use crate::report::lines::status_line;
use crate::report::owners::NOBODY;
use crate::report::phrases::{objects_phrase, targets_phrase};
use crate::report::tally::owners;
use crate::report::totals::{SEVERITIES, Totals};
use crate::report::tree::{self, Node};

/// A dead API can hold hundreds of namespaces, all in the same way.
const MAX_TREES: usize = 5;

pub fn causes(reports: &[Report]) -> Markup {
    let causes = all_shared(reports);
    html! {
        section #findings {
            h2 { "Findings" }
            @if causes.is_empty() { p.card.quiet { "None in what was read." } }
            @else { (filters(reports)) }
            @for one in &causes { (cause(one, reports.len() > 1)) }
        }
    }
}

/// The script shows these, since they do nothing without it.
fn filters(reports: &[Report]) -> Markup {
    html! {
        div #filters hidden {
            input #search type="search" placeholder="Filter by any text"
                aria-label="Filter by any text";
            select #severity aria-label="Severity" {
                option value="" { "Any severity" }
                @for severity in SEVERITIES { option { (severity) } }
            }
            select #cluster aria-label="Cluster" hidden[reports.len() < 2] {
                option value="" { "Any cluster" }
                @for report in reports { option value=(report.label()) { (report.label()) } }
            }
            @let owners = owners(reports).unwrap_or_default();
            select #owner aria-label="Owner" hidden[owners.is_empty()] {
                option value="" { "Any owner" }
                @for one in &owners { option value=(one.name()) { (one.name()) } }
            }
            label hidden[Totals::of(reports).trend.is_none()] {
                input #new type="checkbox"; " Only new"
            }
            output #shown .quiet {}
        }
    }
}

fn owner_of(finding: &FindingReport) -> &str {
    finding.owner.as_deref().unwrap_or(NOBODY)
}

fn cause(cause: &Shared, is_fleet: bool) -> Markup {
    let first = cause.all.first;
    html! {
        details.card.cause data-severity=(first.severity) data-owner=(owner_of(first)) {
            summary {
                span.badge.(first.severity) { (first.severity) } " "
                @if let Some(novelty) = cause.novelty() {
                    span.badge.new[novelty != "known"] { (novelty) } " "
                }
                @if let Some(owner) = &first.owner { span.badge { (owner) } " " }
                b { (cause.objects()) } " "
                span.quiet {
                    @if is_fleet { "in " (cause.clusters(3)) " " }
                    code { (first.cause) } ", " (count(cause.all.findings.len(), "finding"))
                }
                span.why { (cause.all.summary()) }
            }
            @for (report, group) in &cause.places { (place(report, group, is_fleet)) }
        }
    }
}

fn place(report: &Report, group: &Group, is_fleet: bool) -> Markup {
    let is_new = |finding: &&&FindingReport| finding.baseline == Some(Novelty::New);
    let new = group.findings.iter().filter(is_new).count();
    let blocked = group.blocks();
    let held: Vec<_> = report
        .targets
        .iter()
        .filter(|status| blocked.contains(&status.target))
        .collect();
    let (drawn, others) = held.split_at(held.len().min(MAX_TREES));
    let by_command = group_by(&group.findings, |finding| {
        (&finding.command, finding.baseline)
    });
    let own: BTreeSet<&String> = group.findings.iter().map(|finding| &finding.id).collect();
    html! {
        div.place data-cluster=(report.label()) data-findings=(group.findings.len()) data-new=(new) {
            @if is_fleet { h3 { (report.label()) } }
            ul.tree {
                @for status in drawn {
                    li {
                        (status_line(report, status))
                        (branches(&tree::of(report, status, false), &own))
                    }
                }
                @if !others.is_empty() {
                    li {
                        "Also held: "
                        (targets_phrase(others.iter().map(|status| &status.target), usize::MAX))
                    }
                }
                @if held.is_empty() {
                    @for part in Group::of(group.findings.iter().copied()) {
                        li { (node(&part, true)) }
                    }
                }
            }
            @for same in by_command {
                @if let Some(first) = same.first() {
                    p.objects {
                        @if first.baseline == Some(Novelty::New) { span.badge.new { "new" } " " }
                        (objects_phrase(same.iter().map(|finding| &finding.object), usize::MAX))
                    }
                    @if let Some(command) = &first.command {
                        div.command { pre { (command) } button type="button" hidden { "Copy" } }
                    }
                }
            }
        }
    }
}

/// The tree's other causes are named, and have their evidence under their own headings.
fn branches(nodes: &[Node], own: &BTreeSet<&String>) -> Markup {
    html! {
        @if !nodes.is_empty() {
            ul {
                @for Node { group, children, repeated } in nodes {
                    @let is_own = group.findings.iter().any(|finding| own.contains(&finding.id));
                    li { (node(group, !repeated && is_own)) (branches(children, own)) }
                }
            }
        }
    }
}

fn node(group: &Group, in_full: bool) -> Markup {
    html! {
        code { (group.first.cause) } " " b { (group.objects(3)) } ": " (group.summary())
        @if in_full {
            @for line in group.evidence() { p.quiet { (line) } }
            @for line in group.stake_lines(6) { p { (line) } }
            @if let Some(advice) = &group.first.advice { p { (advice) } }
        }
    }
}
