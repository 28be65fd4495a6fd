//! Databases and snapshots are held by their own policies, and none is made again empty.

use super::*;

const MANAGED: &str = "finalizer.managedresource.crossplane.io";
const SNAPSHOTS: &str = "snapshot.storage.k8s.io";

#[test]
fn a_database_is_held_by_its_policy_and_one_that_was_destroyed_is_not_made_anew() {
    let (plane, user) = (shared(), User::admin(shared()));
    plane.namespace("walnut");
    plane.create(crd("walnut.test", "Widget"));
    let [held, destroyed, begun] = ["held", "destroyed", "begun"].map(|name| {
        plane.create(testbed::objects::held(
            database("walnut.test", &format!("walnut/{name}")),
            &[MANAGED],
        ))
    });
    plane.wedge(&["walnut"]);
    plane.patch(&destroyed, json!({"metadata": {"finalizers": null}}));
    // `Deleting` in apis/common/v1/condition.go of crossplane/crossplane-runtime.
    plane.patch(&begun, json!({"status": {"conditions": [{"type": "Ready", "status": "False", "reason": "Deleting"}]}}));

    user.run("rescue walnut --yes --save-only", 3);
    assert_eq!(plane.get(&held)["spec"]["deletionPolicy"], "Orphan");
    // Under that policy its provider lets go, and leaves the database.
    plane.patch(&held, json!({"metadata": {"finalizers": null}}));
    let rescue = user.run("rescue walnut --yes", 3);
    let why = |index: usize| text(&rescue.json["lost"][index]["why"]);
    assert_eq!(
        (names(&rescue, "lost"), [why(0), why(1)]),
        (
            vec!["begun".into(), "destroyed".into()],
            ["interrupted".into(), "cleaned-up".into()]
        )
    );
    assert!(
        !plane.exists(&destroyed)
            && !plane.exists(&begun)
            && rescue.leaks() == ["arn:aws:rds:::walnut/begun"],
        "{rescue}"
    );
    assert!(
        is_live(plane, &held) && plane.get(&held)["spec"] == json!({"size": 1}),
        "{}",
        plane.get(&held)
    );
}

#[test]
fn a_snapshot_comes_back_from_its_content_and_takes_no_new_one() {
    let plane = &*Plane::from_pool();
    let user = User::admin(plane);
    plane.namespace("shop");
    let approved =
        json!({"metadata": {"annotations": {"api-approved.kubernetes.io": "unapproved, a test"}}});
    plane.create(with(crd(SNAPSHOTS, "VolumeSnapshot"), approved.clone()));
    plane.create(with(
        with(crd(SNAPSHOTS, "VolumeSnapshotContent"), approved),
        json!({"spec": {"scope": "Cluster"}}),
    ));
    let version = format!("{SNAPSHOTS}/v1");
    let content = json!({"spec": {"deletionPolicy": "Delete", "driver": "files.csi.test", "volumeSnapshotRef": {"namespace": "shop", "name": "nightly"}},
        "status": {"snapshotHandle": "snap-0a1"}});
    let content = plane.create(held(
        object(&version, "VolumeSnapshotContent", "first", content),
        &["snapshot.storage.kubernetes.io/volumesnapshotcontent-bound-protection"],
    ));
    let snapshot = json!({"spec": {"source": {"persistentVolumeClaimName": "data"}}, "status": {"boundVolumeSnapshotContentName": "first"}});
    let snapshot = plane.create(held(
        object(&version, "VolumeSnapshot", "shop/nightly", snapshot),
        &["snapshot.storage.kubernetes.io/volumesnapshot-bound-protection"],
    ));
    plane.wedge(&["shop"]);

    user.run("rescue shop --yes", 0);
    let source = &plane.get(&snapshot)["spec"]["source"];
    assert!(source["persistentVolumeClaimName"].is_null(), "{source}");
    let imported =
        plane.get(&content.replace("first", &text(&source["volumeSnapshotContentName"])));
    assert_eq!(imported["spec"]["source"]["snapshotHandle"], "snap-0a1");
    for content in [imported, plane.get(&content)] {
        assert_eq!(content["spec"]["deletionPolicy"], "Retain");
    }
}
