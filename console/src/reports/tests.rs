//! Availability, against a count that goes through March minute by minute.

use std::ops::Range;

use arpscope_api::{Presence, SiteSpec};
use arpscope_model::timestamp;
use jiff::{Timestamp, civil::Weekday, tz::TimeZoneDatabase};
use serde_json::{Value, json};

use super::*;
use crate::{
    history::{Interval, MachineHistory},
    register::{DevicePast, Entry, Held, SitePast, Terms},
};

fn time(text: &str) -> i64 {
    text.parse::<Timestamp>().unwrap().as_second()
}

fn terms(hours: &str, group: &str) -> Terms {
    let spec: SiteSpec = serde_json::from_value(json!({"timeZone": "Europe/London", "hours": [hours]})).unwrap();
    Terms::new(&spec, Some(group.into()))
}

fn question(month: &str, now: &str) -> Question {
    Question { period: Period::Month(month.parse().unwrap()), group: None, category: None, horizon: 0, now: time(now) }
}

fn rows(site: &SitePast, question: Question, by: By) -> Vec<Value> {
    let mut report = AvailabilityReport::new(question, by);
    report.add("shop", site);
    json!(report.finish())["items"].as_array().unwrap().clone()
}

#[test]
fn availability_is_as_counted_by_the_minute_over_outages_gaps_hours_and_a_clock_change() {
    let (start, end) = (time("2027-03-01T00:00:00Z"), time("2027-03-31T23:00:00Z"));
    let london = TimeZoneDatabase::bundled().get("Europe/London").unwrap();
    for seed in 0..12 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut minute = || start + 60 * random.i64(-2000..47_000);
        let [new_hours, keeps_hours_from, first_seen] =
            [minute(), minute(), start + (minute() - start) / 600 * 60 - 120_000];
        let mut times = |count, longest| -> Vec<Range<i64>> {
            let one = |_| {
                let since = start + 60 * random.i64(-2000..47_000);
                since..since + 60 * random.i64(1..longest)
            };
            (0..count).map(one).collect()
        };
        let [outages, gaps, maintenance] = [times(20, 2000), times(6, 1000), times(4, 600)];

        let intervals = |times: &[Range<i64>]| {
            times.iter().map(|time| Interval { since: time.start, until: Some(time.end) }).collect()
        };
        let history = MachineHistory { first_seen, outages: intervals(&outages), gaps: intervals(&gaps) };
        let entry =
            |time, presence| Held { time, what: Entry { presence, category: String::new(), title: "Till".into() } };
        let entries = vec![
            entry(0..keeps_hours_from, Presence::Required),
            entry(keeps_hours_from..i64::MAX, Presence::DuringHours),
        ];
        let mut site = SitePast::default();
        site.add_terms(0, terms("Mon-Sun 00:30-22:00", "north"));
        site.add_terms(new_hours, terms("Mon-Sat 09:00-17:00", "south"));
        site.devices
            .insert("a/till".into(), DevicePast { entries, macs: vec![(Interval { since: 0, until: None }, history)] });
        site.maintenance.insert(None, maintenance.iter().cloned().collect());

        let mut expected = [[0; 4]; 2];
        for at in (start..end).step_by(60) {
            let local = timestamp(at).to_zoned(london.clone());
            let clock = i32::from(local.hour()) * 100 + i32::from(local.minute());
            // On the morning of the clock change, 00:45 is still before the hour that is skipped.
            let is_open = if at < new_hours {
                (45..2200).contains(&clock)
            } else {
                local.weekday() != Weekday::Sunday && (915..1700).contains(&clock)
            };
            let within = |times: &[Range<i64>]| times.iter().any(|time| time.contains(&at));
            let column = match () {
                () if at >= keeps_hours_from && !is_open => continue,
                () if within(&maintenance) => 2,
                () if at < first_seen || within(&gaps) => 3,
                () => usize::from(within(&outages)),
            };
            expected[usize::from(at >= new_hours)][column] += 60;
        }

        let figures = |row: &Value| {
            ["upSeconds", "downSeconds", "maintenanceSeconds", "unobservedSeconds"]
                .map(|name| row[name].as_i64().unwrap())
        };
        let march = question("2027-03", "2027-06-01T00:00:00Z");
        for row in rows(&site, march.clone(), By::Group) {
            assert_eq!(figures(&row), expected[usize::from(row["group"] == "south")], "seed {seed}");
        }
        let whole = rows(&site, march.clone(), By::Device);
        let [up, down, ..] = figures(&whole[0]);
        assert_eq!(
            figures(&whole[0]),
            [0, 1, 2, 3].map(|column| expected[0][column] + expected[1][column]),
            "seed {seed}"
        );
        assert_eq!(whole[0]["availability"], json!(up as f64 / (up + down) as f64));

        site.add_terms(time("2027-05-01T00:00:00Z"), Terms::default());
        assert_eq!(rows(&site, march, By::Device), whole, "a past month has changed");
    }
}

#[test]
fn an_outage_through_several_nights_is_one_and_expired_time_is_not_counted_as_up() {
    let outage = Interval { since: time("2027-03-02T12:00:00Z"), until: Some(time("2027-03-04T12:00:00Z")) };
    let history = MachineHistory { first_seen: 0, outages: vec![outage], gaps: Vec::new() };
    let what = Entry { presence: Presence::DuringHours, category: String::new(), title: "Till".into() };
    let mut site = SitePast::default();
    site.add_terms(0, terms("Mon-Sun 08:45-17:00", "north"));
    let macs = vec![(Interval { since: 0, until: None }, history)];
    site.devices.insert("a/till".into(), DevicePast { entries: vec![Held { time: 0..i64::MAX, what }], macs });
    let march = question("2027-03", "2027-06-01T00:00:00Z");
    let row = &rows(&site, march.clone(), By::Site)[0];
    assert_eq!([&row["outages"], &row["downSeconds"]], [1, 16 * 3600]);

    let mut report = AvailabilityReport::new(Question { horizon: time("2027-05-01T00:00:00Z"), ..march }, By::Site);
    report.add("shop", &site);
    let report = report.finish();
    assert!(report.rows.is_empty() && report.notes[0].contains("has expired"), "{report:?}");
}
