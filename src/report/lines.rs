//! The lines that the formats share, with one line for each set of like leaks, steps, gaps or
//! targets.

use std::collections::BTreeSet;

use super::data::{Layout, Report};
use super::group_by::group_by;
use super::phrases::{objects_phrase, targets_phrase};
use super::screen::Screen;
use super::step::StepReport;
use super::totals::Totals;
use super::words;
use crate::model::text::{age, count, some_of};
use crate::model::{FailureKind, Gap, Kept, Leak, LeakClass, TargetState, TargetStatus};

fn class_suffix(class: LeakClass) -> &'static str {
    match class {
        LeakClass::Data => " (data at risk)",
        LeakClass::External => " (outside the cluster)",
        LeakClass::InCluster => " (in the cluster)",
        LeakClass::Unknown | LeakClass::None => "",
    }
}

/// One line for each kind of leak, gravest first, with at most `ids` identifiers.
pub fn leak_lines<'a>(leaks: impl IntoIterator<Item = &'a Leak>, ids: usize) -> Vec<String> {
    let (unknown, known): (Vec<&Leak>, Vec<&Leak>) = BTreeSet::from_iter(leaks)
        .into_iter()
        .partition(|leak| leak.unknown_finalizer().is_some());
    let mut lines: Vec<String> = group_by(known, |leak| (leak.class, &leak.what))
        .iter()
        .filter_map(|group| known_leak_line(group, ids))
        .collect();
    if !unknown.is_empty() {
        lines.push(unknown_leak_line(&unknown, ids));
    }
    lines
}

fn known_leak_line(group: &[&Leak], ids: usize) -> Option<String> {
    let first = group.first()?;
    // Nobody can act on the name of an object that is about to go; a real identifier is never cut
    // off.
    let ids = if first.id == first.from.path() {
        ids.min(2)
    } else {
        ids
    };
    // A Node and its claim name the same machine.
    let mut names: Vec<&String> = group.iter().map(|leak| &leak.id).collect();
    names.dedup();
    let each = if names.len() > 1
        && first
            .site
            .size
            .as_ref()
            .is_some_and(|size| first.what.ends_with(size))
    {
        " each"
    } else {
        ""
    };
    let names = if ids == 0 {
        format!("{} of them", names.len())
    } else {
        some_of(names, ids)
    };
    Some(format!(
        "{}{each}{}: {names}",
        first.what,
        class_suffix(first.class)
    ))
}

/// One line for all the finalizers whose cleanup is unknown.
fn unknown_leak_line(unknown: &[&Leak], ids: usize) -> String {
    let finalizers: BTreeSet<&str> = unknown
        .iter()
        .filter_map(|leak| leak.unknown_finalizer())
        .collect();
    let objects = objects_phrase(unknown.iter().map(|leak| &leak.from), 0);
    let whose = match finalizers.len() {
        1 if ids > 0 => format!("{} guards", some_of(&finalizers, 1)),
        1 => "its finalizer guards".into(),
        number if ids >= number && number <= 3 => format!("{} guard", some_of(&finalizers, 3)),
        number => format!("{number} finalizers guard"),
    };
    let identifiers: BTreeSet<&String> = unknown
        .iter()
        .flat_map(|leak| leak.identifiers.values())
        .collect();
    let examples = if ids == 0 || identifiers.is_empty() {
        String::new()
    } else {
        format!(", such as {}", some_of(identifiers, ids))
    };
    format!("anything that {whose} for {objects}{examples}")
}

/// Like `leak_lines`, each after `prefix` and with as many identifiers as one line of the screen
/// holds.
pub fn short_leak_lines(leaks: &[&Leak], prefix: &str, screen: Screen) -> Vec<String> {
    let versions: Vec<Vec<String>> = (0..=3)
        .map(|ids| leak_lines(leaks.iter().copied(), ids))
        .collect();
    let mut lines = Vec::new();
    for index in 0..versions.first().map_or(0, Vec::len) {
        lines.push(screen.line_naming(3, |ids| {
            let line = versions.get(ids).and_then(|version| version.get(index));
            format!("{prefix}{}", line.map_or("", String::as_str))
        }));
    }
    lines
}

