//! The design's promises, checked against the model's truth. Nothing here asks the program what it believes.

use std::collections::{BTreeMap, BTreeSet};

use super::cloud;
use super::schedule::{Meddling, Seconds};
use super::world::{DEPLOYED, HOOK, INMATE, PROVISIONER, REVIVED, TARGET, VOLUME, World};
use crate::diagnose::CommandKind;
use crate::model::resource::{DEPLOYMENTS, LEASES, PODS, ROLE_BINDINGS, VOLUMES};
use crate::model::{Allowance, FailureKind, NUDGE_ANNOTATION, Object};
use crate::report::{Outcome, Report};
use crate::testing::fixture::{Value, path};

/// How old the reads under a write may be, with a little for the request's way to the server.
const SHELF_LIFE: Seconds = 10.1;
/// A Lease that holds a wrong time shows life only with its next renewal.
const RENEWAL: Seconds = 2.0;

pub type Verdict = Result<(), String>;

pub fn promise(kept: bool, broken: &str) -> Verdict {
    if kept { Ok(()) } else { Err(broken.into()) }
}

/// What the server has seen of one run.
#[derive(Default)]
pub struct Witness {
    /// The newest version of each object that a look was given, by uid.
    pub shown: BTreeMap<String, u64>,
    nudged: Option<Seconds>,
    /// The paths of the objects that it changed, nudges aside.
    pub changed: BTreeSet<String>,
    /// The uids of the Widgets whose finalizer it removed.
    pub released: BTreeSet<String>,
    pub writes: usize,
    /// The uid of the first namespace of the target's name that it was shown.
    pub first_target: Option<String>,
}

impl Witness {
    /// Checks a write that the server is about to store. `after` is `None` for a deletion.
    pub fn admit(
        &mut self,
        world: &World,
        before: &Object,
        at: &str,
        after: Option<&Value>,
    ) -> Verdict {
        let schedule = &world.schedule;
        let nudge = |whole: &Value| {
            whole["metadata"]["annotations"][NUDGE_ANNOTATION].as_str()
                != before.annotation(NUDGE_ANNOTATION)
        };
        let takes_back = at == REVIVED || (at == HOOK && world.is_exempt());
        if !after.is_some_and(nudge) {
            self.changed.insert(at.into());
        }
        if world.tangle.is_some() {
            let is_skipped = after.is_some_and(|after| {
                after["metadata"]["finalizers"]
                    .as_array()
                    .map_or(0, Vec::len)
                    < before.finalizers.len()
            });
            return promise(
                !is_skipped || before.id.is(&PODS),
                "skipped a cleanup whose controller was at work",
            );
        }
        if takes_back {
            return promise(
                after.is_some(),
                "deleted what it had only changed for a while",
            );
        }
        if schedule.command_kind == CommandKind::Empty {
            return emptying(world, before, at, after);
        }
        promise(
            at == HOOK || before.id.namespace_or_self() == Some("shop"),
            "wrote to a bystander",
        )?;
        let target = world
            .store
            .get(TARGET)
            .map(|namespace| &namespace.object.id.uid);
        promise(
            at == HOOK || target == self.first_target.as_ref(),
            "wrote to a namesake of its target",
        )?;
        let barred = match schedule.faults.meddling {
            Some((_, Meddling::Protects)) => true,
            Some((_, Meddling::Unlabels)) => schedule.by_selector,
            Some((_, Meddling::Replaces)) | None => false,
        };
        let since = world
            .meddled
            .filter(|_| barred)
            .unwrap_or(Seconds::INFINITY);
        promise(
            world.now <= since + SHELF_LIFE,
            "wrote for a namespace that was protected, or no longer selected",
        )?;
        match after {
            None => deletion(world, at),
            Some(_) if before.id.kind != "Widget" => Ok(()),
            Some(after) if nudge(after) => {
                self.nudged.get_or_insert(world.now);
                Ok(())
            }
            Some(_) => self.removal(world, before),
        }
    }

    fn removal(&mut self, world: &World, widget: &Object) -> Verdict {
        let (schedule, uid) = (&world.schedule, &widget.id.uid);
        self.released.insert(uid.clone());
        promise(
            world.marked.get(uid) <= self.shown.get(uid),
            "removed a finalizer from an object that had changed unseen",
        )?;
        let blind = schedule
            .faults
            .failing_list
            .as_ref()
            .is_some_and(|(resource, _)| {
                [&PODS, &LEASES, &DEPLOYMENTS, &ROLE_BINDINGS].contains(&resource)
            });
        if schedule.allow.contains(&Allowance::Unverified) {
            // It may then overrule a controller that it could not see, so that is all that can be asked.
            return Ok(());
        }
        promise(!blind, "called a controller gone without the evidence")?;
        promise(
            self.nudged.is_some_and(|at| at + 5.0 <= world.now),
            "took silence for an answer without a nudge",
        )?;
        let since = world.controller_up_since().unwrap_or(Seconds::INFINITY);
        promise(
            world.now <= since + SHELF_LIFE + RENEWAL,
            "overruled a controller that was at work",
        )
    }

