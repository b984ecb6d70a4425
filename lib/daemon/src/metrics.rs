//! A Prometheus registry that gives every metric the project's prefix.

use prometheus::{GaugeVec, HistogramOpts, HistogramVec, IntCounterVec, Opts, TextEncoder, core::Collector};

const PREFIX: &str = "arpscope";

/// Declares and renders a daemon's metrics. Names are constants, so a bad one is a bug and panics at start.
#[derive(Clone, Debug, Default)]
pub struct Registry(prometheus::Registry);

impl Registry {
    /// A registry that holds only `arpscope_build_info`.
    pub fn new(component: &str) -> Self {
        let registry = Self(prometheus::Registry::new());
        let build = registry.gauge("build_info", "Always 1, labelled with what is running.", &["component", "version"]);
        build.with_label_values(&[component, env!("CARGO_PKG_VERSION")]).set(1.0);
        registry
    }

    /// Declares a gauge with these label names.
    pub fn gauge(&self, name: &str, help: &str, labels: &[&str]) -> GaugeVec {
        self.add(GaugeVec::new(Opts::new(name, help).namespace(PREFIX), labels))
    }

    /// Declares an integer counter with these label names.
    pub fn counter(&self, name: &str, help: &str, labels: &[&str]) -> IntCounterVec {
        self.add(IntCounterVec::new(Opts::new(name, help).namespace(PREFIX), labels))
    }

    /// Declares a histogram with these label names. `buckets` are the upper bounds.
    pub fn histogram(&self, name: &str, help: &str, labels: &[&str], buckets: &[f64]) -> HistogramVec {
        self.add(HistogramVec::new(HistogramOpts::new(name, help).namespace(PREFIX).buckets(buckets.to_vec()), labels))
    }

    fn add<C: Collector + Clone + 'static>(&self, metric: prometheus::Result<C>) -> C {
        let metric = metric.expect("a metric's name and labels are valid");
        self.0.register(Box::new(metric.clone())).expect("a metric is declared once");
        metric
    }

    /// Every metric, in Prometheus's text format.
    pub fn render(&self) -> String {
        TextEncoder::new().encode_to_string(&self.0.gather()).unwrap_or_default()
    }
}

/// The value of a `result` label.
pub fn outcome(succeeded: bool) -> &'static str {
    if succeeded { "success" } else { "error" }
}
