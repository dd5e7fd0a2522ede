//! Where a replay's ready jobs stand, and which of them a seat takes: rules T.

use std::collections::VecDeque;

use super::jobs::Jobs;
use super::program::NodeId;
use crate::format::Priority;

const BACKGROUND: usize = Priority::Background as usize;
/// Who has first refusal at each of eight turns (T2).
const TURNS: [usize; 8] = [0, 1, 0, 1, 0, 2, 0, 1];
const SHARE_DUE: u8 = 64;

/// A queue for each priority. An entry stays until its job is found to have no item left.
type ByPriority = [VecDeque<NodeId>; 4];

#[derive(Clone, Default)]
struct Seat {
    own: ByPriority,
    mail: ByPriority,
    turn: usize,
    debt: u8,
}

pub(super) struct Queues {
    seats: Vec<Seat>,
    shared: ByPriority,
    for_workers: ByPriority,
}

/// What a seat may take just now.
#[derive(Clone, Copy)]
pub(super) struct Appetite {
    pub frame: bool,
    pub background: bool,
    pub may_block: bool,
}

impl Queues {
    pub fn new(seats: usize) -> Queues {
        Queues {
            seats: vec![Seat::default(); seats],
            shared: ByPriority::default(),
            for_workers: ByPriority::default(),
        }
    }

    /// It goes on the deque of the seat `near`, if nothing says otherwise.
    pub fn push(&mut self, jobs: &Jobs<'_>, job: NodeId, near: Option<usize>) {
        let (node, priority) = (jobs.node(job), jobs.node(job).priority as usize);
        match (node.owner, near) {
            (Some(owner), _) => self.seats[owner].mail[priority].push_back(job),
            _ if node.may_block => self.for_workers[priority].push_back(job),
            _ if node.rank.is_some() => {
                let queue = &mut self.shared[priority];
                let earlier = queue
                    .iter()
                    .rposition(|&other| jobs.node(other).rank <= node.rank);
                queue.insert(earlier.map_or(0, |earlier| earlier + 1), job);
            }
            (_, Some(seat)) => self.seats[seat].own[priority].push_back(job),
            (_, None) => self.shared[priority].push_back(job),
        }
    }

    pub fn take(&mut self, jobs: &Jobs<'_>, seat: usize, appetite: Appetite) -> Option<NodeId> {
        let Seat { turn, debt, .. } = self.seats[seat];
        let share = (debt >= SHARE_DUE).then_some(BACKGROUND);
        let order = share
            .into_iter()
            .chain([TURNS[turn % 8], 0, 1, 2, BACKGROUND]);
        let mut allowed = order.filter(|&priority| match priority {
            BACKGROUND => appetite.background,
            _ => appetite.frame,
        });
        let job = allowed.find_map(|priority| self.find(jobs, seat, priority, appetite))?;
        let seat = &mut self.seats[seat];
        match jobs.node(job).priority {
            Priority::Background => seat.debt = 0,
            _ => (seat.turn, seat.debt) = (turn + 1, SHARE_DUE.min(debt + 1)),
        }
        Some(job)
    }

    pub fn take_mail(&mut self, jobs: &Jobs<'_>, seat: usize) -> Option<NodeId> {
        (self.seats[seat].mail.iter_mut()).find_map(|queue| oldest(queue, jobs))
    }

    fn find(
        &mut self,
        jobs: &Jobs<'_>,
        seat: usize,
        priority: usize,
        appetite: Appetite,
    ) -> Option<NodeId> {
        let Seat { own, mail, .. } = &mut self.seats[seat];
        while (own[priority].pop_back_if(|job| !jobs.has_item(*job))).is_some() {}
        (oldest(&mut mail[priority], jobs).filter(|_| priority != BACKGROUND))
            .or(own[priority].back().copied())
            .or_else(|| oldest(&mut self.shared[priority], jobs))
            .or_else(|| {
                oldest(&mut self.for_workers[priority], jobs).filter(|_| appetite.may_block)
            })
            .or_else(|| (self.seats.iter_mut()).find_map(|s| oldest(&mut s.own[priority], jobs)))
    }
}

fn oldest(queue: &mut VecDeque<NodeId>, jobs: &Jobs<'_>) -> Option<NodeId> {
    while queue.pop_front_if(|job| !jobs.has_item(*job)).is_some() {}
    queue.front().copied()
}
