//! What a finalizer, and the way in which it was added, tell about its controller.

use super::names::{Vendor, is_deployer, is_program, sounds_like_controller, words};
use crate::catalog::{Known, Runs};
use crate::diagnose::context::Context;
use crate::model::{Manager, Object};

/// What is known about one finalizer before looking at the cluster.
pub struct FinalizerInfo<'a> {
    pub finalizer: String,
    pub known: Option<Known<'a>>,
    pub adder: Option<Manager>,
    pub manager: Option<Vendor>,
    pub domain: Option<Vendor>,
}

impl<'a> FinalizerInfo<'a> {
    pub fn new(
        cx: &Context<'a>,
        object: &Object,
        finalizer: &str,
        adder: Option<&Manager>,
    ) -> Self {
        Self {
            finalizer: finalizer.into(),
            known: cx.settings.catalog.lookup(finalizer, object),
            adder: adder.cloned(),
            manager: adder.and_then(|adder| Vendor::of_manager(&adder.name)),
            domain: Vendor::of_finalizer(finalizer),
        }
    }

    /// The other finalizers that the object has, or had earlier in this run, and that another program handles.
    pub fn rivals(&self, cx: &Context<'a>, object: &Object) -> Vec<Self> {
        let present = object
            .finalizers
            .iter()
            .map(|name| (name, object.adder_of(name)));
        let former = cx
            .view
            .activity()
            .former_finalizers(object)
            .iter()
            .map(|(name, adder)| (name, adder.as_ref()));
        let others = present
            .chain(former)
            .filter(|(name, _)| **name != self.finalizer);
        others
            .map(|(name, adder)| Self::new(cx, object, name, adder))
            .filter(|other| self.is_apart_from(other))
            .collect()
    }

    fn is_apart_from(&self, other: &Self) -> bool {
        // An operator that creates its own objects puts its own finalizers on them.
        let speaks_for_itself = |adder: &&Manager| {
            !adder.creator
                || (sounds_like_controller(&words(&adder.name)) && !is_deployer(&adder.name))
        };
        let own_name = |clues: &Self| {
            clues
                .adder
                .as_ref()
                .filter(speaks_for_itself)
                .map(|adder| adder.name.clone())
        };
        let same_adder = own_name(self).is_some() && own_name(self) == own_name(other);
        let domains = self
            .domain
            .as_ref()
            .zip(other.domain.as_ref())
            .filter(|(a, b)| a.is_domain() && b.is_domain());
        let managers_differ = self
            .manager
            .as_ref()
            .zip(other.manager.as_ref())
            .is_some_and(|(a, b)| a != b);
        let built_in = other
            .known
            .is_some_and(|known| known.controller.runs == Runs::ControlPlane);
        !same_adder && !built_in && domains.map_or(managers_differ, |(a, b)| a != b)
    }

    /// The name of the program that added it.
    pub fn program(&self) -> Option<&str> {
        self.adder
            .as_ref()
            .map(|adder| adder.name.as_str())
            .filter(|name| is_program(name))
    }

    pub fn is_findable(&self) -> bool {
        self.known
            .is_some_and(|known| known.controller.is_findable())
    }
}
