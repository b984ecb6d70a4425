//! Putting missing Devices into incidents, so that those with one cause share one.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    Casebook, Incident, Severity, Situation,
    casebook::{Timer, has_room, may_reopen},
    diagnosis::{Culprit, Diagnosis},
    incident::{Member, Subject, listed},
    standing::Whereabouts,
};

/// Devices that were last heard within so many seconds of each other went together.
const TOGETHER: i64 = 60;
/// So many links that go down together are taken for one cause, and fewer for separate ones.
const LINKS_OF_A_POWER_CUT: usize = 3;

/// A missing Device that is in no incident.
struct Absence<'a> {
    key: &'a String,
    member: Member,
    since: i64,
    diagnosis: Diagnosis,
    /// When it has waited long enough for other Devices, and for its switch's next poll.
    ripe_at: i64,
}

impl Incident {
    fn diagnosis(&self) -> Option<&Diagnosis> {
        if let Subject::Outage(diagnosis) = &self.subject { Some(diagnosis) } else { None }
    }

    /// The diagnosis of an outage that is open.
    fn open_diagnosis(&self) -> Option<&Diagnosis> {
        self.diagnosis().filter(|_| self.is_open())
    }

    /// Whether a Device went for the cause that this incident is open for.
    fn accounts_for(&self, absence: &Absence<'_>) -> bool {
        let Some(diagnosis) = self.open_diagnosis() else { return false };
        let is_together = || self.absent().any(|(_, member)| (member.went - absence.member.went).abs() <= TOGETHER);
        diagnosis.takes_in(&absence.diagnosis) && (!diagnosis.culprit.is_timed() || is_together())
    }

    /// Whether a group is this incident's trouble once again.
    fn recurs_in(&self, group: &[Absence<'_>]) -> bool {
        let (Some(Diagnosis { culprit, .. }), Some(first)) = (self.diagnosis(), group.first()) else { return false };
        let has_them = group.iter().all(|absence| self.members.contains_key(absence.key));
        let is_the_same = *culprit == first.diagnosis.culprit;
        // One Device that comes and goes is caught with its link now up and now down.
        let is_of_one = self.members.len() == 1 && !matches!(first.diagnosis.culprit, Culprit::Switch(_));
        (is_the_same && !culprit.is_timed()) || (has_them && (is_the_same || is_of_one))
    }

    fn take_in(&mut self, group: Vec<Absence<'_>>, began: i64, now: i64) {
        self.persist(now);
        self.is_inherited &= group.iter().all(|absence| absence.since <= began);
        self.note(now, format!("Missing: {}", listed(group.iter().map(|absence| &absence.member.title))));
        self.members.extend(group.into_iter().map(|absence| (absence.key.clone(), absence.member)));
    }
}

/// Notes the Devices that are back.
fn take_returns(incident: &mut Incident, situation: &Situation, now: i64) {
    let (mut back, mut excused) = (Vec::new(), Vec::new());
    for (key, member) in incident.members.iter_mut().filter(|(_, member)| member.back.is_none()) {
        match situation.devices.get(key).map(|device| device.whereabouts) {
            Some(Whereabouts::Present) => back.push(member.title.clone()),
            None => excused.push(member.title.clone()),
            Some(Whereabouts::Missing { .. } | Whereabouts::Unsettled) => continue,
        }
        member.back = Some(now);
    }
    for (word, titles) in [("Back", back), ("Removed, or made Optional", excused)] {
        if !titles.is_empty() {
            incident.note(now, format!("{word}: {}", listed(&titles)));
        }
    }
}

/// The missing Devices that nothing accounts for yet, in the order in which they went.
fn absences<'a>(casebook: &mut Casebook, situation: &'a Situation, now: i64) -> Vec<Absence<'a>> {
    let outages = casebook.incidents.iter().filter(|incident| incident.open_diagnosis().is_some());
    let in_outages = outages.flat_map(|incident| incident.absent().map(|(key, _)| key));
    let covered: BTreeSet<&String> =
        in_outages.chain(situation.alarms.iter().flat_map(|alarm| &alarm.devices)).collect();
    let waiting = std::mem::take(&mut casebook.memory.waiting);
    let mut absences = Vec::new();
    for (key, device) in situation.devices.iter().filter(|(key, _)| !covered.contains(key)) {
        let Whereabouts::Missing { since, went, last_heard } = device.whereabouts else { continue };
        let waits_since = waiting.get(key).copied().unwrap_or(now);
        casebook.memory.waiting.insert(key.clone(), waits_since);
        let member = Member { title: device.title.clone(), went, last_heard, back: None };
        let Some(diagnosis) = situation.diagnose(key, &member) else { continue };
        let awaits_a_poll = device.place.is_some() && diagnosis.culprit == Culprit::Time;
        let ripe_at = waits_since + situation.settling() * if awaits_a_poll { 2 } else { 1 };
        absences.push(Absence { key, member, since, diagnosis, ripe_at });
    }
    absences.sort_by_key(|absence| absence.member.went);
    absences
}

