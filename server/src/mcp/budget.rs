//! Keeps a reply small enough for a model to read. What is cut stays valid JSON, and says what it lacks.

use rmcp::model::{CallToolResult, ContentBlock};
use serde::Serialize;
use serde_json::json;
use stepwell_engine::Json;
use stepwell_engine::wording::{keep_both_ends, shorten};

use super::limits::{BYTES_PER_TOKEN, REPLY_TOKENS, REPLY_TOKENS_ASKED};
use crate::{Error, Result};

/// What JSON-RPC and the protocol put around a result.
const ENVELOPE_BYTES: usize = 200;
/// However much is cut, ids and cursors stay whole, and an object keeps this many fields.
const LEAST_TEXT_BYTES: usize = 200;
const LEAST_FIELDS: usize = 24;
/// A text may have this many bytes for each item that a list may have.
const TEXT_BYTES_PER_ITEM: usize = 100;
const LISTED_CUTS: usize = 5;

/// The most that one reply may take, as JSON.
#[derive(Clone, Copy)]
pub struct Budget {
    pub bytes: usize,
}

impl Budget {
    pub const USUAL: Self = Self::of_tokens(REPLY_TOKENS);

    const fn of_tokens(tokens: usize) -> Self {
        Self { bytes: tokens * BYTES_PER_TOKEN - ENVELOPE_BYTES }
    }

    pub fn asked(tokens: Option<usize>) -> Result<Self> {
        let (least, most) = REPLY_TOKENS_ASKED.into_inner();
        match tokens {
            None => Ok(Self::USUAL),
            Some(tokens) if REPLY_TOKENS_ASKED.contains(&tokens) => Ok(Self::of_tokens(tokens)),
            Some(_) => Err(Error::Invalid(format!("`max_tokens` must be from {least} to {most}"))),
        }
    }

    pub fn share(self, parts: usize) -> Self {
        Self { bytes: self.bytes / parts }
    }

    pub fn holds(self, reply: &impl Serialize) -> bool {
        serde_json::to_vec(reply).is_ok_and(|bytes| bytes.len() <= self.bytes)
    }

    /// The largest number up to `most` whose reply fits, or else 0.
    pub fn most_that_fits<T: Serialize>(self, most: usize, reply: impl Fn(usize) -> T) -> usize {
        let (mut fits, mut too_many) = (0, most.min(self.bytes) + 1);
        // A whole reply may be smaller than its last part, which has to say how to go on.
        let mut trial = too_many - 1;
        while trial > fits {
            *if self.holds(&reply(trial)) { &mut fits } else { &mut too_many } = trial;
            trial = fits.midpoint(too_many);
        }
        fits
    }

    /// `rest` tells how to get what is left out.
    pub fn fit(self, reply: CallToolResult, rest: &str) -> CallToolResult {
        if self.holds(&reply) {
            return reply;
        }
        let data = reply.structured_content.as_ref();
        let dump = data.map(Json::to_string);
        let texts = reply.content.iter().filter_map(|block| Some(&*block.as_text()?.text));
        let words = texts.take(1).find(|text| Some(*text) != dump.as_deref());
        let meta = reply.meta.clone().filter(|meta| self.share(4).holds(meta));
        let cut_to = |scale: usize, data: Option<&Json>| {
            let mut shorter = Shorter::new(scale);
            let words = words.map(|words| shorter.text(words));
            let mut data = data.map_or(json!({}), |data| shorter.value(data, &String::new));
            data["cut"] = json!({"parts": shorter.cuts, "rest": rest});
            let texts = words.into_iter().chain([data.to_string()]);
            let mut cut = CallToolResult::success(texts.map(ContentBlock::text).collect());
            (cut.structured_content, cut.is_error) = (Some(data), reply.is_error);
            cut.with_meta(meta.clone())
        };
        let data = data.filter(|data| data.is_object() && self.holds(&cut_to(0, Some(data))));
        let widest = data.map_or(0, scale_of).max(words.map_or(0, scale_of_text));
        cut_to(self.most_that_fits(widest, |scale| cut_to(scale, data)), data)
    }

    /// A value that fits, and whether any of it was cut.
    pub fn preview(self, value: &Json) -> (Json, bool) {
        if self.holds(value) {
            return (value.clone(), false);
        }
        let cut_to = |scale| Shorter::new(scale).value(value, &String::new);
        (cut_to(self.most_that_fits(scale_of(value), cut_to)), true)
    }
}

