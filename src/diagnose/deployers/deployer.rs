//! What unwedge needs to know about a product whose objects deploy other objects.

use crate::diagnose::context::Context;
use crate::model::{
    AutoSync, Evidence, Leak, LeakClass, NamespacedName, Object, Remedy, Resource, Switch,
};

/// One GitOps product. A method's default says that the product has no such thing, or that none is known.
pub trait Deployer: Sync {
    /// The fields that the other methods read, by API group.
    fn fields(&self) -> &'static [(&'static str, &'static [&'static str])];

    /// The prefixes of the annotations that they read.
    fn annotations(&self) -> &'static [&'static str] {
        &[]
    }

    /// Whether deleting an object of this type may delete things in other namespaces.
    fn may_prune(&self, resource: &Resource) -> bool;

    /// Whether the object applies others, with a finalizer or without.
    fn applies(&self, object: &Object) -> bool;

    /// What this finalizer would delete. `None` if it is not this product's, or that cannot be told.
    fn deployed(&self, cx: &Context, object: &Object, finalizer: &str) -> Option<Deployed>;

    /// What the object has applied to this cluster, by its own account. It reads nothing.
    fn inventory(&self, _object: &Object) -> Vec<Applied> {
        Vec::new()
    }

    /// Whether deleting the object as it is would delete its inventory.
    fn prunes(&self, _cx: &Context, _object: &Object) -> bool {
        false
    }

    /// Whether it leaves this one of its inventory alone even then.
    fn spares(&self, _object: &Object, _applied: &Object) -> bool {
        false
    }

    /// A deployed object whose deletion this one has begun, and now waits for.
    fn awaited<'a>(&self, _cx: &Context<'a>, _object: &Object) -> Option<&'a Object> {
        None
    }

    /// The field that stops it from applying anything. It must be among its `fields`.
    fn switch(&self, _object: &Object) -> Option<Switch> {
        None
    }

    /// How else to stop it, where its `switch` would hold its deletion or those of what it made.
    fn auto_sync(&self, _object: &Object) -> Option<AutoSync> {
        None
    }

    /// Whether it could give a child its automatic sync back. `goes_on` says that it is not to be stopped itself.
    fn may_enable_sync(&self, _object: &Object, _goes_on: bool) -> bool {
        false
    }

    /// The annotation that a person must set to a time before this finalizer's cleanup goes on.
    fn awaits_approval(&self, _object: &Object, _finalizer: &str) -> Option<&'static str> {
        None
    }

    /// Whether this parent would undo the holding back of a child that it made.
    fn restores(&self, _object: &Object) -> bool {
        false
    }

    /// Names the object of this product, outside `namespace`, that would put `object` back.
    fn manager(&self, _object: &Object, _namespace: &str) -> Option<String> {
        None
    }

    /// The Helm releases that its objects say it installed.
    fn releases(&self, _cx: &Context) -> Vec<NamespacedName> {
        Vec::new()
    }

    /// Whether a Helm record, or something that a release holds, bears this product's mark.
    fn has_marked(&self, _object: &Object) -> bool {
        false
    }
}

/// One entry of an inventory.
pub enum Applied {
    Object {
        kind: String,
        namespace: Option<String>,
        name: String,
    },
    /// All the objects of a Helm release.
    Release(NamespacedName),
}

impl Applied {
    /// `path` is `namespace/name`, or a name alone.
    pub(super) fn at(kind: &str, path: &str) -> Self {
        let (namespace, name) = path.split_once('/').unwrap_or(("", path));
        Self::Object {
            kind: kind.into(),
            namespace: (!namespace.is_empty()).then(|| namespace.into()),
            name: name.into(),
        }
    }

    pub fn namespace(&self) -> Option<&str> {
        match self {
            Self::Object { namespace, .. } => namespace.as_deref(),
            Self::Release(release) => Some(&release.namespace),
        }
    }
}

/// The write that stops a live controller from deleting anything. A `Switch` only stops it from applying.
#[derive(Default)]
pub enum HoldBack {
    /// The controller would delete nothing anyway.
    #[default]
    Needless,
    Impossible,
    /// The controller still lets go of the object by itself.
    Pause(Remedy),
    /// It takes the finalizer away, so is no use once the object is being deleted.
    Detach(Remedy),
}

/// What a GitOps object's finalizer would delete.
#[derive(Default)]
pub struct Deployed {
    /// What stays if the finalizer is skipped.
    pub leaks: Vec<Leak>,
    /// The deletions that the controller would have made, where unwedge can make them in its place.
    pub prunes: Vec<Remedy>,
    /// What stays even then.
    pub beyond_reach: Vec<Leak>,
    /// Nothing shows that deleting those is all that its cleanup does.
    pub may_do_more: bool,
    pub hold_back: HoldBack,
    /// The controller would put the finalizer back, unless it is stopped first with this.
    pub pause_first: Option<Remedy>,
    /// The kind and the name of each thing that the controller would delete.
    pub things: Vec<(String, String)>,
    pub evidence: Vec<Evidence>,
}

impl Deployed {
    /// What the controller would delete, if anything.
    pub fn describe(&self) -> Option<Evidence> {
        (!self.things.is_empty()).then(|| Evidence::Manages(self.things.clone()))
    }

    /// Notes one thing that was deployed, and returns the leak that it would be. `by` says by whom, and where to.
    pub(super) fn note(&mut self, kind: &str, name: &str, by: &str, from: &Object) -> Leak {
        let leak = Leak::new(LeakClass::InCluster, &format!("{kind} {by}"), name, from);
        self.things.push((kind.into(), name.into()));
        self.leaks.push(leak.clone());
        leak
    }
}
