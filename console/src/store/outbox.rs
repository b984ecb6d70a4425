//! The messages that wait for their receivers, and how delivery has gone.

use sqlx::{Row, any::AnyRow};

use super::{
    Store,
    sql::{self, Sql, Value},
};
use crate::incidents::{Message, News};

/// The most messages in a digest, and the most that an incident's page lists.
const MAX_MESSAGES: i64 = 2000;

/// A message in the outbox.
#[derive(Debug)]
pub(crate) struct Posted {
    id: i64,
    pub(crate) message: Message,
    /// When it was delivered, or given up.
    pub(crate) finished_at: Option<i64>,
    /// Why the last try failed.
    pub(crate) failure: Option<String>,
}

impl Posted {
    fn read(row: &AnyRow) -> anyhow::Result<Self> {
        Ok(Self {
            id: row.try_get("id")?,
            message: sql::json(row, "message")?,
            finished_at: row.try_get("finished_at")?,
            failure: row.try_get("failure")?,
        })
    }
}

pub(crate) struct FailingReceiver {
    pub(crate) name: String,
    pub(crate) since: i64,
    pub(crate) cause: String,
}

/// A receiver's waiting messages that no earlier one about their incident is ahead of.
fn ready(receiver: &str) -> Sql {
    Sql::new("SELECT * FROM outbox").with("WHERE receiver = ? AND finished_at IS NULL", [receiver]).push(
        "AND NOT EXISTS (SELECT 1 FROM outbox AS earlier WHERE earlier.incident = outbox.incident \
         AND earlier.receiver = outbox.receiver AND earlier.id < outbox.id AND earlier.finished_at IS NULL)",
    )
}

impl Store {
    async fn read_posted(&self, sql: Sql) -> anyhow::Result<Vec<Posted>> {
        self.fetch(sql).await?.iter().map(Posted::read).collect()
    }

    /// The message to try next, leaving out those of the digests that are `held`. One that keeps failing goes last, so
    /// that it holds up only its own incident.
    pub(crate) async fn next_message(&self, receiver: &str, held: &[News]) -> anyhow::Result<Option<Posted>> {
        let sql =
            held.iter().fold(ready(receiver), |sql, news| sql.with("AND digest != ?", [news.to_string().as_str()]));
        Ok(self.read_posted(sql.push("ORDER BY attempts, id LIMIT 1")).await?.pop())
    }

    /// The messages that make up a digest.
    pub(crate) async fn digest(&self, receiver: &str, news: News) -> anyhow::Result<Vec<Posted>> {
        let sql = ready(receiver).with("AND digest = ?", [news.to_string().as_str()]);
        self.read_posted(sql.with("ORDER BY id LIMIT ?", [MAX_MESSAGES])).await
    }

    /// The latest message that a receiver has got of each incident that it takes to be open.
    pub(crate) async fn standing_messages(&self, receiver: &str) -> anyhow::Result<Vec<Posted>> {
        let sql = Sql::new("SELECT * FROM outbox WHERE id IN (SELECT MAX(outbox.id) FROM incidents JOIN outbox ON incident = incidents.id")
            .with("WHERE closed_at IS NULL AND receiver = ? AND finished_at IS NOT NULL GROUP BY incident)", [receiver]);
        let mut latest = self.read_posted(sql).await?;
        latest.retain(|posted| posted.message.news != News::Closed);
        Ok(latest)
    }

    pub(crate) async fn messages_about(&self, incident: &str) -> anyhow::Result<Vec<Posted>> {
        let sql = Sql::new("SELECT * FROM outbox").with("WHERE incident = ?", [incident]);
        self.read_posted(sql.with("ORDER BY id LIMIT ?", [MAX_MESSAGES])).await
    }

    /// Notes a try. `finished_at` is None if there is to be another.
    pub(crate) async fn note_attempt(
        &self,
        posted: &[Posted],
        finished_at: Option<i64>,
        failure: Option<&str>,
    ) -> anyhow::Result<()> {
        let sql = Sql::new("UPDATE outbox SET attempts = attempts + 1,")
            .with("finished_at = ?, failure = ?", [finished_at.into(), Value::text(failure)]);
        self.write(sql.push("WHERE finished_at IS NULL AND id IN").list(posted.iter().map(|posted| posted.id))).await
    }

    pub(crate) async fn failing_receivers(&self) -> anyhow::Result<Vec<FailingReceiver>> {
        let read = |row: &AnyRow| {
            Ok(FailingReceiver {
                name: row.try_get("name")?,
                since: row.try_get("since")?,
                cause: row.try_get("cause")?,
            })
        };
        self.fetch(Sql::new("SELECT * FROM failing_receivers ORDER BY name")).await?.iter().map(read).collect()
    }

    /// Notes why a receiver fails, or with None that it works.
    pub(crate) async fn set_failing(&self, receiver: &str, cause: Option<&str>, now: i64) -> anyhow::Result<()> {
        self.write(match cause {
            Some(cause) => Sql::new("INSERT INTO failing_receivers (name, since, cause) VALUES")
                .list([Value::from(receiver), now.into(), cause.into()])
                .push("ON CONFLICT (name) DO UPDATE SET cause = excluded.cause"),
            None => Sql::new("DELETE FROM failing_receivers").with("WHERE name = ?", [receiver]),
        })
        .await
    }
}
