//! The tools that move data: `postgres`, `duckdb`, `transfer` and `nats`.

pub mod duckdb;
mod exact;
mod limits;
mod literal;
pub mod nats;
pub mod postgres;
pub mod prepared;
pub mod statement;
mod table;
pub mod transfer;
