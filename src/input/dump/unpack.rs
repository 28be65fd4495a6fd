//! The files that a path stands for: itself, or those in a folder or an archive, gzipped or not.

use std::io::{Cursor, Read};
use std::path::Path;

use flate2::read::MultiGzDecoder;
use walkdir::{DirEntry, WalkDir};

use crate::error::{Error, Result};
use crate::input::source::{Source, open, unreadable};

/// All that the archives of one path may unpack to, the files that are passed over included.
const MAX_UNPACKED: u64 = 2 << 30;
/// A gzipped file in a gzipped archive is three deep.
const MAX_LAYERS: usize = 4;

/// One file that a path stands for.
pub enum Unpacked {
    /// The path itself.
    Alone(Source),
    /// One file of several, which is none the worse if it is not what is wanted.
    Member(Result<Source>),
    /// One whose name shows it to be something else.
    Other,
}

/// The outermost layer of a file.
#[derive(Clone, Copy, PartialEq)]
enum Packing {
    Text,
    Gzip,
    Tar,
    Zip,
}

impl Packing {
    /// By a name's ending, with the name of what is inside.
    fn by_name(name: &str) -> Option<(Self, &str)> {
        let (stem, ending) = name.rsplit_once('.')?;
        match ending.to_lowercase().as_str() {
            "json" | "yaml" | "yml" | "txt" | "md" => Some((Self::Text, "")),
            "gz" => Some((Self::Gzip, stem)),
            "tgz" => Some((Self::Gzip, ".tar")),
            "tar" => Some((Self::Tar, "")),
            "zip" => Some((Self::Zip, "")),
            _ => None,
        }
    }

    /// For a pipe, which has no name to go by.
    fn by_magic(head: &[u8]) -> Self {
        if head.starts_with(&[0x1f, 0x8b]) {
            Self::Gzip
        } else if head.get(257..262) == Some(b"ustar") {
            Self::Tar
        } else {
            Self::Text
        }
    }
}

/// Where a file was found.
#[derive(Clone, Copy)]
struct Place<'a> {
    /// What messages call it.
    name: &'a str,
    /// That, without the endings of the layers that have been taken off.
    inner_name: &'a str,
    is_member: bool,
    layers: usize,
}

/// Hands on each file, and keeps count of what has been unpacked.
struct Unpacker<'e> {
    each: &'e mut dyn FnMut(Unpacked) -> Result<()>,
    room: u64,
}

/// Whether a file of a folder or an archive may hold objects.
fn is_wanted(path: &str) -> bool {
    let name = path.rsplit(['/', '\\']).next().unwrap_or(path);
    match Packing::by_name(name) {
        // `kubectl cluster-info dump` has one of these for each pod.
        _ if name.starts_with('.') || name == "logs.txt" => false,
        Some((Packing::Gzip, inner)) => inner == ".tar" || is_wanted(inner),
        Some((Packing::Text | Packing::Tar, _)) => true,
        Some((Packing::Zip, _)) | None => false,
    }
}

fn is_visible(entry: &DirEntry) -> bool {
    entry.depth() == 0 || !entry.file_name().to_string_lossy().starts_with('.')
}

pub fn unpack(path: &Path, each: &mut dyn FnMut(Unpacked) -> Result<()>) -> Result<()> {
    let mut unpacker = Unpacker {
        each,
        room: MAX_UNPACKED,
    };
    if path.is_dir() {
        return unpacker.folder(path);
    }
    let (name, mut reader, size) = open(path)?;
    unpacker.file(
        Place {
            name: &name,
            inner_name: &name,
            is_member: false,
            layers: 0,
        },
        &mut reader,
        size,
    )
}

impl Unpacker<'_> {
    /// Links to folders are not followed.
    fn folder(&mut self, folder: &Path) -> Result<()> {
        for entry in WalkDir::new(folder)
            .sort_by_file_name()
            .into_iter()
            .filter_entry(is_visible)
        {
            let entry = entry.map_err(|error| {
                Error::new(format!("cannot read {}: {error}", folder.display()))
            })?;
            if entry.depth() == 0 || entry.file_type().is_dir() {
                continue;
            }
            if !is_wanted(&entry.file_name().to_string_lossy()) || !entry.path().is_file() {
                (self.each)(Unpacked::Other)?;
                continue;
            }
            match open(entry.path()) {
                Ok((name, mut reader, size)) => self.file(
                    Place {
                        name: &name,
                        inner_name: &name,
                        is_member: true,
                        layers: 0,
                    },
                    &mut reader,
                    size,
                )?,
                Err(error) => (self.each)(Unpacked::Member(Err(error)))?,
            }
        }
        Ok(())
    }

    fn spend(&mut self, name: &str, size: u64) -> Result<()> {
        self.room = self.room.checked_sub(size).ok_or_else(|| {
            Error::new(format!(
                "{name} unpacks to more than {} GiB",
                MAX_UNPACKED >> 30
            ))
            .hint("unpack what is needed, and pass that folder")
        })?;
        Ok(())
    }

    /// `size` is 0 if it is not known.
    fn file(&mut self, place: Place, reader: &mut dyn Read, size: u64) -> Result<()> {
        let Place { name, layers, .. } = place;
        let mut head = Vec::new();
        let (packing, inner_name) = match Packing::by_name(place.inner_name) {
            Some(known) => known,
            None => {
                reader
                    .take(512)
                    .read_to_end(&mut head)
                    .map_err(|error| unreadable(name, &error))?;
                (Packing::by_magic(&head), "")
            }
        };
        let mut reader = Cursor::new(head).chain(reader);
        let source = match packing {
            Packing::Text => Source::decode(name, reader, size),
            Packing::Zip => Err(Error::new(format!("{name} is a zip archive"))
                .hint("unpack it, and pass the folder")),
            _ if layers >= MAX_LAYERS => Err(Error::new(format!(
                "{name} is packed more than {MAX_LAYERS} times"
            ))
            .hint("unpack it")),
            Packing::Gzip => {
                return self.file(
                    Place {
                        inner_name,
                        layers: layers + 1,
                        ..place
                    },
                    &mut MultiGzDecoder::new(reader),
                    0,
                );
            }
            Packing::Tar => return self.archive(name, &mut reader, layers + 1),
        };
        if layers > 0 && size == 0 {
            // What could not be read may have been as large as a file can be.
            self.spend(
                name,
                source
                    .as_ref()
                    .map_or(MAX_UNPACKED / 16, |source| source.text.len() as u64),
            )?;
        }
        (self.each)(if place.is_member {
            Unpacked::Member(source)
        } else {
            Unpacked::Alone(source?)
        })
    }

    /// Nothing is written to disk, so an entry's path is only a name.
    fn archive(&mut self, name: &str, reader: &mut dyn Read, layers: usize) -> Result<()> {
        // This also bounds what the reader keeps of an entry's own headers.
        let mut archive = tar::Archive::new(reader.take(MAX_UNPACKED));
        for entry in archive
            .entries()
            .map_err(|error| unreadable(name, &error))?
        {
            let mut entry = entry.map_err(|error| unreadable(name, &error))?;
            let path = format!("{name}/{}", String::from_utf8_lossy(&entry.path_bytes()));
            let size = entry.size();
            self.spend(name, size.saturating_add(512))?;
            if !entry.header().entry_type().is_file() {
                continue;
            }
            if is_wanted(&path) {
                self.file(
                    Place {
                        name: &path,
                        inner_name: &path,
                        is_member: true,
                        layers,
                    },
                    &mut entry,
                    size,
                )?;
            } else {
                (self.each)(Unpacked::Other)?;
            }
        }
        Ok(())
    }
}
