//! `topology`: a Site's Switches as a tree, with the missing Devices marked.

use arpscope_fleet::{Branch, LanId, LanView};
use arpscope_notation::text::printable;

use crate::{cluster::Cluster, fleet::FleetWatch, output::say, ports::warn_unless_ready};

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Dot,
}

/// Draw a Site's Switches as a tree
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The Site
    #[arg(long, value_name = "NAME")]
    site: String,

    /// Print text, or dot for Graphviz
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
}

/// A Switch's state, and how many machines answer on it.
fn summary(view: &LanView, branch: &Branch<'_>) -> String {
    let ports = view.ports(branch);
    let rows = ports.iter().flat_map(|port| &port.machines).filter_map(|machine| machine.row.as_ref());
    format!("{}, {} online", branch.switch.state(), rows.filter(|row| row.profile.state.is_present()).count())
}

fn text(view: &LanView) -> Vec<String> {
    let mut lines = Vec::new();
    for branch in view.wiring().tree() {
        let indent = "    ".repeat(branch.depth);
        let way = match branch.report.parent.as_ref().filter(|_| branch.depth > 0) {
            Some(parent) => format!("{} -> ", parent.port),
            None => String::new(),
        };
        lines.push(format!("{indent}{way}{} ({})", branch.name, summary(view, &branch)));
        for (port, row) in view.missing_on(branch.name) {
            lines.push(format!("{indent}    {port} -> {} (MISSING)", row.title()));
        }
    }
    lines
}

/// A text as a string of Graphviz.
fn dot_string(text: &str) -> String {
    format!("\"{}\"", printable(text).replace('\\', "\\\\").replace('"', "\\\""))
}

fn dot(site: &str, view: &LanView) -> Vec<String> {
    let mut lines = vec![format!("graph {} {{", dot_string(site)), "  node [shape=box];".to_owned()];
    for branch in view.wiring().tree() {
        let node = dot_string(branch.name);
        lines.push(format!(
            "  {node} [label={}];",
            dot_string(&format!("{} ({})", branch.name, summary(view, &branch)))
        ));
        if let Some(parent) = branch.report.parent.as_ref().filter(|_| branch.depth > 0) {
            let [near, far] = [&parent.port, parent.own_port.as_deref().unwrap_or_default()].map(dot_string);
            lines.push(format!("  {} -- {node} [taillabel={near}, headlabel={far}];", dot_string(&parent.switch)));
        }
        for (port, row) in view.missing_on(branch.name) {
            let [device, label] =
                [row.mac.to_string(), format!("{} (missing)", row.title())].map(|text| dot_string(&text));
            lines.push(format!("  {device} [label={label}, shape=ellipse, style=dashed, color=red];"));
            lines.push(format!("  {node} -- {device} [taillabel={}, style=dashed];", dot_string(&port)));
        }
    }
    lines.push("}".to_owned());
    lines
}

pub(crate) async fn run(args: &Args, cluster: &Cluster) -> anyhow::Result<()> {
    let view = FleetWatch::load(cluster, Some(&args.site)).await?.view(&LanId::Site(args.site.clone()));
    anyhow::ensure!(
        !view.wiring().is_empty(),
        "{} has no Switch: `kubectl arpscope doctor` names those that LLDP has shown",
        args.site
    );
    view.wiring().tree().iter().for_each(warn_unless_ready);
    match args.output {
        Format::Text => text(&view).iter().try_for_each(|line| say(printable(line)))?,
        Format::Dot => dot(&args.site, &view).iter().try_for_each(say)?,
    }
    Ok(())
}
