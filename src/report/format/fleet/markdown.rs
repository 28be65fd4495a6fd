//! A fleet, for a ticket or a wiki.

use super::causes::{Shared, remarks, shared};
use super::overview::{grid, headline};
use crate::report::data::Report;
use crate::report::format::markdown::{code, escape, owner_table, section, table};
use crate::report::tally::owners;

pub fn render(reports: &[Report], run: &str) -> String {
    let (header, rows) = grid(reports);
    let mut text = String::from("# unwedge report\n\n");
    text.extend(headline(reports).iter().map(|line| escape(line) + "\n"));
    text += &table(&header, rows);
    text += &owner_table(&owners(reports).unwrap_or_default());
    text += &format!("\nRun {run}.\n");
    for cause in shared(reports) {
        text += &cause_section(&cause);
    }
    for (heading, lines) in remarks(reports, usize::MAX) {
        text += &section(&format!("## {heading}"), lines);
    }
    text
}

fn cause_section(cause: &Shared) -> String {
    let first = cause.all.first;
    let novelty = cause
        .novelty()
        .map(|novelty| format!(", {novelty}"))
        .unwrap_or_default();
    let what = escape(&format!("{} in {}", cause.objects(), cause.clusters(3)));
    let heading = format!("## {} ({}{novelty}): {what}", first.cause, first.severity);

    let mut items = vec![cause.all.summary()];
    items.extend(cause.owner_line());
    for (report, group) in &cause.places {
        items.push(format!("{}: {}", report.label(), group.objects(10)));
    }
    items.extend(cause.all.stake_lines(usize::MAX));
    items.extend(first.advice.clone());

    let mut text = section(&heading, items);
    let commands = cause.commands().join("\n");
    if !commands.is_empty() {
        text += &code(&commands);
    }
    text
}
