//! What the shell is offered when it completes a context or a namespace.

use std::time::Duration;

use clap_complete::CompletionCandidate;

use crate::client::{ConfigOverrides, Kubeconfigs, LoginTimeout, Logins};
use crate::cluster::Cluster;
use crate::run::runtime;

/// A key press must not hang on an unwell cluster.
const DEADLINE: Duration = Duration::from_millis(1500);

/// A flag's value on the line that is being completed.
fn typed(flag: &str) -> Option<String> {
    let args: Vec<String> = std::env::args_os()
        .map(|arg| arg.to_string_lossy().into_owned())
        .collect();
    let joined = args
        .iter()
        .find_map(|arg| arg.strip_prefix(flag)?.strip_prefix('='));
    // Bash splits `--flag=value` into three words.
    joined
        .or_else(|| {
            args.iter()
                .skip_while(|arg| *arg != flag)
                .skip(1)
                .find(|arg| *arg != "=")
                .map(String::as_str)
        })
        .map(Into::into)
}

fn kubeconfig() -> Kubeconfigs {
    Kubeconfigs::load(typed("--kubeconfig").as_deref().map(AsRef::as_ref)).unwrap_or_default()
}

pub fn contexts() -> Vec<CompletionCandidate> {
    kubeconfig()
        .context_names()
        .into_iter()
        .map(CompletionCandidate::new)
        .collect()
}

pub fn terminating() -> Vec<CompletionCandidate> {
    let names = async {
        let endpoint = ConfigOverrides {
            context: typed("--context"),
            ..ConfigOverrides::default()
        }
        .resolve(&kubeconfig())
        .ok()?;
        let logins = Logins::new(None, LoginTimeout::Completion, DEADLINE);
        Cluster::connect(endpoint, logins.into(), DEADLINE)
            .await
            .ok()?
            .terminating_namespaces()
            .await
    };
    let Ok(runtime) = runtime() else {
        return Vec::new();
    };
    let names = runtime.block_on(async { tokio::time::timeout(DEADLINE, names).await.ok()? });
    runtime.shutdown_background();
    names
        .into_iter()
        .flatten()
        .map(CompletionCandidate::new)
        .collect()
}
