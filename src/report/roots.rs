//! Each cause once, with whatever it hides. The first screen, the questions and the progress all go by these.

use std::collections::{BTreeMap, BTreeSet};

use super::groups::{Group, group_by, targets_phrase};
use super::screen::clip;
use super::{FindingReport, Screen};
use crate::model::Target;

pub struct Root<'a> {
    pub group: Group<'a>,
    /// The causes that only come into play once this one is dealt with.
    pub then: Vec<Group<'a>>,
}

fn by_topic<'a>(findings: impl Iterator<Item = &'a FindingReport>) -> Vec<Group<'a>> {
    let group = |mut findings: Vec<&'a FindingReport>| {
        // What has happened speaks for what will, and a verdict for one that is still open.
        findings.sort_by_key(|finding| (finding.forecast, std::cmp::Reverse(finding.severity)));
        Some(Group {
            first: findings.first()?,
            findings,
        })
    };
    group_by(findings, |finding| (finding.cause, &finding.topic))
        .into_iter()
        .filter_map(group)
        .collect()
}

impl<'a> Root<'a> {
    /// Those that hold most come first. What only waits for another finding is left out.
    pub fn of(findings: impl IntoIterator<Item = &'a FindingReport>) -> Vec<Self> {
        let is_cause = |finding: &&FindingReport| !finding.resolved && !finding.only_waits();
        let groups = by_topic(findings.into_iter().filter(is_cause));
        let places: BTreeMap<&String, usize> = groups
            .iter()
            .enumerate()
            .flat_map(|(place, group)| {
                group
                    .findings
                    .iter()
                    .map(move |finding| (&finding.id, place))
            })
            .collect();
        let ahead = |place: &usize| {
            let awaited = |finding: &&FindingReport| {
                finding
                    .waits_on
                    .iter()
                    .filter_map(|id| places.get(id).copied())
                    .find(|other| other != place)
            };
            groups
                .get(*place)?
                .findings
                .iter()
                .map(awaited)
                .collect::<Option<BTreeSet<usize>>>()
                .filter(|all| all.len() == 1)?
                .pop_first()
        };
        let parents: Vec<Option<usize>> = (0..groups.len()).map(|place| ahead(&place)).collect();
        let parent = |place: &usize| parents.get(*place).copied().flatten();
        // Causes that wait for each other in a circle have no root but themselves.
        let root_of = |place: usize| {
            std::iter::successors(Some(place), parent)
                .take(parents.len())
                .find(|place| parent(place).is_none())
                .unwrap_or(place)
        };
        let root = |mut members: Vec<(usize, Group<'a>)>| {
            let own = members
                .iter()
                .position(|(place, _)| root_of(*place) == *place)?;
            Some(Self {
                group: members.remove(own).1,
                then: members.into_iter().map(|(_, group)| group).collect(),
            })
        };
        let mut roots: Vec<Self> =
            group_by(groups.into_iter().enumerate(), |(place, _)| root_of(*place))
                .into_iter()
                .filter_map(root)
                .collect();
        roots.sort_by_cached_key(|root| {
            (
                std::cmp::Reverse((root.group.blocks().len(), root.group.first.severity)),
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

    /// One line: the cause, its objects and what they hold.
    pub fn heading(&self, prefix: &str, screen: Screen) -> String {
        let (group, blocks) = (&self.group, self.group.blocks());
        let is_one = group
            .findings
            .iter()
            .all(|finding| finding.object == group.first.object);
        let holds_others = blocks.iter().any(|target| {
            target.is_namespace()
                || !group
                    .findings
                    .iter()
                    .any(|finding| Target::from(&finding.object) == **target)
        });
        let line = |names: usize| {
            let start = format!("{prefix}[{}] ", group.first.cause);
            if !holds_others {
                return format!(
                    "{start}{}{}",
                    group.objects(names),
                    if group.first.forecast {
                        " will be in the way"
                    } else {
                        ""
                    }
                );
            }
            let held = format!(
                " {} {}",
                if is_one { "holds" } else { "hold" },
                targets_phrase(blocks.iter().copied(), names)
            );
            let room = if names == 0 {
                screen.width.saturating_sub(start.len() + held.len())
            } else {
                usize::MAX
            };
            format!("{start}{}{held}", clip(&group.objects(0), room.max(12)))
        };
        screen.bold(&screen.line_naming(6, line))
    }

    /// The lines under that.
    pub fn summaries(&self) -> impl Iterator<Item = String> {
        [self.group.summary()].into_iter().chain(
            self.then
                .iter()
                .map(|group| format!("then {}: {}", group.objects(0), group.summary())),
        )
    }
}
