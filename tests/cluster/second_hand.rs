//! Little to go on: a tenant's rights, or a pasted Namespace.

use testbed::programs;

use crate::harness::*;

#[test]
fn core_the_conditions_name_what_cannot_be_listed_and_a_tenant_is_sent_to_an_administrator() {
    let (plane, admin) = (shared(), User::admin(shared()));
    scenes::orphaned_widgets(plane, "tenanted", "tenanted.test", 2);
    scenes::load_balancer(plane, "tenanted", "lb.test");
    plane.wedge(&["tenanted"]);
    let rules = json!([{"apiGroups": [""], "resources": ["namespaces"], "verbs": ["get", "list"]}]);
    plane.create(object(
        RBAC,
        "ClusterRole",
        "namespaces-only",
        json!({"rules": rules}),
    ));
    let tenant = User::with_roles(plane, &["namespaces-only"]);
    for (file, words) in [
        ("described", "describe ns tenanted"),
        ("pasted", "get ns tenanted -o yaml"),
    ] {
        let output = programs::output(admin.tool(programs::find("kubectl")).args(words.split(' ')));
        tenant.write(file, &format!("$ kubectl {words}\n{output}$ \n"));
    }
    for line in [
        "scan tenanted",
        "scan --from described",
        "scan --from pasted",
    ] {
        let scan = tenant.run(line, 3);
        let findings = scan.findings("finalizer");
        let mut names: Vec<String> = findings
            .iter()
            .map(|finding| text(&finding["finalizer"]))
            .collect();
        names.sort();
        assert_eq!(
            names,
            [
                "service.kubernetes.io/load-balancer-cleanup",
                "tenanted.test/cleanup"
            ],
            "{scan}"
        );
        assert!(
            findings.iter().all(|finding| finding["secondHand"] == true
                && finding["controller"]["state"] == "unknown")
        );
        assert!(
            scan.mentions("holds 2 objects")
                .mentions("deletes the Service's load balancer")
                .json["targets"][0]["objects"]
                .is_null()
        );
    }
    assert!(
        !tenant
            .text("explain tenanted", 3)
            .stdout
            .contains("0 objects")
    );
    assert!(
        !tenant
            .run("fix tenanted --yes", 3)
            .mentions("administrator")
            .stdout
            .contains("strand")
    );
    admin.obey(&admin.run("fix tenanted --yes", 3).json["next"], 0);
    assert_gone(plane, "tenanted");
}
