//! The part of the page that is about money and data: what has leaked, and what is at stake.

use std::collections::BTreeMap;

use maud::{Markup, html};

use crate::model::text::count;
use crate::model::{Leak, LeakClass};
use crate::report::data::Report;
use crate::report::owners::{NOBODY, bytes, size_phrase};
use crate::report::tally::distinct;

/// Each thing with its cluster, and then its owner.
type Things<'a> = BTreeMap<(&'a Leak, &'a str), Option<&'a str>>;

pub fn sections(reports: &[Report]) -> Markup {
    let (mut leaked, mut at_stake) = (Things::new(), Things::new());
    for (report, finding) in distinct(reports, |report| &report.findings, |finding| &finding.id) {
        let things = if finding.has_leaked() {
            &mut leaked
        } else {
            &mut at_stake
        };
        things.extend(
            finding
                .leaks
                .iter()
                .map(|leak| ((leak, report.label()), finding.owner.as_deref())),
        );
    }
    for report in reports {
        for (owner, disk) in &report.disks {
            at_stake.insert((disk, report.label()), owner.as_deref());
        }
    }
    at_stake.retain(|thing, _| !leaked.contains_key(thing));
    let has_owners = reports.iter().any(|report| report.owners.is_some());
    html! {
        (section("leaked", "Leaked already", &leaked, has_owners))
        (section("at-stake", "At stake if a deletion is forced", &at_stake, has_owners))
    }
}

fn section(id: &str, heading: &str, things: &Things, has_owners: bool) -> Markup {
    let (unknown, known): (Things, Things) = things
        .iter()
        .partition(|((leak, _), _)| leak.unknown_finalizer().is_some());
    let storage = known
        .keys()
        .filter_map(|(leak, _)| bytes(leak))
        .fold(0, u64::saturating_add);
    html! {
        @if !things.is_empty() {
            section.things id=(id) {
                h2 { (heading) @if storage > 0 { ": " (size_phrase(storage)) " of storage" } }
                div.card.scrolls tabindex="0" {
                    @if !known.is_empty() { (table(&known, has_owners)) }
                    @if !unknown.is_empty() {
                        p.quiet {
                            "Not listed: " (count(unknown.len(), "cleanup"))
                            " whose effect unwedge does not know."
                        }
                    }
                }
            }
        }
    }
}

fn table(things: &Things, has_owners: bool) -> Markup {
    html! {
        table {
            thead {
                tr {
                    th { "Risk" } th { "What" } th { "Identifier" } th { "From" } th { "Cluster" }
                    @if has_owners { th { "Owner" } }
                }
            }
            tbody {
                @for ((leak, cluster), owner) in things {
                    @let (class, label) = risk_badge(leak.class);
                    @let owner = owner.unwrap_or(NOBODY);
                    tr data-cluster=(cluster) data-owner=(owner) {
                        td { span.badge.(class) { (label) } }
                        td { (leak.what) }
                        td { code { (leak.id) } }
                        td { (leak.from) }
                        td { (cluster) }
                        @if has_owners { td { (owner) } }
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
