//! Brings back what the store holds: trees that were taken over, and the work that a resume reuses.

use std::sync::Arc;

use stepwell_catalog::{Keys, Program, tool_inputs};
use stepwell_engine::machine::{Entry, Event, Rerun, Reuse, Start, State, Trial};
use stepwell_engine::tool_loop::ARGUMENTS;
use stepwell_engine::trace::Tracer;
use stepwell_engine::{ExecutionId, Json, Map, Name, Status, Value};
use stepwell_store::{Acceptor, Execution, Member};

use crate::core::{Call, ChildCall, ChildStart, Loaded, Restored, Resumption, config_text};
use crate::journal::{self, Blobs};
use crate::{Archive, Error, Programs, Result};

pub struct Recall<'a, A> {
    pub archive: &'a A,
    pub programs: &'a dyn Programs,
    pub keys: &'a Keys,
}

impl<A: Archive> Recall<'_, A> {
    pub async fn tree(&self, members: &[Member]) -> Result<Loaded> {
        let mut executions = Vec::new();
        for member in members {
            executions.push(self.replay(member.row.clone()?).await?);
        }
        // Read last, so that an execution that was cancelled meanwhile starts nothing.
        let ids: Vec<_> = members.iter().map(|member| member.id).collect();
        let mail = self.archive.mail_for(&ids).await?;
        let bytes = executions.iter().map(|restored| restored.bytes).sum();
        Ok(Loaded { executions, mail, bytes })
    }

    pub async fn state(&self, row: &Execution) -> Result<(Arc<Program>, State)> {
        self.fold(row, |_, _| ()).await
    }

    /// `watch` sees each row's events, with the state after them.
    async fn fold(
        &self,
        row: &Execution,
        mut watch: impl FnMut(&[Entry], &State),
    ) -> Result<(Arc<Program>, State)> {
        let program = self.programs.pinned(row.pin).await?.within(&row.rights);
        let mut state = State::default();
        journal::replay(self.archive, self.keys, row, &mut Blobs::default(), |events| {
            let applied = events.iter().try_for_each(|entry| state.apply(&program.playbook, entry));
            applied.map(|()| watch(&events, &state)).map_err(journal::damaged)
        })
        .await?;
        Ok((program, state))
    }

    async fn replay(&self, row: Execution) -> Result<Restored> {
        let mut tracer = None;
        let follow = |events: &[Entry], state: &State| {
            if let Some(Entry(_, Event::Started { trace: Some(trace), .. })) = events.first() {
                tracer = Some(Tracer::new((**trace).clone(), row.id, &row.path, row.resumed_from));
            }
            // The spans that ended were exported by the process that stored their events.
            tracer.iter_mut().for_each(|tracer| _ = tracer.follow(events, state.secrets()));
        };
        let (program, state) = self.fold(&row, follow).await?;
        let again_from = state.again_from().cloned();
        let reuse = match (row.resumed_from, state.trial()) {
            (Some(failed), _) => Some(self.resumption(failed, &program, again_from).await?.reuse),
            (None, Some(trial)) => Some(self.for_trial(trial.clone(), &program).await?.reuse),
            (None, None) => None,
        };
        Ok(Restored { bytes: state.footprint(), row, program, state, reuse, tracer })
    }

    /// Only the latest of a chain of resumptions knows all that has been done.
    pub async fn latest(&self, mut row: Execution) -> Result<Execution> {
        while let Some(later) = self.archive.resumption_of(row.id).await? {
            row = later;
        }
        Ok(row)
    }

    /// The payload and the outcomes of an execution, of those that it resumed in turn, and of their trials.
    pub async fn resumption(
        &self,
        from: ExecutionId,
        heir: &Program,
        again_from: Option<Name>,
    ) -> Result<Resumption> {
        let mut reuse = Reuse::default();
        let payload = self.read_chain(from, heir, &mut reuse).await?;
        if let Some(step) = again_from {
            let refusal =
                |cause| Error::Invalid(format!("execution {from} has not run that step: {cause}"));
            reuse.run_again_from(step).map_err(refusal)?;
        }
        Ok(Resumption { from, reuse: Arc::new(reuse), payload })
    }

    pub async fn for_trial(&self, trial: Trial, heir: &Program) -> Result<Resumption> {
        let (from, mut reuse) = (trial.of, Reuse::for_trial(trial));
        let payload = self.read_chain(from, heir, &mut reuse).await?;
        Ok(Resumption { from, reuse: Arc::new(reuse), payload })
    }

    /// The trials of a failed execution, oldest first. It is a conflict if one is still running.
    pub async fn trials(&self, of: &Execution) -> Result<Vec<(Execution, Arc<Program>, Trial)>> {
        let mut trials = Vec::new();
        for row in self.archive.linked_runs(of).await? {
            let (program, state) = self.state(&row).await?;
            let Some(trial) = state.trial().cloned() else { continue };
            if row.status == Status::Running {
                return Err(Error::Conflict(format!(
                    "a fix for execution {} is being tried as execution {}; wait for that, or cancel it",
                    of.id, row.id
                )));
            }
            trials.push((row, program, trial));
        }
        Ok(trials)
    }

    /// Gives the payload. `heir` is the playbook that is to go on.
    async fn read_chain(
        &self,
        from: ExecutionId,
        heir: &Program,
        reuse: &mut Reuse,
    ) -> Result<Map> {
        let (mut chain, mut next) = (Vec::new(), Some(from));
        while let Some(id) = next {
            let row = self.archive.execution(id).await?.ok_or_else(|| Error::no_execution(id))?;
            // A trial runs its task, whatever other trials gave.
            if !(reuse.is_for_trial() && id == from) {
                let trials = self.trials(&row).await?.into_iter().rev();
                chain.extend(trials.filter_map(|(row, tried, trial)| {
                    (row.failure.is_none() && trial.holds_for(&tried.playbook, &heir.playbook))
                        .then_some(row)
                }));
            }
            next = row.resumed_from;
            chain.push(row);
        }
        let mut payload = Map::new();
        // Each journal repeats the payload and the outcomes that it took over from the one before.
        let mut blobs = if chain.len() > 1 { Blobs::remembered() } else { Blobs::default() };
        for row in chain.iter().rev() {
            let mut reading = reuse.next_journal(row.id);
            // It only serves a warning, so a version that no longer loads must not stop its correction.
            let program = self.programs.pinned(row.pin).await.ok();
            let keeps_secrets =
                heir.author.is_some() && program.as_ref().is_none_or(|it| it.author.is_none());
            reading.written_by(program.map(|program| program.playbook.clone()));
            journal::replay(self.archive, self.keys, row, &mut blobs, |events| {
                if let Some(Entry(_, Event::Started { payload: given, trial, .. })) = events.first()
                {
                    if let Some(trial) = trial.as_ref().filter(|_| row.id == from) {
                        let of = trial.of;
                        return Err(Error::Invalid(format!(
                            "execution {from} only tried a fix for {of}; resume that one"
                        )));
                    }
                    payload = given.as_map().cloned().unwrap_or_default();
                }
                if keeps_secrets && events.iter().any(|it| matches!(it.1, Event::SecretsLearned(_)))
                {
                    return Err(Error::Forbidden(format!(
                        "execution {} holds secrets that were not granted to the limited author \
                         of this version; start a new run",
                        row.id
                    )));
                }
                reading.add(events);
                Ok(())
            })
            .await?;
        }
        Ok(payload)
    }

    /// The playbook and step of an `at_most_once` task that a resume would run again, in it or below it.
    pub async fn repeated_step(&self, row: Execution) -> Result<Option<(String, Name)>> {
        let mut to_read = vec![(row, Rerun::Resumed)];
        while let Some((row, rerun)) = to_read.pop() {
            let program = self.programs.pinned(row.pin).await?;
            let reuse = self.resumption(row.id, &program, None).await?.reuse;
            if let Some(step) = reuse.repeated_step(rerun) {
                return Ok(Some((row.path.clone(), step.clone())));
            }
            for (call, rerun) in reuse.repeated_calls(rerun).collect::<Vec<_>>() {
                if let Some(child) = self.archive.child_of(call).await? {
                    to_read.push((self.latest(child).await?, rerun));
                }
            }
        }
        Ok(None)
    }

    /// All that a child needs to start. It is unavailable while someone else's resumption of it runs.
    pub async fn child(&self, call: &Call) -> Result<ChildStart> {
        let (task, ending) = (&call.task, ChildCall::of(&call.task));
        let reference = ending.entrypoint.clone().or_else(|| config_text(&task.config, "path"));
        let reference =
            reference.ok_or_else(|| Error::Invalid("the child's path is empty".into()))?;
        let version = config_text(&task.config, "version").filter(|version| version != "latest");
        let version = version.map(|version| {
            let not_a_version = format!("`version` must be a number or `latest`, not `{version}`");
            version.parse().map_err(|_| Error::Invalid(not_a_version))
        });
        let mut program =
            self.programs.child(&call.parent, &reference, version.transpose()?).await?;

        let earlier = self.earlier_child(call, &program).await?;
        let resumes = match &earlier {
            Some(earlier) => Some(self.resumption(earlier.id, &program, None).await?),
            None => None,
        };
        // Someone has resumed it to its end, perhaps on a corrected playbook. Walking that again runs no task.
        let is_done = |row: &&Execution| row.status == Status::Completed && row.parent.is_none();
        let payload = match (earlier.as_ref().filter(is_done), &resumes) {
            (Some(done), Some(resumption)) => {
                program = self.programs.pinned(done.pin).await?.within(&program.rights);
                resumption.payload.clone()
            }
            _ => payload_of(call, &program)?,
        };
        if let Some(step) = &ending.return_step
            && !program.playbook.step_by_name.contains_key(step.as_str())
        {
            let path = &program.path;
            let message = format!("`return_step` names `{step}`, which is not a step of {path}");
            return Err(Error::Invalid(message));
        }
        let start = Start {
            payload,
            secrets: task.secrets.clone(),
            diagnosing: call.diagnosing,
            ..Start::default()
        };
        Ok(ChildStart { ending, program, start, resumes })
    }

    /// The latest of what this call began in the executions that are being resumed.
    async fn earlier_child(&self, call: &Call, program: &Program) -> Result<Option<Execution>> {
        for task in &call.earlier_calls {
            let Some(child) = self.archive.child_of(*task).await? else { continue };
            let child = self.latest(child).await?;
            if child.path != program.path {
                break;
            }
            if child.status != Status::Running {
                return Ok(Some(child));
            }
            let running = format!("{} has been resumed as execution {}", child.path, child.id);
            let is_killed =
                child.accepted_by == Acceptor::Command && self.archive.is_orphan(&child).await?;
            return Err(match () {
                () if is_killed => Error::Conflict(format!(
                    "{running}, whose command was killed; resume that first"
                )),
                // That one may need the very place, and no search for deadlocks would see it.
                () if call.holds_place => {
                    Error::Conflict(format!("{running}; resume this one when that has ended"))
                }
                () => Error::Unavailable(format!("{running}, which is still running")),
            });
        }
        Ok(None)
    }
}

fn payload_of(call: &Call, program: &Program) -> Result<Map> {
    let inputs = &program.playbook.inputs;
    let of_model = call.task.config.get(ARGUMENTS).and_then(Json::as_object);
    let mut payload: Map = match of_model {
        Some(arguments) => tool_inputs::restore(inputs, arguments.clone()).into(),
        None => call.task.input.clone(),
    };
    for field in ["payload", "invoke_kwargs"] {
        match call.task.field(field) {
            Some(Value::Map(more)) => payload.extend(Map::clone(&more)),
            None | Some(Value::Null) => {}
            Some(_) => return Err(Error::Invalid(format!("`{field}` must be a map"))),
        }
    }
    let refusal = |errors| Error::Invalid(format!("{} refuses its input: {errors}", program.path));
    match of_model {
        Some(_) => inputs.check_strictly(&payload.to_json()),
        None => inputs.check_values(&payload),
    }
    .map_err(refusal)?;
    Ok(payload)
}
