//! What a person is shown before they agree: the whole plan, and then each cause with what is at
//! stake.

use std::collections::{BTreeMap, BTreeSet};

use super::finding::FindingReport;
use super::group_by::group_by;
use super::lines::{
    destroy_lines, inventory_lines, kept_lines, leak_lines, short_leak_lines, step_lines,
};
use super::phrases::{objects_phrase, targets_phrase};
use super::roots::Root;
use super::screen::Screen;
use super::step::{Outcome, StepReport};
use super::words;
use crate::engine::Proposal;
use crate::model::text::some_of;
use crate::model::{Allowance, Cause, Finding, Leak, Problem, Stage, Target};
use crate::plan::{Step, destroyed_by};

/// One round of questions.
pub struct Agenda<'a> {
    proposal: &'a Proposal,
    asked: Vec<Item<'a>>,
    unasked: Vec<Item<'a>>,
    is_again: bool,
}

impl<'a> Agenda<'a> {
    /// `findings` are the proposal's. `is_again` says that an earlier round has been answered.
    pub fn of(proposal: &'a Proposal, findings: &'a [FindingReport], is_again: bool) -> Self {
        let (asked, unasked) = items(proposal, findings);
        Self {
            proposal,
            asked,
            unasked: if is_again { Vec::new() } else { unasked },
            is_again,
        }
    }

    /// A teardown is the first question.
    fn before(&self) -> usize {
        usize::from(!self.proposal.teardown.is_empty())
    }

    pub fn number(&self, number: usize) -> String {
        let total = self.before() + self.asked.len();
        if total > 1 {
            format!("{number} of {total}: ")
        } else {
            String::new()
        }
    }

    /// Each cause, with its number.
    pub fn items(&self) -> impl Iterator<Item = (String, &Item<'a>)> {
        (self.before() + 1..)
            .map(|number| self.number(number))
            .zip(&self.asked)
    }

    /// The whole plan. A single question is its own.
    pub fn opening(&self, screen: Screen) -> String {
        let before = self.before();
        let mut text = if self.is_again {
            format!("\n{}", screen.paragraph("More has come to light."))
        } else {
            String::new()
        };
        if before > 0 || self.asked.len() + self.unasked.len() > 1 {
            text += &format!("\n{}", screen.bold("Plan"));
            if before > 0 {
                let prefix = if self.asked.is_empty() { "" } else { "1. " };
                text += &teardown(self.proposal, prefix, screen);
            }
            text += &overview(&self.asked, &self.unasked, before + 1, screen);
        }
        text
    }
}

/// One question: a cause, and the steps that deal with it and with what it hides.
pub struct Item<'a> {
    /// `None` for steps that no finding calls for.
    root: Option<Root<'a>>,
    pub steps: Vec<&'a Step>,
    withheld: Vec<&'a Step>,
}

/// The questions, and the causes that have none.
fn items<'a>(
    proposal: &'a Proposal,
    findings: &'a [FindingReport],
) -> (Vec<Item<'a>>, Vec<Item<'a>>) {
    let roots = Root::of(findings);
    let mut root_of = BTreeMap::new();
    for (index, root) in roots.iter().enumerate() {
        root_of.extend(root.findings().map(|finding| (&finding.id, index)));
    }
    let mut all = Vec::new();
    for (index, root) in roots.into_iter().enumerate() {
        all.push(Item {
            root: Some(root),
            steps: steps_of(&proposal.repairs, Some(index), &root_of),
            withheld: steps_of(&proposal.withheld, Some(index), &root_of),
        });
    }
    let rootless = steps_of(&proposal.repairs, None, &root_of);
    for steps in group_by(rootless, |step| {
        (words::likeness(&step.remedy.action), &step.needs)
    }) {
        all.push(Item {
            root: None,
            steps,
            withheld: Vec::new(),
        });
    }
    let (asked, mut unasked): (Vec<Item>, Vec<Item>) =
        all.into_iter().partition(|item| !item.steps.is_empty());
    // What passes by itself is no part of a plan.
    unasked.retain(|item| !item.withheld.is_empty() || item.root.as_ref().is_some_and(is_stuck));
    (asked, unasked)
}

