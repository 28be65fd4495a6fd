//! `empty`.

use clap::Args;

use crate::cli::args::flags::DiagnoseArgs;
use crate::cli::args::selection::{expand, is_piped, object};
use crate::cli::args::values::not_empty;
use crate::cli::args::writing::{AllowArgs, ProvisionArgs, WriteArgs};
use crate::cli::connect::Environment;
use crate::cli::write_command::{Bounds, WriteCommand};
use crate::diagnose::CommandKind;
use crate::error::{Error, Exit, Result};
use crate::report::Report;
use crate::run::{ObjectArg, Selection};

const FORMS: &str =
    "name cluster, release/NAME, deployment/NAME or another workload, or crd/NAME...";

// The arguments of `empty`.
#[derive(Args)]
pub struct Empty {
    /// cluster, release/NAME, deployment/NAME or another workload, or crd/NAME...
    #[arg(value_name = "WHAT", required = true, value_parser = not_empty)]
    targets: Vec<String>,

    /// Leave these alone; ns/NAME is all that a namespace holds; repeatable
    #[arg(long, value_name = "TYPE[/NAME]", value_delimiter = ',', value_parser = not_empty)]
    except: Vec<String>,
    #[command(flatten)]
    diagnose_args: DiagnoseArgs,
    #[command(flatten)]
    allow_args: AllowArgs,
    #[command(flatten)]
    provisioning: ProvisionArgs,
    #[command(flatten)]
    writing: WriteArgs,
}

impl Empty {
    fn selection(&self, namespace: Option<String>) -> Result<Selection> {
        if self.targets == ["cluster"] {
            if namespace.is_some() {
                return Err(Error::usage("-n does not limit `empty cluster`")
                    .hint("for one namespace, use teardown"));
            }
            if self.writing.yes && !self.writing.is_dry() && self.writing.expect_cluster.is_none() {
                return Err(
                    Error::usage("`empty cluster --yes` needs --expect-cluster UID").hint(
                        "the uid is that of kube-system; --dry-run prints the command with it",
                    ),
                );
            }
            return Ok(Selection::Cluster);
        }
        let mut objects = Vec::new();
        for arg in expand(&self.targets, None)? {
            let Some(object) = object(&arg, namespace.as_ref()) else {
                return Err(
                    Error::usage(format!("\"{arg}\" is nothing that can be emptied")).hint(FORMS),
                );
            };
            objects.push(object);
        }
        if !objects.iter().any(|object| object.spelling == "release") {
            return Ok(Selection::Objects(objects));
        }
        match &objects[..] {
            [release] => Ok(Selection::Release {
                name: release.name.clone(),
                namespace: release.namespace.clone(),
            }),
            _ => Err(Error::usage("a release is emptied by itself").hint(FORMS)),
        }
    }

    pub async fn run(&self, env: Environment<'_>, report: &mut Report) -> Result<Exit> {
        let Self {
            diagnose_args,
            allow_args,
            writing,
            except,
            ..
        } = self;
        let namespace = env.namespace()?;
        let selection = self.selection(namespace.clone())?;
        let names_crds =
            matches!(&selection, Selection::Objects(named) if named.iter().all(ObjectArg::is_crd));
        WriteCommand {
            verb: "empty",
            kind: CommandKind::Empty,
            selection: Some(selection),
            piped: is_piped(&self.targets),
            bounds: Bounds {
                except,
                provisioned: self.provisioning.choice(),
                only_in: if names_crds { namespace } else { None },
                expect_uid: None,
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
