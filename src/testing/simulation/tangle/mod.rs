//! Whole runs on a calm cluster whose objects are tied together at random: by owners of any kind, by links that are no
//! owner reference, and by claims and their disks. Some of them are kept, excepted or protected.

mod controllers;
mod layout;
mod promises;

use std::collections::BTreeSet;
use std::time::Duration;

use jiff::Timestamp;

use self::controllers::Controllers;
pub use self::layout::Layout;
use self::layout::{OPERATORS_TYPES, SHOP};
use crate::catalog::Catalog;
use crate::cluster::Api;
use crate::diagnose::{CommandKind, Settings};
use crate::engine::Mode;
use crate::model::resource::CRDS;
use crate::model::text::plural;
use crate::model::{ClusterId, Exception, Target, Tick};
use crate::plan::Policy;
use crate::report::{Format, Report, Screen};
use crate::testing::fixture::type_of;
use crate::testing::simulation::promises::Verdict;
use crate::testing::simulation::schedule::{Schedule, Seconds};
use crate::testing::simulation::server::Server;
use crate::testing::simulation::store::Store;
use crate::testing::simulation::world::World;
use crate::testing::simulation::{Sre, conclude, each_seed, on_virtual_clock, start};
use crate::ui::{Ui, Verbosity};

/// The part of the world that a layout describes.
pub struct Tangle {
    layout: Layout,
    controllers: Controllers,
    /// The identifiers of what the dry run said would be destroyed.
    shown: BTreeSet<String>,
    /// The first promise that was broken.
    verdict: Verdict,
}

impl Tangle {
    pub fn new(layout: Layout, store: &mut Store) -> Self {
        Controllers::link(&layout, store);
        Self {
            layout,
            controllers: Controllers::default(),
            shown: BTreeSet::new(),
            verdict: Ok(()),
        }
    }

    pub fn step(&mut self, store: &mut Store, now: Seconds, time: Timestamp) {
        self.controllers.step(&self.layout, store, now, time);
        if self.verdict.is_ok() {
            self.verdict = promises::hold(
                &self.layout,
                store,
                &self.controllers.destroyed,
                &self.shown,
            );
        }
    }
}

fn targets(layout: &Layout) -> Vec<Target> {
    let crd = |at: &usize| {
        let (group, kind) = OPERATORS_TYPES[*at];
        let name = format!("{}.{group}", plural(&kind.to_lowercase()));
        Target {
            kind: "CustomResourceDefinition".into(),
            resource: CRDS.clone(),
            namespace: None,
            name,
        }
    };
    match (layout.command.command_kind, &layout.command.types[..]) {
        (CommandKind::Empty, []) => vec![Target::of_cluster(&ClusterId::default())],
        (CommandKind::Empty, types) => types.iter().map(crd).collect(),
        _ => vec![Target::of_namespace(SHOP)],
    }
}

async fn run(
    layout: &Layout,
    server: &Server<'_>,
    catalog: &Catalog,
    ui: &Ui,
    mode: Mode,
) -> Report {
    let (command, targets) = (&layout.command, targets(layout));
    let exception = |at: &usize| {
        let part = &layout.parts[*at];
        Exception {
            resource: type_of(&part.manifest).resource,
            namespace: part.namespace_or_self().map(Into::into),
            name: Some(part.name().into()),
        }
    };
    let settings = Settings {
        provisioned: command.provisioned,
        keep_volumes: command.keep_volumes,
        except: command.except.iter().map(exception).collect(),
        is_for_operator: !command.types.is_empty(),
        targets: targets
            .iter()
            .filter_map(Target::namespace_or_self)
            .map(Into::into)
            .collect(),
        ..Settings::new(
            command.command_kind,
            catalog,
            Duration::from_secs(5),
            Tick(Duration::MAX),
        )
    };
    let policy = Policy {
        allow: command.allow.iter().copied().collect(),
        ..Policy::default()
    };
    let discovery = server.discover().await.unwrap();
    let (mut session, _) = start(
        server,
        discovery,
        &settings,
        ui,
        ("run", policy, mode),
        targets,
        120.0,
    );
    session.run(&Sre::default()).await;
    conclude(session)
}

/// Returns how many things were destroyed, how many parts were kept, and whether the run succeeded.
fn simulate(seed: u64, catalog: &Catalog, ui: &Ui) -> Result<[usize; 3], String> {
    let layout = Layout::of(seed);
    let play = async {
        let server = Server::new(
            World::new(Schedule::of_tangle(layout.clone()), catalog),
            seed,
        );
        let preview = run(&layout, &server, catalog, ui, Mode::DryRun).await;
        let shown = preview
            .destroys
            .iter()
            .map(|thing| thing.id.clone())
            .collect();
        server.world.borrow_mut().tangle.as_mut().unwrap().shown = shown;
        let report = run(&layout, &server, catalog, ui, Mode::Flag).await;
        if ui.verbosity != Verbosity::Quiet {
            let screen = Screen {
                width: 160,
                ..ui.err
            };
            ui.say(&format!(
                "{:#?}",
                Vec::from_iter(
                    layout
                        .parts
                        .iter()
                        .map(|part| format!("{} {:?}", part.path, part.owners))
                )
            ));
            ui.show(
                &(preview.render(Format::Table, screen).unwrap()
                    + &report.render(Format::Table, screen).unwrap()),
            );
        }
        server.pass(20.0).await;
        server.broken.take().map_or(Ok(()), Err)?;
        let world = server.world.borrow();
        let Tangle {
            controllers: Controllers { destroyed, .. },
            verdict,
            ..
        } = world.tangle.as_ref().unwrap();
        verdict.clone()?;
        promises::judge(&layout, destroyed, &report)?;
        Ok([
            destroyed.len(),
            promises::kept(&layout).len(),
            usize::from(report.exit_code == 0),
        ])
    };
    on_virtual_clock(play)
        .map_err(|promise: String| format!("seed {seed}: {promise}\n  {:?}", layout.command))
}

#[test]
fn no_graph_makes_a_run_destroy_what_it_may_not() {
    each_seed("destroyed, kept, successes", simulate);
}

/// Each takes a coincidence that comes once in thousands of seeds.
#[test]
fn rare_graphs_break_no_promise() {
    let (catalog, ui) = (
        crate::testing::fixture::catalog(),
        Ui::new(Some(false), Verbosity::Quiet),
    );
    for (seed, what) in [
        (
            89714,
            "the target owns a claim elsewhere, which a protected namespace's workload mounts",
        ),
        (
            83708,
            "the same in a fix, and the workload is a protected claim's composite's",
        ),
        (
            75884,
            "one of a claim's two owners stays, and so its disk does",
        ),
    ] {
        fastrand::seed(seed);
        assert_eq!(simulate(seed, &catalog, &ui).err(), None, "{what}");
    }
}
