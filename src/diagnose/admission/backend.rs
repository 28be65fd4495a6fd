//! Whether the Service behind a webhook or an API can answer.

use crate::diagnose::context::Context;
use crate::model::resource::{ENDPOINT_SLICES, SERVICES};
use crate::model::{Backend, Health, Object, ServiceRef};
use crate::snapshot::{Depth, Presence};

pub fn health(cx: &Context, backend: &Backend) -> Health {
    backend
        .service()
        .map_or(Health::Unknown, |service| service_health(cx, service))
}

pub fn service_health(cx: &Context, service: &ServiceRef) -> Health {
    match cx
        .view
        .get(&SERVICES, Some(&service.namespace), &service.name)
    {
        Presence::Absent => Health::ServiceGone,
        Presence::Found(found) if found.service().is_some_and(|facts| !facts.external) => {
            let slices = cx
                .view
                .list(&ENDPOINT_SLICES, Some(&service.namespace), Depth::Full);
            let serves = |slice: &Object| {
                slice.label("kubernetes.io/service-name") == Some(&service.name)
                    && slice.ready_endpoints() != Some(&0)
            };
            if slices
                .complete()
                .is_some_and(|slices| !slices.iter().any(serves))
            {
                Health::NoEndpoints
            } else {
                Health::Unknown
            }
        }
        _ => Health::Unknown,
    }
}
