//! A session: one request at a time, and its replies.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use bytes::{BufMut, Bytes, BytesMut};
use fallible_iterator::FallibleIterator;
use futures_util::FutureExt;
use postgres_protocol::Oid;
use postgres_protocol::message::backend::Message;
use postgres_protocol::message::frontend::{self, BindError};

use crate::connect::Route;
use crate::wire::Wire;
use crate::{Column, Error, Parameter, Result, Row};

/// Statements that one connection keeps prepared.
const PREPARED: usize = 200;
/// A request to cancel does nothing if it overtakes the query, so it is repeated.
const CANCELS: usize = 5;
const BETWEEN_CANCELS: Duration = Duration::from_secs(1);
const BINARY: [i16; 1] = [1];

pub enum Reply {
    /// The types of a described statement's parameters.
    Parameters(Vec<Oid>),
    /// It comes before a statement's rows, even if there are none.
    Columns(Arc<[Column]>),
    Row(Row),
    /// The server waits for [`Connection::copy`].
    CopyIn,
    /// One row of `COPY ... TO STDOUT`.
    CopyOut(Bytes),
    /// A statement has ended, having returned or changed this many rows.
    Done(u64),
}

#[derive(PartialEq)]
enum State {
    Ready,
    Busy,
    Copying,
}

pub struct Connection {
    wire: Wire,
    route: Route,
    /// The process id and secret with which to cancel a query.
    key: (i32, i32),
    state: State,
    in_transaction: bool,
    columns: Arc<[Column]>,
    /// Each statement's name and columns, by its text.
    prepared: HashMap<String, (String, Arc<[Column]>)>,
    names_used: u64,
}

impl Connection {
    pub(crate) fn new(wire: Wire, route: Route, key: (i32, i32)) -> Self {
        Self {
            wire,
            route,
            key,
            state: State::Ready,
            in_transaction: false,
            columns: Arc::new([]),
            prepared: HashMap::new(),
            names_used: 0,
        }
    }

    pub fn in_transaction(&self) -> bool {
        self.in_transaction
    }

    /// Whether the server has yet to finish with the last request.
    pub fn is_busy(&self) -> bool {
        self.state != State::Ready
    }

    /// Asks whether a pooler stands in between. One gives its clients process ids of its own.
    pub async fn is_pooled(&mut self) -> Result<bool> {
        let same = format!("SELECT 1 WHERE pg_catalog.pg_backend_pid() = {}", self.key.0);
        Ok(self.rows(&same).await?.is_empty())
    }

    /// Sends any number of statements. Their values come back as text, from [`Self::next`].
    pub async fn send(&mut self, sql: &str) -> Result<()> {
        // A long text is not copied whole. The last part is a full one, so nothing that follows
        // an abandoned message can complete it.
        const PART_BYTES: usize = 256 * 1024;
        let mut parts = sql.as_bytes().rchunks(PART_BYTES);
        let last = parts.next().unwrap_or_default();
        self.begin_request(|out| {
            if sql.contains('\0') {
                return Err(std::io::Error::other("it holds a NUL"));
            }
            let length = i32::try_from(sql.len() + 5)
                .map_err(|_| std::io::Error::other("it is too long"))?;
            out.put_u8(b'Q');
            out.put_i32(length);
            Ok(())
        })?;
        for part in parts.rev() {
            self.wire.outgoing.put_slice(part);
            self.flush().await?;
        }
        self.wire.outgoing.put_slice(last);
        self.wire.outgoing.put_u8(0);
        self.flush().await
    }

    /// The next reply to the last request, until there are no more.
    pub async fn next(&mut self) -> Result<Option<Reply>> {
        while self.is_busy() {
            return Ok(Some(match self.wire.receive().await? {
                Message::ErrorResponse(body) => {
                    self.state = State::Busy;
                    // After a fatal error the server hangs up, and the error says why.
                    _ = self.skip_replies().await;
                    return Err(Error::from_server(&body));
                }
                Message::ReadyForQuery(body) => {
                    self.become_ready(body.status());
                    break;
                }
                Message::ParameterDescription(body) => {
                    Reply::Parameters(body.parameters().collect()?)
                }
                Message::RowDescription(body) => {
                    self.columns = Column::all(&body)?;
                    Reply::Columns(self.columns.clone())
                }
                Message::DataRow(body) => Reply::Row(Row::new(self.columns.clone(), body)?),
                Message::CopyInResponse(_) => {
                    self.state = State::Copying;
                    Reply::CopyIn
                }
                Message::CopyData(body) => Reply::CopyOut(body.into_bytes()),
                Message::CommandComplete(body) => {
                    let count = body.tag()?.rsplit(' ').next().and_then(|count| count.parse().ok());
                    Reply::Done(count.unwrap_or(0))
                }
                _ => continue,
            }));
        }
        Ok(None)
    }

