//! The report for a terminal: what is stuck, why, what forcing it would cost, and what to type.

use std::collections::BTreeSet;

use console::Style;

use super::{rescue, steps};
use crate::model::{Cause, Leak, Severity};
use crate::report::data::{Layout, Report};
use crate::report::finding::FindingReport;
use crate::report::groups::Group;
use crate::report::lines::{
    gap_lines, inventory_lines, kept_lines, leak_lines, next_heading, short_leak_lines,
    status_line, target_lines, totals_lines, unbilled,
};
use crate::report::owners::OwnerTotals;
use crate::report::roots::Root;
use crate::report::screen::Screen;
use crate::report::tree;

const MAX_COMMANDS: usize = 4;

/// A first look leaves a line of the smallest terminal for the shell's prompt.
const FIRST_SCREEN: usize = 23;

/// How much is said. Each says less than the one before.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Detail {
    Wide,
    Full,
    /// No advice, and one line for each leak.
    Brief,
    /// No empty lines, and only the gravest leaks.
    Tight,
    /// One line for each summary.
    Cut,
}

pub fn render(report: &Report, screen: Screen, wide: bool) -> String {
    let findings = report.findings.iter();
    let roots = Root::of(findings.filter(|finding| wide || !finding.is_noted));
    let detail = if wide { Detail::Wide } else { Detail::Full };
    let text = page(report, &roots, screen, detail);
    // With few causes, what to do about them is worth the scrolling.
    if wide || report.layout != Layout::Causes || roots.len() < 3 || fits_first_screen(&text) {
        return text;
    }
    for detail in [Detail::Brief, Detail::Tight, Detail::Cut] {
        let shorter = page(report, &roots, screen, detail);
        if fits_first_screen(&shorter) {
            return shorter;
        }
    }
    page(report, &roots, screen, Detail::Brief)
}

fn fits_first_screen(text: &str) -> bool {
    text.lines().count() <= FIRST_SCREEN
}

fn page(report: &Report, roots: &[Root], screen: Screen, detail: Detail) -> String {
    let wide = detail == Detail::Wide;
    let names = if wide { 50 } else { 6 };
    let cluster = format!("Cluster: {}", report.cluster);
    let cluster = if detail >= Detail::Tight {
        screen.line(&cluster)
    } else {
        screen.fit("", "  ", &cluster)
    };
    let mut text = screen.paint(cluster.trim_end(), Style::new().dim()) + "\n";
    match report.layout {
        Layout::Tree => text += &tree::render(report, screen, names),
        Layout::Audit => text += &audit(report, screen, wide),
        Layout::Rescue => {
            return text + &rescue::render(report, screen, wide) + &ending(report, screen);
        }
        Layout::Causes | Layout::Steps | Layout::Emptying => {
            text += &targets(report, screen, wide);
            text += &causes(report, roots, screen, detail);
        }
    }
    text += &steps::render(report, screen, wide);
    match report.layout {
        Layout::Emptying => text += &inventory(report, screen),
        Layout::Causes | Layout::Steps => {
            text += &destruction(report, screen, detail);
            text += &cost(report, screen, detail);
            text += &screen.section("Kept", kept_lines(&report.kept, usize::MAX));
        }
        Layout::Tree => text += &destruction(report, screen, detail),
        Layout::Audit | Layout::Rescue => {}
    }
    let gaps = gap_lines(&report.gaps, if wide { usize::MAX } else { names });
    text += &list(screen, detail, "Not read, so it could hide more", gaps);
    text += &ending(report, screen);
    if detail >= Detail::Tight {
        text.replace("\n\n", "\n")
    } else {
        text
    }
}

/// The notes, and the command to run next.
fn ending(report: &Report, screen: Screen) -> String {
    let mut text = String::new();
    if !report.notes.is_empty() {
        text.push('\n');
        text.extend(report.notes.iter().map(|note| screen.paragraph(note)));
    }
    if let Some(next) = &report.next {
        text += &format!(
            "\n{}{}",
            screen.bold(&screen.paragraph(&next_heading(report))),
            screen.command("  ", next)
        );
    }
    text
}

fn targets(report: &Report, screen: Screen, wide: bool) -> String {
    if wide || report.layout == Layout::Emptying {
        report
            .statuses()
            .map(|status| screen.paragraph(&status_line(report, status)))
            .collect()
    } else {
        target_lines(report, screen).concat()
    }
}

