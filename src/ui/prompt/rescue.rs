//! The two questions of a rescue.

use super::reply::Reply;
use super::{Prompter, keyboard};
use crate::error::Result;
use crate::plan::Step;
use crate::report::{Report, objects_phrase, rescue_screen};

impl Prompter<'_> {
    /// Asked before anything else is read, so it says no more than it must.
    pub async fn hold(&self, steps: &[Step]) -> Result<bool> {
        let objects = objects_phrase(steps.iter().map(|step| &step.remedy.object), 3);
        let screen = self.ui.err;
        self.ui.show(&screen.paragraph(&format!(
            "The deletion is about to destroy the data of {objects}."
        )));
        self.ui
            .show(&screen.paragraph(
                "A policy keeps it, and that of any snapshot or database that has one.",
            ));
        self.is_agreed(&format!("Keep the data on {}? [y/N] ", self.cluster_name()))
            .await
    }

    pub async fn rebuild(&self, report: &Report) -> Result<bool> {
        let screen = self.ui.err;
        self.ui
            .show(&format!("\n{}\n", rescue_screen(report, screen, false)));
        self.is_agreed(&format!("Bring it back on {}? [y/N] ", self.cluster_name()))
            .await
    }

    async fn is_agreed(&self, question: &str) -> Result<bool> {
        loop {
            let typed = keyboard::line(self.ui, question).await?.unwrap_or_default();
            match Reply::of(&typed, None, Default::default()) {
                Reply::Yes => return Ok(true),
                Reply::No | Reply::Quit => return Ok(false),
                _ => self.ui.show("That is none of those.\n"),
            }
        }
    }
}