    /// Gives the number of rows that the last statement changed.
    pub async fn execute(&mut self, sql: &str) -> Result<u64> {
        self.send(sql).await?;
        self.finish().await
    }

    /// Waits for the last request to end, and gives the number of rows that it changed.
    pub async fn finish(&mut self) -> Result<u64> {
        let mut changed = 0;
        while let Some(reply) = self.next().await? {
            if let Reply::Done(count) = reply {
                changed = count;
            }
        }
        Ok(changed)
    }

    /// The rows of any number of statements, with values as text.
    pub async fn rows(&mut self, sql: &str) -> Result<Vec<Row>> {
        self.send(sql).await?;
        self.collect_rows().await
    }

    /// The types of a statement's parameters. It is not run.
    pub async fn parameter_types(&mut self, sql: &str) -> Result<Vec<Oid>> {
        self.request(|out| {
            frontend::parse("", sql, [], out)?;
            frontend::describe(b'S', "", out).map(|()| frontend::sync(out))
        })
        .await?;
        let first = self.next().await?;
        self.finish().await?;
        match first {
            Some(Reply::Parameters(types)) => Ok(types),
            _ => Err(Error::unexpected_message()),
        }
    }

    /// The rows of one statement, with values in binary. It leaves nothing in the session.
    pub async fn query(&mut self, sql: &str, parameters: &[Parameter<'_>]) -> Result<Vec<Row>> {
        self.query_as("", sql, parameters).await
    }

    /// As [`Self::query`], after the statements that `begin` a transaction and before its `COMMIT`.
    pub async fn query_and_commit(
        &mut self,
        begin: &[String],
        sql: &str,
        parameters: &[Parameter<'_>],
    ) -> Result<Vec<Row>> {
        let bare = |sql: &str, out: &mut BytesMut| {
            frontend::parse("", sql, [], out).and_then(|()| run("", &[], out))
        };
        self.request(|out| {
            begin.iter().try_for_each(|sql| bare(sql, out))?;
            parse_and_run("", sql, parameters, out)?;
            bare("COMMIT", out).map(|()| frontend::sync(out))
        })
        .await?;
        for _ in begin {
            while !matches!(self.next().await?, Some(Reply::Done(_)) | None) {}
        }
        self.collect_rows().await
    }

    /// As [`Self::query`], but the statement stays prepared, which a pooler may not allow for.
    pub async fn query_prepared(
        &mut self,
        sql: &str,
        parameters: &[Parameter<'_>],
    ) -> Result<Vec<Row>> {
        if let Some((name, columns)) = self.prepared.get(sql).cloned() {
            self.request(|out| run(&name, parameters, out).map(|()| frontend::sync(out))).await?;
            self.columns = columns;
            match self.collect_rows().await {
                // A table has changed shape since the statement was prepared.
                Err(error) if error.code() == Some("0A000") && !self.in_transaction => {}
                rows => return rows,
            }
        }
        if self.prepared.len() >= PREPARED {
            self.execute("DEALLOCATE ALL").await?;
            self.prepared.clear();
        }
        self.names_used += 1;
        let name = format!("stepwell_{}", self.names_used);
        let rows = self.query_as(&name, sql, parameters).await?;
        self.prepared.insert(sql.to_owned(), (name, self.columns.clone()));
        Ok(rows)
    }

    /// Starts a `COPY ... FROM STDIN`.
    pub async fn start_copy(&mut self, sql: &str) -> Result<()> {
        self.send(sql).await?;
        match self.next().await? {
            Some(Reply::CopyIn) => Ok(()),
            _ => Err(Error::unexpected_message()),
        }
    }

    /// Fails as soon as the server is seen to have refused an earlier row.
    pub async fn copy(&mut self, rows: &[u8]) -> Result<()> {
        frontend::CopyData::new(rows).map_err(Error::data)?.write(&mut self.wire.outgoing);
        self.flush().await?;
        match self.wire.receive().now_or_never().transpose()? {
            Some(Message::ErrorResponse(body)) => {
                _ = self.skip_replies().await;
                Err(Error::from_server(&body))
            }
            Some(_) => Err(Error::unexpected_message()),
            None => Ok(()),
        }
    }

    /// Gives the number of rows that were copied.
    pub async fn finish_copy(&mut self) -> Result<u64> {
        frontend::copy_done(&mut self.wire.outgoing);
        self.state = State::Busy;
        self.flush().await?;
        self.finish().await
    }

    pub async fn ping(&mut self) -> Result<()> {
        self.execute("").await.map(drop)
    }

    /// Stops whatever the server is doing for this session, and ends it. A pooler passes on a
    /// request to cancel only while the client is still connected.
    pub async fn close(mut self) {
        if self.state == State::Copying {
            _ = frontend::copy_fail("the client gave up", &mut self.wire.outgoing);
        }
        for _ in 0..CANCELS {
            if !self.is_busy() {
                break;
            }
            if let Err(error) = self.cancel().await {
                tracing::debug!(%error, "could not stop an abandoned query");
                return;
            }
            let ended = async { self.wire.flush().await.and(self.skip_replies().await) };
            if let Ok(Err(_)) = tokio::time::timeout(BETWEEN_CANCELS, ended).await {
                return;
            }
        }
        // The server ends the session either way; saying goodbye only keeps its log quiet.
        frontend::terminate(&mut self.wire.outgoing);
        _ = self.wire.flush().await;
    }

    async fn cancel(&self) -> Result<()> {
        let mut wire = self.route.open(None).await?.wire;
        frontend::cancel_request(self.key.0, self.key.1, &mut wire.outgoing);
        wire.flush().await?;
        // The only answer is that the server hangs up, once it has acted.
        _ = wire.receive().await;
        Ok(())
    }

    /// All in one round trip, so that a pooler cannot change servers between the parts.
    async fn query_as(
        &mut self,
        name: &str,
        sql: &str,
        parameters: &[Parameter<'_>],
    ) -> Result<Vec<Row>> {
        self.request(|out| parse_and_run(name, sql, parameters, out).map(|()| frontend::sync(out)))
            .await?;
        self.collect_rows().await
    }

    async fn request(
        &mut self,
        write: impl FnOnce(&mut BytesMut) -> std::io::Result<()>,
    ) -> Result<()> {
        self.begin_request(write)?;
        self.flush().await
    }

    fn begin_request(
        &mut self,
        write: impl FnOnce(&mut BytesMut) -> std::io::Result<()>,
    ) -> Result<()> {
        if self.is_busy() {
            return Err(Error::Io(std::io::Error::other("an earlier request was broken off")));
        }
        if let Err(cause) = write(&mut self.wire.outgoing) {
            self.wire.outgoing.clear();
            return Err(Error::data(format!("a statement cannot be sent: {cause}")));
        }
        self.state = State::Busy;
        Ok(())
    }

    /// A server that has hung up may have said why first.
    async fn flush(&mut self) -> Result<()> {
        self.wire.flush().await.map_err(|error| match self.wire.receive().now_or_never() {
            Some(Ok(Message::ErrorResponse(body))) => Error::from_server(&body),
            _ => error,
        })
    }

    async fn collect_rows(&mut self) -> Result<Vec<Row>> {
        let mut rows = Vec::new();
        while let Some(reply) = self.next().await? {
            if let Reply::Row(row) = reply {
                rows.push(row);
            }
        }
        Ok(rows)
    }

    async fn skip_replies(&mut self) -> Result<()> {
        while self.is_busy() {
            if let Message::ReadyForQuery(body) = self.wire.receive().await? {
                self.become_ready(body.status());
            }
        }
        Ok(())
    }

    fn become_ready(&mut self, status: u8) {
        (self.state, self.in_transaction) = (State::Ready, status != b'I');
    }
}

fn parse_and_run(
    name: &str,
    sql: &str,
    parameters: &[Parameter],
    out: &mut BytesMut,
) -> std::io::Result<()> {
    frontend::parse(name, sql, parameters.iter().map(Parameter::type_oid), out)?;
    frontend::describe(b'S', name, out)?;
    run(name, parameters, out)
}

fn run(name: &str, parameters: &[Parameter], out: &mut BytesMut) -> std::io::Result<()> {
    match frontend::bind("", name, BINARY, parameters, Parameter::write, BINARY, out) {
        Ok(()) => frontend::execute("", 0, out),
        Err(BindError::Conversion(cause)) => Err(std::io::Error::other(cause)),
        Err(BindError::Serialization(cause)) => Err(cause),
    }
}
