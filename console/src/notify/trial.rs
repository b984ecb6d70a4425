//! `notify-test`: a test message to each receiver.

use std::path::PathBuf;

use arpscope_notation::text::{listed, quoted};
use openidconnect::url::Url;

use crate::incidents::{Message, News, Summary};

/// Send a test message to each receiver, and print the answers
///
/// It needs no cluster and no database. It exits with 1 if any receiver fails.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The file that names the receivers
    #[arg(long, value_name = "FILE", env = "ARPSCOPE_NOTIFY_FILE")]
    notify_file: PathBuf,

    /// Try only this receiver
    #[arg(long, value_name = "NAME")]
    receiver: Option<String>,

    /// Where people open the console
    #[arg(long, value_name = "URL", value_parser = crate::console_url)]
    url: Option<Url>,
}

pub(crate) fn run(args: &Args) -> anyhow::Result<()> {
    let mut receivers = super::read(&args.notify_file).map_err(anyhow::Error::msg)?;
    let all = listed(receivers.iter().map(|receiver| &receiver.audience.receiver), 20);
    receivers.retain(|receiver| args.receiver.as_ref().is_none_or(|name| receiver.audience.receiver == *name));
    let named = args.receiver.as_ref().map(|name| format!(" named {}, only: {all}", quoted(name))).unwrap_or_default();
    anyhow::ensure!(!receivers.is_empty(), "the file has no receiver{named}");
    let now = crate::now();
    let mut failed = 0;
    for receiver in &receivers {
        let name = &receiver.audience.receiver;
        let message =
            Message { receiver: name.clone(), number: 1, news: News::Test, at: now, incident: Summary::of_test(now) };
        match receiver.output.send(&[message], args.url.as_ref()) {
            Ok(answer) => println!("{name}: delivered ({answer})"),
            Err(refusal) => {
                println!("{name}: FAILED: {}", refusal.cause);
                failed += 1;
            }
        }
    }
    anyhow::ensure!(failed == 0, "{failed} of {} did not take the message", receivers.len());
    Ok(())
}
