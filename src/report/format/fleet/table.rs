//! A fleet, for a terminal.

use super::causes::{Shared, remarks, shared};
use super::overview::{grid, headline};
use crate::report::data::Report;
use crate::report::format::table::{label, owner_table};
use crate::report::screen::Screen;
use crate::report::tally::owners;

pub fn render(reports: &[Report], screen: Screen, wide: bool) -> String {
    let names = if wide { usize::MAX } else { 3 };
    let (header, rows) = grid(reports);
    let header: Vec<String> = header.iter().map(|title| title.to_uppercase()).collect();
    let mut text: String = headline(reports)
        .iter()
        .map(|line| screen.paragraph(line))
        .collect();
    text += &format!(
        "\n{}",
        screen.table(&Vec::from_iter(header.iter().map(String::as_str)), rows)
    );
    text += &owner_table(&owners(reports).unwrap_or_default(), screen);
    text.extend(shared(reports).iter().map(|one| cause(one, screen, names)));
    text.extend(remarks(reports, names).map(|(heading, lines)| screen.section(heading, lines)));
    text
}

fn cause(cause: &Shared, screen: Screen, names: usize) -> String {
    let (first, wide) = (cause.all.first, names == usize::MAX);
    let heading = format!("{} in {}", cause.objects(), cause.clusters(names));
    let mut text = format!(
        "\n{}",
        screen.wrap(
            &format!("{}  ", label(first, cause.novelty(), screen)),
            "  ",
            &heading
        )
    );
    text += &screen.wrap("  ", "  ", &cause.all.summary());
    let mut bullets = Vec::from_iter(cause.owner_line());
    if wide {
        for (report, group) in &cause.places {
            bullets.push(format!("{}: {}", report.label(), group.objects(50)));
        }
    }
    bullets.extend(cause.all.stake_lines(names));
    bullets.extend(first.advice.clone());
    text += &screen.bullets(bullets);
    let commands = cause.commands();
    text.extend(
        commands
            .iter()
            .take(if wide { usize::MAX } else { 1 })
            .map(|command| screen.command("  ", command)),
    );
    if !wide && commands.len() > 1 {
        text += &screen.wrap(
            "  ",
            "  ",
            &format!(
                "(and {} more like it; -o wide lists them)",
                commands.len() - 1
            ),
        );
    }
    text
}
