//! Maintenance windows.

use sqlx::{Row, any::AnyRow};

use super::{
    Page, Store,
    sql::{Sql, Value},
};
use crate::{incidents::Maintenance, scope::Scope};

pub(super) fn read(row: &AnyRow) -> anyhow::Result<Maintenance> {
    Ok(Maintenance {
        id: row.try_get("id")?,
        site: row.try_get("site")?,
        device: row.try_get("device")?,
        since: row.try_get("since")?,
        until: row.try_get("until")?,
        reason: row.try_get("reason")?,
        author: row.try_get("author")?,
    })
}

impl Store {
    /// The windows that end after a time, by id.
    pub(crate) async fn maintenance(
        &self,
        scope: &Scope,
        since: i64,
        after: Option<&str>,
        limit: usize,
    ) -> anyhow::Result<Page<Maintenance>> {
        let sql = Sql::new("SELECT * FROM maintenance").with("WHERE until > ?", [since]).in_scope(scope);
        let rows = self.fetch(sql.with_optional("AND id > ?", after).push("ORDER BY id").page(limit)).await?;
        Ok(Page::new(rows.iter().map(read).collect::<anyhow::Result<_>>()?, limit, |last: &Maintenance| {
            last.id.clone()
        }))
    }

    /// Begins a window, in place of any that its Site or Device has.
    pub(crate) async fn begin_maintenance(&self, window: &Maintenance) -> anyhow::Result<()> {
        let Maintenance { id, site, device, since, until, reason, author } = window;
        let [id, site, reason, author] = [id, site, reason, author].map(|text| Value::from(text.as_str()));
        let values =
            [id, site, Value::text(device.as_ref()), (*since).into(), (*until).into(), reason, author, 1.into()];
        let insert =
            Sql::new("INSERT INTO maintenance (id, site, device, since, until, reason, author, is_news) VALUES");
        // The new one comes first, so that no message slips out between the two.
        self.write(insert.list(values).push("ON CONFLICT (id) DO NOTHING")).await?;
        self.write(ending(&window.site, device.as_deref(), *since).with("AND id != ?", [window.id.as_str()])).await
    }

    /// Ends the window of a Site or a Device. Returns false if it has none.
    pub(crate) async fn end_maintenance(&self, site: &str, device: Option<&str>, now: i64) -> anyhow::Result<bool> {
        self.write_if(ending(site, device, now)).await
    }
}

fn ending(site: &str, device: Option<&str>, now: i64) -> Sql {
    let sql = Sql::new("UPDATE maintenance SET is_news = 1,").with("until = ? WHERE until > ?", [now; 2]);
    sql.with("AND site = ? AND COALESCE(device, '') = ?", [site, device.unwrap_or_default()])
}
