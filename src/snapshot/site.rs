//! Picks where in a cloud an object's thing is, so that a leak can be looked up after the object has gone.

use serde_json::Value;

use super::facts::{items, text};
use crate::model::Site;

const REGIONS: [&str; 5] = [
    "/status/ackResourceMetadata/region",
    "/spec/forProvider/region",
    "/spec/region",
    "/metadata/labels/topology.kubernetes.io~1region",
    "/metadata/labels/topology.kubernetes.io~1zone",
];
const ACCOUNTS: [&str; 6] = [
    "/status/ackResourceMetadata/ownerAccountID",
    "/status/atProvider/project",
    "/spec/forProvider/project",
    "/metadata/annotations/cnrm.cloud.google.com~1project-id",
    "/spec/csi/volumeAttributes/subscriptionID",
    "/spec/csi/volumeAttributes/subscriptionid",
];
/// These are numbers of GiB.
const SIZES: [&str; 4] = [
    "/spec/allocatedStorage",
    "/spec/forProvider/allocatedStorage",
    "/spec/settings/diskSize",
    "/spec/storage/storageSizeGB",
];

fn first_text(json: &Value, pointers: &[&str]) -> Option<String> {
    pointers
        .iter()
        .find_map(|pointer| text(json.pointer(pointer)?))
}

/// A CSI driver ties a volume to its zone, under a key of its own.
fn zone_of_volume(spec: &Value) -> Option<String> {
    let terms = items(&spec["nodeAffinity"]["required"]["nodeSelectorTerms"]);
    let mut expressions = terms.flat_map(|term| items(&term["matchExpressions"]));
    let zone = expressions.find(|expression| {
        expression["key"]
            .as_str()
            .is_some_and(|key| key.ends_with("/zone"))
    })?;
    text(&zone["values"][0])
}

fn size(json: &Value) -> Option<String> {
    let snapshot = json["status"]["restoreSize"]
        .as_u64()
        .map(|bytes| bytes.div_ceil(1 << 30));
    let gibibytes = snapshot.or_else(|| {
        SIZES
            .iter()
            .find_map(|pointer| json.pointer(pointer)?.as_u64())
    });
    gibibytes
        .map(|number| format!("{number}Gi"))
        .or_else(|| text(&json["spec"]["capacity"]["storage"]))
}

/// `None` if the object says nothing of it.
pub fn in_object(json: &Value) -> Option<Box<Site>> {
    let site = Site {
        region: first_text(json, &REGIONS).or_else(|| zone_of_volume(&json["spec"])),
        account: first_text(json, &ACCOUNTS),
        driver: first_text(json, &["/spec/csi/driver", "/spec/driver"]),
        size: size(json),
    };
    (site != Site::default()).then(|| site.into())
}
