//! Reading the edits of Devices, and signing them.

use arpscope_api::{DeviceSpec, ObjectKey};
use sqlx::{Row, any::AnyRow};

use super::{
    Page, Store,
    sql::{self, Sql, Value},
};
use crate::{
    register::{Cells, Edit, Signature},
    scope::Scope,
};

/// A signature whose edit has not come about within this many seconds is dropped.
pub(super) const SIGNATURES_LAST: i64 = 30 * 86_400;

const SELECT: &str = "SELECT id, edits.site, edits.device, record FROM";

pub(crate) struct StoredEdit {
    pub(crate) id: i64,
    pub(crate) site: String,
    /// As `namespace/name`.
    pub(crate) device: String,
    pub(crate) edit: Edit,
}

fn read(row: &AnyRow) -> anyhow::Result<StoredEdit> {
    Ok(StoredEdit {
        id: row.try_get("id")?,
        site: row.try_get("site")?,
        device: row.try_get("device")?,
        edit: sql::json(row, "record")?,
    })
}

#[derive(Debug, Default)]
pub(crate) struct EditFilter {
    pub(crate) device: Option<ObjectKey>,
    pub(crate) since: Option<i64>,
    pub(crate) until: Option<i64>,
    /// The time and the id of the last edit on the previous page.
    pub(crate) after: Option<(i64, i64)>,
}

impl Store {
    /// The edits that pass the filter, latest first.
    pub(crate) async fn edits(
        &self,
        scope: &Scope,
        filter: &EditFilter,
        limit: usize,
    ) -> anyhow::Result<Page<StoredEdit>> {
        let mut sql = Sql::new(SELECT)
            .push("edits WHERE TRUE")
            .in_scope(scope)
            .with_optional("AND device = ?", filter.device.as_ref().map(|key| Value::text(Some(key))))
            .with_optional("AND at >= ?", filter.since)
            .with_optional("AND at <= ?", filter.until);
        if let Some((at, id)) = filter.after {
            sql = sql.with("AND at <= ? AND (at < ? OR id < ?)", [at, at, id]);
        }
        let rows = self.fetch(sql.push("ORDER BY at DESC, id DESC").page(limit)).await?;
        let edits = rows.iter().map(read).collect::<anyhow::Result<_>>()?;
        Ok(Page::new(edits, limit, |last| format!("{},{}", last.edit.at, last.id)))
    }

    /// The edit that each of a Site's Devices had last had at a time, and every later one, the earliest first.
    pub(crate) async fn edits_from(&self, site: &str, at: i64) -> anyhow::Result<Vec<StoredEdit>> {
        let sql = Sql::new(SELECT)
            .with("entries JOIN edits ON id = edit WHERE entries.site = ?", [site])
            .with("AND since <= ? AND (until IS NULL OR until > ?) UNION ALL", [at; 2])
            .push(SELECT)
            .with("edits WHERE site = ?", [site])
            .with("AND at + 0 > ? ORDER BY id", [at]);
        self.fetch(sql).await?.iter().map(read).collect()
    }

    /// Notes who is about to give a Device this spec, or with None to remove it.
    pub(crate) async fn sign(
        &self,
        site: &str,
        device: &ObjectKey,
        spec: Option<&DeviceSpec>,
        Signature { person, reason }: Signature,
        now: i64,
    ) -> anyhow::Result<()> {
        let digest = spec.map(Cells::of).unwrap_or_default().digest();
        let texts =
            [Some(site.to_owned()), Some(device.to_string()), Some(digest), Some(person), reason].map(Value::text);
        let sql = Sql::new("INSERT INTO signatures (site, device, digest, person, reason, at) VALUES")
            .list(texts.into_iter().chain([now.into()]))
            .push("ON CONFLICT (site, device, digest)")
            .push("DO UPDATE SET person = excluded.person, reason = excluded.reason, at = excluded.at");
        self.write(sql).await
    }

    /// Takes back someone's signatures of a Device, since their edit was not made.
    pub(crate) async fn unsign(&self, site: &str, device: &ObjectKey, person: &str) -> anyhow::Result<()> {
        let sql = Sql::new("DELETE FROM signatures");
        self.write(sql.with("WHERE site = ? AND device = ? AND person = ?", [site, &device.to_string(), person])).await
    }
}
