//! Like things become one row: 500 Widgets held by one finalizer are one problem.

use std::collections::{BTreeMap, BTreeSet};

use super::{FindingReport, Layout, Report, Screen, StepReport, words};
use crate::model::text::{age, count, some_of};
use crate::model::{
    Cause, FailureKind, Gap, Kept, Leak, LeakClass, ObjectRef, Target, TargetState, TargetStatus,
};

/// Groups items by key, in order of first appearance.
pub fn group_by<T, K: Ord>(
    items: impl IntoIterator<Item = T>,
    key: impl Fn(&T) -> K,
) -> Vec<Vec<T>> {
    let (mut positions, mut groups) = (BTreeMap::new(), Vec::<Vec<T>>::new());
    for item in items {
        let position = *positions.entry(key(&item)).or_insert(groups.len());
        match groups.get_mut(position) {
            Some(group) => group.push(item),
            None => groups.push(vec![item]),
        }
    }
    groups
}

/// `Widget shop/w0`, or `500 Widgets (shop/w0, shop/w1 and 498 more)` with at most `names` names.
pub fn objects_phrase<'a>(
    objects: impl IntoIterator<Item = &'a ObjectRef>,
    names: usize,
) -> String {
    let objects: Vec<&ObjectRef> = objects
        .into_iter()
        .collect::<BTreeSet<_>>()
        .into_iter()
        .collect();
    let Some(first) = objects.first() else {
        return String::new();
    };
    let kind = if objects.iter().all(|object| object.kind == first.kind) {
        &first.kind
    } else {
        "object"
    };
    match (objects.len(), names) {
        (1, _) => first.to_string(),
        (number, 0) => count(number, kind),
        (number, _) => {
            format!(
                "{} ({})",
                count(number, kind),
                some_of(objects.iter().map(|object| object.path()), names)
            )
        }
    }
}

/// `shop, cart`, or `12 namespaces: shop, cart and 10 more` with at most `names` names.
pub fn targets_phrase<'a>(targets: impl IntoIterator<Item = &'a Target>, names: usize) -> String {
    let targets = BTreeSet::from_iter(targets);
    let (namespaces, objects): (Vec<&Target>, Vec<&Target>) =
        targets.iter().partition(|target| target.is_namespace());
    let counts = [(namespaces.len(), "namespace"), (objects.len(), "object")]
        .into_iter()
        .filter(|(number, _)| *number > 0);
    let counted = Vec::from_iter(counts.map(|(number, noun)| count(number, noun))).join(" and ");
    match names {
        0 => counted,
        _ if targets.len() <= names => some_of(targets, names),
        _ => format!("{counted}: {}", some_of(targets, names)),
    }
}

/// Findings with one cause and one summary.
pub struct Group<'a> {
    pub first: &'a FindingReport,
    pub findings: Vec<&'a FindingReport>,
}

impl<'a> Group<'a> {
    pub fn of(findings: impl IntoIterator<Item = &'a FindingReport>) -> Vec<Self> {
        // An uninstalled operator is one problem, however many kinds it had.
        let kind = |finding: &FindingReport| {
            if matches!(finding.cause, Cause::OrphanedFinalizer | Cause::Stranded) {
                String::new()
            } else {
                finding.object.kind.clone()
            }
        };
        let groups = group_by(findings, |finding| {
            (
                finding.cause,
                finding.severity,
                &finding.summary,
                kind(finding),
                finding.forecast,
                finding.baseline,
            )
        });
        groups
            .into_iter()
            .filter_map(|findings| {
                Some(Self {
                    first: findings.first()?,
                    findings,
                })
            })
            .collect()
    }

    pub fn objects(&self, names: usize) -> String {
        objects_phrase(self.findings.iter().map(|finding| &finding.object), names)
    }

    pub fn summary(&self) -> String {
        words::summary_of(&self.findings)
    }

    pub fn blocks(&self) -> BTreeSet<&'a Target> {
        self.findings
            .iter()
            .flat_map(|finding| &finding.blocks)
            .collect()
    }

    pub fn leaks(&self) -> impl Iterator<Item = &'a Leak> {
        self.findings.iter().flat_map(|finding| &finding.leaks)
    }

    pub fn evidence(&self) -> impl Iterator<Item = &'a String> {
        self.first
            .controller
            .iter()
            .flat_map(|verdict| &verdict.evidence)
            .chain(&self.first.evidence)
    }

    /// The first finding's command, saying so if the others have their own.
    pub fn command(&self) -> Option<(&'a str, usize)> {
        let commands: BTreeSet<_> = self
            .findings
            .iter()
            .filter_map(|finding| finding.command.as_ref())
            .collect();
        Some((self.first.command.as_deref()?, commands.len() - 1))
    }
}

