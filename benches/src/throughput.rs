//! The effect of an agent on its node's own TCP throughput.

use arpscope_lab::{Agent, Lan, eventually};

use crate::{percentile, row, table};

/// Transfers vary by more than the agent's effect, so the benchmark takes many short ones.
const PAIRS: u32 = 200;

pub(crate) fn run() {
    table("Measure");
    let lan = Lan::empty();
    let node = lan.plug("198.18.0.1/24", "");
    let peer = lan.plug("198.18.0.2/24", "");
    let _server = peer.start("iperf3 --server");
    eventually(|| node.run("iperf3 --client 198.18.0.2 --bytes 1K").code == Some(0));
    for (way, flag) in [("sending", ""), ("receiving", "--reverse")] {
        let transfer = |size: &str| {
            node.run(&format!("iperf3 --client 198.18.0.2 --bytes {size} --affinity 0,1 --json {flag}")).json()
        };
        let without = || {
            // The cores idle while an agent starts, and not otherwise. Both kinds of run must find them equally warm.
            transfer("300M");
            transfer("1G").at("end/sum_received/bits_per_second").as_f64().expect("a rate") / 1e9
        };
        let with = || {
            let agent = Agent::start(&node, "--standalone");
            agent.wait_for("probes_sent_total", &[], 1.0);
            without()
        };
        // The two kinds of run take turns to go first, so that drift cancels.
        let pair = |n: u32| if n.is_multiple_of(2) { (without(), with()) } else { swapped((with(), without())) };
        let pairs: Vec<(f64, f64)> = (0..PAIRS).map(pair).collect();
        let change = |share: f64| percentile(pairs.iter().map(|(without, with)| (with / without - 1.0) * 100.0), share);
        // The sign test's 95% interval for a median.
        let spread = 0.98 / f64::from(PAIRS).sqrt();
        let ([low, median, high], speed) = (
            [-spread, 0.0, spread].map(|value| change(0.5 + value)),
            percentile(pairs.iter().map(|value| value.0), 0.5),
        );
        row(
            &format!("The node's TCP throughput with the agent, {way} (median of {PAIRS} pairs)"),
            format!("{median:+.1}% of {speed:.0} Gbit/s, and with 95% confidence from {low:+.1}% to {high:+.1}%"),
        );
    }
}

fn swapped<T>((a, b): (T, T)) -> (T, T) {
    (b, a)
}
