//! Text as a literal on one line that Postgres and DuckDB read back the same, whatever their settings.

use std::io::{self, Write};

use stepwell_engine::Value;

/// SQL that is being written. A large value goes straight into it.
#[derive(Default)]
pub struct Sql(Vec<u8>);

/// The inside of a literal.
pub struct Quoted<'a> {
    sql: &'a mut Vec<u8>,
    has_backslashes: bool,
}

pub fn literal(text: &str) -> String {
    let mut sql = Sql::default();
    sql.push_literal(|quoted| quoted.push(text.as_bytes()));
    sql.finish()
}

impl Sql {
    /// Room that is never written takes no memory, where growing would copy.
    pub fn with_room(bytes: usize) -> Self {
        Self(Vec::with_capacity(bytes))
    }

    pub fn push(&mut self, code: &str) {
        self.0.extend_from_slice(code.as_bytes());
    }

    pub fn push_literal(&mut self, write: impl FnOnce(&mut Quoted)) {
        let start = self.0.len();
        self.0.push(b'\'');
        let mut quoted = Quoted { sql: &mut self.0, has_backslashes: false };
        write(&mut quoted);
        if quoted.has_backslashes {
            self.0.insert(start, b'E');
        }
        self.0.push(b'\'');
    }

    /// Text as it is, and anything else as JSON.
    pub fn push_quoted(&mut self, value: &Value) {
        self.push_literal(|quoted| match value.as_str() {
            Some(text) => quoted.push(text.as_bytes()),
            None => serde_json::to_writer(quoted, value).expect("a value is JSON"),
        });
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn has_nul_after(&self, start: usize) -> bool {
        self.0[start..].contains(&0)
    }

    pub fn finish(self) -> String {
        String::from_utf8(self.0).expect("only whole texts are written")
    }
}

impl Quoted<'_> {
    pub fn push(&mut self, text: &[u8]) {
        for part in text.split_inclusive(|byte| matches!(byte, b'\'' | b'\\' | b'\n' | b'\r')) {
            let (plain, escape): (_, &[u8]) = match part {
                [plain @ .., b'\''] => (plain, b"''"),
                [plain @ .., b'\\'] => (plain, br"\\"),
                [plain @ .., b'\n'] => (plain, br"\n"),
                [plain @ .., b'\r'] => (plain, br"\r"),
                plain => (plain, b""),
            };
            self.has_backslashes |= escape.starts_with(br"\");
            self.sql.extend_from_slice(plain);
            self.sql.extend_from_slice(escape);
        }
    }
}

impl Write for Quoted<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.push(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use stepwell_engine::text::sql::pieces;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn any_text_is_one_literal_on_one_line(text in r"(['\\\n\rnrEé;]|--){0,12}") {
            let written = literal(&text);
            prop_assert_eq!(pieces(&format!("{written};")).next().unwrap().1.len(), written.len());
            let (mut read, mut rest) = (String::new(), written.trim_start_matches('E')[1..].chars());
            while let Some(letter) = rest.next() {
                let is_escape = letter == '\'' || (letter == '\\' && written.starts_with('E'));
                read.extend(match is_escape.then(|| rest.next()) {
                    Some(Some('n')) => Some('\n'),
                    Some(Some('r')) => Some('\r'),
                    Some(escaped) => escaped,
                    None => Some(letter),
                });
            }
            prop_assert!(read == text && !written.contains(['\n', '\r']), "{written}");
        }
    }
}
