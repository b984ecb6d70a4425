//! Printing rows of the inventory, in kubectl's forms.

use std::{
    cmp::Ordering,
    collections::BTreeSet,
    ffi::OsStr,
    io::{self, BufWriter, Write},
    net::IpAddr,
    str::FromStr,
};

use arpscope_fleet::{Line, Role};
use arpscope_model::State;
use arpscope_notation::{table, text::printable_json};
use clap::builder::{PossibleValue, TypedValueParser};
use serde_json::{Value, json};

use crate::{
    output::{Document, Palette, say, tell},
    template::{Path, Template},
};

const NONE: &str = "<none>";
const HEADER: [&str; 7] = ["SITE", "ADDRESS", "MAC", "VENDOR", "STATE", "AGE", "WHAT"];
const WIDE: [&str; 9] = ["SEEN-BY", "NAME", "TYPE", "MODEL", "INTERFACE", "VLAN", "FLAGS", "SWITCH", "PORT"];

#[derive(Clone)]
pub(crate) enum Format {
    Table,
    Wide,
    Document(Document),
    Csv,
    Name,
    JsonPath(Template),
    Columns(Vec<(String, Path)>),
}

impl FromStr for Format {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let column = |column: &str| {
            let (heading, path) = column.split_once(':').ok_or("write custom-columns=HEADING:PATH,HEADING:PATH")?;
            Ok::<_, String>((heading.to_owned(), path.parse()?))
        };
        match text.split_once('=').unwrap_or((text, "")) {
            ("table", "") => Ok(Self::Table),
            ("wide", "") => Ok(Self::Wide),
            ("json", "") => Ok(Self::Document(Document::Json)),
            ("yaml", "") => Ok(Self::Document(Document::Yaml)),
            ("csv", "") => Ok(Self::Csv),
            ("name", "") => Ok(Self::Name),
            ("jsonpath", template) if !template.is_empty() => template.parse().map(Self::JsonPath),
            ("custom-columns", columns) => columns.split(',').map(column).collect::<Result<_, _>>().map(Self::Columns),
            _ => Err(format!("write one of {}", FormatParser::FORMS.join(", "))),
        }
    }
}

/// Parses a [`Format`], and lists the forms for help and completion.
#[derive(Clone)]
pub(crate) struct FormatParser;

impl FormatParser {
    const FORMS: [&str; 8] = ["table", "wide", "json", "yaml", "csv", "name", "jsonpath=", "custom-columns="];
}

impl TypedValueParser for FormatParser {
    type Value = Format;

    fn parse_ref(
        &self,
        command: &clap::Command,
        arg: Option<&clap::Arg>,
        value: &OsStr,
    ) -> Result<Format, clap::Error> {
        Format::from_str.parse_ref(command, arg, value)
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue> + '_>> {
        Some(Box::new(Self::FORMS.into_iter().map(PossibleValue::new)))
    }
}

#[derive(clap::Args)]
pub(crate) struct Layout {
    /// Leave out the header of a table or of CSV
    #[arg(long)]
    no_headers: bool,

    /// Sort by a field of the JSON form, such as .vendor or .machine.name
    #[arg(long, value_name = "JSONPATH")]
    sort_by: Option<Path>,
}

/// Which part of a command's output some rows are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Part {
    Whole,
    StartOfWatch,
    RestOfWatch,
}

/// Orders two values for `--sort-by`. Numbers and addresses sort by value, and a missing field comes first.
fn compare(a: &Value, b: &Value) -> Ordering {
    let key = |value: &Value| (value.as_i64(), value.as_str().and_then(|text| text.parse::<IpAddr>().ok()));
    let text = |value: &Value| (!value.is_null()).then(|| value.to_string());
    key(a).cmp(&key(b)).then_with(|| text(a).cmp(&text(b)))
}

impl Layout {
    pub(crate) fn sort(&self, lines: &mut Vec<Line>) {
        let Some(path) = &self.sort_by else { return };
        let key = |line: &Line| path.find(&json!(line)).first().copied().cloned().unwrap_or_default();
        let mut keyed: Vec<(Value, Line)> = lines.drain(..).map(|line| (key(&line), line)).collect();
        if !keyed.is_empty() && keyed.iter().all(|(key, _)| key.is_null()) {
            tell("warning", "no row has the field of --sort-by: see -o json for the fields");
        }
        keyed.sort_by(|(a, _), (b, _)| compare(a, b));
        lines.extend(keyed.into_iter().map(|(_, line)| line));
    }

