//! The prompts. Each shows the cluster and what is at stake, and its default is no.

use std::collections::BTreeSet;
use std::io::ErrorKind;

use console::{Style, Term};
use dialoguer::{Input, MultiSelect, Select};

use crate::engine::{Answer, Question};
use crate::error::{Error, Exit, Result};
use crate::model::Inventory;
use crate::model::Problem;
use crate::model::Stage;
use crate::model::text::some_of;
use crate::model::text::{count, printable, shorten};
use crate::model::{Action, ClusterId, Finding, Managed, Purpose, Target};
use crate::plan::Step;
use crate::report::{Ui, group_by, leak_lines, objects_phrase, words};
use crate::report::{inventory_lines, kept_lines};

const SIGINT: u8 = 2;

pub struct Prompter<'a> {
    pub ui: &'a Ui,
    pub cluster: &'a ClusterId,
}

/// Puts the terminal back as it was, also when a signal abandons a prompt half way.
struct TerminalGuard(#[cfg(unix)] Option<rustix::termios::Termios>);

impl TerminalGuard {
    fn new() -> Self {
        Self(
            #[cfg(unix)]
            rustix::termios::tcgetattr(std::io::stdin()).ok(),
        )
    }
}

impl Drop for TerminalGuard {
    fn drop(&mut self) {
        #[cfg(unix)]
        if let Some(saved) = &self.0 {
            let _ = rustix::termios::tcsetattr(std::io::stdin(), rustix::termios::OptionalActions::Now, saved);
        }
        let _ = Term::stderr().show_cursor();
    }
}

/// Runs a prompt on a thread of its own, so that signals are still heard.
async fn interact<T: Send + 'static>(prompt: impl FnOnce() -> dialoguer::Result<T> + Send + 'static) -> Result<T> {
    let _guard = TerminalGuard::new();
    let (sender, receiver) = tokio::sync::oneshot::channel();
    std::thread::spawn(move || sender.send(prompt()).is_ok());
    match receiver.await {
        Ok(Ok(answer)) => Ok(answer),
        Ok(Err(dialoguer::Error::IO(error))) if error.kind() != ErrorKind::Interrupted => {
            Err(Error::new(format!("cannot ask on this terminal: {error}")).hint("pass --yes"))
        }
        _ => Err(Error { exit: Exit::Signal(SIGINT), ..Error::new("interrupted") }),
    }
}

async fn select(prompt: &'static str, items: Vec<&'static str>) -> Result<Option<usize>> {
    interact(move || Select::new().with_prompt(prompt).items(&items).default(0).interact_opt()).await
}

