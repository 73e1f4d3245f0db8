//! Renders a task for whoever runs it, and runs the kinds that need nobody.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::command::Need;
use super::conversation::Part;
use super::current_task::CurrentTask;
use super::evaluate::{Evaluator, Halt};
use super::refusal::absence_in;
use super::views::reference_prefix;
use crate::code::Code;
use crate::error::TaskError;
use crate::file;
use crate::ids::{Seq, TaskId};
use crate::playbook::{LoopSource, Script, mentions_context};
use crate::scripts::file_of;
use crate::task::{Credential, Task};
use crate::template::Templated;
use crate::tools::{Runner, ToolKind};
use crate::value::{Json, Map, Name, Value};

/// A larger field is left out of the journal's copy of a task's input.
const SHOWN_FIELD_BYTES: usize = 2048;
/// A larger list or map would take much more as [`Json`].
const BULK_BYTES: usize = 16 * 1024;

impl Evaluator<'_> {
    /// Puts the step's and the task's `input` in scope, and returns both.
    pub(super) fn add_task_inputs(&mut self, current: CurrentTask) -> Result<Map, Halt> {
        match current.step.repeat.as_ref().map(|repeat| &repeat.source) {
            Some(LoopSource::Cursor { max_rows, .. }) if current.item.is_none() => {
                let max_rows = self.number("max_rows", max_rows, 1.0)? as u64;
                Arc::make_mut(&mut self.names.inputs)
                    .insert("__frame_max_rows".into(), max_rows.into());
            }
            _ => self.add_inputs(&current.step.input)?,
        }
        current.task.input.iter().try_for_each(|layer| self.add_inputs(layer))?;
        match current
            .task
            .expects
            .iter()
            .find(|key| self.names.inputs.get(key).is_none_or(Value::is_null))
        {
            Some(key) => {
                let message = format!("the input lacks `{key}`, which `assert.expects` demands");
                Err(TaskError::new(Code::InvalidSetting, message)
                    .with_path(format!("input.{key}"))
                    .into())
            }
            None => Ok(Map::clone(&self.names.inputs)),
        }
    }

    /// The task, and the copy of it that people may read.
    pub(super) fn render_task(
        &mut self,
        current: CurrentTask,
        started: Seq,
    ) -> Result<(Box<Task>, Value), Halt> {
        let definition = current.task;
        // Every turn repeats the prompt, and providers sign and cache what they have seen.
        let began = current.pipeline.conversation.as_ref().and_then(|it| it.began);
        let now = self.names.now;
        self.names.now = began.filter(|_| matches!(current.part, Some(Part::Turn))).unwrap_or(now);
        let mut input = self.add_task_inputs(current)?;
        let spec = definition.kind.spec();
        self.notes.files = spec.starts_process.then(Vec::new);
        let mut config =
            self.render_each(&definition.config, |field| absence_in(definition.kind, field))?;
        self.names.now = now;
        if let Some(Part::Listing(_) | Part::Call(_)) = current.part {
            input.clear();
        }
        if let Some(script) = &definition.script {
            let code = self.load_script(current, script)?;
            config.insert(
                script.field.clone(),
                self.render_with(absence_in(definition.kind, &script.field), &code)?,
            );
        }
        let mut credentials = BTreeMap::new();
        for (alias, auth) in self.render_fields(&definition.auth)? {
            credentials.extend(
                self.credential(&alias, &auth)?.map(|credential| (alias.to_string(), credential)),
            );
        }
        self.add_conversation(current, &mut config)?;
        let timeout = definition
            .timeout
            .as_ref()
            .map(|timeout| self.number("timeout", timeout, 0.001))
            .transpose()?;
        let pool = definition.pool.as_ref().map(|pool| self.render(pool)).transpose()?;
        let code = config
            .get("code")
            .and_then(Value::as_str)
            .filter(|_| definition.kind.spec().runs_python());
        let context = code.is_some_and(mentions_context).then(|| self.names.all());
        let bindings = std::mem::take(&mut self.notes.bindings);

        let mut files = self.notes.files.take().unwrap_or_default();
        if spec.runner == Runner::Worker {
            let given = config.values().chain(input.values().filter(|_| spec.runs_python()));
            given.chain(&bindings).for_each(|value| file::collect(value, &mut files));
        }

        let mut secrets = Vec::new();
        for value in config
            .values()
            .chain(input.values())
            .chain(&bindings)
            .chain(context.iter().flat_map(Map::values))
        {
            self.secrets.collect_from(value, &mut secrets);
        }
        secrets.extend(credentials.values().flat_map(Credential::secrets));
        secrets.sort_unstable();
        secrets.dedup();

        let python =
            self.names.playbook.python.as_ref().filter(|_| definition.kind.spec().runs_python());
        let bulk =
            config.iter().filter(|(key, value)| is_bulk(definition.kind, key, value, &config));
        let bulk: Map = bulk.map(|(key, value)| (key.clone(), value.clone())).collect();
        let task = Box::new(Task {
            id: TaskId { execution: self.names.id, started },
            kind: definition.kind,
            config: (config.iter().filter(|(key, _)| !bulk.contains_key(key)))
                .map(|(key, value)| (key.to_string(), value.to_json()))
                .collect(),
            bulk,
            input: input.clone(),
            bindings: bindings.clone(),
            context,
            credentials,
            files,
            file_access: None,
            secrets,
            timeout_ms: timeout.map(|seconds| (seconds * 1000.0) as u64),
            idempotency_key: self.names.idempotency_key().unwrap_or_default(),
            at_most_once: definition.at_most_once,
            python: python.cloned().map(Box::new),
            pool: pool.filter(|pool| !pool.is_null()).map(|pool| pool.to_string()),
            directory: self.names.environment.directory.clone(),
            trace: None,
        });

        // Code that holds no template can be read in the playbook.
        let is_constant = |key: &str| {
            definition
                .config
                .iter()
                .any(|(name, field)| &**name == key && matches!(field, Templated::Constant(_)))
        };
        config.retain(|key, _| &**key != "code" || !is_constant(key));
        config.extend((!input.is_empty()).then(|| ("input".into(), shown(input))));
        config.extend((!bindings.is_empty()).then(|| ("values".into(), bindings.into())));
        Ok((task, shown(config)))
    }

    /// The pinned text, else what the file or the server holds now.
    fn load_script(&mut self, current: CurrentTask, script: &Script) -> Result<Templated, Halt> {
        let mut source = self.render(&script.source)?.to_json();
        let uri = source["uri"].as_str().filter(|_| script.file.is_some());
        let pinned = uri.and_then(|uri| self.names.playbook.scripts.get(file_of(uri)));
        let compile = |text: &str| {
            Templated::compile(text, script.syntax).map_err(|error| {
                Halt::new(Code::TemplateSyntax, format!("in the task's script: {error}"))
            })
        };
        if let Some(file) = pinned {
            let mut code = compile(file.text())?;
            if let Templated::Template(template) = &mut code {
                template.set_script(file.clone());
            }
            return Ok(code);
        }
        if let Json::Object(source) = &mut source {
            source.insert("step".into(), (*current.step.name).into());
            source.insert("task".into(), (*current.task.name).into());
        }
        compile(&self.need(Need::Script(source))?.to_string())
    }

    pub(super) fn run_inline(&mut self, current: CurrentTask) -> Result<Value, Halt> {
        let input = self.add_task_inputs(current)?;
        let mut config = self.render_fields(&current.task.config)?;
        if current.task.kind == ToolKind::Artifact {
            return self.artifact(
                config.get("result_ref").or(input.get("result_ref")).unwrap_or(&Value::Null),
            );
        }
        static OK: std::sync::LazyLock<Value> =
            std::sync::LazyLock::new(|| Value::map([("status", "ok".into())]));
        Ok(match (config.swap_remove("result"), config.swap_remove("message")) {
            (Some(result), _) => result,
            (None, Some(message)) => Value::map([("status", "ok".into()), ("message", message)]),
            (None, None) => OK.clone(),
        })
    }

    fn artifact(&self, reference: &Value) -> Result<Value, Halt> {
        let step = reference
            .as_str()
            .and_then(|reference| reference.strip_prefix(&reference_prefix(self.names.id)));
        let produced = step.and_then(|step| {
            self.names.state.results.get(self.names.playbook.step_by_name.get(step)?)
        });
        produced.map(|produced| produced.result.clone()).ok_or_else(|| {
            Halt::new(
                Code::InvalidSetting,
                "`result_ref` must be the `_ref` of a step that has run in this execution",
            )
        })
    }
}

