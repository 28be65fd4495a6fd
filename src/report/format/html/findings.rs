//! The part of the page to work from: each cause with its trees and commands, and what is at stake.

use std::collections::BTreeSet;

use maud::{Markup, html};

use crate::model::text::count;
use crate::model::{Leak, LeakClass};
use crate::report::data::Report;
use crate::report::finding::Novelty;
use crate::report::format::fleet::{Shared, shared};
use crate::report::group_by::group_by;
use crate::report::groups::Group;
use crate::report::lines::{leak_lines, status_line};
use crate::report::phrases::{objects_phrase, targets_phrase};
use crate::report::totals::{SEVERITIES, Totals};
use crate::report::tree::{self, Node};

/// A dead API can hold hundreds of namespaces, all in the same way.
const MAX_TREES: usize = 5;

pub fn causes(reports: &[Report]) -> Markup {
    let causes = shared(reports);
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
            label hidden[Totals::of(reports).trend.is_none()] {
                input #new type="checkbox"; " Only new"
            }
            output #shown .quiet {}
        }
    }
}

fn cause(cause: &Shared, is_fleet: bool) -> Markup {
    let first = cause.all.first;
    html! {
        details.card.cause data-severity=(first.severity) {
            summary {
                span.badge.(first.severity) { (first.severity) } " "
                @if let Some(novelty) = cause.novelty() {
                    span.badge.new[novelty != "known"] { (novelty) } " "
                }
                b { (cause.objects()) } " "
                span.quiet {
                    @if is_fleet { "in " (cause.clusters(3)) " " }
                    code { (first.cause) }
                }
                span.why { (cause.all.summary()) }
            }
            @for (report, group) in &cause.places { (place(report, group, is_fleet)) }
        }
    }
}

fn place(report: &Report, group: &Group, is_fleet: bool) -> Markup {
    let has_new = group
        .findings
        .iter()
        .any(|finding| finding.baseline == Some(Novelty::New));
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
        div.place data-cluster=(report.label()) data-new[has_new] {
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
            @for line in leak_lines(group.leaks(), 6) { p { "At stake: " (line) } }
            @if let Some(advice) = &group.first.advice { p { (advice) } }
        }
    }
}

pub fn leaks(reports: &[Report]) -> Markup {
    let mut leaks: BTreeSet<(&Leak, &str)> = BTreeSet::new();
    let mut unknown = 0;
    for report in reports {
        for leak in &report.leaks {
            if leak.unknown_finalizer().is_some() {
                unknown += 1;
            } else {
                leaks.insert((leak, report.label()));
            }
        }
    }
    html! {
        @if !leaks.is_empty() || unknown > 0 {
            section #leaks {
                h2 { "Leaked, or at stake if a deletion is forced" }
                div.card.scrolls tabindex="0" {
                    @if !leaks.is_empty() { (leak_table(&leaks)) }
                    @if unknown > 0 {
                        p.quiet {
                            "Not listed: " (count(unknown, "cleanup"))
                            " whose effect unwedge does not know."
                        }
                    }
                }
            }
        }
    }
}

fn leak_table(leaks: &BTreeSet<(&Leak, &str)>) -> Markup {
    html! {
        table {
            thead {
                tr {
                    th { "Risk" } th { "What" } th { "Identifier" } th { "From" } th { "Cluster" }
                }
            }
            tbody {
                @for (leak, cluster) in leaks {
                    @let (class, label) = risk_badge(leak.class);
                    tr data-cluster=(cluster) {
                        td { span.badge.(class) { (label) } }
                        td { (leak.what) }
                        td { code { (leak.id) } }
                        td { (leak.from) }
                        td { (cluster) }
                    }
                }
            }
        }
    }
}

/// The badge's CSS class, and its text.
fn risk_badge(class: LeakClass) -> (&'static str, &'static str) {
    match class {
        LeakClass::Data => ("high", "data"),
        LeakClass::External => ("medium", "outside the cluster"),
        LeakClass::InCluster => ("low", "in the cluster"),
        LeakClass::Unknown | LeakClass::None => ("info", "unknown"),
    }
}
