//! The tasks that wait to be sent, by node. Nodes take turns, which spreads the window over the
//! fabric.
//!
//! A job calls [`Queue::push`] at any time. The scheduler calls [`Queue::take`], and then
//! [`Queue::release`] once for each task taken, when it is finished or dropped.

use super::PER_NODE;
use std::collections::VecDeque;
use std::time::Duration;

/// The node that a request counts against. Each job numbers its nodes from 0.
pub(super) type Lane = u32;

/// A task whose turn has come.
pub(super) struct Turn<T> {
    pub lane: Lane,
    pub task: T,
}

struct LaneState<T> {
    tasks: VecDeque<T>,
    /// Requests in flight or waiting to be sent again.
    busy: u8,
    /// Whether it stands in [`Queue::ready`].
    is_listed: bool,
    /// How long the node took over an answer that may have been late.
    slowness: Option<Duration>,
}

impl<T> LaneState<T> {
    fn idle() -> Self {
        Self {
            tasks: VecDeque::new(),
            busy: 0,
            is_listed: false,
            slowness: None,
        }
    }
}

pub(super) struct Queue<T> {
    lanes: Vec<LaneState<T>>,
    /// The lanes that have a task and room for it, in turn.
    ready: VecDeque<Lane>,
    /// Set while a late answer is handled. The tasks that follow from it go to the node that gave
    /// it.
    slowness_of_new_tasks: Option<Duration>,
}

impl<T> Queue<T> {
    pub fn new() -> Self {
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

    /// Puts the task ahead of the others in its lane.
    pub fn push_first(&mut self, lane: Lane, task: T) {
        self.lane_for_new_task(lane).tasks.push_front(task);
        self.list_if_ready(lane);
    }

    fn lane_for_new_task(&mut self, lane: Lane) -> &mut LaneState<T> {
        if self.lanes.len() <= lane as usize {
            self.lanes.resize_with(lane as usize + 1, LaneState::idle);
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

    pub fn has_ready_task(&self) -> bool {
        !self.ready.is_empty()
    }

    /// The lane stays busy with the task until [`Queue::release`].
    pub fn take(&mut self) -> Option<Turn<T>> {
        let lane = self.ready.pop_front()?;
        let state = &mut self.lanes[lane as usize];
        let task = state.tasks.pop_front()?;
        state.is_listed = false;
        state.busy += 1;
        self.list_if_ready(lane);
        Some(Turn { lane, task })
    }

    pub fn release(&mut self, lane: Lane) {
        self.lanes[lane as usize].busy -= 1;
        self.list_if_ready(lane);
    }

    pub fn slowness(&self, lane: Lane) -> Option<Duration> {
        self.lanes[lane as usize].slowness
    }

    /// Slowness fades and is not cleared, since a slow switch's lane also has probes that its
    /// neighbours answer promptly.
    pub fn count_prompt_answer(&mut self, lane: Lane) {
        if let Some(slowness) = &mut self.lanes[lane as usize].slowness {
            *slowness = *slowness * 3 / 4;
        }
    }

    pub fn set_slowness_of_new_tasks(&mut self, slowness: Option<Duration>) {
        self.slowness_of_new_tasks = slowness;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn take_all(queue: &mut Queue<char>) -> String {
        std::iter::from_fn(|| queue.take())
            .map(|turn| turn.task)
            .collect()
    }

    #[test]
    fn lanes_take_turns_and_each_has_two_tasks_out_at_most() {
        let mut queue = Queue::new();
        queue.push(0, 'b');
        queue.push(0, 'c');
        queue.push_first(0, 'a');
        queue.push(5, 'x');
        assert_eq!(take_all(&mut queue), "axb");
        queue.release(0);
        assert_eq!(take_all(&mut queue), "c");
    }
}
