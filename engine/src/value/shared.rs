//! The list or map in a value. One that has grown from another shares most of it.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use serde::{Serialize, Serializer};

use super::pieces::{Joinable, Piece, Pieces, Side};
use super::{Map, Name, Value};

/// Reading it as a `T` puts its pieces together, once. Its own methods do not.
pub enum Shared<T> {
    Whole(Arc<T>),
    Pieces(Arc<Pieces<T>>),
}

pub type List = Shared<Vec<Value>>;

impl Joinable for Vec<Value> {
    const SHORT: usize = 32;

    fn size(&self) -> usize {
        self.len()
    }

    fn join(parts: &[&Self]) -> Arc<Self> {
        let mut items = Vec::with_capacity(parts.iter().map(|part| part.len()).sum());
        parts.iter().for_each(|part| items.extend_from_slice(part));
        Arc::new(items)
    }
}

/// A later piece adds keys, and gives new values to those of earlier ones.
impl Joinable for Map {
    const SHORT: usize = 32;

    fn size(&self) -> usize {
        self.len()
    }

    fn join(parts: &[&Self]) -> Arc<Self> {
        let mut map = parts.first().copied().cloned().unwrap_or_default();
        let later = parts.iter().skip(1).flat_map(|part| part.iter());
        map.extend(later.map(|(key, value)| (key.clone(), value.clone())));
        map.share_keys();
        Arc::new(map)
    }
}

impl<T: Joinable> Shared<T> {
    pub fn len(&self) -> usize {
        match self {
            Self::Whole(whole) => whole.size(),
            Self::Pieces(pieces) => pieces.len(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn whole(&self) -> &Arc<T> {
        match self {
            Self::Whole(whole) => whole,
            Self::Pieces(pieces) => pieces.whole(),
        }
    }

    pub fn make_mut(&mut self) -> &mut T
    where
        T: Clone,
    {
        match self {
            Self::Whole(whole) => Arc::make_mut(whole),
            Self::Pieces(pieces) => {
                *self = Self::Whole(pieces.whole().clone());
                self.make_mut()
            }
        }
    }

    /// The same for two only if one is a clone of the other.
    pub(crate) fn address(&self) -> usize {
        match self {
            Self::Whole(whole) => Arc::as_ptr(whole).addr(),
            Self::Pieces(pieces) => Arc::as_ptr(pieces).addr(),
        }
    }

    pub(crate) fn to_pieces(&self) -> Arc<Pieces<T>> {
        match self {
            Self::Whole(whole) => Pieces::of(whole.clone()),
            Self::Pieces(pieces) => pieces.clone(),
        }
    }
}

impl List {
    pub fn get(&self, position: usize) -> Option<&Value> {
        match self {
            Self::Whole(items) => items.get(position),
            Self::Pieces(pieces) => {
                pieces.placed().find_map(|(start, items)| items.get(position - start))
            }
        }
    }

    #[must_use]
    pub fn followed_by(&self, other: &Self) -> Self {
        match (self.len(), other.len()) {
            (_, 0) => self.clone(),
            (0, _) => other.clone(),
            (one, two) if one + two <= Vec::SHORT => Self::Whole(Joinable::join(&[&**self, other])),
            _ => Self::Pieces(self.to_pieces().followed_by(&other.to_pieces())),
        }
    }

    pub(super) fn left_of(&self, budget: usize) -> Option<usize> {
        let left = budget.checked_sub(3)?;
        match self {
            Self::Whole(items) => items.iter().try_fold(left, |left, item| item.left_of(left)),
            Self::Pieces(pieces) if pieces.len() > left => None,
            Self::Pieces(pieces) => pieces.all.iter().try_fold(left, |left, piece| {
                let weigh = || piece.content.iter().map(Value::weight).sum();
                left.checked_sub(*piece.weight.get_or_init(weigh))
            }),
        }
    }

    pub(super) fn depth(&self) -> usize {
        match self {
            Self::Whole(items) => depth_around(items.iter()),
            Self::Pieces(pieces) => deepest(pieces, |items| depth_around(items.iter())),
        }
    }
}

impl Shared<Map> {
    pub fn get(&self, key: &str) -> Option<&Value> {
        match self {
            Self::Whole(map) => map.get(key),
            Self::Pieces(pieces) => latest(&pieces.all, key),
        }
    }

    /// A key that it has keeps its place.
    #[must_use]
    pub fn with(&self, entries: &Arc<Map>) -> Self {
        if entries.is_empty() {
            return self.clone();
        }
        match self.len_with(entries) {
            ..=Map::SHORT => Self::Whole(Map::join(&[self, entries])),
            len => Self::Pieces(self.to_pieces().grown(Side::End, entries, len)),
        }
    }

    /// A key that it has moves to the start, and keeps its value. It may then weigh more than it should.
    #[must_use]
    pub fn preceded_by(&self, entries: &Arc<Map>) -> Self {
        if entries.is_empty() {
            return self.clone();
        }
        let kept =
            |(key, new): (&Name, &Value)| (key.clone(), self.get(key).unwrap_or(new).clone());
        let entries = Arc::new(entries.iter().map(kept).collect());
        match self.len_with(&entries) {
            ..=Map::SHORT => Self::Whole(Map::join(&[&entries, self])),
            len => Self::Pieces(self.to_pieces().grown(Side::Start, &entries, len)),
        }
    }

    fn len_with(&self, entries: &Map) -> usize {
        self.len() + entries.keys().filter(|key| self.get(key).is_none()).count()
    }

    pub(super) fn left_of(&self, budget: usize) -> Option<usize> {
        let pieces = match self {
            Self::Whole(map) => return map.left_of(budget),
            Self::Pieces(pieces) if pieces.len() > budget => return None,
            Self::Pieces(pieces) => &pieces.all,
        };
        let added_by = |at: usize| {
            let entries =
                pieces[at].content.iter().map(|(key, value)| match latest(&pieces[..at], key) {
                    Some(replaced) => value.weight().wrapping_sub(replaced.weight()),
                    None => value.weight() + key.len() + 3,
                });
            entries.fold(0, usize::wrapping_add)
        };
        let added = (0..pieces.len()).map(|at| *pieces[at].weight.get_or_init(|| added_by(at)));
        budget.checked_sub(added.fold(3, usize::wrapping_add))
    }

    /// Values that have been replaced may count too.
    pub(super) fn depth(&self) -> usize {
        match self {
            Self::Whole(map) => depth_around(map.unpacked().as_ref().unwrap_or(&**map).values()),
            Self::Pieces(pieces) => deepest(pieces, |map| depth_around(map.values())),
        }
    }
}

/// A key's value in these pieces of a map.
pub(crate) fn latest<'a>(pieces: &'a [Arc<Piece<Map>>], key: &str) -> Option<&'a Value> {
    pieces.iter().rev().find_map(|piece| piece.content.get(key))
}

fn depth_around<'a>(children: impl Iterator<Item = &'a Value>) -> usize {
    let depths = children.map(|child| match child {
        Value::List(items) => 1 + items.depth(),
        Value::Map(map) => 1 + map.depth(),
        _ => 1,
    });
    depths.max().unwrap_or(0)
}

