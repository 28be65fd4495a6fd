//! Parses one file of `--from`. It goes to its parser whole, and is searched as pasted text only if that fails
//! or finds no object.

use serde::de::{DeserializeSeed, IgnoredAny};
use serde_json::Value;

use super::documents::{ItemVisitor, YamlDocument};
use super::dump::Dump;
use crate::catalog::Catalog;
use crate::error::{Error, Result};
use crate::input::Source;
use crate::input::dump::describe;
use crate::input::dump::pasted::{self, Documents, Form};

/// What one file held.
pub struct ParsedFile<'c> {
    pub dump: Dump<'c>,
    /// The documents that unwedge itself wrote, such as a snapshot.
    pub own_documents: Vec<Value>,
    pub stray_lines: usize,
    /// Why the rest of it could not be read.
    pub error: Option<Error>,
}

/// Whether a text that does not parse was meant for us. Anything else in a folder or a paste is passed over.
fn looks_like_objects(text: &str) -> bool {
    ["apiVersion", "metadata", "unwedge"]
        .iter()
        .any(|word| text.contains(word))
}

impl<'c> ParsedFile<'c> {
    pub fn parse(source: &mut Source, catalog: &'c Catalog) -> Self {
        let mut as_is = Self::new(source, catalog);
        let form = if source.is_json() {
            Form::Json
        } else {
            Form::Yaml
        };
        let error = as_is.read(source, &source.text, 0, form).err();
        if error.is_none() && !as_is.is_empty() {
            return as_is;
        }
        drop(as_is);
        pasted::clean_up(&mut source.text);
        let mut found = Self::new(source, catalog);
        found.error = found.read_pasted(source).err();
        if found.is_empty() && found.error.is_none() && looks_like_objects(&source.text) {
            found.error = error;
        }
        found
    }

    fn new(source: &Source, catalog: &'c Catalog) -> Self {
        Self {
            dump: Dump::for_file(catalog, &source.name),
            own_documents: Vec::new(),
            stray_lines: 0,
            error: None,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.dump.objects_seen == 0 && self.own_documents.is_empty()
    }

    fn read_pasted(&mut self, source: &Source) -> Result<()> {
        let mut documents = Documents::of(&source.text);
        for document in documents.by_ref() {
            if let Err(error) =
                self.read(source, document.text, document.lines_above, document.form)
            {
                if looks_like_objects(document.text) {
                    return Err(error);
                }
                self.dump.skipped_documents += 1;
            }
        }
        self.stray_lines = documents.stray_lines;
        Ok(())
    }

    /// Reads all the documents in `text`, which is the file or a part of it.
    fn read(&mut self, source: &Source, text: &str, lines_above: usize, form: Form) -> Result<()> {
        match form {
            Form::Json => self
                .read_json(text)
                .map_err(|error| source.json_error(lines_above, &error))?,
            Form::Yaml => {
                for YamlDocument { items, rest } in source.yaml_part(text, lines_above)? {
                    // Each was written from a JSON value a moment ago, so parses.
                    for item in items {
                        self.dump
                            .item(serde_json::from_str(&item).unwrap_or_default());
                    }
                    self.add(rest);
                }
            }
            Form::Description => match describe::object(text) {
                Some(object) => self.add(object),
                None => self.dump.skipped_documents += 1,
            },
        }
        Ok(())
    }

    /// Values may follow each other, as `cat` leaves them.
    fn read_json(&mut self, text: &str) -> serde_json::Result<()> {
        let mut parser = serde_json::Deserializer::from_str(text);
        // The stream of values takes no visitor, so it only says whether another one follows.
        let values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
        for value in values {
            value?;
            let rest = ItemVisitor(&mut |item| self.dump.item(item)).deserialize(&mut parser)?;
            self.add(rest);
        }
        Ok(())
    }

    fn add(&mut self, document: Value) {
        if document["schema"]
            .as_str()
            .is_some_and(|schema| schema.starts_with("unwedge"))
        {
            self.own_documents.push(document);
        } else {
            self.dump.add(document);
        }
    }
}
