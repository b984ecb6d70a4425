//! Deleting expired history, a little at a time so that recording is not held up.

use std::time::Duration;

use arpscope_notation::Span;
use sqlx::Row;

use super::{Writer, edits::SIGNATURES_LAST, sql::Sql};

/// The most machines, among those that no agent lists any more, whose history a Site keeps. This bounds the damage from
/// a flood of forged MACs.
const MAX_FORMER_MACHINES: i64 = 20_000;
/// The most rows that one step deletes from a table.
const ROWS_A_STEP: i64 = 2000;
const MACHINES_A_STEP: i64 = 100;

#[derive(Clone, Copy, Debug, Default, clap::Args)]
pub(crate) struct Retention {
    /// How long history is kept
    #[arg(long = "retention", value_name = "DURATION", default_value = "400d")]
    all: Span,

    /// How long a guest's history is kept, if that is shorter
    #[arg(long = "guest-retention", value_name = "DURATION", default_value = "30d")]
    guests: Span,
}

impl Retention {
    fn of(self, is_guest: bool) -> Duration {
        if is_guest { self.guests.min(self.all) } else { self.all }.into()
    }

    /// The earliest time of which history is kept.
    pub(crate) fn horizon(self, is_guest: bool, now: i64) -> i64 {
        now - self.of(is_guest).as_secs().cast_signed()
    }

    /// How often to delete.
    pub(crate) fn interval(self) -> Duration {
        (self.of(true) / 30).clamp(Duration::from_secs(2), Duration::from_hours(1))
    }
}

/// The tables of a machine's history: the table's name, its key columns, and the condition for a row to be older than
/// `?`.
const TABLES: [(&str, &str, &str); 4] = [
    ("changes", "id", "at < ? AND at < ?"),
    ("outages", "mac, site, since", "since < ? AND until < ?"),
    ("gaps", "mac, site, since", "since < ? AND until < ?"),
    ("holdings", "mac, site, ip, since", "since < ? AND until < ?"),
];

impl Writer {
    /// Deletes some of what has expired, and says whether there may be more.
    pub(crate) async fn expire(&mut self, retention: Retention, now: i64) -> anyhow::Result<bool> {
        let [horizon, guest_horizon] = [false, true].map(|is_guest| retention.horizon(is_guest, now));
        self.begin().await?;
        let mut has_more = false;
        for (table, key, is_old) in TABLES {
            let delete = Sql::new("DELETE FROM").push(table).push("WHERE (").push(key).push(") IN (SELECT").push(key);
            let old = delete.clone().push("FROM").push(table).push("WHERE").with(is_old, [horizon; 2]);
            let guests =
                "(SELECT site AS guest_site, mac AS guest FROM machines WHERE is_guest = 1) AS guests CROSS JOIN";
            let of_guests =
                delete.push("FROM").push(guests).push(table).push("WHERE mac = guest AND site = guest_site AND");
            for sql in [old, of_guests.with(is_old, [guest_horizon; 2])] {
                let deleted = sql.with("LIMIT ?) RETURNING 1", [ROWS_A_STEP]).fetch(&mut self.connection).await?;
                has_more |= deleted.len() as i64 == ROWS_A_STEP;
            }
        }
        has_more |= self.expire_incidents(horizon, MACHINES_A_STEP, now).await?;
        Sql::new("DELETE FROM signatures")
            .with("WHERE at < ?", [now - SIGNATURES_LAST])
            .fetch(&mut self.connection)
            .await?;
        Sql::new("DELETE FROM sessions").with("WHERE expires < ?", [now]).fetch(&mut self.connection).await?;

        let former = Sql::new("SELECT site, mac FROM machines WHERE is_listed = 0 AND");
        let gone = former.clone().with("(COALESCE(last_heard, 0) < ?", [horizon]);
        has_more |=
            self.forget(gone.with("OR is_guest = 1 AND last_heard < ?)", [guest_horizon]), MACHINES_A_STEP).await?;
        let crowded = Sql::new("SELECT site, COUNT(*) AS count FROM machines WHERE is_listed = 0 GROUP BY site");
        for row in
            crowded.with("HAVING COUNT(*) > ? LIMIT 1", [MAX_FORMER_MACHINES]).fetch(&mut self.connection).await?
        {
            let excess = row.try_get::<i64, _>("count")? - MAX_FORMER_MACHINES;
            // A machine that was once a Device's is part of that Device's past, so passers-by go first.
            let oldest = former
                .clone()
                .with("site = ? ORDER BY", [row.try_get::<&str, _>("site")?])
                .push("EXISTS (SELECT 1 FROM links WHERE links.mac = machines.mac AND links.site = machines.site), last_heard");
            has_more |= self.forget(oldest, excess.min(MACHINES_A_STEP)).await?;
        }
        self.commit().await?;
        Ok(has_more)
    }

    /// Deletes the whole history of the first `limit` machines that a query gives. Returns whether there were any.
    async fn forget(&mut self, machines: Sql, limit: i64) -> anyhow::Result<bool> {
        let rows = machines.with("LIMIT ?", [limit]).fetch(&mut self.connection).await?;
        for row in &rows {
            self.delete_machine(row.try_get("site")?, row.try_get("mac")?).await?;
        }
        Ok(!rows.is_empty())
    }
}
