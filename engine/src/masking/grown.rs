//! Searching and masking a value that has grown, without reading its old pieces again.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::Secrets;
use crate::value::{Joinable, Map, Piece, Pieces, Shared, Text, Value};

impl Secrets {
    /// False is certain, but a secret that a piece seems to hold may be part of a longer word, or replaced.
    pub fn may_appear_in(&self, value: &Value) -> bool {
        match value {
            _ if self.is_empty() => false,
            _ if let Some(may) = self.may_be_in_pieces(value) => may,
            Value::List(items) => self.may_be_among(items),
            Value::Map(_) => value.unpacked().as_map().is_some_and(|map| self.may_be_in_map(map)),
            _ => self.appear_in(value),
        }
    }

    /// `None` if it is in one piece.
    pub(super) fn may_be_in_pieces(&self, value: &Value) -> Option<bool> {
        Some(match value {
            Value::Text(text) => {
                let pieces = text.pieces()?;
                self.in_any(pieces, |text| self.lie_in(text))
                    || pieces.placed().any(|(start, _)| self.lie_across(pieces, start))
            }
            Value::List(Shared::Pieces(pieces)) => self.in_any(pieces, |it| self.may_be_among(it)),
            Value::Map(Shared::Pieces(pieces)) => self.in_any(pieces, |it| self.may_be_in_map(it)),
            _ => return None,
        })
    }

    fn may_be_among(&self, items: &[Value]) -> bool {
        items.iter().any(|item| self.may_appear_in(item))
    }

    fn may_be_in_map(&self, map: &Map) -> bool {
        map.iter().any(|(key, value)| self.lie_in(key) || self.may_appear_in(value))
    }

    fn in_any<T: ?Sized>(&self, pieces: &Pieces<T>, holds: impl Fn(&T) -> bool) -> bool {
        pieces.all.iter().filter(|piece| piece.is_free_of.load(Relaxed) != self.edition).any(
            |piece| {
                let holds = piece.may_hold.load(Relaxed) == self.edition || holds(&piece.content);
                if holds { &piece.may_hold } else { &piece.is_free_of }
                    .store(self.edition, Relaxed);
                holds
            },
        )
    }

    /// As [`Self::mask_value`], for templates to read. The masked versions of a growing value share
    /// their pieces as the real ones do, and keep them in memory.
    pub(crate) fn mask_sharing(&self, value: &Value) -> Value {
        let items = |items: &Vec<Value>| -> Vec<_> {
            items.iter().map(|item| self.mask_sharing(item)).collect()
        };
        let entries = |map: &Map| {
            let entry =
                |(key, item): (&Arc<str>, _)| (self.mask(key).into(), self.mask_sharing(item));
            map.iter().map(entry).collect::<Map>()
        };
        match value {
            _ if !self.may_appear_in(value) => value.clone(),
            Value::Text(text)
                if let Some(pieces) = text.pieces()
                    && pieces.placed().all(|(start, _)| self.is_clean_cut(pieces, start)) =>
            {
                let all = self.mask_each(pieces, |text| self.mask(text).into());
                let len = all.iter().map(|piece| piece.content.len()).sum();
                Text::from(Pieces::new(all, len)).into()
            }
            Value::List(Shared::Pieces(pieces)) => {
                let all = self.mask_each(pieces, |it| items(it).into());
                Value::List(Shared::Pieces(Pieces::new(all, pieces.len())))
            }
            // Keys that masking merges are still counted.
            Value::Map(Shared::Pieces(pieces)) => {
                let all = self.mask_each(pieces, |it| entries(it).into());
                Value::Map(Shared::Pieces(Pieces::new(all, pieces.len())))
            }
            Value::List(whole) => items(whole).into(),
            Value::Map(whole) => entries(whole).into(),
            _ => self.mask_value(value),
        }
    }

    fn mask_each<T: Joinable + ?Sized>(
        &self,
        pieces: &Pieces<T>,
        mask: impl Fn(&T) -> Arc<T>,
    ) -> Vec<Arc<Piece<T>>> {
        let masked = |piece: &Arc<Piece<T>>| {
            let mut known = piece.masked.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
            known.take_if(|(edition, _)| *edition != self.edition);
            known.get_or_insert_with(|| (self.edition, Piece::new(mask(&piece.content)))).1.clone()
        };
        pieces.all.iter().map(masked).collect()
    }

    /// Whether cutting the text at this byte would cut a secret, or the word that is hidden with one.
    pub(crate) fn lie_across(&self, text: &Pieces<str>, cut: usize) -> bool {
        self.around(text, cut).is_some_and(|(around, at)| {
            self.hidden(&around).iter().any(|span| span.start < at && at < span.end)
        })
    }

    /// Whether masking each side of this byte hides what masking the whole would.
    fn is_clean_cut(&self, text: &Pieces<str>, cut: usize) -> bool {
        self.around(text, cut).is_none_or(|(around, at)| {
            let moved = |span: Range<usize>| span.start + at..span.end + at;
            let after = self.hidden(&around[at..]).into_iter().map(moved);
            self.hidden(&around[..at]).into_iter().chain(after).eq(self.hidden(&around))
        })
    }

    /// All that a secret at the cut could take, and where the cut lies in that.
    fn around(&self, text: &Pieces<str>, cut: usize) -> Option<(String, usize)> {
        if self.is_empty() || cut == 0 || cut == text.len() {
            return None;
        }
        let before = text.part(cut.saturating_sub(self.reach())..cut);
        let at = before.len();
        Some((before + &text.part(cut..cut + self.reach()), at))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_text_is_masked_in_pieces_as_it_would_be_whole() {
        let secrets: Secrets = ["demo", "hunter2-correct"].map(String::from).into_iter().collect();
        let parts = ["de", "mo", "demo", "hunter2-", "correct", " ", "\n", "é", &"x ".repeat(90)];
        let mut rng = fastrand::Rng::with_seed(1);
        let (mut text, mut shared) = (Text::default(), 0);
        for round in 0..400 {
            let more: String = (0..rng.usize(1..6)).map(|_| parts[rng.usize(..9)]).collect();
            text = text.followed_by(&more.into());
            let Value::Text(masked) = secrets.mask_sharing(&text.clone().into()) else { panic!() };
            shared += usize::from(masked.pieces().is_some());
            assert!(*masked == *secrets.mask(&text), "round {round}");
        }
        assert!(shared > 100, "{shared}");
    }
}
