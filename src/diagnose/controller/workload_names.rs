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

/// The part that a workload plays in its project, by its names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    /// Its name says that it controls something.
    Controller,
    Unstated,
    /// A server or an agent, which may be all that its project runs.
    Companion,
    /// A webhook, a UI or the like, which runs no cleanup.
    Helper,
}

/// All that a workload is called, split up for comparison with a vendor's name.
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

/// The prefix of a label's key, or an image's registry without its port.
fn host_of(text: &str) -> Option<&str> {
    let (host, _) = text.split_once('/')?;
    host.split(':').next()
}

fn without_digest(image: &str) -> &str {
    image.split('@').next().unwrap_or(image)
}

/// Every text of a workload's names, squashed. What is not in this cannot be in its `WorkloadNames`, which cost far
/// more to make.
pub fn outline(object: &Object, template: &Template) -> String {
    let own = [&object.id.name, &template.service_account]
        .into_iter()
        .chain(&template.images)
        .chain(&template.programs);
    let mut texts: Vec<&str> = own.map(|text| without_digest(text)).collect();
    for (key, value) in labels(object, template) {
        texts.extend(host_of(key).filter(|host| *host != "app.kubernetes.io"));
        texts.extend(NAME_LABELS.contains(&key).then_some(value));
    }
    texts.into_iter().flat_map(squashed).collect()
}

/// A name is read from its end, past any version, hash or `deployment`.
fn part_of(name: &[String]) -> Part {
    let mut rest = name
        .iter()
        .map(String::as_str)
        .rev()
        .skip_while(|word| word.contains(char::is_numeric) || *word == "deployment")
        .peekable();
    let is_titled = rest.peek().is_some_and(|word| is_title(word));
    let mut rest = rest.skip_while(|word| is_title(word));
    let subject = rest.next().unwrap_or_default();
    if is_titled {
        // `cert-manager` is a project, and `acme-cert-controller` is a chore in one.
        let ends_in_controller = name.last().is_some_and(|last| last == "controller");
        let is_chore = CHORES.contains(&subject) && (subject == "rbac" || ends_in_controller);
        return if is_chore || subject == "admission" {
            Part::Helper
        } else {
            Part::Controller
        };
    }
    if HELPERS.contains(&subject) {
        Part::Helper
    } else if !COMPANIONS.contains(&subject) {
        Part::Unstated
    } else if rest.next().is_some_and(|word| HELPERS.contains(&word)) {
        // `acme-webhook-server` is a webhook.
        Part::Helper
    } else {
        Part::Companion
    }
}

impl<'a> WorkloadNames<'a> {
    pub fn of(object: &'a Object, template: &'a Template) -> Self {
        let mut labelled = vec![object.id.name.as_str()];
        let mut hosts = Vec::new();
        for (key, value) in labels(object, template) {
            if NAME_LABELS.contains(&key) {
                labelled.push(value);
            }
            hosts.extend(host_of(key));
        }
        let mut programs = Vec::new();
        let mut folders = Vec::new();
        for image in &template.images {
            let image = without_digest(image);
            let mut path = image.rsplit('/');
            programs.extend(path.next().and_then(|last| last.split(':').next()));
            folders.extend(path.filter(|part| !part.contains(['.', ':'])).map(words));
            hosts.extend(host_of(image));
        }
        programs.extend(template.programs.iter().map(String::as_str));

        let name = words(&object.id.name);
        let mut part = part_of(&name);
        // Beside a plain name, only the first container speaks for the workload. The others are sidecars.
        let mut speaking = labelled.iter().chain(programs.first());
        if part == Part::Unstated && speaking.any(|text| sounds_like_controller(&words(text))) {
            part = Part::Controller;
        }
        let texts = labelled.iter().chain(&programs).copied();
        let called = texts
            .chain([template.service_account.as_str()])
            .map(words)
            .collect();
        Self {
            name,
            labelled,
            programs,
            called,
            folders,
            hosts,
            part,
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

    pub fn has_word(&self, wanted: &str) -> bool {
        self.words().any(|word| word == wanted)
    }

    pub fn is_called(&self, vendor: &Vendor) -> bool {
        self.called.iter().any(|name| vendor.is_in(name))
    }

    /// Whether it is called after the vendor, or only comes from the same place.
    pub fn resembles(&self, vendor: &Vendor) -> bool {
        self.is_called(vendor)
            || self.folders.iter().any(|name| vendor.is_in(name))
            || self.hosts.iter().any(|host| vendor.covers_host(host))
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
