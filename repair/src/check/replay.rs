//! Runs the engine on a playbook with a journal's outcomes in place of its tasks.
//!
//! A task is given its recorded outcome only while it would be sent as it was. Any other task is left waiting.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use serde_json::json;
use stepwell_engine::machine::{
    Command, Entry, Environment, Event, Execution, Need, Place, Reuse, Start,
};
use stepwell_engine::{
    Code, Failure, Name, Outcome, Playbook, Secrets, Seq, Task, TaskError, Timestamp, ToolKind,
    Value, Warning,
};

use crate::Level;
use crate::limits::REPLAYED_BEYOND;

/// Hashes of what a task was sent.
#[derive(Clone, Copy, PartialEq)]
struct Sent {
    /// What decides its result.
    work: u64,
    /// With its limits and surroundings, which may decide whether it fails.
    all: u64,
}

#[derive(Default)]
pub struct Replayed {
    pub(super) failure: Option<Failure>,
    /// By the position of each outcome in the journal.
    sent: HashMap<usize, Sent>,
    /// The steps of the tasks that succeeded, and that would now be sent something else.
    pub(super) stale: HashSet<Name>,
    /// The failed task would be sent something else.
    pub(super) has_new_work: bool,
    /// It came to the failed step with all the work before that taken over.
    pub(super) has_reached_failure: bool,
    /// The failed task was given the very error that it ended with.
    pub(super) has_failed_in_task: bool,
    /// The failed task, if it was left waiting.
    pub(super) failed_task: Option<Box<Task>>,
    /// Warnings of missing fields, each with its line of the playbook.
    pub(super) gaps: Vec<(String, Warning)>,
    pub(super) secrets: Secrets,
}

pub struct Replay<'a> {
    level: &'a Level,
    /// The replay of the playbook as it ran, unless this is that one.
    original: Option<&'a Replayed>,
    playbook: Arc<Playbook>,
    execution: Execution,
    now: Timestamp,
    /// The positions of the outcomes that have yet to be asked for.
    recorded: HashMap<(Place, Name), VecDeque<usize>>,
    due: BTreeMap<usize, Seq>,
    needs: Vec<Need>,
    starts: HashMap<Seq, (Place, Name)>,
    in_flight: HashMap<Name, u32>,
    events: usize,
    is_waiting: bool,
    found: Replayed,
}

fn hash(value: &stepwell_engine::Json) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// The outcomes of the tasks that began before the failure was handled, and the waits that ended.
fn outcomes(level: &Level) -> (HashMap<(Place, Name), VecDeque<usize>>, Reuse) {
    let (mut recorded, mut reuse) = (HashMap::<_, VecDeque<_>>::new(), Reuse::default());
    let (mut running, mut after_failure, mut of_waits) =
        (HashSet::new(), HashSet::new(), Vec::new());
    for (position, entry) in level.events.iter().enumerate() {
        match &entry.1 {
            Event::StepEntered(step) if position > level.failure.event.0 as usize => {
                _ = after_failure.insert(step)
            }
            Event::TaskStarted { place, .. } => _ = running.insert(place),
            Event::TaskFinished { place, task, tool, reused, .. } if *tool != ToolKind::Wait => {
                if (running.remove(place) || *reused) && !after_failure.contains(&place.step) {
                    recorded.entry((place.clone(), task.clone())).or_default().push_back(position);
                }
                continue;
            }
            _ => {}
        }
        of_waits.push(entry.clone());
    }
    reuse.next_journal(level.id).add(of_waits);
    (recorded, reuse)
}

impl<'a> Replay<'a> {
    /// `env` is what templates read by that name. `None` if the journal has no start.
    pub fn new(
        level: &'a Level,
        playbook: Arc<Playbook>,
        env: Value,
        original: Option<&'a Replayed>,
    ) -> Option<Self> {
        let Entry(now, Event::Started { payload, .. }) = level.events.first()? else { return None };
        let (recorded, reuse) = outcomes(level);
        let start = Start {
            payload: payload.as_map()?.clone(),
            secrets: reuse.secrets().to_vec(),
            ..Start::default()
        };
        let directory = level.directory.clone();
        let environment =
            Environment { env, directory, reuse: Some(Arc::new(reuse)), ..Environment::default() };
        let execution =
            Execution::start(level.id, playbook.clone(), environment, start, *now).ok()?;
        let (due, needs, starts, in_flight, events, is_waiting, found) = Default::default();
        Some(Self {
            level,
            original,
            playbook,
            execution,
            now: *now,
            recorded,
            due,
            needs,
            starts,
            in_flight,
            events,
            is_waiting,
            found,
        })
    }

    /// Goes on until it needs a stored credential, whose name it gives, or can go no further.
    pub fn advance(&mut self) -> Option<String> {
        while self.events < self.level.events.len() + REPLAYED_BEYOND {
            match self.needs.pop() {
                Some(Need::Credential(name)) => return Some(name),
                Some(need) => self.stand_in(need),
                None if self.decide() || self.deliver() || self.sleep() => {}
                None => break,
            }
        }
        None
    }

    /// `credential` is `{type, data}`.
    pub fn resolve(&mut self, name: String, credential: Option<Value>) {
        let lack =
            || TaskError::new(Code::UnusableCredential, format!("there is no credential `{name}`"));
        let answer = credential.ok_or_else(lack);
        self.execution.resolve(Need::Credential(name), answer);
    }