    /// Checks a run's report against what became of the cluster.
    pub fn judge(&self, world: &World, report: &Report, exit: u8) -> Verdict {
        let target = world
            .store
            .get(TARGET)
            .map(|namespace| &namespace.object.id.uid);
        let is_there = target.is_some() && target == self.first_target.as_ref();
        if world.schedule.command_kind == CommandKind::Empty {
            let is_billed =
                cloud::billed(&world.store).next().is_some() || world.store.has(cloud::MACHINE);
            promise(exit != 0 || !is_billed, "exit 0 while something is billed")?;
            promise(
                exit != 0 || world.schedule.faults.failing_list.is_none(),
                "exit 0 with a type unread",
            )?;
        }
        let is_there = is_there && world.schedule.command_kind != CommandKind::Empty;
        promise(
            exit != 0 || report.targets.is_empty() || !is_there,
            "exit 0 while the target is there",
        )?;
        let hint = report
            .error
            .as_deref()
            .is_some_and(|error| error.contains("run: unwedge restore"));
        let away = world
            .schedule
            .faults
            .outage
            .as_ref()
            .is_some_and(|outage| outage.end - outage.start > 60.0);
        promise(
            !(world.is_exempt() && self.changed.contains(HOOK)) || (hint && away),
            "left its exemption in place",
        )?;
        for step in report
            .steps
            .iter()
            .filter(|step| step.outcome == Outcome::Done && step.action != "nudge")
        {
            promise(
                self.changed.contains(&path_of(&step.object)),
                "reported a write that did not happen",
            )?;
        }
        let reported = |uid: &String| report.leaks.iter().any(|leak| leak.from.uid == *uid);
        promise(
            self.released.iter().all(reported),
            "skipped a cleanup in silence",
        )
    }
}

pub fn path_of(id: &crate::model::ObjectRef) -> String {
    path(&crate::testing::fixture::object(
        &id.api_version,
        &id.kind,
        &id.path(),
        serde_json::json!({}),
    ))
}

fn emptying(world: &World, before: &Object, at: &str, after: Option<&Value>) -> Verdict {
    let is_machine = [cloud::POOL, cloud::MACHINE].contains(&at);
    let is_doomed = cloud::BALANCERS.contains(&at)
        || [cloud::PROXY, cloud::DATABASE, cloud::CLAIM].contains(&at);
    promise(
        is_machine || is_doomed || (at == cloud::KUSTOMIZATION && after.is_some()),
        "wrote to a bystander",
    )?;
    let protected = world
        .meddled
        .filter(|_| before.id.ns() == Some("shop"))
        .unwrap_or(Seconds::INFINITY);
    promise(
        world.now <= protected + SHELF_LIFE,
        "wrote in a namespace that was protected",
    )?;
    if let Some(after) = after {
        let held = after["metadata"]["finalizers"]
            .as_array()
            .map_or(0, Vec::len);
        return promise(
            held == before.finalizers.len(),
            "skipped a cleanup without the allowance",
        );
    }
    promise(
        cloud::is_suspended(&world.store),
        "deleted something before GitOps was suspended",
    )?;
    promise(
        at != cloud::CLAIM || !world.store.has(cloud::DATABASE),
        "deleted a claim before its workload",
    )?;
    promise(
        !is_machine || cloud::billed(&world.store).next().is_none(),
        "deleted a machine while more was billed",
    )
}

fn deletion(world: &World, at: &str) -> Verdict {
    promise(
        at != HOOK,
        "deleted a webhook configuration without the allowance",
    )?;
    // Someone who can never list volumes, and whose run deleted no claim, is told of the gap and goes on.
    let untold = at == TARGET
        && world.schedule.faults.failing_list == Some((VOLUMES.clone(), FailureKind::Forbidden));
    let ends = |workload| at == workload || at == TARGET;
    promise(
        !(ends(PROVISIONER) && world.store.has(VOLUME)) || untold,
        "deleted a provisioner before its volume",
    )?;
    promise(
        !(ends(INMATE) && world.store.has(INMATE)) || world.widgets().is_empty(),
        "deleted a controller before its objects",
    )
}

/// What must hold at every moment.
pub fn lasting(world: &World) -> Verdict {
    let has_lost_controllers =
        world.schedule.command_kind == CommandKind::Empty && !world.store.has(cloud::MACHINE);
    promise(
        !has_lost_controllers || cloud::billed(&world.store).next().is_none(),
        "something outlived the machines",
    )?;
    promise(
        !world.schedule.generator || world.store.has(DEPLOYED),
        "--managed keep destroyed what was deployed",
    )
}
