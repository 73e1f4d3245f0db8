//! JSON values that are shared rather than copied: a clone costs one reference count.

mod keys;
mod map;
mod packed;
mod parse;
pub mod parts;
mod pieces;
mod read;
mod rows;
mod shared;
#[cfg(test)]
mod tests;
mod text;

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::ser::{Serialize, Serializer};

pub use self::keys::{Name, shared_key};
pub use self::map::Map;
pub(crate) use self::pieces::Piece;
pub use self::pieces::{Joinable, Pieces};
pub(crate) use self::shared::latest;
pub use self::shared::{List, Shared};
pub use self::text::Text;
use crate::limits::VALUE_DEPTH;
use crate::number::Number;

pub type Json = serde_json::Value;
pub type JsonMap = serde_json::Map<String, Json>;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum Value {
    #[default]
    Null,
    Bool(bool),
    Number(Number),
    Text(Text),
    List(List),
    Map(Shared<Map>),
}

impl Value {
    pub fn map<'a>(entries: impl IntoIterator<Item = (&'a str, Value)>) -> Self {
        entries.into_iter().map(|(key, value)| (shared_key(key), value)).collect::<Map>().into()
    }

    pub fn get(&self, key: &str) -> Option<&Value> {
        if let Self::Map(map) = self { map.get(key) } else { None }
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    pub fn as_list(&self) -> Option<&[Value]> {
        if let Self::List(items) = self { Some(items) } else { None }
    }

    pub fn as_map(&self) -> Option<&Map> {
        if let Self::Map(map) = self { Some(map) } else { None }
    }

    /// The `results` of a loop's result, which stands for them wherever a list is wanted.
    pub fn loop_results(&self) -> Option<&Value> {
        let has_only = |value: &Value, keys: &[&str]| matches!(value, Self::Map(map) if map.len() == keys.len() && map.keys().map(|key| &**key).eq(keys.iter().copied()));
        let is_loop = has_only(self, &["results", "stats"])
            && has_only(self.get("stats")?, &["total", "success", "failed"]);
        is_loop.then(|| self.get("results")).flatten()
    }

    /// A number, or text that spells one: numeric settings accept both.
    pub fn to_f64(&self) -> Option<f64> {
        match self {
            Self::Number(number) => number.as_f64(),
            Self::Text(text) => text.trim().parse().ok().filter(|number: &f64| number.is_finite()),
            _ => None,
        }
    }

    /// What to call this value's type in a message.
    pub fn type_name(&self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Bool(_) => "a boolean",
            Self::Number(_) => "a number",
            Self::Text(_) => "text",
            Self::List(_) => "a list",
            Self::Map(_) => "a map",
        }
    }

    pub fn children(&self) -> impl Iterator<Item = &Value> {
        self.as_list().into_iter().flatten().chain(self.as_map().into_iter().flat_map(Map::values))
    }

    /// The same value. If it is a map, it takes little memory until it is read.
    pub fn packed(&self) -> Self {
        let map = self.as_map().filter(|_| !self.nests_deeper_than(VALUE_DEPTH));
        map.and_then(Map::packed).map_or_else(|| self.clone(), Self::from)
    }

    /// For whoever passes over many values once: reading this leaves a [packed](Self::packed) one packed.
    pub fn unpacked(&self) -> Cow<'_, Self> {
        match self {
            Self::Map(Shared::Whole(map)) if let Some(map) = map.unpacked() => {
                Cow::Owned(map.into())
            }
            _ => Cow::Borrowed(self),
        }
    }

    /// Where its contents lie. Only its clones have the same.
    fn address(&self) -> Option<usize> {
        match self {
            Self::Text(text) if text.is_shared() => Some(text.address()),
            Self::List(items) => Some(items.address()),
            Self::Map(map) => Some(map.address()),
            _ => None,
        }
    }

    pub fn nests_deeper_than(&self, levels: usize) -> bool {
        if matches!(self, Self::Map(Shared::Whole(map)) if map.is_known_within(levels)) {
            return false;
        }
        let is_too_deep = |child: &Value| levels == 0 || child.nests_deeper_than(levels - 1);
        match &*self.unpacked() {
            Self::List(items @ Shared::Pieces(_)) if items.depth() <= levels => false,
            Self::Map(map @ Shared::Pieces(_)) if map.depth() <= levels => false,
            Self::List(items) => items.iter().any(is_too_deep),
            Self::Map(map) => map.values().any(is_too_deep),
            _ => false,
        }
    }

    /// Whether its JSON would be about `bytes` long or more. Looks at no more than that much.
    pub fn outweighs(&self, bytes: usize) -> bool {
        self.left_of(bytes).is_none()
    }

    /// [`Self::outweighs`], for several values together.
    pub fn outweigh<'a>(mut values: impl Iterator<Item = &'a Self>, bytes: usize) -> bool {
        values.try_fold(bytes, |left, value| value.left_of(left)).is_none()
    }

    /// About the length of its JSON.
    pub fn weight(&self) -> usize {
        usize::MAX - self.left_of(usize::MAX).unwrap_or(0)
    }

    fn left_of(&self, budget: usize) -> Option<usize> {
        match self {
            Self::Text(text) => budget.checked_sub(text.len() + 3),
            Self::List(items) => items.left_of(budget),
            Self::Map(map) => map.left_of(budget),
            Self::Number(number) => budget.checked_sub(number.weight()),
            Self::Null | Self::Bool(_) => budget.checked_sub(5),
        }
    }

    pub fn to_json(&self) -> Json {
        match self {
            Self::Null => Json::Null,
            Self::Bool(flag) => Json::Bool(*flag),
            Self::Number(number) => Json::Number(number.to_json()),
            Self::Text(text) => Json::String(text.to_string()),
            Self::List(items) => items.iter().map(Self::to_json).collect(),
            Self::Map(map) => Json::Object(map.to_json()),
        }
    }
}

