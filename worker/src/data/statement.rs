//! SQL statements: what kind each is, and putting `params` into them.

use std::collections::BTreeSet;

use stepwell_engine::text::sql::{self, Piece};
use stepwell_engine::{Json, Task, Value};

use super::literal::Sql;
use crate::failure::{Result, config_error};
use crate::settings::{Text, settings};

#[derive(Clone, Copy)]
pub struct Statement<'a>(pub &'a str);

#[derive(PartialEq)]
pub enum Transaction {
    Opens,
    Closes,
    /// A savepoint, or the end of one transaction chained to the start of the next.
    Continues,
}

impl<'a> Statement<'a> {
    /// Keywords and bare names.
    fn words(self) -> impl Iterator<Item = &'a str> {
        let code = sql::pieces(self.0).filter(|(piece, _)| *piece == Piece::Code);
        code.flat_map(|(_, text)| text.split(|c| !in_name(c))).filter(|word| !word.is_empty())
    }

    /// Whether it starts with one of these phrases.
    pub fn starts(self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| {
            let mut words = self.words();
            phrase
                .split(' ')
                .all(|wanted| words.next().is_some_and(|word| word.eq_ignore_ascii_case(wanted)))
        })
    }

    pub fn mentions(self, keywords: &[&str]) -> bool {
        self.words().any(|word| keywords.iter().any(|keyword| word.eq_ignore_ascii_case(keyword)))
    }

    /// Whether it only returns rows, as far as its words tell.
    pub fn is_query(self) -> bool {
        // `INTO` is in every `INSERT` and `MERGE`; `SET` tells an update from `FOR UPDATE`.
        let writes = || {
            self.mentions(&["INTO", "DELETE"])
                || (self.mentions(&["UPDATE"]) && self.mentions(&["SET"]))
        };
        self.starts(&["WITH", "SELECT", "FROM", "VALUES", "TABLE"]) && !writes()
    }

    pub fn transaction(self) -> Option<Transaction> {
        if self.starts(&["BEGIN", "START"]) {
            Some(Transaction::Opens)
        } else if self.starts(&["COMMIT", "END", "ROLLBACK", "ABORT", "PREPARE TRANSACTION"]) {
            let goes_on =
                self.mentions(&["TO"]) || (self.mentions(&["CHAIN"]) && !self.mentions(&["NO"]));
            Some(if goes_on { Transaction::Continues } else { Transaction::Closes })
        } else {
            self.starts(&["SAVEPOINT", "RELEASE"]).then_some(Transaction::Continues)
        }
    }
}

/// Refuses a text that would do nothing, or whose work would be rolled back unseen.
pub fn split(text: &str) -> Result<Vec<Statement<'_>>> {
    if text.contains('\0') {
        return Err(config_error("SQL cannot hold a NUL character"));
    }
    if sql::pieces(&format!("{text}\n;")).last().is_some_and(|(piece, _)| piece != Piece::Code) {
        return Err(config_error("the SQL ends inside a quote or comment that is never closed"));
    }
    let statements: Vec<_> = sql::statements(text).into_iter().map(Statement).collect();
    let last_boundary =
        statements.iter().filter_map(|s| s.transaction()).rfind(|t| *t != Transaction::Continues);
    match last_boundary {
        _ if statements.is_empty() => Err(config_error("the SQL holds no statement")),
        Some(Transaction::Opens) => Err(config_error(
            "the SQL begins a transaction and does not end it; add COMMIT, as no transaction outlasts its task",
        )),
        _ => Ok(statements),
    }
}

pub fn manages_transactions(statements: &[Statement]) -> bool {
    statements
        .iter()
        .any(|statement| statement.transaction().is_some_and(|t| t != Transaction::Continues))
}

/// Tells the reader of an error where to look.
pub fn place(index: usize, count: usize) -> String {
    if count == 1 { String::new() } else { format!(" (statement {} of {count})", index + 1) }
}

fn in_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '$') || !c.is_ascii()
}

pub fn identifier(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

settings! {
    pub struct Settings<'a> {
        pub sql: Text<'a>,
        pub params: Option<&'a [Json]>,
    }
}

/// A task's `params`: `$1` names the first, and in DuckDB each `?` names the next.
pub struct Params {
    pub values: Vec<Value>,
    question_marks: bool,
    next: usize,
    used: BTreeSet<usize>,
}

