//! A map that keeps the order of its keys, and takes little more room than its values.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::{fmt, iter, mem, ops, slice, vec};

use serde::{Serialize, Serializer};

use super::keys::{Keys, Name, shared_key};
use super::packed::Packed;
use super::{JsonMap, Value, exact};

static NO_KEYS: Keys = Keys::new();

/// Two maps are equal if they have the same entries, in any order.
#[derive(Default)]
pub struct Map {
    keys: Option<Arc<Keys>>,
    values: Slots,
    /// Zero until it is weighed, and after a change.
    weight: AtomicUsize,
}

enum Slots {
    /// One for each key. A map that has grown has nulls after them, as room to grow further.
    Open(Box<[Value]>),
    Packed(Box<Packed>),
}

impl Default for Slots {
    fn default() -> Self {
        Self::Open(Box::default())
    }
}

impl Slots {
    fn open_mut(&mut self) -> &mut Box<[Value]> {
        match self {
            Self::Open(values) => values,
            Self::Packed(packed) => {
                *self = Self::Open(packed.open().into());
                self.open_mut()
            }
        }
    }
}

impl Map {
    pub fn new() -> Self {
        Self::default()
    }

    /// There must be a value for each key.
    pub(super) fn of(keys: Arc<Keys>, values: Vec<Value>) -> Self {
        debug_assert_eq!(keys.len(), values.len());
        let values = Slots::Open(exact(values).into());
        Self { keys: Some(keys), values, weight: AtomicUsize::new(0) }
    }

    /// Another row with these keys. If there are fewer values, it has only the first keys.
    #[must_use]
    pub fn with_values(&self, values: Vec<Value>) -> Self {
        match &self.keys {
            Some(keys) if keys.len() == values.len() => Self::of(keys.clone(), values),
            _ => self.keys().cloned().zip(values).collect(),
        }
    }

    fn with_slots(&self, values: Slots) -> Self {
        Self { keys: self.keys.clone(), values, weight: self.weight.load(Relaxed).into() }
    }

    pub(super) fn packed(&self) -> Option<Self> {
        // Its weight is kept, so that weighing never unpacks it.
        self.left_of(usize::MAX).filter(|_| !self.is_packed())?;
        Some(self.with_slots(Slots::Packed(Box::new(Packed::of(self.values().as_slice())?))))
    }

    pub(super) fn is_packed(&self) -> bool {
        matches!(self.values, Slots::Packed(_))
    }

    /// A copy to read in its place, if it is packed and should stay so.
    pub(super) fn unpacked(&self) -> Option<Self> {
        let Slots::Packed(packed) = &self.values else { return None };
        Some(self.with_slots(Slots::Open(packed.peek()?)))
    }

    /// The values that are in memory, which a packed map's are not until it is read.
    pub fn held_values(&self) -> &[Value] {
        match &self.values {
            Slots::Open(values) => &values[..self.len()],
            Slots::Packed(packed) => packed.opened().unwrap_or_default(),
        }
    }

    pub fn to_json(&self) -> JsonMap {
        let unpacked = self.unpacked();
        let entries = unpacked.as_ref().unwrap_or(self).iter();
        entries.map(|(key, value)| (key.to_string(), value.to_json())).collect()
    }

    /// A repeated key keeps its first place and its last value.
    pub(super) fn from_columns(names: Vec<Name>, values: Vec<Value>) -> Self {
        if names.is_empty() {
            return Self::new();
        }
        match Keys::shared(names) {
            Ok(keys) => Self::of(keys, values),
            Err(names) => {
                let mut map = Self::new();
                map.extend(names.into_iter().zip(values));
                map
            }
        }
    }

    pub(super) fn shared_keys(&self) -> Option<&Arc<Keys>> {
        self.keys.as_ref()
    }

    /// Lets a map that was built key by key share its table of keys with others like it.
    pub fn share_keys(&mut self) {
        self.keys.iter_mut().for_each(Keys::share);
    }

    /// About the bytes of memory that it takes, without what its values point to.
    pub fn own_bytes(&self) -> usize {
        const NAME_BYTES: usize = 48;
        let table = self.table().weight() + self.len() * NAME_BYTES + size_of::<Keys>();
        let share = self.keys.as_ref().map_or(0, |keys| table / Arc::strong_count(keys));
        let values = match &self.values {
            Slots::Open(values) => size_of_val(&**values),
            Slots::Packed(packed) => packed.bytes(),
        };
        size_of::<Self>() + values + share
    }

