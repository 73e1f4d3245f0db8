//! A playbook as a whole, and its steps.

use super::bare_words::refuse_those_given_to_python;
use super::compiler::Compiler;
use super::grammar::{PLAYBOOK, STEP};
use super::names::Names;
use super::report::Report;
use super::routing::StepIndexes;
use super::schedule::{schedules, warn_of_unread_keys};
use super::shape::Record;
use super::tree::Node;
use super::workbook::Workbook;
use crate::code::Code;
use crate::inputs::Inputs;
use crate::playbook::{Playbook, Step, StepIndex, TaskDef, TimeLimit, VariableScope};
use crate::value::{Json, JsonMap};

/// What every resource has.
pub struct Identity {
    pub name: String,
    pub path: String,
    pub metadata: JsonMap,
}

impl Identity {
    pub fn read(root: &Record, report: &mut Report) -> Self {
        let record = report.nested(root, "metadata");
        let text = |key| record.text(key).map(ToString::to_string);
        let name = text("name").unwrap_or_default();
        let mut metadata = match root.get("metadata").map(Node::to_json) {
            Some(Json::Object(metadata)) => metadata,
            _ => JsonMap::new(),
        };
        // A quoted or misspelt "false" must not leave a playbook exposed.
        if let Some(exposed) = record.get("exposes_as_mcp").and_then(Node::flag) {
            metadata.insert("exposes_as_mcp".to_owned(), exposed.into());
        }
        report.refuse_near_misses(&record, "`metadata`", &["exposes_as_mcp"]);
        Self { path: text("path").unwrap_or_else(|| name.clone()), name, metadata }
    }
}

/// The result is whole only if the report has no error.
pub fn playbook(node: &Node, report: &mut Report) -> Playbook {
    let root = report.read(node, &PLAYBOOK);
    let Identity { name, path, metadata } = Identity::read(&root, report);
    let mut inputs = Inputs::read(&root, report);
    let schedules = schedules(&root, &mut inputs, report);
    let concurrency = report.whole_number(&root, "concurrency", u32::MAX);
    let (timeout, late_after) = deadlines(&root, report);
    let mut compiler = Compiler { report, names: Names::new(), hook_calls: Vec::new() };
    inputs.names().for_each(|name| compiler.names.declare_variable(name));

    let state = compiler.state(&root);
    let workload = compiler.fields(root.entries("workload"));
    let keychain =
        root.items("keychain").iter().filter_map(|entry| compiler.keychain_entry(entry)).collect();
    let labels = compiler.labels(root.entries("labels"));
    let (on_failure, resume) = compiler.root_on_failure(&root);
    let workbook = compiler.workbook(root.items("workbook"));

    let nodes = root.items("workflow");
    if let Some(workflow) = root.entry("workflow").filter(|_| nodes.is_empty()) {
        compiler.report.error(Code::MissingKey, workflow.span, "the workflow has no steps");
    }
    let step_by_name = index_steps(nodes, compiler.report);
    let steps: Vec<_> =
        nodes.iter().map(|step| compiler.step(step, &step_by_name, &workbook)).collect();

    workbook.excuse_uncalled_entries(compiler.report);
    state.as_ref().inspect(|state| compiler.refuse_step_called_state(state, &step_by_name));
    compiler.refuse_labels_that_read_steps(
        root.entries("labels"),
        &labels,
        &step_by_name,
        |name| inputs.names().any(|input| input == name),
    );

    let executor = compiler.report.nested(&root, "executor");
    let spec = compiler.report.nested(&executor, "spec");
    let mut named = |key| compiler.step_named(spec.get(key)?, &step_by_name);
    let entry = named("entry_step").or(step_by_name.get("start").copied()).unwrap_or(StepIndex(0));
    let final_step = named("final_step");
    // A broken arc would make its target look unreachable.
    let is_whole = !compiler.report.has_errors();
    inputs.allow(compiler.names.check(&inputs, compiler.report));
    inputs.reads = compiler.names.reads();
    inputs.reads.any_key |=
        steps.iter().flat_map(|step| &step.tasks).any(|task| task.may_read_anything());
    if is_whole {
        warn_of_unread_keys(&root, &inputs, compiler.report);
    }

    let hook_calls = compiler.hook_calls;
    refuse_those_given_to_python(&root, &steps, report);
    let python = super::python::setup(&root, &steps, report);
    let no_next_is_error = spec.is_on("no_next_is_error");
    let source = report.source_file();
    let playbook = Playbook {
        name,
        path,
        metadata,
        workload,
        inputs,
        keychain,
        labels,
        python,
        state,
        steps,
        step_by_name,
        entry,
        final_step,
        no_next_is_error,
        on_failure,
        resume,
        schedules,
        concurrency,
        timeout,
        late_after,
        hook_calls,
        tolerated: report.tolerated(&source),
        source,
        scripts: Default::default(),
    };
    if is_whole {
        warn_of_unreachable_steps(&playbook, nodes, report);
    }
    playbook
}

