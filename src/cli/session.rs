//! Runs a writing command: opens the log and the cluster, finds the targets, and drives a session to its report.

use std::collections::BTreeMap;
use std::path::Path;

use super::args::flags::DEFAULT_TIMEOUT;
use super::connect::{Environment, Opened, Purpose};
use super::write_command::WriteCommand;
use crate::catalog::Catalog;
use crate::cluster::Cluster;
use crate::diagnose::{CommandKind, Settings};
use crate::engine::{Answer, Mode, Question, RunOptions, State};
use crate::error::{Error, Exit, Result};
use crate::journal::keys::RECIPIENT_VARIABLE;
use crate::journal::{Actor, Journal, Secrecy, local_user};
use crate::model::resource::NAMESPACES;
use crate::model::{Allowance, BackupSecrets, ClusterId, Discovery, Target};
use crate::plan::Policy;
use crate::report::{Layout, Report};
use crate::run::{Clock, Driver, Interaction, Selection, Session, exceptions};
use crate::snapshot::Snapshot;
use crate::ui::prompt::{Prompter, can_ask};

impl WriteCommand<'_> {
    pub async fn run(self, env: Environment<'_>, report: &mut Report) -> Result<Exit> {
        report.layout = if self.kind == CommandKind::Empty {
            Layout::Emptying
        } else {
            Layout::Steps
        };
        report.dry_run = self.writing.is_dry();
        self.check_plan_out()?;
        let catalog = self.diagnose_args.load(&[])?;
        let mut journal = self.open_journal(env, report)?;
        let (opened, snapshot) = self.connect(env, &catalog, report).await?;
        let clock = &opened.clock;
        let mut driver = opened.driver(snapshot, &catalog, env.ui);

        let targets = self.find_targets(&mut driver, clock, report).await?;
        let except = clock
            .guard(exceptions(self.bounds.except, &mut driver))
            .await?;
        self.check_only_in(&targets, &driver.snapshot.discovery)?;

        let (mode, policy) = (self.writing.mode(can_ask(self.piped)), self.policy());
        let settings = Settings {
            except,
            deadline: driver.now().tick + clock.remaining(),
            ..self.settings(driver.catalog, &targets, mode, &policy)
        };
        let options = RunOptions {
            run: report.run.clone(),
            command_kind: self.kind,
            named: settings.is_named(),
            policy,
            mode,
        };
        let state = State::new(
            options,
            targets.clone(),
            driver.now().tick,
            clock.remaining(),
        )
        .expecting(self.expected_uids(&targets));
        if let Some(journal) = &mut journal {
            journal.actor.cluster = report.cluster.clone();
        }
        let mut session = Session::new(state, driver, &settings, journal);
        let user = AtTerminal {
            prompter: Prompter::new(env.ui, &report.cluster),
            is_present: can_ask(self.piped),
            clock,
        };
        session.run(&user).await;
        self.conclude(session, targets, &opened, report)
    }

    fn check_plan_out(&self) -> Result<()> {
        if let Some(path) = &self.allow_args.plan_out
            && (!self.writing.is_dry() || path == Path::new("-"))
        {
            return Err(Error::usage("--plan-out saves a dry run into a file")
                .hint("pass --dry-run, and a file's name"));
        }
        Ok(())
    }

    /// `None` for a dry run.
    fn open_journal(&self, env: Environment, report: &mut Report) -> Result<Option<Journal>> {
        let command = if self.saved.is_some() {
            "apply"
        } else {
            self.verb
        };
        let actor = Actor {
            command: command.into(),
            plan: self.saved.map(|(path, _)| path.display().to_string()),
            local_user: local_user(),
            reason: self.writing.reason.clone(),
            ..Actor::default()
        };
        let secrecy = self.secrecy(env, report)?;
        if self.writing.is_dry() {
            return Ok(None);
        }
        match self
            .writing
            .log
            .path()
            .and_then(|path| Journal::open(path, &report.run, actor, secrecy))
        {
            // A policy that stays off is worse than a record that is missing.
            Err(error) if self.kind == CommandKind::Restore => {
                env.ui.say(&format!("warning: {}", error.message));
                Ok(Some(Journal::unavailable(&report.run)))
            }
            opened => opened.map(Some),
        }
    }

    /// Says beforehand if secret values cannot be saved.
    fn secrecy(&self, env: Environment, report: &mut Report) -> Result<Secrecy> {
        // Nothing about a key may keep a temporary change from being taken back.
        if self.kind == CommandKind::Restore {
            return Ok(Secrecy::Omitted);
        }
        let secrecy = Secrecy::choose(
            self.allow_args.secrets.choice(),
            self.writing.log.path().ok().as_deref(),
        )?;
        if let Secrecy::Keyless(why) = &secrecy {
            let note = format!(
                "Secret values are left out of the backups, since {why}. To have them sealed, set {RECIPIENT_VARIABLE} to an age public key."
            );
            if !self.writing.is_dry() {
                env.ui.say(&format!("warning: {note}"));
            }
            report.notes.push(note);
        }
        Ok(secrecy)
    }

    /// Opens the cluster or the file, and makes sure that it is the one that is meant.
    async fn connect(
        &self,
        env: Environment<'_>,
        catalog: &Catalog,
        report: &mut Report,
    ) -> Result<(Opened, Snapshot)> {
        let scope = self.selection.as_ref().and_then(Selection::namespace_scope);
        let purpose = Purpose::Writing(self.writing.timeout.unwrap_or(DEFAULT_TIMEOUT));
        let (mut opened, snapshot) = env
            .open(
                self.from,
                scope,
                self.diagnose_args,
                catalog,
                purpose,
                report,
            )
            .await?;
        if let Some(cluster) = &mut opened.cluster {
            cluster.reads_secrets = self.allow_args.secrets.choice() != BackupSecrets::None;
        }
        self.check_cluster(&report.cluster)?;
        Ok((opened, snapshot))
    }

    fn check_cluster(&self, cluster: &ClusterId) -> Result<()> {
        self.writing.check_cluster(cluster)?;
        match self.saved {
            Some((_, plan)) => plan.check(cluster),
            None => Ok(()),
        }
    }

    async fn find_targets(
        &self,
        driver: &mut Driver<'_, Cluster>,
        clock: &Clock,
        report: &mut Report,
    ) -> Result<Vec<Target>> {
        let Some(selection) = &self.selection else {
            return Ok(Vec::new());
        };
        let settings =
            self.diagnose_args
                .settings(self.kind, driver.catalog, selection.choice(), &[]);
        let resolved = clock.guard(selection.resolve(driver, &settings)).await?;
        if let Some(gap) = resolved
            .gaps
            .iter()
            .find(|gap| !gap.why.is_lasting() && gap.what == NAMESPACES.plural)
        {
            return Err(Error::new(format!(
                "cannot list the namespaces: {}",
                gap.detail
            )));
        }

        report.notes.extend(resolved.notes);
        report.gaps = resolved.gaps;
        Ok(resolved.targets)
    }

    /// Whoever passes `-n` means less than the whole cluster, so must not be given that.
    fn check_only_in(&self, targets: &[Target], discovery: &Discovery) -> Result<()> {
        if self.bounds.only_in.is_none() {
            return Ok(());
        }
        for crd in targets {
            let api_type = discovery.find(&crd.name.clone().into());
            if api_type.is_some_and(|api_type| !api_type.namespaced) {
                return Err(Error::usage(format!(
                    "{} are in no namespace, so -n cannot limit them",
                    crd.name
                ))
                .hint("leave -n out to empty the type in the whole cluster"));
            }
        }
        Ok(())
    }

    fn policy(&self) -> Policy {
        Policy {
            saved: self.saved.map(|(_, plan)| plan.coverage()),
            ..self.allow_args.policy(self.diagnose_args.strict)
        }
    }

    /// What the flags say about the diagnosis, without `--except` and the deadline.
    fn settings<'c>(
        &self,
        catalog: &'c Catalog,
        targets: &[Target],
        mode: Mode,
        policy: &Policy,
    ) -> Settings<'c> {
        let allow_args = self.allow_args;
        Settings {
            managed: allow_args.managed(),
            provisioned: self.bounds.provisioned,
            keep_volumes: allow_args.keep_volumes,
            accepts_leaks: policy.allow.contains(&Allowance::Leaks),
            hurries: policy.allow.contains(&Allowance::Hurry),
            is_reviewed: self.saved.is_some() || allow_args.plan_out.is_some(),
            is_for_operator: self.kind == CommandKind::Empty
                && !targets.iter().any(Target::is_cluster),
            only_in: self.bounds.only_in.clone(),
            dry_runs: mode != Mode::Nobody && self.writing.may_try_on_server(),
            ..self
                .diagnose_args
                .settings(self.kind, catalog, self.choice(), targets)
        }
    }

    fn expected_uids(&self, targets: &[Target]) -> BTreeMap<Target, String> {
        match self.saved {
            Some((_, plan)) => plan.uids(),
            None => targets
                .iter()
                .cloned()
                .zip(self.bounds.expect_uid.map(String::from))
                .collect(),
        }
    }

    fn conclude(
        &self,
        session: Session<'_, Cluster>,
        mut targets: Vec<Target>,
        opened: &Opened,
        report: &mut Report,
    ) -> Result<Exit> {
        // The next command must not take a namesake for a target.
        targets.retain(|target| !session.is_replaced(target));
        let terms = self.terms(&opened.invocation, &targets, &report.cluster);
        let Some(path) = &self.allow_args.plan_out else {
            return session.conclude(&terms, report);
        };
        let plan = session.plan();
        let exit = session.conclude(&terms, report)?;
        if let Some(plan) = plan {
            self.save_plan(path, &plan, &opened.invocation, report)?;
        }
        Ok(exit)
    }
}

/// The user at the terminal, if there is one, and the signals that they can send.
struct AtTerminal<'a> {
    prompter: Prompter<'a>,
    is_present: bool,
    clock: &'a Clock,
}

impl Interaction for AtTerminal<'_> {
    async fn answer(&self, question: Question) -> Result<Answer> {
        self.prompter.ask(question).await
    }

    fn is_present(&self) -> bool {
        self.is_present && cfg!(unix)
    }

    async fn impatience(&self) {
        if self.is_present {
            self.prompter.enter().await
        } else {
            std::future::pending().await
        }
    }

    async fn interrupt(&self) -> Error {
        self.clock.signal().await
    }
}
