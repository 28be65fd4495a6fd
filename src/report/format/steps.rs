//! A run's steps for a terminal: what it would do in full, and what it has done in a few counts.

use console::Style;

use crate::model::Action;
use crate::report::data::Report;
use crate::report::lines::step_lines;
use crate::report::screen::Screen;
use crate::report::step::{Outcome, StepReport};
use crate::report::words;

pub fn render(report: &Report, screen: Screen, wide: bool) -> String {
    let (done, mut others): (Vec<&StepReport>, Vec<&StepReport>) = report
        .steps
        .iter()
        .partition(|step| step.outcome == Outcome::Done && !wide);
    let mut text = String::new();
    let counts = words::done(done.iter().map(|step| (&step.source, &step.object)));
    if !counts.is_empty() {
        text += &row("done", Style::new().green(), &counts.join("; "), screen);
    }
    if !wide && !report.dry_run {
        others.retain(|step| step.source != Action::Nudge || step.outcome == Outcome::Failed);
    }
    for (first, line) in step_lines(others, if wide { 50 } else { 0 }) {
        text += &row(&first.label(), style(first), &line, screen);
    }
    if text.is_empty() {
        return text;
    }
    let heading = if report.dry_run {
        "Plan (dry run: nothing was changed)"
    } else {
        "Steps"
    };
    format!("\n{}{text}", screen.bold(heading))
}

fn row(label: &str, style: Style, line: &str, screen: Screen) -> String {
    let label = screen.paint(&format!("{label:<8}"), style);
    screen.wrap(&format!("  {label} "), &" ".repeat(11), line)
}

fn style(step: &StepReport) -> Style {
    match step.outcome {
        Outcome::Done => Style::new().green(),
        Outcome::Failed | Outcome::Refused if !step.declined => Style::new().red(),
        Outcome::Planned | Outcome::Skipped | Outcome::Failed | Outcome::Refused => Style::new(),
    }
}
