//! The real `az`, against a mock of a login and of Resource Manager.

use std::sync::{Arc, Mutex};

use testbed::server::Incoming;

use super::*;

const SUBSCRIPTION: &str = "00000000-0000-4000-8000-000000000001";
const BALANCER: &str = "Microsoft.Network/loadBalancers/kubernetes";
const THINGS: [&str; 6] = [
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

/// What exists, and what the login may see of it.
#[derive(Default)]
struct Subscription {
    things: Vec<&'static str>,
    /// The names of the public addresses, which are all 192.0.2.7.
    addresses: Vec<String>,
    balancer: Value,
    /// The Application Gateways.
    gateways: Vec<Value>,
    sight: Sight,
}

#[derive(Clone, Copy, Default)]
enum Sight {
    #[default]
    Everything,
    /// Lists of the subscription succeed, and leave out this resource group.
    OtherGroups,
    /// The status and the code with which everything is refused.
    Nothing(u16, &'static str),
}

fn address(name: &str) -> String {
    id(&format!("Microsoft.Network/publicIPAddresses/{name}"))
}

/// The cluster's one load balancer, with the parts that pkg/provider/azure_standard.go of
/// kubernetes-sigs/cloud-provider-azure names after each Service.
fn shared_balancer(services: &[&str]) -> Value {
    let (mut frontends, mut rules) = (Vec::new(), Vec::new());
    for name in services {
        frontends.push(
            json!({"name": name, "id": id(&format!("{BALANCER}/frontendIPConfigurations/{name}"))}),
        );
        rules.push(json!({"name": format!("{name}-TCP-80"), "id": id(&format!("{BALANCER}/loadBalancingRules/{name}-TCP-80"))}));
    }
    json!({"id": id(BALANCER), "properties": {"frontendIPConfigurations": frontends, "loadBalancingRules": rules}})
}

fn gateway(address: &str) -> Value {
    let own = id("Microsoft.Network/applicationGateways/ingress");
    let frontend = json!({"id": format!("{own}/frontendIPConfigurations/private"), "properties": {"privateIPAddress": address}});
    json!({"id": own, "properties": {"frontendIPConfigurations": [frontend]}})
}

fn ingress(address: &str) -> Value {
    let rest = json!({"spec": {"defaultBackend": {"service": {"name": "front", "port": {"number": 80}}}},
                      "status": {"loadBalancer": {"ingress": [{"ip": address}]}}});
    held(
        object("networking.k8s.io/v1", "Ingress", "shop/front", rest),
        &["acme.test/gateway"],
    )
}

fn error(status: u16, code: &str) -> Reply {
    reply(
        status,
        json!({"error": {"code": code, "message": "The mock says so."}}),
    )
}

/// The login is what `tenant_discovery` in msal/authority.py of AzureAD/microsoft-authentication-library-for-python reads.
fn serve(subscription: &mut Subscription, request: &Incoming) -> Reply {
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
    match subscription.sight {
        Sight::Everything => {}
        Sight::OtherGroups if path.contains("/resourceGroups/") => {
            return error(403, "AuthorizationFailed");
        }
        Sight::OtherGroups => return reply(200, json!({"value": []})),
        Sight::Nothing(status, code) => return error(status, code),
    }
    if path == id(BALANCER) {
        if request.method == "PUT" {
            subscription.balancer = serde_json::from_slice(&request.body).unwrap();
        }
        return reply(200, subscription.balancer.clone());
    }
    if request.method == "DELETE" && path.contains("/publicIPAddresses/") {
        subscription.addresses.retain(|name| address(name) != path);
        return Reply::Send(200, String::new(), Vec::new());
    }
    let things = &mut subscription.things;
    let found = things
        .iter()
        .position(|thing| path.eq_ignore_ascii_case(&id(thing)));
    match (path.rsplit('/').next().unwrap(), found) {
        (_, Some(position)) if request.method == "DELETE" => {
            things.remove(position);
            Reply::Send(200, String::new(), Vec::new())
        }
        (_, Some(_)) => reply(200, json!({"id": path})),
        ("loadBalancers", _) => reply(200, json!({"value": [subscription.balancer]})),
        ("applicationGateways", _) => reply(200, json!({"value": subscription.gateways})),
        ("publicIPAddresses", _) => {
            let listed = subscription.addresses.iter().map(|name| json!({"name": name, "id": address(name), "properties": {"ipAddress": "192.0.2.7"}}));
            reply(200, json!({"value": Vec::from_iter(listed)}))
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
    let subscription = Arc::new(Mutex::new(Subscription::default()));
    let served = subscription.clone();
    let mock = Server::tls(plane, move |request| {
        serve(&mut served.lock().unwrap(), &request)
    });
    let objects = vec![
        balancer(json!({"ip": "192.0.2.7"})),
        ingress("192.0.2.9"),
        disk("data", "disk.csi.azure.com", &id(THINGS[0])),
        provisioned("nightly", &id(THINGS[1])),
        with(
            widget("acme.test", "shop/machine"),
            json!({"spec": {"providerID": format!("azure://{}", id(THINGS[2]))}}),
        ),
        provisioned("orders", &id(THINGS[3])),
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

    let open = items(&console.user.run("log leaks", 0).json["leaks"]);
    let service = open.iter().find(|leak| leak["id"] == "192.0.2.7").unwrap();
    let own = &format!("a{}", text(&service["from"]["uid"]).replace('-', ""))[..32];
    *subscription.lock().unwrap() = Subscription {
        things: THINGS.to_vec(),
        addresses: vec![format!("kubernetes-{own}")],
        balancer: shared_balancer(&["abystander", own]),
        gateways: vec![gateway("192.0.2.9")],
        sight: Sight::Everything,
    };
    let leaks = console.expect(8, "exists");
    for sight in [
        Sight::Nothing(404, "SubscriptionNotFound"),
        Sight::Nothing(403, "AuthorizationFailed"),
        Sight::OtherGroups,
    ] {
        subscription.lock().unwrap().sight = sight;
        console.expect(8, "unknown");
    }

    // Another's address with the same number stays, as does its part of the load balancer.
    subscription.lock().unwrap().sight = Sight::Everything;
    subscription
        .lock()
        .unwrap()
        .addresses
        .push("kubernetes-abystander".into());
    console.delete(&leaks);
    let addresses = std::mem::take(&mut subscription.lock().unwrap().addresses);
    assert_eq!(addresses, ["kubernetes-abystander"]);
    let balancer = subscription.lock().unwrap().balancer.to_string();
    assert!(
        balancer.matches("abystander").count() == 4 && !balancer.contains(own),
        "{balancer}"
    );
    // Other Ingresses use the gateway too, so no command deleted it.
    let (kept, gone): (Vec<Value>, Vec<Value>) = console
        .check()
        .into_iter()
        .partition(|leak| leak["id"] == "192.0.2.9");
    assert!(
        gone.len() == 7 && gone.iter().all(|leak| leak["check"] == "gone"),
        "{gone:#?}"
    );
    assert!(kept[0]["check"] == "exists" && items(&kept[0]["delete"]).is_empty());
    subscription.lock().unwrap().gateways = vec![gateway("192.0.2.10")];
    console.expect(1, "gone");
    console.expect(0, "");
}
