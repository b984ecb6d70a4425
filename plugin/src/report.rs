//! `report`: the console's reports, as a table or a file.

use std::io::{self, IsTerminal, Write};

use anyhow::Context;
use arpscope_fleet::Report;
use arpscope_notation::{
    table::columns,
    text::{printable, printable_json},
};
use clap::ValueEnum;

use crate::{
    lists::Console,
    output::{say, tell},
    source::Source,
};

/// Print a report: availability, the flakiest Devices and ports, models and firmware, or the register as it once stood
///
/// It needs the chart's console.enabled. A month or a date is each Site's own, by its time zone.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The report
    kind: Kind,

    /// The month, such as 2027-01 [default: this one, and for the register now]
    #[arg(long, value_name = "MONTH", conflicts_with = "date")]
    month: Option<String>,

    /// One day, such as 2027-01-31. The register is as it stood at that day's end
    #[arg(long, value_name = "DATE")]
    date: Option<String>,

    /// What a row of availability stands for [default: device]
    #[arg(long, value_name = "UNIT", value_parser = ["device", "site", "group", "category"])]
    by: Option<String>,

    /// Only this Site
    #[arg(long, value_name = "NAME")]
    site: Option<String>,

    /// Only what was in this group at the time
    #[arg(long, value_name = "NAME")]
    group: Option<String>,

    /// Only the Devices that were of this category at the time
    #[arg(long, value_name = "TEXT")]
    category: Option<String>,

    /// The form of the report
    #[arg(short, long, value_name = "FORMAT", default_value = "table")]
    output: Format,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Kind {
    Availability,
    Flakiest,
    Models,
    Register,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Format {
    Table,
    Csv,
    Json,
    Xlsx,
}

/// Columns that are empty throughout are left out.
fn print_table(report: &Report) -> io::Result<()> {
    let is_filled = |&index: &usize| report.rows.iter().any(|row| !row[index].is_null());
    let filled: Vec<usize> = (0..report.columns.len()).filter(is_filled).collect();
    let header =
        Vec::from_iter(filled.iter().map(|&index| report.columns[index].label.to_uppercase().replace(' ', "-")));
    let rows = report.rows.iter().map(|row| {
        let cell =
            |&index: &usize| printable(&report.columns[index].kind.show(&row[index]).replace('\n', " | ")).into_owned();
        filled.iter().map(cell).collect()
    });
    columns(&Vec::from_iter(header.iter().map(String::as_str)), &Vec::from_iter(rows)).iter().try_for_each(say)
}

pub(crate) async fn run(args: &Args, source: &Source) -> anyhow::Result<()> {
    let Args { kind, month, date, by, site, group, category, output } = args;
    anyhow::ensure!(
        *output != Format::Xlsx || !io::stdout().is_terminal(),
        "a workbook is not text: add `> report.xlsx`"
    );
    let query =
        [("month", month), ("date", date), ("by", by), ("site", site), ("group", group), ("category", category)];
    let path =
        format!("/api/v1/reports/{}?{}", format!("{kind:?}").to_lowercase(), serde_urlencoded::to_string(query)?);
    let answer = Console::of(source).await.get(&path).await?;
    let report: Report = serde_json::from_value(answer).context("cannot read the console's answer")?;
    for note in &report.notes {
        tell("note", note);
    }
    match output {
        Format::Table if report.rows.is_empty() => tell("note", "there is nothing to list"),
        Format::Table => print_table(&report)?,
        Format::Json => say(printable_json(&serde_json::to_string_pretty(&report)?))?,
        Format::Csv => io::stdout().write_all(&report.csv()?)?,
        Format::Xlsx => io::stdout().write_all(&report.xlsx()?)?,
    }
    Ok(())
}
