//! What `fix`, `teardown`, `empty` and `restore` share: their flags, and the start of a session.

use std::path::Path;
use std::time::Duration;

use clap::builder::{PossibleValue, PossibleValuesParser};
use clap::{Args, ValueEnum};
use strum::VariantArray;

use super::connect::Environment;
use super::flags::{DEFAULT_TIMEOUT, Judging, LogFile};
use super::values::{duration, not_empty, spell};
use crate::diagnose::{Aim, Choice, Settings};
use crate::engine::{Answer, Mode, Order, Question, State};
use crate::error::{Error, Exit, Result};
use crate::journal::{Actor, Journal};
use crate::model::resource::NAMESPACES;
use crate::model::{Allowance, Managed};
use crate::plan::Policy;
use crate::prompt::{Prompter, can_ask};
use crate::report::{Layout, Report, flag};
use crate::run::{Clock, Person, Resume, Selection, Session, Terms, exceptions};

#[derive(Clone, Copy, ValueEnum)]
enum ManagedName {
    Keep,
    Delete,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum DryRun {
    Server,
    Client,
    None,
}

fn allowance_names() -> PossibleValuesParser {
    let each = Allowance::VARIANTS
        .iter()
        .map(|allowance| PossibleValue::new(<&str>::from(allowance)).help(allowance.permits()));
    PossibleValuesParser::new(
        each.chain([
            PossibleValue::new("all").help("all of these but revive, policy and hurry; for throwaway clusters")
        ]),
    )
}

#[derive(Args, Default)]
#[command(next_help_heading = "Writing")]
pub struct Permitting {
    /// Permit riskier steps; a comma-separated list
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = allowance_names())]
    allow: Vec<String>,
    /// Remove no finalizer but this one; repeatable
    #[arg(long, value_name = "NAME", value_parser = not_empty)]
    finalizer: Vec<String>,
    /// What becomes of the things that GitOps objects deployed, or that `empty` finds may be meant to stay
    #[arg(long, value_name = "CHOICE")]
    managed: Option<ManagedName>,
    /// Exit 3 if a skipped cleanup left anything behind
    #[arg(long, value_name = "WHAT", value_parser = ["leaks"])]
    fail_on: Option<String>,
    /// Keep Secrets' values in the backups
    #[arg(long)]
    backup_secrets: bool,
}

#[derive(Args)]
#[command(next_help_heading = "Writing")]
pub struct Writing {
    /// Show the plan and change nothing; `server`, the default, also tries it on the server
    #[arg(long, value_name = "WHERE", num_args = 0..=1, require_equals = true, default_missing_value = "server")]
    dry_run: Option<DryRun>,
    /// Do not ask; steps that need an allowance still take --allow
    #[arg(short, long)]
    pub yes: bool,
    /// The deadline of the whole run [default: 10m]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    timeout: Option<Duration>,
    /// Why, for the audit log
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
    /// Stop unless kube-system has this uid
    #[arg(long, value_name = "UID", value_parser = not_empty)]
    pub expect_cluster: Option<String>,
    #[command(flatten)]
    log: LogFile,
}

impl Writing {
    pub fn is_dry(&self) -> bool {
        self.dry_run.is_some_and(|dry_run| dry_run != DryRun::None)
    }
}

impl Permitting {
    fn policy(&self, strict: bool) -> Policy {
        let named = |allowance: &Allowance| {
            self.allow
                .iter()
                .any(|name| *name == allowance.to_string() || (name == "all" && Allowance::ALL.contains(allowance)))
        };
        Policy {
            allow: Allowance::VARIANTS.iter().copied().filter(named).collect(),
            only: self.finalizer.clone(),
            strict,
        }
    }

    fn managed(&self) -> Option<Managed> {
        self.managed.map(|name| match name {
            ManagedName::Keep => Managed::Keep,
            ManagedName::Delete => Managed::Delete,
        })
    }
}

/// One of those commands, with its flags.
pub struct Job<'a> {
    pub verb: &'static str,
    pub aim: Aim,
    pub selection: Option<Selection>,
    /// Standard input held the names, so answers come from the terminal itself.
    pub piped: bool,
    pub except: &'a [String],
    pub from: Option<&'a Path>,
    pub judging: &'a Judging,
    pub permitting: &'a Permitting,
    pub writing: &'a Writing,
}

