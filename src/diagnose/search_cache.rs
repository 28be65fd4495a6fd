//! What the searches for controllers have found, as data that outlasts one diagnosis.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use crate::model::{Dismissal, Link, Moment, NamespacedName, Object, ObjectRef, Resource};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum AccessScope {
    Here,
    /// In other namespaces only, or by a role that it has lost its binding to.
    Elsewhere,
    None,
}

#[derive(Clone)]
pub struct Match {
    /// A workload, a pod or a Lease.
    pub object: Rc<Object>,
    pub link: Link,
    pub power: AccessScope,
    /// Its only right to the object is a RoleBinding beside it.
    pub is_bound_beside: bool,
    /// A ClusterRole of its own for the type.
    pub role: Option<String>,
}

/// What the survey says about one finalizer on one type in one namespace. It holds for as long as the survey does.
#[derive(Default)]
pub struct Search {
    /// The strongest matches, with their Leases, and the Leases that are held from outside.
    pub suspects: Vec<Match>,
    /// Leases that would count if no workload did.
    pub weaker: Vec<Match>,
    /// What may yet be the controller.
    pub doubts: Vec<(ObjectRef, Dismissal)>,
    pub set_aside: Vec<(ObjectRef, Dismissal)>,
    /// How many look-alikes there were beside the suspects.
    pub others: usize,
    pub all_powerful: Vec<ObjectRef>,
    /// Service accounts that were given this type, and that no workload uses.
    pub idle_accounts: Vec<NamespacedName>,
    /// Those, and the idle accounts with wide rights. A pod that no listed workload makes may run as one.
    pub vacant_accounts: Vec<NamespacedName>,
}

/// All that a search takes from one finalizer's clues: its name, and who added it and whether they made the object.
pub type Signature = (String, Option<(String, bool)>);

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Question {
    pub resource: Resource,
    /// The finalizer's own, and then its rivals'.
    pub signatures: Vec<Signature>,
    /// The uids of the pods that are searched beside the survey.
    pub strays: Vec<String>,
}

pub struct Answers {
    pub elsewhere: Rc<Search>,
    pub by_namespace: BTreeMap<String, Rc<Search>>,
}

/// The searches that were made of the latest survey, with when its lists were read. Making them anew would give the
/// same, at the cost of going through every workload in every round.
#[derive(Default)]
pub struct SearchCache(pub(super) RefCell<(Vec<Moment>, BTreeMap<Question, Answers>)>);
