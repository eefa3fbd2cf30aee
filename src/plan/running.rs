//! When, how often and in which queue a workload runs.

use super::{Kind, Retries};
use crate::base::source::{Span, Spanned};
use crate::base::text::Text;

#[derive(Debug)]
pub struct Running {
    pub queue: Option<Spanned<Text>>,
    pub queueing: Queueing,
    pub retries: u64,
    /// Otherwise the object is left to its kind's own default.
    pub states_retries: bool,
    pub timeout: Option<u64>,
    pub timeout_at: Span,
    /// The place of `resume`, if the program continues from its checkpoints.
    pub resumes: Option<Span>,
    pub schedule: Option<Schedule>,
    pub array: Option<Array>,
    pub keep: Option<u64>,
}

#[derive(Debug, Clone)]
pub struct Schedule {
    pub times: Spanned<Text>,
    pub zone: Option<Text>,
}

/// Independent runs of one job.
#[derive(Debug, Clone, Copy)]
pub struct Array {
    pub runs: Spanned<u64>,
    pub at_once: u64,
}

impl Array {
    /// How many runs follow each other.
    pub fn turns(self) -> u64 {
        self.runs.value.div_ceil(self.at_once.max(1))
    }
}

/// Whose queue `queue` is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Queueing {
    Kueue,
    Volcano,
    Kai,
    Slurm,
}

impl Running {
    /// The queue, if it is one of this scheduler's.
    pub fn queue_of(&self, queueing: Queueing) -> Option<&Spanned<Text>> {
        if self.queueing == queueing { self.queue.as_ref() } else { None }
    }

    /// The queue, if it is of the sort that a cluster declares: Kueue's, or a Slurm partition.
    pub fn declared_queue(&self) -> Option<&Spanned<Text>> {
        self.queue_of(Queueing::Kueue).or(self.queue_of(Queueing::Slurm))
    }

    /// Whether the deadline goes on an object of this kind. Where that would span several attempts, or the object has
    /// none, it goes on the pods.
    pub fn is_timed_by(&self, kind: &Kind) -> bool {
        kind.can.time_out && self.array.is_none() && (self.retries == 0 || kind.can.retry == Retries::WholeJob)
    }
}