/// A heading and its items, as few and as short as the detail asks.
fn list(screen: Screen, detail: Detail, heading: &str, items: Vec<String>) -> String {
    if detail < Detail::Brief || items.is_empty() {
        return screen.section(heading, items);
    }
    let most = match detail {
        Detail::Cut => 1,
        Detail::Tight => 2,
        _ => usize::MAX,
    };
    let mut heading = heading.to_owned();
    if items.len() > most {
        heading += &format!(" (and {} more; -o wide lists all)", items.len() - most);
    }
    let lines: String = items
        .iter()
        .take(most)
        .map(|item| screen.line(&format!("  {item}")))
        .collect();
    format!("\n{}{lines}", screen.bold(&screen.line(&heading)))
}

fn thing_lines(things: &[&Leak], screen: Screen, detail: Detail) -> Vec<String> {
    match detail {
        Detail::Wide => leak_lines(things.iter().copied(), usize::MAX),
        Detail::Full => leak_lines(things.iter().copied(), 6),
        Detail::Brief | Detail::Tight | Detail::Cut => short_leak_lines(things, "  ", screen)
            .iter()
            .map(|line| line.trim().to_owned())
            .collect(),
    }
}

fn destruction(report: &Report, screen: Screen, detail: Detail) -> String {
    let mut ahead = report.undestroyed();
    if report.layout == Layout::Steps {
        let heading = if report.dry_run {
            "It would destroy"
        } else {
            "Going on would destroy"
        };
        return screen.section("Destroyed", leak_lines(&report.destroyed, usize::MAX))
            + &screen.section(heading, leak_lines(ahead, usize::MAX));
    }
    // A first look is no plan, and has no room for every cleanup that a deletion sets off.
    ahead.retain(|thing| detail == Detail::Wide || thing.is_costly());
    list(
        screen,
        detail,
        "Going on would destroy",
        thing_lines(&ahead, screen, detail),
    )
}

fn cost(report: &Report, screen: Screen, detail: Detail) -> String {
    if report.layout == Layout::Steps && !report.dry_run {
        let left: BTreeSet<&Leak> = report.leaks.iter().collect();
        let ahead = report
            .findings
            .iter()
            .filter(|finding| !finding.resolved)
            .flat_map(|finding| &finding.leaks);
        return screen.section("Left behind", leak_lines(&report.leaks, usize::MAX))
            + &screen.section(
                "Going on would leave behind",
                leak_lines(ahead.filter(|leak| !left.contains(leak)), 6),
            );
    }
    list(
        screen,
        detail,
        "Forcing would leave behind",
        thing_lines(&Vec::from_iter(&report.leaks), screen, detail),
    )
}

/// Each root cause once, however many targets it holds.
fn causes(report: &Report, roots: &[Root], screen: Screen, detail: Detail) -> String {
    let wide = detail == Detail::Wide;
    let is_after_a_run =
        matches!(report.layout, Layout::Steps | Layout::Emptying) && !report.dry_run;
    let mut text = String::from(if roots.is_empty() { "" } else { "\n" });
    for root in roots {
        text += &root.heading("", screen);
        for line in root.summaries() {
            text += &if detail == Detail::Cut {
                screen.line(&format!("  {line}"))
            } else {
                screen.fit("  ", "    ", &line)
            };
        }
        for group in root.groups() {
            if wide || (detail == Detail::Full && needs_advice(group.first, is_after_a_run)) {
                text += &advice(group, screen, wide);
            }
        }
    }
    let waiting = report
        .findings
        .iter()
        .filter(|finding| wide && !finding.resolved && finding.only_waits());
    text + &screen.section(
        "Waiting for those",
        Group::of(waiting)
            .iter()
            .map(|group| format!("{}: {}", group.objects(50), group.summary())),
    )
}

/// Where unwedge has no good repair, a person needs the server's words and what to do about them.
fn needs_advice(finding: &FindingReport, is_after_a_run: bool) -> bool {
    let lacks_repair = !finding.has_repair && !finding.forecast;
    finding.advice.is_some() && (is_after_a_run || finding.has_own_command || lacks_repair)
}

