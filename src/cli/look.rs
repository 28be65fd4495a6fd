//! What `scan` and `explain` share: one look, and its report.

use std::path::Path;

use super::args::flags::DiagnoseArgs;
use super::connect::Environment;
use crate::catalog::Catalog;
use crate::diagnose::{CommandKind, diagnose};
use crate::error::{Exit, Result};
use crate::model::{Suggestion, Target, TargetState};
use crate::plan::Plan;
use crate::report::{Invocation, Report};
use crate::run::{Resume, Selection, manual_command, publish, quote_logs, verdict};

#[derive(Clone, Copy)]
pub struct Look<'a> {
    pub selection: &'a Selection,
    pub aim: CommandKind,
    pub diagnose_args: &'a DiagnoseArgs,
    pub catalog: &'a Catalog,
    pub from: Option<&'a Path>,
    pub logs: bool,
}

pub async fn look(env: Environment<'_>, what: Look<'_>, report: &mut Report) -> Result<Exit> {
    let Look {
        selection,
        aim,
        diagnose_args,
        catalog,
        from,
        logs,
    } = what;
    let (opened, snapshot) = env
        .open(
            from,
            selection.namespace_scope(),
            diagnose_args,
            catalog,
            None,
            report,
        )
        .await?;
    let mut driver = opened.driver(snapshot, catalog, env.ui);
    let choosing = diagnose_args.settings(aim, catalog, selection.choice(), &[]);
    let resolved = opened
        .clock
        .guard(selection.resolve(&mut driver, &choosing))
        .await?;
    let targets = [&resolved.targets[..], &resolved.inside].concat();
    let settings = diagnose_args.settings(aim, catalog, selection.choice(), &resolved.targets);
    let (mut diagnosis, gaps) = opened
        .clock
        .guard(driver.look(&settings, |cx| diagnose(cx, &targets)))
        .await?;
    if logs {
        report.notes.extend(
            opened
                .clock
                .guard(async { Ok(quote_logs(&mut driver, &mut diagnosis.findings).await) })
                .await?,
        );
    }
    let plan = Plan::bare(&diagnosis, diagnose_args.strict, driver.now());
    let stuck: Vec<Target> = resolved
        .targets
        .iter()
        .filter(|target| diagnosis.is_blocked(target))
        .cloned()
        .collect();
    let forecast = aim == CommandKind::Forecast
        && diagnosis
            .targets
            .iter()
            .any(|s| s.state == TargetState::Active && s.target.is_namespace());
    let gentlest = Invocation::gentlest(&plan);
    let command = |verb: &'static str, selection: &Selection, targets: &[Target]| {
        let same = Suggestion::unwedge(verb, selection.scope(targets));
        Resume {
            invocation: &opened.invocation,
            same,
            allow: Default::default(),
        }
        .command(&plan, gentlest.clone().unwrap_or_default())
    };
    if !stuck.is_empty() {
        report.next = Some(command("fix", selection, &stuck));
    } else if let Some(home) = resolved
        .inside
        .iter()
        .find(|target| diagnosis.is_blocked(target))
        .and_then(Target::namespace_or_self)
    {
        report.next = Some(command("fix", &Selection::Inside(home.into()), &[]));
    } else if forecast && diagnosis.findings.is_empty() && gaps.is_empty() {
        report
            .notes
            .push("Deleting it would neither hang nor leak.".into());
    } else if forecast
        && !crate::model::is_system_namespace(
            &resolved
                .targets
                .iter()
                .map(ToString::to_string)
                .collect::<String>(),
        )
    {
        report.next = Some(command("teardown", selection, &resolved.targets));
    }
    report.notes.extend(resolved.notes);
    report.gaps = resolved.gaps;
    publish(
        report,
        driver.snapshot.moment(),
        diagnosis,
        gaps,
        &plan,
        &opened.invocation,
    );
    if gentlest.is_none()
        && let Some(command) = manual_command(report)
    {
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
    Ok(verdict(report, aim, true))
}
