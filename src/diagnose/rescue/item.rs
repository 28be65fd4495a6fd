//! An object with all its fields.

use std::collections::BTreeMap;
use std::rc::Rc;

use serde::Deserialize;
use serde_json::Value;

use crate::catalog::Catalog;
use crate::model::{Action, ApiType, Object, Remedy, RescueWrite, Target};
use crate::snapshot::{Metadata, pick};

/// An object as the server sent it, and cut down as a diagnosis has it.
#[derive(Clone)]
pub struct Item {
    pub whole: Rc<Value>,
    pub object: Object,
    /// Its secret values were not read, or could not be opened.
    pub lacks_values: bool,
}

/// Objects by kind, namespace and name.
pub type Items = BTreeMap<Target, Item>;

impl Item {
    /// `None` for what is no Kubernetes object.
    pub fn new(whole: Value, of: &ApiType, catalog: &Catalog) -> Option<Self> {
        let version = whole["apiVersion"].as_str()?;
        let object = match pick(&whole, of, version, catalog) {
            Ok(object) => object,
            // Of some objects only the metadata is read.
            Err(_) => Metadata::deserialize(&whole["metadata"])
                .ok()?
                .into_object(of, version, catalog),
        };
        Some(Self {
            whole: whole.into(),
            object,
            lacks_values: false,
        })
    }

    pub fn keyed(self) -> (Target, Self) {
        (Target::from(&self.object.id), self)
    }

    pub(super) fn volume_name(&self) -> Option<&str> {
        self.object.claim()?.volume.as_deref()
    }

    /// The uid of the claim that this volume is, or was, bound to.
    pub(super) fn claim_uid(&self) -> Option<&str> {
        self.whole["spec"]["claimRef"]["uid"].as_str()
    }

    pub(super) fn owner_references(&self) -> &[Value] {
        self.whole["metadata"]["ownerReferences"]
            .as_array()
            .map_or(&[], Vec::as_slice)
    }

    pub(super) fn write(&self, write: RescueWrite, body: Value) -> Remedy {
        Remedy {
            body: Some(body.into()),
            ..Remedy::new(Action::Rescue(write), &self.object)
        }
    }

    /// A patch that is refused unless the object is still exactly as it was seen.
    pub(super) fn pinned_write(&self, write: RescueWrite, mut patch: Value) -> Remedy {
        patch["metadata"]["resourceVersion"] = self.object.resource_version.as_str().into();
        self.write(write, patch)
    }
}
