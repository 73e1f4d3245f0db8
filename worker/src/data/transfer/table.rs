//! A transfer's target table, as the server knows it.

use stepwell_engine::TaskError;
use stepwell_postgres::Row;

use crate::data::literal::literal;
use crate::data::postgres::{self, Session, Shape};
use crate::failure::{Result, config_error};

const COLUMNS: &str = "
    SELECT attrelid::regclass, attname, atttypid, typtype = 'd',
        EXISTS (SELECT FROM pg_constraint WHERE conrelid = attrelid AND contype = 'p' AND attnum = ANY(conkey)),
        '(' || CASE WHEN attidentity <> ''
            THEN format('nextval(%L)', pg_get_serial_sequence(attrelid::regclass::text, attname))
            ELSE coalesce(pg_get_expr(adbin, adrelid), pg_get_expr(typdefaultbin, 0))
        END || ')::' || format_type(atttypid, -1),
        (SELECT relkind = 'r' AND NOT (relhasrules OR relhassubclass) AND has_table_privilege(attrelid, 'SELECT')
            AND NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = attrelid AND NOT tgisinternal)
            FROM pg_class WHERE pg_class.oid = attrelid),
        (SELECT relnamespace::regnamespace FROM pg_class WHERE pg_class.oid = attrelid)
    FROM pg_attribute JOIN pg_type ON pg_type.oid = atttypid
        LEFT JOIN pg_attrdef ON adrelid = attrelid AND adnum = attnum
    WHERE attnum > 0 AND NOT attisdropped";

#[derive(Clone)]
pub struct Table {
    pub quoted_name: String,
    pub quoted_schema: String,
    pub columns: Vec<Column>,
    /// Whether its rows can be read, and no trigger or rule would miss an update that changes nothing.
    pub may_skip_updates: bool,
}

#[derive(Clone)]
pub struct Column {
    pub name: String,
    pub shape: Shape,
    pub is_domain: bool,
    pub in_primary_key: bool,
    /// As SQL.
    pub default: Option<String>,
}

impl Table {
    /// The server reads the table's name, so it can be nothing but a name.
    pub async fn read(session: &mut Session, name: &str) -> Result<Self> {
        let sql = format!("{COLUMNS} AND attrelid = {}::regclass ORDER BY attnum", literal(name));
        let texts = |row: &Row| -> Result<[String; 8]> {
            let mut cells: [String; 8] = Default::default();
            for (index, cell) in cells.iter_mut().enumerate() {
                *cell = row.text(index).map_err(postgres::error)?.unwrap_or_default().to_owned();
            }
            Ok(cells)
        };
        let rows = session.rows(&sql).await?.iter().map(texts).collect::<Result<Vec<_>>>()?;
        let [quoted_name, .., may_skip, quoted_schema] =
            rows.first().ok_or_else(|| config_error(format!("{name} has no columns")))?.clone();
        let types: Vec<_> =
            rows.iter().map(|[_, _, oid, ..]| oid.parse().unwrap_or_default()).collect();
        let shapes = session.shapes(&types).await?;
        let columns = rows.into_iter().zip(shapes).map(
            |([_, name, _, domain, primary, default, ..], shape)| Column {
                name,
                shape,
                is_domain: domain == "t",
                in_primary_key: primary == "t",
                default: Some(default).filter(|sql| !sql.is_empty()),
            },
        );
        Ok(Self {
            quoted_name,
            quoted_schema,
            columns: columns.collect(),
            may_skip_updates: may_skip == "t",
        })
    }

    pub fn column(&self, wanted: &str, matching: Matching) -> Result<&Column> {
        let exact = self.columns.iter().find(|column| column.name == wanted);
        let alike = || self.columns.iter().find(|column| matching.equates(&column.name, wanted));
        exact.or_else(alike).ok_or_else(|| {
            let lack = format!("{} has no column", self.quoted_name);
            unknown_name(&lack, wanted, self.columns.iter().map(|column| &column.name))
                .with_path(format!("target.{wanted}"))
        })
    }
}

/// What may differ between two names that mean the same.
#[derive(Clone, Copy)]
pub enum Matching {
    /// SQL folds `userId` to `userid`.
    AnyCase,
    /// Also the separators between words, as people type `Order ID` for `order_id`.
    AnySeparators,
}

impl Matching {
    pub fn equates(self, one: &str, other: &str) -> bool {
        fn letters(name: &str) -> impl Iterator<Item = char> {
            let letters = name.trim().char_indices();
            // `_id` is not `id`.
            let kept =
                letters.filter(|&(at, c)| at == 0 || !(c.is_whitespace() || "_-".contains(c)));
            kept.flat_map(|(_, c)| c.to_lowercase())
        }
        match self {
            Self::AnyCase => one.eq_ignore_ascii_case(other),
            Self::AnySeparators => letters(one).eq(letters(other)),
        }
    }
}

pub fn unknown_name<'a>(
    lack: &str,
    wanted: &str,
    names: impl Iterator<Item = &'a String>,
) -> Box<TaskError> {
    let names = names.map(String::as_str).collect::<Vec<_>>().join(", ");
    config_error(format!(
        "{lack} {wanted:?}, only {names}; `target.mapping` says which field fills which column"
    ))
}
