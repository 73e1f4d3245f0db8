//! Files as values: a reference names a file's content, and holds no path.

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::value::{Json, JsonMap, Map, Pieces, Shared, Value};

/// The field in which a task that runs code names the files to keep.
pub const OUTPUTS: &str = "outputs";
/// Where its result then has them.
pub const FILES: &str = "files";
pub const UNKNOWN_TYPE: &str = "application/octet-stream";

const TYPE_KEY: &str = "$type";
const FIELD_COUNT: usize = 5;
/// Most file systems take 255.
const NAME_BYTES: usize = 200;
const CONTENT_TYPE_BYTES: usize = 200;

/// Whoever wrote it, its name is no path and its content type fits in a header.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FileRef {
    pub name: String,
    pub size: u64,
    pub content_type: String,
    /// In lower-case hex.
    pub sha256: String,
}

impl FileRef {
    /// `name` may be a path or a key, of which the last part is taken.
    pub fn new(name: &str, size: u64, content_type: &str, sha256: String) -> Self {
        let is_usable = content_type.contains('/')
            && content_type.len() <= CONTENT_TYPE_BYTES
            && content_type.bytes().all(|byte| (b' '..=b'~').contains(&byte));
        let content_type = if is_usable { content_type.trim() } else { UNKNOWN_TYPE }.to_owned();
        Self { name: base_name(name), size, content_type, sha256 }
    }

    pub fn from_json(json: &Json) -> Option<Self> {
        let fields = json.as_object().filter(|fields| fields.len() == FIELD_COUNT)?;
        let text = |key| fields.get(key)?.as_str();
        text(TYPE_KEY).filter(|kind| *kind == "file")?;
        let sha256 = text("sha256").filter(|text| is_sha256(text))?.to_owned();
        Some(Self::new(text("name")?, fields.get("size")?.as_u64()?, text("content_type")?, sha256))
    }

    pub fn from_value(value: &Value) -> Option<Self> {
        let Value::Map(map) = value else { return None };
        (map.len() == FIELD_COUNT && map.contains_key(TYPE_KEY)).then_some(())?;
        Self::from_json(&value.to_json())
    }

    pub fn to_json(&self) -> Json {
        let Self { name, size, content_type, sha256 } = self;
        json!({TYPE_KEY: "file", "name": name, "size": size, "content_type": content_type, "sha256": sha256})
    }

    /// Its name with nothing that a shell, a glob or any quotes would read.
    pub fn plain_name(&self) -> String {
        self.name.replace(|c: char| !c.is_alphanumeric() && !matches!(c, '.' | '-'), "_")
    }

    /// What rendered code holds until a worker puts the path of its copy there.
    pub fn placeholder(&self) -> String {
        format!("/stepwell-file/{}/{}", self.sha256, self.plain_name())
    }
}

pub fn is_sha256(text: &str) -> bool {
    text.len() == 64 && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

/// A long name loses its start, as its end says what it is.
fn base_name(path: &str) -> String {
    let last = path.rsplit(['/', '\\']).next().unwrap_or(path).replace(char::is_control, "");
    let name = last[last.ceil_char_boundary(last.len().saturating_sub(NAME_BYTES))..].trim();
    if name.trim_matches('.').is_empty() { "file" } else { name }.to_owned()
}

/// Adds the files in a value, at any depth.
pub fn collect(value: &Value, files: &mut Vec<FileRef>) {
    match value {
        Value::List(Shared::Pieces(pieces))
            if !may_hold_any(pieces, |items| any_in(items.iter())) => {}
        Value::Map(Shared::Pieces(pieces)) if !may_hold_any(pieces, |map| any_in(map.values())) => {
        }
        _ if let Some(file) = FileRef::from_value(value) => files.push(file),
        _ => value.unpacked().children().for_each(|child| collect(child, files)),
    }
}

/// The versions of a growing value share their pieces, so each is searched once.
fn may_hold_any<T>(pieces: &Pieces<T>, holds: impl Fn(&T) -> bool) -> bool {
    pieces.all.iter().any(|piece| *piece.may_hold_file.get_or_init(|| holds(&piece.content)))
}

fn any_in<'a>(values: impl Iterator<Item = &'a Value>) -> bool {
    let mut files = Vec::new();
    values.for_each(|value| collect(value, &mut files));
    !files.is_empty()
}

pub(crate) fn with_placeholders(value: &Value) -> Value {
    match (FileRef::from_value(value), value) {
        (Some(file), _) => file.placeholder().into(),
        (None, Value::List(items)) => {
            items.iter().map(with_placeholders).collect::<Vec<_>>().into()
        }
        (None, Value::Map(map)) => {
            let entries = map.iter().map(|(key, item)| (key.clone(), with_placeholders(item)));
            entries.collect::<Map>().into()
        }
        (None, other) => other.clone(),
    }
}

/// A task's result with its outputs. One that is no map moves to `data`. `None` if it has `files` of its own.
pub fn with_outputs(result: &Value, files: JsonMap) -> Option<Value> {
    let mut fields = match result {
        Value::Map(fields) => Map::clone(fields),
        Value::Null => Map::new(),
        other => Map::from_iter([("data".into(), other.clone())]),
    };
    fields.insert(FILES.into(), Json::Object(files).into()).is_none().then(|| fields.into())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            ..ProptestConfig::default()
        })]

        #[test]
        fn no_name_is_a_path_or_code(text in r#"(\.\.|/|\\|\r|\n|\x00|'|"|\$|\*| |é|a{90}|\.){0,12}"#) {
            let file = FileRef::new(&format!("{text}.csv"), 1, &text, "0".repeat(64));
            prop_assert!(file.plain_name().ends_with(".csv") && file.name.len() <= NAME_BYTES);
            prop_assert!(!file.content_type.contains(char::is_control));
            let bare = FileRef::new(&text, 1, "", "0".repeat(64));
            let is_inert = |c: char| c.is_alphanumeric() || "._-".contains(c);
            prop_assert!(bare.plain_name().chars().all(is_inert));
            prop_assert!(!["", ".", ".."].contains(&&*bare.plain_name()));
            prop_assert_eq!(FileRef::from_json(&bare.to_json()), Some(bare));
        }
    }

    #[test]
    fn a_path_is_no_content() {
        let mut forged = FileRef::new("a", 1, "", "0".repeat(64)).to_json();
        forged["sha256"] = format!("../{}", "0".repeat(61)).into();
        assert_eq!(FileRef::from_json(&forged), None);
    }
}
