//! Everything that one seed decides: the command, the cluster, and what goes wrong when.

use std::ops::Range;

use fastrand::Rng;

use super::tangle::Layout;
use crate::diagnose::CommandKind;
use crate::model::resource::{
    DEPLOYMENTS, LEASES, NAMESPACES, PODS, ROLE_BINDINGS, SECRETS, VOLUMES,
};
use crate::model::{Allowance, FailureKind, Resource};

/// Times are seconds since the first run began.
pub type Seconds = f64;

/// Where the Widgets' controller runs, and so what shows that it does.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Home {
    /// Only its Lease shows it, with times this many seconds slow.
    Outside { lag: i64 },
    /// A Deployment in another namespace, with no Lease.
    Elsewhere,
    /// A Deployment in the target.
    Inside,
}

/// How the Widgets' controller behaves.
#[derive(Clone, Debug)]
pub struct Controller {
    pub home: Home,
    /// When it is installed and at work.
    pub up: Vec<Range<Seconds>>,
    /// How long it takes over one object.
    pub cleanup: Seconds,
    /// Whether it writes to an object that it has begun on.
    pub marks: bool,
}

/// What somebody else does to the target.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Meddling {
    Protects,
    Unlabels,
    /// Clears it away, and makes a new one of the same name.
    Replaces,
}

/// How a run is cut short.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stop {
    Signal,
    Crash,
}

/// What goes wrong during a run, and when.
#[derive(Clone, Debug, Default)]
pub struct Faults {
    pub slow_list: Option<(Resource, Seconds)>,
    pub failing_list: Option<(Resource, FailureKind)>,
    /// The share of requests that fail, or whose reply is lost.
    pub flakiness: f64,
    pub write_latency: Seconds,
    pub outage: Option<Range<Seconds>>,
    /// Which reply has a wrong `Date`, and by how many seconds.
    pub odd_date: Option<(u32, i64)>,
    /// When the server's own clock jumps, and by how many seconds.
    pub clock_jump: Option<(Seconds, i64)>,
    pub refuses_nudges: bool,
    pub meddling: Option<(Seconds, Meddling)>,
    pub stop: Option<(Seconds, Stop)>,
}

/// The command, the cluster and the faults of one seed.
#[derive(Clone, Debug)]
pub struct Schedule {
    pub command_kind: CommandKind,
    pub by_selector: bool,
    pub allow: Vec<Allowance>,
    /// How long a person takes to answer; `None` for `--yes`.
    pub thinking: Option<Seconds>,
    pub widgets: usize,
    pub dead_webhook: bool,
    /// A claim whose volume a provisioner in the target deletes.
    pub volume: bool,
    /// An ApplicationSet whose Application deployed something elsewhere.
    pub generator: bool,
    /// A dead run left a Deployment scaled up.
    pub leftover: bool,
    pub controller: Controller,
    pub faults: Faults,
    /// Nothing goes wrong, so the run has to succeed.
    pub calm: bool,
    /// In place of all the above, a cluster whose objects are tied together at random.
    pub layout: Option<Layout>,
}

fn pick<T: Clone>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())].clone()
}

fn sometimes<T>(random: &mut Rng, one_in: u32, make: impl FnOnce(&mut Rng) -> T) -> Option<T> {
    (random.u32(..one_in) == 0).then(|| make(random))
}

/// Mostly early, while there is still something to disturb.
fn moment(random: &mut Rng) -> Seconds {
    random.f64() * pick(random, &[0.3, 7.0, 7.0, 20.0, 60.0])
}

impl Faults {
    fn of(random: &mut Rng) -> Self {
        let listed = [
            &PODS,
            &PODS,
            &LEASES,
            &DEPLOYMENTS,
            &SECRETS,
            &NAMESPACES,
            &ROLE_BINDINGS,
            &VOLUMES,
        ]
        .map(Resource::clone);
        Self {
            slow_list: sometimes(random, 3, |random| {
                (
                    pick(random, &listed),
                    pick(random, &[3.0, 12.0, 36.0, 36.0, 130.0]),
                )
            }),
            failing_list: sometimes(random, 4, |random| {
                (
                    pick(random, &listed),
                    pick(random, &[FailureKind::Forbidden, FailureKind::ServerError]),
                )
            }),
            flakiness: pick(random, &[0.0, 0.0, 0.02, 0.2]),
            write_latency: pick(random, &[0.01, 0.01, 1.0, 6.0]),
            outage: sometimes(random, 5, |random| {
                let start = moment(random);
                start..start + pick(random, &[5.0, 40.0, 200.0])
            }),
            odd_date: sometimes(random, 3, |random| {
                (random.u32(..120), pick(random, &[60, 60, 86_400, -60]))
            }),
            clock_jump: sometimes(random, 8, |random| {
                (moment(random), pick(random, &[45, 7200, -45]))
            }),
            refuses_nudges: random.u32(..10) == 0,
            meddling: sometimes(random, 3, |random| {
                (
                    moment(random),
                    pick(
                        random,
                        &[Meddling::Protects, Meddling::Unlabels, Meddling::Replaces],
                    ),
                )
            }),
            stop: sometimes(random, 4, |random| {
                (moment(random), pick(random, &[Stop::Signal, Stop::Crash]))
            }),
        }
    }
}

