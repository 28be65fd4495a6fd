//! From what the user named to the targets in the cluster.

use std::collections::BTreeSet;

use super::driver::Driver;
use super::not_found::not_found_notes;
use crate::cluster::Cluster;
use crate::diagnose::{Choice, CommandKind, Context, Settings, live};
use crate::error::{Error, Result};
use crate::model::resource::{
    CRDS, CRON_JOBS, DAEMON_SETS, DEPLOYMENTS, NAMESPACES, STATEFUL_SETS, is_built_in,
};
use crate::model::{
    ApiType, Discovery, FailureKind, Gap, LabelQuery, NamespacedName, Object, Resource, Scope,
    Target, is_system_namespace,
};
use crate::snapshot::{Origin, View};

/// The types of workload that an operator can be.
static OPERATOR_WORKLOADS: [&Resource; 4] =
    [&DEPLOYMENTS, &STATEFUL_SETS, &DAEMON_SETS, &CRON_JOBS];

/// An object as the command line names it.
#[derive(Clone, Debug)]
pub struct ObjectArg {
    /// The type as it was typed, such as `pvc`.
    pub spelling: String,
    pub namespace: Option<String>,
    pub name: String,
}

impl ObjectArg {
    pub fn is_crd(&self) -> bool {
        let spelling = self.spelling.to_lowercase();
        matches!(
            spelling.split('.').next(),
            Some("crd" | "crds" | "customresourcedefinition" | "customresourcedefinitions")
        )
    }
}

/// What the command line asks for, before the cluster has been read.
#[derive(Clone, Debug)]
pub enum Selection {
    Namespaces(Vec<String>),
    Objects(Vec<ObjectArg>),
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

/// What a selection comes to in the cluster.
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
            Self::Inside(namespace) => Scope::Inside(namespace.clone()),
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
        let kind = settings.command_kind;
        let context_namespace = driver.api.and_then(|cluster| cluster.namespace.clone());
        let (found, gaps) = driver
            .diagnose(settings, |cx| self.find(&cx, context_namespace.as_deref()))
            .await?;
        let mut resolved = found?;
        resolved.gaps = gaps;
        if resolved.targets.is_empty() && resolved.gaps.is_empty() {
            resolved.notes.extend(self.no_targets_note(kind));
        }
        match self {
            Self::Cluster => resolved
                .targets
                .push(Target::of_cluster(&driver.snapshot.cluster)),
            Self::Namespaces(_) | Self::Objects(_) | Self::Inside(_) | Self::Saved(..)
                if kind != CommandKind::Empty =>
            {
                resolved
                    .notes
                    .extend(not_found_notes(&resolved.targets, driver).await?)
            }
            _ => {}
        }
        resolved.targets.sort();
        resolved.targets.dedup();
        match kind {
            CommandKind::Teardown => check_teardown_targets(&resolved.targets)?,
            CommandKind::Empty => check_empty_targets(&resolved.targets)?,
            _ => {}
        }
        Ok(resolved)
    }

    fn no_targets_note(&self, kind: CommandKind) -> Option<String> {
        let which = if kind == CommandKind::Teardown {
            "namespace"
        } else {
            "Terminating namespace"
        };
        Some(match self {
            Self::Matching(query) => format!("No {which} matches {}.", query.as_str()),
            Self::All => "No namespace is Terminating. With -A, other stuck objects such as CRDs are looked for too.".into(),
            Self::Everywhere => {
                "No namespace is Terminating, and nothing else has been deleting for longer than --grace.".into()
            }
            Self::Saved(..) => "The plan has no targets.".into(),
            Self::Inside(namespace) => format!("Nothing is being deleted in namespace {namespace}."),
            Self::Namespaces(_) | Self::Objects(_) | Self::Release { .. } | Self::Cluster => return None,
        })
    }

    /// `context_namespace` is the default namespace of the kubeconfig's context.
    fn find(&self, cx: &Context, context_namespace: Option<&str>) -> Result<Resolved> {
        let view = cx.view;
        let default_namespace = context_namespace.unwrap_or("default");
        let mut resolved = Resolved::default();
        match self {
            Self::Namespaces(names) => {
                if cx.settings.command_kind != CommandKind::Teardown {
                    check_no_object_is_meant(view, names, default_namespace)?;
                }
                for name in BTreeSet::from_iter(names) {
                    resolved.add_namespace(cx, name);
                }
            }
            Self::Inside(namespace) if is_active(view, namespace) => {
                resolved.targets = live::deleting_in(cx, namespace, false)
            }
            Self::Inside(namespace) => resolved.add_namespace(cx, namespace),
            Self::Objects(objects) => {
                for arg in objects {
                    let namespace = arg.namespace.as_deref().unwrap_or(default_namespace);
                    let target = object(view.discovery(), &arg.spelling, &arg.name, namespace)?;
                    resolved.targets.push(target);
                }
            }
            Self::Release { name, namespace } => {
                resolved.targets.push(Target::of_release(NamespacedName {
                    namespace: namespace.as_deref().unwrap_or(default_namespace).to_owned(),
                    name: name.clone(),
                }))
            }
            Self::Saved(targets, _) => resolved.targets.clone_from(targets),
            Self::Cluster => {}
            Self::Matching(_) | Self::All | Self::Everywhere => {
                resolved = self.find_by_listing(cx, context_namespace)
            }
        }
        Ok(resolved)
    }

    /// For the selections that name nothing, and so have to list the namespaces.
    fn find_by_listing(&self, cx: &Context, context_namespace: Option<&str>) -> Resolved {
        let (view, kind) = (cx.view, cx.settings.command_kind);
        let namespaces = view.all(&NAMESPACES);
        let is_forbidden = namespaces
            .gap()
            .is_some_and(|gap| gap.why == FailureKind::Forbidden);
        let mut resolved = Resolved::default();
        for namespace in namespaces.allow_partial() {
            let matches = match self {
                Self::Matching(query) => query.matches(&namespace.labels),
                _ => true,
            };
            if matches && (kind == CommandKind::Teardown || namespace.is_deleting()) {
                resolved.targets.push(Target::from(&namespace.id));
            }
        }
        match (self, context_namespace) {
            (Self::Everywhere, _) => resolved.targets.extend(live::overdue(cx)),
            (Self::All, _) if view.origin() == Origin::Dump => resolved
                .targets
                .extend(view.ignoring_gaps(|| implied_by_dump(view))),
            (Self::All, Some(own)) if is_forbidden && kind == CommandKind::Scan => {
                resolved.notes.push(format!(
                            "You may not list namespaces, so only your context's namespace, {own}, was scanned."
                        ));
                resolved.add_namespace(cx, own);
            }
            _ => {}
        }
        resolved
    }
}

