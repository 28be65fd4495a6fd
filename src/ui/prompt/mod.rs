//! The questions at a terminal: the whole plan first, and then one for each cause. The default is
//! always no.
//!
//! Asking, and reading the answers, belong here. The text above a question comes from
//! `report::proposal`, and what is asked about is up to `engine`.

mod keyboard;
mod reply;
mod rescue;

use std::cell::Cell;
use std::collections::BTreeSet;
use std::time::Duration;

pub use keyboard::can_ask;
use reply::Reply;
use tokio::time::{Instant, sleep};

use crate::engine::{Answer, Proposal, Question};
use crate::error::Result;
use crate::model::text::{count, printable};
use crate::model::{Allowance, Class, ClusterId, Finding, Managed};
use crate::plan::Step;
use crate::report::proposal::{self, Agenda, Item};
use crate::report::{FindingReport, clip};
use crate::ui::Ui;

/// A key that was pressed longer ago than this was not meant for the wait that is on now.
const MAX_KEY_AGE: Duration = Duration::from_secs(5);

/// What came of a question about one cause.
enum Decision {
    /// With the positions of the steps that are agreed to.
    Chosen(BTreeSet<usize>),
    Quit,
    LookAgain,
}

/// Puts the engine's questions about one cluster to the person at the terminal.
pub struct Prompter<'a> {
    ui: &'a Ui,
    cluster: &'a ClusterId,
    has_asked: Cell<bool>,
    listened: Cell<Option<Instant>>,
}

/// What is to be typed for steps that cannot be taken back: their target's name, or a count of
/// several.
fn password(steps: &[&Step]) -> String {
    let targets = Vec::from_iter(
        steps
            .iter()
            .flat_map(|step| &step.remedy.serves)
            .collect::<BTreeSet<_>>(),
    );
    match (&targets[..], steps.first()) {
        ([only], _) => printable(&only.name),
        ([], Some(step)) => printable(&step.remedy.object.name),
        (several, _) => count(
            several.len(),
            if several.iter().all(|target| target.is_namespace()) {
                "namespace"
            } else {
                "object"
            },
        ),
    }
}

impl<'a> Prompter<'a> {
    pub fn new(ui: &'a Ui, cluster: &'a ClusterId) -> Self {
        Self {
            ui,
            cluster,
            has_asked: Cell::new(false),
            listened: Cell::new(None),
        }
    }

    pub async fn ask(&self, question: Question) -> Result<Answer> {
        self.listened.set(None);
        if !self.ui.is_talkative() {
            self.ui
                .show(&self.ui.err.paragraph(&format!("Cluster: {}", self.cluster)));
        }
        match question {
            Question::Managed(findings) => self.managed(&findings).await,
            Question::Steps(proposal) => self.steps(&proposal).await,
        }
    }

    /// Returns once Enter is pressed.
    pub async fn enter(&self) {
        if self
            .listened
            .get()
            .is_none_or(|at| at.elapsed() > MAX_KEY_AGE)
        {
            keyboard::forget_typing();
        }
        while !keyboard::has_line() {
            self.listened.set(Some(Instant::now()));
            sleep(Duration::from_millis(50)).await;
        }
        self.listened.set(None);
    }

    fn cluster_name(&self) -> String {
        let name = self
            .cluster
            .context
            .as_ref()
            .or(self.cluster.server.as_ref())
            .map_or("this cluster", String::as_str);
        clip(&printable(name), (self.ui.err.width / 2).max(20) - 12)
    }

