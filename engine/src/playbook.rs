//! A compiled playbook: one spelling for everything, names resolved, templates parsed.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::inputs::Inputs;
use crate::keys::FieldRole;
use crate::location::{Location, SourceFile, Span};
use crate::recovery::ResumePolicy;
use crate::task::PythonSetup;
use crate::template::{Fields, Guard, Syntax, Template, Templated};
use crate::timetable::Schedule;
use crate::tool_loop::ToolLoop;
use crate::tools::ToolKind;
use crate::value::{Json, JsonMap, Name};
use crate::warning::Warning;

/// Where the shipped playbooks that diagnose and investigate are.
pub const TROUBLESHOOT_FOLDER: &str = "automation/agents/troubleshoot/";
pub const TROUBLESHOOT_PATH: &str = "automation/agents/troubleshoot/diagnose_execution";
pub const REPAIR_PATH: &str = "automation/agents/troubleshoot/repair_execution";

/// An execution's labels by name: rendered, masked and cut.
pub type Labels = BTreeMap<String, String>;

/// A position in [`Playbook::steps`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StepIndex(pub usize);

#[derive(Debug)]
pub struct Playbook {
    pub name: String,
    /// The catalog key.
    pub path: String,
    /// All of `metadata`, as written.
    pub metadata: JsonMap,
    /// Defaults, in the order in which they are rendered.
    pub workload: Fields,
    /// What a caller's payload may hold.
    pub inputs: Inputs,
    pub keychain: Vec<KeychainEntry>,
    pub labels: Fields,
    pub python: Option<PythonSetup>,
    pub state: Option<StateDef>,
    pub steps: Vec<Step>,
    pub step_by_name: foldhash::HashMap<Name, StepIndex>,
    pub entry: StepIndex,
    pub final_step: Option<StepIndex>,
    pub no_next_is_error: bool,
    pub on_failure: Option<OnFailure>,
    /// `on_failure.resume`.
    pub resume: Option<ResumePolicy>,
    pub schedules: Vec<Schedule>,
    /// The most executions of its path that run at once.
    pub concurrency: Option<u32>,
    /// When an execution fails, and when it counts as late.
    pub timeout: Option<TimeLimit>,
    pub late_after: Option<TimeLimit>,
    pub hook_calls: Vec<HookCall>,
    /// What this release would refuse, in text that an earlier one accepted.
    pub tolerated: Vec<Warning>,
    pub source: SourceFile,
    /// The script files that are pinned with this version, by their `uri`.
    pub scripts: BTreeMap<String, Arc<SourceFile>>,
}

/// The root's `state`.
#[derive(Debug)]
pub struct StateDef {
    pub first_values: Fields,
    pub span: Span,
}

impl Playbook {
    /// The first of these pieces that the template holds, else its start. `None` in a script that is not pinned.
    pub fn locate<'p>(
        &self,
        template: &Template,
        pieces: impl IntoIterator<Item = &'p str>,
    ) -> Option<Location> {
        let (scalar, text) = (template.span()?, template.source());
        let found =
            pieces.into_iter().find_map(|piece| text.find(piece).map(|at| at..at + piece.len()));
        let file = template.script().unwrap_or(&self.source);
        Some(file.locate(found.map_or(scalar, |range| scalar.narrowed(file.text(), text, range))))
    }
}

impl std::ops::Index<StepIndex> for Playbook {
    type Output = Step;

    fn index(&self, index: StepIndex) -> &Step {
        &self.steps[index.0]
    }
}

/// A length of time from an execution's start, and where it is written.
#[derive(Debug, Clone, Copy)]
pub struct TimeLimit {
    pub ms: u64,
    pub span: Span,
}

impl TimeLimit {
    pub fn seconds(self) -> f64 {
        self.ms as f64 / 1000.0
    }
}

#[derive(Debug)]
pub struct Step {
    pub name: Name,
    pub span: Span,
    pub description: Option<String>,
    /// When false, the step is skipped and its arcs are followed.
    pub when: Option<Guard>,
    /// The first rule that matches decides. A denied step ends its branch.
    pub admit: Vec<AdmitRule>,
    pub input: Fields,
    /// Empty for a step with no tool. Workbook calls are already replaced by their tasks.
    pub tasks: Vec<TaskDef>,
    pub repeat: Option<Loop>,
    pub set: Vec<Assignment>,
    pub router: Router,
    pub on_failure: Option<OnFailure>,
}

