//! Parses JSON and YAML documents so that a List of any length is never in memory as a tree.

use std::fmt;

use serde::Deserialize;
use serde::de::{DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

/// Hands a document's items on one by one, and gives the rest of it: null for a bare list.
pub struct ItemVisitor<'a>(pub &'a mut dyn FnMut(Value));

/// The same for the value of `items`.
struct Items<'a>(&'a mut dyn FnMut(Value));

/// The YAML parser takes no visitor for a file of several documents, so their items wait here as compact JSON.
pub struct YamlDocument {
    pub items: Vec<String>,
    pub rest: Value,
}

impl<'de> Deserialize<'de> for YamlDocument {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut items = Vec::new();
        let rest =
            ItemVisitor(&mut |item| items.push(item.to_string())).deserialize(deserializer)?;
        Ok(Self { items, rest })
    }
}

impl<'de> DeserializeSeed<'de> for ItemVisitor<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for ItemVisitor<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object or a list")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Value, A::Error> {
        Items(self.0).visit_seq(list)?;
        Ok(Value::Null)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<Value, A::Error> {
        let mut rest = Map::new();
        while let Some(key) = fields.next_key::<String>()? {
            if key == "items" {
                fields.next_value_seed(Items(self.0))?;
                rest.insert(key, Value::Null);
            } else {
                rest.insert(key, fields.next_value()?);
            }
        }
        Ok(rest.into())
    }
}

impl<'de> DeserializeSeed<'de> for Items<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Items<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a list of objects")
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<(), A::Error> {
        while let Some(item) = list.next_element()? {
            (self.0)(item);
        }
        Ok(())
    }
}
