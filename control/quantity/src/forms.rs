//! The shapes that a value takes in a document: text, a word in its place, or ranges.

use std::fmt;
use std::marker::PhantomData;

use serde::de::value::{MapAccessDeserializer, StrDeserializer};
use serde::de::{self, Deserialize, Deserializer, MapAccess, Visitor};

use super::{STARTS_WITH_NUMBER, parse_count};

/// A value that is written as one scalar.
pub trait FromText: Sized {
    /// Completes "expected ...".
    const EXPECTED: &str;
    /// A regular expression that every spelling matches, for editors.
    const PATTERN: &str = STARTS_WITH_NUMBER;

    fn from_text(text: &str) -> Result<Self, String>;
}

/// Lets serde read a [`FromText`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Text<T>(pub T);

impl<'de, T: FromText> Deserialize<'de> for Text<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Reader<T>(PhantomData<T>);
        impl<T: FromText> Visitor<'_> for Reader<T> {
            type Value = T;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str(T::EXPECTED)
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
                T::from_text(text).map_err(E::custom)
            }
        }
        deserializer.deserialize_str(Reader(PhantomData)).map(Self)
    }
}

/// A word that may stand in place of a value.
pub trait Keyword {
    /// The word, then other spellings of it.
    const SPELLINGS: &[&str];
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Off;

impl Keyword for Off {
    const SPELLINGS: &[&str] = &["off", "false", "no", "none"];
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Auto;

impl Keyword for Auto {
    const SPELLINGS: &[&str] = &["auto"];
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Unlimited;

impl Keyword for Unlimited {
    const SPELLINGS: &[&str] = &["unlimited"];
}

/// A `T`, or `None` where the word `W` was written.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct OrWord<T, W>(pub Option<T>, PhantomData<W>);

impl<T, W> Default for OrWord<T, W> {
    fn default() -> Self {
        Self(None, PhantomData)
    }
}

impl<'de, T: Deserialize<'de>, W: Keyword> Deserialize<'de> for OrWord<T, W> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Reader<T, W>(PhantomData<(T, W)>);
        impl<'de, T: Deserialize<'de>, W: Keyword> Visitor<'de> for Reader<T, W> {
            type Value = Option<T>;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                write!(f, "a setting or `{}`", W::SPELLINGS[0])
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Option<T>, E> {
                if W::SPELLINGS.iter().any(|word| text.eq_ignore_ascii_case(word)) {
                    return Ok(None);
                }
                let value = T::deserialize(StrDeserializer::<E>::new(text));
                value.map(Some).map_err(|error| {
                    E::custom(format!("{error}; `{}` also works", W::SPELLINGS[0]))
                })
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Option<T>, A::Error> {
                T::deserialize(MapAccessDeserializer::new(map)).map(Some)
            }
        }
        let value = deserializer.deserialize_any(Reader::<T, W>(PhantomData))?;
        Ok(Self(value, PhantomData))
    }
}

/// Numbers from `MIN` to `MAX`, written as `3`, `24-31` or `3,4`.
#[derive(Clone, Debug, PartialEq)]
pub struct Ranges<const MIN: u16, const MAX: u16>(pub Vec<u16>);

impl<const MIN: u16, const MAX: u16> FromText for Ranges<MIN, MAX> {
    const EXPECTED: &str = "a number, or a range such as 24-31";

    fn from_text(text: &str) -> Result<Self, String> {
        let number = |text: &str| match parse_count(text.trim())? {
            number if (MIN.into()..=MAX.into()).contains(&number) => Ok(number as u16),
            number => Err(format!("{number} is outside {MIN} to {MAX}")),
        };
        let mut numbers = std::collections::BTreeSet::new();
        for part in text.split(',') {
            let range = part.split_once('-').filter(|(first, _)| !first.trim().is_empty());
            let (first, last) = range.unwrap_or((part, part));
            let range = number(first)?..=number(last)?;
            if range.is_empty() {
                return Err(format!("the range `{part}` runs backwards"));
            }
            numbers.extend(range);
        }
        Ok(Self(numbers.into_iter().collect()))
    }
}

impl<const MIN: u16, const MAX: u16> Ranges<MIN, MAX> {
    /// Every number of a list of ranges.
    pub fn flatten(list: &[Text<Self>]) -> impl Iterator<Item = u16> {
        list.iter().flat_map(|ranges| ranges.0.0.iter().copied())
    }
}
