//! An `llm` task with `tools`: what the playbook says of it, and what the engine and a worker tell each other.

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::code::Code;
use crate::credential_types::has_secret_word;
use crate::playbook::{Playbook, Step, TaskDef};
use crate::template::Templated;
use crate::value::{Json, JsonMap, Name, Value, from_json};
use crate::wording::unknown_name;

/// The field of a call that holds what the model asked for. No author can write it on a `playbook` task.
pub const ARGUMENTS: &str = "arguments";

#[derive(Debug, Clone, Default)]
pub struct ToolLoop {
    pub max_turns: Option<Templated>,
    pub tools: Vec<Tool>,
    /// A `tools/list` task for each entry that names an MCP server.
    pub listings: Vec<TaskDef>,
}

#[derive(Debug, Clone)]
pub struct Tool {
    /// What the model calls it.
    pub name: Name,
    pub description: Option<String>,
    pub source: ToolSource,
    /// The arguments that the author gives. The model neither sees nor changes them.
    pub fixed: Vec<Name>,
    pub call: TaskDef,
}

#[derive(Debug, Clone)]
pub enum ToolSource {
    Playbook {
        path: Name,
        version: Option<u32>,
    },
    /// `listing` is a position in [`ToolLoop::listings`], and `server` a catalog path.
    Mcp {
        name: Name,
        listing: usize,
        server: Option<Name>,
    },
}

impl ToolLoop {
    /// The tasks that it runs between turns.
    pub fn tasks(&self) -> impl Iterator<Item = &TaskDef> {
        self.listings.iter().chain(self.tools.iter().map(|tool| &tool.call))
    }

    /// The server's own names for the tools that this listing must hold.
    pub fn wanted_from(&self, position: usize) -> impl Iterator<Item = (&Name, &Tool)> {
        self.tools.iter().filter_map(move |tool| match &tool.source {
            ToolSource::Mcp { name, listing, .. } if *listing == position => Some((name, tool)),
            _ => None,
        })
    }
}

impl Step {
    pub fn tool_loops(&self) -> impl Iterator<Item = &ToolLoop> {
        self.tasks.iter().filter_map(|task| task.tool_loop.as_deref())
    }
}

impl Playbook {
    pub fn tool_loops(&self) -> impl Iterator<Item = &ToolLoop> {
        self.steps.iter().flat_map(Step::tool_loops)
    }

    /// Leaves out of its input schema the defaults that may be secrets.
    pub fn as_tool(&self, mut schema: JsonMap) -> Json {
        let properties = schema.get_mut("properties").and_then(Json::as_object_mut);
        for (name, property) in properties.into_iter().flatten() {
            if let Json::Object(property) = property
                && (has_secret_word(name) || !self.keychain.is_empty())
            {
                property.shift_remove("default");
            }
        }
        json!({"description": self.metadata.get("description"), "inputSchema": schema})
    }
}

/// What a turn's task is given besides the author's fields.
#[derive(Default, Serialize, Deserialize)]
pub struct Transcript {
    pub tools: Vec<Offer>,
    pub turns: Vec<Turn>,
}

/// A tool as the model sees it.
#[derive(Serialize, Deserialize)]
pub struct Offer {
    pub name: String,
    pub description: String,
    pub input_schema: Json,
}

/// One reply of the model. It is the answer if it has neither calls nor a correction.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Turn {
    pub text: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tool_calls: Vec<ToolCall>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub correction: Option<Correction>,
    pub provider: String,
    /// What that provider wants back unchanged, such as signed thinking.
    #[serde(skip_serializing_if = "Json::is_null")]
    pub echo: Json,
    pub usage: Usage,
    pub duration_ms: u64,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    pub arguments: JsonMap,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<String>,
    /// Why it was refused, or how it failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

/// What the model is told after a reply that is neither a call nor an answer.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Correction {
    pub code: Code,
    pub text: String,
}

/// Summed over requests, since each is paid for.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    input_tokens: u64,
    output_tokens: u64,
}

impl Usage {
    pub fn add(&mut self, input_tokens: Option<u64>, output_tokens: Option<u64>) {
        self.input_tokens = self.input_tokens.saturating_add(input_tokens.unwrap_or(0));
        self.output_tokens = self.output_tokens.saturating_add(output_tokens.unwrap_or(0));
    }
}

impl Turn {
    /// `None` if this result of an `llm` task is its answer.
    pub fn unfinished(result: &Value) -> Option<Self> {
        from_json::<Self>(result).ok().filter(|turn| !turn.is_answer())
    }

    pub fn is_answer(&self) -> bool {
        self.tool_calls.is_empty() && self.correction.is_none()
    }
}

impl ToolCall {
    pub fn is_open(&self) -> bool {
        self.result.is_none() && self.error.is_none()
    }

    /// Refuses it unless it names one of these tools.
    pub fn hold_to<'a>(&mut self, tools: impl Iterator<Item = &'a str> + Clone) {
        if self.error.is_none() && tools.clone().all(|name| name != self.name) {
            self.error = Some(unknown_name("tool", &self.name, tools));
        }
    }
}

/// The fields that a loop's result has for all its turns together.
pub fn totals(turns: &[Turn]) -> JsonMap {
    let mut usage = Usage::default();
    turns
        .iter()
        .for_each(|it| usage.add(Some(it.usage.input_tokens), Some(it.usage.output_tokens)));
    let answered = turns.iter().flat_map(|turn| &turn.tool_calls).filter(|call| !call.is_open());
    let calls: Json = answered
        .map(|call| json!({"name": call.name, "arguments": call.arguments, "error": call.error}))
        .collect();
    let duration_ms = turns.iter().fold(0_u64, |sum, turn| sum.saturating_add(turn.duration_ms));
    let fields = [
        ("usage", json!(usage)),
        ("duration_ms", duration_ms.into()),
        ("turns", turns.len().into()),
        ("calls", calls),
    ];
    fields.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
}

/// A name that every provider takes for a tool.
pub fn tool_name(text: &str) -> String {
    let allowed = |c: char| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' };
    let name: String = text.chars().map(allowed).take(crate::limits::TOOL_NAME_CHARS).collect();
    if name.is_empty() { "_".to_owned() } else { name }
}
