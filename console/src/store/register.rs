//! The recorder's part in the register's past.

use std::collections::{BTreeMap, BTreeSet};

use arpscope_api::Device;
use arpscope_fleet::Field;
use arpscope_notation::text::shortened;
use kube::ResourceExt;
use sqlx::Row;

use super::{
    Writer,
    sql::{self, Sql, Value},
    writer::{ROWS_A_STATEMENT, Upsert, to_json},
};
use crate::register::{Action, Cells, Edit, Register, Sighting, Signature, mark};

/// A Device's Site, and its `namespace/name`.
type Place = (String, String);

/// The most bytes of a title or a category. Another cluster's Devices need not keep to the schema.
const MAX_LABEL: usize = 800;

/// A Device's entry that still holds.
struct Current {
    mark: String,
    edit: i64,
}

fn entry((site, key): &Place, id: i64, edit: &Edit, device: &Device) -> Vec<Value> {
    let title = edit.cells.get(Field::DisplayName).map_or_else(|| device.name_any(), String::from);
    let labels = [&Field::Presence.get(&device.spec), &device.spec.category, &title];
    let row = [site.as_str().into(), key.as_str().into(), edit.at.into(), id.into(), mark(device).as_str().into()];
    let is_first = i64::from(edit.action == Action::Present).into();
    row.into_iter()
        .chain([is_first])
        .chain(labels.map(|label| Value::text(Some(shortened(label, MAX_LABEL)))))
        .collect()
}

impl Writer {
    /// Stores the terms that have changed. Returns when each Site was first recorded, and counts its rows in `written`.
    async fn update_terms(
        &mut self,
        registers: &BTreeMap<String, Register>,
        written: &mut BTreeMap<String, usize>,
        now: i64,
    ) -> anyhow::Result<BTreeMap<String, i64>> {
        let sql = Sql::new("SELECT terms.site, began, since, record FROM terms JOIN (")
            .push("SELECT site, MIN(since) AS began, MAX(since) AS latest FROM terms WHERE site IN")
            .list(registers.keys().map(String::as_str))
            .push("GROUP BY site) AS ends ON terms.site = ends.site AND since = latest");
        let rows = sql.fetch(&mut self.connection).await?;
        let stored =
            rows.iter().map(|row| Ok((row.try_get("site")?, row))).collect::<anyhow::Result<BTreeMap<&str, _>>>()?;
        let mut upsert = Upsert::new(
            "INSERT INTO terms (site, since, record)",
            "ON CONFLICT (site, since) DO UPDATE SET record = excluded.record",
        );
        let mut began = BTreeMap::new();
        for (site, register) in registers {
            let (since, changed) = match stored.get(site.as_str()) {
                Some(row) => {
                    began.insert(site.clone(), row.try_get("began")?);
                    let last = sql::json(row, "record")?;
                    (now.max(row.try_get("since")?), register.terms.clone().filter(|terms| *terms != last))
                }
                None => (now, register.terms.clone().or((!register.devices.is_empty()).then(Default::default))),
            };
            if let Some(terms) = changed {
                upsert.rows.push(vec![site.as_str().into(), since.into(), to_json(&terms)]);
                *written.entry(site.clone()).or_default() += 1;
            }
        }
        upsert.run(&mut self.connection).await?;
        Ok(began)
    }

    async fn current_entries(
        &mut self,
        registers: &BTreeMap<String, Register>,
    ) -> anyhow::Result<BTreeMap<Place, Current>> {
        let sql = Sql::new("SELECT site, device, mark, edit FROM entries WHERE until IS NULL AND site IN");
        let rows = sql.list(registers.keys().map(String::as_str)).fetch(&mut self.connection).await?;
        let entries = rows.iter().map(|row| {
            Ok((
                (row.try_get("site")?, row.try_get("device")?),
                Current { mark: row.try_get("mark")?, edit: row.try_get("edit")? },
            ))
        });
        entries.collect()
    }

    async fn edits_by_id(&mut self, ids: &[i64]) -> anyhow::Result<BTreeMap<i64, Edit>> {
        let mut edits = BTreeMap::new();
        for ids in ids.chunks(ROWS_A_STATEMENT) {
            let sql = Sql::new("SELECT id, record FROM edits WHERE id IN").list(ids.iter().copied());
            for row in sql.fetch(&mut self.connection).await? {
                edits.insert(row.try_get("id")?, sql::json(&row, "record")?);
            }
        }
        Ok(edits)
    }