impl Job<'_> {
    /// The flags that the next command keeps.
    fn flags(&self) -> Vec<String> {
        let (permitting, writing) = (self.permitting, self.writing);
        let valued = [
            ("--managed", permitting.managed().map(|managed| managed.to_string())),
            ("--fail-on", permitting.fail_on.clone()),
            ("--timeout", writing.timeout.map(spell)),
            ("--reason", writing.reason.clone()),
            ("--expect-cluster", writing.expect_cluster.clone()),
        ];
        let valued =
            valued.into_iter().chain(permitting.finalizer.iter().map(|name| ("--finalizer", Some(name.clone()))));
        let valued = valued.chain(self.except.iter().map(|what| ("--except", Some(what.clone()))));
        let switches = [("--yes", writing.yes), ("--backup-secrets", permitting.backup_secrets)];
        let switches = switches.into_iter().filter(|(_, set)| *set).map(|(flag, _)| flag.to_owned());
        switches
            .chain(valued.filter_map(|(name, value)| Some(flag(name, &value?))).flatten())
            .chain(self.log_flag())
            .collect()
    }

    fn log_flag(&self) -> Vec<String> {
        self.writing.log.audit_log.iter().flat_map(|path| flag("--audit-log", &path.display().to_string())).collect()
    }

    fn mode(&self) -> Mode {
        match (self.writing.is_dry(), self.writing.yes) {
            (true, _) => Mode::DryRun,
            (false, true) => Mode::Flag,
            (false, false) if can_ask(self.piped) => Mode::Terminal,
            (false, false) => Mode::Nobody,
        }
    }

    pub async fn run(self, env: Environment<'_>, report: &mut Report) -> Result<Exit> {
        let (permitting, writing) = (self.permitting, self.writing);
        report.layout = if self.aim == Aim::Empty { Layout::Emptying } else { Layout::Steps };
        report.dry_run = writing.is_dry();
        let catalog = self.judging.load(&[])?;
        let actor = Actor {
            command: self.verb.into(),
            local_user: local_user(),
            reason: writing.reason.clone(),
            ..Actor::default()
        };
        let mut journal = (!writing.is_dry())
            .then(|| Journal::open(writing.log.path()?, &report.run, actor, permitting.backup_secrets))
            .transpose()?;
        let (opened, snapshot) = env
            .open(self.from, self.judging, &catalog, Some(writing.timeout.unwrap_or(DEFAULT_TIMEOUT)), report)
            .await?;
        if let Some(expected) = writing.expect_cluster.as_ref().filter(|uid| report.cluster.uid.as_ref() != Some(uid)) {
            let actual = report.cluster.uid.as_deref().unwrap_or("unreadable");
            return Err(Error::new(format!(
                "this is not the expected cluster {expected}: its uid is {actual} ({})",
                report.cluster
            ))
            .hint("check --context"));
        }
        let mut driver = opened.driver(snapshot, &catalog, env.ui);
        let mut words = vec!["unwedge".to_owned(), self.verb.into()];
        let mut targets = Vec::new();
        if let Some(selection) = &self.selection {
            let choosing = self.judging.settings(self.aim, &catalog, selection.choice(), &[]);
            let resolved = opened.clock.guard(selection.resolve(&mut driver, &choosing)).await?;
            if let Some(gap) = resolved.gaps.iter().find(|gap| !gap.why.is_lasting() && gap.what == NAMESPACES.plural) {
                return Err(Error::new(format!("cannot list the namespaces: {}", gap.detail)));
            }
            words.extend(selection.arguments(&resolved.targets));
            report.notes.extend(resolved.notes);
            report.gaps = resolved.gaps;
            targets = resolved.targets;
        }
        words.extend(self.flags());
        if let (Some(Selection::Cluster), None, Some(uid)) =
            (&self.selection, &writing.expect_cluster, &report.cluster.uid)
        {
            words.extend(flag("--expect-cluster", uid));
        }
        let except = opened.clock.guard(exceptions(self.except, &mut driver)).await?;

        let (mode, policy) = (self.mode(), permitting.policy(self.judging.strict));
        let choice = self.selection.as_ref().map_or(Choice::All, Selection::choice);
        let settings = Settings {
            managed: permitting.managed(),
            except,
            dry_runs: mode != Mode::Nobody && writing.dry_run != Some(DryRun::Client),
            deadline: driver.now().tick + opened.clock.remaining(),
            ..self.judging.settings(self.aim, &catalog, choice, &targets)
        };
        let terms = Terms {
            fail_on_leaks: permitting.fail_on.is_some(),
            resume: Resume { invocation: &opened.invocation, words, allow: policy.allow.clone() },
            restore: [vec!["unwedge".into(), "restore".into()], self.log_flag()].concat(),
        };
        let order = Order { run: report.run.clone(), aim: self.aim, named: settings.is_named(), policy, mode };
        let state = State::new(order, targets, driver.now().tick, opened.clock.remaining());
        if let Some(journal) = &mut journal {
            journal.actor.cluster = report.cluster.clone();
        }
        let mut session = Session::new(state, driver, &settings, journal);
        session
            .run(&AtTerminal {
                prompter: Prompter::new(env.ui, &report.cluster),
                is_present: can_ask(self.piped),
                clock: &opened.clock,
            })
            .await;
        session.conclude(&terms, report)
    }
}

struct AtTerminal<'a> {
    prompter: Prompter<'a>,
    is_present: bool,
    clock: &'a Clock,
}

impl Person for AtTerminal<'_> {
    async fn answer(&self, question: Question) -> Result<Answer> {
        self.prompter.ask(question).await
    }

    fn is_present(&self) -> bool {
        self.is_present && cfg!(unix)
    }

    async fn impatience(&self) {
        if self.is_present { self.prompter.enter().await } else { std::future::pending().await }
    }

    async fn interrupt(&self) -> Error {
        self.clock.signal().await
    }
}

fn local_user() -> Option<String> {
    whoami::username().ok().or_else(|| std::env::var("USER").ok())
}