    /// No request may leave, so a token is made up, and a script that is not stored is empty.
    /// The state is what the run read.
    fn stand_in(&mut self, need: Need) {
        let answer = match &need {
            Need::OAuth2(_) => {
                json!({"access_token": "stand-in-token", "token_type": "Bearer"}).into()
            }
            Need::State(_) | Need::StateRevision(_) => {
                let read = self.level.events.iter().find_map(|Entry(_, event)| match event {
                    Event::StateRead(read) => Some(read.stored_state()),
                    _ => None,
                });
                read.unwrap_or_default().into()
            }
            _ => "".into(),
        };
        self.execution.resolve(need, Ok(answer));
    }

    /// False if the engine had nothing to do.
    fn decide(&mut self) -> bool {
        self.execution.advance(self.now);
        let (events, commands) = self.execution.take_output();
        let has_moved = !events.is_empty() || !commands.is_empty() || self.execution.is_busy();
        for Entry(_, event) in events {
            self.watch(event);
            self.events += 1;
        }
        for command in commands {
            match command {
                Command::Run { task, .. } | Command::Adopt { task, .. } => self.start(task),
                Command::Diagnose(task) => {
                    self.execution.finish(task.id.started, Outcome::default(), self.now)
                }
                Command::Stop(task) => self.due.retain(|_, started| *started != task.started),
                Command::Resolve(need) => self.needs.push(need),
            }
        }
        has_moved
    }

    fn watch(&mut self, event: Event) {
        match event {
            Event::TaskStarted { place, task, .. } => {
                _ = self.starts.insert(Seq(self.events as u32), (place, task))
            }
            Event::ItemsListed { step, in_flight, .. } => {
                _ = self.in_flight.insert(step, in_flight)
            }
            Event::WaitStarted(_) => self.is_waiting = true,
            Event::StepEntered(step) => {
                self.found.has_reached_failure |= Some(step) == self.level.failure.step
            }
            Event::Warned(warning)
                if matches!(warning.code, Code::NullForMissing | Code::PossibleTypo) =>
            {
                let line = warning.span.as_ref().and_then(|at| {
                    self.playbook.file_named(&at.file).text().lines().nth(at.line.checked_sub(1)?)
                });
                self.found.gaps.extend(line.map(|line| (line.to_owned(), *warning)));
            }
            _ => {}
        }
    }

    fn start(&mut self, mut task: Box<Task>) {
        let Some((place, name)) = self.starts.remove(&task.id.started) else { return };
        let failure = &self.level.failure;
        let is_failed_task =
            (Some(&place.step), Some(&name)) == (failure.step.as_ref(), failure.task.as_ref());
        let started = std::mem::replace(&mut task.id.started, Seq(0));
        // It differs for any patch at all.
        task.python.iter_mut().for_each(|setup| setup.playbook.clear());
        let work = hash(&json!([task.kind, task.config, task.bulk, task.input, task.bindings]));
        let sent = Sent { work, all: hash(&json!([task, self.in_flight.get(&place.step)])) };

        let queue = self.recorded.entry((place.clone(), name)).or_default();
        let has_succeeded = |position: &usize| {
            matches!(&self.level.events[*position].1, Event::TaskFinished { error: None, .. })
        };
        let was_sent = queue.front().and_then(|position| self.original?.sent.get(position));
        let has_new_work = was_sent.is_some_and(|it| it.work != sent.work);
        let may_now_succeed = is_failed_task
            && was_sent.is_some_and(|it| *it != sent)
            && !queue.iter().any(has_succeeded);
        let is_failed_run = is_failed_task && place.item == failure.item;
        // The last run of the failed task is not taken over, even if it was its `set` that failed.
        if has_new_work && queue.iter().rev().skip(usize::from(is_failed_run)).any(has_succeeded) {
            self.found.stale.insert(place.step);
        }
        self.found.has_new_work |= has_new_work && is_failed_run;
        if has_new_work || may_now_succeed {
            queue.clear();
        }
        match queue.pop_front() {
            Some(position) => {
                self.found.sent.insert(position, sent);
                self.due.insert(position, started);
            }
            None => {
                self.is_waiting = true;
                if is_failed_task && (is_failed_run || self.found.failed_task.is_none()) {
                    self.found.failed_task = Some(task);
                }
            }
        }
    }

    /// Gives the outcome that came first in the journal.
    fn deliver(&mut self) -> bool {
        let Some((position, started)) = self.due.pop_first() else { return false };
        if let Event::TaskFinished { result, error, .. } = &self.level.events[position].1 {
            // The engine checks the task's `assert` again.
            let error = error.clone().filter(|error| !error.is(Code::AssertionFailed));
            self.found.has_failed_in_task |=
                error.is_some() && position == self.level.failure.event.0 as usize;
            self.execution.finish(
                started,
                Outcome { result: result.clone(), error, ..Outcome::default() },
                self.now,
            );
        }
        true
    }

    /// Moves the clock to a retry. A task that is left waiting must not run out of time.
    fn sleep(&mut self) -> bool {
        let end = self.level.events.last().map(|entry| entry.0);
        let wake_at = self
            .execution
            .wake_at()
            .filter(|at| *at > self.now && (!self.is_waiting || Some(*at) < end));
        wake_at.map(|at| self.now = at).is_some()
    }

    pub fn finish(self) -> Replayed {
        let (state, failure) = (self.execution.state(), &self.level.failure);
        let is_left = |((place, _), queue): (&(Place, Name), &VecDeque<usize>)| {
            Some(&place.step) != failure.step.as_ref()
                && queue.front().is_some_and(|it| *it < failure.event.0 as usize)
        };
        Replayed {
            failure: state.failure().cloned(),
            has_reached_failure: (self.found.has_reached_failure || failure.step.is_none())
                && !self.recorded.iter().any(is_left),
            secrets: state.secrets().clone(),
            ..self.found
        }
    }
}
