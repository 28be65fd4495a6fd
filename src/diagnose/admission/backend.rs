//! Whether the Service behind a webhook or an API can answer.

use crate::diagnose::context::Context;
use crate::diagnose::nodes;
use crate::model::resource::{ENDPOINT_SLICES, SERVICES};
use crate::model::{Backend, Evidence, Health, Object, ServiceRef};
use crate::snapshot::{Depth, Presence};

pub fn health(cx: &Context, backend: &Backend) -> Health {
    backend
        .service()
        .map_or(Health::Unknown, |service| service_health(cx, service))
}

pub fn service_health(cx: &Context, service: &ServiceRef) -> Health {
    let found = match cx
        .view
        .get(&SERVICES, Some(&service.namespace), &service.name)
    {
        Presence::Found(found) => found,
        Presence::Absent => return Health::ServiceGone,
        Presence::Unread => return Health::Unknown,
    };
    // An ExternalName Service has no endpoints to go by.
    if found.service().is_none_or(|facts| facts.external) {
        return Health::Unknown;
    }
    let slices = cx
        .view
        .list(&ENDPOINT_SLICES, Some(&service.namespace), Depth::Full);
    match slices.complete() {
        Some(slices) if !slices.iter().any(|slice| serves(slice, service)) => Health::NoEndpoints,
        _ => Health::Unknown,
    }
}

fn serves(slice: &Object, service: &ServiceRef) -> bool {
    slice.label("kubernetes.io/service-name") == Some(&service.name)
        && slice.ready_endpoints() != Some(&0)
}

/// Says so if a Service has no endpoints because nothing can run anywhere.
pub fn lack_of_nodes(cx: &Context, health: Health) -> Option<Evidence> {
    if health != Health::NoEndpoints {
        return None;
    }
    nodes::none_ready(cx)
}
