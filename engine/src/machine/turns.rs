//! The decisions of a tool loop: what a turn or a call is sent, and when the loop goes on or must stop.

use std::sync::Arc;

use serde_json::json;

use super::command::Need;
use super::conversation::{Part, listed_tools};
use super::current_task::CurrentTask;
use super::evaluate::{Evaluator, Halt};
use super::event::Event;
use crate::code::Code;
use crate::error::TaskError;
use crate::limits;
use crate::tool_loop::{ARGUMENTS, Offer, Tool, ToolSource, Turn, totals};
use crate::tools::ToolKind;
use crate::value::{Json, JsonMap, Map, Value};
use crate::wording::{alternatives, unknown_name};

/// With any of these, a schema's `properties` may not be all that it takes.
const OPENING_KEYWORDS: [&str; 6] =
    ["additionalProperties", "patternProperties", "allOf", "anyOf", "oneOf", "$ref"];

impl CurrentTask<'_> {
    /// Whether this outcome leads to another part of the loop. If not, it is the whole task's.
    pub fn converses(&self, result: &Value, failed: bool) -> bool {
        match self.part {
            None => false,
            Some(Part::Listing(_)) => !failed,
            Some(Part::Turn) => !failed && Turn::unfinished(result).is_some(),
            Some(Part::Call(_)) => true,
        }
    }

    /// The error for an MCP server's list that lacks a tool that the playbook names.
    pub fn unlisted_tool(&self, result: &Value) -> Option<Box<TaskError>> {
        let Some(Part::Listing(position)) = self.part else { return None };
        let listed = || listed_tools(result).children().filter_map(|it| it.get("name")?.as_str());
        let mut wanted = self.written.tool_loop.as_ref()?.wanted_from(position);
        let (name, _) = wanted.find(|(name, _)| listed().all(|it| it != &***name))?;
        Some(TaskError::new(Code::UnknownTool, unknown_name("MCP tool", name, listed())))
    }
}

