//! Seeded faults of links, switches, agents, uplinks, the controller and the console. The real controller judges what
//! simulated agents report, and promtool runs the chart's rules on its scrapes.

mod recording;
mod shop;

use arpscope_model::timestamp;
use fastrand::Rng;

use self::{recording::Recording, shop::Shop};
use super::simulated::Cluster;
use crate::metrics::Metrics;

/// The seconds between scrapes, and between evaluations of the rules.
const STEP: i64 = 30;
const MINUTE: i64 = 60;
/// The longest that a Required Device may be gone with no warning. `docs/alerts.md` states it.
const BOUND: i64 = 12 * MINUTE;
const FAULTS_END: i64 = 150 * MINUTE;
/// By now the last fault is over, and every alert has had time to resolve.
const END: i64 = FAULTS_END + 50 * MINUTE;

/// Something that is wrong now and then.
#[derive(Default)]
struct Fault {
    since: i64,
    until: i64,
}

impl Fault {
    /// Begins the fault about once in so many minutes. Most are brief, since those are what restarts a rule's delay.
    fn roll(&mut self, once_in: i64, now: i64, random: &mut Rng) {
        if self.until < now && now < FAULTS_END && random.i64(0..once_in * MINUTE / STEP) == 0 {
            let longest = if random.bool() { 6 * MINUTE } else { 30 * MINUTE };
            *self = Self { since: now, until: now + random.i64(MINUTE..longest) };
        }
    }

    fn is_on(&self, now: i64) -> bool {
        self.has_lasted(0, now)
    }

    fn has_lasted(&self, seconds: i64, now: i64) -> bool {
        (self.since + seconds..self.until).contains(&now)
    }
}

fn play(seed: u64) -> Recording {
    let (mut random, mut cluster, mut recording) = (Rng::with_seed(seed), Cluster::new(), Recording::default());
    cluster.cache.config.expect_console = true;
    cluster.cache.config.machine_metrics = seed.is_multiple_of(2);
    let mut shops: Vec<Shop> = (0..6).map(|n| Shop::new(&mut cluster, format!("shop-{n}"), 1 + n % 2)).collect();
    let (mut controller, mut console) = (Fault::default(), Fault::default());
    for now in (0..=END).step_by(STEP as usize) {
        cluster.second = now;
        let was_down = controller.is_on(now - STEP);
        if now > 0 {
            controller.roll(90, now, &mut random);
            console.roll(60, now, &mut random);
        }
        shops.iter_mut().for_each(|shop| shop.step(&mut cluster, &mut random));
        let mut scrape = String::new();
        if !controller.is_on(now) {
            if was_down {
                cluster.restart_controller();
            }
            cluster.settle(0, &mut random, |_| {});
            scrape = Metrics::new().render(&cluster.cache, true, true, timestamp(now));
        }
        recording.add(now, &format!("controller-{}", controller.since), &scrape);
        if !console.is_on(now) {
            recording.add(now, "console", "arpscope_console_recording 1\narpscope_console_database_up 1");
        } else if console.has_lasted(11 * MINUTE, now) {
            recording.add(now, "truth", "history_is_lost 1");
        }
        for shop in &mut shops {
            let name = shop.name.clone();
            if shop.till.has_lasted(BOUND, now) {
                recording.add(now, "truth", &format!("till_is_overdue{{site=\"{name}\"}} 1"));
            }
            if shop.was_warned_of(&scrape, controller.has_lasted(2 * MINUTE, now), now) {
                recording.add(now, "truth", &format!("till_was_warned_of{{site=\"{name}\"}} 1"));
            }
        }
    }
    recording
}

#[test]
fn a_warning_stands_for_as_long_as_a_required_device_is_gone() {
    let firing = |names: &str| format!(r#"ALERTS{{alertstate="firing", alertname=~"Arpscope({names})"}}"#);
    let unwarned =
        |truth: &str, warnings: &str| format!("{truth} unless {warnings} unless on () {}", firing("ControllerDown"));
    let about_the_site = format!("on (site) {}", firing("DeviceMissing|DevicesUnobserved|SiteUnobserved"));
    let never = [
        unwarned("till_is_overdue", &about_the_site),
        unwarned("till_was_warned_of", &about_the_site),
        unwarned("history_is_lost", &format!("on () {}", firing("HistoryNotRecorded"))),
        // Nothing stays firing once all is well.
        format!("ALERTS and on () vector(time()) >= {END}"),
    ];
    let seeds = std::env::var("ALERT_SEEDS").map_or(3, |count| count.parse().unwrap());
    let mut failures = Vec::new();
    for seed in 0..seeds {
        let recording = play(seed);
        assert!(recording.has("till_is_overdue") && recording.has("till_was_warned_of"), "seed {seed} shows nothing");
        failures.extend(recording.check_never(&never).err().map(|found| format!("seed {seed}: {found}")));
    }
    assert!(failures.is_empty(), "{}", failures.concat());
}
