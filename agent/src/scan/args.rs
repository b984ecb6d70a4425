//! The flags of `arpscope scan`.

use std::{net::Ipv4Addr, num::NonZeroU8, path::PathBuf, time::Duration};

use arpscope_model::Vlan;
use arpscope_notation::{AddressSet, Span, SpanError, Target};
use arpscope_scan::{Rate, SweepConfig, link::Io};

use super::output::Format;
use crate::{
    failure::Failure,
    targets::{exclusions, named_targets, variable, vlan},
};

const ARP_SCAN: &str = "As in arp-scan";
const DEFAULT_RATE: u32 = 500;
/// The bits that arp-scan counts for one probe: the shortest Ethernet frame, with its checksum.
const FRAME_BITS: u64 = 64 * 8;

/// Scan a LAN once and list what answers
///
/// The default of 500 probes a second is far above the 15 at which a switch with Dynamic ARP
/// Inspection shuts a port. On such a network, pass --rate 10.
#[derive(Debug, clap::Args)]
#[command(after_help = "Exit status: 0 done, 1 failed or interrupted, 2 bad usage.")]
pub(crate) struct Args {
    /// An address, a CIDR, FIRST-LAST, NETWORK:MASK, or as in nmap 198.18.0.10-60 or 198.18.0.* [default: every subnet on the interface]
    #[arg(value_name = "TARGET", value_delimiter = ',')]
    targets: Vec<Target>,

    /// The interface to scan from [default: eth0, else the default route's]
    #[arg(short = 'I', long, value_name = "NAME")]
    pub(super) interface: Option<String>,

    /// Read more targets from a file, or with - from standard input
    #[arg(short, long, value_name = "PATH")]
    file: Option<PathBuf>,

    /// Never probe this. $ARPSCOPE_EXCLUDE adds more, separated by commas
    #[arg(long, value_name = "TARGET", value_delimiter = ',')]
    exclude: Vec<Target>,

    /// Probes a second, or max. The default can make a switch with ARP inspection shut the port: use 10
    /// there [default: $ARPSCOPE_RATE, else 500]
    #[arg(long, value_name = "PPS")]
    rate: Option<Rate>,

    /// Probes for a silent address [default: 2, and more when loss is measured]
    #[arg(short = 'r', long, visible_alias = "retry", value_name = "N")]
    attempts: Option<NonZeroU8>,

    /// The wait after the last probe. A bare number is milliseconds
    #[arg(short, long, value_name = "DURATION", default_value = "500ms", value_parser = timeout)]
    timeout: Duration,

    /// Tag probes with this 802.1Q VLAN, and list only its devices
    #[arg(short = 'Q', long, value_name = "ID", value_parser = vlan)]
    pub(super) vlan: Option<Vlan>,

    /// The address to ask from. 0.0.0.0 can put a restarting PLC into a duplicate-address fault
    /// [default: the interface's own in each target's subnet]
    #[arg(long, value_name = "IP")]
    pub(super) source_ip: Option<Ipv4Addr>,

    /// Send nothing, and list the senders of the ARP frames in a pcap or pcapng file
    #[arg(long, value_name = "CAPTURE", conflicts_with_all = ["interface", "localnet", "source_ip"])]
    pub(super) read: Option<PathBuf>,

    /// Also say what each machine is. A live scan asks each, within --rate
    #[arg(long, conflicts_with_all = ["plain", "quiet"])]
    pub(super) identify: bool,

    /// Rules that give machines their types, before the built-in ones
    #[arg(long, value_name = "PATH", requires = "identify")]
    pub(super) rules_file: Option<PathBuf>,

    /// How frames are moved: auto, pnet or batched
    #[arg(long, value_name = "LINK", default_value = "auto")]
    pub(super) io: Io,

    /// The form of the result [default: table]
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,

    /// Lines of PREFIX NAME that override the built-in vendor names. Wireshark's manuf and the IEEE's oui.txt work too
    #[arg(long, value_name = "PATH")]
    pub(super) vendor_file: Option<PathBuf>,

