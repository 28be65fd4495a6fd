//! One writing command from its flags to its report: the start of a session, and what follows it.

use std::collections::BTreeMap;
use std::path::Path;

use super::args::flags::{DEFAULT_TIMEOUT, DiagnoseArgs};
use super::args::values::spell;
use super::args::writing::{AllowArgs, WriteArgs};
use super::connect::Environment;
use super::plan_file::{Flags, Pinned, PlanFile, SCHEMA, Verb, destroys, ends, permits};
use crate::diagnose::{Choice, CommandKind, Settings};
use crate::engine::{Answer, Mode, Question, RunOptions, State};
use crate::error::{Error, Exit, Result};
use crate::journal::keys::RECIPIENT_VARIABLE;
use crate::journal::{Actor, Journal, Secrecy, local_user};
use crate::model::resource::NAMESPACES;
use crate::model::text::count;
use crate::model::{
    Allowance, BackupSecrets, ClusterId, Discovery, Managed, Scope, Suggestion, Target, TargetState,
};
use crate::plan::{Plan, Policy, Step};
use crate::report::{Invocation, Layout, Report, flag};
use crate::run::{Clock, Interaction, Resume, Selection, Session, Terms, exceptions};
use crate::ui::prompt::{Prompter, can_ask};

/// The flags that say how far a command's deletions reach, where it has any.
#[derive(Default)]
pub struct Bounds<'a> {
    pub except: &'a [String],
    pub provisioned: Option<Managed>,
    /// The `-n` of `empty crd/NAME`.
    pub only_in: Option<String>,
    /// The uid that the only target must have.
    pub expect_uid: Option<&'a str>,
}

/// A command that writes, with its flags.
pub struct Job<'a> {
    pub verb: &'static str,
    pub aim: CommandKind,
    pub selection: Option<Selection>,
    /// Standard input held the names, so answers come from the terminal itself.
    pub piped: bool,
    pub bounds: Bounds<'a>,
    pub from: Option<&'a Path>,
    /// The plan that is being applied, and its file.
    pub saved: Option<(&'a Path, &'a PlanFile)>,
    pub diagnose_args: &'a DiagnoseArgs,
    pub allow_args: &'a AllowArgs,
    pub writing: &'a WriteArgs,
}

