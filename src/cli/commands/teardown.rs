//! `teardown`.

use clap::Args;

use crate::cli::args::flags::DiagnoseArgs;
use crate::cli::args::selection::{expand, is_object, is_piped, namespaces};
use crate::cli::args::values::not_empty;
use crate::cli::args::writing::{AllowArgs, ProvisionArgs, WriteArgs};
use crate::cli::connect::Environment;
use crate::cli::write_command::{Bounds, WriteCommand};
use crate::diagnose::CommandKind;
use crate::error::{Error, Exit, Result};
use crate::model::{LabelQuery, Scope, Suggestion};
use crate::report::Report;
use crate::run::Selection;

// The arguments of `teardown`.
#[derive(Args)]
pub struct Teardown {
    /// The namespaces to delete; - reads names from stdin
    #[arg(value_name = "NAMESPACE", value_parser = not_empty)]
    namespaces: Vec<String>,
    /// The namespaces with these labels
    #[arg(short = 'l', long, conflicts_with = "namespaces")]
    selector: Option<LabelQuery>,
    /// Leave the namespace alone, and count it as gone, if it has another uid
    #[arg(long, value_name = "UID", value_parser = not_empty, conflicts_with = "selector")]
    expect_uid: Option<String>,
    #[command(flatten)]
    diagnose_args: DiagnoseArgs,
    #[command(flatten)]
    allow_args: AllowArgs,
    #[command(flatten)]
    provisioning: ProvisionArgs,
    #[command(flatten)]
    writing: WriteArgs,
}

impl Teardown {
    fn selection(&self, env: Environment<'_>) -> Result<Selection> {
        let namespace = env.namespace()?;
        let args = expand(&self.namespaces, None)?;
        if let Some(arg) = args.iter().find(|arg| is_object(arg)) {
            let empty = Suggestion::unwedge(
                "empty",
                Scope::Object {
                    typed_name: arg.clone(),
                    namespace,
                },
            );
            // Nothing has been asked of the cluster yet, and a mistake in the kubeconfig is not this error.
            let cluster = env
                .connection
                .endpoint()
                .map(|endpoint| endpoint.id)
                .unwrap_or_default();
            let command = env
                .invocation(&cluster, &self.diagnose_args, None)
                .command(&empty);
            return Err(Error::usage("teardown takes namespaces")
                .hint(format!("to delete an operator's objects, run: {command}")));
        }
        if self.expect_uid.is_some() && args.len() > 1 {
            return Err(Error::usage("--expect-uid is the uid of one namespace")
                .hint("tear them down one by one"));
        }
        match (&self.selector, &namespaces(&args)?[..], namespace) {
            (Some(query), _, None) => Ok(Selection::Matching(query.clone())),
            (None, [], None) => {
                Err(Error::usage("name the namespaces to delete")
                    .hint("by name, or with -l SELECTOR"))
            }
            (None, names, None) => Ok(Selection::Namespaces(names.to_vec())),
            (None, names, Some(namespace)) if names.iter().all(|name| *name == namespace) => {
                Ok(Selection::Namespaces(vec![namespace]))
            }
            (_, _, Some(_)) => Err(Error::usage(
                "both -n and the arguments name what is to be deleted",
            )
            .hint("leave one out")),
        }
    }

    pub async fn run(&self, env: Environment<'_>, report: &mut Report) -> Result<Exit> {
        let Self {
            diagnose_args,
            allow_args,
            writing,
            ..
        } = self;
        let selection = Some(self.selection(env)?);
        WriteCommand {
            verb: "teardown",
            kind: CommandKind::Teardown,
            selection,
            piped: is_piped(&self.namespaces),
            bounds: Bounds {
                provisioned: self.provisioning.choice(),
                expect_uid: self.expect_uid.as_deref(),
                ..Bounds::default()
            },
            from: None,
            saved: None,
            diagnose_args,
            allow_args,
            writing,
        }
        .run(env, report)
        .await
    }
}
