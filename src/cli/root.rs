//! The top of the command line.

use std::path::Path;

use Format::{Csv, Html, Json, Markdown, Name, Prometheus, Wide, Yaml};
use clap::{Parser, Subcommand};

use super::args::connection::Connection;
use super::args::output::Output;
use super::args::values::namespace_name;
use super::commands::{
    apply, audit, completions, empty, explain, fix, log, rescue, restore, scan, snapshot, teardown,
};
use crate::report::Format;

const AFTER_HELP: &str = "\
Examples:
  unwedge scan                          In an incident: what is stuck, and why
  unwedge fix shop                      Repair it, after confirmation
  unwedge rescue shop                   Deleted by mistake: bring it back
  unwedge teardown shop --yes -o json   In a script: delete without hanging
  unwedge audit -o markdown             With read-only rights: a report

Exit codes:
  0      Nothing is stuck, or every target is gone
  1      Error: configuration, connection, input file or audit log
  2      Usage, a protected target, or a write with no terminal and no --yes
  3      Something is or stays stuck, or --fail-on was met
  4      Nothing stuck was seen, but not all could be read; or --allow strand
         left objects in etcd
  128+n  Ended by signal n, after taking back temporary changes";

const MORE_FLAGS: &str = "--help also has --context and kubectl's other flags, and the rarer ones.";

/// Find out why a Kubernetes namespace is stuck in Terminating, and repair it
#[derive(Parser)]
#[command(name = "unwedge", version, after_help = AFTER_HELP, max_term_width = 100)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    /// The namespace that the command is about, or that its objects are in
    #[arg(short, long, global = true, value_delimiter = ',', value_parser = namespace_name)]
    pub namespace: Vec<String>,
    #[command(flatten)]
    pub output: Output,
    #[command(flatten)]
    pub connection: Connection,
}

// The subcommands. The doc comment of each is its line in the help.
#[derive(Subcommand)]
pub enum Command {
    /// List the stuck namespaces with their root causes
    Scan(scan::Scan),
    /// Show the cause tree with its evidence, or forecast a deletion
    Explain(explain::Explain),
    /// Repair what is already being deleted
    #[command(after_help = MORE_FLAGS, after_long_help = "")]
    Fix(fix::Fix),
    /// Bring back a namespace or a claim that was deleted by mistake
    Rescue(rescue::Rescue),
    /// Delete namespaces in an order that lets their cleanups run
    Teardown(teardown::Teardown),
    /// Let an operator, or a whole cluster, finish its cleanups before it is removed
    Empty(empty::Empty),
    /// Make the writes of a saved plan that are still right, and no others
    Apply(apply::Apply),
    /// Report what is stuck, what will stick and what was left behind
    Audit(audit::Audit),
    /// Save what a diagnosis needs, without secrets, for use with --from
    Snapshot(snapshot::Save),
    /// Read the audit log
    Log(log::Log),
    /// Take back temporary changes that a dead run left in the cluster
    Restore(restore::Restore),
    /// Print the completion script for a shell
    Completions(completions::Completions),
}

impl Command {
    /// The formats that it has besides the default one.
    pub fn formats(&self) -> &'static [Format] {
        match self {
            Self::Scan(_) => &[Wide, Json, Yaml, Markdown, Name, Prometheus],
            Self::Explain(_) | Self::Fix(_) | Self::Teardown(_) => {
                &[Wide, Json, Yaml, Markdown, Name]
            }
            Self::Empty(_) | Self::Apply(_) | Self::Rescue(_) | Self::Restore(_) => {
                &[Wide, Json, Yaml, Markdown]
            }
            Self::Audit(_) => &[Wide, Json, Yaml, Markdown, Csv, Name, Html, Prometheus],
            Self::Snapshot(_) => &[Json],
            Self::Log(log) => log.formats(),
            Self::Completions(_) => &[],
        }
    }

    pub fn is_for_many_clusters(&self) -> bool {
        match self {
            Self::Scan(scan) => scan.contexts.are_many(),
            Self::Audit(audit) => audit.contexts.are_many(),
            _ => false,
        }
    }

    pub fn output_file(&self) -> Option<&Path> {
        match self {
            Self::Scan(scan) => scan.destination.path(),
            Self::Audit(audit) => audit.destination.path(),
            _ => None,
        }
    }

    pub fn takes_a_namespace(&self) -> bool {
        match self {
            Self::Scan(_)
            | Self::Explain(_)
            | Self::Fix(_)
            | Self::Rescue(_)
            | Self::Teardown(_)
            | Self::Empty(_)
            | Self::Audit(_)
            | Self::Snapshot(_) => true,
            Self::Log(log) => log.takes_a_namespace(),
            Self::Apply(_) | Self::Restore(_) | Self::Completions(_) => false,
        }
    }
}
