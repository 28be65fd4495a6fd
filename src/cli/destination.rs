//! Saves a file that a program may read at any moment, and whose earlier content may be the only copy.

use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use clap::{Args, ValueHint};

use crate::error::{Error, Result};
use crate::input::Source;
use crate::journal::open_private;
use crate::report::{Baseline, Format};

// The `--output-file` flag.
#[derive(Args)]
pub struct Destination {
    /// Write the report to this file, which is replaced only once the new one is whole
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    output_file: Option<PathBuf>,
}

impl Destination {
    pub fn path(&self) -> Option<&Path> {
        self.output_file
            .as_deref()
            .filter(|path| *path != Path::new("-"))
    }

    /// Whether it is this file, however that is spelt.
    pub fn is(&self, other: &Path) -> bool {
        self.path()
            .and_then(|path| path.canonicalize().ok())
            .is_some_and(|own| other.canonicalize().ok() == Some(own))
    }
}

/// Who may read a new file.
#[derive(Clone, Copy)]
pub enum Readers {
    Owner,
    /// As the umask has it.
    Usual,
}

fn is_baseline(path: &Path) -> bool {
    path.is_file() && Source::read(path).is_ok_and(|source| Baseline::parse(&source).is_ok())
}

/// A report that can be a baseline is replaced only by another that can.
pub fn check_format(path: &Path, format: Format) -> Result<()> {
    if !matches!(format, Format::Json | Format::Yaml) && is_baseline(path) {
        return Err(Error::usage(format!(
            "{} holds a report that -o {format} would destroy",
            path.display()
        ))
        .hint("pass -o json to renew it, or choose another --output-file"));
    }
    Ok(())
}

pub fn save(path: &Path, text: &str, readers: Readers) -> Result<()> {
    // A device or a pipe is written to, not replaced.
    let saved = if path.exists() && !path.is_file() {
        std::fs::write(path, text)
    } else {
        replace(path, text, readers)
    };
    saved.map_err(|error| {
        Error::new(format!("cannot write {}: {error}", path.display()))
            .hint("check that its folder exists, can be written and has space")
    })
}

fn replace(path: &Path, text: &str, readers: Readers) -> io::Result<()> {
    let real = path.canonicalize().unwrap_or(path.into());
    let draft = real.with_added_extension(format!("{:x}.tmp", fastrand::u32(..)));
    let result = write_and_rename(&draft, &real, text, readers);
    if result.is_err() {
        let _ = std::fs::remove_file(&draft);
    }
    result
}

fn write_and_rename(draft: &Path, real: &Path, text: &str, readers: Readers) -> io::Result<()> {
    let mut file = match readers {
        Readers::Owner => open_private(draft, OpenOptions::new().write(true))?,
        Readers::Usual => File::create(draft)?,
    };
    if let Ok(old) = real.metadata() {
        file.set_permissions(old.permissions())?;
    }
    file.write_all(text.as_bytes())?;
    file.sync_all()?;
    std::fs::rename(draft, real)
}
