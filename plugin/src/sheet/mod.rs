//! An asset spreadsheet, saved as CSV in any of the ways that spreadsheets do.

use std::net::Ipv4Addr;

use arpscope_notation::{Mac, text::quoted};

use crate::declare::{MAX_NAME, as_name, slug};

/// How far down the header may be, under titles and notes.
const HEADER_WITHIN: usize = 30;
const MAX_ROWS: usize = 10_000;
/// Each column's headings, best first, with everything but letters and digits left out.
const NAME: &[&str] = &["name", "devicename", "assetname", "hostname", "device", "asset", "host"];
const MAC: &[&str] = &["mac", "macaddress", "macaddr", "macadresse", "hardwareaddress", "physicaladdress"];
const ADDRESS: &[&str] = &["expectedip", "ip", "ipaddress", "ipaddr", "ipadresse", "ipv4", "ipv4address", "address"];

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Asset {
    pub(crate) line: usize,
    /// Fit to be a Device's name.
    pub(crate) name: String,
    pub(crate) mac: Mac,
    pub(crate) ip: Option<Ipv4Addr>,
}

/// A line, and what is wrong with it.
pub(crate) type Fault = (usize, String);

/// Each row with the line that it starts on.
fn rows(text: &str, delimiter: u8) -> impl Iterator<Item = (usize, Vec<String>)> {
    let reader =
        csv::ReaderBuilder::new().delimiter(delimiter).has_headers(false).flexible(true).from_reader(text.as_bytes());
    // The input is UTF-8 and rows may differ in length, so no record is an error.
    reader.into_records().flatten().map(|record| {
        let (line, byte) = record.position().map_or((0, 0), |at| (at.line() as usize, at.byte() as usize));
        // The reader's position is from before the blank lines that it skipped.
        let blank = text.as_bytes()[byte..].iter().take_while(|&&byte| byte == b'\n').count();
        (line + blank, record.iter().map(plain).collect())
    })
}

/// A cell without what a spreadsheet adds to keep it from being read as a number or a formula.
fn plain(cell: &str) -> String {
    let cell = cell.trim();
    let quoted = cell.trim_start_matches('=').strip_prefix('"').and_then(|cell| cell.strip_suffix('"'));
    quoted.unwrap_or(cell).trim_start_matches('\'').trim().to_owned()
}

fn column(header: &[String], headings: &[&str]) -> Option<usize> {
    // A heading such as "IP address (optional)" is known by what comes before the bracket.
    let letters = |cell: &String| slug(cell.split(['(', '[']).next().unwrap_or_default()).replace('-', "");
    headings.iter().find_map(|&heading| header.iter().position(|cell| letters(cell) == heading))
}

/// Reads every row. `prefix` goes in front of each name.
pub(crate) fn read(text: &str, prefix: &str) -> anyhow::Result<(Vec<Asset>, Vec<Fault>)> {
    let header = [b',', b';', b'\t', b'|'].into_iter().find_map(|delimiter| {
        let mut top = rows(text, delimiter).take(HEADER_WITHIN);
        top.find_map(|(line, cells)| Some((delimiter, line, column(&cells, NAME)?, column(&cells, MAC)?, cells)))
    });
    let Some((delimiter, header_line, name, mac, header)) = header else {
        anyhow::bail!("it has no header row with the columns name and mac; if it is a workbook, save it as CSV");
    };
    let (ip, mut assets, mut faults) = (column(&header, ADDRESS), Vec::new(), Vec::new());
    // Sheets that were joined repeat their header.
    let is_data = |(line, cells): &(usize, Vec<String>)| {
        *line > header_line && *cells != header && cells.iter().any(|it| !it.is_empty())
    };
    for (line, cells) in rows(text, delimiter).filter(is_data) {
        anyhow::ensure!(assets.len() + faults.len() < MAX_ROWS, "it has more than the limit of {MAX_ROWS} rows");
        let cell = |index: usize| cells.get(index).map_or("", String::as_str);
        match (device_name(prefix, cell(name)), hardware_address(cell(mac)), address(ip.map_or("", cell))) {
            _ if cells.iter().any(|cell| {
                cell.lines().skip(1).any(|line| line.split(delimiter as char).any(|it| it.parse::<Mac>().is_ok()))
            }) =>
            {
                faults.push((line, "a quote that is not closed has swallowed the rows below".to_owned()));
            }
            (Ok(name), Ok(mac), Ok(ip)) => assets.push(Asset { line, name, mac, ip }),
            (name, mac, ip) => {
                faults.extend([name.err(), mac.err(), ip.err()].into_iter().flatten().map(|fault| (line, fault)))
            }
        }
    }
    Ok((assets, faults))
}

