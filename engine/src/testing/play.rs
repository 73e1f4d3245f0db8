//! Plays the scheduler, the workers and the clock for one case.

use std::collections::{BTreeMap, HashMap};

use serde_json::json;

use super::case::{Answer, Case, Mocked, Reply, Suite, Target};
use super::stand_ins;
use crate::code::Code;
use crate::limits::TEST_EVENTS;
use crate::machine::{Command, Entry, Environment, Event, Execution, Signal, Start};
use crate::{ErrorKind, Json, Outcome, Seq, Status, Task, TaskError, Timestamp, ToolKind, Value};

/// Makes of a reply what the task's real tool would make of it.
pub type Tools = fn(&Task, &Reply) -> Outcome;

pub(super) struct Played {
    pub execution: Execution,
    pub journal: Vec<Entry>,
    /// What each task was sent, in the order in which they started, if the case keeps that.
    pub calls: Vec<(Target, Json)>,
    /// For each mock, how many of its outcomes were reached.
    pub reached: Vec<usize>,
    pub diagnoses: usize,
    pub now: Timestamp,
}

struct Stage<'a> {
    suite: &'a Suite,
    case: &'a Case,
    tools: Tools,
    played: Played,
    mocks: HashMap<&'a Target, usize>,
    attempts: HashMap<Target, usize>,
    due: BTreeMap<(Timestamp, Seq), Outcome>,
    signals_sent: usize,
}

/// An error says why the case could not be played to its end.
pub(super) fn play(suite: &Suite, case: &Case, tools: Tools) -> Result<Played, String> {
    let payload =
        case.payload.iter().map(|(key, value)| (key.as_str().into(), value.clone().into()));
    let execution = Execution::start(
        case.execution_id,
        suite.playbook.clone(),
        Environment { env: json!(case.env).into(), ..Environment::default() },
        Start { payload: payload.collect(), ..Start::default() },
        case.now,
    );
    let played = Played {
        execution: execution.map_err(|error| error.message)?,
        journal: Vec::new(),
        calls: Vec::new(),
        reached: vec![0; case.mocks.len()],
        diagnoses: 0,
        now: case.now,
    };
    let mocks = case.mocks.iter().map(|mock| &mock.target).zip(0..).collect();
    let (attempts, due, signals_sent) = Default::default();
    let mut stage = Stage { suite, case, tools, played, mocks, attempts, due, signals_sent };
    stage.settle()?;
    while stage.played.execution.state().status() == Status::Running && stage.move_on() {
        stage.settle()?;
    }
    Ok(stage.played)
}

