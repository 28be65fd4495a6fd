//! One sentence for each piece of evidence.

use crate::model::text::{count, some_of};
use crate::model::{ControllerState, Dismissal, Evidence, Link, ObjectRef, Readiness, Speaker};

/// Objects of one namespace, so without its name.
pub(super) fn short_names(objects: &[ObjectRef], most: usize) -> String {
    some_of(
        objects
            .iter()
            .map(|object| format!("{} {}", object.kind, object.name)),
        most,
    )
}

pub fn evidence(evidence: &Evidence) -> String {
    use Evidence::*;
    match evidence {
        Quote(Speaker::Server, text) => format!("The server says: {text}"),
        Quote(Speaker::Status, text) => format!("Its status says: {text}"),
        Quote(Speaker::Condition(name), text) => format!("Its {name} condition says: {text}"),
        Quote(Speaker::Event, text) => format!("An Event says: {text}"),
        Quote(Speaker::NamespaceController, text) => {
            format!("The namespace controller last said: {text}")
        }

        Quote(Speaker::Log(pod), text) => format!("The log of {pod} says: {text}"),
        ReportedTypes(types) => format!(
            "The namespace controller last counted: {}.",
            some_of(types.iter().map(|(of, number)| format!("{number} {of}")), 8)
        ),
        Catalogued {
            owner,
            cleans: Some(cleans),
        } => format!("It belongs to {owner}, and {cleans}."),
        Catalogued {
            owner,
            cleans: None,
        } => format!("It belongs to {owner}."),
        AddedBy(manager) => format!("It was added by {manager}."),
        Match {
            object,
            vitals,
            link: Link::Lease,
            via,
            ..
        } if via.is_empty() => {
            format!("{object} {}.", readiness_phrase(vitals))
        }
        Match {
            object,
            vitals,
            link,
            via,
            powerless,
        } => {
            let caveat = match (powerless, link) {
                (false, _) => "",
                (true, Link::Rights | Link::Vendor | Link::Word) => ", but not this one of them",
                (true, _) => ", though RBAC gives it no right to this object",
            };
            format!(
                "{object} {}; {}{caveat}.",
                readiness_phrase(vitals),
                link_phrase(*link, via)
            )
        }
        NothingNamed { sought, leases_too } => {
            let what = if *leases_too {
                "workload, pod or Lease"
            } else {
                "workload or pod"
            };
            let names = if sought.is_empty() {
                "it".into()
            } else {
                sought.join(" or ")
            };
            format!("No {what} was found that is named after {names}.")
        }
        IdleAccounts(accounts, resource) => {
            format!(
                "Service account {} may update {resource}, but nothing runs as it.",
                some_of(accounts, 3)
            )
        }
        NobodyMayUpdate(resource) => {
            format!("No workload has been given the right to update {resource}.")
        }
        Doubt(object, why) => format!(
            "{object} cannot be ruled out, though {}.",
            dismissal_phrase(why)
        ),
        SetAside(named, all) => {
            let names: Vec<String> = named
                .iter()
                .map(|(object, why)| format!("{object} ({})", dismissal_phrase(why)))
                .collect();
            let mut names = names.join(", ");
            if *all > named.len() {
                names += &format!(" and {} more", all - named.len());
            }
            format!("Set aside {}: {names}.", count(*all, "look-alike"))
        }
        Watches {
            resource,
            count,
            on_any_type,
            uncounted_servers,
        } => {
            let uncounted = match uncounted_servers {
                0 => String::new(),
                servers => format!(" API servers that were not reached: {servers}."),
            };
            format!("Watches on {resource}: {count}, where any type has {on_any_type}.{uncounted}")
        }
        WatchesUnread(failure) => {
            format!("The watches on its type could not be counted: {failure}")
        }
        MayBeHosted => "This cluster's cloud offers to run it, where it would not be seen.".into(),
        Awaits(child) => {
            format!("{child}, which it deployed, began deleting after it did and is still there.")
        }
        WideRights(holders) => format!(
            "Wide rights identify nobody, but these hold them: {}.",
            some_of(holders, 3)
        ),
        ControlPlane(ControllerState::Running) => {
            "kube-controller-manager renews its Lease.".into()
        }
        ControlPlane(ControllerState::Unknown) => {
            "No Lease shows whether kube-controller-manager runs.".into()
        }
        ControlPlane(_) => "kube-controller-manager has stopped renewing its Lease.".into(),
        ReportsProgress(state) => format!("Its status says that the cleanup is under way: {state}"),
        KeepsChanging => "Something keeps changing the objects that it holds.".into(),
        CleanupMustCreate => "Its cleanup must create something in the namespace, which is \
            refused because it is being terminated."
            .into(),
        SourcesUnread(types) => format!(
            "Could not read all of: {}.",
            some_of(types.iter().map(|of| &of.plural), 10)
        ),
        MayRunOutside => "It can run outside this cluster, where it would not be seen.".into(),
        WroteLately { manager, at } => {
            format!(
                "{manager} wrote at {at}, after the deletion began, and nothing shows where it \
                 ran."
            )
        }
        YoungDeletion => "The deletion is younger than --grace.".into(),

        GraceWaived => "The person at the terminal chose not to wait for --grace.".into(),
        InstalledBy(release) => format!("Helm release {release} installed what is left of it."),
        NoNodes => "The cluster has no ready node, so no pod can run.".into(),
        NodeLeaseLapsed(renewed) => {
            format!(
                "The Node still says Ready, but its kubelet last renewed its Lease at {renewed}."
            )
        }
        InSpecFinalizers => {
            "It is in spec.finalizers, which only the finalize subresource can change.".into()
        }
        DiscoveryBlocksAll => {
            "No namespace can finish deleting while an API fails discovery.".into()
        }
        MetricsStoreNothing => {
            "A metrics API stores nothing, so an empty namespace can be finalized.".into()
        }
        FailurePolicy { fails_closed: true } => {
            "Its failurePolicy is Fail, so every request that it matches is refused.".into()
        }
        FailurePolicy {
            fails_closed: false,
        } => "Its failurePolicy is Ignore, so requests go through unchecked.".into(),
        StoredVersions { current, all } => format!(
            "It stores at {current}, and has stored at: {}.",
            all.join(", ")
        ),
        ReachableAt(version) => format!("The objects can be reached at {version}."),
        Undeleted(objects) => {
            format!(
                "{} not deleted yet: {}.",
                count(objects.len(), "object"),
                short_names(objects, 5)
            )
        }
        Objects(objects) => short_names(objects, 8),
        NoKubelet => "No kubelet will confirm that its containers have stopped.".into(),
        KubeletHasUntil { node, until } => {
            format!("Its kubelet on {node} has until {until} to stop it.")
        }
        JobStillWaits(job) => {
            format!("It was force-deleted, but Job {job} still waits for it to end.")
        }

        Manages(things) => {
            format!(
                "It manages {}.",
                some_of(
                    things.iter().map(|(kind, name)| format!("{kind} {name}")),
                    6
                )
            )
        }
        WouldNotPrune { suspended, objects } => {
            let why = if *suspended {
                "is suspended"
            } else {
                "does not prune"
            };
            format!(
                "It {why}, so Flux too would leave what it deployed ({}).",
                count(*objects, "object")
            )
        }
        NoRelease => "It has installed no release.".into(),
        OnlyHelmUninstalls(release) => format!("Only Helm can uninstall the release {release}."),
        AccountGone => {
            "The service account that it acts as is gone, so Flux would prune nothing.".into()
        }

        Detail(label, value) => format!("{label}: {value}"),
        FormerVolume(volume) => format!("Its volume was {volume}."),
        MadeByRun(change) => format!(
            "Run {} made it, to last until {} at the latest.",
            change.id.run, change.expires
        ),
        RunMayGoOn => "That run may still be going.".into(),
        TypesUnserved(types) => format!("The cluster does not serve {}.", some_of(types, 5)),
        Unclaimed(types) => format!("None of {} claims it.", some_of(types, 5)),
        Revision { version, status } => {
            format!(
                "Its newest revision is {}, with status {status}.",
                version.as_deref().unwrap_or("?")
            )
        }
        HelmsmanContext(context) => format!("Helmsman labelled it with the context {context}."),
        GovernedNamespace(namespace) => format!("The desired state governs namespace {namespace}."),
    }
}

