//! The `http` tool, and the client that other tools share.

mod auth;
mod client;
mod compression;
mod cookies;
mod download;
mod errors;
mod file_name;
mod multipart;
mod page;
mod redirect;
mod reply;
mod request;
mod to_file;
mod upload;

use std::borrow::Cow;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use futures_util::FutureExt;
use http::header::CONTENT_TYPE;
use http::{HeaderMap, StatusCode};
use serde::de::IgnoredAny;
use stepwell_engine::{
    Code, Credential, FileRef, Json, JsonMap, Outcome, Task, TaskError, Value, spool,
};

pub use self::auth::{check_host, in_hosts};
pub use self::client::Client;
pub use self::errors::status_error;
pub use self::page::Page;
pub use self::redirect::linked;
pub use self::reply::Reply;
pub use self::request::{Request, RequestSettings, parse_charset, parse_url};
use self::upload::Progress;
pub use crate::connections::{target, transport_error};
use crate::failure::{Details, Result, config_error, timed_out};
use crate::files::{self, TaskFiles};
use crate::settings::{Choice, as_text, settings};
use crate::threads::{HEAVY_BYTES, aside};

#[derive(Clone, Copy, PartialEq, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "lowercase")]
enum ResponseType {
    Auto,
    Json,
    Text,
    Binary,
    File,
}

impl Choice for ResponseType {}

settings! {
    pub struct Settings<'a> {
        response_type: Option<ResponseType>,
        ..request: RequestSettings<'a>,
    }
}

fn prepare(task: &Task, credential: Option<&Credential>) -> Result<(Request, ResponseType)> {
    let Settings { response_type, request } = Settings::read(&task.config)?;
    let mut request =
        Request::from_settings(&request, credential, &task.secrets)?.within(task.trace.as_ref())?;
    if let Some(body) = task.bulk.get("body") {
        aside(body.outweighs(HEAVY_BYTES), || request.set_large_body(body))?;
    }
    Ok((request, response_type.unwrap_or(ResponseType::Auto)))
}

pub async fn run(client: &Client, files: &TaskFiles<'_>, task: &Task) -> Result<Outcome> {
    let (mut request, response_type) = prepare(task, task.credentials.get("auth"))?;
    task.credentials.values().try_for_each(|credential| check_host(credential, &request.url))?;

    let outcome = if task.file_access.is_some() {
        exchange_files(client, files, task, &mut request, response_type).boxed().await
    } else {
        let limit = task.timeout().unwrap_or(Duration::MAX);
        let outcome = tokio::time::timeout(limit, exchange(client, &request, response_type)).await;
        outcome.unwrap_or_else(|_| Err(too_slow(&request, limit)))
    };
    let outcome = outcome.unwrap_or_else(|error| Err(error).into());
    let secrets = request.secrets.into_iter().skip(task.secrets.len()).collect();
    Ok(Outcome { secrets, ..outcome })
}

async fn exchange(
    client: &Client,
    request: &Request,
    response_type: ResponseType,
) -> Result<Outcome> {
    let reply = client.fetch(request).await?;
    Ok(aside(reply.body.len() > HEAVY_BYTES, || consume(request, reply, response_type)))
}

/// As [`outcome`], but a long reply of sound JSON gives up its bytes before its value is made.
fn consume(request: &Request, mut reply: Reply, response_type: ResponseType) -> Outcome {
    if reply.body.len() > spool::PLAIN_BYTES
        && reply.status.is_success()
        && matches!(response_type, ResponseType::Auto | ResponseType::Json)
        && reply::charset(request, &reply.headers) == encoding_rs::UTF_8
        && matches!(reply.body.trim_ascii_start(), [b'{' | b'[', ..])
    {
        match spool::parse(std::mem::take(&mut reply.body).into()) {
            Ok(data) => {
                let result = envelope(reply.status, &reply.headers, data);
                return Outcome { result, ..Outcome::default() };
            }
            Err((_, body)) => reply.body = body.into(),
        }
    }
    outcome(request, &reply, response_type)
}

/// A file may be of any size, so unless the author gives a `timeout` only silence times out.
async fn exchange_files(
    client: &Client,
    files: &TaskFiles<'_>,
    task: &Task,
    request: &mut Request,
    response_type: ResponseType,
) -> Result<Outcome> {
    let progress = Progress::default();
    if let Some(upload) = &mut request.upload {
        upload.locate(files, progress.clone()).await?;
    }
    let limit = task.timeout().unwrap_or(Duration::MAX);
    let watched = if task.timeout_ms.is_some() { Progress::default() } else { progress.clone() };
    if response_type != ResponseType::File {
        let outcome = watched.unless_stalled(limit, exchange(client, request, response_type)).await;
        return outcome.ok_or_else(|| too_slow(request, limit))?;
    }
    to_file::ask_for_plain_bytes(request);
    let received =
        watched.unless_stalled(limit, to_file::receive(client, files, request, &progress));
    match received.await.ok_or_else(|| too_slow(request, limit))?? {
        Ok(download) => download.keep(files).await,
        Err(refusal) => Ok(outcome(request, &refusal, ResponseType::Auto)),
    }
}

