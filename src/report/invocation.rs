//! Spells out a suggested command so that it reaches the same cluster as this run did. It never
//! carries a token.

use crate::model::text::shell;
use crate::model::{HelmDriver, Program, Scope, Suggestion};

/// The commands that take the flags which change a verdict.
const DIAGNOSING_COMMANDS: [&str; 7] = [
    "scan", "explain", "fix", "teardown", "empty", "audit", "snapshot",
];

/// The flags, of any program, that say which cluster is meant.
const CLUSTER_FLAGS: [&str; 6] = [
    "--context",
    "--cluster",
    "--server",
    "--in-cluster",
    "--kube-context",
    "--kube-apiserver",
];

/// Stands for a context that the run cannot know. A command with none would go to the current one,
/// and this one fails until a person has filled it in.
const SOME_CONTEXT: &str = "CONTEXT";

/// A flag with its value. One that looks like a flag itself has to be joined to its name.
pub fn flag(name: &str, value: &str) -> Vec<String> {
    if value.starts_with('-') {
        vec![format!("{name}={value}")]
    } else {
        vec![name.into(), value.into()]
    }
}

/// How this run was started.
#[derive(Clone, Debug)]
pub struct Invocation {
    /// `unwedge`, or `kubectl unwedge`.
    pub program: Vec<String>,
    /// Flags with their values, as unwedge spells them.
    pub connection: Vec<(&'static str, Option<String>)>,
    /// The address that those led to.
    pub server: Option<String>,
    /// Flags that change a verdict.
    pub diagnose_args: Vec<String>,
    /// What chose the run's targets, if they were not named. A command for many of them may say
    /// that instead.
    pub selection: Option<Scope>,
}

impl Invocation {
    pub fn command(&self, suggestion: &Suggestion) -> String {
        let Suggestion {
            program,
            verb,
            scope,
            flags,
            then,
        } = suggestion;
        let mut args = self.environment(*program);
        match program {
            Program::Unwedge => args.extend(self.program.clone()),
            Program::Kubectl => args.push("kubectl".into()),
            Program::Helm(_) => args.push("helm".into()),
        }
        args.push((*verb).into());
        args.extend(scope.arguments());
        args.extend(flags.clone());
        args.extend(self.cluster_flags(*program));
        if *program == Program::Unwedge && DIAGNOSING_COMMANDS.contains(verb) {
            args.extend(self.diagnose_args.clone());
        }
        match then {
            Some(next) => format!("{} && {}", shell(args), self.command(next)),
            None => shell(args),
        }
    }

    fn value(&self, wanted: &str) -> Option<&String> {
        self.connection
            .iter()
            .find(|(name, _)| *name == wanted)?
            .1
            .as_ref()
    }

    /// What a program takes from its environment only.
    fn environment(&self, program: Program) -> Vec<String> {
        let mut variables = Vec::new();
        if program == Program::Helm(HelmDriver::ConfigMap) {
            variables.push("HELM_DRIVER=configmap".into());
        }
        if program != Program::Unwedge
            && let Some(url) = self.value("--proxy-url")
        {
            variables.push(format!("HTTPS_PROXY={url}"));
        }
        if !variables.is_empty() {
            variables.insert(0, "env".into());
        }
        variables
    }