    /// Whether it has been weighed, and is too light to nest that deep: each level weighs three at least.
    pub(super) fn is_known_within(&self, levels: usize) -> bool {
        (1..=levels.saturating_mul(3)).contains(&self.weight.load(Relaxed))
    }

    /// See [`Value::outweighs`]. A map is walked once, however often it is weighed.
    pub(super) fn left_of(&self, budget: usize) -> Option<usize> {
        if let known @ 1.. = self.weight.load(Relaxed) {
            return budget.checked_sub(known);
        }
        let left = budget.checked_sub(3 + self.table().weight())?;
        let left = self.values().try_fold(left, |left, value| value.left_of(left))?;
        self.weight.store(budget - left, Relaxed);
        Some(left)
    }

    fn table(&self) -> &Keys {
        self.keys.as_deref().unwrap_or(&NO_KEYS)
    }

    fn table_mut(&mut self) -> &mut Keys {
        Arc::make_mut(self.keys.get_or_insert_with(|| Arc::new(Keys::new())))
    }

    fn slots_mut(&mut self) -> &mut [Value] {
        *self.weight.get_mut() = 0;
        let count = self.len();
        &mut self.values.open_mut()[..count]
    }

    pub fn len(&self) -> usize {
        self.table().len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn contains_key(&self, key: &str) -> bool {
        self.get_index_of(key).is_some()
    }

    pub fn get_index_of(&self, key: &str) -> Option<usize> {
        self.table().position(key)
    }

    pub fn get(&self, key: &str) -> Option<&Value> {
        self.get_key_value(key).map(|(_, value)| value)
    }

    pub fn get_key_value(&self, key: &str) -> Option<(&Name, &Value)> {
        self.get_index(self.get_index_of(key)?)
    }

    pub fn get_index(&self, position: usize) -> Option<(&Name, &Value)> {
        self.iter().nth(position)
    }

    pub fn get_mut(&mut self, key: &str) -> Option<&mut Value> {
        let position = self.get_index_of(key)?;
        Some(&mut self.slots_mut()[position])
    }

    pub fn keys(&self) -> impl DoubleEndedIterator<Item = &Name> + ExactSizeIterator + Clone {
        self.table().iter()
    }

    pub fn values(&self) -> slice::Iter<'_, Value> {
        match &self.values {
            Slots::Open(values) => values[..self.len()].iter(),
            Slots::Packed(packed) => packed.open().iter(),
        }
    }

    pub fn values_mut(&mut self) -> slice::IterMut<'_, Value> {
        self.slots_mut().iter_mut()
    }

    pub fn iter(&self) -> Iter<'_> {
        Iter { keys: self.table(), values: self.values().enumerate() }
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = (&Name, &mut Value)> {
        *self.weight.get_mut() = 0;
        self.keys.as_deref().unwrap_or(&NO_KEYS).iter().zip(self.values.open_mut().iter_mut())
    }

    pub fn into_keys(self) -> impl Iterator<Item = Name> {
        self.into_iter().map(|(key, _)| key)
    }

    pub fn into_values(mut self) -> vec::IntoIter<Value> {
        let count = self.len();
        let mut values = mem::take(self.values.open_mut()).into_vec();
        values.truncate(count);
        values.into_iter()
    }

    /// A key that it has keeps its place.
    pub fn insert(&mut self, key: Name, value: Value) -> Option<Value> {
        match self.get_mut(&key) {
            Some(old) => Some(mem::replace(old, value)),
            None => {
                self.push(key, value);
                None
            }
        }
    }

    /// The key's value, which is `make()` if it had none.
    pub fn get_or_insert_with(&mut self, key: Name, make: impl FnOnce() -> Value) -> &mut Value {
        let position = self.get_index_of(&key).unwrap_or_else(|| self.push(key, make()));
        &mut self.slots_mut()[position]
    }

    fn push(&mut self, key: Name, value: Value) -> usize {
        let position = self.len();
        let slots = self.values.open_mut();
        if position == slots.len() {
            let mut values = mem::take(slots).into_vec();
            let more = if position == 0 { 4 } else { position.div_ceil(2) };
            values.reserve_exact(more);
            values.resize(position + more, Value::Null);
            *slots = values.into();
        }
        self.table_mut().push(key);
        self.slots_mut()[position] = value;
        position
    }

    /// Keeps the order of the others.
    pub fn shift_remove(&mut self, key: &str) -> Option<Value> {
        let position = self.get_index_of(key)?;
        let rest = &mut self.slots_mut()[position..];
        let value = mem::take(&mut rest[0]);
        rest.rotate_left(1);
        self.table_mut().shift_remove(position);
        Some(value)
    }

    /// The last entry takes its place.
    pub fn swap_remove(&mut self, key: &str) -> Option<Value> {
        let (position, last) = (self.get_index_of(key)?, self.len() - 1);
        self.slots_mut().swap(position, last);
        self.table_mut().swap_remove(position);
        Some(mem::take(&mut self.values.open_mut()[last]))
    }

    pub fn retain(&mut self, mut keeps: impl FnMut(&Name, &mut Value) -> bool) {
        let kept = |(key, mut value)| keeps(&key, &mut value).then_some((key, value));
        *self = mem::take(self).into_iter().filter_map(kept).collect();
    }

    pub fn clear(&mut self) {
        *self = Self::new();
    }
}

