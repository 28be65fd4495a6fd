//! The report for an incident ticket.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex_lite::{Captures, Regex};

use super::rescue::{self, Section};
use crate::model::Leak;
use crate::model::text::{printable, some_of};
use crate::report::data::Report;
use crate::report::groups::Group;
use crate::report::lines::{
    gap_lines, inventory_lines, kept_lines, leak_lines, next_heading, status_line, step_lines,
    totals_lines, unbilled,
};

use crate::report::owners::OwnerTotals;
use crate::report::tree::{self, Node};

/// Text in which nothing is markup, a link or a mention. A word that could be is set as code, which reads well
/// rendered or not. Our own words in backticks stay code.
pub fn escape(text: &str) -> String {
    static WORDS: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r"(\(?`[^`]+`[.,;:)]*(?: |$))|[^ ]+").ok());
    let text = printable(text);
    match &*WORDS {
        Some(words) => words
            .replace_all(&text, |found: &Captures| match found.get(1) {
                Some(_) => found[0].to_owned(),
                None => escape_word(&found[0]),
            })
            .into(),
        None => inline_code(&text),
    }
}

fn escape_word(word: &str) -> String {
    let after_opening = word.trim_start_matches('(');
    let core = after_opening.trim_end_matches([')', ',', '.', ';', ':']);
    // Between letters, an underscore is no emphasis.
    let may_emphasise = core.contains('_')
        && core.split('_').any(|part| {
            !part.starts_with(char::is_alphanumeric) || !part.ends_with(char::is_alphanumeric)
        });
    let is_link = ["](", "]:", "://"].iter().any(|mark| word.contains(mark))
        || core.to_lowercase().contains("www.");
    if !may_emphasise && !is_link && !core.contains(|c| "\\`*<>#~&@$".contains(c)) {
        return word.to_owned();
    }
    word.replacen(core, &inline_code(core), 1)
}

fn longest_backticks(text: &str) -> usize {
    text.split(|c| c != '`').map(str::len).max().unwrap_or(0)
}

fn inline_code(text: &str) -> String {
    match longest_backticks(text) {
        0 => format!("`{text}`"),
        longest => format!("{0} {text} {0}", "`".repeat(longest + 1)),
    }
}

pub fn table(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut text = format!(
        "\n| {} |\n{}|\n",
        header.join(" | "),
        "|---".repeat(header.len())
    );
    for row in rows {
        // A bar ends a cell, even within code.
        let cells: Vec<String> = row
            .iter()
            .map(|cell| escape(cell).replace('|', "\\|"))
            .collect();
        text += &format!("| {} |\n", cells.join(" | "));
    }
    text
}

pub fn owner_table(owners: &[OwnerTotals]) -> String {
    if owners.is_empty() {
        return String::new();
    }
    format!(
        "\n## By owner\n{}",
        table(&OwnerTotals::HEADER, owners.iter().map(OwnerTotals::cells))
    )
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
    let fence = "`".repeat(longest_backticks(command).max(2) + 1);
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
    match &report.owners {
        None => text += &findings_table("## Findings", groups.iter()),
        Some(owners) => {
            text += &owner_table(owners);
            for owner in owners {
                let own = groups
                    .iter()
                    .filter(|group| group.first.owner == owner.owner);
                text += &findings_table(&format!("## Findings of {}", escape(owner.name())), own);
            }
        }
    }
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

fn findings_table<'g>(heading: &str, groups: impl Iterator<Item = &'g Group<'g>>) -> String {
    let mut rows = Vec::new();
    for group in groups {
        let first = group.first;
        let severity = match first.baseline {
            Some(novelty) => format!("{}, {novelty}", first.severity),
            None => first.severity.to_string(),
        };
        rows.push(vec![
            severity,
            first.cause.to_string(),
            group.objects(10),
            group.summary(),
            some_of(group.blocks(), 10),
        ]);
    }
    if rows.is_empty() {
        return String::new();
    }
    format!(
        "\n{heading}\n{}",
        table(&["Severity", "Cause", "Objects", "Why", "Holds"], rows)
    )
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
    items.extend(group.evidence());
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
    let leaked = report.leaked();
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
    text += &section("## Leaked", leak_lines(leaked.iter().copied(), usize::MAX));
    text += &section("## Kept", kept_lines(&report.kept, usize::MAX));
    text += &section(
        "## What stays behind if a cleanup is skipped",
        leak_lines(
            report
                .leaks
                .iter()
                .filter(|leak| !billed.contains(leak) && !leaked.contains(leak)),
            usize::MAX,
        ),
    );
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_words_stay_plain_and_all_that_could_be_markup_is_code() {
        let plain = "3 Widgets (shop/w0, a_b) hold it! Run `unwedge log show`, or not.";
        assert_eq!(escape(plain), plain);
        for (text, escaped) in [
            (
                "server https://a.test:6443, up",
                "server `https://a.test:6443`, up",
            ),
            (
                "[a](b) <img src=x> @all _b_",
                "`[a](b`) `<img` `src=x>` `@all` `_b_`",
            ),
            ("a` *`<b>` ``", "`` a` `` `` *`<b>` `` ``` `` ```"),
        ] {
            assert_eq!(escape(text), escaped);
        }
        assert!(table(&["A"], [vec!["a|b".into()]]).ends_with("| a\\|b |\n"));
    }
}
