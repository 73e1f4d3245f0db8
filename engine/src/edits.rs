//! The difference between two versions of a value, so that what grows is not stored again each time.
//!
//! It is found by comparing them, so it does not matter how the new one was made. Pieces that both
//! share are passed over, and then the work is that of the change alone.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::masking::{MASK, Secrets};
use crate::value::{Joinable, List, Map, Name, Piece, Pieces, Shared, Text, Value, latest};

/// A smaller text or map is kept whole, for people to read.
const SMALL_BYTES: usize = 1024;
/// About what an edit takes to store beside its value.
const EDIT_BYTES: usize = 48;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Edit {
    /// The keys that lead to the text, list or map that changes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub path: Vec<Name>,
    /// With none, `value` is added at the end, and a key that a map has keeps its place.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub splice: Option<Splice>,
    pub value: Value,
}

/// The bytes, items or entries that an edit replaces.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Splice {
    pub at: usize,
    pub removed: usize,
}

const AT_START: Splice = Splice { at: 0, removed: 0 };

impl Edit {
    /// `None` if it does not fit the value.
    pub fn applied_to(&self, value: &Value) -> Option<Value> {
        self.applied_at(&self.path, value)
    }

    /// The same edit of the masked value. `None` if masking may have merged a key of its path with others.
    pub fn masked(&self, secrets: &Secrets) -> Option<Self> {
        let Self { path, splice, value } = self;
        let is_plain = path.iter().all(|key| secrets.mask(key) == **key && !key.contains(MASK));
        is_plain.then(|| Self {
            path: path.clone(),
            splice: *splice,
            value: secrets.mask_value(value),
        })
    }

    fn applied_at(&self, path: &[Name], old: &Value) -> Option<Value> {
        if let Some((key, rest)) = path.split_first() {
            let Value::Map(map) = old else { return None };
            let entry = (key.clone(), self.applied_at(rest, map.get(key)?)?);
            return Some(Value::Map(map.with(&Arc::new([entry].into()))));
        }
        Some(match (old, &self.value, self.splice) {
            (Value::Text(old), Value::Text(new), None) => Value::Text(old.followed_by(new)),
            (Value::List(old), Value::List(new), None) => Value::List(old.followed_by(new)),
            (Value::Map(old), Value::Map(new), None) => Value::Map(old.with(new.whole())),
            (Value::Text(old), Value::Text(new), Some(AT_START)) => new.followed_by(old).into(),
            (Value::List(old), Value::List(new), Some(AT_START)) => {
                Value::List(new.followed_by(old))
            }
            (Value::Map(old), Value::Map(new), Some(AT_START)) => {
                Value::Map(old.preceded_by(new.whole()))
            }
            (Value::Text(old), Value::Text(new), Some(Splice { at, removed })) => {
                [old.get(..at)?, &**new, old.get(at.checked_add(removed)?..)?].concat().into()
            }
            (Value::List(old), Value::List(new), Some(Splice { at, removed })) => {
                let old = old.as_slice();
                [old.get(..at)?, &new[..], old.get(at.checked_add(removed)?..)?].concat().into()
            }
            (Value::Map(old), Value::Map(new), Some(Splice { at, removed })) => {
                let after = old.iter().skip(at.checked_add(removed)?);
                owned(old.iter().take(at).chain(new.iter()).chain(after))
            }
            _ => return None,
        })
    }
}

/// `None` if they do not fit the value.
pub fn apply(edits: &[Edit], value: Value) -> Option<Value> {
    edits.iter().try_fold(value, |value, edit| edit.applied_to(&value))
}

/// The edits, one at least, that turn `old` into `new`. `None` if `new` is better stored whole.
/// No edit holds part of a secret, since masking would not know it.
pub fn between(old: &Value, new: &Value, secrets: &Secrets) -> Option<Vec<Edit>> {
    let is_small = !old.outweighs(SMALL_BYTES);
    if is_small && !matches!(old, Value::List(_)) {
        return None;
    }
    let mut comparison = Comparison { secrets, path: Vec::new(), edits: Vec::new() };
    comparison.values(old, new)?;
    let mut edits = comparison.edits;
    if edits.is_empty() {
        let value = match new {
            Value::Text(_) => "".into(),
            Value::List(items) if !items.is_empty() => Vec::new().into(),
            Value::Map(_) => Map::new().into(),
            _ => return None,
        };
        edits.push(Edit { path: Vec::new(), splice: None, value });
    }
    let is_tail =
        matches!(&edits[..], [Edit { splice: None, .. }]) && !matches!(new, Value::Map(_));
    let stored = || edits.iter().map(|edit| EDIT_BYTES + edit.value.weight()).sum::<usize>();
    (is_tail || (!is_small && new.outweighs(2 * stored()))).then_some(edits)
}