    /// Prints the lines in a format. `rest` holds the other top-level fields of a JSON or YAML document.
    pub(crate) fn print(&self, format: &Format, lines: &[&Line], mut rest: Value, part: Part) -> anyhow::Result<()> {
        let with_header = !self.no_headers && part != Part::RestOfWatch;
        let mut out = BufWriter::new(io::stdout().lock());
        match format {
            Format::Document(document) if part == Part::Whole => {
                rest["devices"] = json!(lines);
                document.print(&rest)?;
            }
            Format::JsonPath(template) if part == Part::Whole => {
                // Offer the list as `.items` too, which is what kubectl's users expect.
                rest["devices"] = json!(lines);
                rest["items"] = json!(lines);
                write!(out, "{}", template.render(&rest))?;
            }
            Format::Document(Document::Json) => {
                for line in lines {
                    say(printable_json(&serde_json::to_string(line)?))?;
                }
            }
            Format::Document(Document::Yaml) => {
                for line in lines {
                    say("---")?;
                    Document::Yaml.print(line)?;
                }
            }
            Format::JsonPath(template) => {
                lines.iter().try_for_each(|line| write!(out, "{}", template.render(&json!(line))))?
            }
            Format::Csv => print_csv(lines, with_header)?,
            Format::Name => {
                let mut printed = BTreeSet::new();
                for name in lines.iter().map(|line| resource_name(line)).filter(|name| printed.insert(name.clone())) {
                    writeln!(out, "{name}")?;
                }
            }
            _ if lines.is_empty() && part == Part::Whole => tell("note", "no devices found"),
            Format::Table => write_table(&mut out, &HEADER, lines, with_header, brief_cells)?,
            Format::Wide => write_table(&mut out, &[&HEADER[..], &WIDE].concat(), lines, with_header, wide_cells)?,
            Format::Columns(columns) => {
                let header: Vec<&str> = columns.iter().map(|(heading, _)| heading.as_str()).collect();
                let cells = |line: &Line| {
                    let line = json!(line);
                    columns.iter().map(|(_, path)| or_none(Some(path.texts(&line).join(",")))).collect()
                };
                write_table(&mut out, &header, lines, with_header, cells)?;
            }
        }
        Ok(out.flush()?)
    }
}

/// The line's name for `-o name`, as kubectl writes it. A machine that is not a Kubernetes object is named by its MAC,
/// which `adopt` and `whohas` accept.
fn resource_name(line: &Line) -> String {
    let name = line.name.as_deref().and_then(|name| name.rsplit('/').next());
    match (line.role, name) {
        (Role::Node, Some(name)) => format!("node/{name}"),
        (Role::Pod, Some(name)) => format!("pod/{name}"),
        (Role::Device, Some(name)) => format!("device.edge.arpscope.dev/{name}"),
        _ => line.mac.to_string(),
    }
}

fn text(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

fn or_none(value: Option<impl ToString>) -> String {
    Some(text(value)).filter(|text| !text.is_empty()).unwrap_or_else(|| NONE.to_owned())
}

fn print_csv(lines: &[&Line], with_header: bool) -> io::Result<()> {
    let cells = |line: &&Line| {
        let [site, vendor, name] = [&line.site, &line.vendor, &line.name].map(|text| text.clone().unwrap_or_default());
        let ip = text(line.ip);
        let mac = line.mac.to_string();
        let since = text(line.since);
        [site, ip, mac, vendor, line.state_name(), since, line.role.to_string(), name, line.seen_by.join(" ")]
    };
    let header = ["site", "ip", "mac", "vendor", "state", "since", "kind", "name", "seenBy"];
    table::write_csv(io::stdout().lock(), with_header.then_some(header), lines.iter().map(cells))
}

fn first_cells(line: &Line, what: String) -> Vec<String> {
    let [site, vendor] = [&line.site, &line.vendor].map(|text| or_none(text.as_ref()));
    vec![site, line.address(), line.mac.to_string(), vendor, line.state_name(), line.age(), what]
}

fn brief_cells(line: &Line) -> Vec<String> {
    first_cells(line, line.identity().map_or_else(|| line.what(), |identity| format!("{} ({identity})", line.what())))
}

fn wide_cells(line: &Line) -> Vec<String> {
    let machine = line.machine.clone().unwrap_or_default();
    let flags: Vec<String> = line.flags.iter().map(ToString::to_string).collect();
    let mut cells = first_cells(line, line.what());
    cells.push(or_none(Some(line.seen_by.join(","))));
    cells.extend([machine.facts.name, machine.facts.kind, machine.facts.model].map(or_none));
    cells.extend([or_none(line.interface.as_ref()), or_none(line.vlan), or_none(Some(flags.join(",")))]);
    let place = line.attachment.as_ref();
    cells.extend([or_none(place.map(|place| &place.switch)), or_none(place.map(|place| &place.port))]);
    cells
}

fn write_table(
    out: &mut impl Write,
    header: &[&str],
    lines: &[&Line],
    with_header: bool,
    cells: impl Fn(&Line) -> Vec<String>,
) -> io::Result<()> {
    let texts = table::columns(header, &lines.iter().map(|line| cells(line)).collect::<Vec<_>>());
    let states = std::iter::once(State::Online).chain(lines.iter().map(|line| line.state));
    let palette = Palette::for_stdout();
    for (line, state) in texts.iter().zip(states).skip((!with_header).into()) {
        writeln!(out, "{}", palette.paint(line, state))?;
    }
    Ok(())
}