impl Prompter<'_> {
    pub async fn ask(&self, question: Question) -> Result<Answer> {
        let (teardown, inventory, repairs) = match question {
            Question::Managed(deployers) => {
                return Ok(self.managed(&deployers).await?.map_or(Answer::Quit, Answer::Managed));
            }
            Question::Steps { teardown, inventory, repairs } => (teardown, inventory, repairs),
        };
        if !teardown.is_empty() && !self.teardown(&Vec::from_iter(&teardown), &inventory).await? {
            return Ok(Answer::Quit);
        }
        let (mut approved, mut declined) = (Vec::new(), Vec::new());
        let question = |step: &Step| {
            (words::likeness(&step.remedy.action), step.needs.clone(), words::reasons(&step.reason).into_iter().next())
        };
        for group in group_by(repairs, question) {
            let Some(chosen) = self.group(&Vec::from_iter(&group)).await? else { return Ok(Answer::Quit) };
            for (index, step) in group.into_iter().enumerate() {
                if chosen.contains(&index) { approved.push(step) } else { declined.push(step) }
            }
        }
        Ok(Answer::Steps {
            torn_down: teardown.into_iter().flat_map(|step| step.remedy.serves).collect(),
            approved,
            declined,
        })
    }

    fn heading(&self, text: &str) {
        let screen = self.ui.err;
        let title = screen.paint(screen.paragraph(text).trim_end(), Style::new().bold());
        self.ui.show(&format!("\n{title}\n{}", screen.wrap("  Cluster: ", "    ", &self.cluster.to_string())));
    }

    fn detail(&self, label: &str, lines: impl IntoIterator<Item = String>) {
        lines.into_iter().for_each(|line| self.ui.show(&self.ui.err.wrap(&format!("  {label}"), "    ", &line)));
    }

    async fn type_name(&self, steps: &[&Step]) -> Result<bool> {
        let targets: Vec<&Target> =
            steps.iter().flat_map(|step| &step.remedy.serves).collect::<BTreeSet<_>>().into_iter().collect();
        let expected = match (&targets[..], steps.first()) {
            ([only], _) => printable(&only.name),
            ([], Some(step)) => printable(&step.remedy.object.name),
            (several, _) => count(
                several.len(),
                if several.iter().all(|target| target.is_namespace()) { "namespace" } else { "object" },
            ),
        };
        let prompt = format!("Type \"{expected}\" to confirm");
        let typed: String =
            interact(move || Input::new().with_prompt(prompt).allow_empty(true).interact_text()).await?;
        if typed.trim() != expected {
            self.ui.show("That does not match, so it is not done.\n");
        }
        Ok(typed.trim() == expected)
    }

    /// The positions of the approved steps, or `None` to quit.
    async fn group(&self, steps: &[&Step]) -> Result<Option<Vec<usize>>> {
        let Some(first) = steps.first() else { return Ok(Some(Vec::new())) };
        let objects = objects_phrase(steps.iter().map(|step| &step.remedy.object), 3);
        self.heading(&format!("Plan: {} {objects}", words::action(&first.remedy.action, steps.len())));
        let reasons = words::reasons(&first.reason);
        self.detail("Why: ", reasons.first().cloned());
        self.detail("Leaves behind: ", leak_lines(steps.iter().flat_map(|step| &step.remedy.leaks), 10));
        self.detail("Needs ", first.needs.iter().map(|need| format!("{need}: {}", need.permits())));
        let labels: Vec<String> = steps.iter().map(|step| printable(&words::step(step))).collect();
        let chosen = loop {
            match select("Do it", vec!["No, skip it", "Yes, do it", "Choose objects", "Show details", "Quit"]).await? {
                Some(0) => return Ok(Some(Vec::new())),
                Some(1) => break (0..steps.len()).collect(),
                Some(2) => {
                    let label = |step: &&Step| match &step.remedy.action {
                        Action::Exempt { namespace, .. } | Action::Override { namespace, .. } => namespace.to_string(),
                        _ => shorten(&printable(&step.remedy.object.to_string()), self.ui.err.width - 10),
                    };
                    let items: Vec<String> = steps.iter().map(label).collect();
                    let prompt = move || {
                        MultiSelect::new()
                            .with_prompt("Space marks, Enter accepts")
                            .items(&items)
                            .max_length(15)
                            .report(false)
                            .interact_opt()
                    };
                    break interact(prompt).await?.unwrap_or_default();
                }
                Some(3) => {
                    self.detail("- ", reasons.iter().skip(1).cloned());
                    self.detail(
                        "",
                        labels
                            .iter()
                            .zip(steps)
                            .map(|(label, step)| format!("{label} (uid {})", step.remedy.object.uid)),
                    );
                    self.detail(
                        "Leaves behind: ",
                        leak_lines(steps.iter().flat_map(|step| &step.remedy.leaks), usize::MAX),
                    );
                }
                _ => return Ok(None),
            }
        };
        let picked: Vec<&Step> = chosen.iter().filter_map(|index: &usize| steps.get(*index).copied()).collect();
        let confirmed = first.needs.is_empty() || picked.is_empty() || self.type_name(&picked).await?;
        Ok(Some(if confirmed { chosen } else { Vec::new() }))
    }

    async fn teardown(&self, steps: &[&Step], inventory: &Inventory) -> Result<bool> {
        let targets: BTreeSet<&Target> = steps.iter().flat_map(|step| &step.remedy.serves).collect();
        self.heading(&if targets.iter().all(|target| target.is_namespace()) {
            "Plan: delete these namespaces and everything in them".into()
        } else {
            format!("Plan: empty {}", some_of(targets, 5))
        });
        for group in group_by(steps, |step| (&step.remedy.serves, &step.remedy.action)) {
            let Some(first) = group.first() else { continue };
            let stage = match first.remedy.action {
                Action::Delete(Purpose::Teardown(stage)) => stage.to_string(),
                Action::Pause(_) => Stage::Suspension.to_string(),
                _ => "first".into(),
            };
            let objects = objects_phrase(group.iter().map(|step| &step.remedy.object), 3);
            self.detail("", [format!("{stage}: {} {objects}", words::action(&first.remedy.action, 1))]);
        }
        self.detail("Leaves behind: ", leak_lines(steps.iter().flat_map(|step| &step.remedy.leaks), 10));
        self.detail("Destroys ", inventory_lines(&inventory.billed, usize::MAX));
        self.detail("Keeps ", kept_lines(&inventory.kept, usize::MAX));
        self.type_name(steps).await
    }

    async fn managed(&self, findings: &[Finding]) -> Result<Option<Managed>> {
        let (found, deployers): (Vec<&Finding>, Vec<&Finding>) =
            findings.iter().partition(|finding| matches!(finding.problem, Problem::Emptying(_)));
        if !found.is_empty() {
            self.heading("These may be meant to stay");
            self.detail("", inventory_lines(found.iter().flat_map(|finding| &finding.leaks), usize::MAX));
        }
        if !deployers.is_empty() {
            self.heading("GitOps objects here manage other objects");
            let evidence =
                |finding: &Finding| finding.evidence.iter().map(words::evidence).collect::<Vec<_>>().join(" ");
            self.detail("", deployers.iter().map(|finding| format!("{}. {}", finding.object, evidence(finding))));
        }
        let choice =
            select("What should become of those", vec!["Quit", "Keep them, and list them", "Delete them"]).await?;
        Ok(choice.and_then(|index| [None, Some(Managed::Keep), Some(Managed::Delete)].get(index).copied()).flatten())
    }
}

pub fn can_ask(_piped: bool) -> bool {
    std::io::IsTerminal::is_terminal(&std::io::stdin()) && Ui::is_watched()
}
