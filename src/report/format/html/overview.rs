//! The top of the page: totals, a row for each cluster, and how long things have been stuck.

use maud::{Markup, html};

use crate::model::TargetState;
use crate::report::data::Report;
use crate::report::format::fleet::grid;
use crate::report::owners::OwnerTotals;
use crate::report::tally::owners;
use crate::report::totals::{SEVERITIES, Totals};

const HOUR: i64 = 3600;
const DAY: i64 = 24 * HOUR;

/// Each bar, with the age at which the next begins.
const BARS: [(&str, i64); 5] = [
    ("Under an hour", HOUR),
    ("Under a day", DAY),
    ("Under a week", 7 * DAY),
    ("Under 30 days", 30 * DAY),
    ("Longer", i64::MAX),
];

pub fn tiles(reports: &[Report]) -> Markup {
    let totals = Totals::of(reports);
    let mut tiles: Vec<(String, usize)> = SEVERITIES
        .iter()
        .map(ToString::to_string)
        .zip(totals.by_severity())
        .collect();
    if let Some(trend) = totals.trend {
        tiles.push(("new".into(), trend.new));
        tiles.push(("known".into(), trend.known));
        tiles.push(("fixed".into(), trend.fixed));
    }
    html! {
        dl #totals {
            @for (name, number) in tiles {
                div.card.(name).zero[number == 0] { dt { (name) } dd { (number) } }
            }
        }
    }
}

pub fn clusters(reports: &[Report]) -> Markup {
    let (header, rows) = grid(reports);
    html! {
        section #clusters {
            h2 { "By cluster" }
            div.card.scrolls tabindex="0" {
                table {
                    thead { tr { @for title in &header { th { (title) } } } }
                    tbody {
                        @for row in &rows {
                            tr {
                                @for (title, cell) in header.iter().zip(row) {
                                    @if *title == "Result" { td { span.badge.(cell) { (cell) } } }
                                    @else { td.zero[cell == "0"] { (cell) } }
                                }
                            }
                        }
                    }
                }
            }
        }
    }
}

pub fn by_owner(reports: &[Report]) -> Markup {
    html! {
        @if let Some(owners) = owners(reports).filter(|owners| !owners.is_empty()) {
            section #owners {
                h2 { "By owner" }
                div.card.scrolls tabindex="0" {
                    table {
                        thead { tr { @for title in OwnerTotals::HEADER { th { (title) } } } }
                        tbody {
                            @for one in owners {
                                tr { @for cell in one.cells() { td.zero[cell == "0"] { (cell) } } }
                            }
                        }
                    }
                }
            }
        }
    }
}

pub fn ages(reports: &[Report]) -> Markup {
    let stuck = reports.iter().flat_map(|report| {
        let terminating = report
            .statuses()
            .filter(|status| status.state == TargetState::Terminating);
        terminating.filter_map(|status| Some(report.now?.duration_since(status.since?).as_secs()))
    });
    let bars: Vec<usize> = stuck
        .filter_map(|seconds| BARS.iter().position(|(_, end)| seconds < *end))
        .collect();
    let counts: Vec<usize> = (0..BARS.len())
        .map(|bar| bars.iter().filter(|own| **own == bar).count())
        .collect();
    let most = counts.iter().copied().max().unwrap_or(0).max(1);
    html! {
        section #ages {
            h2 { "Stuck deletions, by age" }
            div.card {
                @if bars.is_empty() { p.quiet { "None was seen." } } @else {
                    @for ((name, _), number) in BARS.iter().zip(counts) {
                        div.bar {
                            span { (name) }
                            svg aria-hidden="true" {
                                @let percent = (number * 100).div_ceil(most);
                                rect width={ (percent) "%" } height="100%" rx="3" {}
                            }
                            b.zero[number == 0] { (number) }
                        }
                    }
                }
            }
        }
    }
}