    async fn signed_places(&mut self, registers: &BTreeMap<String, Register>) -> anyhow::Result<BTreeSet<Place>> {
        let sql =
            Sql::new("SELECT site, device FROM signatures WHERE site IN").list(registers.keys().map(String::as_str));
        sql.fetch(&mut self.connection)
            .await?
            .iter()
            .map(|row| Ok((row.try_get("site")?, row.try_get("device")?)))
            .collect()
    }

    async fn take_signature(
        &mut self,
        (site, key): &Place,
        device: Option<&Device>,
    ) -> anyhow::Result<Option<Signature>> {
        let digest = device.map(|device| Cells::of(&device.spec)).unwrap_or_default().digest();
        let sql = Sql::new("DELETE FROM signatures").with(
            "WHERE site = ? AND device = ? AND digest = ? RETURNING person, reason",
            [site, key, &digest].map(String::as_str),
        );
        let rows = sql.fetch(&mut self.connection).await?;
        rows.first()
            .map(|row| Ok(Signature { person: row.try_get("person")?, reason: row.try_get("reason")? }))
            .transpose()
    }

    /// Within a transaction, records how each Site's register differs from what is stored. Returns how many rows each
    /// Site wrote.
    pub(super) async fn update_registers(
        &mut self,
        registers: &BTreeMap<String, Register>,
        now: i64,
    ) -> anyhow::Result<BTreeMap<String, usize>> {
        let mut written = BTreeMap::new();
        let began = self.update_terms(registers, &mut written, now).await?;
        let mut gone = self.current_entries(registers).await?;
        let mut differences = Vec::new();
        for (site, register) in registers {
            for (key, device) in &register.devices {
                let place = (site.clone(), key.clone());
                let current = gone.remove(&place);
                if current.as_ref().is_none_or(|current| current.mark != mark(device)) {
                    differences.push((place, current.map(|current| current.edit), Some(&**device)));
                }
            }
        }
        differences.extend(gone.into_iter().map(|(place, current)| (place, Some(current.edit), None)));
        if differences.is_empty() {
            return Ok(written);
        }

        let lasts = self.edits_by_id(&Vec::from_iter(differences.iter().filter_map(|&(_, last, _)| last))).await?;
        let signed_places = self.signed_places(registers).await?;
        let last_id = self.last_edit().await?;
        let mut edits = Upsert::new("INSERT INTO edits (id, at, site, device, record)", "");
        let mut entries = Upsert::new(
            "INSERT INTO entries (site, device, since, edit, mark, is_first, presence, category, title)",
            "ON CONFLICT (site, device, since) DO UPDATE SET until = NULL, edit = excluded.edit, mark = excluded.mark, \
             presence = excluded.presence, category = excluded.category, title = excluded.title",
        );
        for (id, (place, last, device)) in (last_id + 1..).zip(differences) {
            let (site, key) = (place.0.as_str(), place.1.as_str());
            let signed = if signed_places.contains(&place) { self.take_signature(&place, device).await? } else { None };
            let sighting = Sighting { register: &registers[site], began: began.get(site).copied().unwrap_or(now), now };
            let edit = Edit::new(last.and_then(|id| lasts.get(&id)), device, signed, sighting);
            if last.is_some() {
                let end = Sql::new("UPDATE entries").with("SET until = ?", [edit.at]);
                end.with("WHERE site = ? AND device = ? AND until IS NULL", [site, key])
                    .fetch(&mut self.connection)
                    .await?;
            }
            edits.rows.push(vec![id.into(), edit.at.into(), site.into(), key.into(), to_json(&edit)]);
            entries.rows.extend(device.map(|device| entry(&place, id, &edit, device)));
            // An edit never expires, so a large one counts for more of its cluster's budget.
            *written.entry(site.to_owned()).or_default() += 1 + serde_json::to_vec(&edit)?.len() / 1000;
        }
        edits.run(&mut self.connection).await?;
        entries.run(&mut self.connection).await?;
        Ok(written)
    }

    pub(crate) async fn last_edit(&mut self) -> anyhow::Result<i64> {
        Ok(self.fetch_number(Sql::new("SELECT id FROM edits ORDER BY id DESC LIMIT 1")).await?.unwrap_or_default())
    }
}
