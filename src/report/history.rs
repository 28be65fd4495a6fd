//! The audit log for a person: its runs, one run in full or as a ticket, and what is still left behind.

use std::collections::BTreeSet;

use super::Screen;
use super::format::markdown::{code, escape, section};
use super::groups::{group_by, inventory_lines, leak_lines, objects_phrase};
use crate::journal::leaks::Outstanding;
use crate::journal::read::{Log, Run, Summary};
use crate::journal::{Intent, WriteResult};
use crate::model::text::some_of;
use crate::model::{ClusterId, LeakClass};

/// A ticket is one page, so its lists end here.
const MAX_ITEMS: usize = 12;

fn exit_of(run: &Summary) -> String {
    run.exit.map_or("cut short".into(), |exit| exit.to_string())
}

fn place(cluster: &ClusterId) -> String {
    cluster
        .context
        .clone()
        .or(cluster.server.clone())
        .unwrap_or_default()
}

pub fn list(log: &Log, screen: Screen) -> String {
    let row = |run: &Summary| {
        let actor = &run.actor;
        vec![
            run.id.clone(),
            actor.command.clone(),
            place(&actor.cluster),
            run.writes.to_string(),
            exit_of(run),
            actor.reason.clone().unwrap_or_default(),
        ]
    };
    screen.table(
        &["RUN", "COMMAND", "CONTEXT", "WRITES", "EXIT", "REASON"],
        log.writing_runs().map(row),
    )
}

fn circumstances(summary: &Summary) -> Vec<String> {
    let actor = &summary.actor;
    let name = |user: &Option<String>| user.clone().unwrap_or_else(|| "unknown".into());
    let known = [
        format!(
            "Cluster: {}, uid {}",
            actor.cluster,
            name(&actor.cluster.uid)
        ),
        format!(
            "User: {} here, {} in the cluster",
            name(&actor.local_user),
            name(&actor.cluster_user)
        ),
    ];
    known
        .into_iter()
        .chain(
            actor
                .reason
                .iter()
                .map(|reason| format!("Reason: {reason}")),
        )
        .chain(actor.plan.iter().map(|plan| format!("Saved plan: {plan}")))
        .collect()
}

pub fn show(summary: &Summary, run: &Run, screen: Screen) -> String {
    let mut text = screen.paragraph(&format!(
        "Run {}: {}, exit {}",
        summary.id,
        summary.actor.command,
        exit_of(summary)
    ));
    text.extend(
        circumstances(summary)
            .iter()
            .map(|line| screen.paragraph(line)),
    );
    text.push('\n');
    let mut explained: &[String] = &[];
    for (record, intent, result, message) in run.writes() {
        text += &screen.paragraph(&format!(
            "{} {result}: {} ({})",
            record.time.strftime("%H:%M:%S"),
            intent.summary,
            intent.consent
        ));
        let evidence = intent
            .evidence
            .iter()
            .filter(|_| explained != intent.evidence)
            .cloned();
        let leaks = leak_lines(&intent.leaks, usize::MAX)
            .into_iter()
            .map(|line| format!("Leaves {line}"));
        text.extend(
            message
                .map(String::from)
                .into_iter()
                .chain(evidence)
                .chain(leaks)
                .chain(
                    leak_lines(&intent.destroys, usize::MAX)
                        .into_iter()
                        .map(|line| format!("Destroys {line}")),
                )
                .map(|line| screen.wrap("  - ", "    ", &line)),
        );
        explained = &intent.evidence;
    }
    text += &screen.section(
        "Also left behind",
        leak_lines(
            run.closing().iter().flat_map(|closing| &closing.leaks),
            usize::MAX,
        ),
    );
    if summary.writes > MAX_ITEMS {
        text += "\n-o markdown puts this on one page.\n";
    }
    text
}

fn capped(lines: Vec<String>) -> Vec<String> {
    let more = lines.len().saturating_sub(MAX_ITEMS);
    lines
        .into_iter()
        .take(MAX_ITEMS)
        .chain((more > 0).then(|| format!("and {more} more; the commands below list them")))
        .collect()
}

/// One line for like writes, with why they were made.
fn deed(like: &[(&Intent, WriteResult)]) -> Option<String> {
    let says = |intent: &Intent| {
        intent
            .summary
            .strip_suffix(&intent.object.to_string())
            .unwrap_or(&intent.summary)
            .to_owned()
    };
    let (first, result) = like.first()?;
    let objects = objects_phrase(like.iter().map(|(intent, _)| &intent.object), 3);
    let others: BTreeSet<String> = like.iter().map(|(intent, _)| says(intent)).collect();
    let more = if others.len() > 1 {
        format!(", and {} more like it", others.len() - 1)
    } else {
        String::new()
    };
    let why = first.evidence.first().map(|why| {
        format!(
            " Why: {}{why}.",
            if like
                .iter()
                .all(|(other, _)| other.evidence.first() == Some(why))
            {
                ""
            } else {
                "for one, "
            }
        )
    });
    Some(format!(
        "{result}: {}{objects}{more}.{} Agreed by: {}.",
        says(first),
        why.unwrap_or_default(),
        first.consent
    ))
}

