//! Builds the maps that a reader meets. A row's keys are compared with those of the row before it, not stored again.

use std::cell::RefCell;
use std::sync::{Arc, Weak};

use super::keys::{Keys, Name, mix, shared_key};
use super::{Map, Value};

const SLOTS: usize = 256;

thread_local! {
    /// The keys of the last map that was read, by its place and its first key.
    static LAST_SEEN: RefCell<[Weak<Keys>; SLOTS]> =
        const { RefCell::new([const { Weak::new() }; SLOTS]) };
}

/// A hash of where a value lies in the whole. A list's items all lie in one place.
#[derive(Clone, Copy)]
pub(super) struct Place(usize);

impl Place {
    pub const TOP: Self = Self(0);

    pub fn of_field(self, position: usize) -> Self {
        Self(self.0.wrapping_mul(37).wrapping_add(position + 1))
    }
}

/// A map that is being read. Keys and values are added in turn.
pub(super) struct Row {
    place: Place,
    slot: usize,
    keys: Seen,
    values: Vec<Value>,
}

enum Seen {
    /// The first so many of a table.
    Known(Arc<Keys>, usize),
    New(Vec<Name>),
}

impl Row {
    pub fn new(place: Place, first_key: &str) -> Self {
        const MOST_EXPECTED: usize = 256;
        let slot = mix(place.0, first_key) % SLOTS;
        let (count, keys) = match LAST_SEEN.with_borrow(|seen| seen[slot].upgrade()) {
            Some(last) => (last.len().min(MOST_EXPECTED), Seen::Known(last, 0)),
            None => (8, Seen::New(Vec::with_capacity(8))),
        };
        let mut row = Self { place, slot, keys, values: Vec::with_capacity(count) };
        row.add_key(first_key);
        row
    }

    /// That of the value to come.
    pub fn place(&self) -> Place {
        self.place.of_field(self.values.len())
    }

    pub fn add_value(&mut self, value: Value) {
        self.values.push(value);
    }

    pub fn add_key(&mut self, key: &str) {
        match &mut self.keys {
            Seen::Known(keys, count) if *count < keys.len() && &**keys.at(*count) == key => {
                *count += 1;
            }
            Seen::Known(keys, count) => {
                let names = keys.iter().take(*count).cloned().chain([shared_key(key)]);
                self.keys = Seen::New(names.collect());
            }
            Seen::New(names) => names.push(shared_key(key)),
        }
    }

    pub fn finish(self) -> Map {
        let names = match self.keys {
            Seen::Known(keys, count) if count == keys.len() => return Map::of(keys, self.values),
            Seen::Known(keys, count) => keys.iter().take(count).cloned().collect(),
            Seen::New(names) => names,
        };
        let map = Map::from_columns(names, self.values);
        let keys = map.shared_keys().map_or_else(Weak::new, Arc::downgrade);
        LAST_SEEN.with_borrow_mut(|seen| seen[self.slot] = keys);
        map
    }
}