#[derive(Debug)]
pub struct AdmitRule {
    pub when: Option<Guard>,
    pub allow: bool,
}

#[derive(Debug, Clone)]
pub struct TaskDef {
    /// A lone unnamed task takes its step's name; others are `task_0`, `task_1`...
    pub name: Name,
    pub span: Span,
    pub kind: ToolKind,
    /// Rendered in order, each layer seeing the ones before: a workbook's caller, then its defaults.
    pub input: Vec<Fields>,
    /// The kind's own fields, under their current names.
    pub config: Fields,
    pub script: Option<Script>,
    pub tool_loop: Option<Box<ToolLoop>>,
    pub wait_fields: Option<crate::WaitFields>,
    /// Keyed as [`crate::Task::credentials`]. Each renders to the name of a keychain entry or
    /// stored credential, or to a map of inline credential data with its `type`.
    pub auth: Fields,
    pub set: Vec<Assignment>,
    pub rules: Vec<Rule>,
    pub retry: Option<RetryShorthand>,
    /// Seconds.
    pub timeout: Option<Templated>,
    pub on_failure: Option<OnFailure>,
    pub at_most_once: bool,
    /// The task's own, else its step's.
    pub pool: Option<Templated>,
    pub expects: Vec<Name>,
    pub returns: Vec<Name>,
    pub checks: Vec<Check>,
}

/// One condition of `assert.that`.
#[derive(Debug, Clone)]
pub struct Check {
    pub condition: Guard,
    pub span: Span,
}

impl TaskDef {
    /// A `noop` with no `result` does none.
    pub fn does_real_work(&self) -> bool {
        self.kind != ToolKind::Noop || self.config.iter().any(|(key, _)| &**key == "result")
    }

    pub fn fields_with(&self, role: FieldRole) -> impl Iterator<Item = &Templated> {
        let fields =
            self.config.iter().filter(move |(name, _)| self.kind.spec().role_of(name) == role);
        fields.map(|(_, value)| value)
    }

    /// A script's text is known only when it runs, and Python's `context` holds every name.
    pub fn may_read_anything(&self) -> bool {
        self.script.is_some() || self.reads_context()
    }

    pub fn reads_context(&self) -> bool {
        let mut code = self.config.iter().filter(|(key, _)| &**key == "code");
        self.kind.spec().runs_python()
            && code.any(|(_, code)| match code {
                Templated::Template(template) => mentions_context(template.source()),
                Templated::Constant(text) => text.as_str().is_some_and(mentions_context),
                Templated::List(_) | Templated::Map(_) => false,
            })
    }

    /// As far as the playbook's text shows.
    pub fn stores_files(&self) -> bool {
        self.kind.stores_files(|name| match self.config.iter().find(|(key, _)| &**key == name)? {
            (_, Templated::Constant(value)) => Some(value.to_json()),
            _ => Some(JsonMap::new().into()),
        })
    }

    /// Whether running it again is known to change nothing.
    pub fn only_reads(&self) -> bool {
        let Some((field, safe)) = self.kind.spec().only_reads else { return false };
        let is_safe = |word: &str| safe.iter().any(|it| it.eq_ignore_ascii_case(word));
        !self.at_most_once
            && self.config.iter().filter(|(key, _)| &**key == field).all(|(_, value)| {
                matches!(value, Templated::Constant(word) if word.as_str().is_some_and(is_safe))
            })
    }
}

/// Code that is loaded when the task runs. Inline sources are compiled into `config` instead.
#[derive(Debug, Clone)]
pub struct Script {
    /// Renders to the `script` map as written: `{uri, source: {type, ...}}`.
    pub source: Templated,
    /// The `uri` of a file as written, which may hold templates.
    pub file: Option<String>,
    pub span: Span,
    /// The config field that the loaded text becomes.
    pub field: Name,
    pub syntax: Syntax,
}

