//! The report for an incident ticket.

use std::collections::BTreeSet;

use super::rescue::{self, Section};
use crate::model::Leak;
use crate::model::text::{printable, some_of};
use crate::report::data::Report;
use crate::report::groups::Group;
use crate::report::lines::{
    gap_lines, inventory_lines, kept_lines, leak_lines, next_heading, status_line, step_lines,
    totals_lines, unbilled,
};

use crate::report::tree::{self, Node};

/// Text in which nothing is markup, a link or a mention.
pub fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for c in printable(text).chars() {
        if "\\`*_{}[]<>()#|~&!@$".contains(c) {
            escaped.push('\\');
        }
        escaped.push(c);
    }
    escaped.replace("://", "\\://")
}

fn mermaid_label(text: &str) -> String {
    let mut label = String::new();
    for c in printable(text).chars() {
        if c.is_alphanumeric() || " .,/-".contains(c) {
            label.push(c);
        } else {
            label += &format!("#{};", u32::from(c));
        }
    }
    label
}

pub fn section(heading: &str, items: impl IntoIterator<Item = String>) -> String {
    let items: String = items
        .into_iter()
        .map(|item| format!("- {}\n", escape(&item)))
        .collect();
    if items.is_empty() {
        items
    } else {
        format!("\n{heading}\n\n{items}")
    }
}

/// A fence longer than any run of backticks in the command.
pub fn code(command: &str) -> String {
    let longest_run = command.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run.max(2) + 1);
    format!("\n{fence}sh\n{command}\n{fence}\n")
}

fn add_edges(lines: &mut Vec<String>, parent: usize, nodes: &[Node]) {
    for node in nodes {
        let id = lines.len();
        let (objects, summary) = (
            mermaid_label(&node.group.objects(0)),
            mermaid_label(&node.group.summary()),
        );
        lines.push(format!(
            "  n{parent} -->|{}| n{id}[\"{objects}<br>{summary}\"]\n",
            node.group.first.cause
        ));
        add_edges(lines, id, &node.children);
    }
}

pub fn render(report: &Report) -> String {
    let mut text = String::from("# unwedge report\n\n");
    for line in totals_lines(report) {
        text += &format!("{}\n\n", escape(&line));
    }
    let cluster = escape(&report.cluster.to_string());
    text += &format!("Cluster: {cluster}. Run {}.\n", report.run);
    if let Some(error) = &report.error {
        text += &format!("\n**Error:** {}\n", escape(error));
    }
    text += &if report.rescue.is_some() {
        of_rescue(report)
    } else {
        of_diagnosis(report)
    };
    text += &section("## Notes", report.notes.clone());
    if let Some(next) = &report.next {
        text += &format!("\n## {}\n{}", next_heading(report), code(next));
    }
    text
}

fn of_rescue(report: &Report) -> String {
    let mut text = format!("\n{}\n", escape(&rescue::headline(report)));
    for Section {
        heading,
        lines,
        commands,
    } in rescue::sections(report, true)
    {
        text += &section(&format!("## {heading}"), lines);
        if !commands.is_empty() {
            text += &code(&commands.join("\n"));
        }
    }
    text
}

fn of_diagnosis(report: &Report) -> String {
    let mut text = section(
        "## Targets",
        report.statuses().map(|status| status_line(report, status)),
    );
    let groups = Group::of(&report.findings);
    text += &findings_table(&groups);
    if let Some(comparison) = &report.comparison {
        for (heading, lines) in comparison.sections(50) {
            text += &section(&format!("## {heading}"), lines);
        }
    }
    text += &diagram(report);
    for group in &groups {
        text += &details(report, group);
    }
    let steps = step_lines(&report.steps, 10)
        .into_iter()
        .map(|(first, line)| format!("{}: {line}", first.label()));
    text += &section("## Steps", steps);
    text += &consequences(report);
    text + &section("## Not read", gap_lines(&report.gaps, usize::MAX))
}

fn findings_table(groups: &[Group]) -> String {
    if groups.is_empty() {
        return String::new();
    }
    let mut text = String::from(
        "\n## Findings\n\n| Severity | Cause | Objects | Why | Holds |\n|---|---|---|---|---|\n",
    );
    for group in groups {
        let first = group.first;
        let severity = match first.baseline {
            Some(novelty) => format!("{}, {novelty}", first.severity),
            None => first.severity.to_string(),
        };
        let cells = [
            severity,
            first.cause.to_string(),
            group.objects(10),
            group.summary(),
            some_of(group.blocks(), 10),
        ];
        text += &format!("| {} |\n", cells.map(|cell| escape(&cell)).join(" | "));
    }
    text
}

/// The cause trees as one Mermaid flowchart. A node's id is the number of the line that adds it.
fn diagram(report: &Report) -> String {
    let mut lines = Vec::new();
    for status in &report.targets {
        let (id, nodes) = (lines.len(), tree::of(report, status, false));
        if !nodes.is_empty() {
            let label = mermaid_label(&status.target.to_string());
            lines.push(format!("  n{id}[\"{label}\"]\n"));
        }
        add_edges(&mut lines, id, &nodes);
    }
    if lines.is_empty() {
        return String::new();
    }
    format!("\n```mermaid\nflowchart LR\n{}```\n", lines.concat())
}

fn details(report: &Report, group: &Group) -> String {
    let heading = format!("### {}: {}", group.first.cause, escape(&group.objects(0)));
    let mut items = vec![group.summary()];
    items.extend(group.evidence().cloned());
    items.extend(group.first.advice.clone());
    let mut text = section(&heading, items);
    let commands: BTreeSet<&str> = group
        .findings
        .iter()
        .filter_map(|finding| finding.command.as_deref())
        .collect();
    if report.next.is_none() && !commands.is_empty() {
        text += &code(&Vec::from_iter(commands).join("\n"));
    }
    text
}

/// What is destroyed, kept and left behind.
fn consequences(report: &Report) -> String {
    let billed: BTreeSet<&Leak> = report.billed.iter().collect();
    let mut text = section(
        "## Still there, and meant to go",
        inventory_lines(&report.billed, usize::MAX),
    );
    text += &section("## Destroyed", leak_lines(&report.destroyed, usize::MAX));
    text += &section(
        "## What going on would destroy",
        leak_lines(unbilled(&report.billed, report.undestroyed()), usize::MAX),
    );
    text += &section("## Kept", kept_lines(&report.kept, usize::MAX));
    text += &section(
        "## What stays behind if a cleanup is skipped",
        leak_lines(
            report.leaks.iter().filter(|leak| !billed.contains(leak)),
            usize::MAX,
        ),
    );
    text
}
