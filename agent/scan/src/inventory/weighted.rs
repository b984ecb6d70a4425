//! Weighted fair choice among a few queues (stride scheduling). An idle queue's share goes to the others.

#[derive(Debug)]
pub(super) struct Weighted<const N: usize> {
    /// The price of serving each queue once. A queue with half the price is served twice as often.
    prices: [u64; N],
    /// The total that each queue has been charged so far.
    charged: [u64; N],
    /// The charge at which the last queue was served. An idle queue is raised to this, so that it can't save up a
    /// burst.
    floor: u64,
}

impl<const N: usize> Weighted<N> {
    pub(super) fn new(prices: [u64; N]) -> Self {
        Self { prices, charged: [0; N], floor: 0 }
    }

    pub(super) fn set_prices(&mut self, prices: [u64; N]) {
        self.prices = prices;
    }

    /// Offers a turn to each queue, the least charged first, and charges the first queue that takes it.
    pub(super) fn serve<T>(&mut self, mut offer: impl FnMut(usize) -> Option<T>) -> Option<T> {
        let mut order: [usize; N] = std::array::from_fn(|index| index);
        order.sort_by_key(|&index| self.charged[index].max(self.floor));
        let (index, taken) = order.into_iter().find_map(|index| Some((index, offer(index)?)))?;
        self.floor = self.charged[index].max(self.floor);
        self.charged[index] = self.floor + self.prices[index];
        Some(taken)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shares_follow_the_prices_and_idle_time_buys_no_burst() {
        let mut weighted = Weighted::new([1, 3]);
        for _ in 0..100 {
            assert_eq!(weighted.serve(|index| (index == 0).then_some(index)), Some(0));
        }
        let served: Vec<usize> = (0..8).filter_map(|_| weighted.serve(Some)).collect();
        assert_eq!(served.iter().sum::<usize>(), 2, "{served:?}");
    }
}
