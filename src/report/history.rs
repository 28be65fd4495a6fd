//! The audit log for a person: its runs, and one run in full or as a ticket.

use std::collections::BTreeSet;

use super::format::markdown::{code, escape, section};
use super::group_by::group_by;
use super::lines::{inventory_lines, leak_lines};
use super::phrases::objects_phrase;
use super::screen::Screen;

use crate::journal::read::{Log, Run, Summary};
use crate::journal::{Intent, WriteResult};
use crate::model::text::some_of;
use crate::model::{ClusterId, Leak};

/// A ticket is one page, so its lists end here.
const MAX_ITEMS: usize = 12;

fn exit_of(run: &Summary) -> String {
    run.exit.map_or("cut short".into(), |exit| exit.to_string())
}

pub(super) fn cluster_name(cluster: &ClusterId) -> String {
    cluster
        .context
        .clone()
        .or(cluster.server.clone())
        .unwrap_or_default()
}

pub fn list(log: &Log, screen: Screen) -> String {
    let header = ["RUN", "COMMAND", "CONTEXT", "WRITES", "EXIT", "REASON"];
    screen.table(&header, log.writing_runs().map(run_row))
}

fn run_row(run: &Summary) -> Vec<String> {
    let actor = &run.actor;
    vec![
        run.id.clone(),
        actor.command.clone(),
        cluster_name(&actor.cluster),
        run.writes.to_string(),
        exit_of(run),
        actor.reason.clone().unwrap_or_default(),
    ]
}

