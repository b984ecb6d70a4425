//! `import`: turn an asset list into Devices, and keep them in step with it.

mod clash;
mod plan;
#[cfg(test)]
mod tests;

use std::{collections::BTreeSet, path::PathBuf};

use arpscope_api::ClusterName;
use arpscope_fleet::{Field, LanId};
use arpscope_notation::text::quoted;

use self::plan::{Destination, Existing, ImportPlan, NamingFacts, PlacedRow, Policy};
use crate::{
    cluster::Cluster,
    declare::DeclareArgs,
    fleet::FleetWatch,
    naming,
    naming::slug,
    output::tell,
    sheet,
    sheet::{Fault, Remark, Row, Sheet},
};

/// Declare the rows of a CSV file, a workbook or an export as Devices
///
/// The file needs the columns name and mac. Nothing is written until every row is good.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The file, or - for standard input
    file: PathBuf,

    /// The Site that the Devices belong to. Rows that name another are skipped [default: the column site]
    #[arg(long, value_name = "NAME", value_parser = naming::site_name)]
    site: Option<String>,

    #[command(flatten)]
    policy: Policy,

    /// Import the good rows, even if some are bad
    #[arg(long)]
    skip_bad_rows: bool,

    #[command(flatten)]
    declare: DeclareArgs,

    #[command(flatten)]
    sheet: sheet::Options,
}

fn site_of(row: &Row) -> Option<String> {
    let cell = row.get(Field::Site);
    Some(naming::site_name(cell).unwrap_or_else(|_| slug(cell))).filter(|site| !site.is_empty())
}

impl Args {
    /// Assigns each row to a Site. Skips the rows that describe no asset, or that belong to another Site than `--site`.
    fn place(&self, sheet: &mut Sheet) -> Vec<(String, Row)> {
        let mut placed = Vec::new();
        let mut skipped = std::mem::take(&mut sheet.skipped);
        // Merged cells become blanks in a CSV. So if any row names another Site, a blank cell may mean that Site.
        let has_others = sheet.rows.iter().filter_map(site_of).any(|site| Some(site) != self.site);
        for row in std::mem::take(&mut sheet.rows) {
            let cell = row.get(Field::Site);
            let own = site_of(&row);
            let reason = if row.get(Field::Name).is_empty() && row.get(Field::Mac).is_empty() {
                Some("with neither a name nor a MAC".to_owned())
            } else if is_undeclared(&row) {
                Some("of undeclared machines, which have no name".to_owned())
            } else {
                let is_another = own.is_some() && self.site.is_some() && own != self.site;
                is_another.then(|| format!("of the Site {}", quoted(cell)))
            };
            match (reason, own.or(self.site.clone().filter(|_| !has_others)).map(|site| naming::site_name(&site))) {
                (Some(reason), _) => *skipped.entry(reason).or_default() += 1,
                (None, _) if let Some(cluster) = ClusterName::of(cell).filter(|_| !cell.contains(' ')) => {
                    let own = quoted(ClusterName::strip(cell));
                    let problem =
                        format!("its Site is in the cluster {}: write {own}, and import it there", quoted(cluster));
                    sheet.faults.push(Fault::new(row.line, problem));
                }
                (None, Some(Ok(site))) => placed.push((site, row)),
                (None, Some(Err(fault))) => sheet.faults.push(Fault::new(row.line, fault.to_owned())),
                (None, None) => sheet.faults.push(Fault::new(
                    row.line,
                    format!("it names no Site{}", if has_others { ", where other rows do" } else { ": pass --site" }),
                )),
            }
        }
        for (reason, count) in skipped {
            sheet
                .remarks
                .push(Remark::note(format!("skipping {count} row{} {reason}", if count == 1 { "" } else { "s" })));
        }
        placed
    }
}

