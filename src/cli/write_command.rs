//! What `fix`, `teardown`, `empty`, `apply` and `restore` have in common.
//!
//! `session.rs` runs such a command, `next_command.rs` builds the one that follows it, and `save_plan.rs` saves its plan.

use std::path::Path;

use super::args::flags::DiagnoseArgs;
use super::args::writing::{AllowArgs, WriteArgs};
use super::plan_file::PlanFile;
use crate::diagnose::{Choice, CommandKind};
use crate::model::Managed;
use crate::run::Selection;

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
pub struct WriteCommand<'a> {
    pub verb: &'static str,
    pub kind: CommandKind,
    /// `None` for `restore`, which has no targets.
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

impl WriteCommand<'_> {
    /// How the targets are chosen.
    pub fn choice(&self) -> Choice {
        self.selection
            .as_ref()
            .map_or(Choice::All, Selection::choice)
    }
}
