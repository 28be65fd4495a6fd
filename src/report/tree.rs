//! The cause tree: each target, what holds it, and what that waits on.

use std::collections::{BTreeMap, BTreeSet};

use console::Style;

use super::data::{Layout, Report};
use super::finding::FindingReport;
use super::groups::Group;
use super::lines::{leak_lines, status_line};
use super::screen::Screen;
use crate::model::{Target, TargetState, TargetStatus};

/// A group of findings, with those that it waits on.
pub struct Node<'a> {
    pub group: Group<'a>,
    pub children: Vec<Node<'a>>,
    /// It has been drawn in full already.
    pub repeated: bool,
}

/// The top of a target's tree is whatever nothing else waits on. `remarks` adds the findings that
/// hold nothing up.
pub fn of<'a>(report: &'a Report, status: &TargetStatus, remarks: bool) -> Vec<Node<'a>> {
    let is_alone = report.targets.len() == 1 && report.layout != Layout::Audit;
    let mut findings: Vec<&FindingReport> = Vec::new();
    for finding in &report.findings {
        let belongs = if finding.blocks.is_empty() {
            is_alone && (remarks || finding.forecast)
        } else {
            finding
                .blocks
                .iter()
                .any(|blocked| is_shown_under(blocked, &status.target, report))
        };
        if belongs {
            findings.push(finding);
        }
    }
    let awaited: BTreeSet<&String> = findings
        .iter()
        .flat_map(|finding| &finding.waits_on)
        .collect();
    let by_id = findings
        .iter()
        .map(|finding| (&finding.id, *finding))
        .collect();
    findings.retain(|finding| !awaited.contains(&finding.id));
    nodes(findings, &by_id, &mut BTreeSet::new())
}

/// The stuck objects in an Active namespace are part of that namespace's tree.
fn is_shown_under(blocked: &Target, top: &Target, report: &Report) -> bool {
    let is_inside = top.is_namespace() && blocked.namespace_or_self() == top.namespace_or_self();
    blocked == top || (is_inside && !report.inside.is_empty())
}

fn nodes<'a>(
    findings: Vec<&'a FindingReport>,
    by_id: &BTreeMap<&'a String, &'a FindingReport>,
    drawn: &mut BTreeSet<&'a String>,
) -> Vec<Node<'a>> {
    let mut siblings = Vec::new();
    for group in Group::of(findings) {
        let mut repeated = true;
        for finding in &group.findings {
            if drawn.insert(&finding.id) {
                repeated = false;
            }
        }
        let mut children = Vec::new();
        if !repeated {
            let ids: BTreeSet<&String> = group
                .findings
                .iter()
                .flat_map(|finding| &finding.waits_on)
                .collect();
            let awaited = ids.into_iter().filter_map(|id| by_id.get(id).copied());
            children = nodes(awaited.collect(), by_id, drawn);
        }
        siblings.push(Node {
            group,
            children,
            repeated,
        });
    }
    siblings
}

pub fn render(report: &Report, screen: Screen, names: usize) -> String {
    let mut text = String::new();
    for status in &report.targets {
        let (ahead, held): (Vec<Node>, Vec<Node>) =
            of(report, status, true).into_iter().partition(|node| {
                status.state == TargetState::Active && node.group.first.blocks.is_empty()
            });
        let line = status_line(report, status);
        if ahead.is_empty() {
            text += &titled(&line, &held, screen, names);
        } else if held.is_empty() {
            text += &titled(&format!("{line}. If it were:"), &ahead, screen, names);
        } else {
            text += &titled(&line, &held, screen, names);
            text += &titled("If it were deleted:", &ahead, screen, names);
        }
    }
    text
}

fn titled(heading: &str, nodes: &[Node], screen: Screen, names: usize) -> String {
    let mut text = format!("\n{}", screen.bold(&screen.paragraph(heading)));
    draw(&mut text, nodes, "", screen, names);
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
        let remark = if node.repeated {
            " (see above)"
        } else if first.forecast && !first.waits_on.is_empty() {
            " will be in the way next"
        } else {
            ""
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
        *text += &details(group, &body, screen, names);
        draw(text, &node.children, &inner, screen, names);
    }
}

fn details(group: &Group, indent: &str, screen: Screen, names: usize) -> String {
    let first = group.first;
    let mut bullets: Vec<String> = group.evidence();
    for line in leak_lines(group.leaks(), names) {
        bullets.push(format!("Forcing would leave behind {line}"));
    }
    bullets.extend(first.advice.clone());

    let mut text = screen.wrap(indent, indent, &group.summary());
    for bullet in bullets {
        text += &screen.wrap(&format!("{indent}- "), &format!("{indent}  "), &bullet);
    }
    if first.has_own_command
        && let Some(command) = &first.command
    {
        text += &format!("{indent}  {command}\n");
    }
    text
}
