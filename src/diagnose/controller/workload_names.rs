//! What a workload says of itself: what it is called, and what part it plays in its project.

use super::names::{Vendor, is_distinctive, is_title, sounds_like_controller, squashed, words};
use crate::model::{Object, Template};

const NAME_LABELS: [&str; 5] = [
    "app",
    "app.kubernetes.io/name",
    "app.kubernetes.io/component",
    "k8s-app",
    "name",
];

/// What a program is that never runs a cleanup, by the last word of its name.
const HELPERS: [&str; 17] = [
    "admission",
    "apiserver",
    "cainjector",
    "certgen",
    "console",
    "dashboard",
    "exporter",
    "frontend",
    "injector",
    "metrics",
    "mutator",
    "portal",
    "ui",
    "validator",
    "web",
    "webhook",
    "webhooks",
];

/// What a controller looks after that is only a helper to the real one.
const CHORES: [&str; 4] = ["cert", "certs", "notifications", "rbac"];

/// What a program is that usually stands beside a controller, but may be the only one.
const COMPANIONS: [&str; 14] = [
    "adapter",
    "agent",
    "api",
    "backend",
    "daemon",
    "deployer",
    "dispatcher",
    "gateway",
    "node",
    "proxy",
    "runner",
    "server",
    "sidecar",
    "worker",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    /// Its name says that it controls something.
    Controller,
    Unstated,
    Companion,
    Helper,
}

pub struct WorkloadNames<'a> {
    /// The words of its own name.
    pub name: Vec<String>,
    /// Its own name, and the values of its naming labels.
    pub labelled: Vec<&'a str>,
    /// The last part of each image, and the names of its containers and their programs.
    pub programs: Vec<&'a str>,
    /// The words of all those, and of its service account.
    called: Vec<Vec<String>>,
    /// The words of its images' folders, which a vendor's other products share.
    folders: Vec<Vec<String>>,
    /// The prefixes of its label keys, and its images' registries.
    hosts: Vec<&'a str>,
    pub part: Part,
}

fn labels<'a>(
    object: &'a Object,
    template: &'a Template,
) -> impl Iterator<Item = (&'a str, &'a str)> {
    object.labels.iter().chain(template.labels.iter())
}

/// Every text of a portrait, squashed. What is not in this cannot be in the portrait, which costs far more to make.
pub fn outline(object: &Object, template: &Template) -> String {
    let marks = labels(object, template).flat_map(|(key, value)| {
        [
            key.split_once('/').map(|(host, _)| host),
            NAME_LABELS.contains(&key).then_some(value),
        ]
    });
    let texts = [&object.id.name, &template.service_account]
        .into_iter()
        .chain(&template.images)
        .chain(&template.programs);
    let mut outline = String::new();
    for text in texts
        .map(String::as_str)
        .chain(marks.flatten().filter(|mark| *mark != "app.kubernetes.io"))
    {
        outline.extend(squashed(text.split('@').next().unwrap_or(text)));
    }
    outline
}

fn part_of(name: &[String]) -> Part {
    let has = |list: &[&str], word: &String| list.contains(&word.as_str());
    let mut rest = name
        .iter()
        .rev()
        .skip_while(|word| word.contains(char::is_numeric) || *word == "deployment")
        .peekable();
    let titled = rest.peek().is_some_and(|word| is_title(word));
    let mut rest = rest.skip_while(|word| is_title(word));
    match (rest.next(), titled) {
        // `cert-manager` is a project, and `acme-cert-controller` is a chore in one.
        (Some(word), true)
            if has(&CHORES, word)
                && (word == "rbac" || name.last().is_some_and(|last| last == "controller")) =>
        {
            Part::Helper
        }
        (Some(word), true) if word == "admission" => Part::Helper,
        (_, true) => Part::Controller,
        (Some(word), false) if has(&HELPERS, word) => Part::Helper,
        (Some(word), false)
            if has(&COMPANIONS, word) && rest.next().is_some_and(|word| has(&HELPERS, word)) =>
        {
            Part::Helper
        }
        (Some(word), false) if has(&COMPANIONS, word) => Part::Companion,
        _ => Part::Unstated,
    }
}

