//! The flags that `fix`, `teardown`, `empty`, `apply` and `restore` share.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::{PossibleValue, PossibleValuesParser};
use clap::{Args, ValueEnum, ValueHint};
use strum::VariantArray;

use super::flags::LogFile;
use super::saved::Flags;
use super::values::{duration, not_empty, spell};
use crate::engine::Mode;
use crate::error::{Error, Result};
use crate::model::{Allowance, BackupSecrets, ClusterId, Managed};
use crate::plan::Policy;
use crate::report::{flag, group_by};

// The values of `--managed` and `--provisioned`.
#[derive(Clone, Copy, ValueEnum)]
enum ManagedName {
    Keep,
    Delete,
}

// The values of `--dry-run`.
#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum DryRun {
    Server,
    Client,
    None,
}

// The values of `--backup-secrets`.
#[derive(Clone, Copy, ValueEnum)]
enum SecretsName {
    Sealed,
    Clear,
    None,
}

const ALL: &str = "all of these but revive, policy and hurry; for throwaway clusters";

impl From<ManagedName> for Managed {
    fn from(name: ManagedName) -> Self {
        match name {
            ManagedName::Keep => Self::Keep,
            ManagedName::Delete => Self::Delete,
        }
    }
}

fn allowance_names() -> PossibleValuesParser {
    let each = Allowance::VARIANTS
        .iter()
        .map(|allowance| PossibleValue::new(<&str>::from(allowance)).help(allowance.permits()));
    PossibleValuesParser::new(each.chain([PossibleValue::new("all").help(ALL)]))
}

fn allowances_by_risk() -> String {
    let mut text = String::from("Permit riskier steps; a comma-separated list\n");
    for group in group_by(Allowance::VARIANTS, |allowance| allowance.risk()) {
        text.extend(group.first().map(|first| format!("\n{}:\n", first.risk())));
        text.extend(
            group
                .iter()
                .map(|allowance| format!("- {allowance}: {}\n", allowance.permits())),
        );
    }
    text + &format!("\nall: {ALL}")
}

/// The flag of `teardown` and `empty` that `fix` has no use for.
#[derive(Args)]
#[command(next_help_heading = "Writing")]
pub struct ProvisionArgs {
    /// What becomes of databases, buckets, snapshots and the like, and of an operator's disks [default: as --managed]
    #[arg(long, value_name = "CHOICE")]
    provisioned: Option<ManagedName>,
}

impl ProvisionArgs {
    pub fn choice(&self) -> Option<Managed> {
        self.provisioned.map(Into::into)
    }
}

// The flag of every command that makes backups.
#[derive(Args, Default)]
#[command(next_help_heading = "Writing")]
pub struct SecretArgs {
    /// How backups keep Secrets' values and other credentials: sealed, in the clear (the flag alone), or not at all
    #[arg(hide_short_help = true, long, value_name = "HOW", num_args = 0..=1, require_equals = true, default_missing_value = "clear")]
    backup_secrets: Option<SecretsName>,
}

impl SecretArgs {
    pub fn choice(&self) -> BackupSecrets {
        match self.backup_secrets {
            None | Some(SecretsName::Sealed) => BackupSecrets::Sealed,
            Some(SecretsName::Clear) => BackupSecrets::Clear,
            Some(SecretsName::None) => BackupSecrets::None,
        }
    }

    /// The same flag, for a suggested command.
    pub fn args(&self) -> Vec<String> {
        match self.choice() {
            BackupSecrets::Sealed => Vec::new(),
            BackupSecrets::Clear => vec!["--backup-secrets".into()],
            BackupSecrets::None => vec!["--backup-secrets=none".into()],
        }
    }
}

// The flags that say what a run may do. `apply` takes them from its plan.
#[derive(Args, Default)]
#[command(next_help_heading = "Writing")]
pub struct AllowArgs {
    /// Permit riskier steps, which --help explains; a comma-separated list
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = allowance_names())]
    #[arg(long_help = allowances_by_risk(), hide_possible_values = true)]
    allow: Vec<String>,
    /// Remove no finalizer but this one, even if its cleanup is unknown; repeatable
    #[arg(hide_short_help = true, long, value_name = "NAME", value_parser = not_empty)]
    pub finalizer: Vec<String>,
    /// What becomes of the things that GitOps objects deployed, or that only carry an operator's finalizer
    #[arg(long, value_name = "CHOICE")]
    managed: Option<ManagedName>,
    /// First set the volumes that would be reclaimed to Retain
    #[arg(long)]
    pub keep_volumes: bool,
    /// Exit 3 if a skipped cleanup left anything behind
    #[arg(hide_short_help = true, long, value_name = "WHAT", value_parser = ["leaks"])]
    pub fail_on: Option<String>,
    #[command(flatten)]
    pub secrets: SecretArgs,
    /// With --dry-run, save the plan for `unwedge apply`
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath, requires = "dry_run")]
    pub plan_out: Option<PathBuf>,
}

