//! `rescue`.

use std::path::PathBuf;
use std::rc::Rc;

use clap::{Args, ValueHint};

use super::backup::keys;
use crate::catalog::Catalog;
use crate::cli::args::flags::{DEFAULT_TIMEOUT, DiagnoseArgs};
use crate::cli::args::selection::{is_object, namespaces, object};
use crate::cli::args::values::not_empty;
use crate::cli::args::writing::{SecretArgs, WriteArgs};
use crate::cli::connect::Environment;
use crate::cluster::{Api, Cluster};
use crate::diagnose::interests;
use crate::diagnose::rescue::Subject;
use crate::engine::Mode;
use crate::error::{Error, Exit, Result};
use crate::journal::{Actor, Journal, Secrecy, local_user};
use crate::model::{Allowance, BackupSecrets, FailureKind, Scope, Suggestion};
use crate::plan::Step;
use crate::report::{Report, flag};
use crate::run::Clock;
use crate::run::rescue::{Commands, Confirmation, Order, Reader, Rescue as Run};
use crate::ui::prompt::{Prompter, can_ask};

const CLAIM_SPELLINGS: [&str; 3] = ["pvc", "persistentvolumeclaim", "persistentvolumeclaims"];

// The arguments of `rescue`.
#[derive(Args)]
pub struct Rescue {
    /// The namespace, or with -n one claim, that was deleted by mistake
    #[arg(value_name = "NAMESPACE | pvc/NAME", value_parser = not_empty)]
    subject: Option<String>,
    /// Hold the data and back everything up, but bring nothing back yet
    #[arg(long)]
    save_only: bool,
    /// Use this run's backups for what the server no longer has
    #[arg(long, value_name = "RUN", value_parser = not_empty)]
    run: Option<String>,
    /// A file with the age key that opens an earlier run's backups, besides your own
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    key: Option<PathBuf>,
    /// A catalog of your own operators' finalizers; repeatable
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    catalog: Vec<PathBuf>,
    /// data-loss goes on though not all is saved; pods force-deletes a pod that nothing owns, to make it again
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = ["data-loss", "pods"], hide_possible_values = true, help_heading = "Writing")]
    allow: Vec<String>,
    #[command(flatten)]
    secrets: SecretArgs,
    #[command(flatten)]
    writing: WriteArgs,
}

impl Confirmation for Prompter<'_> {
    async fn may_hold(&self, steps: &[Step]) -> Result<bool> {
        self.hold(steps).await
    }

    async fn may_rebuild(&self, report: &Report) -> Result<bool> {
        self.rebuild(report).await
    }
}

impl Rescue {
    fn subject(&self, env: Environment) -> Result<Subject> {
        let usage = |what: &str| Error::usage(what).hint("name a namespace, or pvc/NAME with -n");
        let given = env.namespace()?;
        let arg = self
            .subject
            .as_ref()
            .or(given.as_ref())
            .ok_or_else(|| usage("nothing is named"))?;
        if !is_object(arg) {
            let namespace = namespaces(std::slice::from_ref(arg))?.concat();
            if given.as_ref().is_some_and(|given| *given != namespace) {
                return Err(usage("-n and the argument name different namespaces"));
            }
            return Ok(Subject {
                namespace,
                claim: None,
            });
        }
        let claim = object(arg, given.as_ref())
            .filter(|named| CLAIM_SPELLINGS.contains(&named.spelling.to_lowercase().as_str()));
        let claim = claim.ok_or_else(|| usage("only a namespace or a claim can be rescued"))?;
        let namespace = claim
            .namespace
            .ok_or_else(|| usage("the claim's namespace is not named"))?;
        Ok(Subject {
            namespace,
            claim: Some(claim.name),
        })
    }

