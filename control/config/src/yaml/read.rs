//! Lets serde read a tree. Every scalar is text until a type asks, so quoting changes nothing.

use serde::de::value::StrDeserializer;
use serde::de::{self, DeserializeSeed, Deserializer, IntoDeserializer, Visitor};
use weir_quantity::parse_count;

use super::{Error, Node, Value, unknown_name};

impl Node {
    fn mismatch(&self, expected: &str) -> Error {
        Error::new(match &self.value {
            Value::Null | Value::Empty => format!("expected {expected}, but there is no value"),
            Value::Scalar(text) => format!("expected {expected}, not `{text}`"),
            Value::List(_) => format!("expected {expected}, not a list"),
            Value::Map(_) => format!("expected {expected}, not a map"),
        })
    }

    fn text(&self, expected: &str) -> Result<&str, Error> {
        self.as_str().map(str::trim).ok_or_else(|| self.mismatch(expected))
    }
}

macro_rules! whole_numbers {
    ($($method:ident: $type:ty),*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            let count = parse_count(self.text("a whole number")?).map_err(Error::new)?;
            if count > u64::from(<$type>::MAX) {
                let message = format!("{count} is too large; the most is {}", <$type>::MAX);
                return Err(Error::new(message));
            }
            visitor.visit_u64(count)
        }
    )*};
}

impl<'de> Deserializer<'de> for &Node {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match &self.value {
            Value::Null | Value::Empty => Err(self.mismatch(&expectation(&visitor))),
            Value::Scalar(text) => visitor.visit_str(text.trim()),
            Value::List(_) => self.deserialize_seq(visitor),
            Value::Map(_) => self.deserialize_map(visitor),
        }
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match &*self.text("true or false")?.to_lowercase() {
            "true" | "yes" | "on" => visitor.visit_bool(true),
            "false" | "no" | "off" => visitor.visit_bool(false),
            _ => Err(self.mismatch("true or false")),
        }
    }

    whole_numbers!(deserialize_u8: u8, deserialize_u16: u16);
    whole_numbers!(deserialize_u32: u32, deserialize_u64: u64);

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let text = self.text(&expectation(&visitor))?;
        visitor.visit_str(text)
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_str(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_some(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let is_lone = !matches!(self.value, Value::List(_));
        visitor.visit_seq(Items { items: self.items().iter().enumerate(), is_lone })
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if matches!(self.value, Value::Scalar(_) | Value::List(_)) {
            return Err(self.mismatch("a map of keys and values"));
        }
        visitor.visit_map(Entries { entries: self.entries(), current: None })
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        fields: &[&str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        if matches!(self.value, Value::Scalar(_) | Value::List(_)) {
            return Err(self.mismatch(&format!("a map with keys from {}", fields.join(", "))));
        }
        // `null` entries never reach the visitor, so a misspelt key would go unnoticed.
        if let Value::Map(entries) = &self.value
            && let Some((key, node)) = entries.iter().find(|(key, node)| {
                matches!(node.value, Value::Null) && !fields.contains(&key.as_str())
            })
        {
            return Err(
                Error::new(unknown_name("key", key, fields.iter().copied())).or_at(&node.origin)
            );
        }
        self.deserialize_map(visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &str,
        variants: &[&str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        let text = self.text(&format!("one of {}", variants.join(", ")))?;
        let is_meant = |variant: &&&str| text.replace('-', "_").eq_ignore_ascii_case(variant);
        visitor.visit_enum(StrDeserializer::new(variants.iter().find(is_meant).unwrap_or(&text)))
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_unit()
    }

    serde::forward_to_deserialize_any! {
        i8 i16 i32 i64 f32 f64 char bytes byte_buf unit unit_struct tuple tuple_struct identifier
    }
}

fn expectation(visitor: &dyn de::Expected) -> String {
    visitor.to_string()
}

struct Items<I> {
    items: I,
    is_lone: bool,
}

impl<'de, 'a, I: Iterator<Item = (usize, &'a Node)>> de::SeqAccess<'de> for Items<I> {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        let Some((index, node)) = self.items.next() else { return Ok(None) };
        seed.deserialize(node).map(Some).map_err(|error| {
            let error = error.or_at(&node.origin);
            if self.is_lone { error } else { error.within(&index.to_string()) }
        })
    }
}

struct Entries<'a, I> {
    entries: I,
    current: Option<(&'a String, &'a Node)>,
}

impl<'de, 'a, I: Iterator<Item = (&'a String, &'a Node)>> de::MapAccess<'de> for Entries<'a, I> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        self.current = self.entries.next();
        let Some((key, node)) = self.current else { return Ok(None) };
        let key = seed.deserialize(key.as_str().into_deserializer());
        key.map(Some).map_err(|error: Error| error.or_at(&node.origin))
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Error> {
        let (key, node) = self.current.take().ok_or_else(|| Error::new("a value without a key"))?;
        seed.deserialize(node).map_err(|error| error.or_at(&node.origin).within(key))
    }
}