/// `command` makes a command line that reads the same log.
pub fn ticket(summary: &Summary, run: &Run, command: impl Fn(&[&str]) -> String) -> String {
    let mut text = format!(
        "# unwedge {}, run {}\n",
        escape(&summary.actor.command),
        escape(&summary.id)
    );
    let (closing, last) = (
        run.closing(),
        run.records
            .last()
            .map_or(summary.time, |record| record.time),
    );
    let result = match summary.exit {
        None => "the run was cut short".into(),
        Some(0) => "exit 0, all done".into(),
        Some(3) => "exit 3, something is left".into(),
        Some(exit) => format!("exit {exit}"),
    };
    let names = |label: &str, names: &[String]| {
        (!names.is_empty())
            .then(|| format!("{label} ({}): {}", names.len(), some_of(names, MAX_ITEMS)))
    };
    let facts = [
        format!("Result: {result}"),
        format!(
            "When: {} to {} UTC",
            summary.time.strftime("%Y-%m-%d %H:%M:%S"),
            last.strftime("%H:%M:%S")
        ),
    ]
    .into_iter()
    .chain(circumstances(summary))
    .chain(
        closing
            .into_iter()
            .flat_map(|closing| {
                [
                    names("Finished", &closing.finished),
                    names("Not finished", &closing.unfinished),
                ]
            })
            .flatten(),
    );
    text += &section("## Summary", facts);

    let writes: Vec<(&Intent, WriteResult)> = run
        .writes()
        .into_iter()
        .map(|(_, intent, result, _)| (intent, result))
        .collect();
    let has_repairs = writes.iter().any(|(intent, _)| intent.action != "nudge");
    // A nudge and a label only serve another write, which is told.
    let is_implied =
        |intent: &Intent| (has_repairs && intent.action == "nudge") || intent.action == "label";
    let told = writes
        .iter()
        .copied()
        .filter(|(intent, result)| *result != WriteResult::Skipped && !is_implied(intent));
    let likeness = |(intent, result): &(&Intent, WriteResult)| {
        let finalizer = intent
            .summary
            .split(' ')
            .nth(2)
            .filter(|_| intent.action == "remove-finalizer")
            .map(String::from);
        (
            intent.action.clone(),
            finalizer,
            intent.object.kind.clone(),
            result.to_string(),
        )
    };
    text += &section(
        "## What was done",
        capped(
            group_by(told, likeness)
                .iter()
                .filter_map(|like| deed(like))
                .collect(),
        ),
    );

    let made = writes
        .iter()
        .filter(|(_, result)| matches!(result, WriteResult::Done | WriteResult::Unknown));
    // Only the end of a run knows which cleanups ran. One that was cut short has what its writes set off.
    let set_off = made
        .clone()
        .filter(|_| closing.is_none())
        .flat_map(|(intent, _)| &intent.destroys);
    let destroyed = set_off.chain(closing.iter().flat_map(|closing| &closing.destroys));
    text += &section("## Destroyed", capped(leak_lines(destroyed, 2 * MAX_ITEMS)));
    let leaks = made
        .flat_map(|(intent, _)| &intent.leaks)
        .chain(closing.iter().flat_map(|closing| &closing.leaks));
    let lines = leak_lines(leaks, 2 * MAX_ITEMS);
    text += &section(
        "## Left behind",
        if lines.is_empty() {
            vec!["No cleanup was skipped.".into()]
        } else {
            capped(lines)
        },
    );
    text += &section(
        "## Still there, and meant to go",
        capped(inventory_lines(
            closing.iter().flat_map(|closing| &closing.remaining),
            2 * MAX_ITEMS,
        )),
    );
    let commands = [
        command(&["leaks"]),
        command(&["show", &summary.id]),
        command(&["backup", &summary.id]),
    ];
    text + "\n## More\n\nWhat is still to be cleaned up, every write, and the objects as they were:\n"
        + &code(&commands.join("\n"))
}

/// What costs money or data has a line each. The rest is counted, unless `wide`.
pub fn leaks(open: &[Outstanding], screen: Screen, wide: bool) -> String {
    let mut text = String::new();
    let is_listed = |left: &&Outstanding| wide || left.leak.class < LeakClass::InCluster;
    let origin =
        |left: &Outstanding| format!("left by run {} on {}", left.run, place(&left.cluster));
    for like in group_by(open.iter().filter(is_listed), |left| {
        (left.leak.class, &left.leak.what, &left.run)
    }) {
        let Some(first) = like.first() else { continue };
        text += &format!(
            "\n{}",
            screen.bold(&screen.paragraph(&format!(
                "{} ({}), {}",
                first.leak.what,
                first.leak.class,
                origin(first)
            )))
        );
        for Outstanding { leak, .. } in like {
            text += &screen.wrap("  ", "    ", &format!("{}  from {}", leak.id, leak.from));
            let others = leak
                .identifiers
                .iter()
                .filter(|(_, value)| **value != leak.id);
            text.extend(
                others.map(|(path, value)| {
                    screen.wrap("    ", "      ", &format!("{path}: {value}"))
                }),
            );
        }
    }
    for like in group_by(open.iter().filter(|left| !is_listed(left)), |left| {
        &left.run
    }) {
        let heading = like
            .first()
            .map(|first| screen.paragraph(&format!("Also {} (-o wide lists each)", origin(first))))
            .unwrap_or_default();
        text += &format!("\n{}", screen.bold(&heading));
        text.extend(
            leak_lines(like.iter().map(|left| &left.leak), 3)
                .iter()
                .map(|line| screen.wrap("  ", "    ", line)),
        );
    }
    text.trim_start_matches('\n').to_owned()
}
