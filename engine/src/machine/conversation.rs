//! How far an `llm` task with `tools` has come.
//!
//! Each turn is a run of the task itself, and each call a run of its tool's task. All but the last settle
//! with [`Next::Converse`](super::Next), so crashes, retries, waits and resuming need nothing of their own.

use std::collections::BTreeMap;

use serde_json::json;

use super::state::{Attempt, PipelineRun, TaskPhase, tasks_of};
use crate::code::Code;
use crate::error::TaskError;
use crate::limits::TOOL_RESULT_BYTES;
use crate::masking::Secrets;
use crate::playbook::{Step, TaskDef};
use crate::time::Timestamp;
use crate::tool_loop::{Tool, ToolCall, ToolLoop, Turn};
use crate::tools::ToolKind;
use crate::value::{Json, JsonMap, List, Name, Value};
use crate::wording::keep_both_ends;

const IN_DOUBT: &str = "this very call was cut off before, and may have had its effect, so it is \
    not made again; say that someone must check it";

#[derive(Debug, Default, PartialEq)]
pub(super) struct Conversation {
    /// The tools of each MCP server that has been asked.
    pub listings: Vec<Value>,
    pub turns: Vec<Turn>,
    /// All but the last of those as values, which the task of each later turn shares.
    earlier: Option<List>,
    /// When the first turn began.
    pub began: Option<Timestamp>,
    /// Runs by task that the pipeline's `results` do not count. They outlast the conversation.
    pub runs: BTreeMap<Name, u32>,
    /// The tools and arguments of the calls that a crash cut off for good.
    in_doubt: Vec<(String, JsonMap)>,
}

/// What a tool loop is at.
#[derive(Clone, Copy)]
pub(super) enum Part<'a> {
    Listing(usize),
    Turn,
    Call(&'a Tool),
}

impl ToolLoop {
    fn part_named(&self, task: &Name) -> Part<'_> {
        let listing = self.listings.iter().position(|it| it.name == *task).map(Part::Listing);
        let call = self.tools.iter().find(|tool| tool.call.name == *task).map(Part::Call);
        listing.or(call).unwrap_or(Part::Turn)
    }
}

impl PipelineRun {
    /// `None` unless `written`, the task that it has reached, has tools.
    pub fn part<'a>(&self, written: &'a TaskDef) -> Option<Part<'a>> {
        let tool_loop = written.tool_loop.as_deref()?;
        if let TaskPhase::Finished(attempt) = &self.phase {
            return Some(tool_loop.part_named(&attempt.task));
        }
        let listed = self.conversation.as_ref().map_or(0, |it| it.listings.len());
        if listed < tool_loop.listings.len() {
            return Some(Part::Listing(listed));
        }
        let named = |call: &ToolCall| tool_loop.tools.iter().find(|it| *it.name == call.name);
        Some(self.open_call().and_then(named).map_or(Part::Turn, Part::Call))
    }

    /// The task that it has reached, or that task's tool.
    pub fn task_at_hand<'a>(&self, step: &'a Step, item: Option<u32>) -> Option<&'a TaskDef> {
        let written = tasks_of(step, item).get(self.task)?;
        match self.part(written) {
            None | Some(Part::Turn) => Some(written),
            Some(Part::Listing(position)) => written.tool_loop.as_ref()?.listings.get(position),
            Some(Part::Call(tool)) => Some(&tool.call),
        }
    }

    pub fn turns(&self) -> &[Turn] {
        self.conversation.as_ref().map_or(&[], |conversation| &conversation.turns)
    }

    pub fn open_call(&self) -> Option<&ToolCall> {
        self.turns().last()?.tool_calls.iter().find(|call| call.is_open())
    }

    /// How often this task has been settled.
    pub fn runs_of(&self, task: &Name) -> u32 {
        let conversed = self.conversation.as_ref().and_then(|it| it.runs.get(task));
        self.results.get(task).map_or(0, |(_, runs)| *runs) + conversed.unwrap_or(&0)
    }
}

