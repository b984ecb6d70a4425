//! The recorder's part in incidents. An incident and its messages are written in one transaction.

use std::collections::{BTreeMap, BTreeSet};

use sqlx::Row;

use super::{
    Writer, incidents, maintenance,
    sql::{Sql, Value},
    writer::{Upsert, to_json},
};
use crate::incidents::{Casebook, Memory, Message, REOPENS_WITHIN};

/// A message that could not be delivered for this long is given up.
const GIVE_UP_AFTER: i64 = 7 * 86_400;

fn memories() -> Upsert {
    Upsert::new("INSERT INTO casebooks (name, record)", "ON CONFLICT (name) DO UPDATE SET record = excluded.record")
}

impl Writer {
    /// Within a restore, notes in each casebook that messages may have been sent since it was written.
    pub(super) async fn mark_casebooks_restored(&mut self) -> anyhow::Result<()> {
        let mut marked = memories();
        for (site, memory) in self.by_name::<Memory>(Sql::new("SELECT name, record FROM casebooks")).await? {
            marked.rows.push(vec![site.as_str().into(), to_json(&memory.restored())]);
        }
        marked.run(&mut self.connection).await
    }

    async fn load_casebooks(&mut self, sites: &[&str], now: i64) -> anyhow::Result<BTreeMap<String, Casebook>> {
        let names = || sites.iter().copied();
        let mut memories =
            self.by_name(Sql::new("SELECT name, record FROM casebooks WHERE name IN").list(names())).await?;
        let begin = |site: &str| {
            (site.to_owned(), Casebook { memory: memories.remove(site).unwrap_or_default(), ..Casebook::default() })
        };
        let mut casebooks: BTreeMap<String, Casebook> = names().map(begin).collect();
        let recent = Sql::new("SELECT record, acknowledgement FROM incidents WHERE site IN").list(names());
        let recent =
            recent.with("AND (closed_at IS NULL OR closed_at >= ?) ORDER BY opened_at, id", [now - REOPENS_WITHIN]);
        for row in recent.fetch(&mut self.connection).await? {
            let incident = incidents::read(&row)?;
            casebooks.entry(incident.site.clone()).or_default().incidents.push(incident);
        }
        let lasting = Sql::new("SELECT * FROM maintenance WHERE site IN").list(names()).with("AND until > ?", [now]);
        for row in lasting.fetch(&mut self.connection).await? {
            let window = maintenance::read(&row)?;
            casebooks.entry(window.site.clone()).or_default().maintenance.push(window);
        }
        Ok(casebooks)
    }

    /// Within a transaction, calls `review` on each Site's casebook, and stores what changed with the messages that it
    /// gives. Returns how many rows each Site wrote.
    pub(super) async fn update_casebooks(
        &mut self,
        sites: &[&str],
        mut review: impl FnMut(&str, &mut Casebook) -> Vec<Message>,
        now: i64,
    ) -> anyhow::Result<BTreeMap<String, usize>> {
        let mut memories = memories();
        let mut incidents = Upsert::new(
            "INSERT INTO incidents (id, site, severity, opened_at, closed_at, record)",
            "ON CONFLICT (id) DO UPDATE SET severity = excluded.severity, closed_at = excluded.closed_at, record = excluded.record",
        );
        let mut messages = Vec::new();
        let mut written = BTreeMap::new();
        for (site, mut casebook) in self.load_casebooks(sites, now).await? {
            let before = casebook.clone();
            let rows_before = memories.rows.len() + incidents.rows.len() + messages.len();
            messages.extend(review(&site, &mut casebook));
            if casebook.memory != before.memory {
                memories.rows.push(vec![site.as_str().into(), to_json(&casebook.memory)]);
            }
            for (_, incident) in casebook
                .incidents
                .iter()
                .enumerate()
                .filter(|&(index, incident)| before.incidents.get(index) != Some(incident))
            {
                incidents.rows.push(vec![
                    incident.id.as_str().into(),
                    site.as_str().into(),
                    (incident.severity as i64).into(),
                    incident.opened_at.into(),
                    incident.closed_at.into(),
                    to_json(incident),
                ]);
            }
            written.insert(site, memories.rows.len() + incidents.rows.len() + messages.len() - rows_before);
        }
        memories.run(&mut self.connection).await?;
        incidents.run(&mut self.connection).await?;
        self.post(&messages).await?;
        Ok(written)
    }

