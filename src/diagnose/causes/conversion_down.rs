//! `conversion-down`: a CRD's conversion webhook cannot be reached.
//!
//! The CRD is never edited. `strategy: None` would unblock it, and erase fields of objects in every namespace.

use super::admission;
pub use super::unconverted::finding;
use crate::diagnose::inventory::contents::Trouble;
use crate::diagnose::target_diagnosis::TargetDiagnosis;
use crate::model::{Action, ApiType, Evidence, Operation, Purpose, Remedy, Speaker, Unconverted};

/// Looks at a type's list. The objects are deleted at their stored version, once nothing in `behind` remains.
pub fn find<'a>(
    case: &mut TargetDiagnosis<'a, '_>,
    of: &ApiType,
    trouble: &Trouble<'a>,
    behind: &[String],
) -> Option<String> {
    let failure = trouble.conversion_failure()?;
    let Trouble::Detour(_, objects) = *trouble else {
        return Some(case.add(
            finding(case.cx, &of.resource, Unconverted::Mixed).quoting(Speaker::Server, failure),
        ));
    };
    let mut deletes = Vec::new();
    if behind.is_empty() {
        for object in objects.iter().filter(|object| !object.is_deleting()) {
            if admission::obstacles(case, object, &Operation::Delete).is_empty() {
                deletes.push(Remedy::new(Action::Delete(Purpose::Doomed), object));
            }
        }
    }
    let version = objects
        .first()
        .map(|object| Evidence::ReachableAt(object.id.api_version.clone()));
    let finding =
        finding(case.cx, &of.resource, Unconverted::Reachable).quoting(Speaker::Server, failure);
    Some(case.add(finding.evidence(version).repair(deletes)))
}