fn whereabouts(class: LeakClass) -> &'static str {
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
    let line = |group: &Vec<&Leak>| {
        let first = group.first()?;
        // Nobody can act on the name of an object that is about to go; a real identifier is never cut off.
        let ids = if first.id == first.from.path() {
            ids.min(2)
        } else {
            ids
        };
        // A Node and its claim name the same machine.
        let mut names: Vec<&String> = group.iter().map(|leak| &leak.id).collect();
        names.dedup();
        let names = if ids == 0 {
            format!("{} of them", names.len())
        } else {
            some_of(names, ids)
        };
        Some(format!(
            "{}{}: {names}",
            first.what,
            whereabouts(first.class)
        ))
    };
    let mut lines: Vec<String> = group_by(known, |leak| (leak.class, &leak.what))
        .iter()
        .filter_map(line)
        .collect();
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
    let clues: BTreeSet<&String> = unknown
        .iter()
        .flat_map(|leak| leak.identifiers.values())
        .collect();
    let clues = if ids == 0 || clues.is_empty() {
        String::new()
    } else {
        format!(", such as {}", some_of(clues, ids))
    };
    lines.extend(
        (!unknown.is_empty()).then(|| format!("anything that {whose} for {objects}{clues}")),
    );
    lines
}

/// The same, each after `prefix` and with as many identifiers as one line of the screen holds.
pub fn short_leak_lines(leaks: &[&Leak], prefix: &str, screen: Screen) -> Vec<String> {
    let versions: Vec<Vec<String>> = (0..=3)
        .map(|ids| leak_lines(leaks.iter().copied(), ids))
        .collect();
    let line = |index: usize, ids: usize| {
        format!(
            "{prefix}{}",
            versions
                .get(ids)
                .and_then(|lines| lines.get(index))
                .map_or("", String::as_str)
        )
    };
    (0..versions.first().map_or(0, Vec::len))
        .map(|index| screen.line_naming(3, |ids| line(index, ids)))
        .collect()
}

/// One line for each kind of thing, with how many there are and at most `ids` identifiers.
pub fn inventory_lines<'a>(things: impl IntoIterator<Item = &'a Leak>, ids: usize) -> Vec<String> {
    let groups = group_by(things, |thing| (thing.class, &thing.from.kind, &thing.what));
    let line = |group: &Vec<&Leak>| {
        let first = group.first()?;
        let objects = count(
            group
                .iter()
                .map(|thing| &thing.from)
                .collect::<BTreeSet<_>>()
                .len(),
            &first.from.kind,
        );
        let what = if first.what == first.from.kind {
            String::new()
        } else {
            format!(", with {}", first.what)
        };
        Some(format!(
            "{objects}{what}: {}",
            some_of(group.iter().map(|thing| &thing.id), ids)
        ))
    };
    groups.iter().filter_map(line).collect()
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
    let lines = |group: Vec<&Kept>| {
        let why = group.first().map_or("", |kept| words::kept(kept.why));
        inventory_lines(group.iter().map(|kept| &kept.thing), ids)
            .into_iter()
            .map(move |line| format!("{line} ({why})"))
    };
    group_by(kept, |kept| kept.why)
        .into_iter()
        .flat_map(lines)
        .collect()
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
    let line = |group: &Vec<&'a StepReport>| {
        let first = *group.first()?;
        let message = first
            .message
            .as_ref()
            .filter(|_| !first.declined)
            .map(|message| format!(": {message}"))
            .unwrap_or_default();
        let (then, objects) = (
            if first.foreseen { "then " } else { "" },
            objects_phrase(group.iter().map(|step| &step.object), names),
        );
        Some((
            first,
            format!(
                "{then}{} {objects}{message}",
                words::action(&first.source, group.len())
            ),
        ))
    };
    groups.iter().filter_map(line).collect()
}

pub fn gap_lines(gaps: &[Gap], names: usize) -> Vec<String> {
    let line = |group: &Vec<&Gap>| match group[..] {
        [only] if only.why != FailureKind::Forbidden => {
            Some(format!("{}: {}", only.what, only.detail))
        }
        _ => Some(format!(
            "{}: {}",
            group.first()?.why,
            some_of(group.iter().map(|gap| &gap.what), names)
        )),
    };
    group_by(gaps, |gap| gap.why)
        .iter()
        .filter_map(line)
        .collect()
}

pub fn status_line(report: &Report, status: &TargetStatus) -> String {
    let since = report
        .now
        .zip(status.since)
        .map(|(now, since)| format!(" for {}", age(now, since)))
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
    let line = |group: &Vec<&TargetStatus>| {
        let label = match group.first()?.state {
            TargetState::Terminating => "Terminating",
            TargetState::Active if !report.inside.is_empty() => "Active",
            TargetState::Active => "Not being deleted",
            TargetState::Gone => "Gone",
            TargetState::Emptied => "Emptied",
            TargetState::Unknown => "Unreadable",
        };
        let name = |status: &&TargetStatus| match report.now.zip(status.since) {
            Some((now, since)) => format!("{} ({})", status.target, age(now, since)),
            None => status.target.to_string(),
        };
        let oldest = report
            .now
            .zip(group.first()?.since)
            .map(|(now, since)| format!(", the oldest for {}", age(now, since)));
        let counted = format!(
            "{}{}",
            targets_phrase(group.iter().map(|status| &status.target), 0),
            oldest.unwrap_or_default()
        );
        let named = some_of(group.iter().map(name), usize::MAX);
        Some(screen.line_naming(1, |names| {
            format!("{label}: {}", if names > 0 { &named } else { &counted })
        }))
    };
    group_by(targets, |status| status.state.to_string())
        .iter()
        .filter_map(line)
        .collect()
}
