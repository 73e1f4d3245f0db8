//! Finding known secrets in text and values, and hiding them.

mod grown;
mod parts;
mod patterns;
mod stream;
mod unescape;

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

pub(crate) use self::parts::json_object_in;
pub use self::parts::{parts_of, secrets_in, secrets_of};
use self::patterns::{Extent, Pattern, Patterns, patterns_of};
pub use self::stream::MaskedStream;
use self::unescape::{sources_of, unescaped};
use crate::value::{Map, Shared, Value};

pub const MASK: &str = "***";

/// A shorter secret is hidden only where it is a whole word, or the password `demo` would blot out `demo_db`.
const DISTINCTIVE_BYTES: usize = 8;
/// A byte of a secret takes up to six when it is echoed as a JSON escape.
const LONGEST_ESCAPE: usize = 6;

#[derive(Clone, Default)]
pub struct Secrets {
    /// Each less than half the size of the one before, so learning one more secret seldom rebuilds a large group.
    groups: Vec<Arc<Group>>,
    /// Differs from that of any other set of secrets in the process.
    edition: u64,
}

struct Group {
    known: BTreeSet<Arc<str>>,
    /// The secrets and parts that could be a number's digits.
    numbers: BTreeSet<Arc<str>>,
    patterns: Patterns,
}

type Found<'a> = Vec<(Range<usize>, &'a Pattern)>;

impl Secrets {
    pub fn is_empty(&self) -> bool {
        self.groups.is_empty()
    }

    /// It changes whenever a secret is added.
    pub fn edition(&self) -> u64 {
        self.edition
    }

    /// Whether this is a secret that is not known yet. Blank text is no secret.
    pub fn lacks(&self, secret: &str) -> bool {
        !secret.trim().is_empty() && !self.groups.iter().any(|group| group.known.contains(secret))
    }

    pub fn mask_in_place(&self, text: &mut String) {
        if let Cow::Owned(masked) = self.mask(text) {
            *text = masked;
        }
    }

    /// Adds the secrets that a value holds, each in its plain spelling.
    pub fn collect_from(&self, value: &Value, found: &mut Vec<String>) {
        let mut add_from = |text: &str| {
            let meanings: BTreeSet<_> =
                self.outermost(text).iter().map(|(_, it)| &*it.meaning).collect();
            found.extend(meanings.into_iter().map(str::to_owned));
        };
        match value {
            _ if self.is_empty() || self.may_be_in_pieces(value) == Some(false) => return,
            Value::Text(text) => add_from(text),
            Value::Number(_) if self.appear_in(value) => found.push(value.to_string()),
            Value::Map(map) => map.keys().for_each(|key| add_from(key)),
            _ => {}
        }
        value.unpacked().children().for_each(|child| self.collect_from(child, found));
    }

    pub fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let hidden = self.hidden(text);
        if hidden.is_empty() {
            return Cow::Borrowed(text);
        }
        let (mut masked, mut shown_from) = (String::new(), 0);
        for span in hidden {
            masked.extend([&text[shown_from..span.start], MASK]);
            shown_from = span.end;
        }
        Cow::Owned(masked + &text[shown_from..])
    }

    /// The parts that masking replaces, in order.
    fn hidden(&self, text: &str) -> Vec<Range<usize>> {
        let mut hidden: Vec<Range<usize>> = Vec::new();
        for (mut span, pattern) in self.outermost(text) {
            let shown_from = hidden.last().map_or(0, |last| last.end);
            if span.end <= shown_from {
                continue;
            }
            if pattern.extent == Extent::Surroundings {
                span = word_around(text, span, shown_from);
            }
            match hidden.last_mut().filter(|last| span.start < last.end) {
                Some(last) => last.end = span.end,
                None => hidden.push(span),
            }
        }
        hidden
    }

    pub fn appear_in(&self, value: &Value) -> bool {
        match value {
            _ if self.is_empty() || self.may_be_in_pieces(value) == Some(false) => false,
            _ if let Cow::Owned(unpacked) = value.unpacked() => self.appear_in(&unpacked),
            Value::Text(text) => self.lie_in(text),
            Value::List(Shared::Pieces(pieces)) => {
                pieces.contents().flatten().any(|item| self.appear_in(item))
            }
            Value::Number(number) => self.groups.iter().any(|group| {
                !group.numbers.is_empty() && group.numbers.contains(&*number.to_string())
            }),
            Value::Map(map) => {
                map.iter().any(|(key, value)| self.lie_in(key) || self.appear_in(value))
            }
            other => other.children().any(|child| self.appear_in(child)),
        }
    }

    fn lie_in(&self, text: &str) -> bool {
        !self.find(text).is_empty()
    }

    /// The most text that one secret takes.
    fn reach(&self) -> usize {
        self.groups.iter().map(|group| group.patterns.longest()).max().unwrap_or(0) * LONGEST_ESCAPE
    }

    pub fn mask_value(&self, value: &Value) -> Value {
        match value {
            _ if !self.appear_in(value) => value.clone(),
            Value::Text(text) => self.mask(text).as_ref().into(),
            Value::List(items) => {
                items.iter().map(|item| self.mask_value(item)).collect::<Vec<_>>().into()
            }
            Value::Map(map) => map
                .iter()
                .map(|(key, item)| (self.mask(key).into(), self.mask_value(item)))
                .collect::<Map>()
                .into(),
            _ => MASK.into(),
        }
    }

    /// In order, without the matches that lie inside another, as a key's lines do in the key.
    fn outermost(&self, text: &str) -> Found<'_> {
        let (mut found, mut reached) = (self.find(text), 0);
        found.sort_by_key(|(span, _)| (span.start, Reverse(span.end)));
        found.retain(|(span, _)| {
            let goes_further = span.end > reached;
            reached = reached.max(span.end);
            goes_further
        });
        found
    }

    /// Looks in the text as it is, and again without its escapes if it has any.
    fn find(&self, text: &str) -> Found<'_> {
        let bytes = text.as_bytes();
        if !self.groups.iter().any(|group| group.patterns.could_fit_in(bytes)) {
            return Vec::new();
        }
        let mut found = self.search(bytes);
        // A short secret next to a long one would stand alone once that is hidden.
        let edges = |edge: fn(&Range<usize>) -> usize| -> BTreeSet<_> {
            let long = found.iter().filter(|(_, pattern)| pattern.extent != Extent::WholeWord);
            long.map(|(span, _)| edge(span)).collect()
        };
        let has_short = found.iter().any(|(_, pattern)| pattern.extent == Extent::WholeWord);
        let (starts, ends) =
            if has_short { (edges(|it| it.start), edges(|it| it.end)) } else { Default::default() };
        found.retain(|(span, pattern)| {
            let is_apart = || {
                (ends.contains(&span.start) || !ends_in_word(&bytes[..span.start]))
                    && (starts.contains(&span.end) || !starts_in_word(&bytes[span.end..]))
            };
            text.get(span.clone()).is_some() && (pattern.extent != Extent::WholeWord || is_apart())
        });
        if let Cow::Owned(plain) = unescaped(bytes) {
            found.extend(placed_in(text, &plain, self.search(&plain)));
        }
        found
    }

    fn known(&self) -> BTreeSet<&str> {
        self.groups.iter().flat_map(|group| &group.known).map(|secret| &**secret).collect()
    }

    fn search(&self, text: &[u8]) -> Found<'_> {
        let mut found = Vec::new();
        self.groups.iter().for_each(|group| group.patterns.find(text, &mut found));
        found
    }
}

