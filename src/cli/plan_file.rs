//! The file that `--plan-out` writes and `apply` reads.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::args::saved::Flags;
use super::args::values::duration;
use super::destination::{self, Readers};
use crate::catalog::CatalogFile;
use crate::error::{Error, Result};
use crate::input::Source;
use crate::model::{ClusterId, Impact, Managed, Resource, Target, TargetStatus};
use crate::plan::{Coverage, Doomed, Permit, Plan, Review, Step, Subject, Witnessed, is_implied};
use crate::report::{group_by, words, yaml};

pub const SCHEMA: &str = "unwedge-plan/v1";
const PREFACE: &str = "\
# `unwedge apply` diagnoses anew, and makes only the writes below that are still right.
# To withhold a write, delete its object here.
";

/// The command that a plan was made by.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Verb {
    Fix,
    Teardown,
    Empty,
}

/// A target with its uid, so that `apply` does not take a namesake for it.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pinned {
    kind: String,
    resource: Resource,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    namespace: Option<String>,
    name: String,
    /// Empty for one that did not exist, or has none.
    uid: String,
}

impl Pinned {
    pub fn of(status: &TargetStatus) -> Self {
        let Target {
            kind,
            resource,
            namespace,
            name,
        } = status.target.clone();
        Self {
            kind,
            resource,
            namespace,
            name,
            uid: status.uid.clone().unwrap_or_default(),
        }
    }

    pub fn target(&self) -> Target {
        Target {
            kind: self.kind.clone(),
            resource: self.resource.clone(),
            namespace: self.namespace.clone(),
            name: self.name.clone(),
        }
    }
}

/// A saved plan. docs/formats.md describes its fields.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PlanFile {
    pub schema: String,
    pub command: Verb,
    pub made: Timestamp,
    pub cluster: ClusterId,
    pub flags: Flags,
    pub targets: Vec<Pinned>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub destroys: Vec<Doomed>,
    /// The Secrets and claims that the steps end. 0.2.0 wrote none, and listed only what `empty` destroys.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ends: Option<Vec<Witnessed>>,
    pub steps: Vec<Permit>,
    /// The user's catalog files that were in use.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub catalogs: Vec<CatalogFile>,
    /// The last field, so that a file which was cut short is noticed.
    pub complete: bool,
}

fn permitted(plan: &Plan) -> impl Iterator<Item = &Step> {
    plan.all_steps()
        .filter(|step| !step.is_refused() && !is_implied(step))
}

pub fn destroys(plan: &Plan) -> Vec<Doomed> {
    Impact::destroyed_by(permitted(plan).flat_map(|step| &step.remedy.impacts))
        .into_iter()
        .map(Doomed::of)
        .collect()
}

pub fn ends(plan: &Plan) -> Vec<Witnessed> {
    let impacts = Impact::distinct(permitted(plan).flat_map(|step| &step.remedy.impacts));
    let ended: BTreeSet<Witnessed> = impacts
        .flat_map(|impact| &impact.ends)
        .map(|ended| Witnessed::of(&ended.object))
        .collect();
    ended.into_iter().collect()
}

/// The permitted steps of a plan. Those that differ only in their object share a permit.
pub fn permits(plan: &Plan) -> Vec<Permit> {
    let groups = group_by(permitted(plan), |step| {
        (
            words::likeness(&step.remedy.action),
            &step.needs,
            first_reason(step),
        )
    });
    groups.iter().filter_map(|steps| permit(steps)).collect()
}

fn permit(steps: &[&Step]) -> Option<Permit> {
    let first = steps.first()?;
    Some(Permit {
        why: first_reason(first),
        objects: steps.iter().map(|step| Subject::of(step)).collect(),
        ..Permit::like(first)
    })
}

fn first_reason(step: &Step) -> String {
    words::reasons(&step.reason)
        .into_iter()
        .next()
        .unwrap_or_default()
}

/// Checks the file before its fields are decoded, so that one of another kind or release gets a fitting error.
fn check_is_one_whole_plan(source: &Source) -> Result<()> {
    let documents: Vec<serde_json::Value> = source.documents()?;
    match documents
        .iter()
        .map(|document| document["schema"].as_str())
        .collect::<Vec<_>>()[..]
    {
        [Some(SCHEMA)] => {}
        [Some(other)] if other.starts_with("unwedge-plan/") => {
            return Err(source
                .error(format!("{other} is from a newer release"))
                .hint("upgrade unwedge"));
        }
        [Some(SCHEMA), _, ..] => {
            return Err(source
                .error("it holds more than one plan")
                .hint("apply them one by one"));
        }
        _ => return Err(source.error("this is not a saved plan")),
    }
    if !documents
        .iter()
        .all(|document| document["complete"] == true)
    {
        return Err(source.error("it does not end in `complete: true`, so was cut short"));
    }
    Ok(())
}

