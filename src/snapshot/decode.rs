//! Turns the items of a list into objects, passing over as much of each as cannot matter.

use std::borrow::Cow;
use std::fmt;

use serde::Deserialize;
use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Result, Value};

use super::listing::{Depth, ListScope};
use super::pick::{Metadata, pick};
use super::pods::PodFilter;
use crate::catalog::Catalog;
use crate::model::resource::{CLAIMS, CRDS, PODS};
use crate::model::{ApiType, Object, Resource};

/// The value that some bytes begin with, and its length.
pub fn leading<'b, T: Deserialize<'b>>(bytes: &'b [u8]) -> Result<(T, usize)> {
    let mut stream = serde_json::Deserializer::from_slice(bytes).into_iter();
    // With nothing but blanks, this gives the error for bytes that end too soon.
    let value = stream
        .next()
        .unwrap_or_else(|| serde_json::from_slice(bytes))?;
    Ok((value, stream.byte_offset()))
}

/// Which parts of a value are kept. A list's shape is that of its items.
#[derive(Clone, Copy)]
enum Shape {
    All,
    Only(&'static [(&'static str, Shape)]),
    /// All, but these fields only in part.
    Except(&'static [(&'static str, Shape)]),
}

use Shape::{All, Except, Only};

const OWNED: Shape = Only(&[
    ("f:metadata", Only(&[("f:finalizers", All)])),
    ("f:spec", Only(&[(".", All)])),
]);
const METADATA: Shape = Except(&[(
    "managedFields",
    Only(&[
        ("manager", All),
        ("time", All),
        ("subresource", All),
        ("fieldsV1", OWNED),
    ]),
)]);
const NAME: Shape = Only(&[("name", All)]);
const VARIABLE: Shape = Only(&[(
    "valueFrom",
    Only(&[("secretKeyRef", NAME), ("configMapKeyRef", NAME)]),
)]);
const CONTAINER: Shape = Only(&[
    ("name", All),
    ("image", All),
    ("command", All),
    ("env", VARIABLE),
    (
        "envFrom",
        Only(&[("secretRef", NAME), ("configMapRef", NAME)]),
    ),
]);
const POD_SPEC: Shape = Only(&[
    ("serviceAccountName", All),
    ("nodeName", All),
    ("terminationGracePeriodSeconds", All),
    ("containers", CONTAINER),
    ("initContainers", CONTAINER),
    ("imagePullSecrets", All),
    (
        "volumes",
        Only(&[
            ("name", All),
            ("persistentVolumeClaim", All),
            ("ephemeral", Only(&[])),
            ("csi", Only(&[("driver", All)])),
            ("hostPath", All),
            ("secret", Only(&[("secretName", All)])),
            ("configMap", NAME),
            (
                "projected",
                Only(&[("sources", Only(&[("secret", NAME), ("configMap", NAME)]))]),
            ),
        ]),
    ),
]);
const TEMPLATE: Shape = Only(&[("metadata", Only(&[("labels", All)])), ("spec", POD_SPEC)]);
const JOB: Shape = Only(&[("spec", Only(&[("template", TEMPLATE)]))]);
const WORKLOAD_SPEC: Shape = Only(&[
    ("replicas", All),
    ("suspend", All),
    ("template", TEMPLATE),
    ("jobTemplate", JOB),
]);
const CRD_SPEC: Shape = Except(&[(
    "versions",
    Only(&[("name", All), ("served", All), ("storage", All)]),
)]);

// The positions in `SPECS`. `leading` takes a type, and a const parameter cannot be a `Shape`.
const ANY_TYPE: usize = 0;
const POD: usize = 1;
const WORKLOAD: usize = 2;
const CRD: usize = 3;
const SPECS: [Shape; 4] = [
    Except(&[("metadata", METADATA)]),
    Except(&[("metadata", METADATA), ("spec", POD_SPEC)]),
    Except(&[("metadata", METADATA), ("spec", WORKLOAD_SPEC)]),
    Except(&[("metadata", METADATA), ("spec", CRD_SPEC)]),
];

/// A string that borrows from the input unless it has an escape in it.
#[derive(Deserialize)]
struct Text<'b>(#[serde(borrow)] Cow<'b, str>);

impl<'de> DeserializeSeed<'de> for Shape {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(
        self,
        deserializer: D,
    ) -> std::result::Result<Value, D::Error> {
        if matches!(self, All) {
            Value::deserialize(deserializer)
        } else {
            deserializer.deserialize_any(self)
        }
    }
}

