//! Whether a name, a label or an image resembles a finalizer's domain or its field manager.

use public_suffix::{DEFAULT_PROVIDER, EffectiveTLDProvider};

/// Words that identify nobody.
const GENERIC: [&str; 52] = [
    "admin",
    "agent",
    "api",
    "app",
    "apps",
    "batch",
    "cleanup",
    "client",
    "cloud",
    "cluster",
    "control",
    "controller",
    "controllers",
    "core",
    "default",
    "delete",
    "deletion",
    "election",
    "external",
    "finalizer",
    "finalizers",
    "gateway",
    "group",
    "http",
    "infra",
    "ingress",
    "internal",
    "java",
    "k8s",
    "kopf",
    "kube",
    "kubernetes",
    "leader",
    "lock",
    "main",
    "manager",
    "networking",
    "node",
    "operator",
    "protection",
    "python",
    "resource",
    "resources",
    "server",
    "service",
    "services",
    "snapshot",
    "storage",
    "system",
    "test",
    "unknown",
    "webhook",
];

/// Domains that many unrelated projects live under, so that the next label is needed to name one.
const SHARED: [&str; 11] = [
    "amazonaws.com",
    "azure.com",
    "coreos.com",
    "github.com",
    "gke.io",
    "google.com",
    "k8s.aws",
    "k8s.io",
    "kubernetes.io",
    "openshift.io",
    "x-k8s.io",
];

/// Programs that apply other people's manifests, so that owning a finalizer does not make it theirs.
const DEPLOYERS: [&str; 12] = [
    "ansible",
    "argocd",
    "before-first-apply",
    "fleetagent",
    "helm",
    "k9s",
    "kapp",
    "kubectl",
    "kustomize-controller",
    "pulumi",
    "terraform",
    "hashicorp",
];

/// What HTTP libraries call themselves when a program does not say who it is.
const LIBRARIES: [&str; 8] = [
    "curl",
    "fabric8",
    "go-http-client",
    "mozilla",
    "okhttp",
    "openapi-generator",
    "python-",
    "swagger-codegen",
];

const CONTROL_PLANE: [&str; 6] = [
    "kube-controller-manager",
    "kube-apiserver",
    "kube-scheduler",
    "kubelet",
    "k3s",
    "unwedge",
];

/// In lower case, split at punctuation and before a capital that follows a small letter.
pub fn words(text: &str) -> Vec<String> {
    let mut words = vec![String::new()];
    let mut after_small = false;
    for c in text.chars() {
        if !c.is_alphanumeric() || (after_small && c.is_uppercase()) {
            words.push(String::new());
        }
        if c.is_alphanumeric()
            && let Some(word) = words.last_mut()
        {
            word.extend(c.to_lowercase());
        }
        after_small = c.is_lowercase();
    }
    words.retain(|word| !word.is_empty());
    words
}

/// The letters and digits alone, in lower case: projects spell one name both as one word and as several.
pub fn squashed(text: &str) -> impl Iterator<Item = char> {
    text.chars()
        .filter(char::is_ascii_alphanumeric)
        .map(|c| c.to_ascii_lowercase())
}

pub fn is_distinctive(word: &str) -> bool {
    word.len() > 2 && !GENERIC.contains(&word)
}

pub fn is_deployer(manager: &str) -> bool {
    DEPLOYERS
        .iter()
        .any(|prefix| manager.to_lowercase().starts_with(prefix))
}

/// Whether a field manager's name can tell one controller from another.
pub fn is_program(manager: &str) -> bool {
    let own = words(manager);
    let is_library = LIBRARIES
        .iter()
        .any(|prefix| manager.to_lowercase().starts_with(prefix));
    // Common words can add up to a name, as in `snapshot-controller`.
    let says_something = own
        .iter()
        .any(|word| is_distinctive(word) || (own.len() > 1 && !is_title(word)));
    says_something && !is_library && !is_deployer(manager) && !is_control_plane_or_us(manager)
}

pub fn is_control_plane_or_us(manager: &str) -> bool {
    CONTROL_PLANE.contains(&manager)
}

/// Whether a word says that a program controls something.
pub fn is_title(word: &str) -> bool {
    [
        "operator",
        "controller",
        "controllers",
        "manager",
        "provider",
        "provisioner",
        "reconciler",
    ]
    .contains(&word)
}

pub fn sounds_like_controller(words: &[String]) -> bool {
    words.iter().any(|word| is_title(word) || word == "agent")
}

/// A name that points at one project.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Vendor {
    /// As it is shown: `acme.test`, or a manager's name.
    pub text: String,
    /// Its words, joined: `certmanager`. Empty if they would identify nobody.
    spelling: String,
    is_domain: bool,
}

impl Vendor {
    fn new(text: &str, name: &str, is_domain: bool) -> Option<Self> {
        let words = words(name);
        let is_telling = words.iter().any(|word| is_distinctive(word));
        // A domain of common words still identifies the hosts under it.
        if !is_telling && !is_domain {
            return None;
        }
        Some(Self {
            text: text.into(),
            spelling: if is_telling {
                words.concat()
            } else {
                String::new()
            },
            is_domain,
        })
    }

