//! An agent as a plain process.

use crate::{Host, Json, Process, metric, try_metric, until};

/// Settings under which a sweep takes a second, and going offline three.
pub const FAST: &str = "--rate 1000 --sweep-interval 2s --refresh-interval 1s --offline-after 2s";

/// A running agent, killed when this is dropped.
pub struct Agent {
    /// The machine that the agent runs on.
    pub host: Host,
    /// The agent's process, for signals and its log.
    pub process: Process,
}

impl Agent {
    /// Starts `arpscope agent` with these flags, and waits for its port.
    pub fn start(host: &Host, flags: &str) -> Self {
        Self::start_line(host, &format!("arpscope agent {flags}"))
    }

    /// As [`Self::start`], with a whole command line.
    pub fn start_line(host: &Host, line: &str) -> Self {
        let agent = Self { host: host.clone(), process: host.start(line) };
        until(|| agent.host.get("127.0.0.1:9711/healthz"), |(status, _)| *status == 200);
        agent
    }

    /// The body of the agent's `/metrics`. Panics if the scrape fails.
    #[track_caller]
    pub fn scrape(&self) -> String {
        self.host.scrape(9711)
    }

    /// A metric, named without its prefix. Panics if no series matches.
    #[track_caller]
    pub fn metric(&self, name: &str, labels: &[&str]) -> f64 {
        metric(&self.scrape(), &format!("arpscope_{name}"), labels)
    }

    /// As [`Self::metric`], but None while the port is not up or no series matches.
    fn try_metric(&self, name: &str, labels: &[&str]) -> Option<f64> {
        try_metric(&self.host.get("127.0.0.1:9711/metrics").1, &format!("arpscope_{name}"), labels)
    }

    /// Waits until a metric exists and is at least this high.
    #[track_caller]
    pub fn wait_for(&self, name: &str, labels: &[&str], at_least: f64) {
        until(|| self.try_metric(name, labels), |value| value.is_some_and(|value| value >= at_least));
    }

    /// Waits until this many more sweeps have ended. Tests use this to let time pass.
    #[track_caller]
    pub fn sweeps(&self, count: u32) {
        let before = until(|| self.try_metric("sweeps_total", &[]), Option::is_some).expect("it was just seen");
        self.wait_for("sweeps_total", &[], before + f64::from(count));
    }

    /// The devices that `/devices` lists.
    pub fn devices(&self) -> Vec<Json> {
        Json::parse(&self.host.get("127.0.0.1:9711/devices").1).list("devices")
    }

    /// Waits until an address's holders are in exactly these states.
    #[track_caller]
    pub fn wait_for_states(&self, ip: &str, states: &[&str]) -> Vec<Json> {
        let holders = || self.devices().into_iter().filter(|device| device.text("ip") == ip).collect::<Vec<_>>();
        until(holders, |holders| holders.iter().map(|holder| holder.text("state")).eq(states.iter().copied()))
    }
}
