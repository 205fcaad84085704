//! What the scheduler needs of a sweep, a reading of counters or a trace.

use super::queue::{Lane, Queue};
use super::wire::{Mad, Request};

/// Why a task has no reply to read.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Failure {
    NoAnswer,
    /// The node answered with an error status.
    Refused,
}

/// Something to find out, as tasks of one request each.
///
/// `start` comes first. Each task in the queue then gets one `request`, and unless that drops it,
/// one `finish`. When none is left `refill` is called, and the job ends if that adds none.
pub(super) trait Job {
    type Task: Copy;

    fn start(&mut self, queue: &mut Queue<Self::Task>);

    /// Called just before sending, so a task can use the newest route. None drops the task.
    fn request(&mut self, lane: Lane, task: Self::Task) -> Option<Request>;

    /// Whether a reply's data can be true. One that cannot is retried.
    fn is_plausible(&self, _task: Self::Task, _reply: &Mad) -> bool {
        true
    }

    fn finish(
        &mut self,
        lane: Lane,
        task: Self::Task,
        result: Result<&Mad, Failure>,
        queue: &mut Queue<Self::Task>,
    );

    fn refill(&mut self, _queue: &mut Queue<Self::Task>) {}

    /// How many things it has found or read so far.
    fn progress(&self) -> usize;
}
