//! Which lookup a leak gets, and what the real CLIs' answers mean.

use proptest::prelude::*;

use super::answer::{Answer, Output, read, read_hosts};
use super::*;
use crate::catalog::Portion;
use crate::journal::leaks::Outstanding;
use crate::model::{ClusterId, Leak, LeakClass};
use crate::snapshot::pick;
use crate::testing::fixture::*;

const EC2_NODE: &str = "aws:///eu-west-1a/i-0123456789abcdef0";

fn left(id: &str, from: &Value, node: &str) -> Outstanding {
    let object = pick(from, &type_of(from), "v1", &catalog()).unwrap();
    Outstanding {
        leak: Leak::new(LeakClass::External, "external resource", id, &object),
        run: String::new(),
        time: NOW,
        cluster: ClusterId::default(),
        witnesses: vec![node.into()],
        seen_in: None,
        is_rescued: false,
        log: std::path::Path::new("").into(),
    }
}

fn disk(driver: &str) -> Value {
    with(
        volume("data", "Delete"),
        json!({"spec": {"csi": {"driver": driver}}}),
    )
}

fn managed(version: &str, kind: &str, rest: Value) -> Value {
    held(
        object(version, kind, "orders", rest),
        &["finalizer.managedresource.crossplane.io"],
    )
}

