//! From what the user named to the targets in the cluster.

use std::collections::BTreeSet;

use super::driver::Driver;
use super::not_found::not_found_notes;
use crate::cluster::Cluster;
use crate::diagnose::{Choice, CommandKind, Context, Settings, live};
use crate::error::{Error, Result};
use crate::model::resource::{
    CRDS, CRON_JOBS, DAEMON_SETS, DEPLOYMENTS, NAMESPACES, STATEFUL_SETS,
};
use crate::model::{
    ApiType, Discovery, FailureKind, Gap, LabelQuery, NamespacedName, Object, Resource, Scope,
    Target, is_system_namespace,
};
use crate::snapshot::{Origin, View};

/// The types of workload that an operator can be.
static RUNNERS: [&Resource; 4] = [&DEPLOYMENTS, &STATEFUL_SETS, &DAEMON_SETS, &CRON_JOBS];

/// An object as the command line names it.
#[derive(Clone, Debug)]
pub struct Named {
    pub spelling: String,
    pub namespace: Option<String>,
    pub name: String,
}

impl Named {
    pub fn is_crd(&self) -> bool {
        let spelling = self.spelling.to_lowercase();
        matches!(
            spelling.split('.').next(),
            Some("crd" | "crds" | "customresourcedefinition" | "customresourcedefinitions")
        )
    }
}

#[derive(Clone, Debug)]
pub enum Selection {
    Namespaces(Vec<String>),
    Objects(Vec<Named>),
    /// This namespace if it is not Active, and otherwise what is being deleted in it.
    Inside(String),
    Release {
        name: String,
        namespace: Option<String>,
    },
    Cluster,
    /// The targets of a saved plan, and how they had been chosen.
    Saved(Vec<Target>, Choice),
    Matching(LabelQuery),
    /// Every Terminating namespace.
    All,
    /// Those, and every object that is stuck outside them.
    Everywhere,
}

#[derive(Default)]
pub struct Resolved {
    pub targets: Vec<Target>,
    /// For a command that only reads: what is stuck in those of the named namespaces that are Active.
    pub inside: Vec<Target>,
    /// What could hide more targets.
    pub gaps: Vec<Gap>,
    pub notes: Vec<String>,
}

impl Selection {
    pub fn choice(&self) -> Choice {
        match self {
            Self::Namespaces(_)
            | Self::Objects(_)
            | Self::Inside(_)
            | Self::Release { .. }
            | Self::Cluster => Choice::Named,
            Self::Saved(_, choice) => choice.clone(),
            Self::Matching(query) => Choice::Matching(query.clone()),
            Self::All | Self::Everywhere => Choice::All,
        }
    }

    /// What selects the same again.
    pub fn scope(&self, targets: &[Target]) -> Scope {
        match self {
            Self::Matching(query) | Self::Saved(_, Choice::Matching(query)) => {
                Scope::Labelled(query.as_str().into())
            }
            Self::All if targets.is_empty() || targets.len() > 3 => Scope::Terminating,
            Self::Everywhere => Scope::Everywhere,
            Self::Inside(home) => Scope::Inside(home.clone()),
            _ => Scope::Named(targets.to_vec()),
        }
    }

    /// What selects its namespaces and no others, where that is not their names.
    pub fn namespace_scope(&self) -> Option<Scope> {
        match self {
            Self::Matching(query) => Some(Scope::Labelled(query.as_str().into())),
            Self::All | Self::Everywhere => Some(Scope::Terminating),
            _ => None,
        }
    }

