//! Spacing the digests of dark Sites, so that a central fault makes a few messages and one Site's is not delayed.

use crate::incidents::News;

/// The seconds after the first digest in which the next is gathered. Each later wait is twice as long.
const FIRST_WAIT: i64 = 30;
const LONGEST_WAIT: i64 = 480;

#[derive(Clone, Copy, Default)]
struct Spacing {
    sent_at: i64,
    wait: i64,
}

#[derive(Default)]
pub(super) struct Pace {
    of_opened: Spacing,
    of_closed: Spacing,
}

impl Pace {
    /// The digests that must wait, each with the time until which.
    pub(super) fn held(&self, now: i64) -> Vec<(News, i64)> {
        let spacings = [(News::Opened, self.of_opened), (News::Closed, self.of_closed)];
        spacings
            .into_iter()
            .map(|(news, Spacing { sent_at, wait })| (news, sent_at + wait))
            .filter(|&(_, until)| now < until)
            .collect()
    }

    pub(super) fn on_sent(&mut self, news: News, now: i64) {
        let spacing = if news == News::Closed { &mut self.of_closed } else { &mut self.of_opened };
        let is_afresh = now > spacing.sent_at + 2 * spacing.wait;
        *spacing =
            Spacing { sent_at: now, wait: if is_afresh { FIRST_WAIT } else { (2 * spacing.wait).min(LONGEST_WAIT) } };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// When digests go out, if Sites are found dark at these times.
    fn digests(mut waiting: Vec<i64>) -> Vec<i64> {
        let mut pace = Pace::default();
        let mut sent = Vec::new();
        for now in 1000..9000 {
            if pace.held(now).is_empty() && waiting.extract_if(.., |at| *at + 1000 <= now).count() > 0 {
                pace.on_sent(News::Opened, now);
                sent.push(now - 1000);
            }
        }
        assert!(waiting.is_empty());
        sent
    }

    #[test]
    fn five_hundred_sites_that_are_found_dark_within_seven_minutes_make_five_messages_at_most() {
        let mut random = fastrand::Rng::with_seed(1);
        for spread in [1, 30, 90, 300, 420] {
            assert!(digests((0..500).map(|_| random.i64(0..spread)).collect()).len() <= 5, "{spread}");
        }
    }

    #[test]
    fn sites_that_go_dark_apart_are_not_delayed() {
        assert_eq!(digests(vec![0, 100, 200, 4000]), [0, 100, 200, 4000]);
    }
}