fn device_name(prefix: &str, cell: &str) -> Result<String, String> {
    match as_name(slug(&format!("{prefix} {cell}"))) {
        _ if slug(cell).is_empty() => Err("it has no name".to_owned()),
        name if name.len() > MAX_NAME => {
            Err(format!("the name {} is longer than {MAX_NAME} characters", quoted(&name)))
        }
        name => Ok(name),
    }
}

fn hardware_address(cell: &str) -> Result<Mac, String> {
    match cell.parse::<Mac>() {
        Ok(mac) if mac.is_multicast() || mac == Mac::ZERO => Err(format!("no device can have the MAC {mac}")),
        Ok(mac) => Ok(mac),
        Err(_) if cell.is_empty() => Err("it has no MAC".to_owned()),
        Err(error) if cell.replace(',', ".").parse::<f64>().is_ok() => {
            Err(format!("{error}; the spreadsheet seems to have taken it for a number, so format the column as text"))
        }
        Err(error) => Err(error.to_string()),
    }
}

fn address(cell: &str) -> Result<Option<Ipv4Addr>, String> {
    if ["", "dhcp", "n-a", "na", "none", "null"].contains(&slug(cell).as_str()) {
        return Ok(None);
    }
    let host = cell.parse::<ipnet::Ipv4Net>().map(|with_prefix| with_prefix.addr()).or_else(|_| cell.parse());
    host.map(Some).map_err(|_| format!("{} is not an IPv4 address", quoted(cell)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assets(text: &str) -> Vec<(String, String, Option<String>)> {
        let (assets, faults) = read(text, "").unwrap();
        assert_eq!(faults, []);
        assets.into_iter().map(|it| (it.name, it.mac.to_string(), it.ip.map(|ip| ip.to_string()))).collect()
    }

    #[test]
    fn a_sheet_as_really_saved_reads_as_a_clean_one() {
        let clean =
            assets("name,mac,ip\nkuhlraum-1,00:40:8c:00:00:50,198.18.0.50\ndevice-2nd-till,00:40:8c:00:00:51,\n");
        assert_eq!(clean.len(), 2);
        for text in [
            "sep=;\nAssets, store 12;;\n;;\nIP Address (optional);MAC-Address;Device Name\n198.18.0.50/24;0040.8C00.0050;\"Kühlraum\n#1\"\n;;\n\nDHCP;=\"00408C000051\";2nd till\n",
            "Name\tNotes\tMAC\tAddress\n Kühlraum 1 \tx, y\t00-40-8C-00-00-50\t198.18.0.50\n2nd_till\t\t'00408c000051\n",
        ] {
            assert_eq!(assets(text), clean);
        }
    }

    #[test]
    fn every_bad_row_is_reported_by_its_line() {
        let (assets, faults) = read(
            "name,mac,ip\n\n\na,4.08E+09,\nb,00408c000050,\n\n,00408c000051,x\n\"c,00408c000052\nd,00408c000053",
            "",
        )
        .unwrap();
        assert_eq!((assets.len(), faults.iter().map(|fault| fault.0).collect::<Vec<_>>()), (1, vec![4, 7, 7, 8]));
        assert!(faults[0].1.contains("format the column as text") && faults[3].1.contains("quote"));
    }

    #[test]
    fn a_sheet_with_no_header_is_not_guessed_at() {
        assert!(read("camera,00:40:8c:00:00:50\n", "").unwrap_err().to_string().contains("no header row"));
    }
}
