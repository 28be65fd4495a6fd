//! `snapshot`: runs every diagnosis that the file should answer, and saves what they read.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::{Args, ValueHint};

use crate::cli::args::flags::DiagnoseArgs;
use crate::cli::args::selection::{expand, namespaces};
use crate::cli::args::values::not_empty;
use crate::cli::connect::{Environment, Purpose};
use crate::cli::destination::{self, Readers};
use crate::cluster::Cluster;
use crate::diagnose::audit::{audit, releases};
use crate::diagnose::{Choice, CommandKind, Context, Diagnosis, Settings, diagnose};
use crate::error::{Exit, Result};
use crate::model::text::some_of;
use crate::model::{Gap, Target};
use crate::report::Report;
use crate::run::{Driver, Resolved, Selection};

// The arguments of `snapshot`.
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
            .open(
                None,
                None,
                &self.diagnose_args,
                &catalog,
                Purpose::Reading,
                report,
            )
            .await?;
        let mut driver = opened.driver(snapshot, &catalog, env.ui);
        let gaps = opened
            .clock
            .guard(self.read_everything(&names, &mut driver))
            .await?;
        let gaps: BTreeSet<String> = gaps.into_iter().map(|gap| gap.what).collect();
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

    /// Fills the driver's snapshot, and returns what could not be read.
    async fn read_everything(
        &self,
        names: &[String],
        driver: &mut Driver<'_, Cluster>,
    ) -> Result<Vec<Gap>> {
        let catalog = driver.catalog;
        let selection = if names.is_empty() {
            Selection::All
        } else {
            Selection::Namespaces(names.to_vec())
        };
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
                .settings(CommandKind::Audit, catalog, Choice::All, &only)
        };
        let (audited, more) = driver.diagnose(&settings, audit_with_releases).await?;
        gaps.extend(more);
        let choosing = Settings {
            command_kind: CommandKind::Forecast,
            ..settings
        };
        let Resolved {
            mut targets,
            inside,
            ..
        } = selection.resolve(driver, &choosing).await?;
        targets.extend(inside);
        let settings = self.diagnose_args.settings(
            CommandKind::Forecast,
            catalog,
            selection.choice(),
            &targets,
        );
        targets.extend(audited.targets.into_iter().map(|status| status.target));
        gaps.extend(
            driver
                .diagnose(&settings, |cx| diagnose(cx, &targets))
                .await?
                .1,
        );
        Ok(gaps)
    }
}

/// Also reads which releases GitOps owns, which `audit --from` needs once it is given `--desired`.
fn audit_with_releases(cx: Context) -> Diagnosis {
    let diagnosis = audit(cx, None);
    releases::owned_by_gitops(&cx);
    diagnosis
}
