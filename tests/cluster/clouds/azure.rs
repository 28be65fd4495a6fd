//! The real `az`, against a mock of a login and of Resource Manager.

use std::sync::{Arc, Mutex};

use testbed::server::Incoming;

use super::*;

const SUBSCRIPTION: &str = "00000000-0000-4000-8000-000000000001";
const THINGS: [&str; 7] = [
    "Microsoft.Network/publicIPAddresses/front",
    "Microsoft.Compute/disks/data",
    "Microsoft.Compute/snapshots/nightly",
    "Microsoft.Compute/virtualMachines/machine",
    "Microsoft.DBforPostgreSQL/flexibleServers/orders",
    "Microsoft.Storage/storageAccounts/store/fileServices/default/shares/files",
    "Microsoft.Storage/storageAccounts/store/blobServices/default/containers/photos",
];

fn id(thing: &str) -> String {
    format!("/subscriptions/{SUBSCRIPTION}/resourceGroups/shop/providers/{thing}")
}

/// What exists, or the status and the code with which everything is refused.
type Subscription = Mutex<Result<Vec<&'static str>, (u16, &'static str)>>;

fn error(status: u16, code: &str) -> Reply {
    reply(
        status,
        json!({"error": {"code": code, "message": "The mock says so."}}),
    )
}

/// The login is what `tenant_discovery` in msal/authority.py of AzureAD/microsoft-authentication-library-for-python reads.
fn serve(subscription: &Subscription, request: &Incoming) -> Reply {
    let path = request.path.split('?').next().unwrap();
    let login = format!("https://{}/adfs", request.header("host"));
    if path.ends_with("openid-configuration") {
        return reply(
            200,
            json!({"issuer": login, "authorization_endpoint": format!("{login}/authorize"), "token_endpoint": format!("{login}/token")}),
        );
    } else if path.ends_with("/token") {
        return reply(
            200,
            json!({"access_token": "test", "token_type": "Bearer", "expires_in": 3600}),
        );
    } else if path == "/subscriptions" {
        let own = json!({"id": format!("/subscriptions/{SUBSCRIPTION}"), "subscriptionId": SUBSCRIPTION, "displayName": "shop", "state": "Enabled", "tenantId": "adfs"});
        return reply(200, json!({"value": [own]}));
    }
    let mut subscription = subscription.lock().unwrap();
    let things = match subscription.as_mut() {
        Ok(things) => things,
        Err((status, code)) => return error(*status, code),
    };
    let found = things
        .iter()
        .position(|thing| path.eq_ignore_ascii_case(&id(thing)));
    match (path.rsplit('/').next().unwrap(), found) {
        (_, Some(position)) if request.method == "DELETE" => {
            things.remove(position);
            Reply::Send(200, String::new(), Vec::new())
        }
        (_, Some(_)) => reply(200, json!({"id": path})),
        ("loadBalancers", _) => reply(200, json!({"value": []})),
        ("publicIPAddresses", _) => {
            let address = things
                .contains(&THINGS[0])
                .then(|| json!({"id": id(THINGS[0]), "properties": {"ipAddress": "192.0.2.7"}}));
            reply(200, json!({"value": Vec::from_iter(address)}))
        }
        (provider, _) if provider.starts_with("Microsoft.") => {
            let types = [
                "disks",
                "snapshots",
                "virtualMachines",
                "flexibleServers",
                "storageAccounts",
            ];
            reply(
                200,
                json!({"resourceTypes": types.map(|name| json!({"resourceType": name, "apiVersions": ["2024-01-01"]}))}),
            )
        }
        _ => error(404, "ResourceNotFound"),
    }
}

#[test]
#[ignore = "scripts/test-clouds runs it"]
fn each_kind_is_found_and_deleted_and_a_wrong_subscription_is_never_gone() {
    let cli = programs::cloud_cli("az");
    testbed::on_loopback_only(|| follow(cli));
}

fn follow(cli: PathBuf) {
    let plane = &Plane::start();
    let subscription = Arc::new(Mutex::new(Ok(THINGS.to_vec())));
    let served = subscription.clone();
    let mock = Server::tls(plane, move |request| serve(&served, &request));
    let objects = vec![
        balancer(json!({"ip": "192.0.2.7"})),
        disk("data", "disk.csi.azure.com", &id(THINGS[1])),
        provisioned("nightly", &id(THINGS[2])),
        with(
            widget("acme.test", "shop/machine"),
            json!({"spec": {"providerID": format!("azure://{}", id(THINGS[3]))}}),
        ),
        provisioned("orders", &id(THINGS[4])),
        disk("files", "file.csi.azure.com", "shop#store#files###shop"),
        disk("photos", "blob.csi.azure.com", "shop#store#photos##shop#"),
    ];
    let user = leave_behind(
        plane,
        &format!("azure://{}", id("Microsoft.Compute/virtualMachines/worker")),
        objects,
    );
    user.write("authority.pem", &plane.certificate);
    let variables = [
        (
            "REQUESTS_CA_BUNDLE",
            user.file("authority.pem").display().to_string(),
        ),
        ("AZURE_CORE_INSTANCE_DISCOVERY", "false".into()),
        ("AZURE_CORE_DISABLE_CONFIRM_PROMPT", "true".into()),
        ("AZURE_CORE_COLLECT_TELEMETRY", "false".into()),
    ];
    let console = Console {
        user,
        cli,
        variables: variables.into(),
    };
    let url = &mock.url;
    console.shell(&format!(
        "az cloud register -n mock --skip-endpoint-discovery --endpoint-resource-manager {url} --endpoint-active-directory {url}/adfs --endpoint-active-directory-resource-id {url}
         az cloud set -n mock
         az login --service-principal --tenant adfs -u test -p test"), 0);

    let leaks = console.expect(7, "exists");
    for refusal in [(404, "SubscriptionNotFound"), (403, "AuthorizationFailed")] {
        *subscription.lock().unwrap() = Err(refusal);
        console.expect(7, "unknown");
    }
    *subscription.lock().unwrap() = Ok(THINGS.to_vec());
    console.delete(&leaks);
    console.expect(7, "gone");
    console.expect(0, "");
}
