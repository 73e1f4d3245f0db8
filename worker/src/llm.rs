//! The `llm` tool.

use serde_json::json;
use stepwell_engine::limits::MODEL_TIMEOUT;
use stepwell_engine::tool_loop::{Transcript, Turn, totals};
use stepwell_engine::value::from_json;
use stepwell_engine::{Code, Credential, Json, JsonMap, Task, TaskError, ToolKind};

use crate::credentials::type_of;
use crate::failure::Result;
use crate::http::{Client, check_host, parse_url};
use crate::model::{Answer, Call, CallSettings, Endpoint, Format, Models, Provider, Schema};
use crate::settings::settings;

settings! {
    pub struct Settings<'a> {
        provider: Option<Provider>,
        schema: Option<&'a JsonMap>,
        ..call: CallSettings<'a>,
    }
}

pub async fn run(http: &Client, models: &Models, task: &Task) -> Result<Json> {
    let (settings, credential) = (Settings::read(&task.config)?, task.credentials.get("auth"));
    let provider =
        settings.provider.or_else(|| provider_of(credential?)).unwrap_or(Provider::Ollama);
    let endpoint = endpoint(models, provider, credential)?;
    let schema = settings.schema.map(Schema::new).transpose()?;
    let format = schema.map_or(Format::Text, |schema| Format::Checked(schema.into()));
    let transcript = transcript(task)?;
    let call = Call { transcript, ..Call::from_settings(&settings.call, format)? };

    let answer =
        models.ask(http, &endpoint, &call, task.timeout().unwrap_or(MODEL_TIMEOUT)).await?;
    let mut result = json!({
        "text": answer.text,
        "provider": provider.to_string(),
        "model": answer.model,
        "usage": answer.usage,
        "duration_ms": answer.took.as_millis(),
    });
    if call.has_tools() {
        let Answer { text, tool_calls, correction, echo, usage, took, .. } = answer;
        let (provider, duration_ms) = (provider.to_string(), took.as_millis() as u64);
        let turn = Turn { text, tool_calls, correction, provider, echo, usage, duration_ms };
        if !turn.is_answer() {
            return Ok(json!(turn));
        }
        for (field, total) in totals(&[call.transcript.turns, vec![turn]].concat()) {
            result[field] = total;
        }
    }
    if let Some(json) = answer.json {
        result["json"] = json;
    }
    if let Some(logprobs) = answer.logprobs {
        result["logprobs"] = logprobs;
    }
    Ok(result)
}

/// The engine adds it to each turn of a tool loop.
fn transcript(task: &Task) -> Result<Transcript> {
    let Some((tools, turns)) = task.config.get("tools").zip(task.field("turns")) else {
        return Ok(Transcript::default());
    };
    let read = || Ok(Transcript { tools: from_json(tools)?, turns: from_json(&turns)? });
    read().map_err(|cause: serde_json::Error| {
        TaskError::new(Code::InternalError, format!("cannot read the conversation: {cause}"))
    })
}

fn provider_of(credential: &Credential) -> Option<Provider> {
    type_of(credential, ToolKind::Llm, "a model").ok()?.names()[0].parse().ok()
}

/// The address comes from the credential alone, so that no task field can steer a key elsewhere.
fn endpoint(
    models: &Models,
    provider: Provider,
    credential: Option<&Credential>,
) -> Result<Endpoint> {
    let no_key = |name: &str, reason: &str| {
        provider.error(
            Code::ModelNoKey,
            &format!(
                "needs a key, and {reason}; run `stepwell credential set {name} --type {provider}`"
            ),
        )
    };
    let credential = match credential {
        Some(credential) => credential,
        None if provider == Provider::Ollama => return Ok(models.local_ollama()),
        None => return Err(no_key("NAME", "the task names no credential in `auth`")),
    };
    let Credential { name, kind, .. } = credential;
    if provider_of(credential) != Some(provider) {
        return Err(no_key(name, &format!("the credential {name} has type {kind}")));
    }
    let api_key = credential
        .field(&["api_key"])
        .map(|key| key.trim().to_owned())
        .filter(|key| !key.is_empty());
    if api_key.is_none() && provider != Provider::Ollama {
        return Err(no_key(name, &format!("the credential {name} has no `api_key`")));
    }
    let base_url = match (credential.field(&["base_url"]), provider) {
        (Some(url), _) => parse_url(&url)?,
        (None, Provider::Ollama) => models.ollama_url.clone(),
        (None, Provider::Openai) => parse_url("https://api.openai.com/v1")?,
        (None, Provider::Anthropic) => parse_url("https://api.anthropic.com")?,
    };
    check_host(credential, &base_url)?;
    Ok(Endpoint { provider, base_url, api_key })
}
