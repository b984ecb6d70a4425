//! Walking one switch's columns: one request at a time, at a gentle pace, and within bounds.

use std::time::Duration;

use tokio::time::{Instant, sleep_until};

use crate::{
    agent::{Agent, Fault, Variable},
    mib::Column,
    tables::{Rows, Value},
};

/// The least time from one request to the next, which makes under 20 a second.
const SPACING: Duration = Duration::from_millis(52);
/// The requests that SNMPv3 may add to the first one of a view, to learn the agent's identity and its time.
const HANDSHAKE: u32 = 2;
/// How many rows a request asks for, unless the switch can't cope. Their answer usually fits one frame.
pub(crate) const FULL_BATCH: u32 = 25;
/// How often a request is sent to a switch that doesn't answer it.
const ATTEMPTS: u32 = 3;
/// The same, for the first request of a poll.
const FIRST_ATTEMPTS: u32 = 2;
const MAX_ROWS_A_COLUMN: usize = 16_384;
const MAX_ROWS_A_POLL: usize = 60_000;
const LONGEST_POLL: Duration = Duration::from_mins(5);

/// One poll's requests.
pub(crate) struct Walker<'a, A> {
    agent: &'a mut A,
    /// How many rows the next request asks for.
    pub(crate) batch: u32,
    /// The view of the last request. None before the first.
    last_view: Option<Option<u16>>,
    next_at: Instant,
    deadline: Instant,
    rows_left: usize,
}

impl<'a, A: Agent> Walker<'a, A> {
    pub(crate) fn new(agent: &'a mut A, batch: u32) -> Self {
        let now = Instant::now();
        Self { agent, batch, last_view: None, next_at: now, deadline: now + LONGEST_POLL, rows_left: MAX_ROWS_A_POLL }
    }

    /// Waits until a request may be sent, and gives that time.
    async fn pace(&mut self) -> Result<Instant, Fault> {
        if self.next_at > self.deadline {
            return Err(Fault::TooSlow);
        }
        sleep_until(self.next_at).await;
        Ok(Instant::now())
    }

    /// Sets the time of the next request. A slow switch rests for as long as it took to answer.
    fn rest<T>(&mut self, sent_at: Instant, vlan: Option<u16>, answer: &Result<T, Fault>) {
        let now = Instant::now();
        let worked = if answer.is_ok() { now - sent_at } else { Duration::ZERO };
        let is_new_view = self.last_view.replace(vlan) != Some(vlan);
        let earliest = if is_new_view { now + SPACING * (1 + HANDSHAKE) } else { sent_at + SPACING };
        self.next_at = earliest.max(now + worked);
    }

    /// Gets one row of each of these columns. A missing object gives [`Value::Other`].
    pub(crate) async fn get(&mut self, columns: &[Column], index: u32) -> Result<Vec<Value>, Fault> {
        let oids: Vec<Vec<u32>> = columns.iter().map(|column| [column.arcs(), vec![index]].concat()).collect();
        let is_first = self.last_view.is_none();
        for _ in 0..if is_first { FIRST_ATTEMPTS } else { ATTEMPTS } {
            let sent_at = self.pace().await?;
            let answer = self.agent.get(&oids).await;
            self.rest(sent_at, None, &answer);
            match answer {
                Err(Fault::Silence) => {}
                Err(fault) => return Err(fault),
                Ok(found) => {
                    let value = |oid| found.iter().find(|(given, _)| given == oid).map(|(_, value)| value.clone());
                    return Ok(oids.iter().map(|oid| value(oid).unwrap_or(Value::Other)).collect());
                }
            }
        }
        Err(if is_first { self.agent.explain_silence().await } else { Fault::Silence })
    }

    /// The objects after an OID. Some switches answer a large request with an error, and some not at all.
    async fn next_batch(&mut self, vlan: Option<u16>, after: &[u32]) -> Result<Vec<Variable>, Fault> {
        let mut silences = 0;
        loop {
            let sent_at = self.pace().await?;
            let answer = self.agent.get_bulk(vlan, after, self.batch).await;
            self.rest(sent_at, vlan, &answer);
            match answer {
                Ok(variables) if !variables.is_empty() => return Ok(variables),
                Err(Fault::Silence) if silences + 1 < ATTEMPTS => {
                    silences += 1;
                    self.batch = self.batch.div_ceil(3);
                }
                Ok(_) | Err(Fault::TooBig) if self.batch > 1 => self.batch /= 2,
                Ok(_) => return Err(Fault::TooBig),
                Err(fault) => return Err(fault),
            }
        }
    }

    /// All the rows of a column, which may come in any order.
    pub(crate) async fn walk(&mut self, vlan: Option<u16>, column: Column) -> Result<Rows, Fault> {
        let prefix = column.arcs();
        let mut rows = Rows::new();
        let mut after = prefix.clone();
        loop {
            let known = rows.len();
            for (oid, value) in self.next_batch(vlan, &after).await? {
                match oid.strip_prefix(prefix.as_slice()) {
                    _ if value == Value::End => return Ok(rows),
                    None if oid < prefix => return Err(Fault::Loop),
                    None => return Ok(rows),
                    Some(_) if rows.len() == MAX_ROWS_A_COLUMN || self.rows_left == 0 => {
                        return Err(Fault::TooManyRows);
                    }
                    Some(index) => rows.insert(index.into(), value),
                };
                self.rows_left -= 1;
                after = oid;
            }
            if rows.len() == known {
                return Err(Fault::Loop);
            }
        }
    }
}
