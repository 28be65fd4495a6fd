//! Reads what mounts a claim. The sweep of the cluster has only metadata, which does not say.

use std::collections::BTreeSet;

use crate::diagnose::cached_context::CachedContext;
use crate::model::Object;
use crate::model::resource::{CRON_JOBS, DAEMON_SETS, DEPLOYMENTS, PODS, STATEFUL_SETS};
use crate::snapshot::Depth;

/// The pods and workloads beside these claims that mount any claim, or that make their own.
pub fn mounters<'a, 'c>(
    cx: &CachedContext<'a>,
    claims: impl IntoIterator<Item = &'c Object>,
) -> Vec<&'a Object> {
    let namespaces: BTreeSet<&str> = claims
        .into_iter()
        .filter_map(|claim| claim.id.ns())
        .collect();

    let mut found = Vec::new();
    for namespace in namespaces {
        for of in [
            &PODS,
            &DEPLOYMENTS,
            &STATEFUL_SETS,
            &DAEMON_SETS,
            &CRON_JOBS,
        ] {
            found.extend(
                cx.view
                    .list(of, Some(namespace), Depth::Full)
                    .allow_partial()
                    .iter()
                    .filter(|user| may_mount(user)),
            );
        }
    }
    found
}

fn may_mount(user: &Object) -> bool {
    user.id.is(&STATEFUL_SETS)
        || user
            .template()
            .is_some_and(|template| !template.claims.is_empty())
}
