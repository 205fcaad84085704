//! The tasks that wait to be sent, by node. Nodes take turns, which spreads the window over the fabric.

use super::PER_NODE;
use std::collections::VecDeque;
use std::time::Duration;

/// The node that a request counts against.
pub type Lane = u32;

struct LaneState<T> {
    tasks: VecDeque<T>,
    /// Requests in flight or waiting to be sent again.
    busy: u8,
    is_listed: bool,
    /// How long the node took over an answer that may have been late.
    slowness: Option<Duration>,
}

pub struct Queue<T> {
    lanes: Vec<LaneState<T>>,
    ready: VecDeque<Lane>,
    /// Set while a late answer is handled. The tasks that follow from it go to the node that gave it.
    slowness_of_new_tasks: Option<Duration>,
}

impl<T> Queue<T> {
    pub(super) fn new() -> Self {
        Self {
            lanes: Vec::new(),
            ready: VecDeque::new(),
            slowness_of_new_tasks: None,
        }
    }

    pub fn push(&mut self, lane: Lane, task: T) {
        self.lane_for_new_task(lane).tasks.push_back(task);
        self.list_if_ready(lane);
    }

    pub fn push_first(&mut self, lane: Lane, task: T) {
        self.lane_for_new_task(lane).tasks.push_front(task);
        self.list_if_ready(lane);
    }

    fn lane_for_new_task(&mut self, lane: Lane) -> &mut LaneState<T> {
        if self.lanes.len() <= lane as usize {
            let idle = || LaneState {
                tasks: VecDeque::new(),
                busy: 0,
                is_listed: false,
                slowness: None,
            };
            self.lanes.resize_with(lane as usize + 1, idle);
        }
        let state = &mut self.lanes[lane as usize];
        state.slowness = state.slowness.max(self.slowness_of_new_tasks);
        state
    }

    fn list_if_ready(&mut self, lane: Lane) {
        let state = &mut self.lanes[lane as usize];
        if !state.is_listed && state.busy < PER_NODE && !state.tasks.is_empty() {
            state.is_listed = true;
            self.ready.push_back(lane);
        }
    }

    pub(super) fn has_ready_task(&self) -> bool {
        !self.ready.is_empty()
    }

    /// The lane stays busy with it until [`Queue::release`].
    pub(super) fn take(&mut self) -> Option<(Lane, T)> {
        let lane = self.ready.pop_front()?;
        let state = &mut self.lanes[lane as usize];
        let task = state.tasks.pop_front()?;
        state.is_listed = false;
        state.busy += 1;
        self.list_if_ready(lane);
        Some((lane, task))
    }

    pub(super) fn release(&mut self, lane: Lane) {
        self.lanes[lane as usize].busy -= 1;
        self.list_if_ready(lane);
    }

    pub(super) fn slowness(&self, lane: Lane) -> Option<Duration> {
        self.lanes[lane as usize].slowness
    }

    /// It fades and is not cleared, since a slow switch's lane also has probes that its neighbours answer promptly.
    pub(super) fn count_prompt_answer(&mut self, lane: Lane) {
        if let Some(slowness) = &mut self.lanes[lane as usize].slowness {
            *slowness = *slowness * 3 / 4;
        }
    }

    pub(super) fn set_slowness_of_new_tasks(&mut self, slowness: Option<Duration>) {
        self.slowness_of_new_tasks = slowness;
    }
}