impl Stage<'_> {
    fn settle(&mut self) -> Result<(), String> {
        loop {
            self.played.execution.advance(self.played.now);
            let (events, commands) = self.played.execution.take_output();
            self.played.journal.extend(events);
            if self.played.journal.len() > TEST_EVENTS {
                return Err(format!("the execution had not ended after {TEST_EVENTS} events"));
            }
            commands.into_iter().try_for_each(|command| self.carry_out(command))?;
            if !self.played.execution.is_busy() {
                return Ok(());
            }
        }
    }

    /// Moves the clock to the next thing that happens. False if nothing ever will.
    fn move_on(&mut self) -> bool {
        let (case, Played { execution, now, .. }) = (self.case, &mut self.played);
        let task_at = self.due.first_key_value().map(|((at, _), _)| *at);
        let signal = case.signals.get(self.signals_sent);
        let signal_at = signal.map(|signal| case.now.plus_ms(signal.after_ms));
        let cancel_at = case.cancel_after_ms.map(|after| case.now.plus_ms(after));
        let times = [task_at, signal_at, execution.wake_at(), cancel_at];
        let Some(next) = times.into_iter().flatten().min() else { return false };
        *now = next.max(*now);
        if let Some(first) = self.due.first_entry().filter(|first| first.key().0 == next) {
            let ((_, started), outcome) = first.remove_entry();
            execution.finish(started, outcome, *now);
        } else if let Some(signal) = signal.filter(|_| signal_at == Some(next)) {
            self.signals_sent += 1;
            let signal = Signal {
                wait: None,
                message: self.signals_sent as i64,
                name: signal.name.clone(),
                item: None,
                payload: signal.data.clone().into(),
                sender: signal.sender.clone(),
                sent_at: *now,
            };
            execution.signal(signal, *now);
        } else if execution.wake_at() != Some(next) {
            execution.cancel(None, *now);
        }
        true
    }

    fn carry_out(&mut self, command: Command) -> Result<(), String> {
        match command {
            Command::Run { task, .. } | Command::Adopt { task, .. } => return self.start(&task),
            Command::Diagnose(task) => {
                let diagnosis = nth_or_last(&self.case.diagnoses, self.played.diagnoses);
                self.played.diagnoses += 1;
                let outcome = Ok(json!({"diagnosis": diagnosis})).into();
                self.due.insert((self.played.now, task.id.started), outcome);
            }
            Command::Stop(task) => self.due.retain(|(_, started), _| *started != task.started),
            Command::Resolve(need) => {
                let answer = stand_ins::answer(&need, self.case, &self.suite.source);
                self.played.execution.resolve(need, Ok(answer));
            }
        }
        Ok(())
    }

    fn start(&mut self, task: &Task) -> Result<(), String> {
        let Some(Entry(_, Event::TaskStarted { place, task: name, .. })) =
            self.played.journal.get(task.id.started.0 as usize)
        else {
            return Err(format!("task {} has no start in the journal", task.id));
        };
        let target = Target::at(place, name);
        let Some(&mock) = self.mocks.get(&target).or(self.mocks.get(&target.for_all_items()))
        else {
            let playbook = &self.suite.playbook;
            let step = &playbook[playbook.step_by_name[&place.step]];
            if let Some(listing) = stand_ins::listing(step, name) {
                self.due.insert((self.played.now, task.id.started), Ok(listing).into());
                return Ok(());
            }
            let (kind, sent) = (task.kind, sent(task));
            return Err(format!("the {kind} task of {target} has no mock; it was sent {sent}"));
        };
        let attempts = self.attempts.entry(target.clone()).or_default();
        let mocked = nth_or_last(&self.case.mocks[mock].outcomes, *attempts);
        *attempts += 1;
        self.played.reached[mock] = self.played.reached[mock].max(*attempts);
        if self.case.keeps_calls {
            self.played.calls.push((target, sent(task)));
        }
        if let Some((after_ms, outcome)) = mocked.and_then(|mocked| self.end_of(task, mocked)) {
            self.due.insert((self.played.now.plus_ms(after_ms), task.id.started), outcome);
        }
        Ok(())
    }

    /// How long the task takes, and its outcome.
    fn end_of(&self, task: &Task, Mocked { answer, takes_ms }: &Mocked) -> Option<(u64, Outcome)> {
        let outcome = match answer {
            Answer::Never => None,
            Answer::Reply(reply) => Some((self.tools)(task, reply)),
            Answer::Given { result, error } => Some(Outcome {
                result: enveloped(task, result, error.is_some()).into(),
                error: error.clone(),
                ..Outcome::default()
            }),
        };
        let outcome = outcome.map(|outcome| stand_ins::with_outputs(task, outcome));
        let is_in_time = |outcome: &Outcome| {
            task.timeout_ms.is_none_or(|limit| *takes_ms <= limit)
                || outcome.error.as_ref().is_some_and(|error| error.kind == ErrorKind::Timeout)
        };
        outcome.filter(is_in_time).map(|outcome| (*takes_ms, outcome)).or_else(|| {
            let limit = task.timeout_ms?;
            let message = format!("{} timed out after {} s", task.kind, limit as f64 / 1000.0);
            Some((limit, Err(TaskError::new(Code::TimedOut, message)).into()))
        })
    }
}

fn nth_or_last<T>(sequence: &[T], position: usize) -> Option<&T> {
    sequence.get(position).or(sequence.last())
}

/// An agent's result is an envelope around its child's, unless the mock spells the envelope out.
fn enveloped(task: &Task, result: &Json, failed: bool) -> Json {
    if task.kind != ToolKind::Agent || result.get("framework").is_some() {
        return result.clone();
    }
    let (status, entrypoint) = (if failed { "error" } else { "ok" }, task.config.get("entrypoint"));
    json!({"status": status, "framework": "noetl", "entrypoint": entrypoint, "data": result})
}

fn sent(task: &Task) -> Json {
    let mut fields = task.config.clone();
    fields.extend(task.bulk.to_json());
    let more = [("input", json!(task.input)), ("values", json!(task.bindings))];
    let is_filled = |value: &Json| match value {
        Json::Array(items) => !items.is_empty(),
        Json::Object(fields) => !fields.is_empty(),
        _ => false,
    };
    let more = more.into_iter().filter(|(_, value)| is_filled(value));
    fields.extend(more.map(|(key, value)| (key.to_owned(), value)));
    fields.into()
}

impl Played {
    /// As users see it, with secrets masked.
    pub fn result(&self) -> Json {
        let state = self.execution.state();
        state.secrets().mask_value(&state.result()).to_json()
    }

    /// What the next run would read.
    pub fn state(&self) -> Json {
        let state = self.execution.state();
        let read = self.journal.iter().find_map(|Entry(_, event)| match event {
            Event::StateRead(read) => Some(read.values()),
            _ => None,
        });
        let saved = state.saved_values().filter(|_| state.status() == Status::Completed);
        Value::from(saved.cloned().or(read).unwrap_or_default()).to_json()
    }

    /// The error's fields, and where it happened.
    pub fn error(&self) -> Json {
        self.execution.state().failure().map_or(Json::Null, |failure| {
            let mut fields = json!(failure.error);
            fields["step"] = json!(failure.step);
            fields["task"] = json!(failure.task);
            fields["item"] = json!(failure.item);
            fields["attempts"] = json!(failure.attempts);
            self.execution.state().secrets().mask_value(&fields.into()).to_json()
        })
    }
}

/// The steps that were entered, in order.
pub(super) fn route(journal: &[Entry]) -> Json {
    let entered = journal.iter().filter_map(|Entry(_, event)| match event {
        Event::StepEntered(step) => Some(&**step),
        _ => None,
    });
    entered.collect()
}
