//! `--plan-out`: saves a dry run's plan for `apply`.

use std::path::Path;

use super::args::saved::Flags;
use super::args::values::spell;
use super::plan_file::{Pinned, PlanFile, SCHEMA, Verb, destroys, ends, permits};
use super::write_command::WriteCommand;
use crate::diagnose::{Choice, CommandKind};
use crate::error::{Error, Result};
use crate::model::text::count;
use crate::model::{BackupSecrets, TargetState};
use crate::plan::{Plan, Step};
use crate::report::{Invocation, Report};

impl WriteCommand<'_> {
    pub fn save_plan(
        &self,
        path: &Path,
        plan: &Plan,
        invocation: &Invocation,
        report: &mut Report,
    ) -> Result<()> {
        check_can_be_saved(report)?;
        let file = self.plan_file(plan, report);
        file.write(path)?;
        let writes = file.steps.iter().map(|permit| permit.objects.len()).sum();
        let name = path.display();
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
            report.next = Some(self.apply_command(path, invocation));
        }
        Ok(())
    }

    fn plan_file(&self, plan: &Plan, report: &Report) -> PlanFile {
        PlanFile {
            schema: SCHEMA.into(),
            command: match self.kind {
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
            flags: self.saved_flags(),
            targets: report.targets.iter().map(Pinned::of).collect(),
            destroys: destroys(plan),
            ends: Some(ends(plan)),
            steps: permits(plan),
            catalogs: report.catalogs.clone(),
            complete: true,
        }
    }

    fn saved_flags(&self) -> Flags {
        let (allow_args, writing) = (self.allow_args, self.writing);
        let choice = self.choice();
        Flags {
            timeout: writing.timeout.map(spell),
            allow: allow_args.allowances().into_iter().collect(),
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
            backup_secrets: allow_args.secrets.choice() == BackupSecrets::Clear,
            omit_secrets: allow_args.secrets.choice() == BackupSecrets::None,
            reason: writing.reason.clone(),
            ..self.diagnose_args.save()
        }
    }
}

/// A plan is tied to its cluster and to the uids of its targets, so both have to be known.
fn check_can_be_saved(report: &Report) -> Result<()> {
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
    Ok(())
}
