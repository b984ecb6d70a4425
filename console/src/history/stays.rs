//! A machine's stays: the times that it spent at each address, outages included.

use std::net::IpAddr;

use super::Interval;

/// A machine with several addresses leaves them, and returns to them, within this many seconds of each other.
const TOGETHER_WITHIN: i64 = 60;

/// A time that a machine spent at one address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Stay {
    pub(crate) ip: IpAddr,
    pub(crate) time: Interval,
}

/// Joins the holdings of one address, unless the machine was at another between them. The latest stay comes first.
pub(crate) fn stays(mut holdings: Vec<Stay>) -> Vec<Stay> {
    holdings.sort_by_key(|holding| holding.time.since);
    let mut stays = Vec::<Stay>::new();
    for holding in &holdings {
        let was_elsewhere = |left: i64| {
            let away = Interval { since: left, until: Some(holding.time.since) };
            let mut others = holdings.iter().filter(|other| other.ip != holding.ip);
            others.any(|other| {
                other.time.within(away).is_some_and(|part| part == other.time || part.seconds(left) > TOGETHER_WITHIN)
            })
        };
        match stays.iter_mut().rfind(|stay| stay.ip == holding.ip) {
            Some(stay) if !stay.time.until.is_some_and(was_elsewhere) => {
                stay.time.until = stay.time.until.zip(holding.time.until).map(|(one, other)| one.max(other));
            }
            _ => stays.push(*holding),
        }
    }
    stays.sort_by_key(|stay| std::cmp::Reverse((stay.time.until.unwrap_or(i64::MAX), stay.time.since)));
    stays
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(host: u8, since: i64, until: i64) -> Stay {
        Stay { ip: IpAddr::from([198, 18, 0, host]), time: Interval { since, until: (until > 0).then_some(until) } }
    }

    #[test]
    fn a_move_ends_a_stay_and_an_outage_does_not() {
        let moved = vec![at(70, 0, 100), at(70, 200, 300), at(71, 300, 310), at(70, 310, 0)];
        assert_eq!(stays(moved), [at(70, 310, 0), at(71, 300, 310), at(70, 0, 300)]);
        let with_two = vec![at(70, 0, 100), at(71, 1, 103), at(70, 900, 0), at(71, 902, 0)];
        assert_eq!(stays(with_two), [at(71, 1, 0), at(70, 0, 0)]);
    }
}
