//! Finds a finalizer's controller, and judges it `running`, `failing`, `stopped`, `unknown` or `gone`.
//!
//! Nothing in Kubernetes records who handles a finalizer, so the controller is inferred from names,
//! rights and Leases. A wrong `gone` is the worst answer, and a needless `unknown` the second worst.
//!
//! # The method
//!
//! `Controllers::judge`, in `judge.rs`, is the way in.
//!
//! 1. **Read the finalizer** (`finalizer_info.rs`): its catalog entry, its domain, the field manager
//!    that added it, and its *rivals*, the object's finalizers that other programs handle. One of
//!    Kubernetes' own is judged by the Lease of kube-controller-manager alone (`judge.rs`).
//! 2. **Index the cluster** (`workload_index.rs`): workloads, loose pods, and the Leases that each
//!    holds. `rights.rs` reads RBAC backwards, from a type to the accounts that may write it.
//! 3. **Pick the candidates** (`search.rs`): each workload that passes a quick test (`assessor.rs`),
//!    and each account that may write the type and that nothing runs as.
//! 4. **Assess each candidate** (`assess.rs`):
//!    - Gather its traits (`assessor.rs`): its rights, its Leases, and the part that it plays in its
//!      project (`workload_names.rs`). `names.rs` says when two names resemble each other.
//!    - Find its link to the finalizer or the type (`link.rs`, `candidate.rs`). With none, it is no
//!      match.
//!    - Give it a tier (`rank.rs`). The catalog is the strongest, then the field manager's whole
//!      name, then its project, then the candidate's traits, and last a server or an agent with an
//!      account of its own.
//!    - Set it aside, or leave it in doubt, if it is another project's, a relative or without rights
//!      (`objections.rs`); tied only by a domain that others share (`shared_domain.rs`); or a
//!      webhook, a UI or the product that the operator manages (`assess.rs`).
//! 5. **Keep the best rank** (`search.rs`). The strongest match decides, however lively a weaker one
//!    is. Leases that no workload here holds are matches of their own.
//! 6. **See how the matches are doing** (`observe.rs`), by reading them again. If none is running,
//!    `finder.rs` repeats the search with the pods of the accounts that have no workload. It also
//!    keeps the results of steps 3 to 5 between diagnoses, in `../search_cache.rs`.
//! 7. **Look for work on the objects** (`activity.rs`): changes since the deletion began that no
//!    rival's controller explains.
//! 8. **Give the verdict** (`judge.rs`), as a `Judgement` (`judgement.rs`):
//!    - `unknown` if two programs match equally and only one is up.
//!    - `running` if a match is alive or the objects have just changed. Their conditions and Events
//!      say whether it can finish (`status.rs`).
//!    - Otherwise the best match's state: `failing`, `stopped`, or `unknown` for a CronJob.
//!    - With no match, `unknown` while anything could have been missed or something watches the
//!      type (`watches.rs`), and only then `gone`.
//! 9. **Explain it** (`evidence.rs`). For a running controller that is not at work, the caller asks
//!    `blocked.rs` whether a pause or a lost right keeps it from trying.
//!
//! `docs/verdicts.md` gives the same rules as a user meets them.
//!
//! # What belongs here
//!
//! Whatever tells who a controller is and whether it is alive. What to do about a verdict belongs in
//! `causes/finalizer.rs`, what a removal leaves behind in `leaks.rs`, and the wording in `report`.

mod activity;
mod assess;
mod assessor;
pub mod blocked;
mod candidate;
mod evidence;
mod finalizer_info;
mod finder;
mod judge;
mod judgement;
mod link;
mod lockout;
mod names;
mod objections;
mod observe;
mod rank;
mod rights;
mod search;
mod shared_domain;
mod status;
#[cfg(test)]
mod tests;
mod watches;
mod workload_index;
mod workload_names;

pub use judge::{Controllers, control_plane};
pub use judgement::Judgement;
pub use names::{Vendor, is_distinctive, words};
pub use rights::{RuleSpecificity, WRITE, Writers, groups};
pub use status::{latest_warning, reports_progress};
pub use workload_index::IndexedWorkload;