    pub async fn resolve(
        &self,
        driver: &mut Driver<'_, Cluster>,
        settings: &Settings<'_>,
    ) -> Result<Resolved> {
        let (aim, usual) = (
            settings.aim,
            driver.api.and_then(|cluster| cluster.namespace.clone()),
        );
        let (mut resolved, gaps) = driver
            .look(settings, |cx| self.find(&cx, usual.as_deref()))
            .await
            .and_then(|(found, gaps)| Ok((found?, gaps)))?;
        resolved.gaps = gaps;
        if resolved.targets.is_empty() && resolved.gaps.is_empty() {
            resolved.notes.extend(self.nothing(aim));
        }
        match self {
            Self::Cluster => resolved
                .targets
                .push(Target::of_cluster(&driver.snapshot.cluster)),
            Self::Namespaces(_) | Self::Objects(_) | Self::Inside(_) | Self::Saved(..)
                if aim != CommandKind::Empty =>
            {
                resolved
                    .notes
                    .extend(not_found_notes(&resolved.targets, driver).await?)
            }
            _ => {}
        }
        resolved.targets.sort();
        resolved.targets.dedup();
        if let Some(system) = resolved
            .targets
            .iter()
            .find(|target| aim == CommandKind::Teardown && is_system_namespace(&target.name))
        {
            return Err(Error::usage(format!(
                "{system} is a protected namespace, and is never torn down"
            ))
            .hint("leave it out"));
        }
        let is_operator = |target: &&Target| {
            target.is_cluster()
                || target.release().is_some()
                || target.resource == CRDS
                || (resolved.targets.len() == 1 && RUNNERS.contains(&&target.resource))
        };
        if aim == CommandKind::Empty
            && let Some(other) = resolved.targets.iter().find(|target| !is_operator(target))
        {
            return Err(Error::usage(format!("{other} cannot be emptied like this"))
                .hint("name one release, Deployment, StatefulSet, DaemonSet or CronJob, or any number of CRDs"));
        }
        Ok(resolved)
    }

    fn nothing(&self, aim: CommandKind) -> Option<String> {
        let which = if aim == CommandKind::Teardown {
            "namespace"
        } else {
            "Terminating namespace"
        };
        Some(match self {
            Self::Matching(query) => format!("No {which} matches {}.", query.as_str()),
            Self::All => "No namespace is Terminating.".into(),
            Self::Everywhere => {
                "No namespace is Terminating, and nothing else has been deleting for longer than --grace.".into()
            }
            Self::Saved(..) => "The plan has no targets.".into(),
            Self::Inside(home) => format!("Nothing is being deleted in namespace {home}."),
            Self::Namespaces(_) | Self::Objects(_) | Self::Release { .. } | Self::Cluster => return None,
        })
    }

