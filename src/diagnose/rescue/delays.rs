//! How long admission webhooks may keep a deletion waiting.

use std::collections::BTreeMap;
use std::time::Duration;

use super::{Item, Items, Subject};
use crate::diagnose::admission::webhooks::Hook;
use crate::model::{Operation, Target};

/// The most that `timeoutSeconds` may be.
const LONGEST_TIMEOUT: Duration = Duration::from_secs(30);

/// For each saved object, the timeouts of the webhooks that its deletion calls. One that fails open counts too, since the
/// server waits for it all the same. `configurations` is `None` if they could not be read.
pub fn deletion_delays(
    subject: &Subject,
    saved: &Items,
    configurations: Option<&[Item]>,
) -> BTreeMap<Target, Duration> {
    let namespace = saved.get(&subject.target()).map(|item| &item.object);
    let mut delays = BTreeMap::new();
    for (key, old) in saved.iter().filter(|(_, old)| subject.has(&old.object.id)) {
        let delay = configurations.map_or(LONGEST_TIMEOUT, |configurations| {
            let hooks = configurations.iter().flat_map(hooks_of);
            hooks
                .filter(|(hook, _)| hook.sees(&old.object, namespace, &Operation::Delete))
                .map(|(_, timeout)| timeout)
                .sum()
        });
        if !delay.is_zero() {
            delays.insert(key.clone(), delay);
        }
    }
    delays
}

fn hooks_of(item: &Item) -> impl Iterator<Item = (Hook<'_>, Duration)> {
    let configuration = &item.object;
    let webhooks = configuration.webhooks().into_iter().flatten();
    webhooks.enumerate().map(move |(position, webhook)| {
        let seconds = item.whole["webhooks"][position]["timeoutSeconds"].as_u64();
        let timeout = Duration::from_secs(seconds.unwrap_or(u64::MAX)).min(LONGEST_TIMEOUT);
        let hook = Hook {
            configuration,
            webhook,
        };
        (hook, timeout)
    })
}
