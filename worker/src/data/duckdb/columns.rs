//! What the tables and local files that a failed query names really hold, for its diagnosis.

use std::path::Path;

use crate::data::limits::{DESCRIBED_TABLES, SEARCHED_ROWS, SHOWN_CELL_CHARS};
use crate::data::literal::literal;

/// Each as a literal.
fn files(sql: &str, directory: &Path) -> impl Iterator<Item = String> {
    let is_data = move |name: &&str| {
        [".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".parquet", ".gz"]
            .iter()
            .any(|end| name.ends_with(end))
            && directory.join(name).is_file()
    };
    sql.split('\'').filter(is_data).take(DESCRIBED_TABLES).map(literal)
}

/// Statements whose rows each hold the fields of a `Table`.
pub fn tables(sql: &str, directory: &Path) -> Vec<String> {
    let files = files(sql, directory)
        .map(|file| format!("SELECT {file}, list(column_name) FROM (DESCRIBE FROM {file})"));
    let tables = format!(
        "SELECT table_name, list(column_name ORDER BY column_index) FROM duckdb_columns()
        WHERE NOT internal AND list_contains(regexp_split_to_array(lower({}), '\\W+'), lower(table_name))
        GROUP BY table_oid, table_name LIMIT {DESCRIBED_TABLES}",
        literal(sql)
    );
    files.chain([tables]).collect()
}

/// Statements whose rows each hold the fields of a `Misfit`. Text is whole or left out, as half of a secret could not be masked.
pub fn misfits(sql: &str, directory: &Path) -> Vec<String> {
    let search = |file| {
        format!(
            "WITH numbered AS (
                SELECT row_number() OVER () - 1 AS stepwell_row, COLUMNS(*)::VARCHAR FROM (FROM {file} LIMIT {SEARCHED_ROWS})
            ), cells AS (
                SELECT *, count(*) OVER (PARTITION BY field) AS filled
                FROM (UNPIVOT numbered ON COLUMNS(* EXCLUDE stepwell_row) INTO NAME field VALUE cell)
            )
            SELECT {file}, field, min(stepwell_row),
                arg_min(if(length(cell) > {SHOWN_CELL_CHARS}, '<long text>', cell), stepwell_row), count(*)
            FROM cells WHERE TRY_CAST(cell AS DOUBLE) IS NULL
            GROUP BY field HAVING count(*) * 2 <= max(filled) ORDER BY field"
        )
    };
    files(sql, directory).map(search).collect()
}