impl<'a> WorkloadNames<'a> {
    pub fn of(object: &'a Object, template: &'a Template) -> Self {
        let repositories = || {
            template
                .images
                .iter()
                .filter_map(|image| image.split('@').next())
        };
        let mut labelled = vec![object.id.name.as_str()];
        labelled.extend(
            labels(object, template)
                .filter(|(key, _)| NAME_LABELS.contains(key))
                .map(|(_, value)| value),
        );
        let mut programs: Vec<&str> = repositories()
            .filter_map(|image| image.rsplit('/').next()?.split(':').next())
            .collect();
        programs.extend(template.programs.iter().map(String::as_str));
        let folders = repositories()
            .flat_map(|image| image.rsplit('/').skip(1))
            .filter(|part| !part.contains(['.', ':']));
        let prefixed = labels(object, template)
            .map(|(key, _)| key)
            .chain(repositories());
        let name = words(&object.id.name);
        // Beside a plain name, only the first container speaks for the workload. The others are sidecars.
        let titled = || {
            labelled
                .iter()
                .chain(programs.first())
                .any(|text| sounds_like_controller(&words(text)))
        };
        Self {
            part: match part_of(&name) {
                Part::Unstated if titled() => Part::Controller,
                part => part,
            },
            called: labelled
                .iter()
                .chain(&programs)
                .chain([&template.service_account.as_str()])
                .map(|text| words(text))
                .collect(),
            folders: folders.map(words).collect(),
            hosts: prefixed
                .filter_map(|text| text.split_once('/')?.0.split(':').next())
                .collect(),
            name,
            labelled,
            programs,
        }
    }

    /// All that is known of a service account that nothing runs as.
    pub fn of_account(name: &'a str) -> Self {
        let mut own = words(name);
        own.retain(|word| !["sa", "service", "account", "serviceaccount"].contains(&word.as_str()));
        let (part, called) = (part_of(&own), vec![own.clone()]);
        Self {
            name: own,
            labelled: vec![name],
            programs: Vec::new(),
            called,
            folders: Vec::new(),
            hosts: Vec::new(),
            part,
        }
    }

    /// Its name up to the last word that says what it is for: `acme-widget` in `acme-widget-controller-manager`.
    pub fn subject(&self) -> &[String] {
        let end = self
            .name
            .iter()
            .rposition(|word| !is_title(word))
            .map_or(0, |last| last + 1);
        self.name.get(..end).unwrap_or_default()
    }

    pub fn words(&self) -> impl Iterator<Item = &String> {
        self.called.iter().flatten()
    }

    pub fn is_called(&self, brand: &Vendor) -> bool {
        self.called.iter().any(|name| brand.is_in(name))
    }

    /// Whether it is called after the brand, or only comes from the same place.
    pub fn resembles(&self, brand: &Vendor) -> bool {
        self.is_called(brand)
            || self.folders.iter().any(|name| brand.is_in(name))
            || self.hosts.iter().any(|host| brand.covers_host(host))
    }

    /// Whether its name says nothing of whose it is.
    pub fn is_anonymous(&self) -> bool {
        !self.subject().iter().any(|word| is_distinctive(word))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_end_of_a_name_says_what_part_it_plays() {
        for (part, names) in [
            (
                Part::Controller,
                &[
                    "acme-server-db-operator",
                    "acme-webhook-operator",
                    "prod-cert-manager",
                    "acme-controller-v2",
                ][..],
            ),
            (
                Part::Helper,
                &[
                    "acme-operator-webhook",
                    "acme-webhook-server",
                    "acme-cert-controller",
                    "acme-rbac-manager",
                ],
            ),
            (
                Part::Companion,
                &["acme-node-agent", "acme-operator-server"],
            ),
            (Part::Unstated, &["zebra"]),
        ] {
            names
                .iter()
                .for_each(|name| assert_eq!(part_of(&words(name)), part, "{name}"));
        }
    }
}