fn too_slow(request: &Request, limit: Duration) -> Box<TaskError> {
    let host = target(&request.url);
    timed_out(&format!("{} {host}{}", request.method, request.url.path()), limit).with_target(host)
}

/// The outcome of this task if it got this reply.
pub fn rehearse(task: &Task, status: u16, headers: &JsonMap, body: &Json) -> Result<Outcome> {
    let (request, response_type) = prepare(task, None)?;
    let mut answer = Request::get(request.url.clone());
    for (name, value) in headers {
        answer.set_header(name, &as_text(value))?;
    }
    let text = if body.is_null() { String::new() } else { as_text(body).into_owned() };
    if body.is_number() || body.is_boolean() {
        answer.set_header("content-type", "application/json")?;
    }
    let status = status.try_into().map_err(|_| config_error("the mocked status is not valid"))?;
    let reply = Reply { status, headers: answer.headers, body: text.into() };
    if response_type == ResponseType::File && reply.status.is_success() {
        let (name, label) =
            (file_name::of(&reply.headers, [&request.url]), content_type(&reply.headers));
        // A recorded test has the reference in place of the bytes.
        let file = FileRef::from_json(body)
            .unwrap_or_else(|| files::reference_to(&reply.body, &name, label));
        return Ok(Outcome {
            result: envelope(reply.status, &reply.headers, file.to_json().into()),
            ..Outcome::default()
        });
    }
    // A mocked body is text already, whichever charset is named.
    Ok(outcome(&Request { charset: Some(encoding_rs::UTF_8), ..request }, &reply, response_type))
}

fn outcome(request: &Request, reply: &Reply, response_type: ResponseType) -> Outcome {
    let (text, not_text) = match response_type {
        ResponseType::Binary => (BASE64_STANDARD.encode(&reply.body).into(), None),
        _ => reply.decode(request),
    };
    let text = &*text;
    let mut error = (!reply.status.is_success()).then(|| reply.error(request)).or(not_text);
    let data: Value = match response_type {
        ResponseType::Binary | ResponseType::Text => text.into(),
        ResponseType::Auto | ResponseType::File
            if !is_labelled_json(reply) && !starts_like_json(text) =>
        {
            text.into()
        }
        ResponseType::Json if text.is_empty() => Value::Null,
        ResponseType::Auto | ResponseType::File | ResponseType::Json => Value::read_json(text)
            .unwrap_or_else(|reason| {
                if response_type == ResponseType::Json || is_broken_json(reply, text) {
                    let host = target(&request.url);
                    let not_json = TaskError::new(
                        Code::InvalidJson,
                        format!("the reply from {host} is not JSON: {reason}"),
                    );
                    error.get_or_insert(not_json.with_target(host).with_excerpt(text));
                }
                text.into()
            }),
    };
    Outcome { result: envelope(reply.status, &reply.headers, data), error, ..Outcome::default() }
}

fn envelope(status: StatusCode, headers: &HeaderMap, data: Value) -> Value {
    Value::map([
        ("status_code", status.as_u16().into()),
        ("headers", header_texts(headers)),
        ("data", data),
    ])
}

fn content_type(headers: &HeaderMap) -> Option<&str> {
    headers.get(CONTENT_TYPE)?.to_str().ok()
}

/// Servers often mislabel objects and lists, but a plain `123` or `true` stays text.
fn starts_like_json(text: &str) -> bool {
    text.trim_start().starts_with(['{', '['])
}

fn is_labelled_json(reply: &Reply) -> bool {
    content_type(&reply.headers).is_some_and(|label| label.to_ascii_lowercase().contains("json"))
}

/// Of a text that is not one JSON value. Several whole ones, as in newline-delimited JSON, are not broken.
fn is_broken_json(reply: &Reply, text: &str) -> bool {
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    is_labelled_json(reply)
        && starts_like_json(text)
        && !values.try_fold(0, |count, value| value.map(|_| count + 1)).is_ok_and(|count| count > 1)
}

fn header_texts(headers: &HeaderMap) -> Value {
    Value::map(headers.keys().map(|name| {
        let values = headers.get_all(name).iter().map(|value| header_text(value.as_bytes()));
        let joined = values.reduce(|earlier, value| format!("{earlier}, {value}").into());
        (name.as_str(), joined.unwrap_or_default().as_ref().into())
    }))
}

/// HTTP's own charset for headers is Latin-1, though most servers now send UTF-8.
fn header_text(bytes: &[u8]) -> Cow<'_, str> {
    str::from_utf8(bytes).map_or_else(|_| encoding_rs::mem::decode_latin1(bytes), Cow::from)
}
