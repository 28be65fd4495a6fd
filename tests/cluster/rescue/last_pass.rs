//! A pass of the namespace controller deletes by name, and so from the new namespace too if a rescue does not see it out.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use testbed::server::Server;

use super::*;

/// Sees the deletions of a namespace's Secrets and claims, and takes nearly its timeout over one.
struct SlowWebhook {
    _server: Server,
    path: String,
    has_stalled: Arc<AtomicBool>,
    has_answered: Arc<AtomicBool>,
}

impl SlowWebhook {
    fn start(plane: &Plane, namespace: &str, quick_answers: usize) -> Self {
        let [has_stalled, has_answered] = [(); 2].map(|()| Arc::new(AtomicBool::new(false)));
        let (stalled, answered, count) = (
            has_stalled.clone(),
            has_answered.clone(),
            AtomicUsize::new(0),
        );
        let (_server, client) = Server::webhook(plane, move |_| {
            if count.fetch_add(1, SeqCst) == quick_answers {
                stalled.store(true, SeqCst);
                std::thread::sleep(Duration::from_secs(28));
                answered.store(true, SeqCst);
            }
            json!({"allowed": true})
        });
        let mut slow = webhook("Validating", namespace, "", client);
        let hook = &mut slow["webhooks"][0];
        hook["timeoutSeconds"] = 30.into();
        hook["namespaceSelector"] =
            json!({"matchLabels": {"kubernetes.io/metadata.name": namespace}});
        hook["rules"][0]["operations"] = json!(["DELETE"]);
        hook["rules"][0]["resources"] = json!(["secrets", "persistentvolumeclaims"]);
        Self {
            _server,
            path: plane.create(slow),
            has_stalled,
            has_answered,
        }
    }

    fn wait_until_stalled(&self) {
        eventually("the pass has stalled", || self.has_stalled.load(SeqCst));
    }
}

#[test]
#[ignore = "scripts/test-slow runs it"]
fn a_pass_of_the_namespace_controller_that_stalls_half_way_is_seen_out() {
    let (plane, user) = (shared(), User::admin(shared()));
    let provisioner = Provisioner::start(plane, "sequoia");
    let paths = shop(plane, "sequoia");
    // Of the Secret and the claim, one is deleted at once, and the other long after a pass would usually be over.
    let slow = SlowWebhook::start(plane, "sequoia", 1);
    let before = [&paths[0], &paths[1]].map(|path| uid(plane, path));
    plane.delete(&ns("sequoia"));
    slow.wait_until_stalled();

    user.run("rescue sequoia --yes", 0);
    assert!(
        slow.has_answered.load(SeqCst),
        "it ended before the pass did"
    );
    assert_back(plane, &paths);
    assert!(uid(plane, &paths[0]) != before[0] && uid(plane, &paths[1]) != before[1]);
    assert!(provisioner.erased().is_empty());
    plane.delete(&slow.path);
}

#[test]
#[ignore = "scripts/test-slow runs it"]
fn a_later_pass_that_a_webhook_stalls_is_seen_out_though_nothing_shows_it() {
    let (plane, user) = (shared(), User::admin(shared()));
    let provisioner = Provisioner::start(plane, "redwood");
    let paths = shop(plane, "redwood");
    delete_by_mistake(plane, "redwood", &paths[0]);
    let slow = SlowWebhook::start(plane, "redwood", 0);
    slow.wait_until_stalled();

    user.run("rescue redwood --yes", 0);
    assert!(
        slow.has_answered.load(SeqCst),
        "it ended before the pass did"
    );
    assert_back(plane, &paths);
    assert!(provisioner.erased().is_empty());
    plane.delete(&slow.path);
}

#[test]
#[ignore = "scripts/test-slow runs it"]
fn a_disk_stays_held_if_a_pass_is_never_seen_to_end_even_by_a_second_run() {
    let plane = Plane::from_pool();
    let user = User::admin(&plane);
    let [secret, claim, volume] = shop(&plane, "cypress");
    eventually("it is bound", || {
        plane.get(&volume)["status"]["phase"] == "Bound"
    });
    plane.signal_controllers("STOP");
    plane.delete(&ns("cypress"));
    // Past the controller's head start, and the time of a pass.
    std::thread::sleep(Duration::from_secs(10));
    let first = user.spawn("rescue cypress --yes");
    eventually("it is ended", || !plane.exists(&ns("cypress")));
    first.signal("KILL");
    first.ends(-1);
    plane.signal_controllers("CONT");

    user.run("rescue cypress --yes", 0)
        .mentions("did not finish with the old namespace")
        .mentions("Still set to keep the data");
    assert!(
        [&ns("cypress"), &secret, &claim]
            .iter()
            .all(|path| is_live(&plane, path))
    );
    assert_eq!(
        plane.get(&volume)["spec"]["persistentVolumeReclaimPolicy"],
        "Retain"
    );
}