impl Conversation {
    pub fn add(
        &mut self,
        tool_loop: &ToolLoop,
        attempt: &Attempt,
        at: Timestamp,
        secrets: &Secrets,
    ) -> Option<()> {
        self.count(&attempt.task);
        match tool_loop.part_named(&attempt.task) {
            Part::Listing(_) => self.listings.push(listed_tools(&attempt.result).clone()),
            Part::Turn => {
                let mut turn = Turn::unfinished(&attempt.result)?;
                // A resume may run a playbook that no longer has the tool.
                let names = tool_loop.tools.iter().map(|tool| &*tool.name);
                turn.tool_calls.iter_mut().for_each(|call| call.hold_to(names.clone()));
                self.began
                    .get_or_insert(Timestamp(at.0.saturating_sub_unsigned(attempt.duration_ms)));
                self.earlier = Some(self.transcript());
                self.turns.push(turn);
            }
            Part::Call(_) => {
                let call = self.turns.last_mut()?.tool_calls.iter_mut().find(|it| it.is_open())?;
                let text = keep_both_ends(&in_words(attempt, secrets), TOOL_RESULT_BYTES);
                *if attempt.error.is_some() { &mut call.error } else { &mut call.result } =
                    Some(text);
                if attempt.error.as_deref().is_some_and(was_cut_off) {
                    self.in_doubt.push((call.name.clone(), call.arguments.clone()));
                }
            }
        }
        self.refuse_calls_in_doubt();
        Some(())
    }

    pub fn transcript(&self) -> List {
        let last =
            List::from(Vec::from_iter(self.turns.last().map(|turn| Value::from(json!(turn)))));
        self.earlier.as_ref().map_or_else(|| last.clone(), |earlier| earlier.followed_by(&last))
    }

    /// Models try a failed call again, which would undo `at_most_once`.
    fn refuse_calls_in_doubt(&mut self) {
        let calls = self.turns.last_mut().into_iter().flat_map(|turn| &mut turn.tool_calls);
        for call in calls.filter(|call| call.is_open()) {
            if self.in_doubt.iter().any(|it| (&it.0, &it.1) == (&call.name, &call.arguments)) {
                call.error = Some(IN_DOUBT.to_owned());
            }
        }
    }

    pub fn count(&mut self, task: &Name) {
        *self.runs.entry(task.clone()).or_default() += 1;
    }

    pub fn end(&mut self) {
        *self = Self { runs: std::mem::take(&mut self.runs), ..Self::default() };
    }
}

fn was_cut_off(error: &TaskError) -> bool {
    error.is(Code::WorkerLost)
        || error.failed_in.as_ref().is_some_and(|child| child.code == Some(Code::WorkerLost))
}

pub(super) fn listed_tools(result: &Value) -> &Value {
    result.get("result").and_then(|reply| reply.get("tools")).unwrap_or(&Value::Null)
}

/// What the model reads of a call's outcome. It is masked before it is cut, so no part of a secret is left.
fn in_words(Attempt { tool, result, error, .. }: &Attempt, secrets: &Secrets) -> String {
    let is_said = |value: &&Value| value.as_str().is_some_and(|text| !text.trim().is_empty());
    let (text, data) = match tool {
        ToolKind::Mcp => {
            let data = result.get("result").and_then(|reply| reply.get("structuredContent"));
            (result.get("text").filter(is_said), data.unwrap_or(&Value::Null))
        }
        _ => (Some(result).filter(is_said), result),
    };
    match (text, error) {
        (Some(text), _) => secrets.mask(&text.to_string()).into_owned(),
        (None, Some(error)) => secrets.mask(&error.message).into_owned(),
        (None, None) => without_copy_of_body(secrets.mask_value(data).to_json()).to_string(),
    }
}

/// An `http` result has its body twice, and every later turn would pay for both.
fn without_copy_of_body(mut result: Json) -> Json {
    if let Json::Object(fields) = &mut result
        && fields.contains_key("status_code")
        && fields.get("body") == fields.get("data")
    {
        fields.shift_remove("body");
    }
    result
}
