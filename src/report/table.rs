//! The report for a terminal: what is stuck, why, what forcing it would cost, and what to type.

use console::Style;

use super::groups::{Group, gap_lines, leak_lines, status_line, step_lines, target_lines};
use super::groups::{inventory_lines, kept_lines};
use super::{Layout, Outcome, Report, Screen, tree};
use crate::model::Leak;
use crate::model::text::some_of;
use crate::model::{Cause, Severity};
use std::collections::BTreeSet;

const MOST_COMMANDS: usize = 4;

pub fn render(report: &Report, screen: Screen, wide: bool) -> String {
    let names = if wide { 50 } else { 6 };
    let mut text =
        screen.paint(screen.paragraph(&format!("Cluster: {}", report.cluster)).trim_end(), Style::new().dim()) + "\n";
    match report.layout {
        Layout::Tree => text += &tree::render(report, screen, names),
        Layout::Audit => text += &audit(report, screen, wide),
        Layout::Causes | Layout::Steps | Layout::Emptying => {
            if wide || report.layout == Layout::Emptying {
                text.extend(report.statuses().map(|status| screen.paragraph(&status_line(report, status))));
            } else {
                text.extend(target_lines(report, names).iter().map(|line| screen.paragraph(line)));
            }
            text += &causes(report, screen, wide);
        }
    }
    text += &steps(report, screen, wide);
    if report.layout == Layout::Emptying {
        text += &inventory(report, screen);
    }
    if matches!(report.layout, Layout::Causes | Layout::Steps) {
        let past = report.layout == Layout::Steps && !report.dry_run;
        let lines = |leaks: Vec<_>| leak_lines(leaks, if past || wide { usize::MAX } else { names });
        text += &screen.section(
            if past { "Left behind" } else { "Forcing would leave behind" },
            lines(report.leaks.iter().collect()),
        );
        let ahead = report
            .findings
            .iter()
            .filter(|finding| past && !finding.resolved)
            .flat_map(|finding| &finding.leaks)
            .filter(|leak| !report.leaks.contains(leak));
        text += &screen.section("Going on would leave behind", leak_lines(ahead, names));
    }
    text += &screen
        .section("Not read, so it could hide more", gap_lines(&report.gaps, if wide { usize::MAX } else { names }));
    if !report.notes.is_empty() {
        text.push('\n');
        text.extend(report.notes.iter().map(|note| screen.paragraph(note)));
    }
    if let Some(next) = &report.next {
        text += &format!("\n{}\n{}", screen.paint("Next", Style::new().bold()), screen.command("  ", next));
    }
    text
}

/// One row for each root cause, however many targets it holds.
fn causes(report: &Report, screen: Screen, wide: bool) -> String {
    let open = report.findings.iter().filter(|finding| !finding.resolved);
    let groups =
        Group::of(open.filter(|finding| wide || finding.cause != Cause::Waiting || finding.waits_on.is_empty()));
    if groups.is_empty() {
        return String::new();
    }
    let row = |group: &Group| {
        let blocks = group.blocks();
        let blocks = match blocks.len() {
            0 if group.first.forecast => "(later)".into(),
            0 => "-".into(),
            number if number > 3 && !wide => format!("{number} namespaces"),
            _ => some_of(blocks.iter().map(|target| &target.name), 50),
        };
        vec![
            group.first.cause.to_string(),
            blocks,
            format!("{}: {}", group.objects(if wide { 5 } else { 0 }), group.first.summary),
        ]
    };
    let mut text = format!("\n{}", screen.table(&["CAUSE", "HOLDS", "WHAT AND WHY"], groups.iter().map(row)));
    // Where unwedge has no repair, a person needs the server's words and what to do about them.
    let stuck = matches!(report.layout, Layout::Steps | Layout::Emptying) && !report.dry_run;
    for group in
        groups.iter().filter(|group| wide || (group.first.advice.is_some() && (stuck || !group.first.has_repair)))
    {
        let quotes = if wide { group.evidence().cloned().collect() } else { group.first.quotes.clone() };
        let heading = crate::model::text::printable(&format!("{} ({})", group.objects(0), group.first.cause));
        text += &screen.section(
            &crate::model::text::shorten(&heading, screen.width.saturating_sub(3)),
            quotes.into_iter().chain(group.first.advice.clone()),
        );
        let own = group
            .findings
            .iter()
            .filter(|finding| finding.has_own_command)
            .filter_map(|finding| finding.command.as_ref());
        let commands: BTreeSet<&String> = own.collect();
        let shown = if wide { usize::MAX } else { MOST_COMMANDS };
        text.extend(commands.iter().take(shown).map(|command| screen.command("  ", command)));
        if commands.len() > shown {
            text +=
                &screen.wrap("  ", "  ", &format!("(and {} more like it; -o wide lists them)", commands.len() - shown));
        }
    }
    text
}

fn inventory(report: &Report, screen: Screen) -> String {
    let billed: BTreeSet<&Leak> = report.billed.iter().collect();
    let skipped = report.leaks.iter().filter(|leak| !billed.contains(leak));
    let [there, left] = if report.dry_run {
        ["There now, and meant to go", "Would be left behind"]
    } else {
        ["Still there", "Left behind"]
    };
    screen.section(there, inventory_lines(&report.billed, usize::MAX))
        + &screen.section(left, leak_lines(skipped, usize::MAX))
        + &screen.section("Kept", kept_lines(&report.kept, usize::MAX))
}

fn steps(report: &Report, screen: Screen, wide: bool) -> String {
    let mut text = String::new();
    for (outcome, line) in step_lines(&report.steps, if wide { 50 } else { 0 }) {
        let style = match outcome {
            Outcome::Done => Style::new().green(),
            Outcome::Planned | Outcome::Skipped => Style::new(),
            Outcome::Failed | Outcome::Refused => Style::new().red(),
        };
        let label = screen.paint(&format!("{outcome:<8}", outcome = outcome.to_string()), style);
        text += &screen.wrap(&format!("  {label} "), &" ".repeat(11), &line);
    }
    let heading = if report.dry_run { "Plan (dry run: nothing was changed)" } else { "Steps" };
    if text.is_empty() { text } else { format!("\n{}\n{text}", screen.paint(heading, Style::new().bold())) }
}

fn audit(report: &Report, screen: Screen, wide: bool) -> String {
    let mut text = String::new();
    for group in Group::of(report.findings.iter().filter(|finding| wide || finding.cause != Cause::Waiting)) {
        let style = match group.first.severity {
            Severity::High => Style::new().red().bold(),
            Severity::Medium => Style::new().yellow().bold(),
            Severity::Low | Severity::Info => Style::new().bold(),
        };
        let label =
            screen.paint(&format!("{} {}", group.first.severity.to_string().to_uppercase(), group.first.cause), style);
        text += &format!("\n{}", screen.wrap(&format!("{label}  "), "  ", &group.objects(if wide { 50 } else { 3 })));
        text += &screen.wrap("  ", "  ", &group.first.summary);
        let details = group
            .evidence()
            .cloned()
            .chain(leak_lines(group.leaks(), 6).into_iter().map(|line| format!("At stake: {line}")));
        text.extend(details.chain(group.first.advice.clone()).map(|line| screen.wrap("  - ", "    ", &line)));
        if let Some((command, others)) = group.command() {
            text += &screen.command("  ", command);
            if others > 0 {
                text += &screen.wrap("  ", "  ", &format!("(and {others} more like it; -o csv lists them)"));
            }
        }
    }
    text
}
