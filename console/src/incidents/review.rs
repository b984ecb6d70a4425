//! Opening and closing a Site's incidents. None closes while its end can't be seen.

use arpscope_notation::Mac;

use super::{
    Casebook, Incident, Situation,
    alarm::Alarm,
    casebook::{Timer, has_room, may_reopen},
    incident::{Member, Subject},
    outage,
    situation::{NEW_FOR, Sight},
    standing::Whereabouts,
};

fn raise(casebook: &mut Casebook, situation: &Situation, alarm: &Alarm, began: i64, now: i64) {
    let is_it = |incident: &Incident| {
        let can_flap = incident.is_open() || alarm.subject != Subject::Newcomers;
        incident.subject == alarm.subject && can_flap && may_reopen(incident, situation, now)
    };
    let index = match casebook.incidents.iter().rposition(is_it) {
        Some(index) => index,
        None if has_room(casebook) => {
            let mut incident = Incident::new(&situation.site, alarm.subject.clone(), alarm.severity, "", now);
            incident.is_inherited = alarm.since <= began;
            incident.note(now, alarm.headline.clone());
            casebook.incidents.push(incident);
            casebook.incidents.len() - 1
        }
        None => return,
    };
    let incident = &mut casebook.incidents[index];
    incident.persist(now);
    incident.severity = incident.severity.max(alarm.severity);
    incident.headline.clone_from(&alarm.headline);
    incident.cause.clone_from(&alarm.cause);
    for key in &alarm.devices {
        let title = situation.devices.get(key).map_or(key, |device| &device.title).clone();
        incident.members.entry(key.clone()).or_insert(Member {
            title,
            went: alarm.since,
            last_heard: None,
            back: None,
        });
    }
}

fn newcomers(
    casebook: &mut Casebook,
    situation: &Situation,
    first_seen: impl Fn(Mac) -> Option<i64>,
    timer: &mut Timer,
) -> Option<Alarm> {
    let memory = &mut casebook.memory;
    memory.swept_at = memory.swept_at.or(situation.has_swept.then_some(timer.now));
    let baseline = memory.swept_at? + situation.settling();
    let dated = situation.strangers.iter().filter_map(|stranger| Some((first_seen(stranger.mac)?, stranger)));
    // The wait lets a machine say what it is, which may make it a guest.
    let mut is_new =
        |at| at > baseline && timer.has_reached(at + situation.settling()) && !timer.has_reached(at + NEW_FOR);
    Alarm::of_newcomers(&Vec::from_iter(dated.filter(|&(at, _)| is_new(at))))
}

/// Whether an incident's trouble is seen to be over.
fn is_over(incident: &Incident, situation: &Situation, alarms: &[&Alarm]) -> bool {
    match &incident.subject {
        Subject::Outage(_) => incident.absent().next().is_none(),
        subject if alarms.iter().any(|alarm| alarm.subject == *subject) => false,
        Subject::Conflict(ip) => !situation.unobserved.contains(ip),
        Subject::Replaced(key) => {
            situation.devices.get(key).is_none_or(|device| device.whereabouts != Whereabouts::Unsettled)
        }
        Subject::Site | Subject::Fault(_) | Subject::Newcomers => true,
    }
}

fn review_in_sight(
    casebook: &mut Casebook,
    situation: &Situation,
    first_seen: impl Fn(Mac) -> Option<i64>,
    is_restored: bool,
    timer: &mut Timer,
) {
    let now = timer.now;
    let began = *casebook.memory.began.get_or_insert(now);
    let newcomers = newcomers(casebook, situation, first_seen, timer);
    let alarms: Vec<&Alarm> = situation.alarms.iter().chain(&newcomers).collect();
    for alarm in &alarms {
        raise(casebook, situation, alarm, began, now);
    }
    outage::review(casebook, situation, began, timer);
    for incident in casebook.incidents.iter_mut().filter(|incident| incident.is_open()) {
        if is_restored && is_over(incident, situation, &alarms) {
            // Its end may have been told since the backup.
            incident.told.receivers.clear();
            incident.close(now, "it was over when the backup was restored");
        } else if is_over(incident, situation, &alarms) {
            let calm_since = *incident.calm_since.get_or_insert(now);
            let hold = if incident.relapses > 0 { 6 * situation.offline_within } else { situation.settling() };
            if timer.has_reached(calm_since + hold) {
                incident.close(now, "all is well again");
            }
        }
    }
}

/// Brings a casebook up to date. Returns the time at which to do so again even if nothing changes.
pub(crate) fn review(
    casebook: &mut Casebook,
    situation: &Situation,
    first_seen: impl Fn(Mac) -> Option<i64>,
    now: i64,
) -> Option<i64> {
    let mut timer = Timer::new(now);
    let began = casebook.memory.began.unwrap_or(i64::MAX);
    let dark_since = casebook.memory.dark_since.take();
    let is_restored = situation.sight != Sight::Undecided && std::mem::take(&mut casebook.memory.is_restored);
    match &situation.sight {
        Sight::Clear => review_in_sight(casebook, situation, first_seen, is_restored, &mut timer),
        Sight::Dark(reason) => {
            let since = *casebook.memory.dark_since.insert(dark_since.unwrap_or(now));
            // An agent's restart is over sooner.
            let patience = (situation.offline_within / 3).clamp(5, 45);
            // A Site that has never been seen is still being set up.
            if (casebook.memory.began.is_some() || situation.was_seen) && timer.has_reached(since + patience) {
                let since = casebook.memory.began.map_or(since, |began| since.max(began + 1));
                let alarm = Alarm::of_darkness(reason, since, &situation.devices);
                raise(casebook, situation, &alarm, began, now);
            }
        }
        Sight::Looped => {
            for alarm in situation.alarms.iter().filter(|alarm| matches!(alarm.subject, Subject::Fault(_))) {
                raise(casebook, situation, alarm, began, now);
            }
        }
        Sight::Undecided => {}
        Sight::Deleted => {
            casebook.memory = super::Memory::default();
            for incident in casebook.incidents.iter_mut().filter(|incident| incident.is_open()) {
                incident.close(now, "the Site was deleted");
            }
        }
    }
    timer.next.into_iter().chain(situation.changes_at).min()
}