impl Resolved {
    fn add_namespace(&mut self, cx: &Context, name: &str) {
        self.targets.push(Target::of_namespace(name));
        if !cx.settings.command_kind.writes() && is_active(cx.view, name) {
            self.inside.extend(live::deleting_in(cx, name, true));
        }
    }
}

fn is_active(view: &View, name: &str) -> bool {
    view.ignoring_gaps(|| view.get(&NAMESPACES, None, name))
        .found()
        .is_some_and(|namespace| !namespace.is_deleting())
}

fn check_teardown_targets(targets: &[Target]) -> Result<()> {
    if let Some(system) = targets
        .iter()
        .find(|target| is_system_namespace(&target.name))
    {
        return Err(Error::usage(format!(
            "{system} is a protected namespace, and is never torn down"
        ))
        .hint("leave it out"));
    }
    Ok(())
}

fn check_empty_targets(targets: &[Target]) -> Result<()> {
    for target in targets {
        let is_only_workload = targets.len() == 1 && OPERATOR_WORKLOADS.contains(&&target.resource);
        let can_be_emptied = target.is_cluster()
            || target.release().is_some()
            || target.resource == CRDS
            || is_only_workload;
        if !can_be_emptied {
            return Err(Error::usage(format!("{target} cannot be emptied like this"))
                .hint("name one release, Deployment, StatefulSet, DaemonSet or CronJob, or any number of CRDs"));
        }
    }
    Ok(())
}

fn check_no_object_is_meant(view: &View, names: &[String], namespace: &str) -> Result<()> {
    if let Some(meant) = view.ignoring_gaps(|| meant_object(view, names, namespace)) {
        return Err(Error::usage(format!(
            "without -n, these are taken for namespaces, but {meant} is being deleted"
        ))
        .hint(format!("name it as {}", meant.full_name())));
    }
    Ok(())
}

/// The namespaces of what a dump holds as being deleted, where it lacks them. With none of those, and no Namespace at
/// all, its cluster-scoped objects that are being deleted.
fn implied_by_dump(view: &View) -> Vec<Target> {
    let all = view
        .discovery()
        .types
        .iter()
        .flat_map(|of| view.all(&of.resource).allow_partial());
    let held: Vec<&Object> = all.filter(|object| object.is_deleting()).collect();
    let namespaces = held
        .iter()
        .filter_map(|object| object.id.ns())
        .filter(|name| view.get(&NAMESPACES, None, name).found().is_none());
    let namespaces: Vec<Target> = namespaces.map(Target::of_namespace).collect();
    if namespaces.is_empty() && view.all(&NAMESPACES).allow_partial().is_empty() {
        held.iter().map(|object| Target::from(&object.id)).collect()
    } else {
        namespaces
    }
}

/// `TYPE NAME` with no `-n` names two namespaces. That is a slip if the first does not exist and such an object is stuck.
fn meant_object(view: &View, args: &[String], namespace: &str) -> Option<Target> {
    let [spelling, name, ..] = args else {
        return None;
    };
    let target = object(view.discovery(), spelling, name, namespace)
        .ok()
        .filter(|target| !target.is_namespace())?;
    if !view.get(&NAMESPACES, None, spelling).is_absent() {
        return None;
    }
    let found = view
        .get(&target.resource, target.namespace.as_deref(), name)
        .found()?;
    found.is_deleting().then_some(target)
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
    if types.iter().any(|of| is_built_in(&of.resource.group)) {
        types.retain(|of| is_built_in(&of.resource.group));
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
