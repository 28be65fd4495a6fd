//! Where a run's records and backups go.

use std::fs::{DirBuilder, File, OpenOptions};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use super::record::stated_hash;

/// Enough of a log's end to hold its last hash.
const TAIL: u64 = 128;

/// Makes the lines to append, given the hash of the record that is now the file's last.
pub type Lines<'a> = &'a mut dyn FnMut(&str) -> io::Result<String>;

/// Where a journal appends. Tests put their own in place of the files.
pub trait Disk {
    fn append_log(&mut self, lines: Lines, sync: bool) -> io::Result<()>;
    /// Returns only once the text would survive a crash.
    fn append_backups(&mut self, text: &str) -> io::Result<()>;
}

/// The log's file, and one run's backup file.
pub(super) struct Files {
    pub log: File,
    /// Created with the first backup.
    pub backups: Option<File>,
    pub backups_path: PathBuf,
}

impl Disk for Files {
    fn append_log(&mut self, lines: Lines, sync: bool) -> io::Result<()> {
        append(&self.log, lines, sync)
    }

    fn append_backups(&mut self, text: &str) -> io::Result<()> {
        let file = match self.backups.take() {
            Some(file) => file,
            None => open_for_append(&self.backups_path)?,
        };
        append(self.backups.insert(file), &mut |_| Ok(text.into()), true)
    }
}

/// Stands for a log that could not be opened.
pub(super) struct NoDisk;

impl Disk for NoDisk {
    fn append_log(&mut self, _: Lines, _: bool) -> io::Result<()> {
        Err(io::Error::other("it could not be opened"))
    }

    fn append_backups(&mut self, _: &str) -> io::Result<()> {
        Err(io::Error::other("it could not be opened"))
    }
}

pub(super) fn folder_of(path: &Path) -> &Path {
    path.parent()
        .filter(|folder| !folder.as_os_str().is_empty())
        .unwrap_or(Path::new("."))
}

/// Opens a file that only its owner may read, creating its folders likewise.
pub fn open_private(path: &Path, options: &mut OpenOptions) -> io::Result<File> {
    let mut folders = DirBuilder::new();
    #[cfg(unix)]
    {
        std::os::unix::fs::DirBuilderExt::mode(&mut folders, 0o700);
        std::os::unix::fs::OpenOptionsExt::mode(options, 0o600);
    }
    let folder = folder_of(path);
    folders.recursive(true).create(folder)?;
    let file = options.create(true).open(path)?;
    // A new file survives a crash only once its folder is synced. Not every platform can open a folder.
    let _ = File::open(folder).and_then(|folder| folder.sync_all());
    Ok(file)
}

pub(super) fn open_for_append(path: &Path) -> io::Result<File> {
    open_private(path, OpenOptions::new().read(true).append(true))
}

/// Appends whole lines under a lock, since runs may share a log. A torn last line is ended first.
fn append(file: &File, lines: Lines, sync: bool) -> io::Result<()> {
    file.lock()?;
    let written = append_locked(file, lines);
    file.unlock()?;
    written?;
    if sync { file.sync_data() } else { Ok(()) }
}

fn append_locked(mut file: &File, lines: Lines) -> io::Result<()> {
    let mut tail = Vec::new();
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(TAIL)))?;
    file.read_to_end(&mut tail)?;
    let tail = String::from_utf8_lossy(&tail);
    let text = lines(stated_hash(tail.trim_end()).map_or("", |(hash, _)| hash))?;
    if !tail.is_empty() && !tail.ends_with('\n') {
        file.write_all(b"\n")?;
    }
    file.write_all(text.as_bytes())
}
