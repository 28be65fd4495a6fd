//! The cause tree: each target, what holds it, and what that waits on.

use std::collections::{BTreeMap, BTreeSet};

use console::Style;

use super::groups::{Group, leak_lines, status_line};
use super::{FindingReport, Layout, Report, Screen};
use crate::model::{Target, TargetState, TargetStatus};

pub struct Node<'a> {
    pub group: Group<'a>,
    pub children: Vec<Node<'a>>,
    /// It has been drawn in full already.
    pub repeated: bool,
}

/// The top of a target's tree is whatever nothing else waits on. `remarks` adds the findings that hold nothing up.
pub fn of<'a>(report: &'a Report, status: &TargetStatus, remarks: bool) -> Vec<Node<'a>> {
    let is_alone = report.targets.len() == 1 && report.layout != Layout::Audit;
    let holds = |target: &Target| {
        *target == status.target
            || (!report.inside.is_empty()
                && status.target.is_namespace()
                && target.namespace_or_self() == status.target.namespace_or_self())
    };
    let own = |finding: &&FindingReport| {
        finding.blocks.iter().any(holds)
            || (finding.blocks.is_empty() && is_alone && (remarks || finding.forecast))
    };
    let findings: Vec<&FindingReport> = report.findings.iter().filter(own).collect();
    let awaited: BTreeSet<&String> = findings
        .iter()
        .flat_map(|finding| &finding.waits_on)
        .collect();
    let by_id = findings
        .iter()
        .map(|finding| (&finding.id, *finding))
        .collect();
    nodes(
        findings
            .iter()
            .copied()
            .filter(|finding| !awaited.contains(&finding.id))
            .collect(),
        &by_id,
        &mut BTreeSet::new(),
    )
}

fn nodes<'a>(
    findings: Vec<&'a FindingReport>,
    by_id: &BTreeMap<&'a String, &'a FindingReport>,
    drawn: &mut BTreeSet<&'a String>,
) -> Vec<Node<'a>> {
    let node = |group: Group<'a>| {
        let repeated = group
            .findings
            .iter()
            .filter(|finding| drawn.insert(&finding.id))
            .count()
            == 0;
        let awaited: BTreeSet<&String> = group
            .findings
            .iter()
            .filter(|_| !repeated)
            .flat_map(|finding| &finding.waits_on)
            .collect();
        let children = nodes(
            awaited
                .into_iter()
                .filter_map(|id| by_id.get(id).copied())
                .collect(),
            by_id,
            drawn,
        );
        Node {
            group,
            children,
            repeated,
        }
    };
    Group::of(findings).into_iter().map(node).collect()
}

pub fn render(report: &Report, screen: Screen, names: usize) -> String {
    let mut text = String::new();
    for status in &report.targets {
        let (ahead, held): (Vec<Node>, Vec<Node>) =
            of(report, status, true).into_iter().partition(|node| {
                status.state == TargetState::Active && node.group.first.blocks.is_empty()
            });
        let mut part = |heading: String, nodes: &[Node]| {
            text += &format!(
                "\n{}\n",
                screen.paint(screen.paragraph(&heading).trim_end(), Style::new().bold())
            );
            draw(&mut text, nodes, "", screen, names);
        };
        let line = status_line(report, status);
        match (held.is_empty(), ahead.is_empty()) {
            (_, true) => part(line, &held),
            (true, false) => part(line + ". If it were:", &ahead),
            (false, false) => {
                part(line, &held);
                part("If it were deleted:".into(), &ahead);
            }
        }
    }
    text
}

fn draw(text: &mut String, nodes: &[Node], indent: &str, screen: Screen, names: usize) {
    for (index, node) in nodes.iter().enumerate() {
        let (branch, trunk) = if index + 1 == nodes.len() {
            ("└─ ", "   ")
        } else {
            ("├─ ", "│  ")
        };
        // Past half the screen, deeper levels stop moving right.
        let inner = if indent.chars().count() > screen.width / 2 {
            indent.to_owned()
        } else {
            format!("{indent}{trunk}")
        };
        let (group, first) = (&node.group, node.group.first);
        let cause = screen.paint(&format!("[{}]", first.cause), Style::new().yellow());
        let remark = match (node.repeated, first.forecast && !first.waits_on.is_empty()) {
            (true, _) => " (see above)",
            (_, true) => " will be in the way next",
            _ => "",
        };
        let objects = group.objects(names / 2) + remark;
        *text += &screen.fit(&format!("{indent}{branch}{cause} "), &inner, &objects);
        if node.repeated {
            continue;
        }
        let body = format!(
            "{inner}{}",
            if node.children.is_empty() { "" } else { "│ " }
        );
        *text += &screen.wrap(&body, &body, &group.summary());
        let leaks = leak_lines(group.leaks(), names)
            .into_iter()
            .map(|line| format!("Forcing would leave behind {line}"));
        for line in group
            .evidence()
            .cloned()
            .chain(leaks)
            .chain(first.advice.clone())
        {
            *text += &screen.wrap(&format!("{body}- "), &format!("{body}  "), &line);
        }
        text.extend(
            first
                .command
                .iter()
                .filter(|_| first.has_own_command)
                .map(|command| format!("{body}  {command}\n")),
        );
        draw(text, &node.children, &inner, screen, names);
    }
}