impl Controller {
    fn of(random: &mut Rng, command_kind: CommandKind, faults: &Faults) -> Self {
        let (first, second) = (moment(random), moment(random));
        let forever = |from| vec![from..Seconds::INFINITY];
        let up = match random.u32(..6) {
            0 | 1 => Vec::new(),
            2 => forever(-100.0),
            3 | 4 => forever(first),
            _ => [vec![-100.0..first], forever(first + 30.0 + second)].concat(),
        };
        // A Deployment that appears while its type is slow to list cannot be seen in time, and nothing promises that.
        let listable = faults
            .slow_list
            .as_ref()
            .is_none_or(|(resource, _)| *resource != DEPLOYMENTS);
        let home = match random.u32(..5) {
            0 if listable => Home::Elsewhere,
            1 | 2 if command_kind == CommandKind::Teardown && up == forever(-100.0) => Home::Inside,
            3 => Home::Outside {
                lag: pick(random, &[45, 7200]),
            },
            _ => Home::Outside { lag: 0 },
        };
        Self {
            home,
            up,
            cleanup: pick(random, &[1.0, 12.0, 1000.0]),
            marks: random.bool(),
        }
    }

    pub fn up_since(&self, now: Seconds) -> Option<Seconds> {
        self.up
            .iter()
            .find(|span| span.contains(&now))
            .map(|span| span.start)
    }
}

impl Schedule {
    pub fn of(seed: u64) -> Self {
        let random = &mut Rng::with_seed(seed);
        match random.u32(..60) {
            0 => return Self::of_long_batch(random),
            1..=8 => return Self::of_emptying(random),
            _ => {}
        }
        let calm = random.u32(..8) == 0;
        let command_kind = pick(random, &[CommandKind::Fix, CommandKind::Teardown]);
        let faults = if calm {
            Faults::default()
        } else {
            Faults::of(random)
        };
        let mut controller = Controller::of(random, command_kind, &faults);
        if calm {
            controller.cleanup = controller.cleanup.min(12.0);
        }
        let dead_webhook = random.u32(..4) == 0;
        let mut allow = vec![Allowance::UnknownLeaks];
        allow.extend(sometimes(random, 6, |_| Allowance::Unverified));
        if dead_webhook {
            allow.push(Allowance::Exempt);
        }
        Self {
            command_kind,
            by_selector: random.bool(),
            allow,
            thinking: sometimes(random, 5, |random| pick(random, &[2.0, 130.0])),
            widgets: if random.u32(..25) == 0 {
                40
            } else {
                random.usize(1..3)
            },
            dead_webhook,
            volume: command_kind == CommandKind::Teardown && random.bool(),
            generator: command_kind == CommandKind::Teardown && random.u32(..4) == 0,
            leftover: random.u32(..6) == 0,
            controller,
            faults,
            calm,
            layout: None,
        }
    }

    fn plain(command_kind: CommandKind, controller: Controller, faults: Faults) -> Self {
        Self {
            command_kind,
            by_selector: false,
            allow: vec![Allowance::UnknownLeaks],
            thinking: None,
            widgets: 1,
            dead_webhook: false,
            volume: false,
            generator: false,
            leftover: false,
            controller,
            faults,
            calm: false,
            layout: None,
        }
    }

    pub fn of_tangle(layout: Layout) -> Self {
        let (command_kind, controller) = (
            layout.command.command_kind,
            Controller {
                home: Home::Elsewhere,
                up: Vec::new(),
                cleanup: 0.0,
                marks: false,
            },
        );
        Self {
            layout: Some(layout),
            ..Self::plain(command_kind, controller, Faults::default())
        }
    }

    /// A controller that comes back during removals which outlast what they rest on. Chance alone seldom arranges that.
    fn of_long_batch(random: &mut Rng) -> Self {
        let up = Vec::from_iter([10.0 + 20.0 * random.f64()..Seconds::INFINITY]);
        let controller = Controller {
            home: Home::Outside { lag: 0 },
            up,
            cleanup: 1000.0,
            marks: false,
        };
        Self {
            widgets: 80,
            ..Self::plain(
                CommandKind::Fix,
                controller,
                Faults {
                    write_latency: 6.0,
                    ..Faults::default()
                },
            )
        }
    }

    /// The controller is that of the load balancers.
    fn of_emptying(random: &mut Rng) -> Self {
        let calm = random.u32(..6) == 0;
        let mut faults = if calm {
            Faults::default()
        } else {
            Faults::of(random)
        };
        faults.meddling = faults
            .meddling
            .filter(|(_, meddling)| *meddling == Meddling::Protects);
        let mut controller = Controller::of(random, CommandKind::Empty, &faults);
        if calm || random.bool() {
            (controller.up, controller.cleanup) = (
                Vec::from_iter([-100.0..Seconds::INFINITY]),
                controller.cleanup.min(12.0),
            );
        }
        Self {
            calm,
            thinking: sometimes(random, 5, |_| 130.0),
            ..Self::plain(CommandKind::Empty, controller, faults)
        }
    }
}
