//! What the searches for controllers have found, as data that outlasts one diagnosis.
//!
//! # Why a diagnosis may fill this
//!
//! A diagnosis is a pure function of the snapshot, the settings and the run's `Memory`, and the
//! engine's state changes only in `record`. `SearchCache` is a `RefCell` in that `Memory`, which a
//! diagnosis writes to. That keeps the rule, because the cache only memoises a pure function, and
//! holds nothing that could not be worked out again:
//!
//! - An entry is found by what it was made from: the `Question`, and the times at which the lists
//!   of workloads, Leases and RBAC were read. Once any list is read again, every entry is dropped.
//! - Making an entry asks the `View` for nothing new. The lists are asked for before the cache is,
//!   so a hit records the same wanted reads and gaps as a miss.
//! - An entry holds no verdict, and nothing that depends on the time. `controller/observe.rs` works
//!   out how the matches are doing anew in each diagnosis.
//! - `get_or_search` is the only way in, and does not say whether it had to search.
//!
//! The key leaves out the catalog, which is fixed for a run, and two inputs that can change while
//! the lists stand: discovery, which tells whose type owns a workload, and the state of a stray
//! pod, which is keyed by its uid. A change in those reaches the search when the lists are next
//! read. Any new input of a search belongs in `Question`.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use crate::model::{Dismissal, Link, Moment, NamespacedName, Object, ObjectRef, Resource};

/// Where a workload may write the type, best first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum AccessScope {
    /// Where the object is.
    Here,
    /// In other namespaces only, or by a role that it has lost its binding to.
    Elsewhere,
    None,
}

/// Something that is taken for the controller, as it was when the search was made.
#[derive(Clone)]
pub struct Match {
    /// A workload, a pod or a Lease.
    pub object: Rc<Object>,
    pub link: Link,
    pub access: AccessScope,
    /// Its only right to the object is a RoleBinding beside it.
    pub is_bound_beside: bool,
    /// A ClusterRole of its own for the type.
    pub role: Option<String>,
    /// The catalog, the manager's whole name or a volume's driver names it.
    pub is_certain: bool,
}

/// The result of the search for one finalizer on one type in one namespace.
#[derive(Default)]
pub struct Search {
    /// The strongest matches, with their Leases, and the Leases that are held from outside.
    pub matches: Vec<Match>,
    /// Leases that would count if no workload did.
    pub weaker: Vec<Match>,
    /// What may yet be the controller.
    pub doubts: Vec<(ObjectRef, Dismissal)>,
    pub set_aside: Vec<(ObjectRef, Dismissal)>,
    /// How many look-alikes there were beside the matches.
    pub others: usize,
    /// Workloads that may write to anything, and that nothing else links.
    pub all_powerful: Vec<ObjectRef>,
    /// Service accounts that were given this type, and that no workload uses.
    pub idle_accounts: Vec<NamespacedName>,
    /// Those, and the idle accounts with wide rights. A pod that no listed workload makes may run as one.
    pub vacant_accounts: Vec<NamespacedName>,
}

/// All that a search takes from one finalizer: its name, and who added it and whether they made the object.
pub type Signature = (String, Option<(String, bool)>);

/// What a search is asked. Objects with the same question share one search.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Question {
    pub resource: Resource,
    /// The finalizer's own, and then its rivals'.
    pub signatures: Vec<Signature>,
    /// The uids of the pods that are searched beside the listed workloads.
    pub strays: Vec<String>,
}

/// The results for one question. Only a RoleBinding makes them differ between namespaces.
pub struct Answers {
    /// For a cluster-scoped object, and for any namespace that has no result of its own.
    pub elsewhere: Rc<Search>,
    pub by_namespace: BTreeMap<String, Rc<Search>>,
}

/// The searches that were made of the latest lists. It spares going through every workload in every round.
#[derive(Default)]
pub struct SearchCache(RefCell<Entries>);

/// The answers that were drawn from one reading of the lists.
#[derive(Default)]
struct Entries {
    /// When each list was read.
    read_at: Vec<Moment>,
    answers: BTreeMap<Question, Answers>,
}

impl SearchCache {
    /// The result for an object in `namespace`. `search` runs while the cache is borrowed, so must not use it.
    pub(super) fn get_or_search(
        &self,
        read_at: &[Moment],
        question: Question,
        namespace: Option<&str>,
        search: impl FnOnce() -> Answers,
    ) -> Rc<Search> {
        let mut entries = self.0.borrow_mut();
        if entries.read_at != read_at {
            entries.read_at = read_at.to_vec();
            entries.answers.clear();
        }
        let answers = entries.answers.entry(question).or_insert_with(search);
        let local = namespace.and_then(|namespace| answers.by_namespace.get(namespace));
        local.unwrap_or(&answers.elsewhere).clone()
    }
}
