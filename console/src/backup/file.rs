//! The backup's format: lines of JSON, compressed with gzip, whose checksum shows a cut or any damage.
//!
//! The first line is a [`Header`]. Each table follows as an object with its name and columns, and then an array for each
//! row. The last line counts the rows.

use std::io::{BufRead, BufReader, BufWriter, Read, Write};

use anyhow::{Context, bail, ensure};
use flate2::{Compression, read::MultiGzDecoder, write::GzEncoder};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::store::Cell;

const FORMAT: &str = "arpscope-history";
/// Raise it whenever the tables or their columns change. Every release restores the files of all earlier ones.
const VERSION: u32 = 1;
/// No row is longer. The longest is a report of another cluster's node.
const MAX_LINE: u64 = 16 << 20;
pub(super) const MAGIC: [u8; 2] = [0x1f, 0x8b];

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Header {
    format: String,
    version: u32,
    taken_at: Timestamp,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub(super) enum Line {
    Row(Vec<Cell>),
    Table { table: String, columns: Vec<String> },
    End { rows: u64 },
}

pub(super) struct FileWriter<W: Write> {
    out: BufWriter<GzEncoder<W>>,
    rows: u64,
}

impl<W: Write> FileWriter<W> {
    pub(super) fn new(out: W, taken_at: Timestamp) -> anyhow::Result<Self> {
        let mut writer =
            Self { out: BufWriter::with_capacity(64 << 10, GzEncoder::new(out, Compression::fast())), rows: 0 };
        writer.add(&Header { format: FORMAT.to_owned(), version: VERSION, taken_at })?;
        Ok(writer)
    }

    fn add(&mut self, line: &impl Serialize) -> anyhow::Result<()> {
        serde_json::to_writer(&mut self.out, line)?;
        Ok(self.out.write_all(b"\n")?)
    }

    pub(super) fn write(&mut self, line: &Line) -> anyhow::Result<()> {
        self.rows += u64::from(matches!(line, Line::Row(_)));
        self.add(line)
    }

    /// Gives the file back, and the number of rows.
    pub(super) fn finish(mut self) -> anyhow::Result<(W, u64)> {
        self.add(&Line::End { rows: self.rows })?;
        Ok((self.out.into_inner().map_err(|error| error.into_error())?.finish()?, self.rows))
    }
}

pub(super) struct FileReader<R> {
    source: BufReader<MultiGzDecoder<R>>,
    line: Vec<u8>,
    pub(super) rows: u64,
    pub(super) taken_at: Timestamp,
}

impl<R: Read> FileReader<R> {
    pub(super) fn new(source: R) -> anyhow::Result<Self> {
        let source = BufReader::new(MultiGzDecoder::new(source));
        let mut reader = Self { source, line: Vec::new(), rows: 0, taken_at: Timestamp::UNIX_EPOCH };
        let header = reader.read_line().ok().and_then(|line| serde_json::from_slice::<Header>(line).ok());
        let header = header.filter(|header| header.format == FORMAT);
        let Header { version, taken_at, .. } =
            header.context("it is not a file that `arpscope-console backup` wrote")?;
        ensure!(version == VERSION, "it is of version {version}, which only a newer release can restore");
        Ok(Self { taken_at, ..reader })
    }

    fn read_line(&mut self) -> anyhow::Result<&[u8]> {
        self.line.clear();
        self.source.by_ref().take(MAX_LINE).read_until(b'\n', &mut self.line)?;
        Ok(&self.line)
    }

    /// The next table or row. None once the whole file has proved to be sound.
    pub(super) fn next(&mut self) -> anyhow::Result<Option<Line>> {
        let mut next = || {
            let line = serde_json::from_slice(self.read_line()?)?;
            self.rows += u64::from(matches!(line, Line::Row(_)));
            match line {
                Line::End { rows } if rows == self.rows && self.read_line()?.is_empty() => Ok(None),
                Line::End { .. } => bail!("its end does not fit what comes before"),
                line => Ok(Some(line)),
            }
        };
        next().map_err(|cause: anyhow::Error| anyhow::anyhow!("it is cut short or damaged ({cause})"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(file: &[u8]) -> anyhow::Result<Vec<Line>> {
        let mut reader = FileReader::new(file)?;
        std::iter::from_fn(|| reader.next().transpose()).collect()
    }

    #[test]
    fn no_cut_and_no_flipped_bit_passes_for_another_backup() {
        let lines = [
            Line::Table { table: "sites".into(), columns: vec!["name".into()] },
            Line::Row(vec![Cell::Text("a\nb".into()), Cell::Number(i64::MIN), Cell::Null]),
        ];
        let mut writer = FileWriter::new(Vec::new(), Timestamp::UNIX_EPOCH).unwrap();
        lines.iter().for_each(|line| writer.write(line).unwrap());
        let (file, rows) = writer.finish().unwrap();
        assert_eq!((read(&file).unwrap().as_slice(), rows), (&lines[..], 1));
        for at in 0..file.len() {
            assert!(read(&file[..at]).is_err(), "cut at {at}");
            let mut flipped = file.clone();
            flipped[at] ^= 1 << (at % 8);
            assert!(read(&flipped).ok().is_none_or(|read| read == lines), "flipped at {at}");
        }
    }
}