/// Moves what was found in the unescaped text to its place in the real one.
fn placed_in<'a>(text: &str, plain: &[u8], found: Found<'a>) -> Found<'a> {
    if found.is_empty() {
        return found;
    }
    let edges =
        |span: &Range<usize>| [span.start.saturating_sub(1), span.start, span.end - 1, span.end];
    let mut positions: Vec<_> = found.iter().flat_map(|(span, _)| edges(span)).collect();
    positions.sort_unstable();
    positions.dedup();
    let sources = sources_of(text.as_bytes(), &positions);
    let place = |(span, pattern): (Range<usize>, &'a Pattern)| {
        let [before, first, last, after] =
            edges(&span).map(|at| &sources[positions.partition_point(|known| *known < at)]);
        // A quote or a line end that was dropped there also ends a word.
        let is_joined = (ends_in_word(&plain[..span.start]) && before.end >= first.start)
            || (starts_in_word(&plain[span.end..]) && last.end >= after.start);
        let span = text.floor_char_boundary(first.start)..text.ceil_char_boundary(last.end);
        (pattern.extent != Extent::WholeWord || !is_joined).then_some((span, pattern))
    };
    found.into_iter().filter_map(place).collect()
}

fn is_in_word(letter: Option<char>) -> bool {
    letter.is_some_and(|letter| letter.is_alphanumeric() || letter == '_')
}

fn ends_in_word(bytes: &[u8]) -> bool {
    is_in_word(String::from_utf8_lossy(&bytes[bytes.len().saturating_sub(4)..]).chars().next_back())
}

fn starts_in_word(bytes: &[u8]) -> bool {
    is_in_word(String::from_utf8_lossy(&bytes[..bytes.len().min(4)]).chars().next())
}

/// With Base64's padding. It reaches back no further than `limit`.
fn word_around(text: &str, span: Range<usize>, limit: usize) -> Range<usize> {
    let belongs = |letter: char| letter.is_ascii_alphanumeric() || "+-_".contains(letter);
    let limit = limit.min(span.start);
    let start = limit + text[limit..span.start].trim_end_matches(belongs).len();
    let rest = text[span.end..].trim_start_matches(belongs).trim_start_matches('=');
    start..text.len() - rest.len()
}

impl Extend<String> for Secrets {
    fn extend<I: IntoIterator<Item = String>>(&mut self, secrets: I) {
        let mut known: BTreeSet<Arc<str>> =
            secrets.into_iter().filter(|secret| self.lacks(secret)).map(Arc::from).collect();
        if known.is_empty() {
            return;
        }
        static EDITIONS: AtomicU64 = AtomicU64::new(1);
        self.edition = EDITIONS.fetch_add(1, Ordering::Relaxed);
        let mut patterns: Vec<_> = known.iter().flat_map(|secret| patterns_of(secret)).collect();
        while let Some(smaller) =
            self.groups.pop_if(|last| last.patterns.all.len() <= 2 * patterns.len())
        {
            known.extend(smaller.known.iter().cloned());
            patterns.extend_from_slice(&smaller.patterns.all);
        }
        let meanings = patterns.iter().map(|pattern| &pattern.meaning);
        let is_number =
            |text: &&Arc<str>| text.bytes().all(|it| it.is_ascii_digit() || b"-.".contains(&it));
        let numbers = meanings.filter(is_number).cloned().collect();
        self.groups.push(Arc::new(Group { known, numbers, patterns: Patterns::new(patterns) }));
    }
}

impl FromIterator<String> for Secrets {
    fn from_iter<I: IntoIterator<Item = String>>(secrets: I) -> Self {
        let mut known = Self::default();
        known.extend(secrets);
        known
    }
}

impl PartialEq for Secrets {
    fn eq(&self, other: &Self) -> bool {
        self.known() == other.known()
    }
}

impl std::fmt::Debug for Secrets {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} secrets", self.known().len())
    }
}
