//! A task's `params` as DuckDB's SQL.

use stepwell_engine::{Number, Value};

use super::script::{Line, Script, WRITES};
use super::types::hex_digits;
use crate::data::literal::{Sql, literal};
use crate::data::statement::{Params, Statement};
use crate::failure::Result;

/// Finds a parameter that is text, or a list of texts, in a plan that `json_serialize_plan` has written.
const WANTS_TEXT: &str = r#""identifier":"1","return_type":\{("id":"(LIST|ARRAY)","type_info":\{[^{]*\{)*"id":"VARCHAR""#;

/// Adds the statement, with its parameters filled in.
///
/// No literal is read as `\x00ff` by both a `BLOB` and a `VARCHAR`. So DuckDB is first asked which
/// of them the place of such a value wants, and the value waits in a variable of that type.
pub fn add(script: &mut Script, statement: Statement, params: &mut Params) -> Result<()> {
    // A definition, such as a view's, would outlast the variable.
    let may_use_variables = statement.is_query() || statement.starts(WRITES);
    let read = |index: usize| format!("getvariable('stepwell_{}_{index}')", script.statements);
    let mut choices = Vec::new();
    let line = Line::of(statement.0)?.filled(params, |value, sql| {
        match as_blob(value).filter(|_| is_ambiguous(value)) {
            Some(blob) if may_use_variables => {
                let mut text = Sql::default();
                spell(value, &mut text);
                sql.push(&read(choices.len()));
                choices.push((read(choices.len()), text.finish(), blob));
            }
            Some(blob) => sql.push(&blob),
            None => spell(value, sql),
        }
    })?;
    for (index, (reading, text, blob)) in choices.into_iter().enumerate() {
        let probe = literal(&line.as_str().replace(&reading, "$1"));
        let [text, blob] = [text, blob].map(|value| literal(&format!("SELECT {value}")));
        script.set_up(&format!(
            "SET VARIABLE stepwell_choice = \
            if(regexp_matches(json_serialize_plan({probe}::VARCHAR)::VARCHAR, '{WANTS_TEXT}'), {text}, {blob})"
        ))?;
        let name = format!("stepwell_{}_{index}", script.statements);
        script.set_up(&format!(
            "SET VARIABLE {name} = (FROM query(getvariable('stepwell_choice')))"
        ))?;
    }
    script.add_line(statement, line);
    Ok(())
}

/// Bytes, or a list of nothing else.
fn as_blob(value: &Value) -> Option<String> {
    match value {
        Value::Null => Some("NULL".to_owned()),
        Value::Text(text) => hex_digits(text).map(|digits| format!("unhex('{digits}')")),
        Value::List(items) => {
            Some(format!("[{}]", items.iter().map(as_blob).collect::<Option<Vec<_>>>()?.join(", ")))
        }
        _ => None,
    }
}

/// One byte is spelt the same way as text and as a blob.
fn is_ambiguous(value: &Value) -> bool {
    match value {
        Value::List(items) => items.iter().any(is_ambiguous),
        other => other.as_str().and_then(hex_digits).is_some_and(|digits| digits.len() != 2),
    }
}

fn outgrows_double(value: &Value) -> bool {
    let Value::Number(number) = value else { return false };
    number.as_f64().and_then(Number::from_f64).is_none_or(|near| near.compare(number).is_ne())
}

pub fn spell(value: &Value, sql: &mut Sql) {
    match value {
        Value::Text(_) | Value::Map(_) => sql.push_quoted(value),
        Value::List(items) => {
            // One `DOUBLE` would make them all doubles, and round those with more digits.
            let is_exact = items.iter().any(outgrows_double);
            sql.push("[");
            for (position, item) in items.iter().enumerate() {
                sql.push(if position == 0 { "" } else { ", " });
                match item {
                    Value::Number(number)
                        if is_exact
                            && !outgrows_double(item)
                            && let Some(float) = number.as_f64() =>
                    {
                        sql.push(&format!("({float})"));
                    }
                    _ => spell(item, sql),
                }
            }
            sql.push("]");
        }
        Value::Number(number) if !number.is_integer() && !number.is_long() => {
            sql.push(&format!("('{number}'::DOUBLE)"));
        }
        other => sql.push(&format!("({other})")),
    }
}
