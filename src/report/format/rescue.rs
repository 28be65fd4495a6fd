//! The report of a rescue: what is safe, what can be brought back, what is lost, and what is left to do.

use crate::model::text::{age, count, some_of};
use crate::model::{ObjectRef, TargetState};
use crate::report::data::Report;
use crate::report::group_by::group_by;
use crate::report::lines::{gap_lines, leak_lines, step_lines};
use crate::report::phrases::objects_phrase;
use crate::report::rescue::LostReport;
use crate::report::screen::Screen;
use crate::report::step::Outcome;
use crate::report::words;

/// So many lost objects are shown with their commands, unless the output is wide.
const MAX_COMMANDS: usize = 2;

/// A heading with its lines, and the commands that follow those.
pub struct Section {
    pub heading: &'static str,
    pub lines: Vec<String>,
    pub commands: Vec<String>,
}

/// `2 Secrets, 1 Deployment`, or with `wide` a line for each kind with its names.
fn by_kind(objects: &[ObjectRef], wide: bool) -> Vec<String> {
    let mut kinds = group_by(objects, |object| &object.kind);
    if wide {
        return kinds
            .into_iter()
            .map(|kind| objects_phrase(kind, usize::MAX))
            .collect();
    }
    kinds.sort_by_key(|kind| std::cmp::Reverse(kind.len()));
    let counts = kinds
        .iter()
        .filter_map(|kind| Some(count(kind.len(), &kind.first()?.kind)));
    Vec::from_iter(Some(some_of(counts, 8)).filter(|line| !line.is_empty()))
}

fn prefixed(prefix: &str, lines: Vec<String>) -> impl Iterator<Item = String> {
    lines
        .into_iter()
        .map(move |line| format!("{prefix}: {line}"))
}

fn lost_lines(lost: &[LostReport], names: usize) -> Vec<String> {
    let mut lines = Vec::new();
    for group in group_by(lost, |lost| (lost.why, &lost.object.kind)) {
        let Some(first) = group.first() else { continue };
        let objects = objects_phrase(group.iter().map(|lost| &lost.object), names);
        let ids = some_of(
            group
                .iter()
                .flat_map(|lost| &lost.data)
                .map(words::identifier),
            names,
        );
        let ids = if ids.is_empty() {
            ids
        } else {
            format!(" ({ids})")
        };
        lines.push(format!("{objects}: {}{ids}", words::loss(first.why)));
    }
    lines
}

/// How the subject stands, and what is saved of it.
pub fn headline(report: &Report) -> String {
    let (Some(status), Some(rescue)) = (report.targets.first(), &report.rescue) else {
        return String::new();
    };
    let target = &status.target;
    let name = if target.is_namespace() {
        format!("Namespace {target}")
    } else {
        target.to_string()
    };
    let state = match (status.state, report.now.zip(status.since)) {
        (TargetState::Active, _)
            if rescue.has_begun && rescue.pending.is_empty() && rescue.lost.is_empty() =>
        {
            "is back".into()
        }
        (TargetState::Active, _) => "is there again".into(),
        (TargetState::Terminating, Some((now, since))) => {
            format!("has been Terminating for {}", age(now, since))
        }
        _ => "has gone".into(),
    };
    let saved = if report.dry_run {
        "A rescue would save"
    } else {
        "Saved:"
    };
    let objects = count(rescue.saved, "object");
    match (rescue.saved, rescue.has_history) {
        (0, _) => format!("{name} {state}."),
        (_, true) => format!("{name} {state}. {saved} {objects}, from just before the deletion."),
        (_, false) => format!("{name} {state}. {saved} the {objects} that could be found."),
    }
}

pub fn sections(report: &Report, wide: bool) -> Vec<Section> {
    let Some(rescue) = &report.rescue else {
        return Vec::new();
    };
    let names = if wide { usize::MAX } else { 3 };
    let section = |heading, lines| Section {
        heading,
        lines,
        commands: Vec::new(),
    };

    let mut safe = leak_lines(report.kept.iter().map(|kept| &kept.thing), names);
    let untouched = if rescue.has_begun {
        "never deleted"
    } else {
        "not deleted yet"
    };
    safe.extend(prefixed(untouched, by_kind(&rescue.safe, wide)));
    safe.extend(prefixed(
        "made again by others, and left alone",
        by_kind(&rescue.replaced, wide),
    ));
    let mut pending = by_kind(&rescue.pending, wide);
    let is_notable = |outcome| wide || !matches!(outcome, Outcome::Done | Outcome::Planned);
    let steps = report
        .steps
        .iter()
        .filter(|step| step.outcome != Outcome::Done && is_notable(step.outcome));
    pending.extend(
        step_lines(steps, names)
            .into_iter()
            .map(|(first, line)| format!("{}: {line}", first.label())),
    );
    let mut lost = section("Lost", lost_lines(&rescue.lost, names));
    if rescue.has_begun || wide {
        let commands = rescue.lost.iter().filter_map(|lost| lost.command.clone());
        lost.commands = commands
            .take(if wide { usize::MAX } else { MAX_COMMANDS })
            .collect();
    }
    if !lost.commands.is_empty() {
        lost.lines.push(
            if rescue.lost.len() > lost.commands.len() && !wide {
                "To make one anew without its data (-o wide lists all):"
            } else {
                "To make one anew without its data:"
            }
            .into(),
        );
    }
    vec![
        section("Safe", safe),
        section("Brought back", by_kind(&rescue.restored, wide)),
        section(
            if rescue.has_begun {
                "Not back yet"
            } else {
                "Can be brought back"
            },
            pending,
        ),
        section("Not run again", by_kind(&rescue.not_run, wide)),
        lost,
        section("May be left behind", leak_lines(&report.leaks, names)),
        section(
            if rescue.has_begun {
                "Still to do"
            } else {
                "Afterwards"
            },
            rescue.todo.clone(),
        ),
        section(
            "Not read, so more may be missing",
            gap_lines(&report.gaps, names),
        ),
    ]
}

/// For a terminal, without the cluster above it and the notes below.
pub fn render(report: &Report, screen: Screen, wide: bool) -> String {
    let mut text = screen.paragraph(&headline(report));
    for Section {
        heading,
        lines,
        commands,
    } in sections(report, wide)
    {
        text += &screen.section(heading, lines);
        text.extend(
            commands
                .iter()
                .map(|command| screen.command("    ", command)),
        );
    }
    text
}