fn advice(group: &Group, screen: Screen, wide: bool) -> String {
    let mut bullets = Vec::new();
    if wide {
        if group.findings.len() > 1 {
            bullets.push(group.objects(50));
        }
        bullets.extend(group.evidence());
    } else {
        bullets.extend(group.first.quotes.clone());
    }
    bullets.extend(group.first.advice.clone());
    let mut text = screen.bullets(bullets);
    let own = group
        .findings
        .iter()
        .filter(|finding| finding.has_own_command)
        .filter_map(|finding| finding.command.as_ref());
    let commands: BTreeSet<&String> = own.collect();
    let shown = if wide { usize::MAX } else { MAX_COMMANDS };
    text.extend(
        commands
            .iter()
            .take(shown)
            .map(|command| screen.command("    ", command)),
    );
    if commands.len() > shown {
        text += &screen.wrap(
            "    ",
            "    ",
            &format!(
                "(and {} more like it; -o wide lists them)",
                commands.len() - shown
            ),
        );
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
    screen.section("Destroyed", leak_lines(&report.destroyed, usize::MAX))
        + &screen.section(there, inventory_lines(&report.billed, usize::MAX))
        + &screen.section(
            "That would also destroy",
            leak_lines(unbilled(&report.billed, report.undestroyed()), usize::MAX),
        )
        + &screen.section(left, leak_lines(skipped, usize::MAX))
        + &screen.section("Kept", kept_lines(&report.kept, usize::MAX))
}

/// The severity and the cause, and how it compares with the baseline.
pub fn label(finding: &FindingReport, novelty: Option<String>, screen: Screen) -> String {
    let style = match finding.severity {
        Severity::High => Style::new().red().bold(),
        Severity::Medium => Style::new().yellow().bold(),
        Severity::Low | Severity::Info => Style::new().bold(),
    };
    let novelty = novelty
        .map(|novelty| format!(" ({novelty})"))
        .unwrap_or_default();
    screen.paint(
        &format!(
            "{} {}{novelty}",
            finding.severity.to_string().to_uppercase(),
            finding.cause
        ),
        style,
    )
}

fn audit(report: &Report, screen: Screen, wide: bool) -> String {
    let names = if wide { 50 } else { 3 };
    let mut text = String::new();
    for line in totals_lines(report) {
        text += &screen.paragraph(&line);
    }
    let findings = report
        .findings
        .iter()
        .filter(|finding| wide || finding.cause != Cause::Waiting);
    let groups = Group::of(findings);
    match &report.owners {
        None => text.extend(groups.iter().map(|group| audit_entry(group, screen, names))),
        Some(owners) => {
            text += &owner_table(owners, screen);
            for owner in owners.iter().filter(|owner| owner.findings > 0) {
                text += &format!(
                    "\n{}",
                    screen.bold(&screen.paragraph(&format!("== {} ==", owner.name())))
                );
                let own = groups
                    .iter()
                    .filter(|group| group.first.owner == owner.owner);
                text.extend(own.map(|group| audit_entry(group, screen, names)));
            }
        }
    }
    if let Some(comparison) = &report.comparison {
        for (heading, lines) in comparison.sections(names) {
            text += &screen.section(heading, lines);
        }
    }
    text
}

pub fn owner_table(owners: &[OwnerTotals], screen: Screen) -> String {
    if owners.is_empty() {
        return String::new();
    }
    let header = OwnerTotals::HEADER.map(str::to_uppercase);
    format!(
        "\n{}",
        screen.table(
            &header.each_ref().map(String::as_str),
            owners.iter().map(OwnerTotals::cells)
        )
    )
}

fn audit_entry(group: &Group, screen: Screen, names: usize) -> String {
    let novelty = group.first.baseline.map(|novelty| novelty.to_string());
    let label = label(group.first, novelty, screen);
    let mut text = String::from("\n");
    text += &screen.wrap(&format!("{label}  "), "  ", &group.objects(names));
    text += &screen.wrap("  ", "  ", &group.summary());

    let mut bullets: Vec<String> = group.evidence();
    bullets.extend(group.stake_lines(6));
    bullets.extend(group.first.advice.clone());
    text += &screen.bullets(bullets);

    if let Some((command, others)) = group.command() {
        text += &screen.command("  ", command);
        if others > 0 {
            let more = format!("(and {others} more like it; -o csv lists them)");
            text += &screen.wrap("  ", "  ", &more);
        }
    }
    text
}
