//! A fleet, for a ticket or a wiki.

use super::{grid, headline, remarks, shared};
use crate::report::Report;
use crate::report::format::markdown::{code, escape, section};
use crate::report::groups::leak_lines;

pub fn render(reports: &[Report], run: &str) -> String {
    let (header, rows) = grid(reports);
    let mut text = String::from("# unwedge report\n\n");
    text.extend(headline(reports).iter().map(|line| escape(line) + "\n"));
    text += &format!(
        "\n| {} |\n{}|\n",
        header.join(" | "),
        "|---".repeat(header.len())
    );
    text.extend(rows.iter().map(|row| {
        format!(
            "| {} |\n",
            Vec::from_iter(row.iter().map(|cell| escape(cell))).join(" | ")
        )
    }));
    text += &format!("\nRun {run}.\n");
    for cause in shared(reports) {
        let first = cause.all.first;
        let novelty = cause
            .novelty()
            .map(|novelty| format!(", {novelty}"))
            .unwrap_or_default();
        let what = escape(&format!("{} in {}", cause.objects(), cause.clusters(3)));
        let places = cause
            .places
            .iter()
            .map(|(report, group)| format!("{}: {}", report.label(), group.objects(10)));
        let leaks = leak_lines(cause.all.leaks(), usize::MAX)
            .into_iter()
            .map(|line| format!("At stake: {line}"));
        text += &section(
            &format!("## {} ({}{novelty}): {what}", first.cause, first.severity),
            [cause.all.summary()]
                .into_iter()
                .chain(places)
                .chain(leaks)
                .chain(first.advice.clone()),
        );
        text.extend(
            Some(cause.commands().join("\n"))
                .filter(|commands| !commands.is_empty())
                .map(|commands| code(&commands)),
        );
    }
    text.extend(
        remarks(reports, usize::MAX)
            .map(|(heading, lines)| section(&format!("## {heading}"), lines)),
    );
    text
}