/// Assigns each row to a namespace, and reads what the cluster already holds.
async fn look_up(cluster: &Cluster, rows: &mut [PlacedRow]) -> anyhow::Result<Existing> {
    let sites: BTreeSet<String> = rows.iter().map(|row| row.to.site.clone()).collect();
    let sites: Vec<&str> = sites.iter().map(String::as_str).collect();
    let mut existing = Existing { honoured: cluster.honoured(sites.iter().copied()).await?, ..Existing::default() };
    let takes_default = |row: &PlacedRow| cluster.named_namespace.is_some() || row.to.namespace.is_empty();
    if rows.iter().any(takes_default) {
        let default = cluster.namespace_among(&existing.honoured)?;
        for row in rows.iter_mut().filter(|row| takes_default(row)) {
            let PlacedRow { to: Destination { namespace, .. }, row } = row;
            anyhow::ensure!(
                namespace.is_empty() || *namespace == default,
                "line {} is for the namespace {namespace}: leave out -n, or pass --column namespace=",
                row.line
            );
            namespace.clone_from(&default);
        }
    }
    for namespace in rows.iter().map(|row| &row.to.namespace).collect::<BTreeSet<_>>() {
        existing.devices.extend(cluster.devices(namespace, &sites).await?);
        existing.names.insert(namespace.clone(), cluster.taken_names(namespace).await?);
    }
    let with_nameless: BTreeSet<&String> =
        rows.iter().filter(|row| row.row.get(Field::Name).is_empty()).map(|row| &row.to.site).collect();
    for site in with_nameless {
        if cluster.site(site).await?.is_some() {
            let view = FleetWatch::load(cluster, Some(site)).await?.view(&LanId::Site(site.clone()));
            for seen in view.by_mac() {
                let observed = NamingFacts {
                    host_name: seen.profile.facts.name.as_deref().map(String::from),
                    vendor: seen.profile.vendor,
                };
                existing.observed.insert((site.clone(), seen.mac), observed);
            }
        }
    }
    Ok(existing)
}

fn is_undeclared(row: &Row) -> bool {
    row.get(Field::Name).is_empty() && ["no", "false"].contains(&slug(row.get(Field::Declared)).as_str())
}

fn with_destination((site, row): (String, Row)) -> PlacedRow {
    PlacedRow { to: Destination { site, namespace: slug(row.get(Field::Namespace)) }, row }
}

/// Runs `import`. Bad rows are reported even if the cluster can't be reached.
pub(crate) async fn run(args: &Args, cluster: impl Future<Output = anyhow::Result<Cluster>>) -> anyhow::Result<()> {
    let file = args.file.display();
    let mut sheet = sheet::read_file(&args.file, &args.sheet)?;
    let names_sites = sheet.rows.iter().any(|row| row.values.contains_key(&Field::Site));
    anyhow::ensure!(
        sheet.rows.len() + sheet.faults.len() + sheet.skipped.len() > 0,
        "{file} has no rows under its header"
    );
    anyhow::ensure!(args.site.is_some() || names_sites, "{file} has no column site: pass --site");
    let is_of_undeclared = !sheet.rows.is_empty() && sheet.rows.iter().all(is_undeclared);
    let mut rows: Vec<PlacedRow> = args.place(&mut sheet).into_iter().map(with_destination).collect();
    for Remark { level, message } in &sheet.remarks {
        tell(level, message);
    }
    if rows.is_empty() && sheet.faults.is_empty() {
        let advice = if names_sites {
            "If its column site holds no Sites' names, pass --column site="
        } else {
            "Its columns must be separated by commas, semicolons or tabs"
        };
        anyhow::ensure!(is_of_undeclared, "{file} has only rows that are skipped. {advice}");
        return Ok(());
    }

    let connected = async {
        let cluster = cluster.await?;
        anyhow::Ok((look_up(&cluster, &mut rows).await?, cluster))
    };
    let connected = connected.await;
    let nothing = Existing::default();
    let existing = connected.as_ref().map_or(&nothing, |(existing, _)| existing);
    let mut plan = ImportPlan::new(&rows, existing, &args.policy);
    let mut faults = sheet.faults;
    // Plan again after dropping bad rows. A good row may need a MAC that a dropped row would have freed.
    while args.skip_bad_rows && !plan.faults.is_empty() {
        let bad: BTreeSet<usize> = plan.faults.iter().map(|fault| fault.line).collect();
        rows.retain(|placed| !bad.contains(&placed.row.line));
        faults.append(&mut plan.faults);
        plan = ImportPlan::new(&rows, existing, &args.policy);
    }
    for Remark { level, message } in &plan.remarks {
        tell(level, message);
    }
    faults.append(&mut plan.faults);
    faults.sort();
    for Fault { line, message } in &faults {
        tell(if args.skip_bad_rows { "warning" } else { "error" }, &format!("{file}: line {line}: {message}"));
    }
    anyhow::ensure!(
        faults.is_empty() || args.skip_bad_rows,
        "nothing was imported: correct those rows, or pass --skip-bad-rows"
    );
    match &connected {
        Ok((_, cluster)) => args.declare.declare(cluster, &plan.devices, args.policy.update).await,
        Err(error) => anyhow::bail!("{error:#}"),
    }
}