    /// `usual` is the namespace of the context.
    fn find(&self, cx: &Context, usual: Option<&str>) -> Result<Resolved> {
        let (view, aim) = (cx.view, cx.settings.aim);
        let home =
            |given: &Option<String>| given.as_deref().or(usual).unwrap_or("default").to_owned();
        let is_active = |name: &str| {
            view.ignoring_gaps(|| view.get(&NAMESPACES, None, name))
                .found()
                .is_some_and(|namespace| !namespace.is_deleting())
        };
        let mut resolved = Resolved::default();
        let mut named = Vec::new();
        match self {
            Self::Namespaces(names) => {
                if aim != CommandKind::Teardown
                    && let Some(meant) =
                        view.ignoring_gaps(|| meant_object(view, names, &home(&None)))
                {
                    return Err(Error::usage(format!(
                        "without -n, these are taken for namespaces, but {meant} is being deleted"
                    ))
                    .hint(format!("name it as {}", meant.full_name())));
                }
                named.extend(names.iter().map(String::as_str));
            }
            Self::Inside(home) if is_active(home) => {
                resolved.targets = live::deleting_in(cx, home, false)
            }
            Self::Inside(home) => named.push(home),
            Self::Objects(objects) => {
                let target = |named: &Named| {
                    object(
                        view.discovery(),
                        &named.spelling,
                        &named.name,
                        &home(&named.namespace),
                    )
                };
                resolved.targets = objects.iter().map(target).collect::<Result<_>>()?;
            }
            Self::Release { name, namespace } => {
                resolved.targets.push(Target::of_release(NamespacedName {
                    namespace: home(namespace),
                    name: name.clone(),
                }))
            }
            Self::Saved(targets, _) => resolved.targets.clone_from(targets),
            Self::Cluster => {}
            Self::Matching(_) | Self::All | Self::Everywhere => {
                let namespaces = view.all(&NAMESPACES);
                let is_barred = namespaces
                    .gap()
                    .is_some_and(|gap| gap.why == FailureKind::Forbidden);
                let is_chosen = |namespace: &&Object| {
                    let matches = if let Self::Matching(query) = self {
                        query.matches(&namespace.labels)
                    } else {
                        true
                    };
                    matches && (aim == CommandKind::Teardown || namespace.is_deleting())
                };
                resolved.targets = namespaces
                    .allow_partial()
                    .iter()
                    .filter(is_chosen)
                    .map(|namespace| Target::from(&namespace.id))
                    .collect();
                match (self, usual) {
                    (Self::Everywhere, _) => resolved.targets.extend(live::overdue(cx)),
                    (Self::All, _) if view.origin() == Origin::Dump => resolved
                        .targets
                        .extend(view.ignoring_gaps(|| homeless(view))),
                    (Self::All, Some(own)) if is_barred && aim == CommandKind::Scan => {
                        resolved.notes.push(format!(
                            "You may not list namespaces, so only your context's namespace, {own}, was scanned."
                        ));
                        named.push(own);
                    }
                    _ => {}
                }
            }
        }
        for name in BTreeSet::from_iter(named) {
            resolved.targets.push(Target::of_namespace(name));
            if !aim.writes() && is_active(name) {
                resolved.inside.extend(live::deleting_in(cx, name, true));
            }
        }
        Ok(resolved)
    }
}

/// The namespaces of what a dump holds as being deleted, where it lacks them. With none of those, and no Namespace at
/// all, its cluster-scoped objects that are being deleted.
fn homeless(view: &View) -> Vec<Target> {
    let all = view
        .discovery()
        .types
        .iter()
        .flat_map(|of| view.all(&of.resource).allow_partial());
    let held: Vec<&Object> = all.filter(|object| object.is_deleting()).collect();
    let homes = held
        .iter()
        .filter_map(|object| object.id.ns())
        .filter(|name| view.get(&NAMESPACES, None, name).found().is_none());
    let homes: Vec<Target> = homes.map(Target::of_namespace).collect();
    if homes.is_empty() && view.all(&NAMESPACES).allow_partial().is_empty() {
        held.iter().map(|object| Target::from(&object.id)).collect()
    } else {
        homes
    }
}

/// `TYPE NAME` with no `-n` names two namespaces. That is a slip if the first does not exist and such an object is stuck.
fn meant_object(view: &View, words: &[String], home: &str) -> Option<Target> {
    let [spelling, name, ..] = words else {
        return None;
    };
    let target = object(view.discovery(), spelling, name, home)
        .ok()
        .filter(|target| !target.is_namespace())?;
    let is_stuck = || {
        view.get(&target.resource, target.namespace.as_deref(), name)
            .found()
            .is_some_and(Object::is_deleting)
    };
    (view.get(&NAMESPACES, None, spelling).is_absent() && is_stuck()).then_some(target)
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
    let mut types: Vec<_> = discovery
        .stored()
        .filter(|of| of.answers_to(spelling))
        .collect();
    if types
        .iter()
        .any(|of| crate::model::resource::is_built_in(&of.resource.group))
    {
        types.retain(|of| crate::model::resource::is_built_in(&of.resource.group));
    }
    match types[..] {
        [of] => Ok(of),
        [] => Err(Error::new(format!(
            "there is no type \"{spelling}\", or its API is down"
        ))
        .hint("`kubectl api-resources` lists the types")),
        _ => {
            let names: Vec<String> = types.iter().map(|of| of.resource.to_string()).collect();
            Err(Error::usage(format!("\"{spelling}\" names several types"))
                .hint(format!("write one of: {}", names.join(", "))))
        }
    }
}