/// The least scale at which nothing of it is cut.
fn scale_of(value: &Json) -> usize {
    match value {
        Json::String(text) => scale_of_text(text),
        Json::Array(items) => items.iter().map(scale_of).fold(items.len(), usize::max),
        Json::Object(fields) => fields.values().map(scale_of).fold(fields.len(), usize::max),
        _ => 0,
    }
}

fn scale_of_text(text: &str) -> usize {
    text.len().div_ceil(TEXT_BYTES_PER_ITEM)
}

/// Copies values with at most `scale` items in each list, and notes what it leaves out.
struct Shorter {
    scale: usize,
    cuts: Vec<Json>,
}

impl Shorter {
    fn new(scale: usize) -> Self {
        Self { scale, cuts: Vec::new() }
    }

    fn text_bytes(&self) -> usize {
        (self.scale * TEXT_BYTES_PER_ITEM).max(LEAST_TEXT_BYTES)
    }

    fn text(&self, text: &str) -> String {
        keep_both_ends(text, self.text_bytes())
    }

    /// `at` gives its pointer, which few values need.
    fn value(&mut self, value: &Json, at: &dyn Fn() -> String) -> Json {
        match value {
            Json::String(text) => {
                self.note(at, self.text_bytes(), text.len(), "bytes");
                self.text(text).into()
            }
            Json::Array(items) => {
                self.note(at, self.scale, items.len(), "items");
                let kept = items.iter().take(self.scale).enumerate();
                kept.map(|(position, item)| self.value(item, &|| pointer(&at(), position)))
                    .collect()
            }
            Json::Object(fields) => {
                let most = self.scale.max(LEAST_FIELDS);
                self.note(at, most, fields.len(), "fields");
                let kept = fields.iter().take(most);
                kept.map(|(key, field)| (key, self.value(field, &|| pointer(&at(), key)))).collect()
            }
            _ => value.clone(),
        }
    }

    fn note(&mut self, at: &dyn Fn() -> String, kept: usize, all: usize, unit: &str) {
        if all > kept && self.cuts.len() < LISTED_CUTS {
            let at = shorten(&at(), LEAST_TEXT_BYTES / 2);
            self.cuts.push(format!("{at}: kept {kept} of {all} {unit}").into());
        }
    }
}

/// The JSON Pointer of a part of the value at `parent`.
pub fn pointer(parent: &str, key: impl ToString) -> String {
    format!("{parent}/{}", key.to_string().replace('~', "~0").replace('/', "~1"))
}

#[cfg(test)]
mod tests {
    use super::super::reply;
    use super::*;

    #[test]
    fn any_reply_is_made_to_fit_and_says_so() {
        let wide =
            |inner: &Json| (0..30).map(|key| (key.to_string(), inner.clone())).collect::<Json>();
        for data in [
            json!({"id": "7", "rows": vec![json!({"name": "é\"\\"}); 20_000]}),
            json!({"id": "7", "text": "\u{1}".repeat(100_000)}),
            json!({"id": "7", "k".repeat(100_000): 1}),
            wide(&wide(&wide(&"deep".into()))),
        ] {
            for budget in [Budget::asked(Some(*REPLY_TOKENS_ASKED.start())).unwrap(), Budget::USUAL]
            {
                let cut = budget.fit(reply::data(data.clone()), "ask for less");
                assert!(budget.holds(&cut));
                let shown: Json =
                    serde_json::from_str(&cut.content[0].as_text().unwrap().text).unwrap();
                assert_eq!(shown["cut"]["rest"], "ask for less");
                assert_eq!(Some(shown), cut.structured_content);
            }
        }
    }

    #[test]
    fn a_list_keeps_as_many_of_its_first_items_as_fit() {
        let data = json!({"rows": (0..100_000).collect::<Vec<_>>(), "cursor": "c"});
        let cut = Budget::USUAL.fit(reply::data(data), "").structured_content.unwrap();
        let kept = cut["rows"].as_array().unwrap().len();
        assert!(kept > 5000 && cut["rows"][kept - 1] == kept - 1 && cut["cursor"] == "c");
        assert_eq!(cut["cut"]["parts"], json!([format!("/rows: kept {kept} of 100000 items")]));
    }
}