#[test]
fn each_kind_of_identifier_gets_its_commands() {
    let zone = json!({"spec": {"nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [{"key": "topology.ebs.csi.aws.com/zone", "values": ["us-west-2-lax-1a"]}]}]}}}});
    let azure = "azure:///subscriptions/00000000-0000-4000-8000-000000000001/resourceGroups/g/providers/Microsoft.Compute/virtualMachines/m";
    let uid = json!({"metadata": {"uid": "0a1b2c3d-0000-4000-8000-0123456789ab"}});
    let (service, in_region) = (
        with(service("shop/front"), uid),
        json!({"spec": {"forProvider": {"region": "eu-north-1"}}}),
    );
    let with_arn = json!({"status": {"atProvider": {"arn": "arn:aws:rds:eu-north-1:111122223333:cluster:orders"}}});
    let cases = [
        (
            "a1-2.eu-west-2.elb.amazonaws.com",
            service.clone(),
            EC2_NODE,
        ),
        (
            "k8s-shop-1a.elb.eu-west-2.amazonaws.com",
            service.clone(),
            "",
        ),
        (
            "vol-0123456789abcdef0",
            with(disk("ebs.csi.aws.com"), zone),
            EC2_NODE,
        ),
        ("vol-0123456789abcdef0", disk(""), ""),
        (
            "fs-01234567::fsap-01234567",
            disk("efs.csi.aws.com"),
            EC2_NODE,
        ),
        ("fs-01234567", disk("efs.csi.aws.com"), EC2_NODE),
        ("fs-01234567", disk("fsx.csi.aws.com"), EC2_NODE),
        ("fs-01234567:/reports", disk("efs.csi.aws.com"), EC2_NODE),
        (
            "orders-1",
            managed("rds.aws.upbound.io/v1", "Instance", in_region.clone()),
            EC2_NODE,
        ),
        (
            "db-ABCDEFGHIJKLMNOPQRSTUVWXYZ",
            managed("rds.aws.upbound.io/v1", "Instance", in_region.clone()),
            EC2_NODE,
        ),
        (
            "orders-1",
            managed("rds.aws.upbound.io/v1", "Cluster", with_arn),
            "",
        ),
        (
            "orders-1",
            managed("s3.aws.upbound.io/v1", "Bucket", in_region),
            "",
        ),
        (
            "192.0.2.7",
            service.clone(),
            "gce://shop-prod/europe-west1-b/worker",
        ),
        ("192.0.2.7", service.clone(), azure),
        ("192.0.2.7", service, EC2_NODE),
        ("g#store#files###shop", disk("file.csi.azure.com"), azure),
    ];
    let (locator, mut text) = (Locator::new().unwrap(), String::new());
    for (id, from, node) in cases {
        text += &format!("{id}\n");
        if let Some(thing) = locator.locate(&left(id, &from, node)) {
            text += &format!(
                "  account {:?}, {} witnesses\n",
                thing.account(),
                thing.witnesses.len()
            );
            text.extend(
                [thing.lookup_commands(), thing.delete_commands()]
                    .concat()
                    .iter()
                    .map(|command| format!("  {command}\n")),
            );
        }
    }
    insta::assert_snapshot!(text);
}

#[test]
fn nothing_that_others_may_use_gets_a_command_that_deletes_it() {
    let locator = Locator::new().unwrap();
    let deletes = |left: &Outstanding| {
        locator
            .locate(left)
            .is_some_and(|thing| !thing.delete_commands().is_empty())
    };
    let balancer = || left("a.eu-west-2.elb.amazonaws.com", &service("shop/front"), "");
    let (mut shared, mut rescued) = (balancer(), balancer());
    shared.leak.what = "rules on a shared load balancer".into();
    rescued.is_rescued = true;
    let policy = left(
        "arn:aws:s3:::photos",
        &managed("s3.aws.upbound.io/v1", "BucketPolicy", json!({})),
        "",
    );
    assert_eq!(
        [balancer(), shared, rescued, policy]
            .each_ref()
            .map(deletes),
        [true, false, false, false]
    );

    let store = "/subscriptions/00000000-0000-4000-8000-000000000001/resourceGroups/g/providers/Microsoft.Storage/storageAccounts/s";
    for (kind, is_own) in [("Account", true), ("AccountCustomerManagedKey", false)] {
        let from = managed("storage.azure.upbound.io/v1", kind, json!({}));
        assert_eq!(deletes(&left(store, &from, "")), is_own, "{kind}");
    }
    for (driver, rest, is_own) in [
        ("file", "", true),
        ("file", "###shop", true),
        ("file", "###shop#00000000-0000-4000-8000-000000000001", true),
        ("file", "##pvc-1#shop", false),
        ("file", "#disk.vhd#", false),
        (
            "file",
            "##pvc-1#shop#00000000-0000-4000-8000-000000000001",
            false,
        ),
        ("blob", "##shop#", true),
        ("blob", "#pvc-1#shop#", false),
        (
            "blob",
            "#pvc-1#shop#00000000-0000-4000-8000-000000000001",
            false,
        ),
    ] {
        let left = left(
            &format!("g#store#files{rest}"),
            &disk(&format!("{driver}.csi.azure.com")),
            "",
        );
        assert!(
            locator.locate(&left).is_some() && deletes(&left) == is_own,
            "{driver} {rest}"
        );
    }
}

#[test]
fn only_a_leak_that_is_the_thing_itself_gets_a_command_that_deletes_it() {
    use Portion::{Other, Part, Whole};
    let (host, volume, machine) = (
        "a.eu-west-2.elb.amazonaws.com",
        "vol-0123456789abcdef0",
        "i-0123456789abcdef0",
    );
    let locator = Locator::new().unwrap();
    for (what, id, portion) in [
        ("load balancer", host, Whole),
        ("load balancer, which may be shared", host, Part),
        ("tailnet device and its proxy", host, Other),
        ("NetBird resource", host, Other),
        ("cluster infrastructure", host, Other),
        ("machines or networks", host, Other),
        ("volume of 5Gi", volume, Whole),
        ("attached disk", volume, Part),
        ("EC2 instance", machine, Whole),
        ("a machine with the fault still in place", machine, Part),
        ("AWS resource", machine, Whole),
        ("anything that acme.test/cleanup guards", machine, Whole),
        ("shared external resource", machine, Part),
        (
            "a cloud resource that a live controller may now delete",
            volume,
            Part,
        ),
        (
            "virtual machine, disk, interface or address",
            machine,
            Other,
        ),
        ("bucket backups", "arn:aws:s3:::invoices", Other),
        ("A Bucket of invoices", "arn:aws:s3:::invoices", Whole),
        ("a copy of a bucket", "arn:aws:s3:::invoices", Other),
    ] {
        let mut left = left(id, &widget("acme.test", "shop/w"), "");
        left.leak.what = what.into();
        let thing = locator.locate(&left).unwrap();
        assert_eq!(
            (thing.portion, thing.delete_commands().is_empty()),
            (portion, portion != Whole),
            "{what}"
        );
    }
}

#[test]
fn a_finalizer_that_only_guards_a_disk_leaves_no_command_that_deletes_it() {
    let locator = Locator::new().unwrap();
    for (finalizer, deletes) in [
        ("external-provisioner.volume.kubernetes.io/finalizer", true),
        ("kubernetes.io/pv-protection", false),
        ("external-attacher/ebs-csi-aws-com", false),
    ] {
        let from = disk("ebs.csi.aws.com");
        let (catalog, mut left) = (catalog(), left("vol-0123456789abcdef0", &from, ""));
        let object = pick(&from, &type_of(&from), "v1", &catalog).unwrap();
        left.leak.what = catalog
            .lookup(finalizer, &object)
            .unwrap()
            .entry
            .leaves
            .clone()
            .unwrap();
        let commands = locator.locate(&left).unwrap().delete_commands();
        assert_eq!(!commands.is_empty(), deletes, "{finalizer}");
    }
}

#[test]
fn a_disk_is_not_taken_for_the_machine_that_names_it() {
    let arn = "arn:aws:ec2:eu-west-1:111122223333:instance/i-0123456789abcdef0";
    let from = managed(
        "ec2.aws.upbound.io/v1",
        "Instance",
        json!({"status": {"atProvider": {"arn": arn}}}),
    );
    let locator = Locator::new().unwrap();
    for (id, verb, account) in [
        ("vol-0123456789abcdef0", "delete-volume", None),
        (
            "i-0123456789abcdef0",
            "terminate-instances",
            Some("111122223333"),
        ),
    ] {
        let thing = locator.locate(&left(id, &from, "")).unwrap();
        assert!(
            thing.delete_commands()[0].contains(verb) && thing.account() == account,
            "{id}"
        );
    }
}

#[test]
fn a_volume_is_looked_for_in_its_own_subscription() {
    let other = "00000000-0000-4000-8000-000000000002";
    let from = with(
        disk("file.csi.azure.com"),
        json!({"spec": {"csi": {"volumeAttributes": {"subscriptionID": other}}}}),
    );
    let node = "azure:///subscriptions/00000000-0000-4000-8000-000000000001/resourceGroups/g/providers/Microsoft.Compute/virtualMachines/m";
    let (locator, left) = (Locator::new().unwrap(), left("g#store#files", &from, node));
    assert_eq!(locator.locate(&left).unwrap().account(), Some(other));
}

#[test]
fn an_eks_context_is_a_witness_only_for_its_own_server() {
    let locator = Locator::new().unwrap();
    for (server, account) in [
        (
            "https://a.gr7.eu-west-1.eks.amazonaws.com",
            Some("111122223333"),
        ),
        ("https://127.0.0.1", None),
    ] {
        let mut left = left("vol-0123456789abcdef0", &disk(""), "");
        left.cluster.context = Some("arn:aws:eks:eu-west-1:111122223333:cluster/prod".into());
        left.cluster.server = Some(server.into());
        assert_eq!(locator.locate(&left).unwrap().account(), account);
    }
}

#[test]
fn the_real_clis_answers_are_read_as_they_were_meant() {
    let lookups = crate::catalog::Lookups::built_in().unwrap().entries;
    let answers = from_yaml(include_str!("answers.yaml"));
    assert!(answers.len() > 10);
    for recorded in answers {
        let field = |name: &str| recorded[name].as_str().unwrap_or_default().to_owned();
        let mut questions = lookups.iter().flat_map(|lookup| &lookup.questions);
        let question = questions
            .find(|question| question.ask.starts_with(&field("ask")))
            .unwrap();
        let output = Output {
            is_success: recorded["exit"] == 0,
            stdout: field("stdout"),
            stderr: field("stderr"),
        };
        let answer = if question.by_host {
            read_hosts(&output, "shop-web-1.us-east-1.elb.amazonaws.com")
        } else {
            read(&output, &question.absent, Some("shop-prod"))
        };
        let meaning = match answer {
            Answer::Found => "found",
            Answer::Absent => "absent",
            Answer::Failed(_) => "failed",
        };
        assert_eq!(meaning, field("means"), "{recorded}");
    }
}

#[test]
fn nothing_from_a_cluster_becomes_a_flag_a_file_or_a_second_command() {
    let locator = Locator::new().unwrap();
    let ids = [
        "vol-0123456789abcdef0",
        "a.eu-west-2.elb.amazonaws.com",
        "arn:aws:s3:::photos",
        "gce://p/z1/m",
        "orders-1",
    ];
    let poison = prop::sample::select(vec![
        "--evil",
        "file://evil",
        "@evil",
        " evil",
        "';evil",
        "\nevil",
        "$(evil)",
        "{id}evil",
    ]);
    proptest!(crate::seeded(), |(id in prop::sample::select(ids.to_vec()), poison in poison, place in 0..4)| {
        let id = [format!("{poison}{id}"), format!("{id}{poison}"), id.into(), id.into()][place as usize].clone();
        let site = json!({"spec": {"forProvider": {"region": poison, "project": poison}}});
        let left = left(&id, &managed("rds.aws.upbound.io/v1", "Instance", site), &format!("aws:///{poison}/i-{poison}"));
        for command in locator.locate(&left).iter().flat_map(Located::lookup_commands) {
            // Two dashes within a name are harmless.
            prop_assert!(!command.contains("evil") || (place, poison) == (1, "--evil"), "{command}");
        }
    });
}
