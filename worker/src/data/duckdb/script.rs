//! What DuckDB's program reads from its standard input.
//!
//! The program reads lines: it runs one that starts with `.` as a command of its own, and drops a carriage
//! return before a line feed. So each statement is written on one line, with line breaks in literals escaped.

use std::sync::Arc;

use stepwell_engine::Value;
use stepwell_engine::text::sql::{self, Piece};

use crate::data::literal::{Sql, literal};
use crate::data::statement::{Params, Statement};
use crate::failure::{Result, config_error};

/// Printed before each statement, and after the last.
pub const NEXT: &str = "#stepwell-next";
/// Printed between a statement's rows and their types.
pub const TYPES: &str = "#stepwell-types";

pub const WRITES: &[&str] = &["INSERT", "UPDATE", "DELETE", "MERGE", "WITH"];
const PIVOTS: &[&str] = &["PIVOT", "PIVOT_WIDER", "UNPIVOT", "PIVOT_LONGER"];
/// Stops an older program before it runs anything. Those print lists, structs or booleans as text.
const CHECK_VERSION: &str = "SELECT error('Stepwell needs DuckDB 1.5.5 or later, and the worker has ' || version() \
    || '; upgrade it with `pip install --upgrade duckdb-cli`') \
    WHERE regexp_extract_all(version(), '[0-9]+')[:3]::INT[] < [1, 5, 5];\n";

/// A statement with no line break.
pub struct Line(String);

impl Line {
    pub fn of(statement: &str) -> Result<Self> {
        one_line(statement).map(Self)
    }

    /// `spell` must write no line break, as no literal has one.
    pub fn filled(&self, params: &mut Params, spell: impl FnMut(&Value, &mut Sql)) -> Result<Self> {
        params.fill(Statement(&self.0), spell).map(Self)
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

pub struct Script {
    /// A statement with large parameters is not copied.
    parts: Vec<Arc<String>>,
    in_transaction: bool,
    pub statements: usize,
}

impl Script {
    pub fn new() -> Self {
        Self { parts: vec![CHECK_VERSION.to_owned().into()], in_transaction: false, statements: 0 }
    }

    fn push(&mut self, texts: &[&str]) {
        self.parts.push(texts.concat().into());
    }

    /// Adds a statement whose output is of no interest.
    pub fn set_up(&mut self, sql: &str) -> Result<()> {
        self.push(&[&one_line(sql)?, ";\n"]);
        Ok(())
    }

    pub fn start(&mut self, in_transaction: bool) {
        self.in_transaction = in_transaction;
        self.push(&[
            if in_transaction { "BEGIN;\n" } else { "" },
            ".changes on\n.print ",
            NEXT,
            "\n",
        ]);
    }

    pub fn add(&mut self, statement: Statement) -> Result<()> {
        Line::of(statement.0).map(|line| self.add_line(statement, line))
    }

    /// `line` is the statement as it is to run.
    pub fn add_line(&mut self, statement: Statement, line: Line) {
        let line = Arc::new(line.0);
        self.parts.push(line.clone());
        // The rows alone do not tell a decimal or a blob from text. A write cannot be described, but its result can.
        if statement.is_query() || statement.starts(PIVOTS) {
            self.push(&[";\n.print ", TYPES, "\nDESCRIBE "]);
            self.parts.push(line);
        } else if statement.starts(WRITES) && statement.mentions(&["RETURNING"]) {
            self.push(&[";\n.print ", TYPES, "\nDESCRIBE FROM _"]);
        }
        self.push(&[";\n.print ", NEXT, "\n"]);
        self.statements += 1;
    }

    pub fn parts(&self) -> Vec<&str> {
        let parts = self.parts.iter().map(|part| part.as_str());
        parts.chain(self.in_transaction.then_some("COMMIT;\n")).collect()
    }
}

fn one_line(statement: &str) -> Result<String> {
    let mut line = String::new();
    for (piece, text) in sql::pieces(statement) {
        let breaks = text.contains(['\n', '\r']);
        match piece {
            Piece::Comment => line.push(' '),
            Piece::Code => line.push_str(&text.replace(['\n', '\r'], " ")),
            Piece::Identifier if breaks => {
                return Err(config_error("a DuckDB name cannot hold a line break"));
            }
            Piece::Identifier => line.push_str(text),
            Piece::Quoted if !breaks => line.push_str(text),
            Piece::Quoted => {
                let body = between(text, "'");
                line.extend([" ", &literal(&body.replace("''", "'"))]);
            }
            Piece::Dollar => {
                let tag = text.match_indices('$').nth(1).map_or(text, |(end, _)| &text[..=end]);
                line.extend([" ", &literal(between(text, tag))]);
            }
            Piece::Escaped => push_escaped(&mut line, text),
        }
    }
    let line = line.trim();
    match line.starts_with(|c: char| c.is_ascii_alphabetic() || c == '(') {
        true => Ok(line.to_owned()),
        false => Err(config_error(
            "a duckdb task takes SQL statements, not the dot commands of DuckDB's shell",
        )),
    }
}

fn between<'a>(text: &'a str, delimiter: &str) -> &'a str {
    text.strip_prefix(delimiter).and_then(|rest| rest.strip_suffix(delimiter)).unwrap_or(text)
}

/// The program takes `\'` for the end of an `E'...'`, so that is respelled too.
fn push_escaped(line: &mut String, text: &str) {
    let mut chars = text.chars();
    while let Some(first) = chars.next() {
        let escaped = if first == '\\' { chars.next() } else { None };
        match (first, escaped) {
            ('\n', _) | (_, Some('\n')) => line.push_str(r"\n"),
            ('\r', _) | (_, Some('\r')) => line.push_str(r"\r"),
            (_, Some('\'')) => line.push_str("''"),
            _ => line.extend([first].into_iter().chain(escaped)),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn no_line_can_be_a_command(sql in r#"(SELECT |E'|\$\$|\$é\$|--|/\*|\*/|\.shell|[\n\r'"\\; é]){0,14}"#) {
            if let Ok(line) = one_line(&sql) {
                prop_assert!(!line.contains(['\n', '\r']) && !line.starts_with('.'), "{line:?}");
            }
        }
    }
}
