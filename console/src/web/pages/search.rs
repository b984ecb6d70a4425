//! The Search page.

use std::{collections::BTreeSet, net::Ipv4Addr};

use arpscope_fleet::Field;
use arpscope_notation::name::letters;
use askama::Template;
use axum::{Extension, extract::State};

use super::{
    Answer, Frame, Pager, Reader, render,
    wording::{self, MachineRow},
};
use crate::{
    store::{Page, StoredRow},
    web::{Failure, Shared, params::Params},
};

const MACHINES_A_PAGE: usize = 50;
/// The most matches that are counted and shown. Whoever has more needs another word, or a Site.
const MAX_MATCHES: usize = 500;
/// The most Sites that are offered by name, and the most that are offered for an address.
const MAX_SHORTCUTS: usize = 8;

#[derive(Template)]
#[template(path = "search.html")]
struct SearchPage {
    frame: Frame,
    params: Params,
    /// Every Site that the reader may see, for the filter.
    sites: Vec<String>,
    /// The Sites whose names match.
    named_sites: Vec<String>,
    /// The typed address, if the search is for one, and the Sites at which it has had a holder.
    address: Option<(Ipv4Addr, BTreeSet<String>)>,
    /// The number of matches in words, such as "3 matches".
    count: String,
    machines: Vec<MachineRow>,
    pager: Pager,
}

impl SearchPage {
    /// Why a machine that does not have the typed address was found by it.
    fn tie_to_address(&self, machine: &MachineRow) -> Option<&'static str> {
        let &(ip, _) = self.address.as_ref()?;
        let profile = &machine.view.profile;
        if profile.addresses.contains(&ip.into()) {
            return None;
        }
        let is_expected = profile.device.as_ref().is_some_and(|device| device.get(Field::Address) == ip.to_string());
        Some(if is_expected { "Expected there" } else { "Held it before" })
    }
}

fn count(page: &Page<StoredRow>) -> String {
    match page.items.len() {
        count if page.next.is_some() => format!("More than {count} matches"),
        1 => "1 match".to_owned(),
        count => format!("{count} matches"),
    }
}

pub(super) async fn page(State(console): Shared, Extension(viewer): Reader, params: Params) -> Answer {
    let scope = console.scope(&viewer, &params).await?;
    let filter = console.machine_filter(&viewer.scope, &params.parse()?, params.parse()?)?;
    let typed = params.text("q");
    let frame = Frame { search: typed.to_owned(), ..Frame::new(&console, &viewer, "Search", None) };
    let found = match filter.search {
        Some(_) => console.store.machines(&scope, &filter, MAX_MATCHES).await.map_err(Failure::of_store)?,
        None => Page { items: Vec::new(), next: None },
    };
    let sites = console.index.site_names(&viewer.scope);
    let wanted = letters(typed);
    let state = console.index.lock();
    let is_named = |name: &&String| {
        let is_displayed_so = |display_name: String| letters(&display_name).contains(&wanted);
        name.replace(['-', '.', '@'], "").contains(&wanted) || state.display_name(name).is_some_and(is_displayed_so)
    };
    let named_sites =
        sites.iter().filter(|_| !wanted.is_empty()).filter(is_named).take(MAX_SHORTCUTS).cloned().collect();
    let address = typed.parse().ok().map(|ip: Ipv4Addr| {
        let holders = found.items.iter().map(|item| &item.stored).filter(|stored| stored.record.has_had(ip));
        let sites: BTreeSet<&String> = holders.map(|stored| &stored.site).collect();
        (ip, sites.into_iter().take(MAX_SHORTCUTS).cloned().collect())
    });
    let count = count(&found);
    let mut machines = found.map(|item| MachineRow { site: item.stored.site, view: item.row }).items;
    Ok(render(&SearchPage {
        frame,
        named_sites,
        sites,
        address,
        count,
        pager: Pager::cut(&mut machines, MACHINES_A_PAGE, &params, "/search")?,
        machines,
        params,
    }))
}
