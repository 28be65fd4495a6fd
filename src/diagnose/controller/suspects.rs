//! Finds the workloads and Leases that may be a finalizer's controller. Each way of looking fails alone, so all are used.

use super::evidence::{Evidence, Runner};
use super::names::{Mark, is_deployer, sounds_like_controller, words};
use super::rights::{Grant, Reach, Writers};
use crate::catalog::{Known, Runs};
use crate::diagnose::Context;
use crate::model::resource::is_built_in;
use crate::model::{Manager, Object};

/// What is known about one finalizer before looking at the cluster.
pub struct Clues<'a> {
    pub finalizer: String,
    pub known: Option<Known<'a>>,
    pub adder: Option<Manager>,
    pub manager: Option<Mark>,
    pub domain: Option<Mark>,
}

impl<'a> Clues<'a> {
    pub fn new(cx: &Context<'a>, object: &Object, finalizer: &str, adder: Option<&Manager>) -> Self {
        Self {
            finalizer: finalizer.into(),
            known: cx.settings.catalog.lookup(finalizer, object),
            adder: adder.cloned(),
            manager: adder.and_then(|adder| Mark::of_manager(&adder.name)),
            domain: Mark::of_finalizer(finalizer),
        }
    }

    /// The other finalizers that the object has, or had earlier in this run, and that another program handles.
    pub fn rivals(&self, cx: &Context<'a>, object: &Object) -> Vec<Self> {
        let present = object.finalizers.iter().map(|name| (name, object.adder_of(name)));
        let former = cx.view.activity().former_finalizers(object).iter().map(|(name, adder)| (name, adder.as_ref()));
        let others = present.chain(former).filter(|(name, _)| **name != self.finalizer);
        others
            .map(|(name, adder)| Self::new(cx, object, name, adder))
            .filter(|other| self.is_apart_from(other))
            .collect()
    }

    fn is_apart_from(&self, other: &Self) -> bool {
        // An operator that creates its own objects puts its own finalizers on them.
        let speaks_for_itself = |adder: &&Manager| {
            !adder.creator || (sounds_like_controller(&words(&adder.name)) && !is_deployer(&adder.name))
        };
        let own_name = |clues: &Self| clues.adder.as_ref().filter(speaks_for_itself).map(|adder| adder.name.clone());
        let same_adder = own_name(self).is_some() && own_name(self) == own_name(other);
        let domains = self.domain.as_ref().zip(other.domain.as_ref()).filter(|(a, b)| a.is_domain() && b.is_domain());
        let managers_differ = self.manager.as_ref().zip(other.manager.as_ref()).is_some_and(|(a, b)| a != b);
        let built_in = other.known.is_some_and(|known| known.controller.runs == Runs::ControlPlane);
        !same_adder && !built_in && domains.map_or(managers_differ, |(a, b)| a != b)
    }

    fn is_findable(&self) -> bool {
        self.known.is_some_and(|known| known.controller.is_findable())
    }
}

/// Why something may be the controller, strongest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tie {
    Catalog,
    Manager,
    Domain,
    /// The ties from here on are to the object's type, so hold for every finalizer on it alike.
    Group,
    Kind,
    Rights,
}

pub struct Suspect<'a> {
    /// A workload, a pod or a Lease.
    pub object: &'a Object,
    /// Its place in `Evidence::runners`; `None` for a Lease.
    pub runner: Option<usize>,
    pub tie: Tie,
    pub grant: Option<Grant<'a>>,
}

#[derive(Default)]
pub struct Search<'a> {
    pub suspects: Vec<Suspect<'a>>,
    /// What looked like it and is not, with the reason.
    pub dismissed: Vec<(&'a Object, String)>,
    /// Workloads that may write to anything.
    pub all_powerful: Vec<&'a Object>,
    /// Service accounts that were given this type, and that no workload uses.
    pub idle_accounts: Vec<(&'a str, &'a str)>,
}

/// How a workload or a Lease presents itself.
struct Looks<'l> {
    words: &'l [Vec<String>],
    hosts: &'l [&'l str],
}

impl Looks<'_> {
    fn resemble(&self, mark: Option<&Mark>) -> bool {
        mark.is_some_and(|mark| {
            self.words.iter().any(|name| mark.is_in(name)) || self.hosts.iter().any(|host| mark.covers_host(host))
        })
    }

    fn tie(&self, clues: &Clues, catalogued: bool) -> Option<Tie> {
        let ties = [
            (Tie::Catalog, catalogued),
            (Tie::Manager, self.resemble(clues.manager.as_ref())),
            (Tie::Domain, self.resemble(clues.domain.as_ref())),
        ];
        ties.into_iter().find_map(|(tie, holds)| holds.then_some(tie))
    }
}

struct Searcher<'a, 's> {
    cx: &'s Context<'a>,
    object: &'s Object,
    clues: &'s Clues<'a>,
    rivals: &'s [Clues<'a>],
    group: Option<Mark>,
    writers: Writers<'a>,
}