/// Watches the values that come from one place, to notice when they are versions of one that grows.
#[derive(Default)]
pub struct Growth {
    weight: usize,
    times: u32,
    last: Option<Value>,
}

impl Growth {
    /// The pages of a reply seldom grow this many times in a row.
    const TIMES: u32 = 8;

    pub fn is_worth_following(value: &Value) -> bool {
        value.outweighs(4096)
    }

    /// Of the last value that was worth following.
    pub fn weight(&self) -> usize {
        self.weight
    }

    /// The edits from the last value, once the values have kept growing.
    pub fn edits_to(&mut self, value: &Value, secrets: &Secrets) -> Option<Vec<Edit>> {
        if !Self::is_worth_following(value) {
            *self = Self::default();
            return None;
        }
        let (weight, last) = (value.weight(), self.last.take());
        let before = std::mem::replace(&mut self.weight, weight);
        let edits = last.as_ref().and_then(|last| between(last, value, secrets));
        if edits.is_none() && (last.is_some() || weight < before) {
            self.times = 0;
            return None;
        }
        self.times = self.times.saturating_add(u32::from(weight > before));
        self.last = (self.times >= Self::TIMES).then(|| value.clone());
        edits
    }
}

/// Each method gives `None`, and adds no edit, if the new value is no edit of the old.
struct Comparison<'a> {
    secrets: &'a Secrets,
    path: Vec<Name>,
    edits: Vec<Edit>,
}