/// See [`Task::bulk`].
fn is_bulk(kind: ToolKind, field: &str, value: &Value, config: &Map) -> bool {
    use ToolKind::{Agent, Duckdb, Http, Llm, Playbook, Postgres};
    let may_be = match (kind, field, value) {
        (Http, "body", Value::List(_) | Value::Map(_)) => sends_json(config),
        (Postgres | Duckdb, "params", Value::List(_))
        | (Playbook | Agent, "payload" | "invoke_kwargs", Value::Map(_))
        | (Llm, "turns", Value::List(_)) => true,
        _ => false,
    };
    may_be && value.outweighs(BULK_BYTES)
}

fn sends_json(request: &Map) -> bool {
    let names_another_type = |(name, value): (&Name, &Value)| {
        name.trim().eq_ignore_ascii_case("content-type") && !value.to_string().contains("json")
    };
    let headers = request.get("headers").filter(|headers| !headers.is_null());
    !request.contains_key("form")
        && !request.contains_key("multipart")
        && headers.is_none_or(|it| it.as_map().is_some_and(|it| !it.iter().any(names_another_type)))
}

fn shown(mut fields: Map) -> Value {
    for (key, value) in fields.iter_mut() {
        if &**key != "input" && value.outweighs(SHOWN_FIELD_BYTES) {
            *value = format!("({}, too large to show)", value.type_name()).into();
        }
    }
    fields.into()
}
