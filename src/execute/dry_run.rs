//! Server-side dry runs.

use futures_util::future::join_all;
use serde_json::Value;

use super::changes::Stamp;
use super::requests;
use crate::cluster::Api;
use crate::model::Failure;
use crate::plan::Step;

/// Tries steps as server-side dry runs, and returns those that fail. Nothing is stored, so nothing is recorded.
pub async fn try_dry_run(api: &impl Api, steps: Vec<Step>, run: &str) -> Vec<(Step, Failure)> {
    let ids = Vec::from_iter(steps.iter().map(|step| &step.remedy.object));
    let current = api.current(&ids).await;
    let stamp = Stamp {
        run,
        now: api.now().server,
        expires: api.now().server,
    };
    let attempts = steps
        .iter()
        .zip(current)
        .map(|(step, current)| attempt(api, step, current, &stamp));
    let results = join_all(attempts).await;
    steps
        .into_iter()
        .zip(results)
        .filter_map(|(step, result)| Some((step, result.err()?)))
        .collect()
}

async fn attempt(
    api: &impl Api,
    step: &Step,
    current: Result<Option<Value>, Failure>,
    stamp: &Stamp<'_>,
) -> Result<(), Failure> {
    let object = current?;
    // A step that a real run would skip has not failed.
    let Ok(write) = requests::build(step, object.as_ref(), stamp) else {
        return Ok(());
    };
    let reply = api.try_dry_run(&write).await;
    requests::check_reply(step, object.as_ref(), reply)?;
    Ok(())
}
