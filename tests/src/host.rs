//! A machine, which is a network namespace.

use std::{
    fs::File,
    io::{Read, Write},
    net::TcpStream,
    process::Command,
    time::Duration,
};

use nix::sched::{CloneFlags, setns};

use crate::{Process, Run, seal::serial, sh};

/// A named network namespace. A clone is the same machine.
#[derive(Clone, Debug)]
pub struct Host {
    pub(crate) name: String,
}

impl Host {
    /// A machine with nothing but loopback.
    pub fn bare() -> Self {
        let name = format!("h{}", serial());
        // With no IPv6, a link is silent until someone sends something.
        sh(&format!("ip netns add {name}; ip -n {name} link set lo up"));
        let host = Self { name };
        host.inside(|| drop(std::fs::write("/proc/sys/net/ipv6/conf/default/disable_ipv6", "1")));
        host
    }

    fn launcher(&self) -> Command {
        let mut command = Command::new("nsenter");
        command.arg(format!("--net=/run/netns/{}", self.name));
        command
    }

    /// Runs a line of shell here, with the programs under test on PATH.
    pub fn run(&self, script: &str) -> Run {
        Run::shell(self.launcher(), script, "")
    }

    /// As [`Self::run`], but the command must succeed.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        self.run(script).ok()
    }

    /// Starts one command here, in the background.
    pub fn start(&self, line: &str) -> Process {
        Process::start_with(self.launcher(), line)
    }

    /// Calls a function on this machine. Sockets that it opens stay here.
    pub fn inside<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        let enter = || {
            setns(File::open(format!("/run/netns/{}", self.name)).expect("the namespace"), CloneFlags::CLONE_NEWNET)
                .expect("setns");
            work()
        };
        std::thread::scope(|scope| scope.spawn(enter).join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    }

    /// The status and body of `GET http://ADDRESS/PATH`, or 0 if there is no answer.
    pub fn get(&self, url: &str) -> (u16, String) {
        self.inside(|| get(url))
    }

    /// The body of `/metrics` on this port of the machine's loopback. Panics unless the status is 200.
    #[track_caller]
    pub fn scrape(&self, port: u16) -> String {
        let (status, body) = self.get(&format!("127.0.0.1:{port}/metrics"));
        assert_eq!(status, 200, "cannot scrape port {port} on {}: {body}", self.name);
        body
    }

    /// Makes the machine's kernel answer for all of these addresses, from its one MAC.
    pub fn answer_for(&self, addresses: impl IntoIterator<Item = std::net::Ipv4Addr>) {
        let routes: String = addresses.into_iter().map(|ip| format!("route add local {ip} dev lo\n")).collect();
        Run::shell(self.launcher(), "ip -batch -", &routes).ok();
    }

    /// Sends a gratuitous ARP for each of eth0's addresses, as after getting a lease.
    pub fn announce(&self) {
        self.sh("echo 1 >/proc/sys/net/ipv4/conf/eth0/arp_notify; ip link set eth0 address $(ip -brief link show eth0 | awk '{print $3}')");
    }
}

pub(crate) fn get(url: &str) -> (u16, String) {
    let (address, path) = url.split_once('/').expect("ADDRESS/PATH");
    let fetch = || {
        let mut stream = TcpStream::connect_timeout(&address.parse().ok()?, Duration::from_secs(5)).ok()?;
        stream.set_read_timeout(Some(Duration::from_secs(30))).ok()?;
        stream.write_all(format!("GET /{path} HTTP/1.0\r\nHost: localhost\r\n\r\n").as_bytes()).ok()?;
        let mut answer = String::new();
        stream.read_to_string(&mut answer).ok()?;
        Some((answer.get(9..12)?.parse().ok()?, answer.split_once("\r\n\r\n")?.1.to_owned()))
    };
    fetch().unwrap_or_default()
}

/// The sum of a metric's series whose labels hold each of `labels`, such as `state="Online"`.
///
/// Panics if no series matches, so that a wrong name or a failed scrape can't pass for zero.
#[track_caller]
pub fn metric(scrape: &str, name: &str, labels: &[&str]) -> f64 {
    let Some(value) = try_metric(scrape, name, labels) else {
        panic!("no series of {name} has the labels {labels:?}, in a scrape of {} lines", scrape.lines().count());
    };
    value
}

/// As [`metric`], but None if no series matches.
pub fn try_metric(scrape: &str, name: &str, labels: &[&str]) -> Option<f64> {
    let series = scrape.lines().filter(|line| line.strip_prefix(name).is_some_and(|rest| rest.starts_with(['{', ' '])));
    let values = series.filter(|line| labels.iter().all(|label| line.contains(label)));
    values.filter_map(|line| line.rsplit(' ').next()?.parse::<f64>().ok()).reduce(|sum, value| sum + value)
}
