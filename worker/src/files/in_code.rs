//! Putting the paths of local copies where a task's code, fields and input have files.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use aho_corasick::{AhoCorasick, MatchKind};
use stepwell_engine::{FileRef, Task, Value};

use super::TaskFiles;
use crate::failure::{Result, config_error};

struct Paths {
    by_placeholder: HashMap<String, String>,
    placeholders: AhoCorasick,
}

pub async fn put_paths(files: &TaskFiles<'_>, task: &mut Task) -> Result<()> {
    if task.files.is_empty() {
        return Ok(());
    }
    let mut by_placeholder = HashMap::new();
    for file in &task.files {
        if let Entry::Vacant(place) = by_placeholder.entry(file.placeholder()) {
            place.insert(quotable(&files.path(file).await?)?);
        }
    }
    let placeholders =
        AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(by_placeholder.keys());
    let placeholders =
        placeholders.map_err(|error| config_error(format!("too many files: {error}")))?;
    let paths = Paths { by_placeholder, placeholders };
    task.config
        .values_mut()
        .for_each(|value| *value = paths.put_in(&value.take().into()).to_json());
    let values = task.input.values_mut().chain(task.bulk.values_mut()).chain(&mut task.bindings);
    values.for_each(|value| *value = paths.put_in(value));
    Ok(())
}

/// The code has been written already, so the path must need no escape in any quotes.
fn quotable(path: &std::path::Path) -> Result<String> {
    let is_inert = |c: char| c.is_alphanumeric() || "/._-+".contains(c);
    path.to_str().filter(|text| text.chars().all(is_inert)).map(Into::into).ok_or_else(|| {
        config_error(format!(
            "the path {} cannot stand in code; set TMPDIR to a path of letters, digits and `/._-`",
            path.display()
        ))
    })
}

impl Paths {
    fn put_in(&self, value: &Value) -> Value {
        if !self.occur_in(value) {
            return value.clone();
        }
        let file = FileRef::from_value(value);
        if let Some(path) = file.and_then(|file| self.by_placeholder.get(&file.placeholder())) {
            return path.as_str().into();
        }
        match value {
            Value::Text(text) => {
                let mut replaced = String::new();
                self.placeholders.replace_all_with(text, &mut replaced, |_, found, out| {
                    out.push_str(&self.by_placeholder[found]);
                    true
                });
                replaced.into()
            }
            Value::Map(fields) => {
                fields.with_values(fields.values().map(|it| self.put_in(it)).collect()).into()
            }
            list => list.children().map(|item| self.put_in(item)).collect::<Vec<_>>().into(),
        }
    }

    /// What has none stays shared.
    fn occur_in(&self, value: &Value) -> bool {
        match value.as_str() {
            Some(text) => self.placeholders.is_match(text),
            None => {
                FileRef::from_value(value).is_some()
                    || value.children().any(|child| self.occur_in(child))
            }
        }
    }
}
