//! The words for what fails or refuses requests: aggregated APIs, webhooks, policies and
//! conversion.

use std::fmt::Display;

use super::wording::{Words, say};
use crate::model::text::some_of;
use crate::model::{
    Backend, Culprit, Denier, Evidence, GroupVersion, Health, HookRef, Operation, ServiceRef,
    Unconverted,
};

const NEVER_NONE: &str =
    "Do not set the conversion strategy to None: that erases fields in other namespaces too.";

pub(super) const FROM_A_FILE: &str = "The API server loads it from a file, so no request can list or change it. Ask whoever runs the control plane.";

/// Whether a webhook or a policy is one of those that the API server reads from its own disk.
pub(super) fn is_from_a_file(name: &str) -> bool {
    name.ends_with(".static.k8s.io")
}

/// Why a server that may well be running does not answer, as far as the error shows.
fn why_unreachable(backend: &dyn Display, evidence: &[Evidence]) -> String {
    let says = |phrases: &[&str]| {
        evidence.iter().any(|sign| matches!(sign, Evidence::Quote(_, text) if phrases.iter().any(|phrase| text.contains(phrase))))
    };
    if says(&["No agent available"]) {
        "The control plane's tunnel into the cluster is down. Bring the konnectivity agents in kube-system back.".into()
    } else if says(&["x509:", "tls:"]) {
        format!(
            "The API server does not trust the certificate of {backend}. Renew that, or mend the caBundle."
        )
    } else if says(&["connection refused"]) {
        format!(
            "Nothing listens where the API server calls {backend}. Check that its server runs, and on that port."
        )
    } else if says(&["bad status from", "the server could not find"]) {
        format!("The API server reaches {backend}, and gets an error. Its log says why.")
    } else {
        format!(
            "If {backend} is healthy, the control plane cannot reach it. Check that the firewall, security groups \
             and network policies let it call that port."
        )
    }
}

/// Completes "its Service ..." for a backend that is known to fail.
pub(super) fn health_phrase(health: Health) -> &'static str {
    match health {
        Health::ServiceGone => "is gone",
        Health::NoEndpoints => "has no ready endpoints",
        Health::Unknown => "does not answer",
    }
}

pub(super) fn api_down(
    version: &GroupVersion,
    service: Option<&(ServiceRef, Health)>,
    evidence: &[Evidence],
) -> Words {
    let Some((service, health)) = service else {
        return say(format!("API {version} does not answer discovery"));
    };
    let words = say(format!(
        "API {version} is down: Service {service} {}",
        health_phrase(*health)
    ));
    match health {
        Health::ServiceGone => {
            words.advise("Reinstall its server, or delete the APIService (--allow delete-dead).")
        }
        Health::NoEndpoints => {
            words.advise(format!("Bring back the pods behind Service {service}."))
        }
        Health::Unknown => words.advise(why_unreachable(&format!("Service {service}"), evidence)),
    }
}

pub(super) fn webhook_down(
    name: &str,
    backend: &Backend,
    health: Health,
    removable: bool,
    fails_closed: bool,
    evidence: &[Evidence],
) -> Words {
    let words = say(format!(
        "webhook {name} is down: {backend} {}",
        health_phrase(health)
    ));
    if !fails_closed {
        words
    } else if removable {
        words.advise(
            "It goes on breaking the cluster until it is reinstalled or deleted (--allow \
             delete-dead).",
        )
    } else if health == Health::Unknown {
        words.advise(why_unreachable(backend, evidence))
    } else {
        words.advise(format!(
            "Bring {backend} back; until then, matching requests fail everywhere."
        ))
    }
}

