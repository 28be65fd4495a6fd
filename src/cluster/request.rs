//! One request to the API server, as kube's builders make it, and whether it may be sent again.

use http::header::ACCEPT;
use http::{HeaderValue, Method};
use kube::core::{ApiResource, DynamicObject, Resource as _};

use crate::model::resource::is_built_in;
use crate::model::{Failure, FailureKind, ObjectRef, Resource, Tick};

pub const JSON: &str = "application/json";
/// kube's requests for metadata offer no plain JSON beside it, which some aggregated servers need.
pub const METADATA: &str =
    "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";
pub const METADATA_LIST: &str =
    "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";

/// What kube's builders give.
pub type Built = Result<http::Request<Vec<u8>>, kube::core::request::Error>;

/// A request, with the terms of its retries.
pub struct Request {
    pub http: http::Request<Vec<u8>>,
    /// Whether sending it twice is harmless.
    pub is_repeatable: bool,
    /// It is not sent again after this.
    pub send_by: Option<Tick>,
}

/// The builder of requests for one type's objects, in a namespace or in all.
pub fn collection(
    api_version: &str,
    resource: &Resource,
    namespace: Option<&str>,
) -> kube::core::Request {
    let of = ApiResource {
        group: resource.group.to_string(),
        api_version: api_version.into(),
        plural: resource.plural.to_string(),
        // Neither is part of a path.
        version: String::new(),
        kind: String::new(),
    };
    kube::core::Request::new(DynamicObject::url_path(&of, namespace))
}

pub fn collection_of(id: &ObjectRef) -> kube::core::Request {
    collection(&id.api_version, &id.resource, id.ns())
}

impl Request {
    /// One that changes nothing.
    pub fn read(built: Built, accept: &'static str) -> Result<Self, Failure> {
        let mut http =
            built.map_err(|error| Failure::new(FailureKind::Other, error.to_string()))?;
        // kube begins each query with an empty parameter, which a strict gateway may refuse.
        if let Ok(uri) = http.uri().to_string().replacen("?&", "?", 1).parse() {
            *http.uri_mut() = uri;
        }
        http.headers_mut()
            .insert(ACCEPT, HeaderValue::from_static(accept));
        Ok(Self {
            http,
            is_repeatable: true,
            send_by: None,
        })
    }

    /// For a path that is no object's, such as those of discovery.
    pub fn get(path: &str, accept: &'static str) -> Result<Self, Failure> {
        Self::read(
            http::Request::get(path)
                .body(Vec::new())
                .map_err(kube::core::request::Error::BuildRequest),
            accept,
        )
    }

    /// Whether the API server may pass it on to another server.
    pub fn may_be_aggregated(&self) -> bool {
        let group = self
            .http
            .uri()
            .path()
            .strip_prefix("/apis/")
            .and_then(|rest| rest.split('/').next());
        self.http.method() == Method::GET && group.is_some_and(|group| !is_built_in(group))
    }

    /// Whether it is for a Namespace itself, and not for something in one.
    pub fn is_about_namespace(&self) -> bool {
        let path = self.http.uri().path().trim_end_matches("/finalize");
        path.strip_prefix("/api/v1/namespaces/")
            .is_some_and(|rest| !rest.contains('/'))
    }
}
