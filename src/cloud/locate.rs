//! Finds the lookup for a leak, and fills in its commands.

use std::collections::BTreeMap;

use regex_lite::Regex;

use super::node::{Node, aws_region, eks_home, is_plain};
use crate::catalog::{Cloud, Lookup, Lookups, Origins, Portion, Question, StandsFor};
use crate::error::{Error, Result};
use crate::journal::leaks::Outstanding;
use crate::model::Leak;
use crate::model::text::shell;
use crate::snapshot::is_cloud_id;

/// The lookups, with their patterns compiled.
pub struct Locator {
    origins: Origins,
    entries: Vec<(Lookup, Vec<Regex>)>,
}

/// A leak as its cloud knows it.
pub struct Located<'a> {
    lookup: &'a Lookup,
    /// What the placeholders stand for. Each has passed a strict pattern.
    values: BTreeMap<String, String>,
    /// EC2 instances that were in the same account, each with its region.
    pub(super) witnesses: Vec<(String, String)>,
    pub(super) portion: Portion,
    /// Others share it, a rescue may have taken it back, or its object may have been only a setting of it.
    may_be_in_use: bool,
}

impl Locator {
    pub fn new() -> Result<Self> {
        let lookups = Lookups::built_in()?;
        let mut entries = Vec::new();
        for lookup in lookups.entries {
            let patterns = lookup
                .ids
                .iter()
                .map(|id| Regex::new(&format!("^(?:{id})$")));
            let patterns = patterns
                .collect::<Result<_, _>>()
                .map_err(|error| Error::new(error.to_string()))?;
            entries.push((lookup, patterns));
        }
        Ok(Self {
            origins: lookups.origins,
            entries,
        })
    }

    /// `None` for a kind of thing that the catalog cannot look up.
    pub fn locate(&self, left: &Outstanding) -> Option<Located<'_>> {
        let leak = &left.leak;
        let stands_for = self.origins.stands_for(&leak.from);
        if !leak.is_costly() || stands_for == StandsFor::Setting {
            return None;
        }
        let nodes: Vec<Node> = left
            .witnesses
            .iter()
            .filter_map(|id| Node::parse(id))
            .collect();
        // A full name has the account in it, which an external name lacks.
        let full_names = self
            .origins
            .full_names
            .iter()
            .filter_map(|path| leak.identifiers.get(path))
            // The object may name other things beside its own, such as a machine's disks.
            .filter(|name| name.ends_with(&leak.id) || !is_cloud_id(&leak.id));
        let own = Some(&leak.id).filter(|id| **id != leak.from.path());
        for id in full_names.chain(own) {
            for (lookup, patterns) in &self.entries {
                let is_there = !lookup.only_on_its_nodes
                    || nodes.iter().any(|node| node.cloud == lookup.cloud);
                if is_there
                    && lookup.is_for_origin_of(leak)
                    && let Some(values) = patterns.iter().find_map(|pattern| captures(pattern, id))
                {
                    let is_shared = values.contains_key("shared");
                    let mut located = Located {
                        lookup,
                        values,
                        witnesses: Vec::new(),
                        portion: self.origins.portion(leak, lookup),
                        may_be_in_use: left.is_rescued
                            || is_shared
                            || stands_for == StandsFor::Either,
                    };
                    located.add_site(leak);
                    located.add_origin(left);
                    located.offer("account", left.seen_in.as_deref());
                    if self.origins.has_clusters_login(&leak.from) {
                        located.add_cluster(left, &nodes);
                    }
                    return Some(located);
                }
            }
        }
        None
    }
}

fn captures(pattern: &Regex, id: &str) -> Option<BTreeMap<String, String>> {
    let found = pattern.captures(id)?;
    let mut values = BTreeMap::from([("id".to_owned(), id.to_owned())]);
    for name in pattern.capture_names().flatten() {
        values.extend(
            found
                .name(name)
                .map(|value| (name.into(), value.as_str().into())),
        );
    }
    values.retain(|name, value| !["region", "account"].contains(&name.as_str()) || is_plain(value));
    Some(values)
}