impl Evaluator<'_> {
    /// The failure for a tool that the catalog lacks, found before any step runs. An MCP server is
    /// asked for its tools only when the task starts.
    pub(super) fn missing_tool(&self) -> Result<Option<Event>, Halt> {
        for step in &self.names.playbook.steps {
            for tool in step.tool_loops().flat_map(|tool_loop| &tool_loop.tools) {
                let found = match &tool.source {
                    ToolSource::Playbook { .. } => self.offer(tool, &[]).map(drop),
                    ToolSource::Mcp { server: Some(path), .. } => {
                        self.look_up(tool, Need::McpServer(path.to_string())).map(drop)
                    }
                    ToolSource::Mcp { server: None, .. } => continue,
                };
                match found {
                    Err(Halt::Error(error)) => return Ok(Some(self.halt(Some(&step.name), error))),
                    found => found?,
                }
            }
        }
        Ok(None)
    }

    /// The failure of a loop that has had all its turns. Calls whose results no turn would read are not made.
    pub(super) fn out_of_turns(&mut self, current: CurrentTask) -> Result<Option<Event>, Halt> {
        let (Some(tool_loop), Some(last)) =
            (&current.written.tool_loop, current.pipeline.turns().last())
        else {
            return Ok(None);
        };
        let (whole, turns) = (current.whole(), current.pipeline.turns());
        let most = match &tool_loop.max_turns {
            Some(most) => {
                self.add_task_inputs(whole)?;
                let most = self.number("max_turns", most, 1.0);
                Arc::make_mut(&mut self.names.inputs).clear();
                match most {
                    Err(Halt::Error(error)) => return Ok(Some(whole.broke(error))),
                    most => (most? as u32).min(limits::TURNS),
                }
            }
            None => limits::DEFAULT_TURNS,
        };
        if turns.len() < most as usize {
            return Ok(None);
        }
        let mut asked: Vec<_> = last.tool_calls.iter().map(|call| &*call.name).collect();
        asked.dedup();
        let state = match asked[..] {
            [] => "its last reply could not be used".to_owned(),
            _ => format!("it still asked for {}", alternatives(asked).replace("` or `", "` and `")),
        };
        let message = format!("the model had no answer at `max_turns` ({most}): {state}");
        let (result, error) = (Json::from(totals(turns)), TaskError::new(Code::MaxTurns, message));
        Ok(Some(whole.finished(result.into(), Some(error), String::new(), 0)))
    }

    /// Adds to a task's rendered fields what the conversation gives it. None of that is ever rendered.
    pub(super) fn add_conversation(
        &self,
        current: CurrentTask,
        config: &mut Map,
    ) -> Result<(), Halt> {
        let CurrentTask { written, pipeline, part, .. } = current;
        match (part, &written.tool_loop, pipeline.open_call()) {
            (Some(Part::Turn), Some(tool_loop), _) => {
                let listings = pipeline.conversation.as_ref().map_or(&[][..], |it| &it.listings);
                let offers = tool_loop.tools.iter().map(|tool| self.offer(tool, listings));
                config.insert("tools".into(), json!(offers.collect::<Result<Vec<_>, _>>()?).into());
                // A model that knew a secret could be talked into passing it to a tool.
                for field in ["system", "prompt", "messages", "tools"] {
                    if let Some(value) = config.get_mut(field) {
                        *value = self.secrets.mask_value(value);
                    }
                }
                let turns = pipeline.conversation.as_ref().map(|it| Value::List(it.transcript()));
                config.insert("turns".into(), turns.unwrap_or_else(|| Vec::new().into()));
            }
            (Some(Part::Call(tool)), _, Some(call)) => {
                let asked =
                    call.arguments.iter().map(|(key, it)| (key.as_str().into(), it.clone().into()));
                let mut arguments: Map = asked.collect();
                arguments.retain(|key, _| !tool.fixed.contains(key));
                if tool.call.kind == ToolKind::Mcp {
                    let fixed = config.get(ARGUMENTS).and_then(Value::as_map);
                    arguments.extend(fixed.cloned().unwrap_or_default());
                }
                config.insert(ARGUMENTS.into(), arguments.into());
            }
            _ => {}
        }
        Ok(())
    }

    fn offer(&self, tool: &Tool, listings: &[Value]) -> Result<Offer, Halt> {
        let described = match &tool.source {
            ToolSource::Playbook { path, version } => {
                let need = Need::Playbook { path: path.to_string(), version: *version };
                self.look_up(tool, need)?.to_json()
            }
            ToolSource::Mcp { name, listing, .. } => {
                let mut listed = listings.get(*listing).into_iter().flat_map(Value::children);
                let is_it = |it: &&Value| it.get("name").and_then(Value::as_str) == Some(name);
                listed.find(is_it).map(Value::to_json).unwrap_or_default()
            }
        };
        let schema = described["inputSchema"].as_object().cloned().unwrap_or_default();
        let input_schema = for_the_model(schema, tool).map_err(|reason| {
            self.blame_tool(tool, TaskError::new(Code::InvalidSetting, reason))
        })?;
        let description = tool.description.as_deref().or(described["description"].as_str());
        let description = description.unwrap_or(&tool.name).to_owned();
        Ok(Offer { name: tool.name.to_string(), description, input_schema })
    }

    fn look_up(&self, tool: &Tool, need: Need) -> Result<Value, Halt> {
        self.need(need).map_err(|halt| match halt {
            Halt::Error(error) if error.is(Code::InvalidSetting) => {
                self.blame_tool(tool, error.with_code(Code::UnknownTool))
            }
            other => other,
        })
    }

    fn blame_tool(&self, tool: &Tool, mut error: Box<TaskError>) -> Halt {
        error.message = format!("the tool `{}` cannot be offered: {}", tool.name, error.message);
        error.span = Some(self.names.playbook.source.locate(tool.call.span));
        Halt::Error(error)
    }
}

/// Without the arguments that the author fixed, and closed to invented ones unless it says otherwise.
fn for_the_model(mut schema: JsonMap, tool: &Tool) -> Result<Json, String> {
    let is_fixed = |name: &str| tool.fixed.iter().any(|fixed| &**fixed == name);
    let is_closed = schema.get("additionalProperties").is_some_and(|others| *others == false);
    if schema.contains_key("properties")
        && !OPENING_KEYWORDS.iter().any(|it| schema.contains_key(*it))
    {
        schema.insert("additionalProperties".to_owned(), false.into());
    }
    schema.insert("type".to_owned(), "object".into());
    if let Json::Object(properties) = schema.entry("properties").or_insert(json!({})) {
        let is_unknown = |name: &&str| is_closed && !properties.contains_key(*name);
        if let Some(name) = tool.fixed.iter().map(|name| &**name).find(is_unknown) {
            return Err(unknown_name("input", name, properties.keys().map(String::as_str)));
        }
        properties.retain(|name, _| !is_fixed(name));
    }
    if let Some(Json::Array(required)) = schema.get_mut("required") {
        required.retain(|name| !name.as_str().is_some_and(is_fixed));
    }
    Ok(schema.into())
}
