//! A long text, list or map as a few pieces, which it shares with the value that it grew from.
//!
//! Each piece is less than half the size of its inner neighbour, as the digits of a binary counter
//! are. So there are few, and growing copies each item only a few times in all.

use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex, OnceLock};

pub trait Joinable {
    /// Up to this size, copying all of it is as quick as sharing.
    const SHORT: usize;
    fn size(&self) -> usize;
    fn join(parts: &[&Self]) -> Arc<Self>;
}

impl Joinable for str {
    const SHORT: usize = 1024;

    fn size(&self) -> usize {
        self.len()
    }

    fn join(parts: &[&Self]) -> Arc<Self> {
        parts.concat().into()
    }
}

pub struct Pieces<T: ?Sized> {
    pub(crate) all: Vec<Arc<Piece<T>>>,
    len: usize,
    /// Made when something needs it all in one place.
    whole: OnceLock<Arc<T>>,
}

/// With what has been found out about it, which every value that shares it would find again.
pub(crate) struct Piece<T: ?Sized> {
    pub content: Arc<T>,
    /// What it adds to the value's weight. A map's piece may take some away, so this wraps.
    pub weight: OnceLock<usize>,
    pub depth: OnceLock<usize>,
    pub letters: OnceLock<usize>,
    pub may_hold_file: OnceLock<bool>,
    /// The edition of the secrets that it was last found not to hold, and of those that it may.
    pub is_free_of: AtomicU64,
    pub may_hold: AtomicU64,
    /// With the edition of the secrets that are masked in it.
    pub masked: Mutex<Option<(u64, Arc<Self>)>>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Side {
    Start,
    End,
}

impl<T: ?Sized> Piece<T> {
    pub fn new(content: Arc<T>) -> Arc<Self> {
        let (weight, depth, letters, may_hold_file) = Default::default();
        let (is_free_of, may_hold, masked) = Default::default();
        Arc::new(Self {
            content,
            weight,
            depth,
            letters,
            may_hold_file,
            is_free_of,
            may_hold,
            masked,
        })
    }
}

impl<T: Joinable + ?Sized> Pieces<T> {
    pub(super) fn of(content: Arc<T>) -> Arc<Self> {
        let len = content.size();
        Self::new(vec![Piece::new(content)], len)
    }

    pub(crate) fn new(all: Vec<Arc<Piece<T>>>, len: usize) -> Arc<Self> {
        Arc::new(Self { all, len, whole: OnceLock::new() })
    }

    pub(crate) fn shares(&self, content: &T) -> bool {
        self.contents().any(|own| std::ptr::addr_eq(own, content))
    }

    pub(crate) fn len(&self) -> usize {
        self.len
    }

    pub(crate) fn contents(&self) -> impl DoubleEndedIterator<Item = &T> {
        self.all.iter().map(|piece| &*piece.content)
    }

    pub(super) fn whole(&self) -> &Arc<T> {
        match &self.all[..] {
            [only] => &only.content,
            _ => self.whole.get_or_init(|| T::join(&self.contents().collect::<Vec<_>>())),
        }
    }

    /// `len` is the result's, which for a map is not the sum.
    pub(super) fn grown(&self, side: Side, added: &Arc<T>, len: usize) -> Arc<Self> {
        let mut all = Vec::with_capacity(self.all.len() + 1);
        all.extend_from_slice(&self.all);
        if side == Side::Start {
            all.reverse();
        }
        let (mut kept, mut size) = (all.len(), added.size());
        while let Some(outer) = all[..kept].last().map(|piece| piece.content.size())
            && outer <= (2 * size).max(T::SHORT / 4)
        {
            (kept, size) = (kept - 1, size + outer);
        }
        let content = if kept == all.len() {
            added.clone()
        } else {
            let outer = all[kept..].iter().map(|piece| &*piece.content);
            let mut parts: Vec<_> = outer.chain([&**added]).collect();
            if side == Side::Start {
                parts.reverse();
            }
            T::join(&parts)
        };
        all.truncate(kept);
        all.push(Piece::new(content));
        if side == Side::Start {
            all.reverse();
        }
        Self::new(all, len)
    }

    /// Of a text or a list. The longer of the two is shared.
    pub(super) fn followed_by(&self, other: &Self) -> Arc<Self> {
        let len = self.len + other.len;
        match self.len >= other.len {
            true => self.grown(Side::End, other.whole(), len),
            false => other.grown(Side::Start, self.whole(), len),
        }
    }

    /// Of a text or a list: each piece, and where it starts.
    pub(crate) fn placed(&self) -> impl Iterator<Item = (usize, &T)> {
        self.contents().scan(0, |next, content| {
            let start = std::mem::replace(next, *next + content.size());
            Some((start, content))
        })
    }

    /// Of a text or a list: the pieces that a range touches, and the part of each.
    pub(crate) fn within(&self, range: Range<usize>) -> impl Iterator<Item = (&T, Range<usize>)> {
        self.placed().filter_map(move |(start, content)| {
            let end = range.end.saturating_sub(start).min(content.size());
            let part = range.start.saturating_sub(start)..end;
            (!part.is_empty()).then_some((content, part))
        })
    }
}

impl Pieces<str> {
    /// The range is moved to the starts of letters.
    pub(crate) fn part(&self, range: Range<usize>) -> String {
        let parts = self.within(range).map(|(text, part)| {
            &text[text.floor_char_boundary(part.start)..text.floor_char_boundary(part.end)]
        });
        parts.collect()
    }
}
