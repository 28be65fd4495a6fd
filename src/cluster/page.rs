//! One page of a list, decoded item by item, so that only what is kept of it is ever in memory together.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ListMeta;
use serde::de::{Error as _, IgnoredAny};
use serde_json::{Error, Result};

use super::body::{Sink, unreadable};
use crate::model::Failure;
use crate::snapshot::leading;

/// An item that has come only in part is decoded in vain, so this much is gathered before each try.
const BATCH: usize = 256 << 10;

/// Decodes the item that some bytes begin with. Returns what to keep of it, and its length.
pub type Decode<'d, T> = &'d dyn Fn(&[u8]) -> Result<(Option<T>, usize)>;

/// Where in the list's JSON the next byte is.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    Start,
    Fields,
    Items,
    End,
}

/// A page that is still arriving.
pub struct Page<'d, T> {
    decode: Decode<'d, T>,
    waiting: Vec<u8>,
    enough: usize,
    place: Place,
    metadata: Option<ListMeta>,
    items: Vec<T>,
}

/// The length of what `bytes` holds before its next token.
fn filler(bytes: &[u8]) -> usize {
    bytes
        .iter()
        .take_while(|byte| byte.is_ascii_whitespace() || b",:".contains(byte))
        .count()
}

impl<'d, T> Page<'d, T> {
    pub fn new(decode: Decode<'d, T>) -> Self {
        Self {
            decode,
            waiting: Vec::new(),
            enough: BATCH,
            place: Place::Start,
            metadata: None,
            items: Vec::new(),
        }
    }

    /// Takes one token, field or item. Returns its length, or `None` if it has not all come.
    fn step(&mut self, bytes: &[u8]) -> Result<Option<usize>> {
        let Some(first) = bytes.first() else {
            return Ok(None);
        };
        self.place = match (self.place, first) {
            (Place::Start, b'{') | (Place::Items, b']') => Place::Fields,
            (Place::Fields, b'}') => Place::End,
            (Place::Start | Place::End, _) => return Err(Error::custom("not a list")),
            (Place::Fields, _) => return self.field(bytes),
            (Place::Items, _) => {
                let (item, length) = (self.decode)(bytes)?;
                self.items.extend(item);
                return Ok(Some(length));
            }
        };
        Ok(Some(1))
    }

    fn field(&mut self, bytes: &[u8]) -> Result<Option<usize>> {
        let (key, length) = leading::<String>(bytes)?;
        let start = length + filler(bytes.get(length..).unwrap_or_default());
        let value = bytes.get(start..).unwrap_or_default();
        let length = match (key.as_str(), value.first()) {
            (_, None) => return Ok(None),
            ("items", Some(b'[')) => {
                self.place = Place::Items;
                1
            }
            ("items", _) => leading::<()>(value)?.1,
            ("metadata", _) => {
                let (metadata, length) = leading(value)?;
                self.metadata = Some(metadata);
                length
            }
            _ => leading::<IgnoredAny>(value)?.1,
        };
        // A number that ends with the bytes may go on in the next ones.
        Ok(Some(start + length)
            .filter(|end| *end < bytes.len() || !value.first().is_some_and(u8::is_ascii_digit)))
    }

    fn advance(&mut self) -> Result<()> {
        let mut waiting = std::mem::take(&mut self.waiting);
        let mut done = 0;
        loop {
            done += filler(waiting.get(done..).unwrap_or_default());
            match self.step(waiting.get(done..).unwrap_or_default()) {
                Ok(Some(length)) => done += length,
                Err(error) if !error.is_eof() => return Err(error),
                Ok(None) | Err(_) => break,
            }
        }
        waiting.drain(..done);
        self.enough = BATCH.max(waiting.len() * 2);
        self.waiting = waiting;
        Ok(())
    }

    pub fn finish(mut self) -> std::result::Result<(ListMeta, Vec<T>), Failure> {
        self.advance().map_err(|error| unreadable(&error))?;
        let metadata = self.metadata.filter(|_| self.place == Place::End);
        Ok((
            metadata.ok_or_else(|| unreadable(&Error::custom("not a whole list")))?,
            self.items,
        ))
    }
}

impl<T> Sink for Page<'_, T> {
    fn restart(&mut self) {
        *self = Self::new(self.decode);
    }

    fn take(&mut self, bytes: &[u8]) -> std::result::Result<(), Failure> {
        self.waiting.extend_from_slice(bytes);
        if self.waiting.len() < self.enough {
            Ok(())
        } else {
            self.advance().map_err(|error| unreadable(&error))
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// Decodes as if the bytes before `cut` had come alone.
    fn decoded(text: &str, cut: usize) -> Option<(String, Vec<Value>)> {
        let decode =
            |bytes: &[u8]| leading::<Value>(bytes).map(|(item, length)| (Some(item), length));
        let mut page = Page::new(&decode);
        let (head, tail) = text.as_bytes().split_at(cut);
        page.take(head).ok()?;
        page.advance().ok()?;
        page.take(tail).ok()?;
        page.finish()
            .ok()
            .map(|(metadata, items)| (metadata.continue_.unwrap_or_default(), items))
    }

    #[test]
    fn a_page_reads_the_same_wherever_it_is_cut() {
        let items = json!([{"name": "a]}\"é", "n": [-1.5e3, true, null]}, {"items": []}]);
        let texts = [
            format!(r#"{{"kind":"List","n":120,"metadata":{{"continue":"x"}},"items":{items}}}"#),
            format!("{{ \"items\" : {items:#} ,\n \"metadata\": {{\"continue\": \"x\"}} }}\n"),
        ];
        for text in texts {
            for cut in 0..=text.len() {
                assert_eq!(
                    decoded(&text, cut),
                    Some(("x".into(), items.as_array().unwrap().clone())),
                    "{cut} of {text}"
                );
            }
        }
        assert_eq!(
            decoded(r#"{"metadata":{},"items":null}"#, 3),
            Some((String::new(), Vec::new()))
        );
    }

    #[test]
    fn what_is_not_a_whole_list_never_passes_for_a_shorter_one() {
        let whole = r#"{"metadata":{},"items":[{"a":1},{"b":2}]}"#;
        for end in 0..whole.len() {
            assert_eq!(decoded(&whole[..end], 0), None, "{end}");
        }
        for text in [
            "<html>",
            "[]",
            "{}",
            r#"{"metadata":{},"items":{}}"#,
            r#"{"metadata":{}} x"#,
        ] {
            assert_eq!(decoded(text, 0), None, "{text}");
        }
    }
}
