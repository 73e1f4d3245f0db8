//! The text in a value. A short one needs no allocation, and one that has grown shares its old part.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::sync::Arc;

use smol_str::SmolStr;

use super::pieces::{Joinable, Pieces};

/// Reading it as a `str` puts its pieces together, once. Its own methods do not.
#[derive(Clone)]
pub struct Text(Form);

#[derive(Clone)]
enum Form {
    Whole(SmolStr),
    Pieces(Arc<Pieces<str>>),
}

impl Text {
    pub fn len(&self) -> usize {
        match &self.0 {
            Form::Whole(text) => text.len(),
            Form::Pieces(pieces) => pieces.len(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Whether a text that is made from it shares it rather than copies it.
    pub(crate) fn is_long(&self) -> bool {
        self.len() > str::SHORT
    }

    pub(crate) fn letters(&self) -> usize {
        let Some(pieces) = self.pieces() else { return self.chars().count() };
        pieces.all.iter().map(|it| it.letters.get_or_init(|| it.content.chars().count())).sum()
    }

    /// Whether it has an allocation, which its clones share.
    pub fn is_shared(&self) -> bool {
        !matches!(&self.0, Form::Whole(text) if !text.is_heap_allocated())
    }

    /// Copies only a short text.
    pub fn to_shared(&self) -> Arc<str> {
        match &self.0 {
            Form::Whole(text) => text.clone().into(),
            Form::Pieces(pieces) => pieces.whole().clone(),
        }
    }

    #[must_use]
    pub fn followed_by(&self, other: &Self) -> Self {
        match (self.len(), other.len()) {
            (_, 0) => self.clone(),
            (0, _) => other.clone(),
            (one, two) if one + two <= str::SHORT => [&**self, &**other].concat().into(),
            _ => Self(Form::Pieces(self.to_pieces().followed_by(&other.to_pieces()))),
        }
    }

    /// The same for two only if one is a clone of the other.
    pub(crate) fn address(&self) -> usize {
        self.pieces().map_or_else(|| self.as_ptr().addr(), |pieces| Arc::as_ptr(pieces).addr())
    }

    pub(crate) fn pieces(&self) -> Option<&Arc<Pieces<str>>> {
        if let Form::Pieces(pieces) = &self.0 { Some(pieces) } else { None }
    }

    pub(crate) fn to_pieces(&self) -> Arc<Pieces<str>> {
        self.pieces().cloned().unwrap_or_else(|| Pieces::of(self.to_shared()))
    }
}

impl Deref for Text {
    type Target = str;

    fn deref(&self) -> &str {
        match &self.0 {
            Form::Whole(text) => text,
            Form::Pieces(pieces) => pieces.whole(),
        }
    }
}

impl Default for Text {
    fn default() -> Self {
        Self(Form::Whole(SmolStr::default()))
    }
}

impl From<&str> for Text {
    fn from(text: &str) -> Self {
        Self(Form::Whole(SmolStr::new(text)))
    }
}

impl From<String> for Text {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

impl From<Arc<str>> for Text {
    fn from(text: Arc<str>) -> Self {
        Self(Form::Whole(text.into()))
    }
}

impl From<Arc<Pieces<str>>> for Text {
    fn from(pieces: Arc<Pieces<str>>) -> Self {
        Self(Form::Pieces(pieces))
    }
}

impl PartialEq for Text {
    fn eq(&self, other: &Self) -> bool {
        self.len() == other.len() && (self.address() == other.address() || **self == **other)
    }
}

impl Eq for Text {}

impl PartialOrd for Text {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Text {
    fn cmp(&self, other: &Self) -> Ordering {
        str::cmp(self, other)
    }
}

impl Hash for Text {
    fn hash<H: Hasher>(&self, state: &mut H) {
        str::hash(self, state);
    }
}

impl fmt::Debug for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&**self, f)
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Form::Whole(text) => fmt::Display::fmt(text.as_str(), f),
            Form::Pieces(pieces) => pieces.contents().try_for_each(|piece| f.write_str(piece)),
        }
    }
}
