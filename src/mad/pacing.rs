//! How many requests may be in flight.
//!
//! Ask [`Pacing::window`] before each send. After a reply, call [`Pacing::answered`] if the first
//! attempt got it, or [`Pacing::congested`] if only a retry got through. The window grows until the
//! first congestion, and from then on can only shrink.

use std::time::Duration;

const FIRST_WINDOW: usize = 8;
/// ibnetdiscover's window, which every fabric bears.
const SMALLEST_WINDOW: usize = 2;
const OVERDUE_ROUND_TRIPS: u32 = 4;
const MIN_OVERDUE: Duration = Duration::from_millis(2);
/// Each new round trip counts for one part in this many of the average.
const SMOOTHING: u32 = 8;

/// One sending of a request.
#[derive(Clone, Copy, Default)]
pub(super) struct Attempt {
    pub sent: Duration,
    /// How many other requests were in flight when it left.
    pub others: usize,
}

pub(super) struct Pacing {
    window: usize,
    ceiling: usize,
    halved_at: Option<Duration>,
    average_round_trip: Duration,
}

impl Pacing {
    pub fn new(ceiling: usize) -> Self {
        Self {
            window: FIRST_WINDOW.min(ceiling),
            ceiling,
            halved_at: None,
            average_round_trip: Duration::ZERO,
        }
    }

    pub fn window(&self) -> usize {
        self.window
    }

    /// The age at which a request is taken to have left the fabric's buffers, answered or not.
    pub fn overdue(&self) -> Duration {
        (self.average_round_trip * OVERDUE_ROUND_TRIPS).max(MIN_OVERDUE)
    }

    /// `may_grow`: the window was full and no loss is waiting to be explained.
    pub fn answered(&mut self, round_trip: Duration, may_grow: bool) {
        self.average_round_trip =
            (self.average_round_trip * (SMOOTHING - 1) + round_trip) / SMOOTHING;
        if may_grow && self.window < self.ceiling {
            self.window += 1;
        }
    }

    /// An attempt was lost, yet its retry got through.
    pub fn congested(&mut self, lost: Attempt, now: Duration) {
        // Losses from before the last cut say nothing of the window since.
        if self.halved_at.is_none_or(|cut| lost.sent > cut) {
            self.shrink_to(self.window / 2);
            self.halved_at = Some(now);
        }
        self.shrink_to(lost.others);
        self.ceiling = self.window;
    }

    fn shrink_to(&mut self, window: usize) {
        self.window = self.window.min(window.max(SMALLEST_WINDOW));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: Duration = Duration::from_millis(1);

    #[test]
    fn a_full_window_grows_as_far_as_the_ceiling() {
        let mut pacing = Pacing::new(9);
        pacing.answered(MS, false);
        assert_eq!(pacing.window(), 8);
        pacing.answered(MS, true);
        pacing.answered(MS, true);
        assert_eq!(pacing.window(), 9);
    }

    #[test]
    fn a_burst_of_losses_halves_the_window_once_and_for_good() {
        let mut pacing = Pacing::new(32);
        let lost_at = |sent| Attempt { sent, others: 7 };
        pacing.congested(lost_at(MS), 10 * MS);
        pacing.congested(lost_at(2 * MS), 11 * MS);
        pacing.answered(MS, true);
        assert_eq!(pacing.window(), 4);
        pacing.congested(lost_at(12 * MS), 20 * MS);
        pacing.congested(lost_at(21 * MS), 30 * MS);
        assert_eq!(pacing.window(), 2);
    }
}
