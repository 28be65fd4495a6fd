//! The real `aws`, against moto.

use std::path::Path;
use std::process::Command;

use testbed::Supervised;

use super::*;

const MOTO: &str = "127.0.0.1:5555";

fn start_moto(log: &Path) -> Supervised {
    let mut moto = Command::new(programs::moto());
    moto.args(["-H", "127.0.0.1", "-p", "5555"])
        .env("MOTO_EC2_LOAD_DEFAULT_AMIS", "false");
    let moto = Supervised::start(&moto, log);
    eventually("moto listens", || {
        std::net::TcpStream::connect(MOTO).is_ok()
    });
    moto
}

#[test]
#[ignore = "scripts/test-clouds runs it"]
fn each_kind_is_found_and_deleted_and_is_gone_only_with_a_witness() {
    let (cli, _) = (programs::cloud_cli("aws"), programs::moto());
    testbed::on_loopback_only(|| follow(cli));
}

fn follow(cli: PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let _moto = start_moto(&folder.path().join("moto.log"));
    let plane = &Plane::start();
    let variables = [
        ("AWS_ENDPOINT_URL", format!("http://{MOTO}")),
        ("AWS_ACCESS_KEY_ID", "test".into()),
        ("AWS_SECRET_ACCESS_KEY", "test".into()),
        ("AWS_EC2_METADATA_DISABLED", "true".into()),
    ];
    let mut console = Console {
        user: User::admin(plane),
        cli,
        variables: variables.into(),
    };
    let make = |line: &str| {
        console
            .shell(&format!("aws {line} --region us-east-1 --output text"), 0)
            .stdout
            .trim()
            .to_owned()
    };
    let machines =
        make("ec2 run-instances --image-id ami-12345678 --count 2 --query Instances[].InstanceId");
    let (node, machine) = machines.split_once('\t').unwrap();
    let host = make(
        "elb create-load-balancer --load-balancer-name front --availability-zones us-east-1a --listeners Protocol=tcp,LoadBalancerPort=80,InstancePort=80 --query DNSName",
    );
    let subnet = make("ec2 describe-subnets --query Subnets[0].SubnetId");
    let [capitalised, bystander] = ["Shop-Web", "Shop-Api"].map(|name| make(&format!(
        "elbv2 create-load-balancer --name {name} --subnets {subnet} --query LoadBalancers[0].DNSName"
    )));
    let volume = make("ec2 create-volume --size 5 --availability-zone us-east-1a --query VolumeId");
    let snapshot = make(&format!(
        "ec2 create-snapshot --volume-id {volume} --query SnapshotId"
    ));
    let share = make("efs create-file-system --query FileSystemId");
    let database = make(
        "rds create-db-instance --db-instance-identifier orders --engine postgres --db-instance-class db.t3.micro --allocated-storage 20 --query DBInstance.DBInstanceArn",
    );
    make("s3api create-bucket --bucket photos");
    let other = make(
        "sts assume-role --role-arn arn:aws:iam::999999999999:role/r --role-session-name other --query Credentials.[AccessKeyId,SecretAccessKey,SessionToken]",
    );
    let in_region = json!({"spec": {"region": "us-east-1"}});
    let objects = vec![
        balancer(json!({"hostname": host})),
        with(
            balancer(json!({"hostname": capitalised.to_lowercase()})),
            json!({"metadata": {"name": "web"}}),
        ),
        disk("data", "ebs.csi.aws.com", &volume),
        provisioned("orders", &database),
        // Nothing says which account these are in.
        disk("files", "efs.csi.aws.com", &share),
        with(provisioned("nightly", &snapshot), in_region.clone()),
        with(provisioned("photos", "arn:aws:s3:::photos"), in_region),
        with(
            widget("acme.test", "shop/machine"),
            json!({"spec": {"providerID": format!("aws:///us-east-1a/{machine}")}}),
        ),
    ];
    console.user = leave_behind(plane, &format!("aws:///us-east-1a/{node}"), objects);
    std::fs::copy(
        console.user.log_path(),
        console.user.file("unchecked.jsonl"),
    )
    .unwrap();

    let own = console.variables.clone();
    let keys = [
        "AWS_ACCESS_KEY_ID",
        "AWS_SECRET_ACCESS_KEY",
        "AWS_SESSION_TOKEN",
    ];
    console
        .variables
        .extend(keys.into_iter().zip(other.split('\t').map(String::from)));
    let elsewhere = console.check();
    assert!(
        elsewhere.len() == 8 && elsewhere.iter().all(|leak| leak["check"] != "gone"),
        "{elsewhere:#?}"
    );
    // moto lets any account see a bucket, and that sighting is not wanted below.
    std::fs::copy(
        console.user.file("unchecked.jsonl"),
        console.user.log_path(),
    )
    .unwrap();
    console.variables = own;

    let leaks = console.expect(8, "exists");
    console.delete(&leaks);
    console.shell("unwedge log leaks --fail-on leaks", 3);
    console.expect(8, "gone");
    let rest = "aws elbv2 describe-load-balancers --region us-east-1 --query LoadBalancers[].DNSName --output text";
    assert_eq!(console.shell(rest, 0).stdout.trim(), bystander);
    console.shell("unwedge log leaks --fail-on leaks && unwedge log verify", 0);

    // A log that never saw them exist has only the node and the ARN for witnesses.
    console
        .variables
        .insert("UNWEDGE_AUDIT_LOG", "unchecked.jsonl".into());
    let leaks = console.check();
    let gone = leaks
        .iter()
        .filter(|leak| leak["check"] == "gone")
        .map(|leak| text(&leak["from"]["name"]));
    assert_eq!(
        std::collections::BTreeSet::from_iter(gone),
        ["data", "front", "orders", "web"].map(String::from).into(),
        "{leaks:#?}"
    );

    console.shell(
        &format!("curl -sf -H 'Content-Type: text/plain' -d 0 http://{MOTO}/moto-api/reset-auth"),
        0,
    );
    console.expect(4, "unknown");
}
