//! Shell completion. The scripts call back into the program, so contexts and namespaces are completed live.

use clap::Args;
use clap_complete::env::Shells;

use crate::error::{Error, Exit, Result};
use crate::ui::Ui;

/// Set by the scripts when they ask for completions.
pub const VARIABLE: &str = "UNWEDGE_COMPLETE";

// The arguments of `completions`.
#[derive(Args)]
pub struct Completions {
    /// The shell to print the script for
    #[arg(value_parser = ["bash", "zsh", "fish", "powershell", "elvish"])]
    shell: String,
}

impl Completions {
    pub fn run(&self, ui: &Ui) -> Result<Exit> {
        let mut script = Vec::new();
        let shells = Shells::builtins();
        let shell = shells
            .completer(&self.shell)
            .ok_or_else(|| Error::usage(format!("no completions for {}", self.shell)))?;
        shell
            .write_registration(VARIABLE, "unwedge", "unwedge", "unwedge", &mut script)
            .map_err(|error| Error::new(error.to_string()))?;
        ui.print(&String::from_utf8_lossy(&script))
            .map(|()| Exit::Clear)
    }
}