fn readiness_phrase(readiness: &Readiness) -> String {
    match readiness {
        Readiness::Ready => "is ready".into(),
        Readiness::NotReady(Some(trouble)) => format!("is not ready ({trouble})"),
        Readiness::NotReady(None) => "is not ready".into(),
        Readiness::Crashing => "is ready only between crashes".into(),
        Readiness::ScaledToZero => "is scaled to zero".into(),
        Readiness::Scheduled => "runs only on a schedule".into(),
        Readiness::Renewed => "is being renewed".into(),
        Readiness::Expired => "has expired".into(),
    }
}

fn link_phrase(link: Link, via: &str) -> String {
    match link {
        Link::Catalog => "the catalog names it".into(),
        Link::Driver => "it is named after the volume's driver".into(),
        Link::Manager => "it is named like the manager that added the finalizer".into(),
        Link::Domain => format!("it is named after {via}"),
        Link::Group => format!("it is named after the API group {via}"),
        Link::Kind => format!("it is named after the kind {via}"),
        Link::Rights => format!("its service account may update {via}"),
        Link::Lease => format!("it holds a Lease that is named like {via}"),
        Link::Vendor => format!("its service account may update this type, and those of {via}"),
        Link::Word => format!("it may update this type, and shares a word with {via}"),
    }
}

fn dismissal_phrase(dismissal: &Dismissal) -> String {
    match dismissal {
        Dismissal::NoRights => "it shows no right to change this type".into(),
        Dismissal::Rival(finalizer) => format!("it handles {finalizer}"),
        Dismissal::OtherProject(project) => format!("it belongs to {project}"),
        Dismissal::Auxiliary => "it is not named like a controller".into(),
        Dismissal::Relative => "its rights are on other types".into(),
        Dismissal::Cousin => "it is another product of the same family".into(),
        Dismissal::SharedDomain => "it only shares a domain with others".into(),
        Dismissal::Anonymous => "nothing shows whose controller it is".into(),
        Dismissal::Weaker => "it matches less well".into(),
    }
}