/// The steps of the root with this index; for `None`, those of no root.
fn steps_of<'a>(
    steps: &'a [Step],
    root: Option<usize>,
    root_of: &BTreeMap<&String, usize>,
) -> Vec<&'a Step> {
    let mut found = Vec::new();
    for step in steps {
        let own_root = step.finding().and_then(|finding| root_of.get(&finding.id));
        if own_root.copied() == root {
            found.push(step);
        }
    }
    found
}

fn is_stuck(root: &Root) -> bool {
    !root.group.blocks().is_empty() && root.group.first.cause != Cause::Waiting
}

fn labelled(screen: Screen, label: &str, lines: impl IntoIterator<Item = String>) -> String {
    lines
        .into_iter()
        .map(|line| screen.wrap(&format!("  {label}"), "    ", &line))
        .collect()
}

fn leaks<'a>(steps: &[&'a Step]) -> Vec<&'a Leak> {
    steps
        .iter()
        .flat_map(|step| step.remedy.all_leaks())
        .collect()
}

fn destroys<'a>(steps: &[&'a Step]) -> Vec<&'a Leak> {
    destroyed_by(steps.iter().copied()).into_iter().collect()
}

impl Item<'_> {
    fn heading(&self, prefix: &str, screen: Screen) -> String {
        if let Some(root) = &self.root {
            return root.heading(prefix, screen);
        }
        let reason = self
            .steps
            .first()
            .and_then(|step| words::reasons(&step.reason).into_iter().next())
            .unwrap_or_default();
        screen.bold(&screen.line(&format!("{prefix}{reason}")))
    }

    /// The steps of the cause itself, and then those of what it hides.
    fn actions(&self, names: usize) -> Vec<String> {
        let own: BTreeSet<&String> = self
            .root
            .iter()
            .flat_map(|root| &root.group.findings)
            .map(|finding| &finding.id)
            .collect();
        let mut reports = Vec::new();
        for step in &self.steps {
            let is_hidden = self.root.is_some()
                && step
                    .finding()
                    .is_some_and(|finding| !own.contains(&finding.id));
            reports.push(StepReport {
                foreseen: is_hidden,
                ..StepReport::new(step, Outcome::Planned, None)
            });
        }
        reports.sort_by_key(|step| step.foreseen);
        step_lines(&reports, names)
            .into_iter()
            .map(|(_, line)| line)
            .collect()
    }

    fn not_now(&self) -> Vec<String> {
        let reports: Vec<StepReport> = self
            .withheld
            .iter()
            .map(|step| StepReport::unsent(step))
            .collect();
        step_lines(&reports, 0)
            .into_iter()
            .map(|(_, line)| line)
            .collect()
    }

    pub fn needs(&self) -> BTreeSet<Allowance> {
        self.steps
            .iter()
            .flat_map(|step| &step.needs)
            .copied()
            .collect()
    }

    /// What stands above its question.
    pub fn card(&self, prefix: &str, screen: Screen) -> String {
        let mut text = format!("\n{}", self.heading(prefix, screen));
        text += &labelled(screen, "", self.root.iter().flat_map(Root::summaries));
        for line in self.actions(3) {
            let (label, line) = line
                .strip_prefix("then ")
                .map_or(("  Will: ", line.as_str()), |rest| ("  Then: ", rest));
            text += &screen.wrap(label, "    ", line);
        }
        text += &labelled(screen, "Destroys: ", leak_lines(destroys(&self.steps), 10));
        text += &labelled(
            screen,
            "Leaves behind: ",
            leak_lines(leaks(&self.steps), 10),
        );
        text += &labelled(
            screen,
            "You allow: ",
            self.needs()
                .iter()
                .map(|need| format!("{} ({need})", need.permits())),
        );
        if self.needs().contains(&Allowance::DataLoss) {
            text += &screen.wrap(
                "  ",
                "    ",
                "Deleted by mistake? Quit, and use `unwedge rescue` instead.",
            );
        }
        text += &labelled(screen, "Not asked now: ", self.not_now());
        let groups = self.root.iter().flat_map(Root::groups);
        let advice = groups.filter_map(|group| group.first.advice.clone());
        text + &labelled(screen, "Mind: ", advice)
    }

    pub fn details(&self, screen: Screen) -> String {
        let evidence = self
            .root
            .iter()
            .flat_map(Root::groups)
            .flat_map(|group| group.evidence());
        let steps = self
            .steps
            .iter()
            .map(|step| format!("{} (uid {})", words::step(step), step.remedy.object.uid));
        labelled(screen, "- ", evidence)
            + &labelled(screen, "", steps)
            + &labelled(
                screen,
                "Destroys: ",
                leak_lines(destroys(&self.steps), usize::MAX),
            )
            + &labelled(
                screen,
                "Leaves behind: ",
                leak_lines(leaks(&self.steps), usize::MAX),
            )
    }
}

