//! What a person is shown before they agree: the whole plan, and then each cause with what is at stake.

use std::collections::{BTreeMap, BTreeSet};

use super::groups::{
    destroy_lines, group_by, inventory_lines, kept_lines, leak_lines, objects_phrase,
    short_leak_lines, step_lines, targets_phrase,
};
use super::roots::Root;
use super::{FindingReport, Outcome, Screen, StepReport, words};
use crate::engine::Proposal;
use crate::model::text::some_of;
use crate::model::{Action, Allowance, Cause, Finding, Leak, Problem, Purpose, Stage, Target};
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
            text.extend((before > 0).then(|| {
                teardown(
                    self.proposal,
                    if self.asked.is_empty() { "" } else { "1. " },
                    screen,
                )
            }));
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
    let places: BTreeMap<&String, usize> = roots
        .iter()
        .enumerate()
        .flat_map(|(place, root)| root.findings().map(move |finding| (&finding.id, place)))
        .collect();
    let place = |step: &Step| places.get(&step.finding()?.id).copied();
    let at = |steps: &'a [Step], wanted| {
        steps
            .iter()
            .filter(|step| place(step) == Some(wanted))
            .collect()
    };
    let item = |(place, root)| Item {
        root: Some(root),
        steps: at(&proposal.repairs, place),
        withheld: at(&proposal.withheld, place),
    };
    let others = group_by(
        proposal.repairs.iter().filter(|step| place(step).is_none()),
        |step| (words::likeness(&step.remedy.action), &step.needs),
    );
    let all = roots
        .into_iter()
        .enumerate()
        .map(item)
        .chain(others.into_iter().map(|steps| Item {
            root: None,
            steps,
            withheld: Vec::new(),
        }));
    let (asked, mut unasked): (Vec<Item>, Vec<Item>) = all.partition(|item| !item.steps.is_empty());
    // What passes by itself is no part of a plan.
    let is_stuck =
        |root: &Root| !root.group.blocks().is_empty() && root.group.first.cause != Cause::Waiting;
    unasked.retain(|item| !item.withheld.is_empty() || item.root.as_ref().is_some_and(is_stuck));
    (asked, unasked)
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
        let reason = || {
            self.steps
                .first()
                .and_then(|step| words::reasons(&step.reason).into_iter().next())
                .unwrap_or_default()
        };
        self.root.as_ref().map_or_else(
            || screen.bold(&screen.line(&format!("{prefix}{}", reason()))),
            |root| root.heading(prefix, screen),
        )
    }

    /// The steps of the cause itself, and then those of what it hides.
    fn actions(&self, names: usize) -> Vec<String> {
        let own: BTreeSet<&String> = self
            .root
            .iter()
            .flat_map(|root| &root.group.findings)
            .map(|finding| &finding.id)
            .collect();
        let is_hidden = |step: &Step| {
            self.root.is_some()
                && step
                    .finding()
                    .is_some_and(|finding| !own.contains(&finding.id))
        };
        let asked = self.steps.iter().map(|step| StepReport {
            foreseen: is_hidden(step),
            ..StepReport::new(step, Outcome::Planned, None)
        });
        let mut reports: Vec<StepReport> = asked.collect();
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
        let groups = || self.root.iter().flat_map(Root::groups);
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
        text += &labelled(screen, "Not asked now: ", self.not_now());
        text + &labelled(
            screen,
            "Mind: ",
            groups().filter_map(|group| group.first.advice.clone()),
        )
    }

    pub fn details(&self, screen: Screen) -> String {
        let evidence = self
            .root
            .iter()
            .flat_map(Root::groups)
            .flat_map(|group| group.evidence())
            .cloned();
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

/// Every question at a glance, numbered from `first`, and the causes that there is no question about.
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
        let lines = item
            .root
            .iter()
            .flat_map(Root::summaries)
            .chain(item.not_now());
        text.extend(
            lines
                .chain(
                    leak_lines(leaks(&item.withheld), 2)
                        .iter()
                        .map(|line| format!("that would leave behind {line}")),
                )
                .map(|line| screen.fit("   ", "     ", &line)),
        );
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
    let line = |group: Vec<&&Step>| {
        let first = group.first()?;
        let stage = match first.remedy.action {
            Action::Delete(Purpose::Teardown(stage)) => stage.to_string(),
            Action::Pause(_) => Stage::Suspension.to_string(),
            _ => "first".into(),
        };
        Some(format!(
            "{stage}: {} {}",
            words::action(&first.remedy.action, 1),
            objects_phrase(group.iter().map(|step| &step.remedy.object), 3)
        ))
    };
    let mut stages = group_by(&steps, |step| &step.remedy.action);
    stages.sort_by_key(|group| {
        group.first().and_then(|step| {
            if let Action::Delete(Purpose::Teardown(stage)) = step.remedy.action {
                Some(stage)
            } else {
                None
            }
        })
    });
    screen.bold(&screen.paragraph(&format!("{prefix}{title}")))
        + &labelled(screen, "", stages.into_iter().filter_map(line))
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

/// What `--managed` or `--provisioned` is to be chosen for.
pub fn managed(findings: &[Finding], screen: Screen) -> String {
    let (found, deployers): (Vec<&Finding>, Vec<&Finding>) = findings
        .iter()
        .partition(|finding| matches!(finding.problem, Problem::Emptying(_)));
    let evidence = |finding: &Finding| {
        finding
            .evidence
            .iter()
            .map(words::evidence)
            .collect::<Vec<_>>()
            .join(" ")
    };
    screen.section(
        "These may be meant to stay",
        inventory_lines(found.iter().flat_map(|finding| &finding.leaks), usize::MAX),
    ) + &screen.section(
        "GitOps objects here manage other objects",
        deployers
            .iter()
            .map(|finding| format!("{}. {}", finding.object, evidence(finding))),
    )
}
