//! `arpscope scan` beside arp-scan, masscan, nmap and arp-scan-rs.

use std::{
    collections::BTreeSet,
    net::{Ipv4Addr, UdpSocket},
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::{Duration, Instant, SystemTime},
};

use arpscope_lab::{Host, Lan, Tap, eventually, scratch};

use crate::{ip, percentile};

const OURS: &str = "arpscope scan -x --rate max -r 2 -t 100";
const ARP_SCAN: &str = "arp-scan -l -x -i 1u -t 100 -b 1";
/// masscan at its quickest: one attempt, where the other tools make two, and no wait. `--retries 1` would send `--rate`
/// more frames. It needs a router's MAC, which it never uses for ARP.
const MASSCAN: &str = "masscan --arp -e eth0 --router-mac ff-ff-ff-ff-ff-ff --rate 10000000 --wait 0 SUBNET";
const DEFAULTS: [&str; 4] = ["arp-scan -l -x", "arpscope scan -x", "nmap -sn -PR -n SUBNET", "arp-scan-rs -i eth0"];

struct Sample {
    seconds: f64,
    cpu: f64,
    megabytes: f64,
    found: usize,
}

fn measure(node: &Host, command: &str, devices: &BTreeSet<Ipv4Addr>) -> Sample {
    let folder = scratch("run");
    let line = format!(
        "cd {}; s=$EPOCHREALTIME; timeout -s KILL 300 /usr/bin/time -o use -f '%U %S %M' {command} >out
         echo $s $EPOCHREALTIME $(<use)",
        folder.display()
    );
    let figures: Vec<f64> = node.sh(&line).split_whitespace().map(|figure| figure.parse().expect("a number")).collect();
    let output = std::fs::read_to_string(folder.join("out")).expect("its output");
    let listed: BTreeSet<Ipv4Addr> =
        output.split(|c: char| c != '.' && !c.is_ascii_digit()).filter_map(|word| word.parse().ok()).collect();
    let seconds = figures[1] - figures[0];
    let cpu = figures[2] + figures[3];
    let megabytes = figures[4] * 1.024 / 1000.0;
    Sample { seconds, cpu, megabytes, found: listed.intersection(devices).count() }
}

/// Runs the commands in turn, `runs` times over, and prints each one's medians and its fewest found.
fn compare(title: &str, node: &Host, devices: &BTreeSet<Ipv4Addr>, runs: usize, commands: &[&str]) {
    let subnet = node.sh("ip -4 route show dev eth0 | cut -d' ' -f1");
    let floor = format!("{} floor", std::env::current_exe().expect("this program").display());
    let line = |command: &str| command.replace("SUBNET", subnet.trim()).replace("sendmmsg-loop", &floor);
    let rounds: Vec<Vec<Sample>> =
        (0..runs).map(|_| commands.iter().map(|command| measure(node, &line(command), devices)).collect()).collect();
    let median =
        |index: usize, figure: fn(&Sample) -> f64| percentile(rounds.iter().map(|round| figure(&round[index])), 0.5);
    println!(
        "\n{title} ({runs} runs)\n\n| Command | Time | Against the first | CPU | Peak memory | Found of {} |\n|---|---|---|---|---|---|",
        devices.len()
    );
    for (index, command) in commands.iter().enumerate() {
        let seconds = median(index, |run| run.seconds);
        let cpu = median(index, |run| run.cpu);
        let megabytes = median(index, |run| run.megabytes);
        let speed = median(0, |run| run.seconds) / seconds;
        let found = rounds.iter().map(|round| round[index].found).min().unwrap_or(0);
        println!("| `{command}` | {seconds:.3} s | {speed:.2}x | {cpu:.2} s | {megabytes:.1} MB | {found} |");
    }
}

/// A node, on a LAN where one other machine's kernel answers for these addresses.
fn kernel_lan(node: &str, responder: &str, devices: &BTreeSet<Ipv4Addr>) -> (Lan, Host, Host) {
    let lan = Lan::empty();
    let node = lan.plug(node, "");
    let responder = lan.plug(responder, "00:40:8c:00:00:01");
    responder.answer_for(devices.iter().skip(1).copied());
    (lan, node, responder)
}

/// Broadcasts a small datagram every 10 ms during some work. masscan ends only when another frame reaches it.
fn with_background_traffic(sender: &Host, work: impl FnOnce()) {
    let socket = sender.inside(|| UdpSocket::bind("0.0.0.0:0").expect("a socket"));
    socket.set_broadcast(true).expect("the right to broadcast");
    let (working, ended) = mpsc::channel::<()>();
    thread::spawn(move || {
        while ended.recv_timeout(Duration::from_millis(10)) == Err(RecvTimeoutError::Timeout) {
            // A scan may have filled the queue.
            drop(socket.send_to(&[0], "198.18.255.255:9"));
        }
    });
    work();
    drop(working);
}