pub(super) fn policy_denied(denier: &Denier, operation: &Operation, exemptable: bool) -> Words {
    let is_static = match denier {
        Denier::Policy { name, .. } | Denier::Webhook(HookRef { name, .. }) => is_from_a_file(name),
        Denier::Mutators(..) => false,
    };
    let advice = if is_static {
        FROM_A_FILE
    } else if exemptable {
        "The policy is working. Meet its condition if you can. If not, --allow policy exempts \
         this namespace until it has gone."
    } else {
        "The policy is working. Meet its condition, or have its owner make an exception; then \
         run fix again."
    };
    say(format!("{} {operation}", denial(denier))).advise(advice)
}

pub(super) fn conversion(backend: Option<&(Backend, Health)>, objects: &Unconverted) -> Words {
    let culprit = backend
        .map(|(backend, health)| format!(" ({backend} {})", health_phrase(*health)))
        .unwrap_or_default();
    let down = format!("its conversion webhook is down{culprit}");
    match objects {
        Unconverted::Reachable => say(down),
        Unconverted::Unaffected => Words {
            advice: backend.map(|(backend, _)| format!("Bring {backend} back.")),
            ..say(down)
        },
        Unconverted::Mixed => {
            say(format!("{down}, and no one version lists the objects")).advise(format!(
                "The objects are stored at several versions. Bring the webhook back, if only for \
                 a minute. {NEVER_NONE}"
            ))
        }
        Unconverted::Unwritable(version) => say(format!(
            "{down}, and the objects are not at the storage version"
        ))
        .advise(format!(
            "Bring the webhook back, or make {version} the CRD's storage version again, which \
             affects every namespace. {NEVER_NONE}"
        )),
    }
}

fn webhook_name(hook: &HookRef) -> String {
    match &hook.configuration {
        Some(configuration) => format!("webhook {} of {configuration}", hook.name),
        None => format!("webhook {}", hook.name),
    }
}

pub(super) fn denial(denier: &Denier) -> String {
    match denier {
        Denier::Policy {
            name,
            mutating: false,
        } => format!("ValidatingAdmissionPolicy {name} refuses"),
        Denier::Policy {
            name,
            mutating: true,
        } => format!("MutatingAdmissionPolicy {name} refuses"),
        Denier::Webhook(webhook) => format!("{} refuses", webhook_name(webhook)),
        Denier::Mutators(hooks, policies) => {
            let policies = policies
                .iter()
                .map(|name| format!("MutatingAdmissionPolicy {name}"));
            match &hooks
                .iter()
                .map(webhook_name)
                .chain(policies)
                .collect::<Vec<_>>()[..]
            {
                [] => "a mutating webhook or policy undoes".into(),
                [only] => format!("{only} undoes"),
                several => format!("one of {} undoes", some_of(several, 4)),
            }
        }
    }
}

pub(super) fn controller_fails(culprit: &Culprit, listed: bool) -> Words {
    let words = say(match culprit {
        Culprit::Api(version) => format!("API {version} fails the namespace controller's requests"),
        Culprit::Denier(denier) => {
            format!("{} the namespace controller's deletions", denial(denier))
        }
        Culprit::Type(resource) => format!("the namespace controller cannot delete {resource}"),
        Culprit::Storage(resource) => {
            format!("the API server cannot decode or decrypt one of its {resource}")
        }
        Culprit::Unknown => "the namespace controller meets an error".into(),
    });
    if listed {
        return words.advise(
            "`fix` deletes what is left by name, and finalizes the namespace once it is empty. \
             Every other namespace will stick in the same way until this is mended.",
        );
    }
    words.advise(match culprit {
        Culprit::Storage(_) => {
            "Give the API server its old encryption key back. Failing that, from Kubernetes 1.37 a DELETE with \
             ignoreStoreReadErrorWithClusterBreakingPotential removes the object; before, only deleting its key \
             from etcd does, which on a managed cluster is for the provider."
        }
        Culprit::Api(_) => {
            "Mend that API's server. If it is no longer needed, delete its APIService."
        }
        _ => {
            "Not all of the namespace could be listed, so unwedge cannot finalize it in the \
             controller's place. Deal with the error, or run as an administrator."
        }
    })
}