    async fn steps(&self, proposal: &Proposal) -> Result<Answer> {
        let (ui, screen) = (self.ui, self.ui.err);
        let findings: Vec<FindingReport> = proposal
            .findings
            .iter()
            .map(|finding| FindingReport::new(finding, None))
            .collect();
        let agenda = Agenda::of(proposal, &findings, self.has_asked.replace(true));
        ui.show(&agenda.opening(screen));
        if !proposal.teardown.is_empty() && !self.confirm_teardown(proposal, &agenda).await? {
            ui.show("That does not match, so it is not done.\n");
            return Ok(Answer::Quit);
        }
        let (mut approved, mut declined) = (Vec::new(), Vec::new());
        for (number, item) in agenda.items() {
            ui.show(&item.card(&number, screen));
            let chosen = match self.cause(item).await? {
                Decision::Chosen(chosen) => chosen,
                Decision::Quit => return Ok(Answer::Quit),
                Decision::LookAgain => {
                    self.has_asked.set(false);
                    break;
                }
            };
            for (index, step) in item.steps.iter().enumerate() {
                if chosen.contains(&index) {
                    approved.push((*step).clone());
                } else {
                    declined.push((*step).clone());
                }
            }
        }
        Ok(Answer::Steps {
            torn_down: proposal.teardown.clone(),
            approved,
            declined,
        })
    }

    async fn confirm_teardown(&self, proposal: &Proposal, agenda: &Agenda<'_>) -> Result<bool> {
        let expected = password(&Vec::from_iter(&proposal.teardown));
        let question = format!(
            "\n{}Type \"{expected}\" to go ahead on {}: ",
            agenda.number(1),
            self.cluster_name()
        );
        let typed = keyboard::line(self.ui, &question).await?;
        Ok(typed == Some(expected))
    }

    async fn cause(&self, item: &Item<'_>) -> Result<Decision> {
        let shown = Instant::now();
        let is_grave = item
            .needs()
            .iter()
            .any(|need| matches!(need, Allowance::DataLoss | Allowance::Strand));
        let password = is_grave.then(|| password(&item.steps));
        let question = match &password {
            Some(name) => format!(
                "This cannot be undone. Type \"{name}\" to do it on {}\n[or N, d Details, q Quit] ",
                self.cluster_name()
            ),
            None => format!(
                "Do it on {}? [y/N, d Details, c Choose, q Quit] ",
                self.cluster_name()
            ),
        };
        loop {
            let Some(typed) = keyboard::line(self.ui, &question).await? else {
                return Ok(Decision::Quit);
            };
            match Reply::of(&typed, password.as_deref(), shown.elapsed()) {
                Reply::Yes => return Ok(Decision::Chosen((0..item.steps.len()).collect())),
                Reply::No => return Ok(Decision::Chosen(BTreeSet::new())),
                Reply::Quit => return Ok(Decision::Quit),
                Reply::Details => self.ui.show(&item.details(self.ui.err)),
                Reply::Choose => {
                    let labels = item
                        .steps
                        .iter()
                        .map(|step| self.menu_label(step))
                        .collect();
                    return Ok(Decision::Chosen(
                        keyboard::choose(labels).await?.into_iter().collect(),
                    ));
                }
                Reply::UnclearAndStale => {
                    self.ui.show(
                        "That is none of those. Much may have changed by now, so looking again.\n",
                    );
                    return Ok(Decision::LookAgain);
                }
                Reply::Unclear => self.ui.show("That is none of those.\n"),
            }
        }
    }

    fn menu_label(&self, step: &Step) -> String {
        let object = &step.remedy.object;
        // The temporary changes of one cause are all to one object, and differ in what they are
        // for.
        let label = match (step.class(), step.remedy.serves.first()) {
            (Class::Temporary(..), Some(target)) => format!("for {target}: {object}"),
            _ => object.to_string(),
        };
        clip(&printable(&label), self.ui.err.width - 10)
    }

    async fn managed(&self, findings: &[Finding]) -> Result<Answer> {
        self.ui.show(&proposal::managed(findings, self.ui.err));
        let flags = findings
            .iter()
            .filter_map(|finding| finding.needs_choice)
            .collect();
        loop {
            let typed = keyboard::line(
                self.ui,
                "What is to become of those? [keep, delete, q Quit] ",
            )
            .await?;
            match typed.unwrap_or_default().to_lowercase().as_str() {
                "k" | "keep" => return Ok(Answer::Managed(Managed::Keep, flags)),
                "delete" => return Ok(Answer::Managed(Managed::Delete, flags)),
                "" | "q" | "quit" | "n" | "no" => return Ok(Answer::Quit),
                _ => self.ui.show("That is none of those.\n"),
            }
        }
    }
}