impl<'de> Visitor<'de> for Shape {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a map or a list")
    }

    fn visit_unit<E>(self) -> std::result::Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> std::result::Result<Value, A::Error> {
        std::iter::from_fn(|| list.next_element_seed(self).transpose()).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> std::result::Result<Value, A::Error> {
        let (named, otherwise) = match self {
            All => (&[][..], Some(All)),
            Only(named) => (named, None),
            Except(named) => (named, Some(All)),
        };
        let mut map = Map::new();
        while let Some(Text(key)) = fields.next_key()? {
            let own_shape = named
                .iter()
                .find(|(name, _)| *name == key)
                .map(|(_, shape)| *shape);
            if let Some(shape) = own_shape.or(otherwise) {
                map.insert(key.into_owned(), fields.next_value_seed(shape)?);
            } else {
                fields.next_value::<IgnoredAny>()?;
            }
        }
        Ok(map.into())
    }
}

/// A value in one of the shapes of `SPECS`.
struct Lean<const SHAPE: usize>(Value);

impl<'de, const SHAPE: usize> Deserialize<'de> for Lean<SHAPE> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        SPECS
            .get(SHAPE)
            .copied()
            .unwrap_or(All)
            .deserialize(deserializer)
            .map(Self)
    }
}

/// An item of a list, of which only the metadata is decoded.
#[derive(Deserialize)]
struct Item<M> {
    metadata: M,
}

/// Enough of an object's metadata to rule most objects out.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PartialMetadata<'b> {
    #[serde(borrow)]
    namespace: Option<Text<'b>>,
    deletion_timestamp: Option<IgnoredAny>,
    finalizers: Option<IgnoredAny>,
    labels: Option<Marks>,
    #[serde(borrow)]
    owner_references: Option<Vec<OwnerKind<'b>>>,
}

/// An owner reference, of which only the kind is decoded.
#[derive(Deserialize)]
struct OwnerKind<'b> {
    #[serde(borrow)]
    kind: Option<Text<'b>>,
}

/// Which of the labels that decide a scope are there. `owner` marks the records of Helm.
#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Marks {
    owner: Option<IgnoredAny>,
    pod_template_hash: Option<IgnoredAny>,
    controller_revision_hash: Option<IgnoredAny>,
}

impl PartialMetadata<'_> {
    fn has_owner_that_matters(&self, resource: &Resource) -> bool {
        let mut kinds = self
            .owner_references
            .iter()
            .flatten()
            .filter_map(|owner| owner.kind.as_ref());
        kinds.any(|kind| resource.matters_when_owned_by(&kind.0))
    }

    /// This must hold for every object that `Object::is_notable` holds for, or a sweep would miss it.
    fn may_be_notable(&self, resource: &Resource) -> bool {
        let may_be_helm_record = self
            .labels
            .as_ref()
            .is_some_and(|labels| labels.owner.is_some());
        self.deletion_timestamp.is_some()
            || self.finalizers.is_some()
            || may_be_helm_record
            || *resource == CLAIMS
            || self.has_owner_that_matters(resource)
    }

    fn is_made_by_workload(&self) -> bool {
        self.labels.as_ref().is_some_and(|labels| {
            labels.pod_template_hash.is_some() || labels.controller_revision_hash.is_some()
        })
    }

    /// A cheap first test. `ListScope::keeps` has the last word, once the object is decoded.
    fn may_be_in(&self, scope: &ListScope, resource: &Resource) -> bool {
        let namespace = self
            .namespace
            .as_ref()
            .map(|text| &*text.0)
            .filter(|name| !name.is_empty());
        match scope {
            ListScope::Sweep(_) => {
                self.may_be_notable(resource) || namespace.is_none() || scope.has_all_of(namespace)
            }
            ListScope::Pods(PodFilter::Loose) => !self.is_made_by_workload(),
            ListScope::Pods(PodFilter::RunningAs(_) | PodFilter::OnNode(_)) => true,
            ListScope::All | ListScope::Namespaces(_) => scope.has_all_of(namespace),
        }
    }
}

/// Decodes the items of one list request.
pub struct Decoder<'a> {
    pub of: &'a ApiType,
    pub api_version: &'a str,
    pub catalog: &'a Catalog,
    pub depth: Depth,
    pub scope: &'a ListScope,
    /// The server was asked for more than the scope, so most items are likely to be dropped.
    pub sifts: bool,
}

