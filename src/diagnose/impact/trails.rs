//! What a program with no finalizer has made for a load balancer, such as ExternalDNS's records.

use std::time::Duration;

use crate::diagnose::cached_context::CachedContext;
use crate::model::{Leak, LeakClass, Object, Readiness};

/// The things that follow a load balancer's deletion, after a while.
pub struct Trailing<'a> {
    pub things: Vec<Leak>,
    /// The workload that removes them.
    pub remover: &'a Object,
    pub delay: Duration,
}

pub fn of<'a>(cx: &CachedContext<'a>, object: &Object) -> Option<Trailing<'a>> {
    // `fix` meets these only once they are deleted, and looking for the program would cost a scan its speed.
    if !cx.settings.command_kind.deletes() || !object.id.resource.may_be_balancer() {
        return None;
    }
    for controller in cx.settings.catalog.linking() {
        let Some(trail) = &controller.trails else {
            continue;
        };
        let names = trail
            .ids
            .iter()
            .flat_map(|path| object.at(path))
            .flat_map(|names| names.split(','));
        let things: Vec<Leak> = names
            .map(|name| Leak::new(LeakClass::External, &trail.leaves, name.trim(), object))
            .collect();
        if things.is_empty() {
            continue;
        }
        let workloads = cx
            .controllers
            .workload_index()
            .workloads
            .iter()
            .map(|workload| workload.object);
        let mut ready = workloads.filter(|workload| workload.vitals() == Some(Readiness::Ready));
        if let Some(remover) = ready.find(|workload| controller.is_named(&workload.id.name)) {
            return Some(Trailing {
                things,
                remover,
                delay: Duration::from_secs(trail.seconds),
            });
        }
    }
    None
}