// The flags of every command that writes.
#[derive(Args, Clone)]
#[command(next_help_heading = "Writing")]
pub struct WriteArgs {
    /// Show the plan and change nothing; `server`, the default, also tries it on the server
    #[arg(long, value_name = "WHERE", num_args = 0..=1, require_equals = true, default_missing_value = "server")]
    dry_run: Option<DryRun>,
    /// Do not ask; steps that need an allowance still take --allow
    #[arg(short, long)]
    pub yes: bool,
    /// The deadline of the whole run [default: 10m]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    pub timeout: Option<Duration>,
    /// Why, for the audit log
    #[arg(long, value_name = "TEXT")]
    pub reason: Option<String>,
    /// Stop unless kube-system has this uid
    #[arg(hide_short_help = true, long, value_name = "UID", value_parser = not_empty)]
    pub expect_cluster: Option<String>,
    #[command(flatten)]
    pub log: LogFile,
}

impl WriteArgs {
    /// What is given now goes before what a plan was saved with.
    pub fn or_saved(&self, flags: &Flags) -> Self {
        let timeout = self
            .timeout
            .or_else(|| duration(flags.timeout.as_ref()?).ok());
        Self {
            timeout,
            reason: self.reason.clone().or(flags.reason.clone()),
            ..self.clone()
        }
    }

    /// The flags that a suggested command keeps, but for `--yes`.
    pub fn args(&self) -> Vec<String> {
        let valued = [
            ("--timeout", self.timeout.map(spell)),
            ("--reason", self.reason.clone()),
            ("--expect-cluster", self.expect_cluster.clone()),
        ];
        let mut args = Vec::new();
        for (name, value) in valued {
            args.extend(value.iter().flat_map(|value| flag(name, value)));
        }
        [args, self.log.args()].concat()
    }

    /// Where consent comes from.
    pub fn mode(&self, can_ask: bool) -> Mode {
        if self.is_dry() {
            Mode::DryRun
        } else if self.yes {
            Mode::Flag
        } else if can_ask {
            Mode::Terminal
        } else {
            Mode::Nobody
        }
    }

    pub fn check_cluster(&self, cluster: &ClusterId) -> Result<()> {
        match &self.expect_cluster {
            Some(expected) if cluster.uid.as_ref() != Some(expected) => {
                let actual = cluster.uid.as_deref().unwrap_or("unreadable");
                Err(Error::new(format!(
                    "this is not the expected cluster {expected}: its uid is {actual} ({cluster})"
                ))
                .hint("check --context"))
            }
            _ => Ok(()),
        }
    }

    pub fn may_try_on_server(&self) -> bool {
        self.dry_run != Some(DryRun::Client)
    }

    pub fn is_dry(&self) -> bool {
        self.dry_run.is_some_and(|dry_run| dry_run != DryRun::None)
    }
}

impl AllowArgs {
    pub fn saved(flags: &Flags) -> Self {
        Self {
            allow: flags.allow.iter().map(ToString::to_string).collect(),
            finalizer: flags.finalizer.clone(),
            managed: flags.managed.map(|managed| match managed {
                Managed::Keep => ManagedName::Keep,
                Managed::Delete => ManagedName::Delete,
            }),
            fail_on: flags.fail_on_leaks.then(|| "leaks".into()),
            secrets: SecretArgs {
                backup_secrets: match (flags.omit_secrets, flags.backup_secrets) {
                    (true, _) => Some(SecretsName::None),
                    (false, true) => Some(SecretsName::Clear),
                    (false, false) => None,
                },
            },
            keep_volumes: flags.keep_volumes,
            plan_out: None,
        }
    }

    /// What `--allow` names, with `all` spelt out.
    pub fn allowances(&self) -> BTreeSet<Allowance> {
        Allowance::VARIANTS
            .iter()
            .copied()
            .filter(|allowance| self.allows(allowance))
            .collect()
    }

    fn allows(&self, allowance: &Allowance) -> bool {
        self.allow.iter().any(|name| {
            *name == allowance.to_string() || (name == "all" && Allowance::ALL.contains(allowance))
        })
    }

    pub fn policy(&self, strict: bool) -> Policy {
        Policy {
            allow: self.allowances(),
            only: self.finalizer.clone(),
            strict,
            saved: None,
        }
    }

    pub fn managed(&self) -> Option<Managed> {
        self.managed.map(Into::into)
    }
}
