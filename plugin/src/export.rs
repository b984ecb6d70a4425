//! `export`: the register, in a form that `import` reads back.

use std::{
    collections::BTreeSet,
    io::{self, IsTerminal, Write},
};

use arpscope_api::SITE_LABEL;
use arpscope_fleet::{Export, ExportError, LabelSelector, Register};

use crate::{output::tell, sheet::MAX_ROWS, source::Source};

/// Print the register: every declared Device, with its fields and what has been observed of it
#[derive(clap::Args)]
pub(crate) struct Args {
    /// Only this Site's
    #[arg(long, value_name = "NAME")]
    site: Option<String>,

    /// Only those with these labels, their own or their Site's
    #[arg(short = 'l', long)]
    selector: Option<LabelSelector>,

    /// Also list the unknown machines, guests and strays. Import skips those, unless they have been given a name
    #[arg(long)]
    undeclared: bool,

    /// The form of the register
    #[arg(short, long, value_name = "FORMAT", default_value = "csv")]
    output: Format,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Format {
    Csv,
    Json,
    Xlsx,
}

impl Format {
    pub(crate) fn write(self, export: &Export) -> Result<Vec<u8>, ExportError> {
        match self {
            Self::Csv => export.csv(),
            Self::Json => Ok(export.json()),
            Self::Xlsx => export.xlsx(),
        }
    }
}

pub(crate) async fn run(args: &Args, namespace: Option<String>, source: &Source) -> anyhow::Result<()> {
    anyhow::ensure!(
        args.output != Format::Xlsx || !io::stdout().is_terminal(),
        "a workbook is not text: add `> register.xlsx`"
    );
    let register = Register { namespace, selector: args.selector.clone(), undeclared: args.undeclared };
    let answers = source.ask(&register, args.site.as_deref()).await?;
    let mut export = Export::default();
    let mut warnings = BTreeSet::new();
    for lan in answers.lans.into_iter().filter(|lan| lan.answer.row_count() > 0) {
        warnings.extend(lan.warnings);
        export.append(lan.answer);
    }
    let siteless = answers.siteless.iter();
    warnings.extend(siteless.map(|key| format!("Device {key} is left out, because it has no label {SITE_LABEL}")));
    if export.row_count() > MAX_ROWS {
        warnings
            .insert(format!("import takes at most {MAX_ROWS} rows, so export one Site at a time to edit the register"));
    }
    for warning in &warnings {
        tell("warning", warning);
    }
    Ok(io::stdout().write_all(&args.output.write(&export)?)?)
}
