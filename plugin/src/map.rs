//! `map`: a Site's subnets as grids, for choosing a static address or a load balancer's pool.

use std::net::Ipv4Addr;

use arpscope_fleet::{AddressMap, Claim, LanId};
use arpscope_model::State;
use arpscope_notation::{AddressSet, Target};

use crate::{
    cluster::Cluster,
    fleet::FleetWatch,
    output::{Document, Palette, say, tell},
};

const CELLS_A_ROW: u64 = 32;
/// The most cells in a grid. In a larger subnet, each cell stands for several addresses.
const MAX_CELLS: u64 = 2048;
const FREE_RANGES: usize = 5;

/// Draw a Site's subnets as grids of used and free addresses
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The Site
    #[arg(long, value_name = "NAME")]
    site: String,

    /// Print json or yaml instead of a grid
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Document>,
}

struct Map(AddressMap);

impl Map {
    /// The symbol, name, colour and addresses of each kind of usage. A cell that holds several kinds shows the first.
    fn legend(&self) -> [(&'static str, &'static str, State, &AddressSet); 5] {
        [
            ("!", "conflict", State::Conflict, &self.0.conflict),
            ("#", "used", State::Online, &self.0.used),
            ("o", "offline", State::Offline, &self.0.offline),
            ("?", "unknown", State::Unknown, &self.0.unknown),
            (".", "free", State::Online, &self.0.free),
        ]
    }

    fn longest_free(&self) -> Vec<(Target, u64)> {
        let mut ranges: Vec<_> = self.0.free.targets().map(|range| (range, AddressSet::all([range]).len())).collect();
        ranges.sort_by_key(|&(_, len)| std::cmp::Reverse(len));
        ranges.truncate(FREE_RANGES);
        ranges
    }

    fn lines(&self, palette: Palette) -> Vec<String> {
        let first = u64::from(u32::from(self.0.subnet.network()));
        let size = 1u64 << (32 - self.0.subnet.prefix_len());
        let per_cell = size.div_ceil(MAX_CELLS);
        let scale = if per_cell > 1 { format!(", {per_cell} addresses to a cell") } else { String::new() };
        let mut lines = vec![format!("{}{scale}", self.0.subnet)];
        for row in (first..first + size).step_by((CELLS_A_ROW * per_cell) as usize) {
            let mut line = format!("  {:<16}", Ipv4Addr::from(row as u32).to_string());
            for (index, start) in (row..first + size).step_by(per_cell as usize).take(CELLS_A_ROW as usize).enumerate()
            {
                let cell: AddressSet = [start as u32..=(start + per_cell - 1) as u32].into_iter().collect();
                let winner = self.legend().into_iter().find(|(.., set)| !cell.intersection(set).is_empty());
                line += if index % 8 == 0 { " " } else { "" };
                line += &winner.map_or_else(|| " ".to_owned(), |(symbol, _, state, _)| palette.paint(symbol, state));
            }
            lines.push(line.trim_end().to_owned());
        }
        let counts = self
            .legend()
            .map(|(symbol, name, state, set)| format!("{} {} {name}", palette.paint(symbol, state), set.len()));
        lines.extend([String::new(), format!("  {}", counts.join("   "))]);
        lines.extend([String::new(), "  Longest free ranges:".to_owned()]);
        lines.extend(self.longest_free().into_iter().map(|(range, len)| format!("    {range} ({len})")));
        lines
    }

    fn to_json(&self) -> serde_json::Value {
        let ranges = self
            .longest_free()
            .into_iter()
            .map(|(range, len)| serde_json::json!({"range": range.to_string(), "size": len}));
        let mut json = serde_json::json!({"subnet": self.0.subnet, "longestFree": ranges.collect::<Vec<_>>()});
        for (_, name, _, set) in self.legend() {
            json[name] = set.len().into();
        }
        json
    }
}

pub(crate) async fn run(args: &Args, cluster: &Cluster) -> anyhow::Result<()> {
    let fleet_watch = FleetWatch::load(cluster, Some(&args.site)).await?;
    let lan_id = LanId::Site(args.site.clone());
    for warning in fleet_watch.warnings(&lan_id) {
        tell("warning", &warning);
    }
    let view = fleet_watch.view(&lan_id);
    let maps: Vec<Map> = AddressMap::of(&view, &Claim::all(&view, arpscope_api::now())).into_iter().map(Map).collect();
    anyhow::ensure!(!maps.is_empty(), "no agent at {} has reported a subnet: see `kubectl arpscope doctor`", args.site);
    if let Some(document) = args.output {
        return document.print(&serde_json::json!({"subnets": maps.iter().map(Map::to_json).collect::<Vec<_>>()}));
    }
    maps.iter().try_for_each(|map| say(map.lines(Palette::for_stdout()).join("\n") + "\n"))?;
    Ok(say("A free address may still be in a DHCP server's pool.")?)
}
