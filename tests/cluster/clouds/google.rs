//! The real `gcloud`, against a mock of the few calls that it makes.

use std::sync::{Arc, Mutex};

use testbed::server::Incoming;

use super::*;

const RULE: &str = "projects/shop-prod/regions/europe-west1/forwardingRules/front";
const THINGS: [&str; 7] = [
    RULE,
    "projects/shop-prod/zones/europe-west1-b/disks/data",
    "projects/shop-prod/global/snapshots/nightly",
    "projects/shop-prod/zones/europe-west1-b/instances/machine",
    "projects/shop-prod/locations/europe-west1-b/instances/files",
    "projects/shop-prod/instances/orders",
    "b/photos",
];

/// What exists, or `None` for a login that is denied.
type Project = Mutex<Option<Vec<&'static str>>>;

fn error(code: u16, reason: &str, message: &str) -> Reply {
    let status = if code == 404 {
        "NOT_FOUND"
    } else {
        "PERMISSION_DENIED"
    };
    reply(
        code,
        json!({"error": {"code": code, "message": message, "status": status, "errors": [{"message": message, "reason": reason}]}}),
    )
}

/// The description is that of `makeServiceDescription` in providers/gce/gce_loadbalancer_naming.go of kubernetes/cloud-provider-gcp.
fn rule(base: &str, suffix: &str, address: &str, service: &str, year: u16) -> Value {
    json!({
        "name": format!("front{suffix}"),
        "IPAddress": address,
        "description": json!({"kubernetes.io/service-name": service}).to_string(),
        "creationTimestamp": format!("{year}-01-01T00:00:00.000-08:00"),
        "selfLink": format!("{base}/{RULE}{suffix}"),
    })
}

/// The forms are those of the discovery documents of the Compute, Filestore, SQL Admin and Storage APIs.
fn serve(project: &Project, request: &Incoming) -> Reply {
    let path = request.path.split('?').next().unwrap();
    let base = format!("http://{}/compute/v1", request.header("host"));
    let mut project = project.lock().unwrap();
    let Some(things) = project.as_mut() else {
        return error(403, "forbidden", "Required permission is missing");
    };
    if path.ends_with("/aggregated/forwardingRules") {
        let mut rules = vec![rule(&base, "-other", "192.0.2.70", "shop/front", 2020)];
        if things.contains(&RULE) {
            rules.extend([
                rule(&base, "", "192.0.2.7", "shop/front", 2020),
                rule(&base, "-other-service", "192.0.2.7", "shop/front-udp", 2020),
                rule(
                    &base,
                    "-other-namespace",
                    "192.0.2.7",
                    "my-shop/front",
                    2020,
                ),
                rule(&base, "-other-later", "192.0.2.7", "shop/front", 2200),
            ]);
        }
        return reply(
            200,
            json!({"items": {"regions/europe-west1": {"forwardingRules": rules}}}),
        );
    }
    let resource = path.find("projects/").map_or(path, |start| &path[start..]);
    match things.iter().find(|thing| path.ends_with(*thing)) {
        Some(thing) => reply(
            200,
            json!({"name": thing.rsplit('/').next(), "settings": {}}),
        ),
        None => error(
            404,
            "notFound",
            &format!("The resource '{resource}' was not found"),
        ),
    }
}

#[test]
#[ignore = "scripts/test-clouds runs it"]
fn each_kind_is_found_and_a_denial_is_never_gone() {
    let cli = programs::cloud_cli("gcloud");
    testbed::on_loopback_only(|| follow(cli));
}

fn follow(cli: PathBuf) {
    let plane = &Plane::start();
    let project = Arc::new(Mutex::new(Some(THINGS.to_vec())));
    let deleted = Arc::new(Mutex::new(Vec::new()));
    let (served, asked) = (project.clone(), deleted.clone());
    let mock = Server::plain(move |request| {
        if request.method == "DELETE" {
            asked.lock().unwrap().push(request.path.clone());
            return error(403, "forbidden", "The mock deletes nothing");
        }
        serve(&served, &request)
    });
    let objects = vec![
        balancer(json!({"ip": "192.0.2.7"})),
        disk("data", "pd.csi.storage.gke.io", THINGS[1]),
        disk(
            "files",
            "filestore.csi.storage.gke.io",
            "modeInstance/europe-west1-b/files/vol1",
        ),
        provisioned("nightly", THINGS[2]),
        provisioned("machine", THINGS[3]),
        provisioned(
            "orders",
            &format!("https://sqladmin.googleapis.com/sql/v1beta4/{}", THINGS[5]),
        ),
        with(
            widget("acme.test", "shop/photos"),
            json!({"status": {"externalRef": "gs://photos"}, "metadata": {"annotations": {"cnrm.cloud.google.com/project-id": "shop-prod"}}}),
        ),
    ];
    let host = mock.url.replace("http://", "");
    let variables = [
        (
            "CLOUDSDK_API_ENDPOINT_OVERRIDES_COMPUTE",
            format!("{}/compute/v1/", mock.url),
        ),
        (
            "CLOUDSDK_API_ENDPOINT_OVERRIDES_STORAGE",
            format!("{}/storage/v1/", mock.url),
        ),
        (
            "CLOUDSDK_API_ENDPOINT_OVERRIDES_FILE",
            format!("{}/", mock.url),
        ),
        (
            "CLOUDSDK_API_ENDPOINT_OVERRIDES_SQL",
            format!("{}/", mock.url),
        ),
        ("CLOUDSDK_AUTH_ACCESS_TOKEN", "test".into()),
        ("GCE_METADATA_HOST", host.clone()),
        ("GCE_METADATA_ROOT", host.clone()),
        ("GCE_METADATA_IP", host),
    ];
    let user = leave_behind(plane, "gce://shop-prod/europe-west1-b/worker", objects);
    let console = Console {
        user,
        cli,
        variables: variables.into(),
    };

    let leaks = console.expect(7, "exists");
    assert!(deleted.lock().unwrap().is_empty());
    for command in leaks.iter().flat_map(|leak| items(&leak["delete"])) {
        console.shell(
            &format!(
                "export CLOUDSDK_CORE_DISABLE_PROMPTS=1; ! {}",
                text(&command)
            ),
            0,
        );
    }
    let deleted = deleted.lock().unwrap().concat();
    assert!(
        THINGS.iter().all(|thing| deleted.contains(thing)) && !deleted.contains("other"),
        "{deleted}"
    );

    *project.lock().unwrap() = None;
    console.expect(7, "unknown");
    *project.lock().unwrap() = Some(Vec::new());
    console.expect(7, "gone");
    console.expect(0, "");
}