impl Comparison<'_> {
    fn add(&mut self, splice: Option<Splice>, value: Value) {
        self.edits.push(Edit { path: self.path.clone(), splice, value });
    }

    fn values(&mut self, old: &Value, new: &Value) -> Option<()> {
        match (old, new) {
            (Value::Text(one), Value::Text(other)) if one.len() > EDIT_BYTES => {
                self.texts(one, other).or_else(|| self.splice(old, new))
            }
            (Value::List(one), Value::List(other)) if !one.is_empty() => {
                self.lists(one, other).or_else(|| self.splice(old, new))
            }
            (Value::Map(one), Value::Map(other)) if !one.is_empty() => {
                let edited = self.map_start(one, other).or_else(|| self.maps(one, other));
                edited.or_else(|| self.splice(old, new))
            }
            _ => are_identical(old, new).then_some(()),
        }
    }

    fn texts(&mut self, old: &Text, new: &Text) -> Option<()> {
        if old.address() == new.address() {
            return Some(());
        }
        let (old, new) = (old.to_pieces(), new.to_pieces());
        let kept = place_of(&old, &new, |(one, part), (other, other_part)| {
            one.as_bytes()[part] == other.as_bytes()[other_part]
        })?;
        if [kept.start, kept.end].iter().any(|cut| self.secrets.lie_across(&new, *cut)) {
            return None;
        }
        self.add_ends(kept, new.len(), |range| new.part(range).into());
        Some(())
    }

    fn lists(&mut self, old: &List, new: &List) -> Option<()> {
        if old.address() == new.address() {
            return Some(());
        }
        let (old, new) = (old.to_pieces(), new.to_pieces());
        let kept = place_of(&old, &new, |(one, part), (other, other_part)| {
            one[part].iter().zip(&other[other_part]).all(|(one, other)| are_identical(one, other))
        })?;
        self.add_ends(kept, new.len(), |range| {
            new.within(range)
                .flat_map(|(items, part)| &items[part])
                .cloned()
                .collect::<Vec<_>>()
                .into()
        });
        Some(())
    }

    fn add_ends(&mut self, kept: Range<usize>, len: usize, part: impl Fn(Range<usize>) -> Value) {
        if kept.start > 0 {
            self.add(Some(AT_START), part(0..kept.start));
        }
        if kept.end < len {
            self.add(None, part(kept.end..len));
        }
    }

    /// The old keys must all be there, in their order, before any new one.
    fn maps(&mut self, old: &Shared<Map>, new: &Shared<Map>) -> Option<()> {
        if old.address() == new.address() {
            return Some(());
        }
        let (older, newer) = (old.to_pieces(), new.to_pieces());
        let pairs = older.all.iter().zip(&newer.all);
        let common = pairs.take_while(|(one, other)| Arc::ptr_eq(&one.content, &other.content));
        let common = &older.all[..common.count()];
        let [old_rest, new_rest] = [&older, &newer].map(|it| joined(&it.all[common.len()..]));
        let is_added = |key: &&Name| latest(common, key).is_none();
        let mut added = new_rest.keys().filter(is_added);
        if !old_rest.keys().filter(is_added).all(|key| added.next() == Some(key)) {
            return None;
        }
        let mut entries = Vec::new();
        let taken_back = old_rest.keys().filter(|key| !new_rest.contains_key(key));
        for (key, value) in
            new_rest.iter().chain(taken_back.filter_map(|it| Some((it, new.get(it)?))))
        {
            self.path.push(key.clone());
            let before = old_rest.get(key).or_else(|| latest(common, key));
            if before.and_then(|before| self.values(before, value)).is_none() {
                entries.push((key, value));
            }
            self.path.pop();
        }
        if !entries.is_empty() {
            self.add(None, owned(entries.into_iter()));
        }
        Some(())
    }

    /// For a map that has new keys at its start, or old ones that have moved there.
    fn map_start(&mut self, old: &Shared<Map>, new: &Shared<Map>) -> Option<()> {
        let (older, newer) = (old.to_pieces(), new.to_pieces());
        let [old_first, new_first] = [&older, &newer].map(|it| it.contents().next()?.keys().next());
        let pairs = older.contents().rev().zip(newer.contents().rev());
        let common = pairs.take_while(|(one, other)| std::ptr::eq(*one, *other)).count();
        if old_first == new_first && common == 0 {
            return None;
        }
        let [old_rest, new_rest] =
            [&older, &newer].map(|it| joined(&it.all[..it.all.len() - common]));
        let is_kept = |(key, value): (&Name, &Value)| {
            new_rest.get(key).is_some_and(|now| are_identical(value, now))
        };
        if !old_rest.iter().all(is_kept) {
            return None;
        }
        let mut later = usize::MAX;
        let is_in_order = |key: &&Name| {
            old_rest.get_index_of(key).is_some_and(|at| at < std::mem::replace(&mut later, at))
        };
        let added = new_rest.len() - new_rest.keys().rev().take_while(is_in_order).count();
        if added > 0 {
            self.add(Some(AT_START), owned(new_rest.iter().take(added)));
        }
        Some(())
    }

    /// Replaces what lies between the two ends that are the same.
    fn splice(&mut self, old: &Value, new: &Value) -> Option<()> {
        let (splice, value) = match (old, new) {
            _ if !old.outweighs(SMALL_BYTES) => return None,
            (Value::List(old), Value::List(new)) => {
                let (splice, part) = middle(old.iter(), new.iter(), are_identical)?;
                (splice, new[part].to_vec().into())
            }
            // Masking moves the bytes of a text, and may merge the keys of a map.
            _ if self.secrets.appear_in(old) || self.secrets.appear_in(new) => return None,
            (Value::Text(old), Value::Text(new)) => {
                let (_, part) = middle(old.bytes(), new.bytes(), |one, other| one == other)?;
                let (at, end) =
                    (new.floor_char_boundary(part.start), new.ceil_char_boundary(part.end));
                (Splice { at, removed: old.len() - at - (new.len() - end) }, new[at..end].into())
            }
            (Value::Map(old), Value::Map(new)) => {
                let (splice, part) = middle(old.iter(), new.iter(), is_same_entry)?;
                (splice, owned(new.iter().take(part.end).skip(part.start)))
            }
            _ => return None,
        };
        self.add(Some(splice), value);
        Some(())
    }
}

fn joined(pieces: &[Arc<Piece<Map>>]) -> Arc<Map> {
    match pieces {
        [only] => only.content.clone(),
        _ => Map::join(&pieces.iter().map(|piece| &*piece.content).collect::<Vec<_>>()),
    }
}

/// Where `new` holds all of `old`: around a piece that they share, at its start, or at its end.
fn place_of<T: Joinable + ?Sized>(
    old: &Pieces<T>,
    new: &Pieces<T>,
    are_same: impl Fn((&T, Range<usize>), (&T, Range<usize>)) -> bool,
) -> Option<Range<usize>> {
    let last = new.len().checked_sub(old.len())?;
    let (start, largest) = old.placed().max_by_key(|(_, piece)| piece.size())?;
    let shared = new.placed().find(|(_, piece)| std::ptr::addr_eq(*piece, largest));
    let shared = shared.and_then(|(there, _)| there.checked_sub(start)).filter(|at| *at <= last);
    let is_at = |at: &usize| {
        old.placed().all(|(start, piece)| {
            let mut done = 0;
            new.within(at + start..at + start + piece.size()).all(|(other, part)| {
                let own = done..done + part.len();
                done = own.end;
                (std::ptr::addr_eq(piece, other) && own == part)
                    || are_same((piece, own), (other, part))
            })
        })
    };
    shared.into_iter().chain([0, last]).find(is_at).map(|at| at..at + old.len())
}

