//! Follows a deleting object to whatever holds it.

use std::collections::BTreeSet;

use super::causes;
use super::target_diagnosis::TargetDiagnosis;
use crate::model::{Finding, Object};

/// Longer chains of owners are cut here, so that no cluster can overflow the stack.
const MAX_CHAIN_LENGTH: usize = 64;

/// Adds the findings for a deleting object, and returns their ids.
pub fn explain<'a>(case: &mut TargetDiagnosis<'a, '_>, object: &'a Object) -> Vec<String> {
    if let Some(ids) = case.explained.get(object.id.uid.as_str()) {
        return ids.clone();
    }
    if case.is_on_chain(object) || case.chain.len() > MAX_CHAIN_LENGTH {
        return Vec::new();
    }
    case.chain.push(&object.id.uid);
    let mut ids = Vec::from_iter(causes::pods::find(case, object));
    let mut seen = BTreeSet::new();
    for finalizer in &object.finalizers {
        if !seen.insert(finalizer) {
            continue;
        }
        let finding = causes::crd_terminating::find(case, object, finalizer, explain)
            .or_else(|| causes::waiting::on_control_plane(case, object, finalizer, &ids, explain))
            .unwrap_or_else(|| causes::finalizer::find_behind(case, object, finalizer, explain));
        ids.push(case.add(Finding {
            finalizer: Some(finalizer.clone()),
            ..finding
        }));
    }
    if ids.is_empty() {
        ids.push(case.add(causes::other::lingering(case.cx, object)));
    }
    case.chain.pop();
    case.explained.insert(&object.id.uid, ids.clone());
    ids
}