/// One line for each kind of thing, with how many there are and at most `ids` identifiers.
pub fn inventory_lines<'a>(things: impl IntoIterator<Item = &'a Leak>, ids: usize) -> Vec<String> {
    let groups = group_by(things, |thing| (thing.class, &thing.from.kind, &thing.what));
    groups
        .iter()
        .filter_map(|group| inventory_line(group, ids))
        .collect()
}

fn inventory_line(group: &[&Leak], ids: usize) -> Option<String> {
    let first = group.first()?;
    let objects: BTreeSet<_> = group.iter().map(|thing| &thing.from).collect();
    let objects = count(objects.len(), &first.from.kind);
    let what = if first.what == first.from.kind {
        String::new()
    } else {
        format!(", with {}", first.what)
    };
    let names = some_of(group.iter().map(|thing| &thing.id), ids);
    Some(format!("{objects}{what}: {names}"))
}

/// What `empty` has on its bill, and then whatever else is destroyed.
pub fn destroy_lines<'a>(
    billed: &[Leak],
    destroys: impl IntoIterator<Item = &'a Leak>,
) -> Vec<String> {
    [
        inventory_lines(billed, usize::MAX),
        leak_lines(unbilled(billed, destroys), usize::MAX),
    ]
    .concat()
}

/// The part of `destroys` that `billed` does not list already.
pub fn unbilled<'a>(
    billed: &[Leak],
    destroys: impl IntoIterator<Item = &'a Leak>,
) -> Vec<&'a Leak> {
    let billed: BTreeSet<(&String, &String)> = billed
        .iter()
        .map(|thing| (&thing.what, &thing.id))
        .collect();
    destroys
        .into_iter()
        .filter(|thing| !billed.contains(&(&thing.what, &thing.id)))
        .collect()
}

pub fn kept_lines(kept: &[Kept], ids: usize) -> Vec<String> {
    let mut lines = Vec::new();
    for group in group_by(kept, |kept| kept.why) {
        let why = group.first().map_or("", |kept| words::kept(kept.why));
        for line in inventory_lines(group.iter().map(|kept| &kept.thing), ids) {
            lines.push(format!("{line} ({why})"));
        }
    }
    lines
}

/// Each line comes with the first of its steps.
pub fn step_lines<'a>(
    steps: impl IntoIterator<Item = &'a StepReport>,
    names: usize,
) -> Vec<(&'a StepReport, String)> {
    let groups = group_by(steps, |step| {
        (
            step.foreseen,
            step.outcome,
            words::likeness(&step.source),
            &step.object.kind,
            &step.message,
        )
    });
    let mut lines = Vec::new();
    for group in groups {
        let Some(&first) = group.first() else {
            continue;
        };
        let then = if first.foreseen { "then " } else { "" };
        let action = words::action(&first.source, group.len());
        let objects = objects_phrase(group.iter().map(|step| &step.object), names);
        let message = match &first.message {
            // The label of a declined step says so already.
            Some(message) if !first.declined => format!(": {message}"),
            _ => String::new(),
        };
        lines.push((first, format!("{then}{action} {objects}{message}")));
    }
    lines
}

/// One line for each reason that reads failed for.
pub fn gap_lines(gaps: &[Gap], names: usize) -> Vec<String> {
    let groups = group_by(gaps, |gap| gap.why);
    groups
        .iter()
        .filter_map(|group| gap_line(group, names))
        .collect()
}

fn gap_line(group: &[&Gap], names: usize) -> Option<String> {
    let first = group.first()?;
    if group.len() == 1 && first.why != FailureKind::Forbidden {
        return Some(format!("{}: {}", first.what, first.detail));
    }
    let unread = some_of(group.iter().map(|gap| &gap.what), names);
    Some(format!("{}: {unread}", first.why))
}