#[derive(Debug, Clone)]
pub struct Rule {
    /// Absent on the catch-all.
    pub when: Option<Guard>,
    pub set: Vec<Assignment>,
    pub action: Action,
}

#[derive(Debug, Clone)]
pub enum Action {
    Continue,
    Retry(Retry),
    /// With this message.
    Fail(Option<Templated>),
    Break,
    /// To this position in the step's tasks.
    Jump(usize),
}

#[derive(Debug, Clone)]
pub struct Retry {
    /// In total, the first included.
    pub attempts: Templated,
    /// Seconds.
    pub delay: Templated,
    pub backoff: Backoff,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Backoff {
    Fixed,
    Linear,
    Exponential,
}

/// A task's `retry` key. With neither list, it retries every retryable error.
#[derive(Debug, Clone)]
pub struct RetryShorthand {
    pub retry: Retry,
    pub on_status: Vec<u16>,
    pub on_kind: Vec<crate::ErrorKind>,
}

#[derive(Debug, Clone)]
pub struct Assignment {
    pub scope: VariableScope,
    pub key: Name,
    pub value: Templated,
}

/// Where a `set` writes. `vars.` and arc `args` are `Ctx`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum VariableScope {
    Ctx,
    Step,
    Iter,
    /// A bare key on a task: a name for the rest of the pipeline.
    Pipeline,
    /// Saved for later runs when this one completes.
    State,
}

#[derive(Debug)]
pub struct Loop {
    pub source: LoopSource,
    pub iterator: Name,
    pub parallel: bool,
    /// `max_in_flight`, or a cursor's `row_concurrency`.
    pub max_in_flight: Option<Templated>,
}

#[derive(Debug)]
pub enum LoopSource {
    Items(Templated),
    Cursor {
        /// A `postgres` task whose SQL may read `__frame_max_rows`.
        claim: Box<TaskDef>,
        max_rows: Templated,
        /// `process: frame`: one run for each batch rather than each row.
        whole_frames: bool,
    },
}

#[derive(Debug, Default)]
pub struct Router {
    pub inclusive: bool,
    pub arcs: Vec<RouteArc>,
    /// Some guard looks at the failure, so the arcs are read after one.
    pub failure_aware: bool,
    /// `on_no_match: quiet`.
    pub quiet: bool,
}

#[derive(Debug)]
pub struct RouteArc {
    /// Empty for an undeclared `end`; several for `then: [...]`.
    pub to: Vec<StepIndex>,
    pub when: Option<Guard>,
    pub set: Vec<Assignment>,
}

#[derive(Debug, Clone)]
pub struct OnFailure {
    /// Absent where the hook gives only knobs, and the settings decide.
    pub troubleshoot: Option<Guard>,
    /// `troubleshoot_path`.
    pub path: Option<Templated>,
    /// The other keys: the troubleshoot playbook's payload.
    pub knobs: Fields,
}

#[derive(Debug)]
pub struct KeychainEntry {
    pub name: Name,
    pub source: KeychainSource,
}

#[derive(Debug)]
pub enum KeychainSource {
    /// `kind: credential`: renders to a stored credential's name.
    Stored(Templated),
    /// `static`, `bearer`, `openai` and so on. Renders to a map of fields; if those are all
    /// empty, the stored credential of the entry's name is used.
    Inline { kind: String, fields: Templated },
    /// Renders to `{endpoint, method?, headers?, data?, auth?}`.
    OAuth2(Templated),
}

/// The workload key that a path may stand for: `k` in `k`, `workload.k` and `ctx.k`.
pub(crate) fn input_key(path: &[Name]) -> Option<&Name> {
    path.iter().find(|name| !matches!(&***name, "workload" | "ctx"))
}

pub(crate) fn mentions_context(code: &str) -> bool {
    code.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| word == "context")
}

/// A hook's payload as it is written, for a playbook whose path is no template.
#[derive(Debug)]
pub struct HookCall {
    pub path: String,
    pub(crate) keys: Vec<HookKey>,
}

#[derive(Debug)]
pub(crate) struct HookKey {
    pub name: Name,
    pub span: Span,
    /// Absent if it holds a template.
    pub value: Option<Json>,
}
