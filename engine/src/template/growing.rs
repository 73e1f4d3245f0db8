//! Adding to a long text, list or map without copying it.
//!
//! minijinja's texts are in one piece, so a long one crosses as a [`LongText`], which is not a text
//! to it. The rewriter asks for one only where all that can meet it knows what it is.

use minijinja::value::{Kwargs, Rest, ValueKind, ValueOrKwargs};
use minijinja::{Environment, Error, State, Value as Jinja};

use super::bridge::{
    LongText, from_jinja, invalid, listed, long_text, shared, to_jinja, to_text, too_long,
    uncopying,
};
use super::operators::apply;
use crate::text::OUTPUT_BYTES;
use crate::value::{Joinable, Map, Shared, Text, Value};

/// Stands in a text for a long one that is put in later.
pub const LONG_MARK: char = '\0';

pub fn add_to(environment: &mut Environment<'static>) {
    environment.add_filter("_uncopying", uncopying);
    environment.add_filter("_ordinary", ordinary);
    environment.add_filter("_list", list);
    environment.add_filter("_extend", extend);
    environment.add_filter("_format", |state: &mut State, text: &Jinja, values: Rest<Jinja>| {
        format(text, &values, |values| {
            apply(state, text, "format", Rest(values.iter().cloned().map(Into::into).collect()))
        })
    });
    environment.add_filter("_fill", |state: &mut State, text: &Jinja, values: Rest<Jinja>| {
        format(text, &values, |values| text.call_method(state, "format", values))
    });
    environment.add_filter("_unpacked", unpacked);
    environment.add_function("_dict", dict);
}

/// Builds a text that shares its long parts.
#[derive(Default)]
pub struct Joiner {
    done: Text,
    rest: String,
}

impl Joiner {
    pub fn len(&self) -> usize {
        self.done.len() + self.rest.len()
    }

    pub fn push_str(&mut self, text: &str) {
        self.rest.push_str(text);
    }

    pub fn push_long(&mut self, text: &Text) {
        self.done = std::mem::take(self).finish().followed_by(text);
    }

    pub fn push(&mut self, value: &Jinja) -> Result<(), Error> {
        match long_text(value) {
            Some(text) => self.push_long(text),
            None => self.push_str(&to_text(value)?),
        }
        if self.len() > OUTPUT_BYTES { Err(too_long()) } else { Ok(()) }
    }

    pub fn finish(self) -> Text {
        self.done.followed_by(&self.rest.into())
    }

    /// A [`LongText`] only if it was given one.
    pub fn into_jinja(self) -> Jinja {
        match self.done.is_empty() {
            true => self.rest.into(),
            false => Jinja::from_object(LongText(self.finish())),
        }
    }
}

/// The value as all of minijinja knows it.
pub fn ordinary(value: &Jinja) -> Jinja {
    long_text(value).map_or_else(|| value.clone(), |text| text.to_shared().into())
}

/// `| list`
fn list(state: &mut State, value: &Jinja) -> Result<Jinja, Error> {
    match shared(value) {
        Some(Value::List(_)) => Ok(value.clone()),
        _ => apply(state, value, "list", Rest(Vec::new())),
    }
}

/// `| chain(more)`
fn extend(state: &mut State, first: &Jinja, more: &Jinja) -> Result<Jinja, Error> {
    if let Some(Value::List(items)) = shared(&listed(first))
        && more.kind() == ValueKind::Seq
        && let Ok(Value::List(more)) = from_jinja(more)
    {
        return Ok(to_jinja(&Value::List(items.followed_by(&more))));
    }
    apply(state, first, "chain", Rest(vec![ValueOrKwargs::from(more.clone())]))
}

/// What `**` takes.
fn unpacked(value: &Jinja) -> Result<Jinja, Error> {
    match value.kind() {
        ValueKind::Map => Ok(value.clone()),
        other => Err(invalid(format!("`**` takes a map, not a value of the kind `{other}`"))),
    }
}

/// `dict(first, **more, ...)`, with each argument that has a name as a map of one entry.
fn dict(first: Option<Jinja>, more: Rest<Jinja>) -> Result<Jinja, Error> {
    let parts = || first.iter().chain(more.iter());
    let is_long = |part| matches!(shared(part), Some(Value::Map(map)) if map.len() >= Map::SHORT);
    let ours = |part| if let Ok(Value::Map(map)) = from_jinja(part) { Some(map) } else { None };
    let joined = |earlier: Shared<Map>, later: Shared<Map>| match earlier.len() >= later.len() {
        true => earlier.with(later.whole()),
        false => later.preceded_by(earlier.whole()),
    };
    if parts().any(is_long)
        && let Some(maps) = parts().map(ours).collect::<Option<Vec<_>>>()
        && let Some(map) = maps.into_iter().reduce(joined)
    {
        return Ok(to_jinja(&Value::Map(map)));
    }
    let no_names = Kwargs::from_iter(None::<(&str, Jinja)>);
    let first = minijinja::functions::dict(first.as_ref().map(ordinary), no_names)?;
    let maps = std::iter::once(&first).chain(more.iter());
    Ok(Jinja::from_pairs(maps.filter_map(|map| map.as_object()?.try_iter_pairs()).flatten()))
}

/// The pattern must write each text as it is.
fn format(
    pattern: &Jinja,
    values: &[Jinja],
    mut format: impl FnMut(&[Jinja]) -> Result<Jinja, Error>,
) -> Result<Jinja, Error> {
    let mut long = values.iter().filter(|value| long_text(value).is_some());
    let has_mark =
        |value: &Jinja| long_text(value).is_none() && value.to_string().contains(LONG_MARK);
    if let (Some(long), None) = (long.next(), long.next())
        && !values.iter().chain([pattern]).any(has_mark)
    {
        let mark = |value: &Jinja| long_text(value).map_or(value.clone(), |_| LONG_MARK.into());
        if let Ok(marked) = format(&values.iter().map(mark).collect::<Vec<_>>()) {
            let mut joiner = Joiner::default();
            for (position, part) in marked.as_str().unwrap_or_default().split(LONG_MARK).enumerate()
            {
                if position > 0 {
                    joiner.push(long)?;
                }
                joiner.push_str(part);
            }
            return Ok(joiner.into_jinja());
        }
    }
    format(&values.iter().map(ordinary).collect::<Vec<_>>())
}