impl Decoder<'_> {
    /// The object that the bytes begin with, if it is in scope, and its length.
    pub fn item(&self, bytes: &[u8]) -> Result<(Option<Object>, usize)> {
        if self.sifts {
            let (item, length) = leading::<Item<PartialMetadata>>(bytes)?;
            if !item.metadata.may_be_in(self.scope, &self.of.resource) {
                return Ok((None, length));
            }
        }
        let (object, length) = match self.depth {
            Depth::Metadata => {
                let (item, length) = leading::<Item<Metadata>>(bytes)?;
                (
                    item.metadata
                        .into_object(self.of, self.api_version, self.catalog),
                    length,
                )
            }
            Depth::Full => self.decode_full(bytes)?,
        };
        Ok((
            Some(object).filter(|object| self.scope.keeps(object)),
            length,
        ))
    }

    fn decode_full(&self, bytes: &[u8]) -> Result<(Object, usize)> {
        let resource = &self.of.resource;
        let (object, length) = if *resource == PODS {
            self.decode_as::<POD>(bytes)?
        } else if resource.is_workload() {
            self.decode_as::<WORKLOAD>(bytes)?
        } else if *resource == CRDS {
            self.decode_as::<CRD>(bytes)?
        } else {
            return self.decode_as::<ANY_TYPE>(bytes);
        };
        // A catalog or a rule may ask for any field, and any may name something outside the cluster.
        if object.finalizers.is_empty() && object.fields.is_empty() {
            Ok((object, length))
        } else {
            self.decode_as::<ANY_TYPE>(bytes)
        }
    }

    fn decode_as<const SHAPE: usize>(&self, bytes: &[u8]) -> Result<(Object, usize)> {
        let (Lean(json), length) = leading::<Lean<SHAPE>>(bytes)?;
        Ok((
            pick(&json, self.of, self.api_version, self.catalog)?,
            length,
        ))
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::testing::fixture::{
        catalog, config_map, json, namespace, object, pod_spec, scenes, type_of, with, workload,
    };

    #[test]
    fn passing_over_fields_and_items_changes_nothing_that_is_kept() {
        let env = json!([{"name": "A"}, {"name": "B", "valueFrom": {"secretKeyRef": {"name": "b", "key": "k"}}}]);
        let container = json!({"name": "main", "image": "a/b:1", "command": ["/bin/acme"], "env": env,
            "envFrom": [{"configMapRef": {"name": "c"}}]});
        let spec = with(
            pod_spec("n1", Some("data")),
            json!({"containers": [container], "serviceAccountName": "acme"}),
        );
        let fields = json!({"f:metadata": {"f:finalizers": {"v:\"a.test/x\"": {}}}, "f:spec": {".": {}, "f:x": {}}});
        let metadata = json!({"metadata": {"labels": {"env": "a", "pod-template-hash": "1"}, "managedFields": [{"manager": "m", "fieldsV1": fields}]}});
        let scratch = json!({"spec": {"imagePullSecrets": [{"name": "d"}], "volumes": [
            {"name": "tmp", "ephemeral": {"volumeClaimTemplate": {}}},
            {"name": "e", "secret": {"secretName": "e"}},
            {"name": "f", "projected": {"sources": [{"configMap": {"name": "f"}}]}},
        ]}});
        let more = [
            with(
                object("v1", "Pod", "shop/made", json!({"spec": spec})),
                metadata.clone(),
            ),
            with(
                object("v1", "Pod", "shop/bare", json!({"spec": spec})),
                scratch,
            ),
            with(workload("Deployment", "ops/web", 2, spec.clone()), metadata),
            object(
                "batch/v1",
                "CronJob",
                "ops/nightly",
                json!({"spec": {"suspend": true, "jobTemplate": {"spec": {"template": {"spec": spec}}}}}),
            ),
            object(
                "v1",
                "Secret",
                "ops/release",
                json!({"metadata": {"labels": {"owner": "helm"}}}),
            ),
        ];
        let more = more
            .into_iter()
            .chain([scenes::owned(config_map("ops/made"), &namespace("ops"))]);
        let sketches = [
            scenes::controllers(),
            scenes::machinery(),
            scenes::doomed(),
            scenes::leftovers().add_all(more),
        ];
        let healthy = Arc::new(["ops".to_owned(), "apps".into()].into());
        let scopes = [
            ListScope::All,
            ListScope::of("shop"),
            ListScope::Sweep(healthy),
            ListScope::Pods(PodFilter::Loose),
        ];
        let catalog = &catalog();
        for manifest in sketches.iter().flat_map(|sketch| sketch.manifests()) {
            let (of, text) = (&type_of(manifest), manifest.to_string());
            let expected = pick(manifest, of, of.api_version(), catalog).unwrap();
            for scope in &scopes {
                let decoder = Decoder {
                    of,
                    api_version: of.api_version(),
                    catalog,
                    depth: Depth::Full,
                    scope,
                    sifts: true,
                };
                let kept = Some(expected.clone()).filter(|object| scope.keeps(object));
                assert_eq!(
                    decoder.item(format!("{text},{{").as_bytes()).unwrap(),
                    (kept, text.len())
                );
            }
        }
    }
}
