//! Taking in a claim: a sign of life, a newcomer, or a reason to start an inquiry.

use std::time::Duration;

use arpscope_model::LinkState;

use super::{
    Monitor, Now, State,
    liveness::{Binding, Queue},
};
use crate::{
    Ignored, Observation,
    bindings::{Holder, Key, MAX_HOLDERS},
};

/// A reply that comes later than this after a probe is not taken for its answer.
const ANSWER_WINDOW: Duration = Duration::from_secs(2);
const LONG_QUIET: Duration = Duration::from_hours(24);

impl Monitor {
    /// Learns from one ARP frame.
    pub fn hear(&mut self, claim: &Observation, now: Now) -> Result<(), Ignored> {
        let key = (claim.ip, claim.mac);
        if claim.mac == self.table.policy.mac {
            return Err(Ignored::OwnFrame);
        }
        let replies_to_us = claim.reply_to == Some(self.table.policy.mac);
        if replies_to_us {
            self.note_answer(claim.ip, now);
        }
        if self.hearing == LinkState::Down || !self.table.policy.listen.contains(claim.ip) {
            return Err(Ignored::OutsideTargets);
        }
        if !self.table.policy.probe.contains(claim.ip) {
            self.table.update(key, |binding| binding.confirm_if_heard_before(now));
        }
        let rtt = if replies_to_us { self.time_since_asked(key, now) } else { None };
        self.sweeps.hear(claim, replies_to_us);

        if let Some(before) = self.table.get(key).filter(|binding| binding.is_live()).map(|binding| binding.state) {
            self.table.update(key, |binding| {
                binding.note_frame(rtt, now);
                binding.revive(now);
            });
            if before == Some(State::Unknown) {
                self.review(claim.ip, now);
            }
            return Ok(());
        }
        self.apply_router_group_rule(claim)?;
        if self.table.get(key).is_none() {
            self.admit(key, rtt.is_some(), now)?;
        }
        self.table.update(key, |binding| binding.note_frame(rtt, now));
        self.consider(key, now)
    }

    fn time_since_asked(&self, key: Key, now: Now) -> Option<Duration> {
        let latest = self.asked.iter().rev().find(|&&(ip, _)| ip == key.0).map(|&(_, at)| at);
        let asked = latest.or_else(|| self.table.get(key)?.asked_at())?;
        Some(now.mono - asked).filter(|&rtt| rtt <= ANSWER_WINDOW)
    }

    /// A router in a group answers as the group, yet may ask under the group's address from its real MAC.
    fn apply_router_group_rule(&mut self, claim: &Observation) -> Result<(), Ignored> {
        if claim.mac.is_virtual() {
            let members = self.table.holders(claim.ip).filter(|(mac, it)| !mac.is_virtual() && !it.confirmed);
            for mac in members.map(|(mac, _)| mac).collect::<Vec<_>>() {
                self.table.remove((claim.ip, mac));
            }
        } else if claim.reply_to.is_none() && self.table.live_holders(claim.ip).any(|mac| mac.is_virtual()) {
            return Err(Ignored::RouterGroupMember);
        }
        Ok(())
    }

    /// Finds room for a new binding. Only one that answered a probe may push out any that was real.
    fn admit(&mut self, key: Key, answered: bool, now: Now) -> Result<(), Ignored> {
        if self.table.holders(key.0).count() >= MAX_HOLDERS {
            let earlier = self.table.holders(key.0).filter(|(_, holder)| !holder.is_live() && !holder.questioned);
            let (oldest, _) = earlier.min_by_key(|(_, holder)| holder.heard).ok_or(Ignored::InventoryFull)?;
            self.table.remove((key.0, oldest));
        }
        // Where none can answer, what has been quiet for long makes way, or a flood that repeats itself would lock out all.
        let has_a_right = || {
            let longest_quiet = self.table.first(Queue::Forget).and_then(|(_, key)| self.table.get(key));
            answered
                || (!self.table.policy.probe.contains(key.0)
                    && longest_quiet.is_some_and(|binding| now.mono >= binding.heard + LONG_QUIET))
        };
        if self.table.len() >= self.table.policy.capacity && !self.make_room(has_a_right()) {
            return Err(Ignored::InventoryFull);
        }
        self.table.insert(key, Binding::claimant(now));
        Ok(())
    }

    /// Forgets the binding that is least worth keeping. A device that answers its probes never is.
    pub(super) fn make_room(&mut self, for_a_real_device: bool) -> bool {
        let silent = self.table.first(Queue::Forget).map(|(_, key)| key);
        let never_real = self.table.first(Queue::Discard).map(|(_, key)| key);
        let unproven = self.table.last(Queue::Confirm).map(|(_, key)| key);
        let unproven = unproven.filter(|key| !self.conflicts.contains(&key.0));
        let victim = never_real.or(unproven.or(silent).filter(|_| for_a_real_device));
        victim.inspect(|&key| self.table.remove(key)).is_some()
    }
}
