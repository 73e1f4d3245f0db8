//! Postgres's text for a value as JSON, and a list as the text of an array.

use jiff::Timestamp;
use jiff::tz::Offset;
use stepwell_engine::{Json, Value};

use super::{Scalar, Shape};
use crate::data::exact;

impl Scalar {
    fn decode(self, text: &str) -> Json {
        match self {
            Self::Bool => (text == "t").into(),
            Self::Number => exact::number(text),
            Self::Float => text.parse().map_or_else(|_| text.into(), Json::Number),
            Self::Json => exact::json(text).unwrap_or_else(|_| text.into()),
            Self::Timestamp => exact::timestamp(text),
            // The server writes it in the session's zone. In UTC, the texts sort as the times do.
            Self::Instant => match text.parse::<Timestamp>() {
                Ok(instant) => instant.display_with_offset(Offset::UTC).to_string().into(),
                Err(_) => exact::timestamp(text),
            },
            Self::Text => text.into(),
        }
    }
}

impl Shape {
    pub fn decode(self, text: &str) -> Json {
        if !self.is_array() {
            return self.scalar.decode(text);
        }
        // An array that does not count from 1 starts with its bounds, which a list cannot hold.
        text.strip_prefix('{')
            .and_then(|mut rest| self.list(&mut rest))
            .unwrap_or_else(|| text.into())
    }

    /// Reads up to the closing brace. Postgres nests at most six deep.
    fn list(self, rest: &mut &str) -> Option<Json> {
        let mut items = Vec::new();
        loop {
            let (first, after) = rest.split_at_checked(1).unwrap_or(("", rest));
            match first {
                "}" | "," | "{" | "\"" => *rest = after,
                _ => {
                    let bare;
                    (bare, *rest) = rest.split_at(rest.find([',', '}'])?);
                    items.push(if bare == "NULL" { Json::Null } else { self.item().decode(bare) });
                }
            }
            match first {
                "}" => return Some(items.into()),
                "{" => items.push(self.list(rest)?),
                "\"" => items.push(self.item().decode(&quoted(rest)?)),
                _ => {}
            }
        }
    }
}

fn quoted(rest: &mut &str) -> Option<String> {
    let (mut text, mut chars) = (String::new(), rest.chars());
    loop {
        match chars.next()? {
            '"' => break,
            '\\' => text.push(chars.next()?),
            other => text.push(other),
        }
    }
    *rest = chars.as_str();
    Some(text)
}

pub fn write_array(value: &Value, write: &mut impl FnMut(&str)) {
    match value {
        Value::Null => write("NULL"),
        Value::List(items) => {
            write("{");
            for (position, item) in items.iter().enumerate() {
                write(if position == 0 { "" } else { "," });
                write_array(item, write);
            }
            write("}");
        }
        other => write(&array_item(&other.to_string())),
    }
}

pub fn array_item(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\""))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;

    const TEXTS: Shape = Shape { scalar: Scalar::Text, base: 25, arrays: 1 };

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn arrays_read_back(rows in prop::collection::vec(prop::collection::vec(
            prop::option::of(r#"([{}",\\é ]|NULL){0,6}"#), 0..3), 0..3,
        )) {
            let (list, mut text) = (json!(rows), String::new());
            write_array(&list.clone().into(), &mut |part| text.push_str(part));
            prop_assert_eq!(TEXTS.decode(&text), list);
        }

        #[test]
        fn any_text_is_read_or_kept(text in r#"[{}",\\éa]{0,12}"#) {
            let read = TEXTS.decode(&text);
            prop_assert!(read.is_array() || read == text);
        }
    }
}