/// What differs, in the old and in the new, if that is the smaller part of both.
fn middle<I: DoubleEndedIterator + ExactSizeIterator + Clone>(
    old: I,
    new: I,
    are_same: impl Fn(I::Item, I::Item) -> bool,
) -> Option<(Splice, Range<usize>)> {
    let (old_len, new_len) = (old.len(), new.len());
    let shorter = old_len.min(new_len);
    let differs = |(one, other): (I::Item, I::Item)| !are_same(one, other);
    let at = old.clone().zip(new.clone()).position(differs).unwrap_or(shorter);
    let from_end = old.rev().zip(new.rev()).take(shorter - at).position(differs);
    let kept = at + from_end.unwrap_or(shorter - at);
    (2 * kept > old_len.max(new_len))
        .then(|| (Splice { at, removed: old_len - kept }, at..at + new_len - kept))
}

/// Unlike `==`, it minds the order of keys and the sign of a zero.
fn are_identical(one: &Value, other: &Value) -> bool {
    match (one, other) {
        (Value::List(one), Value::List(other)) => {
            let pairs = || one.iter().zip(other.iter());
            one.address() == other.address()
                || (one.len() == other.len() && pairs().all(|(a, b)| are_identical(a, b)))
        }
        (Value::Map(one), Value::Map(other)) => {
            let pairs = || one.iter().zip(other.iter());
            one.address() == other.address()
                || (one.len() == other.len() && pairs().all(|(a, b)| is_same_entry(a, b)))
        }
        (Value::Number(one), Value::Number(other)) => {
            one == other && one.as_f64().map(f64::to_bits) == other.as_f64().map(f64::to_bits)
        }
        _ => one == other,
    }
}

fn is_same_entry(one: (&Name, &Value), other: (&Name, &Value)) -> bool {
    one.0 == other.0 && are_identical(one.1, other.1)
}