/// Text as it is, and anything else as JSON.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text(text) => f.write_str(text),
            other => f.write_str(&serde_json::to_string(other).map_err(|_| fmt::Error)?),
        }
    }
}

macro_rules! value_from {
    ($($source:ty => $make:expr),* $(,)?) => {$(
        impl From<$source> for Value {
            fn from(source: $source) -> Self {
                $make(source.into())
            }
        }
    )*};
}

value_from! {
    bool => Self::Bool, i64 => Self::Number, u64 => Self::Number, u32 => unsigned, u16 => unsigned,
    Number => Self::Number, &str => Self::Text, String => Self::Text, Name => Self::Text,
    Text => Self::Text, Vec<Value> => Self::List, Arc<Map> => Self::Map,
}

impl From<Map> for Value {
    fn from(mut map: Map) -> Self {
        map.share_keys();
        Self::Map(map.into())
    }
}

/// Without spare room. The allocator would not shrink a small block, and a large one's spare pages are never touched.
fn exact(mut values: Vec<Value>) -> Vec<Value> {
    const SMALL: usize = 4096;
    if values.len() == values.capacity() || values.len() > SMALL {
        return values;
    }
    let mut exact = Vec::with_capacity(values.len());
    exact.append(&mut values);
    exact
}

fn unsigned(number: u64) -> Value {
    number.into()
}

impl From<usize> for Value {
    fn from(count: usize) -> Self {
        unsigned(count as u64)
    }
}

/// Equality, but `2` and `2.0` are one number.
pub fn are_same(one: &Json, other: &Json) -> bool {
    match one.as_number().zip(other.as_number()) {
        Some((one, other)) => Number::from(one).compare(&other.into()).is_eq(),
        None => one == other,
    }
}

/// Unlike `serde_json::from_value`, it takes an integer beyond 64 bits into a flattened struct or tagged enum.
pub fn from_json<T: DeserializeOwned>(json: &impl Serialize) -> serde_json::Result<T> {
    serde_json::from_slice(&serde_json::to_vec(json)?)
}

impl From<Json> for Value {
    fn from(json: Json) -> Self {
        match json {
            Json::Null => Self::Null,
            Json::Bool(flag) => flag.into(),
            Json::Number(number) => Self::Number((&number).into()),
            Json::String(text) => text.into(),
            Json::Array(items) => items.into_iter().map(Self::from).collect::<Vec<_>>().into(),
            Json::Object(map) => Map::from(map).into(),
        }
    }
}

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => serializer.serialize_unit(),
            Self::Bool(flag) => serializer.serialize_bool(*flag),
            Self::Number(number) => number.serialize(serializer),
            Self::Text(text) if text.pieces().is_some() => serializer.collect_str(text),
            Self::Text(text) => serializer.serialize_str(text),
            Self::List(items) => items.serialize(serializer),
            Self::Map(map) => map.serialize(serializer),
        }
    }
}