/// `timeout` and `late_after`.
fn deadlines(root: &Record, report: &mut Report) -> (Option<TimeLimit>, Option<TimeLimit>) {
    let limit = |key| Some(TimeLimit { ms: root.milliseconds(key)?, span: root.get(key)?.span });
    match (limit("timeout"), limit("late_after")) {
        (Some(timeout), Some(late_after)) if late_after.ms >= timeout.ms => {
            let message = "`late_after` has no effect, as the run has failed by then";
            report.warn(Code::NoEffect, late_after.span, message).hint("set it below `timeout`");
            (Some(timeout), None)
        }
        both => both,
    }
}

fn index_steps(nodes: &[Node], report: &mut Report) -> StepIndexes {
    let mut indexes = StepIndexes::default();
    for (position, node) in nodes.iter().enumerate() {
        let Some((name, span)) = node.get("step").and_then(|name| Some((name.text()?, name.span)))
        else {
            continue;
        };
        report.steps.push((node.span, name.clone()));
        if indexes.insert(name.clone(), StepIndex(position)).is_some() {
            report
                .error(Code::DuplicateName, span, format!("there is already a step `{name}`"))
                .hint("each step needs its own name");
        }
    }
    indexes
}

fn warn_of_unreachable_steps(playbook: &Playbook, nodes: &[Node], report: &mut Report) {
    let mut reached = vec![false; playbook.steps.len()];
    let mut pending: Vec<_> = playbook.final_step.into_iter().chain([playbook.entry]).collect();
    while let Some(index) = pending.pop() {
        if reached.get_mut(index.0).is_some_and(|reached| !std::mem::replace(reached, true)) {
            pending.extend(playbook[index].router.arcs.iter().flat_map(|arc| &arc.to));
        }
    }
    for ((step, node), _) in
        playbook.steps.iter().zip(nodes).zip(reached).filter(|(_, reached)| !reached)
    {
        report
            .warn(
                Code::NeverRuns,
                node.get("step").unwrap_or(node).span,
                format!("step `{}` can never run", step.name),
            )
            .hint("steps don't run in list order: name it in another step's `next`");
    }
}

impl Compiler<'_, '_> {
    fn step(&mut self, node: &Node, steps: &StepIndexes, workbook: &Workbook) -> Step {
        let record = self.report.read(node, &STEP);
        let name = record.text("step").cloned().unwrap_or_default();
        self.names.enter_step(&name);
        let mut tasks = self.pipeline(record.items("tool"), &name, Some(workbook));
        if let Some(pool) = self.setting(&record, "pool") {
            for task in &mut tasks {
                task.pool.get_or_insert_with(|| pool.clone());
            }
        }
        tasks.iter_mut().for_each(TaskDef::share_with_tools);
        Step {
            name,
            span: record.get("step").unwrap_or(node).span,
            description: record.text("desc").map(ToString::to_string),
            when: self.condition(&record),
            admit: self.admission(&record),
            input: self.input(&record),
            repeat: self.repeat(&record),
            set: self.assignments(&record, VariableScope::Ctx),
            router: self.router(&record, &tasks, steps),
            on_failure: self.on_failure(&record),
            tasks,
        }
    }
}
