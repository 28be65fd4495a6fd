//! What became of an exemption that was made for a namespace: it takes a moment, and may be undone.

use std::collections::BTreeMap;
use std::time::Duration;

use compact_str::CompactString;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;

use crate::diagnose::cached_context::CachedContext;
use crate::model::text::after;
use crate::model::{
    Change, ChangeKind, EXEMPT_LABEL, Finding, Object, Outlook, Problem, Target, selects,
};

/// How long every API server may take to see a changed configuration.
const PROPAGATION: Duration = Duration::from_secs(15);

/// Whether a guard with this selector takes the namespace in, once that has the label which follows an exemption.
pub fn applies(selector: &LabelSelector, namespace: &Object) -> bool {
    let own = namespace
        .labels
        .iter()
        .chain([(EXEMPT_LABEL, namespace.id.uid.as_str())]);
    let labels: BTreeMap<CompactString, CompactString> =
        own.map(|(key, value)| (key.into(), value.into())).collect();
    selects(selector, &labels.into())
}

/// The finding for a guard that still refuses although the namespace was exempted from it. `applies` says whether
/// its selector takes the namespace in.
pub fn aftermath(
    cx: &CachedContext,
    guard: &Object,
    kind: &ChangeKind,
    namespace: &Object,
    working: bool,
    applies: bool,
) -> Option<Finding> {
    let ours = cx.memory.exempted.get(&(
        Target::from(&guard.id),
        kind.clone(),
        namespace.id.uid.clone(),
    ));
    let noted = Change::on(guard)
        .into_iter()
        .find(|change| change.id.kind == *kind && change.id.namespace_uid == namespace.id.uid);
    let made = match ours {
        Some(tick) => cx.view.moment().time_of(*tick),
        None => noted?.made,
    };
    let until = after(made, PROPAGATION);
    if !applies && cx.now() < until {
        let name = if let ChangeKind::Exempt { webhook } = kind {
            webhook
        } else {
            &guard.id.name
        };
        let finding = Finding::new(
            Problem::ExemptionPending(name.clone()),
            &guard.id,
            &namespace.id.name,
        );
        return Some(finding.outlook(Outlook::Until(until)));
    }
    if ours.is_none() || !applies {
        return None;
    }
    // This run made the exemption, and the selector takes the namespace in again: somebody undid it.
    let writer = guard
        .managers
        .iter()
        .filter(|manager| manager.name != "unwedge")
        .max_by_key(|manager| manager.time);
    let problem = Problem::ExemptionReverted {
        by: writer.map(|manager| manager.name.clone()),
        working,
    };
    Some(Finding::new(problem, &guard.id, "reverted"))
}
