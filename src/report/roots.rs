//! Each cause once, with whatever it hides. The first screen, the questions and the progress all go
//! by these.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::finding::FindingReport;
use super::group_by::group_by;
use super::groups::Group;
use super::phrases::targets_phrase;
use super::screen::Screen;
use crate::model::Target;

/// The findings that a person would call one cause, with those that it hides.
pub struct Root<'a> {
    pub group: Group<'a>,
    /// The causes that only come into play once this one is dealt with.
    pub then: Vec<Group<'a>>,
}

fn by_topic<'a>(findings: impl Iterator<Item = &'a FindingReport>) -> Vec<Group<'a>> {
    let mut groups = Vec::new();
    for mut findings in group_by(findings, |finding| (finding.cause, &finding.topic)) {
        // What has happened speaks for what will, and a verdict for one that is still open.
        findings.sort_by_key(|finding| (finding.forecast, Reverse(finding.severity)));
        groups.extend(Group::new(findings));
    }
    groups
}

/// For each group, the index of the one other group that all its findings wait for, if any.
fn parents(groups: &[Group]) -> Vec<Option<usize>> {
    let mut group_of = BTreeMap::new();
    for (index, group) in groups.iter().enumerate() {
        for finding in &group.findings {
            group_of.insert(&finding.id, index);
        }
    }
    groups
        .iter()
        .enumerate()
        .map(|(index, group)| parent(index, group, &group_of))
        .collect()
}

fn parent(index: usize, group: &Group, group_of: &BTreeMap<&String, usize>) -> Option<usize> {
    let mut awaited = BTreeSet::new();
    for finding in &group.findings {
        let mut groups = finding
            .waits_on
            .iter()
            .filter_map(|id| group_of.get(id).copied());
        awaited.insert(groups.find(|other| *other != index)?);
    }
    if awaited.len() == 1 {
        awaited.pop_first()
    } else {
        None
    }
}

fn root_of(index: usize, parents: &[Option<usize>]) -> usize {
    let mut current = index;
    for _ in 0..parents.len() {
        match parents.get(current).copied().flatten() {
            Some(parent) => current = parent,
            None => return current,
        }
    }
    // Causes that wait for each other in a circle have no root but themselves.
    index
}

/// `CRD` or `PVC`. A kind of one word stays as it is.
fn initials(kind: &str) -> String {
    let capitals: String = kind.chars().filter(char::is_ascii_uppercase).collect();
    if capitals.len() > 1 {
        capitals
    } else {
        kind.into()
    }
}

impl<'a> Root<'a> {
    /// Those that hold most come first. What only waits for another finding is left out.
    pub fn of(findings: impl IntoIterator<Item = &'a FindingReport>) -> Vec<Self> {
        let causes = findings
            .into_iter()
            .filter(|finding| !finding.resolved && !finding.only_waits());
        let groups = by_topic(causes);
        let parents = parents(&groups);
        let trees = group_by(groups.into_iter().enumerate(), |(index, _)| {
            root_of(*index, &parents)
        });
        let mut roots = Vec::new();
        for mut members in trees {
            let top = members
                .iter()
                .position(|(index, _)| root_of(*index, &parents) == *index);
            if let Some(top) = top {
                let (_, group) = members.remove(top);
                let then = members.into_iter().map(|(_, group)| group).collect();
                roots.push(Self { group, then });
            }
        }
        roots.sort_by_cached_key(|root| {
            (
                Reverse((root.group.blocks().len(), root.group.first.severity)),
                root.group.first.cause,
                root.group.first.topic.clone(),
            )
        });
        roots
    }

    pub fn groups(&self) -> impl Iterator<Item = &Group<'a>> {
        [&self.group].into_iter().chain(&self.then)
    }

    pub fn findings(&self) -> impl Iterator<Item = &'a FindingReport> {
        self.groups()
            .flat_map(|group| group.findings.iter().copied())
    }

    /// The cause, its objects and what they hold, on one line if that can be done without cutting a name.
    pub fn heading(&self, prefix: &str, screen: Screen) -> String {
        let start = format!("{prefix}[{}] ", self.group.first.cause);
        let mut line = String::new();
        for kind in self.kind_spellings() {
            for names in (0..=6).rev() {
                line = format!("{start}{}", self.statement(&kind, names));
                if screen.fits(&line) {
                    return screen.bold(&screen.line(&line));
                }
            }
        }
        screen.bold(&screen.paragraph(&line))
    }

    /// Ever shorter ways to say what a lone culprit is, each to go before its name.
    fn kind_spellings(&self) -> [String; 3] {
        let kind = &self.group.first.object.kind;
        let short = if kind.ends_with("WebhookConfiguration") {
            "Webhook".into()
        } else {
            initials(kind)
        };
        [format!("{kind} "), format!("{short} "), String::new()]
    }

    fn statement(&self, kind: &str, names: usize) -> String {
        let group = &self.group;
        let is_one_object = group
            .findings
            .iter()
            .all(|finding| finding.object == group.first.object);
        let holds_others = self.holds_others();
        let objects = if is_one_object {
            format!("{kind}{}", group.first.object.path())
        } else {
            group.objects(if holds_others { 0 } else { names })
        };
        if holds_others {
            let verb = if is_one_object { "holds" } else { "hold" };
            format!("{objects} {verb} {}", targets_phrase(group.blocks(), names))
        } else if group.first.forecast {
            format!("{objects} will be in the way")
        } else {
            objects
        }
    }

    /// Whether it holds a namespace, or any object but its own.
    fn holds_others(&self) -> bool {
        let findings = &self.group.findings;
        self.group.blocks().into_iter().any(|target| {
            target.is_namespace()
                || !findings
                    .iter()
                    .any(|finding| Target::from(&finding.object) == *target)
        })
    }

    /// The lines under the heading.
    pub fn summaries(&self) -> impl Iterator<Item = String> {
        [self.group.summary()].into_iter().chain(
            self.then
                .iter()
                .map(|group| format!("then {}: {}", group.objects(0), group.summary())),
        )
    }
}
