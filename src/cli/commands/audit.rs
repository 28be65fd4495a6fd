//! `audit`.

use std::path::PathBuf;

use clap::{Args, ValueEnum, ValueHint};
use wildmatch::WildMatch;

use crate::catalog::Catalog;
use crate::cli::args::flags::{DiagnoseArgs, From};
use crate::cli::args::selection::{expand, namespaces};
use crate::cli::args::values::not_empty;
use crate::cli::connect::{Environment, Purpose};
use crate::cli::destination::Destination;
use crate::cli::fleet::Contexts;
use crate::diagnose::audit::{audit, ownership, select};
use crate::diagnose::{Choice, CommandKind, Diagnosis};
use crate::error::{Error, Exit, Result};
use crate::input::Source;
use crate::input::helm::{Desired, Setting};
use crate::model::text::some_of;
use crate::model::{self, ClusterId, Gap, LabelQuery, Severity, Target};
use crate::plan::Plan;
use crate::report::{AuditScope, Baseline, Layout, Novelty, Report, Totals};
use crate::run::{not_found_notes, publish};

// The values of `--fail-on`.
#[derive(Clone, Copy, ValueEnum)]
enum Threshold {
    Info,
    Low,
    Medium,
    High,
    #[value(alias = "none")]
    Never,
}

// The arguments of `audit`.
#[derive(Args)]
pub struct Audit {
    /// Audit only these namespaces, as -n does; --desired governs them beside its own; - reads names from stdin
    #[arg(value_name = "NAMESPACE", value_parser = not_empty)]
    namespaces: Vec<String>,
    /// Audit the whole cluster, as is the default
    #[arg(short = 'A', long, conflicts_with = "namespaces")]
    all_namespaces: bool,
    /// Audit only the namespaces with these labels
    #[arg(short = 'l', long, conflicts_with_all = ["namespaces", "all_namespaces"])]
    selector: Option<LabelQuery>,
    /// Group the findings, and the storage at stake, by this label of their objects or namespaces
    #[arg(long, value_name = "KEY", value_parser = label_key)]
    owner_label: Option<String>,
    /// The Helm releases that should exist: Helmsman, `helmfile list` JSON, or namespace/name lines; repeatable
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    desired: Vec<PathBuf>,
    /// Your own rules for leftover namespaces; repeatable
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    rules: Vec<PathBuf>,
    /// An earlier JSON report; findings are marked new or known, and --fail-on counts only the new ones
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    baseline: Option<PathBuf>,
    /// Exit 3 on a finding this severe or worse
    #[arg(long, value_name = "SEVERITY", default_value = "medium")]
    fail_on: Threshold,
    /// Do not exit 4 because this could not be read, such as secrets or '*.example.com'; repeatable
    #[arg(long, value_name = "WHAT", value_delimiter = ',', value_parser = not_empty)]
    ignore_gap: Vec<String>,
    #[command(flatten)]
    diagnose_args: DiagnoseArgs,
    #[command(flatten)]
    from: From,
    #[command(flatten)]
    pub contexts: Contexts,
    #[command(flatten)]
    pub destination: Destination,
}

fn label_key(text: &str) -> Result<String, String> {
    if text.is_empty()
        || !text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c))
    {
        return Err("give a label's key alone, such as team; -l selects by its value".into());
    }
    Ok(text.into())
}

/// What the command line names, read once for all clusters.
struct Inputs {
    names: Vec<String>,
    catalog: Catalog,
    desired: Vec<Source>,
    baseline: Option<Baseline>,
}

impl Inputs {
    /// What an audit looks for, before a cluster is read.
    fn scope(&self) -> AuditScope<'_> {
        AuditScope {
            namespaces: self.names.clone(),
            releases: !self.desired.is_empty(),
            rules: &self.catalog.rules,
            ..AuditScope::default()
        }
    }

    /// Marks the findings as new or known.
    fn compare_with_baseline(&self, report: &mut Report, scope: &AuditScope) {
        if let Some(baseline) = &self.baseline {
            baseline.compare(report, scope);
        }
    }

    fn check_baseline_covers(&self, cluster: &ClusterId) -> Result<()> {
        if let Some(baseline) = &self.baseline
            && !baseline.covers(cluster)
        {
            return Err(Error::new(format!(
                "the baseline is of another cluster than this one ({cluster})"
            ))
            .hint("check --context, or run once without --baseline"));
        }
        Ok(())
    }

    /// The releases that should exist in the report's cluster, if `--desired` was given.
    fn desired(&self, report: &Report, namespaces: &[String]) -> Result<Option<Desired>> {
        if self.desired.is_empty() {
            return Ok(None);
        }
        let setting = Setting {
            kube_context: report.cluster.context.as_deref(),
            namespaces,
            variable: &|name| std::env::var(name).ok(),
        };
        Desired::parse(&self.desired, &setting).map(Some)
    }
}

impl Audit {
    pub async fn run(&self, env: Environment<'_>, report: &mut Report) -> Result<Exit> {
        report.layout = Layout::Audit;
        let inputs = self.read_inputs(env)?;
        let result = self
            .contexts
            .run(env, report, async |env, report| {
                let scope = self.examine(env, &inputs, report).await?;
                inputs.compare_with_baseline(report, &scope);
                report.totals = Some(Totals::of(std::slice::from_ref(report)));
                Ok(self.verdict(report))
            })
            .await;
        // What was known of a cluster that failed is handed on to the next baseline.
        for cluster in report.fleet.iter_mut().flatten() {
            if cluster.now.is_none() {
                inputs.compare_with_baseline(cluster, &inputs.scope());
            }
        }
        if let Some(baseline) = &inputs.baseline
            && self
                .baseline
                .as_ref()
                .is_some_and(|path| self.destination.is(path))
        {
            keep_unaudited(baseline, report, env);
        }
        result
    }

