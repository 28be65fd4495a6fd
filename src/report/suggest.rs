//! Commands to suggest. They reach the same cluster as this run did, and never carry a token.

use std::collections::{BTreeMap, BTreeSet};

use super::FindingReport;
use crate::model::resource::SECRETS;
use crate::model::text::shell;
use crate::model::{AND, Allowance, Finding, Target};
use crate::plan::{Plan, Step};

/// A cause that holds more namespaces than this is dealt with by `--all`.
const MOST_NAMED: usize = 5;

/// The commands that take the flags which change a verdict.
const JUDGING_COMMANDS: [&str; 7] = ["scan", "explain", "fix", "teardown", "empty", "audit", "snapshot"];

/// A flag with its value. One that looks like a flag itself has to be joined to its name.
pub fn flag(name: &str, value: &str) -> Vec<String> {
    if value.starts_with('-') { vec![format!("{name}={value}")] } else { vec![name.into(), value.into()] }
}

/// How this run was started.
#[derive(Clone, Debug, Default)]
pub struct Invocation {
    /// `unwedge`, or `kubectl unwedge`.
    pub program: Vec<String>,
    /// Flags with their values, as kubectl spells them.
    pub connection: Vec<(&'static str, Option<String>)>,
    /// Flags that change a verdict.
    pub judging: Vec<String>,
}

impl Invocation {
    /// Completes a command for unwedge, kubectl or helm.
    pub fn command<T: AsRef<str>>(&self, words: &[T]) -> String {
        let commands = words.split(|word| word.as_ref() == AND).map(|words| self.single(words));
        commands.collect::<Vec<_>>().join(" && ")
    }

    fn single<T: AsRef<str>>(&self, words: &[T]) -> String {
        let mut words: Vec<String> = words.iter().map(|word| word.as_ref().into()).collect();
        let ours = words.first().is_some_and(|program| program == "unwedge");
        let helm = !ours && words.first().is_some_and(|program| program != "kubectl");
        for (name, value) in &self.connection {
            let name = match *name {
                "--context" if helm => "--kube-context",
                "--server" if helm => "--kube-apiserver",
                "--as" if helm => "--kube-as-user",
                "--as-group" if helm => "--kube-as-group",
                "--certificate-authority" if helm => "--kube-ca-file",
                "--tls-server-name" if helm => "--kube-tls-server-name",
                "--insecure-skip-tls-verify" if helm => "--kube-insecure-skip-tls-verify",
                // helm has no such flag, and stops at it. Without it, the command would reach the context's cluster.
                "--cluster" if helm => name,
                other if ours || other == "--kubeconfig" || (!helm && other != "--in-cluster") => other,
                _ => continue,
            };
            words.extend(value.as_ref().map_or_else(|| vec![name.into()], |value| flag(name, value)));
        }
        if ours {
            if words.get(1).is_some_and(|verb| JUDGING_COMMANDS.contains(&verb.as_str())) {
                words.extend(self.judging.clone());
            }
            words.splice(..1, self.program.clone());
        }
        shell(words)
    }

    /// The allowances that the plan lacks, and that neither waiting nor mending will make unnecessary.
    pub fn wanted(plan: &Plan) -> BTreeSet<Allowance> {
        plan.all_steps().flat_map(Step::wanted).chain(&plan.accepting).copied().collect()
    }

    /// The gentlest allowances with which any target gets further. `None` if none has a repair.
    pub fn gentlest(plan: &Plan) -> Option<BTreeSet<Allowance>> {
        let mut wanted: BTreeMap<&Target, BTreeSet<Allowance>> = BTreeMap::new();
        let repairs =
            plan.steps.iter().filter(|step| step.tests.is_empty() && (step.is_due() || !step.wanted().is_empty()));
        for step in repairs {
            step.remedy.serves.iter().for_each(|target| wanted.entry(target).or_default().extend(step.wanted()));
        }
        for (step, target) in
            plan.foreseen.iter().flat_map(|step| step.remedy.serves.iter().map(move |target| (step, target)))
        {
            wanted.entry(target).and_modify(|wanted| wanted.extend(step.wanted()));
        }
        wanted.into_values().min_by_key(|wanted| (wanted.last().copied(), wanted.len()))
    }

    /// Puts findings into words, each with its command.
    pub fn findings(&self, findings: &[Finding], plan: &Plan) -> Vec<FindingReport> {
        let by_id: BTreeMap<&String, &Finding> = findings.iter().map(|finding| (&finding.id, finding)).collect();
        let secretive =
            plan.all_steps().filter(|step| step.loses_a_secret()).flat_map(|step| &step.remedy.serves).collect();
        let command =
            |finding| suggestion(finding, &needs(finding, &by_id, plan), &secretive).map(|words| self.command(&words));
        findings.iter().map(|finding| FindingReport::new(finding, command(finding))).collect()
    }
}

/// What the repair of a finding lacks, and the repairs of those that it waits for.
fn needs(finding: &Finding, by_id: &BTreeMap<&String, &Finding>, plan: &Plan) -> BTreeSet<Allowance> {
    let (mut seen, mut queue) = (BTreeSet::from([&finding.id]), vec![finding]);
    while let Some(next) = queue.pop() {
        queue.extend(next.waits_on.iter().filter(|id| seen.insert(*id)).filter_map(|id| by_id.get(id).copied()));
    }
    seen.into_iter().filter_map(|id| plan.wanted.get(id)).flatten().copied().collect()
}

/// A finding's own suggestion, or else `fix` for what it holds. Repairing the `secretive` targets ends a Secret.
fn suggestion(finding: &Finding, allow: &BTreeSet<Allowance>, secretive: &BTreeSet<&Target>) -> Option<Vec<String>> {
    if !finding.suggestion.is_empty() {
        let loses_secret =
            finding.object.is(&SECRETS) && finding.suggestion.starts_with(&["unwedge".into(), "fix".into()]);
        return Some(
            finding.suggestion.iter().cloned().chain(loses_secret.then(|| "--backup-secrets".into())).collect(),
        );
    }
    let Some(first) = finding.blocks.first() else {
        let describe = [vec!["kubectl".into(), "describe".into()], Target::from(&finding.object).arguments()];
        return (!finding.forecast).then(|| describe.concat());
    };
    let together = |target: &&Target| *target == first || (target.is_namespace() && first.is_namespace());
    let targets: Vec<&Target> = finding.blocks.iter().filter(together).collect();
    let mut words = vec!["unwedge".into(), "fix".into()];
    if targets.len() > MOST_NAMED {
        words.push("--all".into());
    } else {
        words.extend(targets.iter().flat_map(|target| target.arguments()));
    }

    if !allow.is_empty() {
        words.extend(["--allow".into(), Allowance::list(allow)]);
    }
    if targets.iter().any(|target| secretive.contains(target)) {
        words.push("--backup-secrets".into());
    }
    Some(words)
}
