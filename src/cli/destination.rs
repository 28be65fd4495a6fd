//! Saves a report for a program that may read the file at any moment.

use std::path::{Path, PathBuf};

use clap::{Args, ValueHint};

use crate::error::{Error, Result};

#[derive(Args)]
pub struct Destination {
    /// Write the report to this file, which is replaced only once the new one is whole
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    output_file: Option<PathBuf>,
}

impl Destination {
    pub fn path(&self) -> Option<&Path> {
        self.output_file.as_deref().filter(|path| *path != Path::new("-"))
    }
}

pub fn save(path: &Path, text: &str) -> Result<()> {
    let real = path.canonicalize().unwrap_or(path.into());
    let replace = || {
        let draft = real.with_added_extension(format!("{:x}.tmp", fastrand::u32(..)));
        std::fs::write(&draft, text)
            .and_then(|()| real.metadata().map_or(Ok(()), |old| std::fs::set_permissions(&draft, old.permissions())))
            .and_then(|()| std::fs::rename(&draft, &real))
            .inspect_err(|_| drop(std::fs::remove_file(&draft)))
    };
    // A device or a pipe is written to, not replaced.
    let saved = if path.exists() && !path.is_file() { std::fs::write(path, text) } else { replace() };
    saved.map_err(|error| {
        Error::new(format!("cannot write {}: {error}", path.display()))
            .hint("check that its folder exists and can be written")
    })
}