pub fn search<'a>(cx: &Context<'a>, object: &Object, clues: &Clues<'a>, rivals: &[Clues<'a>]) -> Search<'a> {
    let evidence = Evidence::of(cx);
    let resource = &object.id.resource;
    // Many programs may write to a built-in kind, so there neither the group nor RBAC identifies anybody.
    let custom = !is_built_in(&resource.group);
    let writers = evidence.rbac.writers(resource, object.id.ns(), &["update", "patch"], custom);
    let group = Mark::of_domain(&resource.group).filter(|_| custom);
    let searcher = Searcher { cx, object, clues, rivals, group, writers };
    let mut search = Search::default();
    for (index, runner) in evidence.runners.iter().enumerate() {
        searcher.consider_runner(&mut search, index, runner);
    }
    for lease in &evidence.leases {
        searcher.consider_lease(&mut search, lease);
    }
    let idle = |account: &(&str, &str)| !evidence.runners.iter().any(|runner| runner.account() == *account);
    search.idle_accounts = searcher.writers.specific().filter(idle).collect();
    search
}

impl<'a> Searcher<'a, '_> {
    fn consider_runner(&self, search: &mut Search<'a>, index: usize, runner: &Runner<'a>) {
        let looks = Looks { words: &runner.words, hosts: &runner.hosts };
        let grant = self.writers.grant(runner.account());
        let reach = grant.map_or(Reach::None, |grant| grant.reach);
        let direct = |clues: &Clues| looks.tie(clues, clues.known.is_some_and(|known| runner.is(known.controller)));
        let controls = || runner.words.iter().any(|name| sounds_like_controller(name));
        let named_for_kind = || {
            let kind = self.object.id.kind.to_lowercase();
            self.group.is_some()
                && controls()
                && runner.words.iter().flatten().any(|word| word.trim_end_matches('s') == kind)
        };
        let tie = direct(self.clues)
            .or_else(|| looks.resemble(self.group.as_ref()).then_some(Tie::Group))
            .or_else(|| (reach == Reach::Specific).then_some(Tie::Rights))
            .or_else(|| (reach == Reach::Broad && named_for_kind()).then_some(Tie::Kind));
        let Some(tie) = tie else {
            search.all_powerful.extend((reach == Reach::Broad && self.group.is_some()).then_some(runner.object));
            return;
        };
        // A company's own name is on all its workloads, so a mere resemblance needs rights or a controller's name.
        let marks = [&self.clues.manager, &self.clues.domain, &self.group];
        let namesake =
            || marks.into_iter().flatten().any(|mark| runner.words.iter().take(1).any(|name| mark.is_all_of(name)));
        let able = reach >= Reach::Elsewhere
            || (reach == Reach::None && !self.clues.is_findable() && (controls() || namesake()))
            || self
                .clues
                .adder
                .as_ref()
                .is_some_and(|adder| !adder.creator && runner.names.contains(&adder.name.as_str()));
        let dismissal = match tie {
            Tie::Catalog => None,
            _ if !able => Some("it has a like name, but shows no right to change this type".into()),
            _ => self.sibling(runner).or_else(|| self.claimed(tie, &direct)),
        };
        match dismissal {
            Some(reason) => search.dismissed.push((runner.object, reason)),
            None => search.suspects.push(Suspect { object: runner.object, runner: Some(index), tie, grant }),
        }
    }

    fn consider_lease(&self, search: &mut Search<'a>, lease: &'a Object) {
        let (name, holder) = (lease.id.name.as_str(), lease.lease().map_or("", |facts| facts.holder.as_str()));
        let looks = Looks { words: &[words(name), words(holder)], hosts: &[name] };
        let stems = || name.match_indices('-').filter_map(|(end, _)| name.get(..end)).chain([name]);
        let direct = |clues: &Clues| {
            looks.tie(clues, clues.known.is_some_and(|k| stems().any(|stem| k.controller.is_named(stem))))
        };
        let Some(tie) = direct(self.clues).or_else(|| looks.resemble(self.group.as_ref()).then_some(Tie::Group)) else {
            return;
        };
        let holds =
            |object: &Object| holder.strip_prefix(&object.id.name).is_some_and(|rest| rest.starts_with(['-', '_']));
        let held_by_other = search.dismissed.iter().any(|(object, _)| holds(object))
            && !search.suspects.iter().any(|s| holds(s.object));
        if !held_by_other && self.claimed(tie, &direct).is_none() {
            search.suspects.push(Suspect { object: lease, runner: None, tie, grant: None });
        }
    }

    /// The programs of one project share its name and often its RBAC. The catalog tells them apart.
    fn sibling(&self, runner: &Runner) -> Option<String> {
        let own = self.clues.known.filter(|known| known.controller.is_findable())?.controller;
        let mut family = self.cx.settings.catalog.controllers.iter().filter(|other| other.owner == own.owner);
        family.any(|other| runner.is(other)).then(|| format!("it is another part of {}", own.owner))
    }

    /// A tie to the type alone does not count where something better shows the program to be somebody else's.
    fn claimed(&self, tie: Tie, direct: &dyn Fn(&Clues) -> Option<Tie>) -> Option<String> {
        if tie < Tie::Group {
            return None;
        }
        if let Some(rival) = self.rivals.iter().find(|rival| direct(rival).is_some()) {
            return Some(format!("it handles {}", rival.finalizer));
        }
        let domain = self.clues.domain.as_ref().filter(|domain| domain.is_domain())?;
        let added_by_its_own = self.clues.manager.as_ref().is_some_and(|manager| domain.is_in(&words(&manager.text)));
        (tie == Tie::Group && (added_by_its_own || self.clues.is_findable()))
            .then(|| "it is this type's own operator, and the finalizer is another project's".into())
    }
}
