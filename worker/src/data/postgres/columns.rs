//! The real columns of the tables that a failed task names, for its diagnosis.

use std::collections::BTreeSet;
use std::time::Duration;

use stepwell_engine::Credential;
use stepwell_engine::observed::Table;

use super::Pools;
use crate::data::limits::{DESCRIBED_TABLES, DESCRIBED_WORDS};
use crate::data::literal::literal;
use crate::failure::within;

/// The failure is reported without them, sooner than late.
const PATIENCE: Duration = Duration::from_secs(2);

pub async fn tables_named_in(pools: &Pools, credential: &Credential, text: &str) -> Vec<Table> {
    let words =
        text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty());
    let words: BTreeSet<_> =
        words.take(DESCRIBED_WORDS).map(|word| literal(&word.to_lowercase())).collect();
    let words = Vec::from_iter(words).join(", ");
    // A column's row has the `xmin` of the table's row type until something alters it.
    let sql = format!(
        "SELECT json_build_object('name', c.oid::regclass::text, 'has_dropped', bool_or(attisdropped),
            'columns', json_agg(attname ORDER BY attnum) FILTER (WHERE NOT attisdropped),
            'altered', coalesce(json_agg(attname) FILTER (WHERE NOT attisdropped AND NOT pg_attribute.xmin = t.xmin), '[]'))
        FROM pg_class c JOIN pg_type t ON t.oid = reltype
        JOIN pg_namespace n ON n.oid = relnamespace JOIN pg_attribute ON attrelid = c.oid
        WHERE lower(relname) IN ({words}) AND (pg_table_is_visible(c.oid) OR lower(nspname) IN ({words}))
            AND relkind IN ('r', 'p', 'v', 'm', 'f') AND attnum > 0
        GROUP BY c.oid ORDER BY c.oid LIMIT {DESCRIBED_TABLES}"
    );
    let ask = async {
        let pool = pools.get(credential)?;
        let mut lease = pool.lease().await?;
        let rows = lease.session.rows(&sql).await;
        lease.end(rows).await
    };
    let rows =
        within(Some(PATIENCE), "reading the columns", ask).await.flatten().unwrap_or_default();
    rows.iter().filter_map(|row| serde_json::from_str(row.text(0).ok()??).ok()).collect()
}