/// Splits absences into those that went together.
fn by_time(absences: Vec<Absence<'_>>) -> Vec<Vec<Absence<'_>>> {
    let mut groups: Vec<Vec<Absence<'_>>> = Vec::new();
    for absence in absences {
        match groups.last_mut().filter(|group| absence.member.went - group[0].member.went <= TOGETHER) {
            Some(group) => group.push(absence),
            None => groups.push(vec![absence]),
        }
    }
    groups
}

fn by_cause(absences: Vec<Absence<'_>>) -> Vec<Vec<Absence<'_>>> {
    let (unplugged, mut others): (Vec<_>, Vec<_>) =
        absences.into_iter().partition(|absence| absence.diagnosis.is_own_link());
    for mut group in by_time(unplugged) {
        let links: BTreeSet<&Culprit> = group.iter().map(|absence| &absence.diagnosis.culprit).collect();
        if links.len() >= LINKS_OF_A_POWER_CUT {
            for absence in &mut group {
                absence.diagnosis = Diagnosis::of(Culprit::Power);
            }
        }
        others.append(&mut group);
    }
    let mut by_culprit = BTreeMap::<Culprit, Vec<Absence<'_>>>::new();
    for absence in others {
        by_culprit.entry(absence.diagnosis.culprit.clone()).or_default().push(absence);
    }
    by_culprit
        .into_iter()
        .flat_map(|(culprit, all)| if culprit.is_timed() { by_time(all) } else { vec![all] })
        .collect()
}

/// What the evidence now says of each Device that is still missing.
fn diagnoses(incident: &Incident, situation: &Situation) -> Vec<Diagnosis> {
    incident.absent().filter_map(|(key, member)| situation.diagnose(key, member)).collect()
}

/// Names a cause that has come to light, as when a switch's poll was late.
fn revise(incidents: &mut [Incident], index: usize, situation: &Situation, now: i64) {
    let incident = &incidents[index];
    let found = diagnoses(incident, situation);
    let (Some(known), Some(first)) = (incident.diagnosis(), found.first()) else { return };
    let is_whole = found.len() == incident.members.len() && found.iter().all(|other| other.culprit == first.culprit);
    let says_more = matches!(known.culprit, Culprit::Time | Culprit::Register)
        || matches!((&known.culprit, &first.culprit), (Culprit::Switch(_), Culprit::Switch(_)));
    let is_taken = |other: &Incident| other.open_diagnosis().is_some_and(|other| other.culprit == first.culprit);
    let is_new = known.culprit != first.culprit;
    if !is_whole || (is_new && (!says_more || incidents.iter().any(is_taken))) {
        return;
    }
    let incident = &mut incidents[index];
    incident.subject = Subject::Outage(first.clone());
    if is_new && !first.whereabouts().is_empty() {
        incident.note(now, format!("Traced to a cause: missing{}", first.whereabouts()));
    }
}

fn describe(incident: &mut Incident, situation: &Situation) {
    let Some(diagnosis) = incident.open_diagnosis().cloned() else { return };
    let who = match Vec::from_iter(incident.members.values())[..] {
        [only] => only.title.clone(),
        ref several => format!("{} Devices", several.len()),
    };
    let went = match incident.members.values().filter_map(|member| member.last_heard).max() {
        Some(last_heard) => format!("went at {}", situation.clock(last_heard, incident.opened_at)),
        None => "never answered".to_owned(),
    };
    let holds = diagnoses(incident, situation).iter().any(|current| diagnosis.takes_in(current));
    incident.headline = format!("{who} missing{}", diagnosis.whereabouts());
    incident.cause = diagnosis.cause((&who, incident.members.len()), &went, holds);
}

/// Brings the outages of a Site that can be seen up to date.
pub(super) fn review(casebook: &mut Casebook, situation: &Situation, began: i64, timer: &mut Timer) {
    let now = timer.now;
    for index in 0..casebook.incidents.len() {
        if casebook.incidents[index].open_diagnosis().is_some() {
            take_returns(&mut casebook.incidents[index], situation, now);
            revise(&mut casebook.incidents, index, situation, now);
        }
    }
    let mut loose = Vec::new();
    let mut late = BTreeMap::<usize, Vec<Absence<'_>>>::new();
    for absence in absences(casebook, situation, now) {
        let is_decided = absence.diagnosis.culprit != Culprit::Time || absence.ripe_at <= now;
        match casebook.incidents.iter().position(|incident| is_decided && incident.accounts_for(&absence)) {
            Some(index) => late.entry(index).or_default().push(absence),
            None => loose.push(absence),
        }
    }
    let mut placed = Vec::from_iter(late);
    for group in by_cause(loose) {
        if !timer.has_reached(group.iter().map(|absence| absence.ripe_at).min().unwrap_or(now)) {
            continue;
        }
        let recurs = |incident: &Incident| may_reopen(incident, situation, now) && incident.recurs_in(&group);
        if let Some(index) = casebook.incidents.iter().rposition(recurs) {
            placed.push((index, group));
        } else if has_room(casebook) {
            let subject = Subject::Outage(group[0].diagnosis.clone());
            let incident = Incident::new(&situation.site, subject, Severity::Critical, group[0].key, now);
            casebook.incidents.push(Incident { is_inherited: true, ..incident });
            placed.push((casebook.incidents.len() - 1, group));
        }
    }
    for (index, group) in placed {
        casebook.memory.waiting.retain(|key, _| group.iter().all(|absence| absence.key != key));
        casebook.incidents[index].take_in(group, began, now);
    }
    for incident in &mut casebook.incidents {
        describe(incident, situation);
    }
}