fn deepest<T>(pieces: &Pieces<T>, depth: impl Fn(&T) -> usize) -> usize {
    let depths = pieces.all.iter().map(|piece| *piece.depth.get_or_init(|| depth(&piece.content)));
    depths.max().unwrap_or(0)
}

impl<T: Joinable> Deref for Shared<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.whole()
    }
}

impl<T> Clone for Shared<T> {
    fn clone(&self) -> Self {
        match self {
            Self::Whole(whole) => Self::Whole(whole.clone()),
            Self::Pieces(pieces) => Self::Pieces(pieces.clone()),
        }
    }
}

impl<T> From<T> for Shared<T> {
    fn from(whole: T) -> Self {
        Self::Whole(Arc::new(whole))
    }
}

impl<T> From<Arc<T>> for Shared<T> {
    fn from(whole: Arc<T>) -> Self {
        Self::Whole(whole)
    }
}

impl<T: Joinable + Eq> PartialEq for Shared<T> {
    fn eq(&self, other: &Self) -> bool {
        self.address() == other.address() || (self.len() == other.len() && **self == **other)
    }
}

impl<T: Joinable + Eq> Eq for Shared<T> {}

impl<T: Joinable + fmt::Debug> fmt::Debug for Shared<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        T::fmt(self, f)
    }
}

impl<T: Joinable + Serialize> Serialize for Shared<T> {
    /// Keeps no whole copy, as many versions of one value may be written in turn.
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Pieces(pieces) if pieces.all.len() > 1 => {
                T::serialize(&T::join(&pieces.contents().collect::<Vec<_>>()), serializer)
            }
            _ => T::serialize(self, serializer),
        }
    }
}