    fn cluster_flags(&self, program: Program) -> Vec<String> {
        let mut flags: Vec<(&str, Option<&String>)> = Vec::new();
        for (name, value) in &self.connection {
            flags.extend(spelling(program, name).map(|name| (name, value.as_ref())));
        }
        // Helm cannot be told a kubeconfig's cluster by its name, and would take the context's.
        if matches!(program, Program::Helm(_))
            && self.value("--cluster").is_some()
            && self.value("--server").is_none()
            && let Some(server) = &self.server
        {
            flags.push(("--kube-apiserver", Some(server)));
        }
        let placeholder = SOME_CONTEXT.to_owned();
        let names_a_cluster = flags.iter().any(|(name, _)| CLUSTER_FLAGS.contains(name));
        if !names_a_cluster && let Some(name) = spelling(program, "--context") {
            flags.push((name, Some(&placeholder)));
        }
        let mut args = Vec::new();
        for (name, value) in flags {
            match value {
                Some(value) => args.extend(flag(name, value)),
                None => args.push(name.into()),
            }
        }
        args
    }
}

/// A program's name for one of our connection flags, if it has such a flag.
fn spelling(program: Program, name: &'static str) -> Option<&'static str> {
    match (program, name) {
        (Program::Kubectl, "--in-cluster" | "--proxy-url" | "--as-user-extra") => None,
        (Program::Unwedge | Program::Kubectl, _) | (Program::Helm(_), "--kubeconfig") => Some(name),
        (Program::Helm(_), "--context") => Some("--kube-context"),
        (Program::Helm(_), "--server") => Some("--kube-apiserver"),
        (Program::Helm(_), "--as") => Some("--kube-as-user"),
        (Program::Helm(_), "--as-group") => Some("--kube-as-group"),
        (Program::Helm(_), "--certificate-authority") => Some("--kube-ca-file"),
        (Program::Helm(_), "--tls-server-name") => Some("--kube-tls-server-name"),
        (Program::Helm(_), "--insecure-skip-tls-verify") => Some("--kube-insecure-skip-tls-verify"),
        (Program::Helm(_), _) => None,
    }
}

#[cfg(test)]
impl Invocation {
    pub fn with(connection: &[(&'static str, Option<&str>)]) -> Self {
        Self {
            program: vec!["unwedge".into()],
            connection: connection
                .iter()
                .map(|(name, value)| (*name, value.map(Into::into)))
                .collect(),
            server: Some("https://lab.test".into()),
            diagnose_args: Vec::new(),
            selection: None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::resource::{CONFIG_MAPS, NAMESPACES};
    use crate::model::{NamespacedName, ObjectRef};

    /// The same run's commands for unwedge, kubectl and Helm.
    fn commands(connection: &[(&'static str, Option<&str>)]) -> [String; 3] {
        let release = NamespacedName {
            namespace: "shop".into(),
            name: "web".into(),
        };
        let suggestions = [
            Suggestion::unwedge("fix", Scope::namespace("shop")),
            Suggestion::kubectl(
                "describe",
                &ObjectRef::unread(&NAMESPACES, "Namespace", "shop"),
            ),
            Suggestion::helm(
                "status",
                &release,
                &ObjectRef::unread(&CONFIG_MAPS, "ConfigMap", "web.v1"),
            ),
        ];
        suggestions.map(|suggestion| Invocation::with(connection).command(&suggestion))
    }

    #[test]
    fn each_program_gets_the_cluster_in_its_own_words() {
        let connection = [
            ("--context", Some("a")),
            ("--cluster", Some("lab")),
            ("--proxy-url", Some("http://p")),
        ];
        assert_eq!(
            commands(&connection),
            [
                "unwedge fix shop --context a --cluster lab --proxy-url http://p",
                "env HTTPS_PROXY=http://p kubectl describe namespaces/shop \
                 --context a --cluster lab",
                "env HELM_DRIVER=configmap HTTPS_PROXY=http://p helm status web -n shop \
                 --kube-context a --kube-apiserver https://lab.test",
            ]
        );
    }

    #[test]
    fn no_command_is_left_to_the_current_context() {
        assert!(
            commands(&[])
                .iter()
                .all(|command| command.ends_with("context CONTEXT"))
        );
        let [ours, kubectl, helm] = commands(&[("--in-cluster", None)]);
        assert_eq!(ours, "unwedge fix shop --in-cluster");
        assert!(kubectl.ends_with("--context CONTEXT") && helm.ends_with("--kube-context CONTEXT"));
    }
}
