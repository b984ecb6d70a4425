//! Reading incidents, and acknowledging them.

use sqlx::{Row, any::AnyRow};

use super::{
    Page, Store,
    sql::{self, Sql},
    writer::to_json,
};
use crate::{
    incidents::{Acknowledgement, Incident},
    scope::Scope,
};

const SELECT: &str = "SELECT record, acknowledgement FROM incidents WHERE";

pub(super) fn read(row: &AnyRow) -> anyhow::Result<Incident> {
    let is_acknowledged = row.try_get::<Option<&str>, _>("acknowledgement")?.is_some();
    let acknowledgement = is_acknowledged.then(|| sql::json(row, "acknowledgement")).transpose()?;
    let mut incident: Incident = sql::json(row, "record")?;
    incident.acknowledgement = acknowledgement;
    Ok(incident)
}

#[derive(Debug, Default)]
pub(crate) struct IncidentFilter {
    pub(crate) is_open: Option<bool>,
    /// Keeps the incidents that were open at some time from this one on.
    pub(crate) since: Option<i64>,
    /// The opening time and the id of the last incident on the previous page.
    pub(crate) after: Option<(i64, String)>,
}

impl Store {
    async fn read_incidents(&self, sql: Sql) -> anyhow::Result<Vec<Incident>> {
        self.fetch(sql).await?.iter().map(read).collect()
    }

    /// The incidents that pass the filter, latest first.
    pub(crate) async fn incidents(
        &self,
        scope: &Scope,
        filter: &IncidentFilter,
        limit: usize,
    ) -> anyhow::Result<Page<Incident>> {
        let state = match filter.is_open {
            Some(true) => "closed_at IS NULL",
            Some(false) => "closed_at IS NOT NULL",
            None => "TRUE",
        };
        let mut sql = Sql::new(SELECT)
            .push(state)
            .in_scope(scope)
            .with_optional("AND (closed_at IS NULL OR closed_at >= ?)", filter.since);
        if let Some((at, id)) = &filter.after {
            sql = sql.with("AND opened_at <= ? AND (opened_at < ?", [*at; 2]).with("OR id < ?)", [id.as_str()]);
        }
        let found = self.read_incidents(sql.push("ORDER BY opened_at DESC, id DESC").page(limit)).await?;
        Ok(Page::new(found, limit, |last| format!("{},{}", last.opened_at, last.id)))
    }

    /// The most urgent of the open incidents, and how many are open.
    pub(crate) async fn leading_incidents(&self, scope: &Scope, limit: i64) -> anyhow::Result<(Vec<Incident>, usize)> {
        let sql = Sql::new(
            "SELECT record, acknowledgement, COUNT(*) OVER () AS total FROM incidents WHERE closed_at IS NULL",
        );
        let rows =
            self.fetch(sql.in_scope(scope).with("ORDER BY severity DESC, opened_at DESC, id LIMIT ?", [limit])).await?;
        let total: i64 = rows.first().map_or(Ok(0), |row| row.try_get("total"))?;
        Ok((rows.iter().map(read).collect::<anyhow::Result<_>>()?, total.try_into()?))
    }

    pub(crate) async fn incident(&self, id: &str) -> anyhow::Result<Option<Incident>> {
        Ok(self.read_incidents(Sql::new(SELECT).with("id = ?", [id])).await?.pop())
    }

    /// Returns false if the incident is closed, or is acknowledged already.
    pub(crate) async fn acknowledge(&self, id: &str, acknowledgement: &Acknowledgement) -> anyhow::Result<bool> {
        let sql = Sql::new("UPDATE incidents SET is_news = 1,")
            .with("acknowledgement = ? WHERE id = ?", [to_json(acknowledgement), id.into()]);
        self.write_if(sql.push("AND acknowledgement IS NULL AND closed_at IS NULL")).await
    }
}