fn owned<'a>(entries: impl Iterator<Item = (&'a Name, &'a Value)>) -> Value {
    entries.map(|(key, value)| (key.clone(), value.clone())).collect::<Map>().into()
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;
    use crate::value::Json;

    /// Changes a value by sharing, and its plain twin by copying.
    fn change(rng: &mut Rng, value: &Value, plain: &mut Json) -> Value {
        let count = if rng.u8(..20) == 0 { rng.usize(..90) } else { rng.usize(..3) };
        let (at_start, cuts) = (rng.u8(..4) == 0, rng.u8(..30) == 0);
        match (value, &mut *plain) {
            (Value::Text(old), Json::String(text)) => {
                let more: String =
                    (0..count * 9).map(|_| ['a', 'é', 'è', '\n'][rng.usize(..4)]).collect();
                let at = text.floor_char_boundary(rng.usize(..=text.len()));
                if cuts {
                    text.replace_range(at..text.ceil_char_boundary(at + 3), &more);
                    return plain.clone().into();
                }
                text.insert_str(if at_start { 0 } else { text.len() }, &more);
                let more = Text::from(more);
                if at_start { more.followed_by(old) } else { old.followed_by(&more) }.into()
            }
            (Value::List(old), Json::Array(items)) => {
                let item = |_| {
                    ["0", "0.0", "-0.0", r#"{"a":1,"b":2}"#, r#"{"b":2,"a":1}"#][rng.usize(..5)]
                };
                let more: Vec<Value> =
                    (0..count).map(item).map(|json| serde_json::from_str(json).unwrap()).collect();
                let at = if at_start { 0 } else { items.len() };
                let at = if cuts { rng.usize(..=items.len()) } else { at };
                items.splice(
                    at..items.len().min(at + usize::from(cuts)),
                    more.iter().map(Value::to_json),
                );
                match (List::from(more), cuts) {
                    (_, true) => plain.clone().into(),
                    (more, _) if at_start => Value::List(more.followed_by(old)),
                    (more, _) => Value::List(old.followed_by(&more)),
                }
            }
            (Value::Map(_), Json::Object(fields)) if cuts => {
                let key = format!("k{}", rng.u8(..80));
                if fields.shift_remove(&key).is_none() {
                    fields.shift_insert(rng.usize(..=fields.len()), key, 1.into());
                }
                plain.clone().into()
            }
            (Value::Map(old), Json::Object(fields)) => {
                let mut entries = Map::new();
                for _ in 0..count {
                    let key = format!("k{}", rng.u8(..80));
                    let value = match entries.get(&key).or(old.get(&key)) {
                        Some(child) if rng.u8(..9) > 0 => change(rng, child, &mut fields[&key]),
                        _ => {
                            let fresh = ["1", "[]", "\"\"", "{}"][rng.usize(..4)];
                            fields.insert(key.clone(), fresh.parse().unwrap());
                            fields[&key].clone().into()
                        }
                    };
                    entries.insert(key.into(), value);
                }
                Value::Map(old.with(&Arc::new(entries)))
            }
            _ => {
                *plain = rng.u8(..).into();
                plain.clone().into()
            }
        }
    }

    #[test]
    fn stored_edits_give_the_value_that_copying_gives() {
        let (mut edited, secrets) = (0, Secrets::default());
        for seed in 0..9 {
            let rng = &mut Rng::with_seed(seed);
            let mut plain: Json = ["[]", "\"\"", "{}"][seed as usize % 3].parse().unwrap();
            let mut value = Value::from(plain.clone());
            for round in 0..300 {
                let new = change(rng, &value, &mut plain);
                value = match between(&value, &new, &secrets) {
                    Some(edits) => {
                        edited += 1;
                        let stored: Vec<Edit> =
                            serde_json::from_str(&serde_json::to_string(&edits).unwrap()).unwrap();
                        apply(&stored, value).unwrap()
                    }
                    None => new.clone(),
                };
                let expected = (plain.to_string(), Value::from(plain.clone()).weight());
                for value in [&value, &new] {
                    let found = (serde_json::to_string(value).unwrap(), value.weight());
                    assert!(found == expected, "seed {seed}, round {round}");
                }
            }
        }
        assert!(edited > 1800, "{edited}");
    }

    #[test]
    fn a_map_that_grows_at_either_end_is_stored_as_small_edits() {
        let (rng, secrets) = (&mut Rng::with_seed(1), Secrets::default());
        let (mut map, mut plain, mut stored) = (Shared::from(Map::new()), Map::new(), 0);
        for round in 0..2000_u32 {
            let entry = Arc::new(Map::from([(rng.u16(..900).to_string().into(), round.into())]));
            let (grown, parts) = match rng.u8(..5) {
                0 => (map.with(&entry), [&plain, &*entry]),
                _ => (map.preceded_by(&entry), [&*entry, &plain]),
            };
            plain = Arc::unwrap_or_clone(Map::join(&parts));
            let (old, new) = (Value::Map(map), Value::Map(grown));
            let edits = between(&old, &new, &secrets);
            stored += edits
                .as_ref()
                .map_or(new.weight(), |it| it.iter().map(|it| it.value.weight()).sum());
            let edited = edits.map_or(new.clone(), |edits| apply(&edits, old).unwrap());
            for value in [&new, &edited] {
                assert!(are_identical(value, &plain.clone().into()), "round {round}");
            }
            let Value::Map(edited) = edited else { unreachable!() };
            map = edited;
        }
        assert!(stored < 150_000, "{stored}");
    }

    #[test]
    fn no_edit_holds_part_of_a_secret() {
        let secrets: Secrets = ["hunter2-correct-horse".to_owned()].into_iter().collect();
        let ending_in = |end: &str| Text::from("x ".repeat(2000) + end);
        let old = ending_in("hunter2-cor");
        let grown = Value::from(old.followed_by(&"rect-horse".into()));
        assert!(secrets.appear_in(&grown));
        assert_eq!(between(&old.clone().into(), &grown, &secrets), None);
        let (other, new) = (ending_in("hunter2-wrong-horse"), ending_in("hunter2-correct-horse"));
        assert_eq!(between(&other.into(), &new.into(), &secrets), None);

        let later = Value::from(old.followed_by(&" a-later-secret".into()));
        assert!(between(&old.into(), &later, &secrets).is_some() && !secrets.appear_in(&later));
        let mut more = secrets.clone();
        more.extend(["a-later-secret".to_owned()]);
        assert!(more.appear_in(&later));
    }
}
