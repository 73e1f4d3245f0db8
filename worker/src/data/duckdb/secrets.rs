//! Credentials as DuckDB's secrets, which last as long as its process.

use stepwell_engine::credential_types::CredentialType;
use stepwell_engine::{Credential, Json, ToolKind};

use crate::credentials::type_of;
use crate::data::literal::literal;
use crate::data::statement::identifier;
use crate::failure::{Result, unusable_credential};
use crate::postgres_server;
use crate::settings::as_text;

/// The keywords that a secret takes. DuckDB hands them to libpq.
const POSTGRES: &[&str] = &[
    "host",
    "hostaddr",
    "port",
    "dbname",
    "user",
    "password",
    "passfile",
    "options",
    "application_name",
    "connect_timeout",
    "target_session_attrs",
    "channel_binding",
    "gssencmode",
    "require_auth",
    "requirepeer",
    "service",
    "sslmode",
    "sslrootcert",
    "sslcert",
    "sslkey",
    "sslpassword",
    "sslcrl",
    "sslcrldir",
];
/// Each is both a secret's option and a credential's field.
const OBJECT_STORE: &[&str] =
    &["key_id", "secret", "session_token", "region", "endpoint", "url_style"];

/// The secret is named by its alias, or after its credential if the task has only a plain `auth`.
pub fn create(alias: &str, credential: &Credential, scope: Option<&Json>) -> Result<String> {
    let found = type_of(credential, ToolKind::Duckdb, "DuckDB")?;
    let (kind, values): (_, Vec<_>) = match found {
        CredentialType::Postgres => {
            let settings = postgres_server::settings(credential)?;
            let value =
                |keyword: &&'static str| (*keyword, settings.get(keyword).map(String::from));
            ("postgres", POSTGRES.iter().map(value).collect())
        }
        CredentialType::Bearer => ("http", vec![("bearer_token", credential.read(found, "token"))]),
        _ => {
            let values = OBJECT_STORE.iter().map(|name| (*name, credential.read(found, name)));
            (found.names()[0], values.collect())
        }
    };
    let scope =
        scope.map(|scope| as_text(scope).into_owned()).or_else(|| credential.field(&["scope"]));
    if kind == "http" && scope.is_none() {
        return Err(unusable_credential(
            credential,
            "needs a `scope`, such as https://example.com/, or DuckDB sends it to any host",
        ));
    }
    let values: String = values
        .into_iter()
        .chain([("SCOPE", scope)])
        .filter_map(|(option, value)| Some(format!(", {option} {}", literal(&value?))))
        .collect();
    let name = identifier(if alias == "auth" { &credential.name } else { alias });
    Ok(format!("CREATE TEMPORARY SECRET {name} (TYPE {kind}{values})"))
}
