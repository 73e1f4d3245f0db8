//! What passes between the engine and whoever runs a task.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::credential_types::CredentialType;
use crate::error::TaskError;
use crate::file::FileRef;
use crate::file_access::FileAccess;
use crate::ids::TaskId;
use crate::masking::secrets_of;
use crate::observed::Observed;
use crate::tools::ToolKind;
use crate::trace_context::TraceContext;
use crate::value::{Json, JsonMap, Map, Value};

/// One attempt, fully rendered. It holds secrets, so it has no `Debug` and is never stored.
#[derive(Clone, Serialize, Deserialize)]
pub struct Task {
    pub id: TaskId,
    pub kind: ToolKind,
    /// The kind's own fields, under their current names.
    pub config: JsonMap,
    /// Fields that hold much data, and are left out of `config`: a `body` to send as JSON, a statement's
    /// `params`, a child's `payload`, or a conversation's `turns`.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub bulk: Map,
    /// The step's and the task's `input`.
    pub input: Map,
    /// Values that rendered code refers to by position: `$STEPWELL_VALUE_0` in a shell,
    /// `_stepwell_values[0]` in Python.
    pub bindings: Vec<Value>,
    /// Every name in scope, for Python code that mentions `context`.
    pub context: Option<Map>,
    /// The task's `auth` under the key `auth`; a transfer's under `source` and `target`; others by alias.
    pub credentials: BTreeMap<String, Credential>,
    /// The files in its fields, input and code.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<FileRef>,
    /// Added by the server, if it [uses files](Self::uses_files).
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file_access: Option<Box<FileAccess>>,
    /// The secrets that this task was given, to be masked before any text is cut.
    pub secrets: Vec<String>,
    /// The author's limit.
    pub timeout_ms: Option<u64>,
    /// The same for every attempt at this task, across retries and crashes.
    pub idempotency_key: String,
    pub at_most_once: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub python: Option<Box<PythonSetup>>,
    pub pool: Option<String>,
    /// Where `run` was started.
    pub directory: Option<PathBuf>,
    /// Names this attempt's span, for what the task calls or starts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trace: Option<TraceContext>,
}

/// What a playbook asks for its Python tasks.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct PythonSetup {
    /// The hash of the playbook's text, which owns the locked versions and any reused process.
    pub playbook: String,
    pub packages: Vec<String>,
    pub reuse: bool,
}

impl Task {
    /// A task that has only its own fields.
    pub fn new(id: TaskId, kind: ToolKind, config: JsonMap) -> Self {
        Self {
            id,
            kind,
            config,
            bulk: Map::new(),
            input: Map::new(),
            bindings: Vec::new(),
            context: None,
            credentials: BTreeMap::new(),
            files: Vec::new(),
            file_access: None,
            secrets: Vec::new(),
            timeout_ms: None,
            idempotency_key: String::new(),
            at_most_once: false,
            python: None,
            pool: None,
            directory: None,
            trace: None,
        }
    }

    /// The values that it shares with its execution.
    pub fn data(&self) -> impl Iterator<Item = &Value> {
        let context = self.context.iter().flat_map(Map::values);
        self.input.values().chain(&self.bindings).chain(context).chain(self.bulk.values())
    }

    /// One that may be in [`Self::bulk`].
    pub fn field(&self, name: &str) -> Option<Value> {
        self.bulk.get(name).cloned().or_else(|| Some(self.config.get(name)?.clone().into()))
    }

    pub fn uses_files(&self) -> bool {
        !self.files.is_empty() || self.kind.stores_files(|name| self.config.get(name).cloned())
    }

    /// The author's limit, else that of its kind.
    pub fn timeout(&self) -> Option<Duration> {
        self.timeout_ms.map(Duration::from_millis).or(self.kind.spec().timeout)
    }
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Credential {
    pub name: String,
    /// Users may choose types of their own, so this is text.
    #[serde(rename = "type")]
    pub kind: String,
    pub data: JsonMap,
}

impl Credential {
    pub fn secrets(&self) -> Vec<String> {
        secrets_of(&self.kind, &Json::Object(self.data.clone()).into())
    }

    /// A field of that type, under any of its spellings.
    pub fn read(&self, kind: CredentialType, name: &str) -> Option<String> {
        let field = kind.field(name);
        debug_assert!(field.is_some(), "{kind:?} declares no `{name}`");
        self.field(field?.spellings)
    }

    /// The first of these fields that holds a number or non-empty text.
    pub fn field(&self, names: &[&str]) -> Option<String> {
        names.iter().find_map(|name| match self.data.get(*name)? {
            Json::String(text) if !text.is_empty() => Some(text.clone()),
            Json::Number(number) => Some(number.to_string()),
            _ => None,
        })
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Outcome {
    /// What the tool produced. A failed task keeps it where there is one, such as an HTTP reply.
    pub result: Value,
    pub error: Option<Box<TaskError>>,
    /// What the task printed.
    pub log: String,
    /// Secrets that came to light while it ran, such as an encoded header or a child's.
    pub secrets: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed: Option<Box<Observed>>,
}

impl From<Result<Json, Box<TaskError>>> for Outcome {
    fn from(result: Result<Json, Box<TaskError>>) -> Self {
        match result {
            Ok(result) => Self { result: result.into(), ..Self::default() },
            Err(error) => Self { error: Some(error), ..Self::default() },
        }
    }
}
