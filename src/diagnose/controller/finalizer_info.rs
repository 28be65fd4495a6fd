//! What a finalizer, and the way in which it was added, tell about its controller.

use super::names::{Vendor, is_deployer, is_program, sounds_like_controller, words};
use crate::catalog::{Known, Runs};
use crate::diagnose::context::Context;
use crate::model::{Link, Manager, Object};

/// What is known about one finalizer before looking at the cluster.
pub struct FinalizerInfo<'a> {
    pub finalizer: String,
    /// Its entry in the catalog.
    pub known: Option<Known<'a>>,
    /// The entry of `managedFields` that added it.
    pub adder: Option<Manager>,
    /// The project that the adder's name points at.
    pub manager: Option<Vendor>,
    /// The project that the finalizer's own name points at.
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
        let former = cx.view.activity().former_finalizers(object);
        let former = former.iter().map(|(name, adder)| (name, adder.as_ref()));
        let mut rivals = Vec::new();
        for (name, adder) in present.chain(former) {
            if *name == self.finalizer {
                continue;
            }
            let other = Self::new(cx, object, name, adder);
            if self.is_rival(&other) {
                rivals.push(other);
            }
        }
        rivals
    }

    fn is_rival(&self, other: &Self) -> bool {
        let handler = self.handler();
        let has_same_handler = handler.is_some() && handler == other.handler();
        if has_same_handler || other.is_control_plane() {
            return false;
        }
        if let (Some(own), Some(theirs)) = (&self.domain, &other.domain)
            && own.is_domain()
            && theirs.is_domain()
        {
            return own != theirs;
        }
        matches!((&self.manager, &other.manager), (Some(own), Some(theirs)) if own != theirs)
    }

    /// The adder's name, if it added the finalizer for itself.
    fn handler(&self) -> Option<&str> {
        let adder = self.adder.as_ref()?;
        // An operator that creates its own objects puts its own finalizers on them.
        let is_own = !adder.creator
            || (sounds_like_controller(&words(&adder.name)) && !is_deployer(&adder.name));
        is_own.then_some(adder.name.as_str())
    }

    /// What ties something to the finalizer, given which vendors it `resembles`.
    pub fn link(&self, resembles: impl Fn(&Vendor) -> bool) -> Option<Link> {
        if self.manager.iter().any(&resembles) {
            return Some(Link::Manager);
        }
        self.domain.iter().any(resembles).then_some(Link::Domain)
    }

    /// Whether the adder is not the object's creator, whose finalizers may be anybody's.
    pub fn was_added_after_creation(&self) -> bool {
        self.adder.as_ref().is_some_and(|adder| !adder.creator)
    }

    /// Whether it is one of Kubernetes' own.
    pub fn is_control_plane(&self) -> bool {
        self.known
            .is_some_and(|known| known.controller.runs == Runs::ControlPlane)
    }

    /// The name of the program that added it.
    pub fn program(&self) -> Option<&str> {
        self.adder
            .as_ref()
            .map(|adder| adder.name.as_str())
            .filter(|name| is_program(name))
    }

    /// Whether the catalog says by which names or labels its controller is found.
    pub fn is_findable(&self) -> bool {
        self.known
            .is_some_and(|known| known.controller.is_findable())
    }
}
