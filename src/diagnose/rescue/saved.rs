//! The subject as it was just before its deletion, put together from every source that there is.

use std::collections::BTreeMap;
use std::rc::Rc;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{Item, Items, Present, Subject, is_held};
use crate::catalog::Catalog;
use crate::model::resource::{CLAIMS, NAMESPACES, VOLUMES};
use crate::model::{ApiType, Target};

/// Where a copy comes from.
#[derive(Clone, Copy, PartialEq)]
pub enum Source {
    /// From before the deletion, or from a rescue that has already told the two apart: what is being deleted there
    /// was deleted on purpose.
    Before,
    /// From after the deletion, which began then if that is known.
    After(Option<Timestamp>),
}

/// The copies that a rescue rebuilds from. One that still says it is being deleted is not to come back.
#[derive(Default)]
pub struct Saved {
    pub items: Items,
    /// The revision at which the server's history showed the subject whole.
    pub revision: Option<u64>,
}

impl Saved {
    /// Adds the subject's objects and volumes. The first copy of each counts, unless it lacks its secret values.
    pub fn add(
        &mut self,
        subject: &Subject,
        items: impl IntoIterator<Item = Item>,
        source: Source,
    ) {
        for mut item in items {
            let key = Target::from(&item.object.id);
            let is_volume = subject.claim_of(&item.object).is_some();
            if !is_volume && !subject.has(&item.object.id) && key != subject.target() {
                continue;
            }
            if let Source::After(began) = source
                && !is_volume
                && item.object.is_deleting()
                && (key == subject.target() || item.object.deleting_since() >= began)
            {
                undelete(&mut item);
            }
            let is_better = self.items.get(&key).is_none_or(|known| {
                known.lacks_values
                    && !item.lacks_values
                    && known.object.id.uid == item.object.id.uid
            });
            if is_better {
                self.items.insert(key, item);
            }
        }
    }

    /// Makes up for what no source has: a claim for each volume that is the only one to name it, and the namespace.
    pub fn fill_in(&mut self, subject: &Subject, present: &Present, catalog: &Catalog) {
        let mut by_claim: BTreeMap<Target, Vec<&Item>> = BTreeMap::new();
        for volume in present
            .volumes()
            .filter(|volume| !volume.object.is_deleting())
        {
            // One that a rescue has held and reserved is Available, as is a new one whose claim was never made.
            let is_released = volume.object.volume().is_some_and(|facts| {
                !facts.is_bound()
                    || (volume.whole["status"]["phase"] == "Available" && is_held(&volume.whole))
            });
            if let Some(claim) = subject.claim_of(&volume.object).filter(|_| is_released) {
                by_claim.entry(claim).or_default().push(volume);
            }
        }
        let of = ApiType::core(&CLAIMS, "PersistentVolumeClaim", true);
        for (claim, volumes) in by_claim {
            if let [volume] = volumes[..]
                && self.revision.is_none()
            {
                self.add(
                    subject,
                    Item::new(claim_for(&claim, &volume.whole), &of, catalog),
                    Source::Before,
                );
            }
        }
        if self.items.keys().any(|key| key.resource != VOLUMES) {
            let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": subject.namespace}});
            let of = ApiType::core(&NAMESPACES, "Namespace", false);
            self.add(subject, Item::new(namespace, &of, catalog), Source::Before);
        }
    }
}

fn undelete(item: &mut Item) {
    (item.object.deletion, item.object.grace_seconds) = (None, None);
    let patch =
        json!({"metadata": {"deletionTimestamp": null, "deletionGracePeriodSeconds": null}});
    json_patch::merge(Rc::make_mut(&mut item.whole), &patch);
}

fn claim_for(claim: &Target, volume: &Value) -> Value {
    let spec = &volume["spec"];
    // A rescue that was cut off may have taken the old claim's uid off already.
    let uid = spec["claimRef"]["uid"].as_str().unwrap_or(&claim.name);
    json!({
        "apiVersion": "v1",
        "kind": "PersistentVolumeClaim",
        "metadata": {"name": claim.name, "namespace": claim.namespace, "uid": uid},
        "spec": {
            "volumeName": volume["metadata"]["name"],
            "accessModes": spec["accessModes"],
            "volumeMode": spec["volumeMode"],
            "storageClassName": spec["storageClassName"].as_str().unwrap_or_default(),
            "volumeAttributesClassName": spec["volumeAttributesClassName"],
            "resources": {"requests": spec["capacity"]},
        },
    })
}
