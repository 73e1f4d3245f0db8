//! Reads JSON that another program wrote.

use jiter::{Jiter, Peek};

use super::parse::NUMBER_KEY;
use super::rows::{Place, Row};
use super::{Map, Value, exact};
use crate::limits::VALUE_DEPTH;
use crate::surrogates;

impl Value {
    /// jiter reads usual JSON much quicker than serde does. What it refuses is left to serde_json,
    /// which reads the journal too, and so decides what is JSON and words the errors.
    pub fn read_json(json: &str) -> serde_json::Result<Self> {
        let mut reader = Jiter::new(json.as_bytes());
        let value =
            reader.peek().ok().and_then(|it| read(&mut reader, it, Place::TOP, VALUE_DEPTH));
        let whole = value.filter(|_| reader.finish().is_ok());
        whole.map_or_else(|| serde_json::from_str(&surrogates::mend(json)), Ok)
    }
}

fn read(reader: &mut Jiter, first: Peek, place: Place, levels: usize) -> Option<Value> {
    Some(match first {
        Peek::Null => reader.known_null().ok().map(|()| Value::Null)?,
        Peek::True | Peek::False => reader.known_bool(first).ok()?.into(),
        Peek::String => reader.known_str().ok()?.into(),
        Peek::Array => list(reader, place.of_field(0), levels.checked_sub(1)?)?.into(),
        Peek::Object => Value::Map(map(reader, place, levels.checked_sub(1)?)?.into()),
        _ => Value::Number(
            str::from_utf8(reader.known_number_bytes(first).ok()?).ok()?.parse().ok()?,
        ),
    })
}

fn list(reader: &mut Jiter, place: Place, levels: usize) -> Option<Vec<Value>> {
    let (mut items, mut next) = (Vec::new(), reader.known_array().ok()?);
    while let Some(first) = next {
        items.push(read(reader, first, place, levels)?);
        next = reader.array_step().ok()?;
    }
    Some(exact(items))
}

fn map(reader: &mut Jiter, place: Place, levels: usize) -> Option<Map> {
    let mut row = match reader.known_object().ok()? {
        None => return Some(Map::new()),
        Some(NUMBER_KEY) => return None,
        Some(key) => Row::new(place, key),
    };
    loop {
        let first = reader.peek().ok()?;
        row.add_value(read(reader, first, row.place(), levels)?);
        match reader.next_key().ok()? {
            Some(key) => row.add_key(key),
            None => return Some(row.finish()),
        }
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;

    #[rustfmt::skip]
    const SCALARS: &[&str] = &[
        "null", "true", "false", "0", "-0", "-0.0", "1.50", "1e3", "1E-400", "1e999", "0.1234567890123456789",
        "18446744073709551615", "-9223372036854775809", "123456789012345678901234567890", "\"\"", "\"é過\"",
        r#""\ud83d\ude00\n\/\u0000""#, r#""\ud83d""#, r#""\ude00x""#, r#"{"$serde_json::private::Number":"1.0"}"#,
    ];
    const FLAWS: &[&str] = &[
        "",
        ",",
        "]",
        "\"",
        "\\",
        "01",
        ".",
        "+",
        "NaN",
        "-Infinity",
        "\n",
        "\u{1}",
        "\u{c}",
        "\u{feff}",
    ];

    fn document(rng: &mut Rng, levels: u8) -> String {
        let (kind, count) = (if levels == 0 { 0 } else { rng.u8(..3) }, rng.usize(..5));
        if kind == 0 {
            return SCALARS[rng.usize(..SCALARS.len())].into();
        }
        let entry = |_| {
            let key = ["\"a\":", "\"b\" : ", "\"\\u0061\":", "\"\":"][rng.usize(..4)];
            [if kind == 1 { " " } else { key }, &document(rng, levels - 1)].concat()
        };
        let entries = (0..count).map(entry).collect::<Vec<_>>().join(",");
        if kind == 1 { format!("[{entries}]") } else { format!("{{{entries}}}\r\n") }
    }

    #[test]
    fn it_reads_and_refuses_what_serde_does() {
        let rng = &mut Rng::with_seed(1);
        let mut texts =
            vec!["9".repeat(5000), "[".repeat(120) + &"]".repeat(120), "[".repeat(99_999)];
        for _ in 0..5000 {
            let mut text = document(rng, 3);
            if rng.bool() {
                let at = text.floor_char_boundary(rng.usize(..text.len()));
                let end = text.ceil_char_boundary(at + rng.usize(..2));
                text.replace_range(at..end, FLAWS[rng.usize(..FLAWS.len())]);
            }
            texts.push(text);
        }
        let shown = |read: serde_json::Result<Value>| format!("{read:?}");
        for text in texts {
            let by_serde = serde_json::from_str(&surrogates::mend(&text));
            assert_eq!(shown(Value::read_json(&text)), shown(by_serde), "{text}");
        }
    }
}