    /// The registrable domain of a host name such as an API group.
    pub fn of_domain(host: &str) -> Option<Self> {
        let host = host.to_lowercase();
        let mut domain = DEFAULT_PROVIDER.effective_tld_plus_one(&host).ok()?;
        if SHARED.contains(&domain) {
            let label = host
                .strip_suffix(domain)?
                .strip_suffix('.')?
                .rsplit('.')
                .next()?;
            domain = host.get(host.len().checked_sub(domain.len() + label.len() + 1)?..)?;
        }
        Self::new(domain, domain.split('.').next()?, true)
    }

    pub fn of_finalizer(finalizer: &str) -> Option<Self> {
        let prefix = finalizer.split('/').next()?;
        if prefix.contains('.') {
            Self::of_domain(prefix)
        } else {
            Self::of_name(prefix)
        }
    }

    fn of_name(name: &str) -> Option<Self> {
        let all = words(name);
        let first = all.iter().position(|word| is_distinctive(word))?;
        let last = all.iter().rposition(|word| is_distinctive(word))?;
        Self::new(name, &all.get(first..=last)?.join("-"), false)
    }

    pub fn of_manager(manager: &str) -> Option<Self> {
        if is_program(manager) {
            Self::of_name(manager)
        } else {
            None
        }
    }

    pub fn is_domain(&self) -> bool {
        self.is_domain
    }

    /// Whether the vendor's words stand in a name.
    pub fn is_in(&self, name: &[String]) -> bool {
        (0..name.len()).any(|end| name.get(..=end).is_some_and(|head| self.ends(head)))
    }

    /// Whether a name ends in the vendor, however either is split into words.
    pub fn ends(&self, name: &[String]) -> bool {
        let mut rest = self.spelling.as_str();
        for word in name.iter().rev() {
            match rest.strip_suffix(word.as_str()) {
                Some("") => return true,
                Some(head) => rest = head,
                None => return false,
            }
        }
        false
    }

    /// What any text that the vendor is in, or that lies under it, contains once it is squashed.
    pub fn needle(&self) -> String {
        if self.spelling.is_empty() {
            squashed(&self.text).collect()
        } else {
            self.spelling.clone()
        }
    }

    /// Whether a host name, such as a label's prefix or a kubebuilder Lease, lies under this domain.
    pub fn covers_host(&self, host: &str) -> bool {
        if !self.is_domain {
            return false;
        }
        if is_under(host, &self.text) {
            return true;
        }
        // Kubernetes spells its domain both ways.
        let project = self.text.strip_suffix(".kubernetes.io");
        project.is_some_and(|project| is_under(host, &format!("{project}.k8s.io")))
    }
}

fn is_under(host: &str, domain: &str) -> bool {
    host.strip_suffix(domain)
        .is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn resembles(finalizer: &str, name: &str) -> bool {
        Vendor::of_finalizer(finalizer)
            .is_some_and(|vendor| vendor.is_in(&words(name)) || vendor.covers_host(name))
    }

    #[test]
    fn whole_words_and_registrable_domains_match() {
        assert!(resembles("widgets.acme.test/cleanup", "my-acme-operator"));
        assert!(resembles("finalizer.acme.co.uk", "1a2b.acme.co.uk"));
        assert!(resembles(
            "acme.cert-manager.io/finalizer",
            "prod-cert-manager"
        ));
        assert!(resembles(
            "kueue.x-k8s.io/managed",
            "kueue-controller-manager"
        ));
        assert!(resembles("zebra-finalizer", "zebra"));
        assert!(resembles("zebraHerdFinalizer", "zebra-herd-operator"));
        assert!(resembles("apps.bluewhale.test/x", "blue-whale-operator"));
    }

    #[test]
    fn suffixes_fragments_and_common_words_do_not() {
        assert!(!resembles("acme.test/cleanup", "load-test"));
        assert!(!resembles("acme.test/cleanup", "acmeist"));
        assert!(!resembles("acme.test/cleanup", "notacme.test"));
        assert!(!resembles("acme.co.uk/x", "other.co.uk"));
        assert!(!resembles(
            "acme.cert-manager.io/finalizer",
            "controller-manager"
        ));
        assert!(!resembles("ingress.k8s.aws/resources", "ingress-nginx"));
        assert!(!resembles("operator.io/x", "some-operator"));
        assert!(!resembles("kueue.x-k8s.io/managed", "a.cluster.x-k8s.io"));
    }

    #[test]
    fn only_a_manager_with_a_name_of_its_own_is_a_mark() {
        for nobody in [
            "manager",
            "kubectl-create",
            "Go-http-client",
            "helm",
            "kopf",
            "unknown",
            "Terraform",
        ] {
            assert_eq!(Vendor::of_manager(nobody), None, "{nobody}");
        }
        assert!(
            Vendor::of_manager("zebra-operator")
                .unwrap()
                .is_in(&words("prod-zebra-controller-manager"))
        );
    }
}
