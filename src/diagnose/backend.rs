//! Whether the Service behind a webhook or an API can answer.

use super::Context;
use crate::model::resource::{ENDPOINT_SLICES, SERVICES};
use crate::model::{Backend, Object, ServiceRef};
use crate::snapshot::{Depth, Got};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Health {
    ServiceGone,
    NoEndpoints,
    /// It has endpoints, or is a URL, or could not be read: only a call would tell.
    Unknown,
}

impl Health {
    pub fn of(cx: &Context, backend: &Backend) -> Self {
        backend.service().map_or(Self::Unknown, |service| Self::of_service(cx, service))
    }

    pub fn of_service(cx: &Context, service: &ServiceRef) -> Self {
        match cx.view.get(&SERVICES, Some(&service.namespace), &service.name) {
            Got::Absent => Self::ServiceGone,
            Got::Found(found) if found.service().is_some_and(|facts| !facts.external) => {
                let slices = cx.view.list(&ENDPOINT_SLICES, Some(&service.namespace), Depth::Whole);
                let serves = |slice: &Object| {
                    slice.label("kubernetes.io/service-name") == Some(&service.name)
                        && slice.ready_endpoints() != Some(&0)
                };
                if slices.complete && !slices.objects.iter().any(serves) { Self::NoEndpoints } else { Self::Unknown }
            }
            _ => Self::Unknown,
        }
    }

    pub fn is_down(self) -> bool {
        self != Self::Unknown
    }

    /// Completes "its Service ..." for a backend that is known to fail.
    pub fn phrase(self) -> &'static str {
        match self {
            Self::ServiceGone => "is gone",
            Self::NoEndpoints => "has no ready endpoints",
            Self::Unknown => "does not answer",
        }
    }
}
