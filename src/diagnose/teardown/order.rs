//! Among several namespaces, those whose controllers, webhooks or APIs serve the others go last.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::servers::{self, apis_served_by};
use crate::diagnose::admission::webhooks;
use crate::diagnose::cached_context::CachedContext;
use crate::diagnose::inventory::contents::Contents;
use crate::diagnose::volumes;
use crate::model::{Object, TargetState};

/// Pairs of namespaces in which the first serves the second.
type Edges = BTreeSet<(String, String)>;

/// The pairs of targets in which the first serves the second, now or earlier in the run.
pub fn serves<'a>(
    cx: &CachedContext<'a>,
    present: &[(&'a Object, Rc<Contents<'a>>)],
    targets: &BTreeMap<String, TargetState>,
) -> Edges {
    let mut edges = cx.memory.serves.clone();
    if targets.len() < 2 {
        return edges;
    }
    // The namespace controller asks every API, so whichever hosts one serves all the others.
    let api_hosts: Vec<&str> = targets
        .keys()
        .map(String::as_str)
        .filter(|name| !apis_served_by(cx, name).is_empty())
        .collect();
    for (namespace, contents) in present {
        let name = &namespace.id.name;
        let mut hosts: BTreeSet<String> = api_hosts.iter().map(|host| (*host).to_owned()).collect();
        hosts.extend(hosts_of(cx, namespace, contents));
        let others = hosts
            .into_iter()
            .filter(|server| server != name && targets.contains_key(server));
        edges.extend(others.map(|server| (server, name.clone())));
    }
    edges
}

/// The namespaces of the workloads, webhooks and Secrets that emptying this one depends on.
fn hosts_of<'a>(
    cx: &CachedContext<'a>,
    namespace: &'a Object,
    contents: &Contents<'a>,
) -> BTreeSet<String> {
    let name = &namespace.id.name;
    let mut hosts = BTreeSet::new();
    let mut provisioners = volumes::provisioners(cx, name);
    provisioners.extend(servers::unmounters(cx, &contents.found));
    let mut workloads =
        Vec::from_iter(provisioners.into_iter().map(|workload| workload.id.clone()));
    workloads.extend(servers::controllers(cx, namespace, contents));
    let hooks = contents
        .found
        .iter()
        .chain([&namespace])
        .flat_map(|object| webhooks::on_the_way_out(cx.hooks(), object, namespace));
    hosts.extend(hooks.filter_map(|hook| Some(hook.webhook.backend.service()?.namespace.clone())));
    hosts.extend(
        workloads
            .into_iter()
            .filter_map(|workload| workload.namespace),
    );
    hosts.extend(
        servers::conversion_backends(cx, contents)
            .iter()
            .map(|service| service.namespace.clone()),
    );
    let reclaimed = volumes::of(cx, name)
        .into_iter()
        .filter(|(_, volume)| volume.reclaims);
    hosts.extend(reclaimed.filter_map(|(object, volume)| {
        Some(volumes::deletion_secret(cx, object, volume)?.namespace)
    }));
    hosts
}

fn reachable(edges: &Edges, from: &str) -> BTreeSet<String> {
    let (mut found, mut queue) = (BTreeSet::new(), vec![from]);
    while let Some(here) = queue.pop() {
        let onward = edges
            .iter()
            .filter(|(server, _)| server == here)
            .map(|(_, served)| served);
        queue.extend(
            onward
                .filter(|served| found.insert((*served).clone()))
                .map(String::as_str),
        );
    }
    found
}

/// The namespaces that must go before this one. Those that serve each other go together.
pub fn served_by(edges: &Edges, name: &str) -> Vec<String> {
    reachable(edges, name)
        .into_iter()
        .filter(|other| !reachable(edges, other).contains(name))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn namespaces_that_serve_each_other_do_not_wait_for_each_other() {
        let edges = [("a", "b"), ("b", "a"), ("b", "c")]
            .map(|(a, b)| (a.to_owned(), b.to_owned()))
            .into();
        assert_eq!(served_by(&edges, "a"), ["c"]);
        assert_eq!(served_by(&edges, "b"), ["c"]);
        assert!(served_by(&edges, "c").is_empty());
    }
}
