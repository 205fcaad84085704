//! How many requests may be in flight.

use std::time::Duration;

const START: usize = 8;
/// ibnetdiscover's window, which every fabric bears.
const FLOOR: usize = 2;
const MIN_OVERDUE: Duration = Duration::from_millis(2);

pub struct Pacing {
    window: usize,
    ceiling: usize,
    backed_off_at: Option<Duration>,
    round_trip: Duration,
}

impl Pacing {
    pub fn new(ceiling: usize) -> Self {
        Self {
            window: START.min(ceiling),
            ceiling,
            backed_off_at: None,
            round_trip: Duration::ZERO,
        }
    }

    pub fn window(&self) -> usize {
        self.window
    }

    /// The age at which a request is taken to have left the fabric's buffers, answered or not.
    pub fn overdue(&self) -> Duration {
        (self.round_trip * 4).max(MIN_OVERDUE)
    }

    /// `may_grow`: the window was full and no loss is waiting to be explained.
    pub fn answered(&mut self, round_trip: Duration, may_grow: bool) {
        self.round_trip = (self.round_trip * 7 + round_trip) / 8;
        if may_grow && self.window < self.ceiling {
            self.window += 1;
        }
    }

    /// A request sent at `sent`, beside `others`, was lost, yet its retry got through.
    pub fn congested(&mut self, sent: Duration, others: usize, now: Duration) {
        // Losses from before the last cut say nothing of the window since.
        if self.backed_off_at.is_none_or(|cut| sent > cut) {
            self.window = (self.window / 2).max(FLOOR).min(self.window);
            self.backed_off_at = Some(now);
        }
        self.window = self.window.min(others.max(FLOOR));
        self.ceiling = self.window;
    }
}
