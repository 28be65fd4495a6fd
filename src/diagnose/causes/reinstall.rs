//! How a controller that was uninstalled can be brought back, so that its cleanup need not be skipped.

use crate::diagnose::context::Context;
use crate::model::resource::{CONFIG_MAPS, CRDS, NAMESPACES, SECRETS, SERVICE_ACCOUNTS};
use crate::model::{ControllerState, Evidence, NamespacedName, Object, Suggestion, Verdict};
use crate::snapshot::Depth;

/// Adds the controller's Helm release to the verdict. Returns the command that installs it again, if Helm still has its
/// record: nothing else in a cluster says where a chart came from.
pub fn find(cx: &Context, object: &Object, verdict: &mut Verdict) -> Option<Suggestion> {
    let release = release_of(cx, object, verdict)?;
    verdict
        .evidence
        .push(Evidence::InstalledBy(release.clone()));
    // A second copy of one that runs out of sight would fight it.
    if verdict.state != ControllerState::Gone {
        return None;
    }
    let namespace = cx.view.get(&NAMESPACES, None, &release.namespace).found()?;
    let (revision, record) = last_revision(cx, &release)?;
    if namespace.is_deleting()
        || !matches!(record.label("status"), Some("deployed" | "uninstalled"))
    {
        return None;
    }
    // A rollback creates whatever the revision lists and the cluster lacks.
    Some(
        Suggestion::helm("rollback", &release, &record.id)
            .with([revision.to_string(), "--wait".into()]),
    )
}

/// The Helm release that left the controller's account or the object's CRD behind.
fn release_of(cx: &Context, object: &Object, verdict: &Verdict) -> Option<NamespacedName> {
    for sign in &verdict.evidence {
        if let Evidence::IdleAccounts(accounts, _) = sign
            && let [account] = accounts.as_slice()
            && let Some(account) = cx
                .view
                .get(&SERVICE_ACCOUNTS, Some(&account.namespace), &account.name)
                .found()
            && let Some(release) = account.release()
        {
            return Some(release);
        }
    }
    if !object.is_custom() {
        return None;
    }
    cx.view
        .get(&CRDS, None, &object.id.resource.to_string())
        .found()?
        .release()
}

fn last_revision<'a>(cx: &Context<'a>, release: &NamespacedName) -> Option<(u64, &'a Object)> {
    let mut revisions = Vec::new();
    for resource in [&SECRETS, &CONFIG_MAPS] {
        for record in cx
            .view
            .list(resource, Some(&release.namespace), Depth::Metadata)
            .allow_partial()
        {
            if record.recorded_release().as_ref() == Some(release)
                && let Some(Ok(revision)) = record.label("version").map(str::parse)
            {
                revisions.push((revision, record));
            }
        }
    }
    revisions.into_iter().max_by_key(|(revision, _)| *revision)
}