impl Job<'_> {
    /// The flags that the next command keeps.
    fn flags(&self) -> Vec<String> {
        let (allow_args, writing) = (self.allow_args, self.writing);
        let valued = [
            (
                "--managed",
                allow_args.managed().map(|managed| managed.to_string()),
            ),
            (
                "--provisioned",
                self.bounds.provisioned.map(|choice| choice.to_string()),
            ),
            ("-n", self.bounds.only_in.clone()),
            ("--expect-uid", self.bounds.expect_uid.map(Into::into)),
            ("--fail-on", allow_args.fail_on.clone()),
            ("--timeout", writing.timeout.map(spell)),
            ("--reason", writing.reason.clone()),
            ("--expect-cluster", writing.expect_cluster.clone()),
        ];
        let valued = valued.into_iter().chain(
            allow_args
                .finalizer
                .iter()
                .map(|name| ("--finalizer", Some(name.clone()))),
        );
        let valued = valued.chain(
            self.bounds
                .except
                .iter()
                .map(|what| ("--except", Some(what.clone()))),
        );
        let switches = [
            ("--yes", writing.yes && self.saved.is_none()),
            ("--keep-volumes", allow_args.keep_volumes),
            (
                "--backup-secrets",
                allow_args.backup_secrets() == BackupSecrets::Clear,
            ),
            (
                "--backup-secrets=none",
                allow_args.backup_secrets() == BackupSecrets::None,
            ),
        ];
        let switches = switches
            .into_iter()
            .filter(|(_, set)| *set)
            .map(|(flag, _)| flag.to_owned());
        switches
            .chain(
                valued
                    .filter_map(|(name, value)| Some(flag(name, &value?)))
                    .flatten(),
            )
            .chain(self.log_flag())
            .collect()
    }

    /// The command that goes on from here, without its allowances. What a saved plan lacks takes a new one.
    fn same(&self, targets: &[Target], cluster: &ClusterId) -> Suggestion {
        let scope = self
            .selection
            .as_ref()
            .map_or(Scope::Changes, |selection| selection.scope(targets));
        let mut words = self.flags();
        if let (true, None, Some(uid)) = (
            targets.iter().any(Target::is_cluster),
            &self.writing.expect_cluster,
            &cluster.uid,
        ) {
            words.extend(flag("--expect-cluster", uid));
        }
        let plan_out = self.saved.map(|(path, _)| path.with_extension("new.yaml"));
        if let Some(path) = plan_out.or(self.allow_args.plan_out.clone()) {
            words.push("--dry-run".into());
            words.extend(flag("--plan-out", &path.display().to_string()));
        }
        Suggestion::unwedge(self.verb, scope).with(words)
    }

    fn log_flag(&self) -> Vec<String> {
        self.writing
            .log
            .audit_log
            .iter()
            .flat_map(|path| flag("--audit-log", &path.display().to_string()))
            .collect()
    }

    /// The command that applies a saved plan.
    fn apply(&self, path: &Path, invocation: &Invocation) -> String {
        let apply = Suggestion::unwedge("apply", Scope::Plan(path.display().to_string()));
        invocation.command(
            &apply
                .with(self.writing.yes.then_some("--yes"))
                .with(self.log_flag()),
        )
    }

    fn mode(&self) -> Mode {
        match (self.writing.is_dry(), self.writing.yes) {
            (true, _) => Mode::DryRun,
            (false, true) => Mode::Flag,
            (false, false) if can_ask(self.piped) => Mode::Terminal,
            (false, false) => Mode::Nobody,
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

    /// Whoever passes `-n` means less than the whole cluster, so must not be given that.
    fn check_only_in(&self, targets: &[Target], discovery: &Discovery) -> Result<()> {
        let is_global = |crd: &&Target| {
            discovery
                .find(&crd.name.clone().into())
                .is_some_and(|of| !of.namespaced)
        };
        match targets
            .iter()
            .find(is_global)
            .filter(|_| self.bounds.only_in.is_some())
        {
            Some(crd) => Err(Error::usage(format!(
                "{} are in no namespace, so -n cannot limit them",
                crd.name
            ))
            .hint("leave -n out to empty the type in the whole cluster")),
            None => Ok(()),
        }
    }

    /// `None` for a dry run.
    fn journal(
        &self,
        actor: Actor,
        env: Environment,
        report: &mut Report,
    ) -> Result<Option<Journal>> {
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
            Err(error) if self.aim == CommandKind::Restore => {
                env.ui.say(&format!("warning: {}", error.message));
                Ok(Some(Journal::unavailable(&report.run)))
            }
            opened => opened.map(Some),
        }
    }

    /// Says beforehand if secret values cannot be saved.
    fn secrecy(&self, env: Environment, report: &mut Report) -> Result<Secrecy> {
        // Nothing about a key may keep a temporary change from being taken back.
        if self.aim == CommandKind::Restore {
            return Ok(Secrecy::Omitted);
        }
        let secrecy = Secrecy::choose(
            self.allow_args.backup_secrets(),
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

    pub async fn run(self, env: Environment<'_>, report: &mut Report) -> Result<Exit> {
        let (allow_args, writing) = (self.allow_args, self.writing);
        report.layout = if self.aim == CommandKind::Empty {
            Layout::Emptying
        } else {
            Layout::Steps
        };
        report.dry_run = writing.is_dry();
        if allow_args
            .plan_out
            .as_ref()
            .is_some_and(|path| !writing.is_dry() || path == Path::new("-"))
        {
            return Err(Error::usage("--plan-out saves a dry run into a file")
                .hint("pass --dry-run, and a file's name"));
        }
        let catalog = self.diagnose_args.load(&[])?;
        let actor = Actor {
            command: if self.saved.is_some() {
                "apply"
            } else {
                self.verb
            }
            .into(),
            plan: self.saved.map(|(path, _)| path.display().to_string()),
            local_user: local_user(),
            reason: writing.reason.clone(),
            ..Actor::default()
        };
        let mut journal = self.journal(actor, env, report)?;
        let wide = self.selection.as_ref().and_then(Selection::namespace_scope);
        let timeout = Some(writing.timeout.unwrap_or(DEFAULT_TIMEOUT));
        let (mut opened, snapshot) = env
            .open(
                self.from,
                wide,
                self.diagnose_args,
                &catalog,
                timeout,
                report,
            )
            .await?;
        if let Some(cluster) = &mut opened.cluster {
            cluster.reads_secrets = allow_args.backup_secrets() != BackupSecrets::None;
        }
        if let Some(expected) = writing
            .expect_cluster
            .as_ref()
            .filter(|uid| report.cluster.uid.as_ref() != Some(uid))
        {
            let actual = report.cluster.uid.as_deref().unwrap_or("unreadable");
            return Err(Error::new(format!(
                "this is not the expected cluster {expected}: its uid is {actual} ({})",
                report.cluster
            ))
            .hint("check --context"));
        }
        self.saved
            .map_or(Ok(()), |(_, plan)| plan.check(&report.cluster))?;
        let mut driver = opened.driver(snapshot, &catalog, env.ui);

        let mut targets = Vec::new();
        if let Some(selection) = &self.selection {
            let choosing = self
                .diagnose_args
                .settings(self.aim, &catalog, selection.choice(), &[]);
            let resolved = opened
                .clock
                .guard(selection.resolve(&mut driver, &choosing))
                .await?;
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
            targets = resolved.targets;
        }
        let except = opened
            .clock
            .guard(exceptions(self.bounds.except, &mut driver))
            .await?;

        self.check_only_in(&targets, &driver.snapshot.discovery)?;

        let saved = self.saved.map(|(_, plan)| plan.coverage());
        let (mode, policy) = (
            self.mode(),
            Policy {
                saved,
                ..allow_args.policy(self.diagnose_args.strict)
            },
        );
        let choice = self
            .selection
            .as_ref()
            .map_or(Choice::All, Selection::choice);
        let settings = Settings {
            managed: allow_args.managed(),
            provisioned: self.bounds.provisioned,
            keep_volumes: allow_args.keep_volumes,
            accepts_leaks: policy.allow.contains(&Allowance::Leaks),
            is_reviewed: self.saved.is_some() || allow_args.plan_out.is_some(),
            is_for_operator: self.aim == CommandKind::Empty
                && !targets.iter().any(Target::is_cluster),
            only_in: self.bounds.only_in.clone(),
            except,
            dry_runs: mode != Mode::Nobody && writing.may_try_on_server(),
            deadline: driver.now().tick + opened.clock.remaining(),
            ..self
                .diagnose_args
                .settings(self.aim, &catalog, choice, &targets)
        };
        let allow = policy.allow.clone();
        let order = RunOptions {
            run: report.run.clone(),
            aim: self.aim,
            named: settings.is_named(),
            policy,
            mode,
        };
        let state = State::new(
            order,
            targets.clone(),
            driver.now().tick,
            opened.clock.remaining(),
        )
        .expecting(self.expected_uids(&targets));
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
        // The next command must not take a namesake for a target.
        targets.retain(|target| !session.is_replaced(target));
        let terms = Terms {
            reapply: self
                .saved
                .map(|(path, _)| self.apply(path, &opened.invocation)),
            fail_on_leaks: allow_args.fail_on.is_some(),
            resume: Resume {
                invocation: &opened.invocation,
                same: self.same(&targets, &report.cluster),
                allow,
            },
            restore: Suggestion::unwedge("restore", Scope::Changes).with(self.log_flag()),
        };
        let plan = allow_args.plan_out.as_ref().and_then(|_| session.plan());
        let exit = session.conclude(&terms, report)?;
        if let Some((path, plan)) = allow_args.plan_out.as_ref().zip(plan) {
            self.save(path, &plan, &opened.invocation, report)?;
        }
        Ok(exit)
    }

    fn save(
        &self,
        path: &Path,
        plan: &Plan,
        invocation: &Invocation,
        report: &mut Report,
    ) -> Result<()> {
        let (allow_args, writing) = (self.allow_args, self.writing);
        if report.cluster.server.is_none() {
            return Err(Error::usage(
                "a dump does not say which cluster it is of, so no plan was saved",
            )
            .hint("use the cluster, or a snapshot"));
        }
        if let Some(status) = report
            .targets
            .iter()
            .find(|status| status.state == TargetState::Unknown)
        {
            return Err(Error::new(format!(
                "{} could not be read, so no plan was saved",
                status.target
            ))
            .hint("run again when it can be"));
        }
        let choice = self
            .selection
            .as_ref()
            .map_or(Choice::All, Selection::choice);
        let flags = Flags {
            timeout: writing.timeout.map(spell),
            allow: allow_args.policy(false).allow.into_iter().collect(),
            managed: allow_args.managed(),
            provisioned: self.bounds.provisioned,
            keep_volumes: allow_args.keep_volumes,
            namespace: self.bounds.only_in.clone(),
            selector: if let Choice::Matching(query) = &choice {
                Some(query.as_str().into())
            } else {
                None
            },
            all: matches!(choice, Choice::All),
            finalizer: allow_args.finalizer.clone(),
            except: self.bounds.except.to_vec(),
            fail_on_leaks: allow_args.fail_on.is_some(),
            backup_secrets: allow_args.backup_secrets() == BackupSecrets::Clear,
            omit_secrets: allow_args.backup_secrets() == BackupSecrets::None,
            reason: writing.reason.clone(),
            ..self.diagnose_args.save()
        };
        let file = PlanFile {
            schema: SCHEMA.into(),
            command: match self.aim {
                CommandKind::Teardown => Verb::Teardown,
                CommandKind::Empty => Verb::Empty,
                _ => Verb::Fix,
            },
            made: report
                .now
                .unwrap_or_default()
                .round(jiff::Unit::Second)
                .unwrap_or_default(),
            cluster: report.cluster.clone(),
            flags,
            targets: report.targets.iter().map(Pinned::of).collect(),
            destroys: destroys(plan),
            ends: Some(ends(plan)),
            steps: permits(plan),
            complete: true,
        };
        file.write(path)?;
        let (writes, name) = (
            file.steps.iter().map(|permit| permit.objects.len()).sum(),
            path.display().to_string(),
        );
        let left_out = if plan.all_steps().any(Step::is_refused) {
            " `unwedge apply` makes those, and none of what is refused above."
        } else {
            ""
        };
        report.notes.push(format!(
            "Saved a plan of {} in {name}.{left_out}",
            count(writes, "write")
        ));
        if writes > 0 && plan.choices.is_empty() && Invocation::wanted(plan).is_empty() {
            report.next = Some(self.apply(path, invocation));
        }
        Ok(())
    }
}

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