pub(crate) fn speed() {
    let devices = (1..65_535).step_by(10).map(ip).collect();
    let (_lan, node, responder) = kernel_lan("198.18.0.2/16", "198.18.0.1/16", &devices);
    let pnet = format!("{OURS} --io pnet");
    let commands = [ARP_SCAN, OURS, MASSCAN, &pnet, "sendmmsg-loop 1", "sendmmsg-loop 2"];
    with_background_traffic(&responder, || compare("A /16, uncapped", &node, &devices, 21, &commands));
    let nmap = "nmap -sn -PR -n -T5 --min-rate 1000000 --max-retries 1 --max-rtt-timeout 100ms SUBNET";
    compare(
        "The same, with the other peers",
        &node,
        &devices,
        1,
        &[ARP_SCAN, nmap, "arp-scan-rs -i eth0 -I 0 -r 2 -t 100ms --numeric"],
    );

    let lan = Lan::empty();
    let devices = (3..65_535).map(ip).collect::<BTreeSet<_>>();
    let node = lan.plug("198.18.0.2/16", "");
    let fakes = lan.fake_devices(None);
    fakes.crowd(devices.iter().copied());
    compare("A /16 where every address has a MAC of its own", &node, &devices, 3, &[ARP_SCAN, OURS, &pnet]);

    let devices = (1..1_048_575).step_by(10).map(|n| Ipv4Addr::from(0xf000_0000u32 + n)).collect();
    let (_lan, node, _) = kernel_lan("240.0.0.2/12", "240.0.0.1/12", &devices);
    compare("A /12, uncapped", &node, &devices, 3, &[OURS]);

    let devices = (1..255).step_by(4).map(ip).collect();
    let (lan, node, _) = kernel_lan("198.18.0.2/24", "198.18.0.1/24", &devices);
    compare("A /24, at each tool's defaults", &node, &devices, 3, &DEFAULTS);
    pacing(&lan, &node);
}

fn pacing(lan: &Lan, node: &Host) {
    println!("\n| Rate | Busiest second | Time against probes / rate + wait | First probe after |\n|---|---|---|---|");
    for (rate, target) in [(100, "198.18.0.0/24"), (500, "198.18.0.0/22"), (20_000, "198.18.0.0/17")] {
        let tap = lan.tap(node, None);
        let mut command = std::process::Command::new(arpscope_lab::program("arpscope"));
        command.args(["scan", "-o", "json", "--rate", &rate.to_string(), target]);
        let (started, took, run) = node.inside(|| {
            let started = SystemTime::UNIX_EPOCH.elapsed().expect("the time");
            let clock = Instant::now();
            let run = arpscope_lab::Run::of(&mut command, b"");
            (started, clock.elapsed(), run)
        });
        let probes = run.json().at("stats/probes").as_f64().expect("a count");
        eventually(|| tap.times().len() as f64 >= probes);
        let ratio = took.as_secs_f64() / (probes / f64::from(rate) + 0.5);
        let first = tap.times()[0] - started;
        println!("| {rate} | {} | {ratio:.3} | {first:.1?} |", Tap::busiest_second([&tap]));
    }
}

/// A capture of a million gratuitous ARPs, each from a sender of its own.
pub(crate) fn read() {
    let lan = Lan::empty();
    let path = "/run/lab/million.pcap";
    let node = lan.plug("198.18.0.2/24", "");
    let devices: BTreeSet<Ipv4Addr> = (1..=1_000_000).map(|n| Ipv4Addr::from(0x0a00_0000u32 + n)).collect();
    let header = [0xa1b2_c3d4u32, 0x0004_0002, 0, 0, 65_535, 1];
    let mut capture: Vec<u8> = header.into_iter().flat_map(u32::to_le_bytes).collect();
    for ip in devices.iter().map(Ipv4Addr::octets) {
        let mac = [0x00, 0x40, 0x8c, ip[1], ip[2], ip[3]];
        capture.extend([0u32, 0, 42, 42].into_iter().flat_map(u32::to_le_bytes));
        capture.extend([&[0xff; 6][..], &mac, &[8, 6, 0, 1, 8, 0, 6, 4, 0, 1], &mac, &ip, &[0; 6], &ip].concat());
    }
    std::fs::write(path, capture).expect("room for it");
    let commands = ["json", "table"].map(|format| format!("arpscope scan --read {path} -o {format}"));
    compare("A capture of a million senders", &node, &devices, 3, &[&commands[0], &commands[1]]);
}

pub(crate) fn loss() {
    let devices = (0..300).map(|n| ip(20 + n * 3)).collect();
    for (title, rule) in [
        ("A /22 that loses 30% of requests", "numgen random mod 100 < 30 drop"),
        ("A /22 that is policed to 100 a second", "limit rate over 100/second burst 20 packets drop"),
    ] {
        let (lan, node, _) = kernel_lan("198.18.0.2/22", "198.18.0.20/22", &devices);
        lan.impair(&node, rule);
        compare(title, &node, &devices, 1, &DEFAULTS);
    }
}