fn describe(cluster: &ClusterId) -> String {
    format!(
        "{cluster}, uid {}",
        cluster.uid.as_deref().unwrap_or("unreadable")
    )
}

impl PlanFile {
    pub fn read(path: &Path) -> Result<Self> {
        let source = Source::read(path)?;
        Self::parse(&source).map_err(|error| {
            if error.hint.is_some() {
                error
            } else {
                error.hint("make one with --dry-run --plan-out FILE")
            }
        })
    }

    fn parse(source: &Source) -> Result<Self> {
        check_is_one_whole_plan(source)?;
        let plan: Self = source
            .documents()?
            .pop()
            .ok_or_else(|| source.error("this is not a saved plan"))?;
        for text in [&plan.flags.grace].into_iter().chain(&plan.flags.timeout) {
            duration(text).map_err(|why| {
                source.error(format!("cannot read the duration \"{text}\": {why}"))
            })?;
        }
        for pinned in &plan.targets {
            let target = pinned.target();
            let has_no_name = matches!(&*pinned.name, "" | "." | "..");
            if has_no_name || (plan.command == Verb::Teardown && !target.is_namespace()) {
                return Err(source.error(format!("\"{target}\" cannot be a target")));
            }
        }
        Ok(plan)
    }

    pub fn write(&self, path: &Path) -> Result<()> {
        let text = yaml(self)
            .map_err(|error| error.hint("no plan was saved; check the names of the files given"))?;
        destination::save(path, &format!("{PREFACE}{text}"), Readers::Owner)
    }

    pub fn coverage(&self) -> Coverage {
        let dated = Review::Dated {
            made: self.made,
            owns_contents: self.command != Verb::Empty,
        };
        Coverage::of(
            &self.steps,
            &self.destroys,
            self.ends.as_deref().map_or(dated, Review::listing),
        )
    }

    /// An operator's plan from before `--provisioned` has made that choice by listing what it destroys.
    pub fn provisioned(&self) -> Option<Managed> {
        let is_operators = self.command == Verb::Empty
            && !self
                .targets
                .iter()
                .any(|pinned| pinned.target().is_cluster());
        let is_implied = is_operators && self.ends.is_none() && self.flags.managed.is_none();
        self.flags
            .provisioned
            .or(is_implied.then_some(Managed::Delete))
    }

    pub fn uids(&self) -> BTreeMap<Target, String> {
        self.targets
            .iter()
            .map(|pinned| (pinned.target(), pinned.uid.clone()))
            .collect()
    }

    /// Where the uid of `kube-system` could not be read, the server's address has to do.
    pub fn check(&self, cluster: &ClusterId) -> Result<()> {
        let is_same = match &self.cluster.uid {
            Some(_) => self.cluster.uid == cluster.uid,
            None => {
                self.cluster.server == cluster.server
                    && !self
                        .targets
                        .iter()
                        .any(|pinned| pinned.target().is_cluster())
            }
        };
        if is_same {
            return Ok(());
        }
        Err(Error::new(format!(
            "the plan is for another cluster ({}) than this one ({})",
            describe(&self.cluster),
            describe(cluster)
        ))
        .hint("check --context"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SAMPLE: &str = include_str!("../../tests/samples/plan-v1.yaml");

    fn fault(text: &str) -> String {
        PlanFile::parse(&Source::built_in("plan", text))
            .unwrap_err()
            .message
    }

    #[test]
    fn the_samples_open_whole() {
        for sample in [
            SAMPLE,
            include_str!("../../tests/samples/plan-v1-teardown.yaml"),
            include_str!("../../tests/samples/plan-v1-catalogs.yaml"),
            include_str!("../../tests/samples/release-0.2.0/stored/plan.yaml"),
        ] {
            let plan = PlanFile::parse(&Source::built_in("plan", sample)).unwrap();
            assert_eq!(format!("{PREFACE}{}", yaml(&plan).unwrap()), sample);
        }
    }

    #[test]
    fn a_step_whose_last_object_was_struck_out_withholds_it() {
        let (head, _) = SAMPLE.split_once("  - object: Service edge/front").unwrap();
        let plan =
            PlanFile::parse(&Source::built_in("plan", &format!("{head}complete: true"))).unwrap();
        assert!(plan.steps.last().unwrap().objects.is_empty());
    }

    #[test]
    fn a_file_that_is_not_wholly_understood_is_refused() {
        assert!(fault(&SAMPLE.replace("plan/v1", "plan/v2")).contains("newer release"));
        assert!(fault(&SAMPLE.replace("needs:", "neds:")).contains("neds"));
        assert!(fault(&SAMPLE.replace("grace: 0s", "grace: soon")).contains("soon"));
        assert!(fault(&format!("{SAMPLE}---\n{SAMPLE}")).contains("more than one"));
        assert!(fault("kind: List").contains("not a saved plan"));
        for (end, _) in SAMPLE.trim_end().match_indices('\n') {
            fault(&SAMPLE[..end]);
        }
    }
}
