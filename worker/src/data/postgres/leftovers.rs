//! What a task's statements leave in a session. Behind a pooler the session may be other clients' too,
//! so only the kinds of thing that the task made are undone.

use std::collections::BTreeSet;

use crate::data::literal::literal;
use crate::data::statement::Statement;

const SESSION_LOCKS: &[&str] = &[
    "pg_advisory_lock",
    "pg_advisory_lock_shared",
    "pg_try_advisory_lock",
    "pg_try_advisory_lock_shared",
];

#[derive(Default)]
pub struct Leftovers {
    undoings: BTreeSet<&'static str>,
    /// The `PREPARE` statements, as literals. The server lists each under its text.
    prepared: Vec<String>,
}

impl Leftovers {
    pub fn note(&mut self, statement: Statement) {
        let sets = statement.starts(&["SET"])
            && !statement.starts(&["SET LOCAL", "SET TRANSACTION", "SET CONSTRAINTS"]);
        let kinds = [
            (
                sets || statement.mentions(&["set_config"]),
                "SET SESSION AUTHORIZATION DEFAULT; RESET ALL;",
            ),
            (statement.starts(&["DECLARE"]), "CLOSE ALL;"),
            (statement.starts(&["LISTEN"]), "UNLISTEN *;"),
            (statement.mentions(&["TEMP", "TEMPORARY", "pg_temp"]), "DISCARD TEMP;"),
            (statement.mentions(SESSION_LOCKS), "SELECT pg_advisory_unlock_all();"),
        ];
        self.undoings
            .extend(kinds.into_iter().filter_map(|(is_left, undo)| is_left.then_some(undo)));
        if statement.starts(&["PREPARE"]) {
            self.prepared.push(literal(statement.0));
        }
    }

    /// Statements that are safe to run whether or not the task's own succeeded.
    pub fn undo(&self) -> String {
        let deallocate = (!self.prepared.is_empty()).then(|| {
            let block = format!(
                "DECLARE own text; BEGIN \
                FOR own IN SELECT name FROM pg_prepared_statements WHERE from_sql AND statement IN ({}) \
                LOOP EXECUTE format('DEALLOCATE %I', own); END LOOP; END",
                self.prepared.join(", ")
            );
            format!("DO {};", literal(&block))
        });
        self.undoings.iter().copied().chain(deallocate.as_deref()).collect()
    }

    pub fn clear(&mut self) {
        *self = Self::default();
    }
}
