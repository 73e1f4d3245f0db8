//! The words that one rendering of a template holds and another lacks. What they share is not read.

use std::collections::HashSet;
use std::ops::Range;

use crate::value::{List, Map, Name, Pieces, Shared, Value};

const SHORTEST_WORD: usize = 3;
/// A smaller value is read whole.
const LARGE_BYTES: usize = 4096;
/// How far a word is followed into a piece that both share.
const WORD_REACH: usize = 256;

#[derive(Default)]
pub(super) struct Renderings {
    pub real: Vec<Value>,
    pub innocent: Vec<Value>,
}

impl Renderings {
    pub fn add(&mut self, real: &Value, innocent: &Value) {
        let is_large = real.outweighs(LARGE_BYTES);
        match (real, innocent) {
            (Value::Text(real), Value::Text(innocent)) if is_large => {
                let (real, innocent) = (real.to_pieces(), innocent.to_pieces());
                self.real.extend(own_texts(&real, &innocent));
                self.innocent.extend(own_texts(&innocent, &real));
            }
            (Value::List(real), Value::List(innocent)) if is_large => {
                let (mut real, mut innocent) =
                    (own_items(real, innocent), own_items(innocent, real));
                if real.len() == innocent.len() {
                    real.iter()
                        .zip(&innocent)
                        .for_each(|(real, innocent)| self.add(real, innocent));
                } else {
                    self.real.append(&mut real);
                    self.innocent.append(&mut innocent);
                }
            }
            (Value::Map(real), Value::Map(innocent)) if is_large => {
                for key in own_keys(real, innocent).union(&own_keys(innocent, real)) {
                    let [real, innocent] = [real, innocent].map(|it| it.get(key));
                    self.real.extend(real.map(|_| key.clone().into()));
                    self.innocent.extend(innocent.map(|_| key.clone().into()));
                    self.add(real.unwrap_or(&Value::Null), innocent.unwrap_or(&Value::Null));
                }
            }
            _ => {
                self.add_keys(real, innocent);
                self.real.push(real.clone());
                self.innocent.push(innocent.clone());
            }
        }
    }

    /// Only where both have a map. The names in a secret that was parsed are common words.
    fn add_keys(&mut self, real: &Value, innocent: &Value) {
        if let Some((real, innocent)) = real.as_map().zip(innocent.as_map()) {
            self.real.extend(real.keys().cloned().map(Value::from));
            self.innocent.extend(innocent.keys().cloned().map(Value::from));
        }
        if real.type_name() == innocent.type_name() {
            real.children()
                .zip(innocent.children())
                .for_each(|(one, other)| self.add_keys(one, other));
        }
    }

    /// In order.
    pub fn new_words(&self) -> Vec<String> {
        let [real, innocent] = [&self.real, &self.innocent].map(|values| {
            let mut words = HashSet::new();
            values.iter().for_each(|value| collect_words(value, &mut words));
            words
        });
        let mut new: Vec<_> = real.difference(&innocent).map(|word| word.to_string()).collect();
        new.sort_unstable();
        new
    }
}

fn own_items(list: &List, other: &List) -> Vec<Value> {
    let other = other.to_pieces();
    list.to_pieces().contents().filter(|it| !other.shares(it)).flatten().cloned().collect()
}

fn own_keys(map: &Shared<Map>, other: &Shared<Map>) -> HashSet<Name> {
    let other = other.to_pieces();
    map.to_pieces().contents().filter(|it| !other.shares(it)).flat_map(Map::keys).cloned().collect()
}

/// Each stretch of pieces that the other lacks, with the rest of any word that it cuts.
fn own_texts(text: &Pieces<str>, other: &Pieces<str>) -> Vec<Value> {
    let mut stretches: Vec<Range<usize>> = Vec::new();
    for (start, piece) in text.placed().filter(|(_, piece)| !other.shares(piece)) {
        let joined = stretches.pop_if(|last| last.end == start);
        stretches.push(joined.map_or(start, |last| last.start)..start + piece.len());
    }
    let with_whole_words = |Range { start, end }| {
        let mut own = text.part(start..end);
        if own.ends_with(is_in_word) {
            own.extend(text.part(end..end + WORD_REACH).split(|it| !is_in_word(it)).next());
        }
        if own.starts_with(is_in_word) {
            let before = text.part(start.saturating_sub(WORD_REACH)..start);
            own.insert_str(0, &before[before.trim_end_matches(is_in_word).len()..]);
        }
        own.into()
    };
    stretches.into_iter().map(with_whole_words).collect()
}

fn is_in_word(letter: char) -> bool {
    letter.is_alphanumeric() || "+_-".contains(letter)
}

fn collect_words<'a>(value: &'a Value, found: &mut HashSet<&'a str>) {
    let words = value.as_str().into_iter().flat_map(|text| text.split(|it| !is_in_word(it)));
    found.extend(words.filter(|word| word.len() >= SHORTEST_WORD));
    value.children().for_each(|child| collect_words(child, found));
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::value::Text;

    #[test]
    fn only_the_words_that_differ_are_new_wherever_the_pieces_end() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut old = Text::default();
        for round in 0..600 {
            old = old.followed_by(
                &format!(" line{round} {}word", "pad ".repeat(rng.usize(..40))).into(),
            );
            let (padding, joint) = ("pad ".repeat(rng.usize(..200)), ["", " "][rng.usize(..2)]);
            let real = old.followed_by(&format!("{joint}derived {padding}").into());
            let innocent = old.followed_by(&format!("{joint}*** pad").into());
            let mut renderings = Renderings::default();
            renderings.add(&real.into(), &innocent.into());
            let expected = if joint.is_empty() { "wordderived" } else { "derived" };
            assert_eq!(renderings.new_words(), [expected], "round {round}");
        }
    }
}
