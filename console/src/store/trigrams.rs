//! A speed-up for searches on SQLite, which reads rows too slowly to scan a large fleet for every search.
//!
//! SQLite's full-text index finds the machines whose search lines contain any given three characters. The index only
//! narrows a search: `LIKE` still decides, so both databases give the same answer. PostgreSQL's planner does the same by
//! itself, with pg_trgm.

use std::collections::BTreeSet;

use sqlx::Row;

use super::{Dialect, Store, sql::Sql};

/// With more candidates than this the index is not used: the text is so common that a plain scan soon fills a page.
const MAX_CANDIDATES: usize = 2000;

impl Store {
    /// Restricts a query of `machines` to the rows that may contain all these parts, if there are few such rows.
    pub(super) async fn narrow_by_trigrams(&self, query: Sql, parts: &[String]) -> anyhow::Result<Sql> {
        let trigrams = parts.iter().flat_map(|part| (3..=part.len()).filter_map(|end| part.get(end - 3..end)));
        let quoted: BTreeSet<String> = trigrams.map(|trigram| format!("\"{trigram}\"")).collect();
        if self.dialect != Dialect::Sqlite || quoted.is_empty() {
            return Ok(query);
        }
        let all = Vec::from_iter(quoted).join(" AND ");
        let candidates = Sql::new("SELECT rowid FROM trigrams WHERE").with("trigrams MATCH ?", [all.as_str()]);
        let rows = self.fetch(candidates.page(MAX_CANDIDATES)).await?;
        if rows.len() > MAX_CANDIDATES {
            return Ok(query);
        }
        let numbers = rows.iter().map(|row| row.try_get(0)).collect::<Result<Vec<i64>, _>>()?;
        Ok(query.push("AND number IN").list(numbers))
    }
}

#[cfg(test)]
mod tests {
    use arpscope_fleet::{Search, Words};
    use clap::{Args, Command, FromArgMatches};

    use super::*;
    use crate::{
        scope::Scope,
        store::{MachineFilter, Retention, RowPosition},
    };

    #[tokio::test]
    async fn a_search_finds_what_a_scan_would_as_machines_come_change_and_go() {
        let folder = tempfile::tempdir().unwrap();
        let defaults = Retention::augment_args(Command::new("console")).get_matches_from(["console"]);
        let url = crate::store::DatabaseArg { database: format!("sqlite:{}/history.db", folder.path().display()) };
        let store = Store::new(&url, Retention::from_arg_matches(&defaults).unwrap()).unwrap();
        let mut writer = store.writer().await.unwrap();
        // The lines are in the form of an earlier release, and lack the firmware.
        let machines = Sql::new(
            "WITH RECURSIVE each (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM each WHERE n < 3000)",
        )
        .push("INSERT INTO machines (site, mac, words, state, type, is_listed, is_guest, record)")
        .push("SELECT 's' || (n % 7), printf('00:40:8c:00:%02x:%02x', n / 256, n % 256), ' axis ', 'Online', '', 1, 0,")
        .push(
            "json_object('isListed', json('true'), 'profile', json_object('vendor', 'Axis', 'firmware', '9.80.' || n,",
        )
        .push("'name', iif(n % 10 = 3, 'till', 'cam') || n,")
        .push("'addresses', json_array(printf('198.18.%d.%d', n / 256, n % 256)))) FROM each");
        machines.fetch(&mut writer.connection).await.unwrap();
        writer.renew_search_lines().await.unwrap();
        for sql in [
            Sql::new("DELETE FROM machines WHERE number % 10 = 4"),
            Sql::new("VACUUM"),
            Sql::new("INSERT INTO trigrams (trigrams, rank) VALUES ('integrity-check', 1)"),
        ] {
            sql.fetch(&mut writer.connection).await.unwrap();
        }

        let all = store.machines(&Scope::All, &MachineFilter::default(), 3000).await.unwrap().items;
        for (typed, count) in [
            ("axis", 2700),
            ("Till 2993", 1),
            ("cam2993", 0),
            ("cam2994", 0),
            ("198.18.1.5", 1),
            ("0:40:8c:0:1:5", 1),
            ("9.80.2993", 1),
            ("s3 till 3", 1),
            ("s4 till 3", 0),
            ("axis ll", 300),
            ("ll", 300),
            ("\" OR *", 0),
        ] {
            let search = Search::new(typed, ["s3", "s4"]);
            let mut filter = MachineFilter { search: Some(search.clone()), ..Default::default() };
            let mut found = vec![];
            loop {
                let page = store.machines(&Scope::All, &filter, 250).await.unwrap();
                found.extend(page.items.iter().map(|item| item.row.mac));
                let Some(last) = page.items.last().filter(|_| page.next.is_some()) else { break };
                filter.after = Some(RowPosition { site: last.stored.site.clone(), mac: last.stored.mac, index: 0 });
            }
            let mut scanned: Vec<_> = all.iter().collect();
            search.narrow(&mut scanned, |&item| (&item.stored.site, Words::of(&item.row)));
            assert_eq!(found, Vec::from_iter(scanned.iter().map(|item| item.row.mac)), "{typed}");
            assert_eq!(found.len(), count, "{typed}");
        }
    }
}
