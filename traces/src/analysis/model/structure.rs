//! The dependencies, ranges and forks of a trace.

use foldhash::{HashMap, HashSet};

use super::Trace;
use super::derived::Derived;
use crate::format::{Awaited, Batch, Event, Fork, JobId, LibraryTask, Release, Scheduled};

/// The events as they were read. Few analyses need them, so those sort what they use.
#[derive(Debug, Default)]
pub(crate) struct Structure {
    pub scheduled: Vec<Scheduled>,
    pub awaited: Vec<Awaited>,
    pub batches: Vec<Batch>,
    pub forks: Vec<Fork>,
    pub library_tasks: Vec<LibraryTask>,
}

impl Structure {
    pub(super) fn add(&mut self, event: &Event) {
        match *event {
            Event::Scheduled(scheduled) => self.scheduled.push(scheduled),
            Event::Awaited(awaited) => self.awaited.push(awaited),
            Event::Batch(batch) => self.batches.push(batch),
            Event::Fork(fork) => self.forks.push(fork),
            Event::LibraryTask(task) => self.library_tasks.push(task),
            _ => {}
        }
    }

    fn is_empty(&self) -> bool {
        self.scheduled.is_empty()
            && self.awaited.is_empty()
            && self.batches.is_empty()
            && self.forks.is_empty()
            && self.library_tasks.is_empty()
    }
}

/// Every edge, sorted both ways.
struct Edges {
    /// A job, and one that it depends on.
    backwards: Vec<(JobId, JobId)>,
    /// A job, and one that depends on it.
    forwards: Vec<(JobId, JobId)>,
}

impl Derived for Edges {
    fn of(trace: &Trace) -> Self {
        let mut backwards = Vec::new();
        for &Scheduled { job, after, .. } in &trace.structure.scheduled {
            backwards.extend(after.into_iter().flatten().map(|before| (job, before)));
        }
        // An older trace has only these, and a newer one may have lost the others.
        for item in trace.items() {
            if let (Some(job), Some(Release::Dependency(before))) = (item.job(), item.release()) {
                backwards.push((job, before));
            }
        }
        backwards.sort_unstable();
        backwards.dedup();
        let mut forwards: Vec<_> = backwards.iter().map(|&(a, b)| (b, a)).collect();
        forwards.sort_unstable();
        Edges {
            backwards,
            forwards,
        }
    }
}

struct LibraryTasks(HashSet<JobId>);

impl Derived for LibraryTasks {
    fn of(trace: &Trace) -> Self {
        Self(
            trace
                .structure
                .library_tasks
                .iter()
                .map(|task| task.job)
                .collect(),
        )
    }
}

fn neighbours(edges: &[(JobId, JobId)], job: JobId) -> impl Iterator<Item = JobId> {
    let from = &edges[edges.partition_point(|edge| edge.0 < job)..];
    (from.iter().take_while(move |edge| edge.0 == job)).map(|edge| edge.1)
}

impl Trace {
    /// Whether it has every dependency. An older or imported trace has at most the last of each job's
    /// to finish.
    pub fn has_dependencies(&self) -> bool {
        !self.structure.is_empty()
    }

    /// The jobs and signals that `job` was scheduled after, by id. A combined handle is looked through.
    pub fn dependencies(&self, job: JobId) -> Vec<JobId> {
        self.nearest_jobs(&self.derived::<Edges>().backwards, job)
    }

    /// The jobs that were scheduled after `job`, by id. A combined handle is looked through.
    pub fn dependents(&self, job: JobId) -> Vec<JobId> {
        self.nearest_jobs(&self.derived::<Edges>().forwards, job)
    }

    pub(crate) fn is_library_task(&self, job: JobId) -> bool {
        self.derived::<LibraryTasks>().0.contains(&job)
    }

    fn nearest_jobs(&self, edges: &[(JobId, JobId)], job: JobId) -> Vec<JobId> {
        let all = self.derived::<Edges>();
        let is_handle = |job| {
            neighbours(&all.backwards, job).next().is_some()
                && neighbours(&all.forwards, job).next().is_some()
                && self.items_of(job).next().is_none()
                && self.pending.binary_search_by_key(&job, |p| p.job).is_err()
        };
        let (mut seen, mut to_follow) = (HashMap::default(), vec![job]);
        while let Some(from) = to_follow.pop() {
            for next in neighbours(edges, from) {
                let is_job = !is_handle(next);
                if seen.insert(next, is_job).is_none() && !is_job {
                    to_follow.push(next);
                }
            }
        }
        let mut jobs: Vec<_> =
            (seen.into_iter().filter(|seen| seen.1).map(|seen| seen.0)).collect();
        jobs.sort_unstable();
        jobs
    }
}