    fn read_inputs(&self, env: Environment<'_>) -> Result<Inputs> {
        let mut names = namespaces(&expand(&self.namespaces, self.from.from.as_deref())?)?;
        // As in kubectl, -A wins over -n.
        if !self.all_namespaces {
            names.extend_from_slice(env.namespaces);
        }
        if self.selector.is_some() && !names.is_empty() {
            return Err(Error::usage("-l and -n both choose namespaces").hint("pass one of them"));
        }
        Ok(Inputs {
            names,
            catalog: self.diagnose_args.load(&self.rules)?,
            desired: self
                .desired
                .iter()
                .map(|path| Source::read(path))
                .collect::<Result<_>>()?,
            baseline: self
                .baseline
                .as_ref()
                .map(|path| Baseline::parse(&Source::read(path)?))
                .transpose()?,
        })
    }

    /// Returns what it has looked for.
    async fn examine<'i>(
        &self,
        env: Environment<'_>,
        inputs: &'i Inputs,
        report: &mut Report,
    ) -> Result<AuditScope<'i>> {
        let Inputs { names, catalog, .. } = inputs;
        let selection = match &self.selector {
            Some(selector) => Some(model::Scope::Labelled(selector.as_str().into())),
            None => names.is_empty().then_some(model::Scope::Terminating),
        };
        let (opened, snapshot) = env
            .open(
                self.from.from.as_deref(),
                selection,
                &self.diagnose_args,
                catalog,
                Purpose::Reading,
                report,
            )
            .await?;
        if env.fleet.is_none() {
            inputs.check_baseline_covers(&report.cluster)?;
        }

        let mut driver = opened.driver(snapshot, catalog, env.ui);
        let catalog = driver.catalog;
        let mut scope = inputs.scope();
        if let Some(selector) = &self.selector {
            let settings =
                self.diagnose_args
                    .settings(CommandKind::Audit, catalog, Choice::All, &[]);
            let selecting = driver.diagnose(&settings, |cx| select(cx, selector));
            let ((matching, others), gaps) = opened.clock.guard(selecting).await?;
            (scope.namespaces, scope.unselected, report.gaps) = (matching, Some(others), gaps);
            if scope.namespaces.is_empty() && report.gaps.is_empty() {
                report
                    .notes
                    .push(format!("No namespace matches {}.", selector.as_str()));
            }
        }
        // With no names, an audit is of the whole cluster.
        let is_nothing = scope.unselected.is_some() && scope.namespaces.is_empty();
        let desired = inputs.desired(report, &scope.namespaces)?;
        let only: Vec<Target> = scope
            .namespaces
            .iter()
            .map(|name| Target::of_namespace(name))
            .collect();
        report.notes.extend(
            opened
                .clock
                .guard(not_found_notes(&only, &mut driver))
                .await?,
        );
        let settings =
            self.diagnose_args
                .settings(CommandKind::Audit, catalog, Choice::Named, &only);
        let (mut diagnosis, gaps) = opened
            .clock
            .guard(driver.diagnose(&settings, |cx| {
                if is_nothing {
                    Diagnosis::default()
                } else {
                    audit(cx, desired.as_ref())
                }
            }))
            .await?;
        let plan = Plan::bare(&diagnosis, self.diagnose_args.strict, driver.now());
        scope.settling = std::mem::take(&mut diagnosis.settling);
        let mut owners = None;
        if let Some(key) = &self.owner_label {
            let finding = driver.diagnose(&settings, |cx| ownership(cx, &diagnosis, key));
            owners = Some(opened.clock.guard(finding).await?.0);
        }
        publish(
            report,
            driver.snapshot.moment(),
            diagnosis,
            gaps,
            &plan,
            &opened.invocation,
        );
        report.leaks = report
            .findings
            .iter()
            .flat_map(|finding| finding.leaks.clone())
            .collect();
        if let Some(owners) = owners {
            report.set_owners(owners);
        }
        Ok(scope)
    }

    fn ignores(&self, gap: &Gap) -> bool {
        self.ignore_gap
            .iter()
            .any(|pattern| WildMatch::new(pattern).matches(&gap.what))
    }

    fn verdict(&self, report: &Report) -> Exit {
        let threshold = match self.fail_on {
            Threshold::Info => Some(Severity::Info),
            Threshold::Low => Some(Severity::Low),
            Threshold::Medium => Some(Severity::Medium),
            Threshold::High => Some(Severity::High),
            Threshold::Never => None,
        };
        let mut counted = report
            .findings
            .iter()
            .filter(|finding| finding.baseline != Some(Novelty::Known));
        if threshold.is_some_and(|least| counted.any(|finding| finding.severity >= least)) {
            Exit::Stuck
        } else if report.gaps.iter().all(|gap| self.ignores(gap)) {
            Exit::Clear
        } else {
            Exit::Uncertain
        }
    }
}

/// For a report that replaces its own baseline: carries over the clusters that this run did not audit.
fn keep_unaudited(baseline: &Baseline, report: &mut Report, env: Environment<'_>) {
    let others = baseline.others(
        report
            .fleet
            .as_deref()
            .unwrap_or(std::slice::from_ref(report)),
    );
    let is_saved = report
        .fleet
        .iter()
        .flatten()
        .chain([&*report])
        .any(|report| report.now.is_some());
    if is_saved && !others.is_empty() {
        let names = others
            .iter()
            .filter_map(|(cluster, _)| cluster.context.as_ref().or(cluster.server.as_ref()));
        env.ui.say(&format!(
            "Not audited, so kept in the baseline as before: {}",
            some_of(names, 10)
        ));
        report.unaudited = others.into_iter().map(|(_, json)| json.clone()).collect();
    }
}