    async fn post(&mut self, messages: &[Message]) -> anyhow::Result<()> {
        if messages.is_empty() {
            return Ok(());
        }
        let last =
            self.fetch_number(Sql::new("SELECT id FROM outbox ORDER BY id DESC LIMIT 1")).await?.unwrap_or_default();
        let mut outbox = Upsert::new("INSERT INTO outbox (id, receiver, incident, digest, at, message)", "");
        for (id, message) in (last + 1..).zip(messages) {
            let digest = if message.joins_a_digest() { message.news.to_string() } else { String::new() };
            let [receiver, incident, digest] =
                [&message.receiver, &message.incident.id, &digest].map(|text| Value::from(text.as_str()));
            outbox.rows.push(vec![id.into(), receiver, incident, digest, message.at.into(), to_json(message)]);
        }
        outbox.run(&mut self.connection).await
    }

    /// A number that changes when an incident opens, closes, grows or is acknowledged, or when maintenance does.
    pub(crate) async fn incidents_mark(&mut self, now: i64) -> anyhow::Result<i64> {
        let sql = Sql::new("SELECT CAST(COALESCE(SUM(mark), 0) AS BIGINT) FROM (")
            .push("SELECT opened_at + LENGTH(record) + COALESCE(LENGTH(acknowledgement), 0) AS mark FROM incidents WHERE closed_at IS NULL")
            .with("UNION ALL SELECT until FROM maintenance WHERE until > ?) AS marks", [now]);
        Ok(self.fetch_number(sql).await?.unwrap_or_default())
    }

    pub(crate) async fn sites_with_open_incidents(&mut self) -> anyhow::Result<BTreeSet<String>> {
        self.site_names(Sql::new("SELECT DISTINCT site FROM incidents WHERE closed_at IS NULL")).await
    }

    /// The Sites at which someone has acknowledged an incident or changed maintenance since this was last called.
    pub(crate) async fn take_news(&mut self) -> anyhow::Result<BTreeSet<String>> {
        let any = "SELECT site FROM incidents WHERE is_news = 1 UNION SELECT site FROM maintenance WHERE is_news = 1";
        let mut sites = self.site_names(Sql::new(any)).await?;
        if !sites.is_empty() {
            self.begin().await?;
            for table in ["incidents", "maintenance"] {
                sites.extend(
                    self.site_names(
                        Sql::new("UPDATE").push(table).push("SET is_news = 0 WHERE is_news = 1 RETURNING site"),
                    )
                    .await?,
                );
            }
            self.commit().await?;
        }
        Ok(sites)
    }

    /// Within a transaction, deletes up to `limit` of the incidents that closed before the horizon. Says if there may be more.
    pub(super) async fn expire_incidents(&mut self, horizon: i64, limit: i64, now: i64) -> anyhow::Result<bool> {
        let old = Sql::new("DELETE FROM incidents WHERE id IN (SELECT id FROM incidents")
            .with("WHERE opened_at < ? AND closed_at < ?", [horizon; 2])
            .push("AND NOT EXISTS (SELECT 1 FROM outbox WHERE incident = incidents.id AND finished_at IS NULL)")
            .with("LIMIT ?) RETURNING id", [limit]);
        let deleted = old.fetch(&mut self.connection).await?;
        let ids = deleted.iter().map(|row| row.try_get::<&str, _>("id")).collect::<Result<Vec<_>, _>>()?;
        let statements = [
            Sql::new("DELETE FROM outbox WHERE incident IN").list(ids),
            Sql::new("DELETE FROM maintenance").with("WHERE until < ?", [horizon]),
            Sql::new("UPDATE outbox SET failure = 'it was given up after 7 days',")
                .with("finished_at = ? WHERE finished_at IS NULL AND at < ?", [now, now - GIVE_UP_AFTER]),
        ];
        for statement in statements {
            statement.fetch(&mut self.connection).await?;
        }
        Ok(deleted.len() as i64 == limit)
    }
}