pub fn status_line(report: &Report, status: &TargetStatus) -> String {
    let since = deletion_age(report, status)
        .map(|age| format!(" for {age}"))
        .unwrap_or_default();
    let least = if status.partly_read { "at least " } else { "" };
    let objects = status
        .objects
        .map(|number| format!(", {least}{} left", count(number, "object")))
        .unwrap_or_default();
    let name = if status.target.is_namespace() {
        format!("Namespace {}", status.target)
    } else {
        status.target.to_string()
    };
    let stuck = report
        .inside
        .iter()
        .filter(|inner| inner.target.namespace_or_self() == status.target.namespace_or_self())
        .count();
    match status.state {
        TargetState::Emptied => format!("{name}: emptied"),
        TargetState::Active if report.layout == Layout::Emptying => {
            format!("{name}: not emptied{objects}")
        }
        TargetState::Terminating => format!("{name}: Terminating{since}{objects}"),
        TargetState::Active if stuck > 0 => {
            format!(
                "{name}: not being deleted, but {} stuck in it",
                count(stuck, "object")
            )
        }
        TargetState::Active => format!("{name}: not being deleted"),
        TargetState::Gone => format!("{name}: does not exist"),
        TargetState::Unknown => format!("{name}: could not be read"),
    }
}

/// One line for each state that the targets are in, with the oldest deletions first.
pub fn target_lines(report: &Report, screen: Screen) -> Vec<String> {
    let mut targets: Vec<&TargetStatus> =
        report.statuses().filter(|status| !status.absent).collect();
    targets.sort_by_key(|status| (status.since.is_none(), status.since));
    group_by(targets, |status| status.state.to_string())
        .iter()
        .filter_map(|group| target_line(report, group, screen))
        .collect()
}

/// Names every target of the group if the screen has room, and otherwise counts them.
fn target_line(report: &Report, group: &[&TargetStatus], screen: Screen) -> Option<String> {
    let first = group.first()?;
    let label = match first.state {
        TargetState::Terminating => "Terminating",
        TargetState::Active if !report.inside.is_empty() => "Active",
        TargetState::Active => "Not being deleted",
        TargetState::Gone => "Gone",
        TargetState::Emptied => "Emptied",
        TargetState::Unknown => "Unreadable",
    };
    let mut counted = targets_phrase(group.iter().map(|status| &status.target), 0);
    if let Some(age) = deletion_age(report, first) {
        counted += &format!(", the oldest for {age}");
    }
    let targets = group
        .iter()
        .map(|status| match deletion_age(report, status) {
            Some(age) => format!("{} ({age})", status.target),
            None => status.target.to_string(),
        });
    let named = some_of(targets, usize::MAX);
    Some(screen.line_naming(1, |names| {
        format!("{label}: {}", if names > 0 { &named } else { &counted })
    }))
}

fn deletion_age(report: &Report, status: &TargetStatus) -> Option<String> {
    Some(age(report.now?, status.since?))
}

/// The totals of an audit.
pub fn totals_lines(report: &Report) -> Vec<String> {
    report.totals.iter().flat_map(Totals::lines).collect()
}

/// The heading above the command to run next.
pub fn next_heading(report: &Report) -> String {
    let writes = report.next.as_deref().is_some_and(is_writing_command);
    let heading = match &report.reinstall {
        Some(what) if writes => format!("Next: reinstall {what}. Or else skip its cleanup"),
        Some(what) => format!("Next: reinstall {what}"),
        None => "Next".into(),
    };
    match report.wait {
        Some(wait) if writes => {
            let seconds = wait.as_secs_f64().ceil();
            format!(
                "{heading} (it first gives controllers up to {seconds}s; --grace 0s skips that)"
            )
        }
        _ => heading,
    }
}

fn is_writing_command(command: &str) -> bool {
    // The verb is the third word in `kubectl unwedge fix`.
    let can_write = command
        .split(' ')
        .take(3)
        .any(|arg| ["fix", "teardown", "empty"].contains(&arg));
    can_write && !command.split(' ').any(|arg| arg == "--dry-run")
}
