//! The filters, tests, functions and methods that authors can call.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use minijinja::value::{Kwargs, ValueKind};
use minijinja::{Environment, Error, State, Value as Jinja};
use minijinja_contrib::pycompat;
use serde::Serialize;
use serde_json::ser::{PrettyFormatter, Serializer};

use super::bridge::{invalid, pluck, printable, to_jinja, to_text};
use super::growing::Joiner;
use super::numbers::formatted;
use super::operators::{holds, text};
use super::times;
use crate::limits::LOOP_ITEMS;
use crate::truth;
use crate::value::Value;

#[rustfmt::skip]
pub const FILTERS: &[&str] = &[
    "abs", "all", "any", "attr", "b64decode", "b64encode", "batch", "bool", "capitalize", "chain", "count", "d", "default",
    "dictsort", "e", "escape", "filesizeformat", "first", "float", "format", "from_json", "fromjson", "get", "groupby",
    "indent", "int", "items", "join", "keys", "last", "length", "lines", "list", "lower", "map", "max", "min", "pprint",
    "reject", "rejectattr", "replace", "reverse", "round", "safe", "select", "selectattr", "slice", "sort", "split",
    "string", "striptags", "sum", "title", "to_json", "tojson", "trim", "truncate", "unique", "upper", "urlencode",
    "values", "zip",
];

#[rustfmt::skip]
pub const TESTS: &[&str] = &[
    "boolean", "defined", "divisibleby", "endingwith", "eq", "equalto", "even", "false", "float", "ge", "greaterthan",
    "gt", "in", "int", "integer", "iterable", "le", "lessthan", "lower", "lt", "mapping", "ne", "none", "number", "odd",
    "sameas", "sequence", "startingwith", "string", "true", "undefined", "upper",
];

pub const FUNCTIONS: &[&str] =
    &["cycler", "dict", "fromtimestamp", "joiner", "namespace", "now", "range", "token"];

const WIDEST_INDENT: usize = 16;

pub fn add_to(environment: &mut Environment<'static>) {
    minijinja_contrib::add_to_environment(environment);
    environment.set_unknown_method_callback(method);
    environment.add_function("range", range);
    environment.add_function("fromtimestamp", times::from_timestamp);
    environment.add_filter("_part", times::part_or_field);
    environment.add_filter("_on_clock_of", times::on_clock_of);
    environment
        .add_filter("all", |list: &Jinja| Ok::<_, Error>(list.try_iter()?.all(|it| holds(&it))));
    environment
        .add_filter("any", |list: &Jinja| Ok::<_, Error>(list.try_iter()?.any(|it| holds(&it))));
    environment.add_filter("default", default);
    environment.add_filter("d", default);
    environment.add_filter("string", text);
    environment.add_filter("bool", boolean);
    environment.add_filter("truncate", truncate);
    environment.add_filter("safe", Jinja::clone);
    environment.add_filter("join", join);
    environment.add_filter("tojson", tojson);
    environment.add_filter("to_json", tojson);
    environment.add_filter("fromjson", fromjson);
    environment.add_filter("from_json", fromjson);
    environment.add_filter("b64encode", |value: &Jinja| {
        to_text(value).map(|text| STANDARD.encode(&*text))
    });
    environment.add_filter("b64decode", b64decode);
    environment
        .add_filter("keys", |state: &mut State, map: &Jinja| map.call_method(state, "keys", &[]));
    environment.add_filter("values", |state: &mut State, map: &Jinja| {
        map.call_method(state, "values", &[])
    });
    environment.add_filter(
        "get",
        |state: &mut State, map: &Jinja, key: Jinja, fallback: Option<Jinja>| {
            map.call_method(state, "get", &[key, fallback.into()])
        },
    );
}

fn default(
    value: &Jinja,
    fallback: Option<&Jinja>,
    falsy_too: Option<bool>,
    named: Kwargs,
) -> Result<Jinja, Error> {
    let falsy_too = falsy_too.or(named.get("boolean")?).unwrap_or(false);
    named.assert_all_used()?;
    let absent = value.is_undefined() || value.is_none() || falsy_too && !value.is_true();
    Ok(if absent { fallback.into() } else { value.clone() })
}

fn boolean(value: &Jinja, fallback: Option<bool>) -> Result<bool, Error> {
    let Some(text) = value.as_str().map(str::trim) else { return Ok(value.is_true()) };
    truth::read(text).or(fallback).or(text.is_empty().then_some(false)).ok_or_else(|| {
        let hint = "`| bool(false)` gives false for any other text";
        invalid(format!("the text is not a boolean ({}); {hint}", truth::WORDS))
    })
}