    /// Scan the interface's subnets, as is the default
    #[arg(short, long, help_heading = ARP_SCAN, conflicts_with_all = ["targets", "file"])]
    localnet: bool,

    /// The same as -o plain
    #[arg(short = 'x', long, help_heading = ARP_SCAN, conflicts_with = "output")]
    plain: bool,

    /// Print only addresses and MACs
    #[arg(short, long, help_heading = ARP_SCAN, conflicts_with = "output")]
    quiet: bool,

    /// List one MAC for each address
    #[arg(short = 'g', long, help_heading = ARP_SCAN)]
    pub(super) ignoredups: bool,

    /// Look up no host names, as is always the case
    #[arg(short = 'N', long, help_heading = ARP_SCAN)]
    numeric: bool,

    /// The rate in bits a second, with K or M if wanted. A probe is 512 bits
    #[arg(short = 'B', long, value_name = "BITS", help_heading = ARP_SCAN, conflicts_with = "rate", value_parser = bandwidth)]
    bandwidth: Option<Rate>,
}

fn timeout(text: &str) -> Result<Duration, SpanError> {
    let millis = text.parse::<u32>().map(|millis| Duration::from_millis(millis.into()));
    millis.or_else(|_| text.parse::<Span>().map(Duration::from))
}

fn bandwidth(text: &str) -> Result<Rate, &'static str> {
    let (digits, unit) = match (text.strip_suffix(['k', 'K']), text.strip_suffix(['m', 'M'])) {
        (Some(digits), _) => (digits, 1000),
        (_, Some(digits)) => (digits, 1_000_000),
        _ => (text, 1),
    };
    let frames =
        digits.parse::<u32>().map(|count| u64::from(count) * unit / FRAME_BITS).ok().filter(|&frames| frames > 0);
    let frames = frames.ok_or("write bits a second, from 512 up, such as 256K")?;
    Ok(frames.try_into().map_or(Rate::Max, Rate::at_least_one))
}

impl Args {
    /// The addresses that the user named, if any.
    pub(super) fn targets(&self) -> Result<Option<AddressSet>, Failure> {
        let targets = named_targets(&self.targets, self.file.as_deref())?;
        Ok((!targets.is_empty()).then(|| AddressSet::usable(targets)))
    }

    pub(super) fn exclusions(&self) -> Result<AddressSet, Failure> {
        exclusions(&self.exclude)
    }

    /// The sweep's settings. The rate comes from a flag, else from `$ARPSCOPE_RATE`, else is the default.
    pub(super) fn sweep_config(&self) -> Result<SweepConfig, Failure> {
        let rate = match self.rate.or(self.bandwidth) {
            Some(rate) => rate,
            None => variable("ARPSCOPE_RATE", str::parse)?.unwrap_or(Rate::at_least_one(DEFAULT_RATE)),
        };
        Ok(SweepConfig { rate, attempts: self.attempts, timeout: self.timeout, seed: fastrand::u64(..) })
    }

    /// The output format, from `-o` or from arp-scan's `-q` and `-x`.
    pub(super) fn format(&self) -> Format {
        match self.output {
            Some(format) => format,
            None if self.quiet => Format::Quiet,
            None if self.plain => Format::Plain,
            None => Format::Table,
        }
    }
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;
    use crate::Command;

    #[test]
    fn arp_scans_flags_keep_their_meaning() {
        let Command::Scan(args) = Command::parse_from("arpscope scan -lxgN -r 3 -t 250 -B 256K -Q 10".split(' '))
        else {
            panic!("not a scan");
        };
        let config = args.sweep_config().unwrap();
        assert_eq!(
            (config.rate.per_second(), config.attempts, config.timeout.as_millis()),
            (Some(500), NonZeroU8::new(3), 250)
        );
        assert_eq!((args.vlan, args.format(), args.targets().unwrap()), (Vlan::new(10), Format::Plain, None));
    }
}
