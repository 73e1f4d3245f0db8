//! `kind: triage`: the stages of a diagnosis and of a repair, as a playbook's tasks.

use serde::Deserialize;
use serde_json::json;
use stepwell_engine::{Code, Json, Outcome, Reach, Task, TaskError};
use stepwell_scheduler::large_reads::taking_turns;
use stepwell_triage::Knobs;

use crate::diagnosis::extract::{self, Fetched};
use crate::diagnosis::persist::{self, Opinions};
use crate::diagnosis::weigh::{self, Consultation};
use crate::diagnosis::{Diagnoser, locate, task_error};
use crate::repair::stages;

impl Diagnoser {
    pub async fn run(&self, task: Task, reach: &Reach) -> Outcome {
        act(self, task, reach).await.into()
    }
}

#[derive(Deserialize)]
#[serde(tag = "action", rename_all = "snake_case")]
enum Action {
    Fetch,
    Extract(Box<Fetched>),
    WeighLocal(Box<Consultation>),
    WeighHosted(Box<Consultation>),
    Persist(Box<Opinions>),
    OpenRepair,
    CheckPatch(Box<stages::Answer>),
    OfferFixes { repair: Box<stages::Repair> },
}

async fn act(diagnoser: &Diagnoser, mut task: Task, reach: &Reach) -> Result<Json, Box<TaskError>> {
    let knobs: Knobs = serde_json::from_value(task.config.remove("knobs").unwrap_or_default())
        .map_err(|error| TaskError::new(Code::InvalidKnob, format!("cannot diagnose: {error}")))?;
    if knobs.remote().is_some() && !reach.is_all() {
        let message = "`noetl_url` needs the run role on all paths";
        return Err(TaskError::new(Code::PathNotAllowed, message));
    }
    let checked = locate::check_within(diagnoser, reach, knobs.execution_id, knobs.event_id);
    checked.await.map_err(task_error)?;
    let action = stepwell_engine::value::from_json(&task.config).map_err(|error| {
        TaskError::new(Code::InvalidSetting, format!("the triage task's fields are wrong: {error}"))
    })?;
    match action {
        Action::Fetch if knobs.remote().is_some() => Ok(json!({"remote": true})),
        Action::Fetch => Ok(
            json!({"remote": false, "found": locate::here(diagnoser, knobs.execution_id, knobs.event_id).await.map_err(task_error)?}),
        ),
        Action::Extract(fetched) => {
            extract::extract(diagnoser, task.id.execution, &knobs, *fetched).await
        }
        Action::WeighLocal(consultation) => {
            Ok(json!(weigh::local(diagnoser, &knobs, *consultation).await.map_err(task_error)?))
        }
        Action::WeighHosted(consultation) => {
            Ok(json!(weigh::hosted(diagnoser, &knobs, *consultation).map_err(task_error)?))
        }
        Action::Persist(consultation) => {
            persist::persist(diagnoser, &knobs, *consultation).await.map_err(task_error)
        }
        Action::OpenRepair => {
            let opened = taking_turns(Box::pin(stages::open(diagnoser, &knobs))).await;
            Ok(json!(opened.map_err(task_error)?))
        }
        Action::CheckPatch(answer) => {
            let checked = taking_turns(Box::pin(stages::check(diagnoser, &knobs, *answer))).await;
            Ok(json!(checked.map_err(task_error)?))
        }
        Action::OfferFixes { repair } => {
            stages::offer(diagnoser, &knobs, *repair).await.map_err(task_error)
        }
    }
}
