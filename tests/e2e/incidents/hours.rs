//! A Site's opening hours.

use arpscope_lab::try_metric;

use super::*;
use crate::switches::machine;

pub(super) fn trials() -> Vec<libtest_mimic::Trial> {
    trials![a_mistake_in_hours_is_refused_with_the_right_form, a_device_is_missing_only_while_its_site_is_open]
}

fn a_mistake_in_hours_is_refused_with_the_right_form() {
    let london = |hours: &str| json!({"timeZone": "Europe/London", "hours": [hours]});
    for (spec, form) in [
        (json!({"hours": ["Mon 09:00-17:00"]}), "such as Europe/London"),
        (json!({"timeZone": "Europe/Londn"}), "such as Europe/London"),
        (json!({"timeZone": "+01:00"}), "such as Europe/London"),
        (london("Monday 9-5"), "Mon-Sat 07:00-22:00"),
        (london("Mon 09:00-25:00"), "Mon-Sat 07:00-22:00"),
        (london("Mon 0:00-00:00"), "00:00-24:00"),
        (json!({"timeZone": "UTC", "closedOn": ["2027-02-30"]}), "date"),
    ] {
        CLUSTER.try_apply(&site("typed", spec)).fails_with(&[form]);
    }
    for hours in ["Mon-Sat 07:00-22:00", "fri, Sat 20:00-2:00", "Sun 00:00-24:00"] {
        assert!(hours.parse::<arpscope_api::Opening>().is_ok());
        CLUSTER.apply(&site("typed", london(hours)));
    }
}

fn a_device_is_missing_only_while_its_site_is_open() {
    let lan = Lan::empty();
    let [till, _other] = [43, 44].map(|n| machine(&lan, &format!("p{n}"), n));
    let days = CLUSTER.sh("for day in yesterday today tomorrow; do date -u -d $day +%F; done");
    let _agent = open_shop(&lan, "bakery", json!({"timeZone": "UTC", "closedOn": Vec::from_iter(days.lines())}));
    declare("bakery", "oven", 43, json!({"presence": "DuringHours"}));
    let is_up =
        || try_metric(&CLUSTER.sh("curl --silent 127.0.0.1:9712/metrics"), "arpscope_device_up", &["name=\"oven\""]);
    till.sh("ip link set eth0 down");
    CLUSTER.wait("devices/oven", |oven| oven.condition("Ready").contains("OutsideHours"));
    CLUSTER
        .wait("sites/bakery", |site| site.at("status/summary/offline") == 1 && site.at("status/summary/missing") == 0);
    until(is_up, Option::is_none);
    assert_eq!(CLUSTER.wait_for_event("oven", "DeviceOffline").text("type"), "Normal");

    CLUSTER.patch("sites/bakery", &json!({"spec": {"closedOn": null, "hours": ["Mon-Sun 00:00-24:00"]}}));
    CLUSTER.wait_for("sites/bakery", "status/summary/missing", 1);
    until(is_up, |up| *up == Some(0.0));
    until(|| CLUSTER.events("oven"), |events| events.iter().any(|event| event.text("type") == "Warning"));
}