impl Params {
    /// `small` is the setting, which large ones are not in.
    pub fn of(task: &Task, small: Option<&[Json]>, question_marks: bool) -> Self {
        let large = task.bulk.get("params").into_iter().flat_map(Value::children).cloned();
        let values = small.into_iter().flatten().cloned().map(Value::from).chain(large);
        Self::new(values.collect(), question_marks)
    }

    fn new(values: Vec<Value>, question_marks: bool) -> Self {
        Self { values, question_marks, next: 0, used: BTreeSet::new() }
    }

    /// The statement with each placeholder replaced by what `spell` writes for its value.
    pub fn fill(
        &mut self,
        statement: Statement,
        mut spell: impl FnMut(&Value, &mut Sql),
    ) -> Result<String> {
        // Without `params`, a `$1` belongs to the function or prepared statement being defined.
        if self.values.is_empty() {
            return Ok(statement.0.to_owned());
        }
        let mut filled = Sql::with_room(2 * self.values.iter().map(Value::weight).sum::<usize>());
        for (piece, mut rest) in sql::pieces(statement.0) {
            while piece == Piece::Code
                && let Some((before, index, after)) = self.placeholder(rest)
            {
                let count = self.values.len();
                let missing = || {
                    config_error(format!(
                        "the SQL reads parameter {}, but `params` has {count}",
                        index + 1
                    ))
                };
                let start = filled.len();
                filled.push(before);
                filled.push(" ");
                spell(self.values.get(index).ok_or_else(missing)?, &mut filled);
                filled.push(" ");
                if filled.has_nul_after(start) {
                    return Err(config_error(format!(
                        "parameter {} holds a NUL, which SQL cannot",
                        index + 1
                    )));
                }
                self.used.insert(index);
                rest = after;
            }
            filled.push(rest);
        }
        Ok(filled.finish())
    }

    fn placeholder<'c>(&mut self, code: &'c str) -> Option<(&'c str, usize, &'c str)> {
        code.match_indices(['$', '?']).find_map(|(at, sign)| {
            let (before, digits) = (&code[..at], &code[at + 1..]);
            let after = digits.trim_start_matches(|c: char| c.is_ascii_digit());
            let number = digits[..digits.len() - after.len()].parse::<usize>().ok();
            let index = match (sign, number) {
                ("$", _) if before.ends_with(in_name) => return None,
                ("?", _) if !self.question_marks => return None,
                ("?", None) => {
                    self.next += 1;
                    self.next - 1
                }
                _ => number?.checked_sub(1)?,
            };
            Some((before, index, after))
        })
    }

    /// Checks, before anything runs, that placeholders and values match one another.
    pub fn check(mut self, statements: &[Statement]) -> Result<Self> {
        for statement in statements {
            self.fill(*statement, |_, _| ())?;
        }
        match (0..self.values.len()).find(|index| !self.used.contains(index)) {
            Some(unused) => Err(config_error(format!(
                "the SQL never reads parameter ${} of `params`",
                unused + 1
            ))),
            None => Ok(Self { next: 0, ..self }),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn filled(sql: &str, question_marks: bool) -> Result<String> {
        let params = Params::new(vec![1_u32.into(), 2_u32.into()], question_marks);
        params
            .check(&[Statement(sql)])?
            .fill(Statement(sql), |value, sql| sql.push(&format!("<{value}>")))
    }

    #[test]
    fn placeholders_count_only_in_code() {
        let untouched = r#"'$1', "$1", $f$ $1 $f$, a$1, j ? 'k' /* $3 */"#;
        assert_eq!(
            filled(&format!("$2,$1,{untouched}"), false).unwrap(),
            format!(" <2> , <1> ,{untouched}")
        );
        assert_eq!(filled("?,'?',?", true).unwrap(), " <1> ,'?', <2> ");
        assert!(filled("$1, $2, $3", false).unwrap_err().message.contains("parameter 3"));
        assert!(filled("$1", false).unwrap_err().message.contains("$2"));
    }

    #[test]
    fn a_transaction_must_end() {
        for open in
            ["begin; select 1", "BEGIN; SAVEPOINT a; ROLLBACK TO a", "begin; commit and chain"]
        {
            assert!(split(open).is_err(), "{open}");
        }
        for closed in [
            "-- go\nbegin; select 1; /* stop */ commit",
            "do $$ begin null; end $$",
            "begin; abort",
        ] {
            assert!(split(closed).is_ok(), "{closed}");
        }
    }
}