    /// The same command, without what a later try may want otherwise.
    fn same(&self, subject: &Subject) -> Suggestion {
        let mut args = Vec::from_iter(self.writing.yes.then(|| "--yes".into()));
        args.extend(self.writing.args());
        args.extend(self.secrets.args());
        for (name, path) in self
            .key
            .iter()
            .map(|key| ("--key", key))
            .chain(self.catalog.iter().map(|file| ("--catalog", file)))
        {
            args.extend(flag(name, &path.display().to_string()));
        }
        Suggestion::unwedge("rescue", Scope::Named(vec![subject.target()])).with(args)
    }

    /// The user's and the team's entries. They are read after the volumes are held, so that no broken file delays that.
    async fn full_catalog(&self, cluster: &Cluster) -> Result<Rc<Catalog>> {
        let own = DiagnoseArgs::with_catalogs(&self.catalog).load(&[])?;
        let files = match cluster.catalog_files().await? {
            Ok(files) => files,
            Err(failure) if failure.kind == FailureKind::Forbidden => Vec::new(),
            Err(failure) => return Err(cluster.error(&failure)),
        };
        Ok(own.with(&files)?.unwrap_or(own).into())
    }

    pub async fn run(&self, env: Environment<'_>, report: &mut Report) -> Result<Exit> {
        let (subject, writing) = (self.subject(env)?, &self.writing);
        let mode = writing.mode(can_ask(false));
        if mode == Mode::Nobody {
            return Err(
                Error::usage("there is no terminal to ask on, so nothing was changed")
                    .hint("pass --yes, or --dry-run to see the plan"),
            );
        }
        report.dry_run = writing.is_dry();
        let log = writing.log.path();
        let secrecy = Secrecy::choose(self.secrets.choice(), log.as_deref().ok())?;
        let (keeps_values, keys) = (secrecy.keeps_values(), keys(self.key.as_deref(), env.ui)?);
        let actor = Actor {
            command: "rescue".into(),
            local_user: local_user(),
            reason: writing.reason.clone(),
            ..Actor::default()
        };
        let mut journal = if writing.is_dry() {
            None
        } else {
            Some(Journal::open(log.clone()?, &report.run, actor, secrecy)?)
        };
        let catalog = Rc::new(Catalog::load(&[], &[], interests())?);

        let clock = Clock::start(Some(writing.timeout.unwrap_or(DEFAULT_TIMEOUT)))?;
        let mut cluster = env.connect(&clock, report).await?;
        cluster.reads_secrets = self.secrets.choice() != BackupSecrets::None;
        let mut reader = Reader::new(&subject, cluster.reads_secrets);
        let first_look =
            async { tokio::try_join!(cluster.identify(), reader.look(&cluster, &catalog)) };
        let (id, present) = clock.guard(first_look).await?;
        report.cluster = id.clone();
        writing.check_cluster(&id)?;
        if let Some(journal) = &mut journal {
            journal.actor.cluster = id.clone();
        }

        let invocation = env.invocation(&id, &DiagnoseArgs::default(), None);
        let commands = Commands {
            invocation: &invocation,
            same: self.same(&subject),
            log_args: writing.log.args(),
        };
        let allow = [Allowance::Pods, Allowance::DataLoss].into_iter();
        let order = Order {
            subject,
            run: report.run.clone(),
            cluster: id.clone(),
            mode,
            allow: allow
                .filter(|allowance| self.allow.contains(&allowance.to_string()))
                .collect(),
            is_save_only: self.save_only,
            named_run: self.run.clone(),
            log: log.ok(),
            keys,
            keeps_values,
        };
        let deadline = cluster.now().tick + clock.remaining();
        let mut run = Run::new(
            &cluster,
            env.ui,
            order,
            catalog,
            journal,
            (reader, present),
            deadline,
        );
        let user = Prompter::new(env.ui, &id);
        let work = async {
            run.hold_volumes(&user).await?;
            run.go_on(self.full_catalog(&cluster), &user, &commands)
                .await
        };
        let result = tokio::select! {
            biased;
            error = clock.signal() => Err(error),
            result = work => result,
        };
        run.conclude(result, &commands, report)
    }
}