fn circumstances(summary: &Summary) -> Vec<String> {
    let actor = &summary.actor;
    let uid = actor.cluster.uid.as_deref().unwrap_or("unknown");
    let local_user = actor.local_user.as_deref().unwrap_or("unknown");
    let cluster_user = actor.cluster_user.as_deref().unwrap_or("unknown");
    let mut lines = vec![
        format!("Cluster: {}, uid {uid}", actor.cluster),
        format!("User: {local_user} here, {cluster_user} in the cluster"),
    ];
    if let Some(reason) = &actor.reason {
        lines.push(format!("Reason: {reason}"));
    }
    if let Some(plan) = &actor.plan {
        lines.push(format!("Saved plan: {plan}"));
    }
    lines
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
        let mut bullets = Vec::from_iter(message.map(String::from));
        if intent.evidence != explained {
            bullets.extend(intent.evidence.iter().cloned());
        }
        for line in leak_lines(&intent.leaks, usize::MAX) {
            bullets.push(format!("Leaves {line}"));
        }
        for line in leak_lines(&intent.destroys, usize::MAX) {
            bullets.push(format!("Destroys {line}"));
        }
        text += &screen.bullets(bullets);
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

fn capped(mut lines: Vec<String>) -> Vec<String> {
    let more = lines.len().saturating_sub(MAX_ITEMS);
    if more > 0 {
        lines.truncate(MAX_ITEMS);
        lines.push(format!("and {more} more; the commands below list them"));
    }
    lines
}

/// A write's summary without the object that it ends in.
fn action_phrase(intent: &Intent) -> &str {
    let object = intent.object.to_string();
    intent
        .summary
        .strip_suffix(&object)
        .unwrap_or(&intent.summary)
}

/// One line for like writes, with why they were made.
fn write_line(writes: &[(&Intent, WriteResult)]) -> Option<String> {
    let (first, result) = writes.first()?;
    let objects = objects_phrase(writes.iter().map(|(intent, _)| &intent.object), 3);
    let actions: BTreeSet<&str> = writes
        .iter()
        .map(|(intent, _)| action_phrase(intent))
        .collect();
    let mut line = format!("{result}: {}{objects}", action_phrase(first));
    if actions.len() > 1 {
        line += &format!(", and {} more like it", actions.len() - 1);
    }
    line.push('.');
    if let Some(why) = first.evidence.first() {
        let is_shared = writes
            .iter()
            .all(|(other, _)| other.evidence.first() == Some(why));
        let caveat = if is_shared { "" } else { "for one, " };
        line += &format!(" Why: {caveat}{why}.");
    }
    Some(format!("{line} Agreed by: {}.", first.consent))
}

fn write_lines(run: &Run) -> Vec<String> {
    let writes = run.writes();
    let has_repairs = writes
        .iter()
        .any(|(_, intent, ..)| intent.action != "nudge");
    let mut told = Vec::new();
    for (_, intent, result, _) in writes {
        // A nudge and a label only serve another write, which is told.
        let is_implied = (has_repairs && intent.action == "nudge") || intent.action == "label";
        if result != WriteResult::Skipped && !is_implied {
            told.push((intent, result));
        }
    }
    let groups = group_by(told, |&(intent, result)| {
        (
            &intent.action,
            removed_finalizer(intent),
            &intent.object.kind,
            result.to_string(),
        )
    });
    groups
        .iter()
        .filter_map(|group| write_line(group))
        .collect()
}

fn removed_finalizer(intent: &Intent) -> Option<&str> {
    if intent.action == "remove-finalizer" {
        intent.summary.split(' ').nth(2)
    } else {
        None
    }
}

fn summary_lines(summary: &Summary, run: &Run) -> Vec<String> {
    let result = match summary.exit {
        None => "the run was cut short".into(),
        Some(0) => "exit 0, all done".into(),
        Some(3) => "exit 3, something is left".into(),
        Some(exit) => format!("exit {exit}"),
    };
    let last = run
        .records
        .last()
        .map_or(summary.time, |record| record.time);
    let mut lines = vec![
        format!("Result: {result}"),
        format!(
            "When: {} to {} UTC",
            summary.time.strftime("%Y-%m-%d %H:%M:%S"),
            last.strftime("%H:%M:%S")
        ),
    ];
    lines.extend(circumstances(summary));
    if let Some(closing) = run.closing() {
        for (label, names) in [
            ("Finished", &closing.finished),
            ("Not finished", &closing.unfinished),
            ("Still down", &closing.still_down),
        ] {
            if !names.is_empty() {
                lines.push(format!(
                    "{label} ({}): {}",
                    names.len(),
                    some_of(names, MAX_ITEMS)
                ));
            }
        }
    }
    lines
}

/// What the run destroyed, and what it left behind.
fn destroyed_and_leaked(run: &Run) -> (Vec<&Leak>, Vec<&Leak>) {
    let (mut destroyed, mut leaked) = (Vec::new(), Vec::new());
    for (_, intent, result, _) in run.writes() {
        if matches!(result, WriteResult::Done | WriteResult::Unknown) {
            destroyed.extend(&intent.destroys);
            leaked.extend(&intent.leaks);
        }
    }
    // Only the end of a run knows which cleanups ran. One that was cut short has what its writes
    // set off.
    if let Some(closing) = run.closing() {
        destroyed = closing.destroys.iter().collect();
        leaked.extend(&closing.leaks);
    }
    (destroyed, leaked)
}

/// `command` makes a command line that reads the same log.
pub fn ticket(summary: &Summary, run: &Run, command: impl Fn(&[&str]) -> String) -> String {
    let mut text = format!(
        "# unwedge {}, run {}\n",
        escape(&summary.actor.command),
        escape(&summary.id)
    );
    text += &section("## Summary", summary_lines(summary, run));
    text += &section("## What was done", capped(write_lines(run)));

    let (destroyed, leaked) = destroyed_and_leaked(run);
    text += &section("## Destroyed", capped(leak_lines(destroyed, 2 * MAX_ITEMS)));
    let mut left = capped(leak_lines(leaked, 2 * MAX_ITEMS));
    if left.is_empty() {
        left.push("No cleanup was skipped.".into());
    }
    text += &section("## Left behind", left);
    if let Some(closing) = run.closing() {
        let remaining = inventory_lines(&closing.remaining, 2 * MAX_ITEMS);
        text += &section("## Still there, and meant to go", capped(remaining));
    }

    let commands = [
        command(&["leaks"]),
        command(&["show", &summary.id]),
        command(&["backup", &summary.id]),
    ];
    text + "\n## What is left to clean up, every write, and the backups\n"
        + &code(&commands.join("\n"))
}
