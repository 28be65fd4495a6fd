//! The part of the page to work from: each cause with its trees and commands, and what is at stake.

use std::collections::BTreeSet;

use maud::{Markup, html};

use crate::model::text::count;
use crate::model::{Leak, LeakClass};
use crate::report::baseline::Novelty;
use crate::report::format::fleet::{Shared, shared};
use crate::report::groups::{
    Group, group_by, leak_lines, objects_phrase, status_line, targets_phrase,
};
use crate::report::totals::SEVERITIES;
use crate::report::tree::{
    Node, {self},
};
use crate::report::{Report, Totals};

/// A dead API can hold hundreds of namespaces, all in the same way.
const MAX_TREES: usize = 5;

pub fn causes(reports: &[Report]) -> Markup {
    let causes = shared(reports);
    html! {
        section #findings {
            h2 { "Findings" }
            @if causes.is_empty() { p.card.quiet { "None in what was read." } } @else { (filters(reports)) }
            @for one in &causes { (cause(one, reports.len() > 1)) }
        }
    }
}

/// The script shows these, since they do nothing without it.
fn filters(reports: &[Report]) -> Markup {
    html! {
        div #filters hidden {
            input #search type="search" placeholder="Filter by any text" aria-label="Filter by any text";
            select #severity aria-label="Severity" {
                option value="" { "Any severity" }
                @for severity in SEVERITIES { option { (severity) } }
            }
            select #cluster aria-label="Cluster" hidden[reports.len() < 2] {
                option value="" { "Any cluster" }
                @for report in reports { option value=(report.label()) { (report.label()) } }
            }
            label hidden[Totals::of(reports).trend.is_none()] { input #new type="checkbox"; " Only new" }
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
                @if let Some(novelty) = cause.novelty() { span.badge.new[novelty != "known"] { (novelty) } " " }
                b { (cause.objects()) } " "
                span.quiet { @if is_fleet { "in " (cause.clusters(3)) " " } code { (first.cause) } }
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
    let own: BTreeSet<&String> = group.findings.iter().map(|finding| &finding.id).collect();
    html! {
        div.place data-cluster=(report.label()) data-new[has_new] {
            @if is_fleet { h3 { (report.label()) } }
            ul.tree {
                @for status in drawn { li { (status_line(report, status)) (branches(&tree::of(report, status, false), &own)) } }
                @if !others.is_empty() { li { "Also held: " (targets_phrase(others.iter().map(|status| &status.target), usize::MAX)) } }
                @if held.is_empty() { @for part in Group::of(group.findings.iter().copied()) { li { (node(&part, true)) } } }
            }
            @for same in group_by(&group.findings, |finding| (&finding.command, finding.baseline)) {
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
                    li { (node(group, !repeated && group.findings.iter().any(|finding| own.contains(&finding.id)))) (branches(children, own)) }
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
    let is_known = |leak: &&Leak| leak.unknown_finalizer().is_none();
    let leaks = reports.iter().flat_map(|report| {
        report
            .leaks
            .iter()
            .filter(is_known)
            .map(|leak| (leak, report.label()))
    });
    let leaks: BTreeSet<(&Leak, &str)> = leaks.collect();
    let unknown = reports
        .iter()
        .flat_map(|report| &report.leaks)
        .filter(|leak| !is_known(leak))
        .count();
    let risk = |class| match class {
        LeakClass::Data => ("high", "data"),
        LeakClass::External => ("medium", "outside the cluster"),
        LeakClass::InCluster => ("low", "in the cluster"),
        LeakClass::Unknown | LeakClass::None => ("info", "unknown"),
    };
    html! {
        @if !leaks.is_empty() || unknown > 0 {
            section #leaks {
                h2 { "Leaked, or at stake if a deletion is forced" }
                div.card.scrolls tabindex="0" {
                    @if !leaks.is_empty() {
                        table {
                            thead { tr { th { "Risk" } th { "What" } th { "Identifier" } th { "From" } th { "Cluster" } } }
                            tbody {
                                @for (leak, cluster) in &leaks {
                                    @let (class, words) = risk(leak.class);
                                    tr data-cluster=(cluster) {
                                        td { span.badge.(class) { (words) } }
                                        td { (leak.what) } td { code { (leak.id) } } td { (leak.from) } td { (cluster) }
                                    }
                                }
                            }
                        }
                    }
                    @if unknown > 0 { p.quiet { "Not listed: " (count(unknown, "cleanup")) " whose effect unwedge does not know." } }
                }
            }
        }
    }
}
