//! A run's steps for a terminal: what it would do in full, and what it has done in a few counts.

use console::Style;

use super::groups::step_lines;
use super::{Outcome, Report, Screen, StepReport, words};
use crate::model::Action;

pub fn render(report: &Report, screen: Screen, wide: bool) -> String {
    let row = |label: &str, style: Style, line: &str| {
        screen.wrap(
            &format!("  {} ", screen.paint(&format!("{label:<8}"), style)),
            &" ".repeat(11),
            line,
        )
    };
    let (done, others): (Vec<&StepReport>, Vec<&StepReport>) = report
        .steps
        .iter()
        .partition(|step| step.outcome == Outcome::Done && !wide);
    let counts = words::done(done.iter().map(|step| (&step.source, &step.object)));
    let mut text = if counts.is_empty() {
        String::new()
    } else {
        row("done", Style::new().green(), &counts.join("; "))
    };
    let is_news = |step: &&StepReport| {
        wide || report.dry_run || step.source != Action::Nudge || step.outcome == Outcome::Failed
    };
    for (first, line) in step_lines(
        others.into_iter().filter(is_news),
        if wide { 50 } else { 0 },
    ) {
        let style = match first.outcome {
            Outcome::Done => Style::new().green(),
            Outcome::Failed | Outcome::Refused if !first.declined => Style::new().red(),
            Outcome::Planned | Outcome::Skipped | Outcome::Failed | Outcome::Refused => {
                Style::new()
            }
        };
        text += &row(&first.label(), style, &line);
    }
    let heading = if report.dry_run {
        "Plan (dry run: nothing was changed)"
    } else {
        "Steps"
    };
    if text.is_empty() {
        text
    } else {
        format!("\n{}{text}", screen.bold(heading))
    }
}