/// Every question at a glance, numbered from `first`, and the causes that there is no question
/// about.
fn overview(asked: &[Item], unasked: &[Item], first: usize, screen: Screen) -> String {
    let mut text = String::new();
    for (number, item) in (first..).zip(asked) {
        text += &item.heading(&format!("{number}. "), screen);
        text.extend(
            item.actions(0)
                .iter()
                .map(|line| screen.line(&format!("   {line}"))),
        );
    }
    let all: Vec<&Step> = asked
        .iter()
        .flat_map(|item| item.steps.iter().copied())
        .collect();
    let costly: Vec<&Leak> = destroys(&all)
        .into_iter()
        .filter(|thing| thing.is_costly())
        .collect();
    text.extend(short_leak_lines(&costly, "Destroys ", screen));
    text.extend(short_leak_lines(&leaks(&all), "Leaves ", screen));
    for item in unasked {
        text += &item.heading("Not asked: ", screen);
        let mut lines: Vec<String> = item.root.iter().flat_map(Root::summaries).collect();
        lines.extend(item.not_now());
        for line in leak_lines(leaks(&item.withheld), 2) {
            lines.push(format!("that would leave behind {line}"));
        }
        for line in lines {
            text += &screen.fit("   ", "     ", &line);
        }
    }
    text
}

/// The stages of a teardown, or of emptying something.
fn teardown(proposal: &Proposal, prefix: &str, screen: Screen) -> String {
    let steps = Vec::from_iter(&proposal.teardown);
    let targets: BTreeSet<&Target> = steps.iter().flat_map(|step| &step.remedy.serves).collect();
    let title = if targets.iter().all(|target| target.is_namespace()) {
        format!("Delete, with all contents: {}", targets_phrase(targets, 50))
    } else {
        format!("Empty {}", some_of(targets, 5))
    };
    screen.bold(&screen.paragraph(&format!("{prefix}{title}")))
        + &labelled(screen, "", stage_lines(&steps))
        + &labelled(screen, "Leaves behind: ", leak_lines(leaks(&steps), 10))
        + &labelled(
            screen,
            "Destroys ",
            destroy_lines(&proposal.inventory.billed, destroys(&steps)),
        )
        + &labelled(
            screen,
            "Keeps ",
            kept_lines(&proposal.inventory.kept, usize::MAX),
        )
}

/// One line for each action: those of no stage first, and then stage by stage.
fn stage_lines(steps: &[&Step]) -> Vec<String> {
    let mut groups = group_by(steps, |step| &step.remedy.action);
    groups.sort_by_key(|group| {
        let stage = group.first()?.remedy.action.stage();
        stage.filter(|stage| *stage != Stage::Suspension)
    });
    let mut lines = Vec::new();
    for group in groups {
        let Some(first) = group.first() else { continue };
        let stage = first.remedy.action.stage();
        let stage = stage.map_or("first".into(), |stage| stage.to_string());
        let action = words::action(&first.remedy.action, 1);
        let objects = objects_phrase(group.iter().map(|step| &step.remedy.object), 3);
        lines.push(format!("{stage}: {action} {objects}"));
    }
    lines
}

/// What `--managed` or `--provisioned` is to be chosen for.
pub fn managed(findings: &[Finding], screen: Screen) -> String {
    let (found, deployers): (Vec<&Finding>, Vec<&Finding>) = findings
        .iter()
        .partition(|finding| matches!(finding.problem, Problem::Emptying(_)));
    let things = inventory_lines(found.iter().flat_map(|finding| &finding.leaks), usize::MAX);
    let deployers = deployers.into_iter().map(deployer_line);
    screen.section("These may be meant to stay", things)
        + &screen.section("GitOps objects here manage other objects", deployers)
}

fn deployer_line(finding: &Finding) -> String {
    let evidence: Vec<String> = finding.evidence.iter().map(words::evidence).collect();
    format!("{}. {}", finding.object, evidence.join(" "))
}
