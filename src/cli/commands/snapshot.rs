//! `snapshot`: runs every diagnosis that the file should answer, and saves what they read.

use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::{Args, ValueHint};

use crate::cli::args::flags::DiagnoseArgs;
use crate::cli::args::selection::{expand, namespaces};
use crate::cli::args::values::not_empty;
use crate::cli::connect::Environment;
use crate::cli::destination::{
    Readers, {self},
};
use crate::diagnose::audit::{audit, releases};
use crate::diagnose::{Choice, CommandKind, Context, Settings, diagnose};
use crate::error::{Exit, Result};
use crate::model::Target;
use crate::model::text::some_of;
use crate::report::Report;
use crate::run::{Resolved, Selection};

#[derive(Args)]
pub struct Save {
    /// Only these namespaces, with a forecast for Active ones; by default what scan and audit need
    #[arg(value_name = "NAMESPACE", value_parser = not_empty)]
    namespaces: Vec<String>,
    /// Where to save it, or - for stdout
    #[arg(short, long, value_hint = ValueHint::FilePath)]
    file: PathBuf,
    /// Rules that `audit --from` will be given; repeatable
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    rules: Vec<PathBuf>,
    #[command(flatten)]
    diagnose_args: DiagnoseArgs,
}

impl Save {
    pub async fn run(&self, env: Environment<'_>, report: &mut Report) -> Result<Exit> {
        let names = [
            namespaces(&expand(&self.namespaces, None)?)?,
            env.namespaces.to_vec(),
        ]
        .concat();
        let catalog = self.diagnose_args.load(&self.rules)?;
        let (opened, snapshot) = env
            .open(None, None, &self.diagnose_args, &catalog, None, report)
            .await?;
        let mut driver = opened.driver(snapshot, &catalog, env.ui);
        let selection = if names.is_empty() {
            Selection::All
        } else {
            Selection::Namespaces(names.clone())
        };
        let read = async {
            let mut gaps = Vec::new();
            // With no grace period nothing is left out, so the file serves whichever is chosen later.
            let only: Vec<Target> = names
                .iter()
                .map(|name| Target::of_namespace(name))
                .collect();
            let settings = Settings {
                grace: Duration::ZERO,
                ..self
                    .diagnose_args
                    .settings(CommandKind::Audit, &catalog, Choice::All, &only)
            };
            let everything = |cx: Context| (audit(cx, None), releases::owned_by_gitops(&cx)).0;
            let (audited, more) = driver.look(&settings, everything).await?;
            gaps.extend(more);
            let choosing = Settings {
                aim: CommandKind::Forecast,
                ..settings
            };
            let Resolved {
                mut targets,
                inside,
                ..
            } = selection.resolve(&mut driver, &choosing).await?;
            targets.extend(inside);
            let settings = self.diagnose_args.settings(
                CommandKind::Forecast,
                &catalog,
                selection.choice(),
                &targets,
            );
            targets.extend(audited.targets.into_iter().map(|status| status.target));
            gaps.extend(driver.look(&settings, |cx| diagnose(cx, &targets)).await?.1);
            Ok(gaps)
        };
        let gaps: std::collections::BTreeSet<String> = opened
            .clock
            .guard(read)
            .await?
            .into_iter()
            .map(|gap| gap.what)
            .collect();
        let text = driver.snapshot.to_json()? + "\n";
        if self.file == Path::new("-") {
            env.ui.print(&text)?;
        } else {
            destination::save(&self.file, &text, Readers::Owner)?;
            env.ui.say(&format!(
                "Saved {} ({})",
                self.file.display(),
                report.cluster
            ));
        }
        if gaps.is_empty() {
            return Ok(Exit::Clear);
        }
        env.ui.say(&format!(
            "Not read, so not in the snapshot: {}",
            some_of(&gaps, 10)
        ));
        Ok(Exit::Uncertain)
    }
}
