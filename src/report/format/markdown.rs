//! The report for an incident ticket.

use std::collections::BTreeSet;

use crate::model::Leak;
use crate::model::text::{printable, some_of};
use crate::report::Report;
use crate::report::groups::{
    Group, gap_lines, inventory_lines, kept_lines, leak_lines, status_line, step_lines, unbilled,
};
use crate::report::tree::{
    Node, {self},
};

/// Text in which nothing is markup, a link or a mention.
pub fn escape(text: &str) -> String {
    let special = |c: char| "\\`*_{}[]<>()#|~&!@$".contains(c);
    let escaped: String = printable(text)
        .chars()
        .flat_map(|c| special(c).then_some('\\').into_iter().chain([c]))
        .collect();
    escaped.replace("://", "\\://")
}

fn mermaid_label(text: &str) -> String {
    let plain = |c: char| c.is_alphanumeric() || " .,/-".contains(c);
    printable(text)
        .chars()
        .map(|c| {
            if plain(c) {
                c.to_string()
            } else {
                format!("#{};", u32::from(c))
            }
        })
        .collect()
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
    let fence = "`".repeat(
        command
            .split(|c| c != '`')
            .map(str::len)
            .max()
            .unwrap_or(0)
            .max(2)
            + 1,
    );
    format!("\n{fence}sh\n{command}\n{fence}\n")
}

fn diagram(lines: &mut Vec<String>, parent: usize, nodes: &[Node]) {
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
        diagram(lines, id, &node.children);
    }
}

pub fn render(report: &Report) -> String {
    let opening: String = report
        .opening()
        .iter()
        .map(|line| escape(line) + "\n\n")
        .collect();
    let mut text = format!(
        "# unwedge report\n\n{opening}Cluster: {}. Run {}.\n",
        escape(&report.cluster.to_string()),
        report.run
    );
    text.extend(
        report
            .error
            .iter()
            .map(|error| format!("\n**Error:** {}\n", escape(error))),
    );
    text += &section(
        "## Targets",
        report.statuses().map(|status| status_line(report, status)),
    );
    let groups = Group::of(&report.findings);
    if !groups.is_empty() {
        text += "\n## Findings\n\n| Severity | Cause | Objects | Why | Holds |\n|---|---|---|---|---|\n";
    }
    for group in &groups {
        let first = group.first;
        let cells = [
            first
                .baseline
                .map_or(first.severity.to_string(), |novelty| {
                    format!("{}, {novelty}", first.severity)
                }),
            first.cause.to_string(),
            group.objects(10),
            group.summary(),
            some_of(group.blocks(), 10),
        ];
        text += &format!("| {} |\n", cells.map(|cell| escape(&cell)).join(" | "));
    }
    let sections = report
        .comparison
        .iter()
        .flat_map(|comparison| comparison.sections(50));
    text.extend(sections.map(|(heading, lines)| section(&format!("## {heading}"), lines)));
    let mut lines = Vec::new();
    for status in &report.targets {
        let (id, nodes) = (lines.len(), tree::of(report, status, false));
        if !nodes.is_empty() {
            lines.push(format!(
                "  n{id}[\"{}\"]\n",
                mermaid_label(&status.target.to_string())
            ));
        }
        diagram(&mut lines, id, &nodes);
    }
    if !lines.is_empty() {
        text += &format!("\n```mermaid\nflowchart LR\n{}```\n", lines.concat());
    }
    for group in &groups {
        let heading = format!("### {}: {}", group.first.cause, escape(&group.objects(0)));
        text += &section(
            &heading,
            [&group.summary()]
                .into_iter()
                .chain(group.evidence())
                .chain(&group.first.advice)
                .cloned(),
        );
        let commands: BTreeSet<&str> = group
            .findings
            .iter()
            .filter_map(|finding| finding.command.as_deref())
            .collect();
        if report.next.is_none() && !commands.is_empty() {
            text += &code(&Vec::from_iter(commands).join("\n"));
        }
    }
    text += &section(
        "## Steps",
        step_lines(&report.steps, 10)
            .into_iter()
            .map(|(first, line)| format!("{}: {line}", first.label())),
    );
    let billed: BTreeSet<&Leak> = report.billed.iter().collect();
    text += &section(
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
    text += &section("## Not read", gap_lines(&report.gaps, usize::MAX));
    text += &section("## Notes", report.notes.clone());
    text.extend(
        report
            .next
            .iter()
            .map(|next| format!("\n## {}\n{}", report.next_heading(), code(next))),
    );
    text
}
