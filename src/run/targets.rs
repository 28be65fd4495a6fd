//! From what the user named to the targets in the cluster.

use super::driver::Driver;
use crate::cluster::Cluster;
use crate::diagnose::{Aim, Choice};
use crate::error::{Error, Result};
use crate::model::ApiType;
use crate::model::NamespacedName;
use crate::model::Object;
use crate::model::Resource;
use crate::model::resource::CRDS;
use crate::model::resource::CRON_JOBS;
use crate::model::resource::DAEMON_SETS;
use crate::model::resource::DEPLOYMENTS;
use crate::model::resource::NAMESPACES;
use crate::model::resource::STATEFUL_SETS;
use crate::model::{Discovery, Gap, LabelQuery, Target, is_system_namespace};
use crate::snapshot::Origin;
use crate::snapshot::View;

/// The types of workload that an operator can be.
static RUNNERS: [&Resource; 4] = [&DEPLOYMENTS, &STATEFUL_SETS, &DAEMON_SETS, &CRON_JOBS];

#[derive(Clone, Debug)]
pub enum Selection {
    Namespaces(Vec<String>),
    /// Each with its type as it was spelt.
    Objects {
        named: Vec<(String, String)>,
        namespace: Option<String>,
    },
    Release {
        name: String,
        namespace: Option<String>,
    },
    Cluster,
    Matching(LabelQuery),
    /// Every Terminating namespace.
    All,
}

#[derive(Default)]
pub struct Resolved {
    pub targets: Vec<Target>,
    /// The list of namespaces could not be read in full.
    pub gaps: Vec<Gap>,
    pub notes: Vec<String>,
}

impl Selection {
    pub fn choice(&self) -> Choice {
        match self {
            Self::Namespaces(_) | Self::Objects { .. } | Self::Release { .. } | Self::Cluster => Choice::Named,
            Self::Matching(query) => Choice::Matching(query.clone()),
            Self::All => Choice::All,
        }
    }

    /// The words that select the same again.
    pub fn arguments(&self, targets: &[Target]) -> Vec<String> {
        match self {
            Self::Matching(query) => vec!["-l".into(), query.as_str().into()],
            Self::All if targets.is_empty() || targets.len() > 3 => vec!["--all".into()],
            _ => targets.iter().flat_map(Target::arguments).collect(),
        }
    }

    pub async fn resolve(&self, driver: &mut Driver<'_, Cluster>, aim: Aim) -> Result<Resolved> {
        let mut resolved = Resolved::default();
        let usual = driver.api.map_or("default", |cluster| &cluster.default_namespace);
        let home = |given: &Option<String>| given.clone().unwrap_or_else(|| usual.into());
        match self {
            Self::Namespaces(names) => resolved.targets = names.iter().map(|name| Target::of_namespace(name)).collect(),
            Self::Objects { named, namespace } => {
                let target = |(spelling, name): &(String, String)| {
                    object(&driver.snapshot.discovery, spelling, name, &home(namespace))
                };
                resolved.targets = named.iter().map(target).collect::<Result<_>>()?;
            }
            Self::Release { name, namespace } => resolved
                .targets
                .push(Target::of_release(NamespacedName { namespace: home(namespace), name: name.clone() })),
            Self::Cluster => resolved.targets.push(Target::of_cluster(&driver.snapshot.cluster)),
            Self::Matching(_) | Self::All => {
                let teardown = aim == Aim::Teardown;
                let read = driver.read(|view| view.all(&NAMESPACES).at_least().to_vec()).await;
                let (namespaces, gaps) = read.map_err(|failure| driver.error(&failure))?;
                let chosen = namespaces.iter().filter(|namespace| {
                    let matches =
                        if let Self::Matching(query) = self { query.matches(&namespace.labels) } else { true };
                    matches && (teardown || namespace.is_deleting())
                });
                resolved.targets = chosen.map(|namespace| Target::from(&namespace.id)).collect();
                if matches!(self, Self::All) && driver.snapshot.origin == Origin::Dump {
                    resolved.targets.extend(driver.read(homeless).await.map_err(|failure| driver.error(&failure))?.0);
                }
                let which = if teardown { "namespace" } else { "Terminating namespace" };
                if resolved.targets.is_empty() && gaps.is_empty() {
                    resolved.notes.push(match self {
                        Self::Matching(query) => format!("No {which} matches {}.", query.as_str()),
                        _ => "No namespace is Terminating.".into(),
                    });
                }
                resolved.gaps = gaps;
            }
        }
        resolved.targets.sort();
        resolved.targets.dedup();
        if let Some(system) =
            resolved.targets.iter().find(|target| aim == Aim::Teardown && is_system_namespace(&target.name))
        {
            return Err(
                Error::usage(format!("{system} is a protected namespace, and is never torn down")).hint("leave it out")
            );
        }
        let is_operator = |target: &&Target| {
            target.is_cluster()
                || target.release().is_some()
                || target.resource == CRDS
                || (resolved.targets.len() == 1 && RUNNERS.contains(&&target.resource))
        };
        if aim == Aim::Empty
            && let Some(other) = resolved.targets.iter().find(|target| !is_operator(target))
        {
            return Err(Error::usage(format!("{other} cannot be emptied like this"))
                .hint("name one release, Deployment, StatefulSet, DaemonSet or CronJob, or any number of CRDs"));
        }
        Ok(resolved)
    }
}

/// The namespaces of what a dump holds as being deleted, where it lacks them. With none of those, and no Namespace at
/// all, its cluster-scoped objects that are being deleted.
fn homeless(view: &View) -> Vec<Target> {
    let all = view.discovery().types.iter().flat_map(|of| view.all(&of.resource).at_least());
    let held: Vec<&Object> = all.filter(|object| object.is_deleting()).collect();
    let homes = held
        .iter()
        .filter_map(|object| object.id.ns())
        .filter(|name| view.get(&NAMESPACES, None, name).found().is_none());
    let homes: Vec<Target> = homes.map(Target::of_namespace).collect();
    if homes.is_empty() && view.all(&NAMESPACES).at_least().is_empty() {
        held.iter().map(|object| Target::from(&object.id)).collect()
    } else {
        homes
    }
}

fn object(discovery: &Discovery, spelling: &str, name: &str, namespace: &str) -> Result<Target> {
    let of = type_called(discovery, spelling)?;
    Ok(Target {
        kind: of.kind.clone(),
        resource: of.resource.clone(),
        namespace: of.namespaced.then(|| namespace.into()),
        name: name.into(),
    })
}

/// As in kubectl, a built-in type wins over a custom one of the same name. Between two custom ones we do not guess.
pub(super) fn type_called<'d>(discovery: &'d Discovery, spelling: &str) -> Result<&'d ApiType> {
    let mut types: Vec<_> = discovery.stored().filter(|of| of.answers_to(spelling)).collect();
    if types.iter().any(|of| crate::model::resource::is_built_in(&of.resource.group)) {
        types.retain(|of| crate::model::resource::is_built_in(&of.resource.group));
    }
    match types[..] {
        [of] => Ok(of),
        [] => Err(Error::new(format!("there is no type \"{spelling}\", or its API is down"))
            .hint("`kubectl api-resources` lists the types")),
        _ => {
            let names: Vec<String> = types.iter().map(|of| of.resource.to_string()).collect();
            Err(Error::usage(format!("\"{spelling}\" names several types"))
                .hint(format!("write one of: {}", names.join(", "))))
        }
    }
}
