//! Reads values with serde.

use std::fmt;

use serde::de::{self, Deserialize, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};

use super::rows::{Place, Row};
use super::{Map, Name, Value, exact};
use crate::number::Number;

/// serde_json hands over a number that is no 64-bit integer as a map from this key to its digits.
pub(super) const NUMBER_KEY: &str = "$serde_json::private::Number";

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Place::TOP.deserialize(deserializer)
    }
}

impl<'de> Deserialize<'de> for Map {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(OnlyMap)
    }
}

fn rest_of<'de, A: MapAccess<'de>>(mut row: Row, mut entries: A) -> Result<Map, A::Error> {
    loop {
        row.add_value(entries.next_value_seed(row.place())?);
        if entries.next_key_seed(NextKey(&mut row))?.is_none() {
            return Ok(row.finish());
        }
    }
}

impl<'de> DeserializeSeed<'de> for Place {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Place {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Value, E> {
        Ok(flag.into())
    }

    fn visit_i64<E>(self, number: i64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_u64<E>(self, number: u64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_i128<E>(self, number: i128) -> Result<Value, E> {
        Ok(Value::Number(number.into()))
    }

    fn visit_u128<E: de::Error>(self, number: u128) -> Result<Value, E> {
        number.to_string().parse().map(Value::Number).map_err(E::custom)
    }

    fn visit_f64<E>(self, number: f64) -> Result<Value, E> {
        Ok(Number::from_f64(number).map_or(Value::Null, Value::Number))
    }

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        Ok(text.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        let mut list = Vec::new();
        while let Some(item) = items.next_element_seed(self.of_field(0))? {
            list.push(item);
        }
        Ok(exact(list).into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Value, A::Error> {
        let Some(first) = entries.next_key_seed(FirstKey(self))? else {
            return Ok(Map::new().into());
        };
        if let First::Key(row) = first {
            return rest_of(row, entries).map(Value::from);
        }
        let digits: Value = entries.next_value()?;
        let mut others: Vec<(Name, Value)> = Vec::new();
        while let Some(entry) = entries.next_entry()? {
            others.push(entry);
        }
        Ok(match digits.as_str().filter(|_| others.is_empty()).map(str::parse) {
            Some(Ok(number)) => Value::Number(number),
            _ => [(NUMBER_KEY.into(), digits)].into_iter().chain(others).collect::<Map>().into(),
        })
    }
}

struct OnlyMap;

impl<'de> Visitor<'de> for OnlyMap {
    type Value = Map;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a map")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Map, A::Error> {
        match entries.next_key_seed(FirstKey(Place::TOP))? {
            Some(First::Key(row)) => rest_of(row, entries),
            Some(First::NumberKey) => rest_of(Row::new(Place::TOP, NUMBER_KEY), entries),
            None => Ok(Map::new()),
        }
    }
}

enum First {
    Key(Row),
    NumberKey,
}

struct FirstKey(Place);

impl<'de> DeserializeSeed<'de> for FirstKey {
    type Value = First;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<First, D::Error> {
        deserializer.deserialize_str(self)
    }
}

impl Visitor<'_> for FirstKey {
    type Value = First;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a key")
    }

    fn visit_str<E>(self, key: &str) -> Result<First, E> {
        Ok(if key == NUMBER_KEY { First::NumberKey } else { First::Key(Row::new(self.0, key)) })
    }
}

struct NextKey<'a>(&'a mut Row);

impl<'de> DeserializeSeed<'de> for NextKey<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_str(self)
    }
}

impl Visitor<'_> for NextKey<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a key")
    }

    fn visit_str<E>(self, key: &str) -> Result<(), E> {
        self.0.add_key(key);
        Ok(())
    }
}