impl Located<'_> {
    pub fn cloud(&self) -> Cloud {
        self.lookup.cloud
    }

    pub fn region(&self) -> Option<&str> {
        self.values.get("region").map(String::as_str)
    }

    /// The AWS account, Google Cloud project or Azure subscription.
    pub fn account(&self) -> Option<&str> {
        self.values.get("account").map(String::as_str)
    }

    /// The first source of a value counts.
    fn offer(&mut self, name: &str, value: Option<&str>) {
        if let Some(value) = value.filter(|value| is_plain(value)) {
            self.values.entry(name.into()).or_insert(value.into());
        }
    }

    fn add_site(&mut self, leak: &Leak) {
        let zone = self.values.get("zone").cloned();
        self.offer("region", zone.as_deref().and_then(aws_region));
        let region = leak.site.region.as_deref();
        self.offer(
            "region",
            if self.cloud() == Cloud::Aws {
                region.and_then(aws_region)
            } else {
                region
            },
        );
        self.offer("account", leak.site.account.as_deref());
    }

    /// What tells a load balancer from another with the same address.
    fn add_origin(&mut self, left: &Outstanding) {
        let from = &left.leak.from;
        self.offer("namespace", from.namespace.as_deref());
        self.offer("object", Some(&from.name));
        self.offer("time", Some(&format!("{:.0}", left.time)));
        // As `DefaultLoadBalancerName` in kubernetes/cloud-provider has it.
        let balancer = format!("a{}", from.uid.replace('-', ""));
        self.offer("balancer", balancer.get(..32));
    }

    fn add_cluster(&mut self, left: &Outstanding, nodes: &[Node]) {
        let is_beside = self.lookup.beside_nodes || self.lookup.only_on_its_nodes;
        if let Some((region, account)) =
            eks_home(&left.cluster).filter(|_| self.cloud() == Cloud::Aws)
        {
            self.offer("region", Some(region));
            self.offer("account", Some(account).filter(|_| is_beside));
        }
        // A machine that was terminated a moment ago is its own witness.
        let own = Node::parse(&left.leak.id);
        for node in own
            .iter()
            .chain(nodes)
            .filter(|node| node.cloud == self.lookup.cloud)
        {
            let region = node
                .zone
                .and_then(aws_region)
                .filter(|region| is_plain(region));
            self.offer("region", region);
            if is_beside {
                self.offer("account", node.account);
                self.offer("group", node.group);
                self.witnesses.extend(
                    node.instance
                        .zip(region)
                        .map(|(id, region)| (id.into(), region.into())),
                );
            }
        }
    }

    pub(super) fn has_namesakes(&self) -> bool {
        self.lookup.has_namesakes
    }

    pub(super) fn questions(&self) -> &[Question] {
        &self.lookup.questions
    }

    pub(super) fn sight(&self) -> &[Question] {
        &self.lookup.sight
    }

    /// What a question cannot be asked without, if it was not recorded.
    pub(super) fn missing(&self) -> Option<&'static str> {
        match self.cloud() {
            Cloud::Aws => self.region().is_none().then_some("region"),
            Cloud::Google => self.account().is_none().then_some("project"),
            Cloud::Azure => self.account().is_none().then_some("subscription"),
        }
    }

    /// The program and its arguments. A value that is not known stands in capitals.
    fn words(&self, template: &str) -> Vec<String> {
        let (program, scope) = match self.cloud() {
            Cloud::Aws => ("aws", "--region {region}"),
            Cloud::Google => ("gcloud", "--project {account}"),
            Cloud::Azure => ("az", ""),
        };
        // The scope goes before the first flag, since the last may be left for xargs to give a value.
        let (command, flags) = template.split_at(template.find(" --").unwrap_or(template.len()));
        let mut words = Vec::new();
        let line = format!("{program} {command} {scope}{flags}");
        for mut word in shlex::split(&line).unwrap_or_default() {
            for (name, value) in &self.values {
                word = word.replace(&format!("{{{name}}}"), value);
            }
            words.push(
                word.replace("{region}", "REGION")
                    .replace("{account}", "ACCOUNT"),
            );
        }
        words
    }

    /// The question, with an answer in JSON.
    pub(super) fn asking(&self, question: &Question) -> Vec<String> {
        let flags = match self.cloud() {
            Cloud::Aws | Cloud::Azure => "--output json",
            Cloud::Google => "--format json --quiet",
        };
        self.words(&format!("{} {flags}", question.ask))
    }

    pub fn lookup_commands(&self) -> Vec<String> {
        self.questions()
            .iter()
            .map(|question| {
                if question.by_host {
                    self.picking_host(question)
                } else {
                    shell(self.words(&question.ask))
                }
            })
            .collect()
    }

    /// The identifier, which has passed its lookup's pattern.
    pub(super) fn id(&self) -> &str {
        self.values.get("id").map_or("", String::as_str)
    }

    /// Prints the name of the thing with this host name. A `--query` cannot compare without case.
    fn picking_host(&self, question: &Question) -> String {
        let rows = shell(self.words(&format!("{} --output text", question.ask)));
        let host = self.id().to_lowercase();
        format!("{rows} | awk 'tolower($1) == \"{host}\" {{print $2}}'")
    }

    pub fn delete_commands(&self) -> Vec<String> {
        if self.may_be_in_use || self.portion != Portion::Whole {
            return Vec::new();
        }
        let mut commands = Vec::new();
        for question in self.questions() {
            for line in question.delete.lines() {
                commands.push(self.deleting(question, line));
            }
        }
        commands
    }

    fn deleting(&self, question: &Question, line: &str) -> String {
        if question.by_host {
            let delete = shell(self.words(line));
            return format!("{} | xargs -r -n1 {delete}", self.picking_host(question));
        }
        let ends_in_flag = line
            .rsplit(' ')
            .next()
            .is_some_and(|last| last.starts_with("--"));
        let (ask, feed, delete) = match line.split(" | ").collect::<Vec<_>>()[..] {
            [ask, to_flags, delete] => (ask, format!("{to_flags} | xargs -r -L1"), delete),
            [ask, delete] => (ask, "xargs -r -n1".into(), delete),
            _ if ends_in_flag => (question.ask.as_str(), "xargs -r -n1".into(), line),
            _ => return shell(self.words(line)),
        };
        let as_lines = match self.cloud() {
            Cloud::Aws => "--output text",
            Cloud::Google => "--uri",
            Cloud::Azure => "--output tsv",
        };
        let ask = shell(self.words(&format!("{ask} {as_lines}")));
        format!("{ask} | {feed} {}", shell(self.words(delete)))
    }
}
