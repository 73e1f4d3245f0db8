//! A step's `next`, in each of its forms.

use super::compiler::Compiler;
use super::grammar::{ARC, ARC_TARGET, ROUTER};
use super::shape::{Record, Type};
use super::tree::Node;
use crate::code::Code;
use crate::playbook::{RouteArc, Router, StepIndex, TaskDef, VariableScope};
use crate::template::Guard;
use crate::value::Name;

pub type StepIndexes = foldhash::HashMap<Name, StepIndex>;

impl Compiler<'_, '_> {
    pub fn router(&mut self, step: &Record, tasks: &[TaskDef], steps: &StepIndexes) -> Router {
        let Some(next) = step.get("next") else { return Router::default() };
        let mut router = Router::default();
        let nodes = if next.is_map() && next.entry("step").or(next.entry("then")).is_none() {
            let record = self.report.read(next, &ROUTER);
            let spec = self.report.nested(&record, "spec");
            router.inclusive = spec.is("mode", "inclusive");
            router.quiet = spec.is("on_no_match", "quiet");
            record.items("arcs")
        } else {
            router.inclusive =
                next.items().len() > 1 && next.items().iter().all(|item| item.text().is_some());
            next.one_or_many()
        };
        let mut shadowed = false;
        for node in nodes {
            let arc = self.arc(node, steps);
            if shadowed {
                self.report
                    .warn(
                        Code::NeverRuns,
                        node.span,
                        "this arc can never fire: an arc above it has no `when`",
                    )
                    .hint("put that one last, or take them all with `spec: {mode: inclusive}`");
            } else if node.get("when").and_then(Node::fixed_condition) == Some(false) {
                self.report.warn(
                    Code::NeverRuns,
                    node.span,
                    "this arc can never fire: its `when` is false",
                );
            }
            shadowed |= !router.inclusive && arc.when.is_none() && node.entry("cond").is_none();
            router.arcs.push(arc);
        }
        let is_own = |name: &Name| {
            step.text("step") == Some(name) || tasks.iter().any(|task| task.name == *name)
        };
        router.failure_aware =
            router.arcs.iter().flat_map(|arc| &arc.when).any(|when| looks_at_failure(when, is_own));
        router
    }

    fn arc(&mut self, node: &Node, steps: &StepIndexes) -> RouteArc {
        if !node.is_map() {
            return RouteArc {
                to: self.arc_target(node, steps).into_iter().collect(),
                when: None,
                set: Vec::new(),
            };
        }
        let record = self.report.read(node, &ARC);
        if record.mentions("step") == record.mentions("then") {
            self.report.error(Code::MissingKey, node.span, "an arc needs either `step` or `then`");
        }
        let mut arc = RouteArc {
            to: record
                .get("step")
                .and_then(|target| self.arc_target(target, steps))
                .into_iter()
                .collect(),
            when: self.condition(&record),
            set: self.assignments(&record, VariableScope::Ctx),
        };
        for item in record.items("then") {
            let target = if item.is_map() {
                let target = self.report.read(item, &ARC_TARGET);
                arc.set.extend(self.assignments(&target, VariableScope::Ctx));
                target.get("step")
            } else {
                Some(item)
            };
            arc.to.extend(target.and_then(|target| self.arc_target(target, steps)));
        }
        arc
    }

    fn arc_target(&mut self, node: &Node, steps: &StepIndexes) -> Option<StepIndex> {
        let ends_branch =
            node.text().is_some_and(|name| &**name == "end" && !steps.contains_key(name));
        if ends_branch { None } else { self.step_named(node, steps) }
    }

    pub fn step_named(&mut self, node: &Node, steps: &StepIndexes) -> Option<StepIndex> {
        let name = self.report.expect(node, Type::Word, "a step's name").then(|| node.text())??;
        let index = steps.get(name).copied();
        if index.is_none() {
            let suggestion = self.report.closest(name, steps.keys().map(|name| &**name));
            self.report
                .error(Code::UnknownTarget, node.span, format!("there is no step `{name}`"))
                .suggest(suggestion);
        }
        index
    }
}

/// Whether a guard reads how its own step ended. `is_own` knows the names of that step and its tasks.
fn looks_at_failure(guard: &Guard, is_own: impl Fn(&Name) -> bool) -> bool {
    let Some(template) = guard.template() else { return false };
    let reads_outcome = |path: &Vec<Name>| {
        let Some((root, fields)) = path.split_first() else { return false };
        let fields: Vec<&str> = fields.iter().map(|field| &**field).collect();
        let is_verdict = matches!(
            fields[..],
            ["status" | "status_code" | "error", ..]
                | ["http", "status", ..]
                | ["data", "status_code", ..]
        );
        &**root == "error"
            || is_verdict && (matches!(&**root, "output" | "outcome") || is_own(root))
    };
    template.source().contains("call.error") || template.reads().iter().any(reads_outcome)
}