fn join(
    state: &mut State,
    list: &Jinja,
    separator: Option<&str>,
    named: Kwargs,
) -> Result<Jinja, Error> {
    let list = pluck(state, list, named.get("attribute")?)?;
    named.assert_all_used()?;
    let mut joiner = Joiner::default();
    for (position, item) in list.try_iter()?.checked().enumerate() {
        joiner.push_str(separator.filter(|_| position > 0).unwrap_or_default());
        joiner.push(&item?)?;
    }
    Ok(joiner.into_jinja())
}

/// minijinja's own escapes for HTML, which breaks `'{{ v | tojson | replace("'", "''") }}'`.
fn tojson(value: &Jinja, indent: Option<usize>, named: Kwargs) -> Result<String, Error> {
    let indent = indent.or(named.get("indent")?);
    named.assert_all_used()?;
    let value = printable(value)?;
    let mut json = Vec::new();
    let written = match indent.map(|width| " ".repeat(width.min(WIDEST_INDENT))) {
        Some(indent) => value.serialize(&mut Serializer::with_formatter(
            &mut json,
            PrettyFormatter::with_indent(indent.as_bytes()),
        )),
        None => serde_json::to_writer(&mut json, &value),
    };
    written.map_err(|error| invalid(error.to_string()))?;
    String::from_utf8(json).map_err(|error| invalid(error.to_string()))
}

/// minijinja's own takes the length only by name, and Jinja's takes it by position too.
fn truncate(
    state: &mut State,
    text: &Jinja,
    length: Option<Jinja>,
    cut_words: Option<Jinja>,
    named: Kwargs,
) -> Result<Jinja, Error> {
    let by_name = named.args().map(|name| (name, named.peek(name).ok()));
    let arguments = [("length", length), ("killwords", cut_words)].into_iter().chain(by_name);
    let arguments = arguments.filter_map(|(name, value)| Some((name, value?))).collect();
    minijinja_contrib::filters::truncate(state, text, arguments)
}

/// A value that is already parsed passes through.
fn fromjson(value: &Jinja) -> Result<Jinja, Error> {
    let Some(json) = value.as_str() else { return Ok(value.clone()) };
    let parsed = Value::read_json(json)
        .map_err(|error| invalid(format!("the text is not JSON: {error}")))?;
    Ok(to_jinja(&parsed))
}

fn b64decode(encoded: &str) -> Result<String, Error> {
    let bytes = STANDARD.decode(encoded.split_ascii_whitespace().collect::<String>());
    String::from_utf8(bytes.map_err(|_| invalid("the text is not base64"))?)
        .map_err(|_| invalid("the decoded bytes are not UTF-8 text"))
}

/// minijinja's own stops far short of the number of items that a loop may have.
fn range(first: i64, end: Option<i64>, step: Option<i64>) -> Result<Jinja, Error> {
    let (start, end) = end.map_or((0, first), |end| (first, end));
    let (start, end, step) = (i128::from(start), i128::from(end), i128::from(step.unwrap_or(1)));
    let count = (end - start + step - step.signum())
        .checked_div(step)
        .ok_or_else(|| invalid("a range's step is 0"))?;
    match usize::try_from(count.max(0)) {
        Ok(count) if count <= LOOP_ITEMS => Ok(Jinja::make_iterable(move || {
            (0..count).map(move |position| (start + position as i128 * step) as i64)
        })),
        _ => Err(invalid(format!("the range has more than the limit of {LOOP_ITEMS} items"))),
    }
}

fn method(
    state: &mut State,
    value: &Jinja,
    name: &str,
    arguments: &[Jinja],
) -> Result<Jinja, Error> {
    match (value.kind(), name) {
        (ValueKind::Undefined, _) => Ok(Jinja::UNDEFINED),
        (ValueKind::String, _) if times::is_method(name) => times::call(value, name, arguments),
        (ValueKind::String, "format") => formatted(arguments, |values| {
            pycompat::unknown_method_callback(state, value, name, values)
        }),
        _ => pycompat::unknown_method_callback(state, value, name, arguments),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_name_that_compiles_also_runs() {
        let mut environment = Environment::new();
        add_to(&mut environment);
        let mut state = environment.empty_state();
        for (kind, names) in [("filter", FILTERS), ("test", TESTS)] {
            for name in names {
                assert!(
                    state.perform_test(kind, &[Jinja::from(*name)]).unwrap(),
                    "no {kind} `{name}`"
                );
            }
        }
    }
}
