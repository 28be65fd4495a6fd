//! What `scan` and `explain` share: one diagnosis, and its report.

use std::path::Path;

use super::args::flags::DiagnoseArgs;
use super::connect::{Environment, Purpose};
use crate::catalog::Catalog;
use crate::diagnose::{CommandKind, Diagnosis, diagnose};
use crate::error::{Exit, Result};
use crate::model::{
    Evidence, LeakClass, Scope, Suggestion, Target, TargetState, Verdict, is_system_namespace,
};
use crate::plan::Plan;
use crate::report::{Invocation, Report};
use crate::run::{
    Resolved, Resume, Selection, manual_command, prefer_reinstalling, publish, quote_logs, verdict,
};

/// A command that only reads, with its flags.
#[derive(Clone, Copy)]
pub struct ReadCommand<'a> {
    pub selection: &'a Selection,
    pub kind: CommandKind,
    pub diagnose_args: &'a DiagnoseArgs,
    pub catalog: &'a Catalog,
    pub from: Option<&'a Path>,
    pub logs: bool,
}

/// A catalog entry for the first finalizer that the catalog lacks, and whose cleanup is unknown.
fn entry_to_fill_in(diagnosis: &Diagnosis) -> Option<String> {
    let finding = diagnosis.findings.iter().find(|finding| {
        let is_unlisted = |verdict: &Verdict| {
            !verdict
                .evidence
                .iter()
                .any(|sign| matches!(sign, Evidence::Catalogued { .. }))
        };
        finding.controller.as_ref().is_some_and(is_unlisted)
            && finding
                .leaks
                .iter()
                .any(|leak| leak.class == LeakClass::Unknown)
    })?;
    let name = serde_json::Value::from(finding.finalizer.as_deref()?);
    Some(format!(
        "To say once what this finalizer does, fill in this catalog, where LEAK is none, in-cluster, external or data: \
             {{format: 1, controllers: [{{owner: PROJECT, finalizers: [{{name: {name}, leak: LEAK}}]}}]}}"
    ))
}

impl ReadCommand<'_> {
    pub async fn run(self, env: Environment<'_>, report: &mut Report) -> Result<Exit> {
        let Self {
            selection,
            kind,
            diagnose_args,
            catalog,
            from,
            logs,
        } = self;
        let scope = selection.namespace_scope();
        let (opened, mut snapshot) = env
            .open(
                from,
                scope,
                diagnose_args,
                catalog,
                Purpose::Reading,
                report,
            )
            .await?;
        if let Selection::Namespaces(names) = selection
            && let [name] = names.as_slice()
        {
            snapshot.name_unnamed(name);
        }
        let (clock, invocation) = (&opened.clock, &opened.invocation);
        let mut driver = opened.driver(snapshot, catalog, env.ui);
        let catalog = driver.catalog;

        let choosing = diagnose_args.settings(kind, catalog, selection.choice(), &[]);
        let resolved = clock
            .guard(selection.resolve(&mut driver, &choosing))
            .await?;
        let targets = [&resolved.targets[..], &resolved.inside].concat();
        let settings = diagnose_args.settings(kind, catalog, selection.choice(), &resolved.targets);
        let (mut diagnosis, gaps) = clock
            .guard(driver.diagnose(&settings, |cx| diagnose(cx, &targets)))
            .await?;
        if logs {
            let quoting = async { Ok(quote_logs(&mut driver, &mut diagnosis.findings).await) };
            report.notes.extend(clock.guard(quoting).await?);
        }

        let plan = Plan::bare(&diagnosis, diagnose_args.strict, driver.now());
        let gentlest = Invocation::gentlest(&plan);
        if let Some(same) = self.follow_up(&resolved, &diagnosis, gaps.is_empty(), report) {
            let resume = Resume {
                invocation,
                same,
                allow: Default::default(),
            };
            report.next = Some(resume.command(&plan, gentlest.clone().unwrap_or_default()));
        }
        if kind == CommandKind::Forecast {
            report.notes.extend(entry_to_fill_in(&diagnosis));
        }
        report.notes.extend(resolved.notes);
        report.gaps = resolved.gaps;
        let now = driver.snapshot.moment();
        publish(report, now, diagnosis, gaps, &plan, invocation);
        if let Some(wanted) = &gentlest {
            prefer_reinstalling(report, wanted);
        } else if let Some(command) = manual_command(report) {
            report.next = Some(command);
        }
        report.inside = report
            .targets
            .split_off(resolved.targets.len().min(report.targets.len()));
        report.leaks = report
            .findings
            .iter()
            .flat_map(|finding| finding.leaks.clone())
            .collect();
        Ok(verdict(report, kind, true))
    }

    /// The `fix` or `teardown` to suggest. A forecast that finds nothing gets a note instead.
    fn follow_up(
        &self,
        resolved: &Resolved,
        diagnosis: &Diagnosis,
        is_complete: bool,
        report: &mut Report,
    ) -> Option<Suggestion> {
        let stuck: Vec<Target> = resolved
            .targets
            .iter()
            .filter(|target| diagnosis.is_blocked(target))
            .cloned()
            .collect();
        if !stuck.is_empty() {
            return Some(Suggestion::unwedge("fix", self.selection.scope(&stuck)));
        }
        let stuck_inside = resolved
            .inside
            .iter()
            .find(|target| diagnosis.is_blocked(target));
        if let Some(namespace) = stuck_inside.and_then(Target::namespace_or_self) {
            return Some(Suggestion::unwedge("fix", Scope::Inside(namespace.into())));
        }
        let has_active_namespace = diagnosis
            .targets
            .iter()
            .any(|status| status.state == TargetState::Active && status.target.is_namespace());
        if self.kind != CommandKind::Forecast || !has_active_namespace {
            return None;
        }
        if diagnosis.findings.is_empty() && is_complete {
            report
                .notes
                .push("Deleting it would neither hang nor leak.".into());
            return None;
        }
        // `explain` takes one namespace, and `teardown` refuses those of the system.
        let name: String = resolved.targets.iter().map(ToString::to_string).collect();
        if is_system_namespace(&name) {
            return None;
        }
        Some(Suggestion::unwedge(
            "teardown",
            self.selection.scope(&resolved.targets),
        ))
    }
}
