//! The `kind: diagnostics` tasks of the investigation playbook, and the database tools.

mod alerts;
mod databases;
mod gather;
mod memory;
mod turns;

use std::sync::Arc;

use serde::Deserialize;
use serde_json::json;
use stepwell_engine::{ExecutionId, Json, JsonMap};
use stepwell_store::Store;
use stepwell_triage::ModelKnobs;
use stepwell_triage::investigation::Case;
use strum::VariantNames;

pub use self::alerts::{ReceivedAlert, read_alerts};
pub use self::databases::Databases;
use self::turns::{Answered, Inquiry};
use crate::{Error, Models, Observer, Result};

pub struct Investigator {
    pub store: Store,
    pub models: Arc<Models>,
    pub observer: Arc<Observer>,
    pub databases: Arc<Databases>,
}

pub(crate) const ACTIONS: &[&str] = Action::VARIANTS;

#[derive(Deserialize)]
struct Knobs {
    #[serde(flatten)]
    models: ModelKnobs,
    max_turns: u32,
}

#[derive(Deserialize, VariantNames)]
#[serde(tag = "action", rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
enum Action {
    ReadAlert {
        alert: Json,
    },
    GatherEvidence {
        knobs: Knobs,
        alert: Json,
        case: Box<Case>,
    },
    WeighTurn {
        knobs: Knobs,
        #[serde(flatten)]
        answered: Box<Answered>,
    },
    GiveVerdict {
        knobs: Knobs,
        inquiry: Box<Inquiry>,
    },
}

/// `fields` holds the `action`.
pub(crate) async fn act(
    investigator: &Investigator,
    execution: ExecutionId,
    fields: JsonMap,
) -> Result<Json> {
    let action = stepwell_engine::value::from_json(&fields)
        .map_err(|error| Error::Invalid(format!("the task's fields are wrong: {error}")))?;
    Ok(match action {
        Action::ReadAlert { alert } => json!(gather::open(investigator, &alert).await?),
        Action::GatherEvidence { knobs, alert, case } => {
            let inquiry = Inquiry::new(*case);
            json!(
                turns::first(
                    investigator,
                    &knobs,
                    gather::evidence(investigator, &alert, inquiry).await?
                )
                .await?
            )
        }
        Action::WeighTurn { knobs, answered } => {
            json!(turns::weigh(investigator, &knobs, *answered).await?)
        }
        Action::GiveVerdict { knobs, inquiry } => {
            memory::conclude(investigator, execution, &knobs, *inquiry).await?
        }
    })
}