impl Clone for Map {
    fn clone(&self) -> Self {
        let open = || self.with_slots(Slots::Open(self.values().as_slice().into()));
        self.unpacked().unwrap_or_else(open)
    }
}

impl PartialEq for Map {
    fn eq(&self, other: &Self) -> bool {
        if std::ptr::eq(self.table(), other.table()) {
            return self.values().eq(other.values());
        }
        self.len() == other.len() && self.iter().all(|(key, value)| other.get(key) == Some(value))
    }
}

impl Eq for Map {}

impl fmt::Debug for Map {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self).finish()
    }
}

impl ops::Index<&str> for Map {
    type Output = Value;

    fn index(&self, key: &str) -> &Value {
        self.get(key).expect("a key that the map has")
    }
}

impl Serialize for Map {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.unpacked().as_ref().unwrap_or(self))
    }
}

impl FromIterator<(Name, Value)> for Map {
    fn from_iter<I: IntoIterator<Item = (Name, Value)>>(entries: I) -> Self {
        let entries = entries.into_iter();
        let count = entries.size_hint().0;
        let mut columns = (Vec::with_capacity(count), Vec::with_capacity(count));
        columns.extend(entries);
        Self::from_columns(columns.0, columns.1)
    }
}

impl<const N: usize> From<[(Name, Value); N]> for Map {
    fn from(entries: [(Name, Value); N]) -> Self {
        Self::from_iter(entries)
    }
}

impl From<JsonMap> for Map {
    fn from(map: JsonMap) -> Self {
        map.into_iter().map(|(key, value)| (shared_key(&key), value.into())).collect()
    }
}

impl Extend<(Name, Value)> for Map {
    fn extend<I: IntoIterator<Item = (Name, Value)>>(&mut self, entries: I) {
        entries.into_iter().for_each(|(key, value)| _ = self.insert(key, value));
    }
}

#[derive(Clone)]
pub struct Iter<'a> {
    keys: &'a Keys,
    values: iter::Enumerate<slice::Iter<'a, Value>>,
}

impl<'a> Iterator for Iter<'a> {
    type Item = (&'a Name, &'a Value);

    fn next(&mut self) -> Option<Self::Item> {
        self.values.next().map(|(position, value)| (self.keys.at(position), value))
    }

    fn nth(&mut self, skipped: usize) -> Option<Self::Item> {
        self.values.nth(skipped).map(|(position, value)| (self.keys.at(position), value))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.values.size_hint()
    }
}

impl DoubleEndedIterator for Iter<'_> {
    fn next_back(&mut self) -> Option<Self::Item> {
        self.values.next_back().map(|(position, value)| (self.keys.at(position), value))
    }
}

impl ExactSizeIterator for Iter<'_> {}

impl<'a> IntoIterator for &'a Map {
    type Item = (&'a Name, &'a Value);
    type IntoIter = Iter<'a>;

    fn into_iter(self) -> Iter<'a> {
        self.iter()
    }
}

pub struct IntoIter {
    keys: Option<Arc<Keys>>,
    values: iter::Enumerate<vec::IntoIter<Value>>,
}

impl Iterator for IntoIter {
    type Item = (Name, Value);

    fn next(&mut self) -> Option<Self::Item> {
        let (position, value) = self.values.next()?;
        Some((self.keys.as_ref()?.at(position).clone(), value))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.values.size_hint()
    }
}

impl IntoIterator for Map {
    type Item = (Name, Value);
    type IntoIter = IntoIter;

    fn into_iter(self) -> IntoIter {
        IntoIter { keys: self.keys.clone(), values: self.into_values().enumerate() }
    }
}
