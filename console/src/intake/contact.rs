//! Whether a cluster is heard. There is no clock here, and times are seconds since 1970.

use arpscope_api::{ClusterState, EdgeClusterStatus};
use serde::{Deserialize, Serialize};

use crate::wire::LONGEST_WAIT;

/// A cluster is silent once it has not been heard for this many seconds. That leaves a relay time to notice a dead
/// connection, and to make a new one.
const SILENT_AFTER: i64 = LONGEST_WAIT as i64 + 30;

/// That the hub had all of a cluster's reports.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Heard {
    pub(crate) at: i64,
    /// The hash of the token that the relay used.
    pub(crate) token: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Contact {
    #[default]
    Never,
    /// The cluster was connected when the hub could last tell, and has yet to be heard again. The hub may have been down,
    /// so the cluster is not called silent until `until`.
    Awaited {
        heard_at: i64,
        until: i64,
    },
    Connected {
        since: i64,
        heard_at: i64,
    },
    Silent {
        since: i64,
    },
}

impl Contact {
    /// The contact after the hub has started. `alive_at` is when a console was last known to be running.
    pub(crate) fn resume(
        status: Option<&EdgeClusterStatus>,
        has_reported: bool,
        alive_at: Option<i64>,
        now: i64,
    ) -> Self {
        let since = status.and_then(|status| status.since).map(|since| since.as_second());
        match (status.map(|status| status.state), since) {
            (Some(ClusterState::Silent), Some(since)) => Self::Silent { since },
            (Some(ClusterState::NeverConnected) | None, _) if !has_reported => Self::Never,
            // A cluster that was not called silent then had been heard shortly before.
            _ => {
                let heard_at = since.max(alive_at.map(|at| at - SILENT_AFTER)).unwrap_or(now).min(now);
                Self::Awaited { heard_at, until: now + SILENT_AFTER }
            }
        }
    }

    /// Notes that the hub had all of the cluster's reports at this time.
    #[must_use]
    pub(crate) fn heard(self, at: i64) -> Self {
        match self {
            Self::Connected { since, heard_at } => Self::Connected { since, heard_at: heard_at.max(at) },
            Self::Never | Self::Awaited { .. } | Self::Silent { .. } => Self::Connected { since: at, heard_at: at },
        }
    }

    /// The contact once time has passed. While the hub is not `able` to hear anyone, silence says nothing of a cluster.
    #[must_use]
    pub(crate) fn at(self, now: i64, able: bool) -> Self {
        match self {
            Self::Connected { heard_at, .. } | Self::Awaited { heard_at, .. } if !able => {
                Self::Awaited { heard_at, until: now + SILENT_AFTER }
            }
            Self::Connected { heard_at, .. } if now - heard_at > SILENT_AFTER => Self::Silent { since: heard_at },
            Self::Awaited { heard_at, until } if now > until => Self::Silent { since: heard_at },
            unchanged => unchanged,
        }
    }

    pub(crate) fn is_connected(self) -> bool {
        matches!(self, Self::Connected { .. })
    }

    /// Whether the two would show differently.
    pub(crate) fn differs_from(self, other: Self) -> bool {
        std::mem::discriminant(&self) != std::mem::discriminant(&other)
    }
}

#[cfg(test)]
mod tests {
    use arpscope_model::timestamp;

    use super::*;

    /// The first second at which a cluster that is never heard again counts as silent, and since when.
    fn silenced(mut contact: Contact, from: i64, is_able: impl Fn(i64) -> bool) -> (i64, i64) {
        for now in from.. {
            contact = contact.at(now, is_able(now));
            if let Contact::Silent { since } = contact {
                return (now, since);
            }
        }
        unreachable!()
    }

    fn status(state: ClusterState, since: i64) -> EdgeClusterStatus {
        EdgeClusterStatus { state, since: Some(timestamp(since)), ..Default::default() }
    }

    #[test]
    fn a_cluster_is_silent_within_ninety_seconds_from_when_it_was_last_heard() {
        let contact = Contact::Never.heard(950).heard(1000).heard(990);
        assert_eq!(contact, Contact::Connected { since: 950, heard_at: 1000 });
        assert_eq!(silenced(contact, 1000, |_| true), (1081, 1000));
    }

    #[test]
    fn the_hubs_own_trouble_silences_nobody_and_hides_no_silence() {
        assert_eq!(silenced(Contact::Never.heard(1000), 1000, |now| now > 5000), (5081, 1000));
        let connected = status(ClusterState::Connected, 100);
        assert_eq!(silenced(Contact::resume(Some(&connected), true, Some(1000), 9000), 9000, |_| true), (9081, 920));
    }

    #[test]
    fn a_restart_keeps_what_was_known() {
        let silent = status(ClusterState::Silent, 100);
        assert_eq!(Contact::resume(Some(&silent), true, Some(1000), 9000), Contact::Silent { since: 100 });
        assert_eq!(Contact::resume(None, false, Some(1000), 9000), Contact::Never);
        assert_eq!(Contact::resume(None, true, Some(1000), 9000), Contact::Awaited { heard_at: 920, until: 9080 });
    }
}
