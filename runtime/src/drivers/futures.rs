//! Waking futures, awaiting jobs, and blocking on a future (rules F).

use std::sync::{Arc, Weak};
use std::task::{Context, Poll, Wake, Waker};

use framewise_trace::format::WaitCall;

use crate::context::{BlockedOn, Core, Cx, with_current};
use crate::dispatch::{self, Tiers};
use crate::graph::{self, NewJob};
use crate::jobs::awaits::Ticket;
use crate::jobs::body::Polls;
use crate::jobs::key::Key;
use crate::jobs::state::Flags;
use crate::jobs::transitions::Held;
use crate::lock::Mutex;
use crate::pool::mail::Binding;
use crate::pool::obligations::Target;
use crate::pool::ready::Hints;
use crate::unwind::OnExit;
use crate::wait::{self, Stuck};

/// A waker's way to its scheduler. It must not keep that alive, since the scheduler holds the
/// future and the future may hold its waker.
struct Home(Weak<Core>);

impl Home {
    fn with_cx(&self, f: impl FnOnce(Cx<'_>)) {
        with_current(|active| match active.map(|active| active.cx()) {
            // Most wakes come from jobs, and need not touch the count that all threads share.
            Some(cx) if std::ptr::eq(cx.core, self.0.as_ptr()) => f(cx),
            _ => drop(self.0.upgrade().map(|core| core.with_cx(f))),
        });
    }
}

struct WakesJob(Home, Key);

impl Wake for WakesJob {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        self.0.with_cx(|cx| graph::wake(cx, self.1));
    }
}

/// Schedules a job that calls `poll` until that is ready. It does not count against the capacity,
/// which futures that sleep for minutes would otherwise use up.
///
/// # Safety
/// What `poll` borrows stays valid until the job has finished.
pub(crate) unsafe fn spawn_future(
    cx: Cx<'_>,
    job: &NewJob<'_>,
    binding: Option<Binding>,
    poll: impl FnMut(&mut Context<'_>) -> Poll<()> + Send,
) -> Key {
    let free = cx.core.slots.take_spare();
    let generation = cx.core.slots.get(free.index()).state().generation();
    let key = Key::new(free.index(), generation);
    let waker = Waker::from(Arc::new(WakesJob(Home(cx.core.downgrade()), key)));
    binding.inspect(|&binding| cx.core.pool.bind(key.index(), binding));
    let job = NewJob {
        flags: job.flags | Flags::FUTURE,
        ..*job
    };
    // SAFETY: the caller vouches for the borrows.
    unsafe { graph::submit(cx, free, &job, Polls { poll, waker }) }
}

/// An await of a job that has not finished. Dropping it lets go of its waker.
pub(crate) struct Awaiting {
    core: Arc<Core>,
    ticket: Ticket,
}

// As for a `Spawner`, so that a `Task` stays as safe to unwind past as its value is.
impl std::panic::UnwindSafe for Awaiting {}
impl std::panic::RefUnwindSafe for Awaiting {}

impl Drop for Awaiting {
    fn drop(&mut self) {
        self.core.awaits.remove(&self.ticket);
    }
}

/// Whether `key`'s job has finished. If not, `waker` is woken when it does, for as long as
/// `awaiting` is kept.
pub(crate) fn poll_job(
    core: &Arc<Core>,
    key: Key,
    waker: &Waker,
    awaiting: &mut Option<Awaiting>,
) -> Poll<Result<(), Stuck>> {
    *awaiting = None;
    if core.slots.has_finished(key) {
        core.with_cx(|cx| wait::record_for_replay(cx, Target::Job(key), WaitCall::Complete));
        return Poll::Ready(Ok(()));
    }
    let ticket = core
        .awaits
        .add(key, core.with_cx(|cx| awaiter(cx, key))?, waker.clone());
    let core = Arc::clone(core);
    let new = Awaiting { core, ticket };
    if !new
        .core
        .slots
        .get(key.index())
        .successors
        .set_has_wakers(key)
    {
        return Poll::Ready(Ok(()));
    }
    *awaiting = Some(new);
    Poll::Pending
}

/// The future job or the `block_on` that this thread is polling, unless it could never see `job` end.
fn awaiter(cx: Cx<'_>, job: Key) -> Result<Option<Key>, Stuck> {
    let top = cx.work().and_then(|work| work.key);
    if let Some(blocked) = cx
        .local
        .blocked_on
        .get()
        .filter(|blocked| blocked.inside == top)
    {
        let is_stuck = top.is_some() && wait::needs_own_stack(cx, job);
        return if is_stuck {
            Err(Stuck::Cycle)
        } else {
            Ok(Some(blocked.id))
        };
    }
    let is_future = |&key: &Key| {
        cx.core
            .slots
            .state_of(key)
            .is_some_and(|s| s.has(Flags::FUTURE))
    };
    match top.filter(is_future) {
        Some(future) if future == job => Err(Stuck::Cycle),
        future => Ok(future),
    }
}

/// Holds the signal that a `block_on` waits for after its current poll.
struct WakesThread(Home, Mutex<Key>);

impl Wake for WakesThread {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        // The lock puts this wake before the next poll, if the signal is of an earlier one.
        let signal = *self.1.lock();
        self.0
            .with_cx(|cx| graph::set_signal(cx, signal, graph::waker(cx)));
    }
}

/// Calls `poll` on this thread until it is ready, and waits in between as `complete` does.
///
/// Each wait is for a signal of its own, which the waker sets. Its tag is the id that the awaits of
/// `poll` are filed under, so that the wait finds the jobs that it needs.
pub(crate) fn block_on<T>(
    cx: Cx<'_>,
    job: &NewJob<'_>,
    mut poll: impl FnMut(&mut Context<'_>) -> Poll<T>,
) -> Result<T, Stuck> {
    let new_signal = |id: Option<Key>| {
        let (flags, tag) = (Flags::FUTURE, id.map(|id| Key::to_bits(Some(id))));
        graph::submit_held(cx, &NewJob { flags, tag, ..*job }, Held::Signal)
    };
    let id = new_signal(None);
    let wakes = Arc::new(WakesThread(Home(cx.core.downgrade()), Mutex::new(id)));
    let waker = Waker::from(Arc::clone(&wakes));
    let inside = cx.work().and_then(|work| work.key);
    let outer = cx.local.blocked_on.replace(Some(BlockedOn { id, inside }));
    let _end = OnExit(|| {
        cx.local.blocked_on.set(outer);
        waker.wake_by_ref();
    });

    let mut signal = id;
    loop {
        if let Poll::Ready(output) = poll(&mut Context::from_waker(&waker)) {
            return Ok(output);
        }
        if cx.core.slots.has_finished(signal) && !cx.is_in_job() {
            help_once(cx);
        }
        wait::until(cx, Target::Job(signal), WaitCall::Complete)?;
        signal = new_signal(Some(id));
        *wakes.1.lock() = signal;
    }
}

/// A future that keeps yielding may be polling for work that no other thread will do.
fn help_once(cx: Cx<'_>) {
    wait::run_mail(cx, Hints::FRAME_ITEMS, None);
    graph::settling(cx, |cx| wait::help(cx, Tiers::Guarded));
    dispatch::leave_scheduler(cx);
}
