//! MACs that answer for one another: a router group and its members, a gateway's forwarders, and a bond's interfaces.

use std::time::Duration;

use arpscope_notation::Mac;

use super::{Now, entry::Evidence, table::Table};
use crate::{
    Ignored, Observation,
    bindings::{BindingStatus, Key},
};

/// Credits a frame to the other MACs that it proves alive. `addressee` is the MAC whose unicast probe the frame
/// answers, with the round-trip time.
pub(super) fn on_frame((ip, mac): Key, addressee: Option<(Mac, Duration)>, table: &mut Table, now: Now) {
    if let Some((addressee, rtt)) = addressee {
        table.update((ip, addressee), |entry| {
            if entry.is_live() && entry.may_be_answered_for() {
                entry.on_answer_from_another(rtt, now);
                entry.revive(now);
            } else if !entry.is_live() && entry.is_verifying() {
                entry.on_answer_from_another(rtt, now);
            }
        });
    }
    // A GLBP gateway may leave one forwarder out of many replies in a row, so a frame from any counts for them all.
    if mac.is_virtual() {
        for other in
            table.live_holders(ip).filter(|&other| other != mac && mac.takes_turns_with(other)).collect::<Vec<_>>()
        {
            table.update((ip, other), |entry| {
                entry.on_frame(None, true, now);
                entry.revive(now);
            });
        }
    }
}

/// Keeps a router group's members from looking like rivals of the group. A member replies with the group's virtual MAC,
/// but may send requests with the group's address and its own real MAC.
pub(super) fn apply_router_group_rule(observation: &Observation, table: &mut Table) -> Result<(), Ignored> {
    let ip = observation.ip;
    if observation.mac.is_virtual() {
        let members =
            table.holders(ip).filter(|(mac, entry)| !mac.is_virtual() && entry.evidence() == Evidence::Overheard);
        for mac in members.map(|(mac, _)| mac).collect::<Vec<_>>() {
            table.remove((ip, mac));
        }
    } else if observation.reply_to.is_none() && table.live_holders(ip).any(|mac| mac.is_virtual()) {
        return Err(Ignored::RouterGroupMember);
    }
    Ok(())
}
