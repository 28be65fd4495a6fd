//! Whether anything watches a type. A controller must, wherever it runs.

use crate::diagnose::context::Context;
use crate::model::resource::{LEASES, is_built_in};
use crate::model::{Evidence, Resource, Standing};

/// The label of the Lease that each API server holds, from Kubernetes 1.26 on.
const IDENTITY: &str = "apiserver.kubernetes.io/identity";

/// The count of a type's watches, as evidence, and why it rules out `gone`, if it does.
pub fn count(cx: &Context, resource: &Resource) -> Option<(Evidence, Option<Standing>)> {
    // Many programs watch a built-in type.
    if is_built_in(&resource.group) {
        return None;
    }
    let servers = api_servers(cx);
    let watches = cx.view.watches(servers)?;
    let (count, on_any_type) = (watches.on(resource), watches.on_any_type());
    if let Some(failure) = watches.failure.clone().filter(|_| count <= on_any_type) {
        return Some((Evidence::WatchesUnread(failure), Some(Standing::Uncounted)));
    }
    let evidence = Evidence::Watches {
        resource: resource.clone(),
        count,
        on_any_type,
        uncounted_servers: servers.saturating_sub(watches.servers),
    };
    Some((evidence, (count > on_any_type).then_some(Standing::Watched)))
}

fn api_servers(cx: &Context) -> usize {
    let mut servers = 0;
    for lease in cx
        .view
        .ignoring_gaps(|| cx.view.all(&LEASES))
        .allow_partial()
    {
        let is_identity = lease.id.ns() == Some("kube-system")
            && lease.labels.get(IDENTITY) == Some("kube-apiserver");
        servers += usize::from(is_identity && cx.view.is_renewed(lease));
    }
    servers
}
