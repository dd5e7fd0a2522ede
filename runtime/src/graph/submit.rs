//! Scheduling a job.

use framewise_trace::format::MarkKind;

use super::dependencies::Dependencies;
use super::finish::release_edges;
use super::forks::publish_fork;
use super::ready::{count_ready, offer_inline};
use crate::Priority;
use crate::context::Cx;
use crate::jobs::batches::Cut;
use crate::jobs::body::Body;
use crate::jobs::edges::Edge;
use crate::jobs::group::{Group, Scheduling};
use crate::jobs::key::Key;
use crate::jobs::route::Route;
use crate::jobs::slot::{Label, Slot};
use crate::jobs::state::{Flags, State};
use crate::jobs::store::FreeSlot;
use crate::jobs::transitions::Held;
use crate::pool::obligations::Target;
use crate::recorder::{Company, Releaser, Site, Ticks};
use crate::sync::handshake_after_rmw;
use crate::unwind::never_unwind;

/// An open scope, as its jobs name it.
pub(crate) struct ScopeRef<'a> {
    pub(crate) key: Key,
    pub(crate) group: &'a Group,
    /// The thread that opened it, by its index in the pool.
    pub(crate) opener: u32,
}

/// All that is said of a job but its closure.
#[derive(Clone, Copy)]
pub(crate) struct NewJob<'a> {
    pub(crate) site: Option<&'static Site>,
    pub(crate) priority: Priority,
    pub(crate) route: Route,
    pub(crate) flags: Flags,
    /// Whether it goes on this thread's own deque if it is ready at once.
    pub(crate) local: bool,
    pub(crate) tag: Option<u64>,
    pub(crate) after: &'a Dependencies,
    pub(crate) scope: Option<&'a ScopeRef<'a>>,
    pub(crate) cut: Cut,
}

impl<'a> NewJob<'a> {
    pub(crate) fn link(after: &'a Dependencies) -> Self {
        Self {
            site: None,
            priority: Priority::Normal,
            route: Route::Near,
            flags: Flags::NONE,
            local: true,
            tag: None,
            after,
            scope: None,
            cut: Cut::Fixed(1),
        }
    }
}

/// A slot beyond the capacity, for a job from `site`. The trace shows that it was needed (J2).
#[cold]
pub(crate) fn overflow(cx: Cx<'_>, site: &Site) -> FreeSlot {
    never_unwind(|| cx.mark(MarkKind::Overflow(site.id())));
    cx.core.slots.take_spare()
}

/// Schedules a loop, which those who wait for the running job may help with.
///
/// # Safety
/// As for `submit`.
pub(crate) unsafe fn submit_fork<B: Body>(cx: Cx<'_>, job: &NewJob<'_>, body: B) -> Key {
    // SAFETY: the caller vouches for the borrows.
    let key = unsafe { submit_unpublished_fork(cx, job, body) };
    never_unwind(|| publish_fork(cx, Target::Job(key)));
    key
}

/// Schedules a half of a `join`, or a loop. Those run only their own work, so they make no room.
///
/// # Safety
/// As for `submit`.
pub(super) unsafe fn submit_unpublished_fork<B: Body>(
    cx: Cx<'_>,
    job: &NewJob<'_>,
    body: B,
) -> Key {
    let free = cx.core.slots.take_counted(&cx.local.slots);
    let free = free.unwrap_or_else(|| overflow(cx, job.site.expect("a fork has a name")));
    let job = NewJob {
        flags: job.flags | Flags::FORK,
        local: true,
        scope: None,
        ..*job
    };
    // SAFETY: the caller vouches for the borrows.
    unsafe { submit(cx, free, &job, body) }
}

/// It runs none of the user's code, and does not unwind.
///
/// # Safety
/// What `body` borrows stays valid until the job has finished.
#[inline(always)]
pub(crate) unsafe fn submit<B: Body>(cx: Cx<'_>, free: FreeSlot, job: &NewJob<'_>, body: B) -> Key {
    let slot = cx.core.slots.get(free.index());
    // SAFETY: the slot is ours, and the caller vouches for the borrows.
    let kind = unsafe { put_body(slot, job, body) };
    publish(cx, slot, free, job, kind)
}

/// [`submit`], for a job with no dependencies left: they made it `ready` then, by that.
///
/// # Safety
/// As for `submit`.
pub(crate) unsafe fn submit_as_of<B: Body>(
    cx: Cx<'_>,
    free: FreeSlot,
    job: &NewJob<'_>,
    body: B,
    ready: (Ticks, Releaser),
) -> Key {
    let slot = cx.core.slots.get(free.index());
    // SAFETY: the slot is ours, and the caller vouches for the borrows.
    let state = describe(cx, slot, job, unsafe { put_body(slot, job, body) });
    let key = Key::new(free.index(), state.generation());
    slot.set_release(ready.0, ready.1);
    never_unwind(|| publish_released(cx, slot, key, state, job.scope, job.local));
    key
}

/// Returns the flags of such a closure.
///
/// # Safety
/// As for `Slot::put_body`.
#[inline(always)]
unsafe fn put_body<B: Body>(slot: &Slot, job: &NewJob<'_>, body: B) -> Flags {
    let length = body.length();
    if let Some(length) = length {
        slot.batches.reset(length, job.cut);
    }
    // SAFETY: the caller's promises are the same.
    unsafe { slot.put_body(body) };
    Flags::PARALLEL.when(length.is_some())
}

/// Schedules a job that finishes as soon as its dependencies have.
pub(crate) fn submit_bodiless(cx: Cx<'_>, job: &NewJob<'_>) -> Key {
    let free = cx.core.slots.take_spare();
    publish(
        cx,
        cx.core.slots.get(free.index()),
        free,
        job,
        Flags::BODILESS,
    )
}

/// Makes a job that no queue holds, and that the caller will finish.
pub(crate) fn submit_held(cx: Cx<'_>, job: &NewJob<'_>, held: Held) -> Key {
    let free = cx.core.slots.take_spare();
    let slot = cx.core.slots.get(free.index());
    let state = describe(cx, slot, job, Flags::BODILESS);
    slot.publish_held(state, held);
    Key::new(free.index(), state.generation())
}

/// Returns the state that the job will have, but for its phase.
#[inline(always)]
fn describe(cx: Cx<'_>, slot: &Slot, job: &NewJob<'_>, kind: Flags) -> State {
    let owner = match job.flags.contains(Flags::FORK) {
        true => cx.work().and_then(|work| work.cancelled_with),
        false => job.scope.map(|scope| scope.key),
    };
    slot.describe(&Label {
        site: job.site,
        tag: job.tag,
        frame: cx.frame(),
        owner,
    });
    let flags = job.flags | kind | Flags::TAGGED.when(job.tag.is_some());
    slot.state().for_job(job.priority, job.route, flags)
}

/// This much is inlined where the job is described, so that the description stays in registers.
#[inline(always)]
fn publish(cx: Cx<'_>, slot: &Slot, free: FreeSlot, job: &NewJob<'_>, kind: Flags) -> Key {
    let state = describe(cx, slot, job, kind);
    let (key, scope, local) = (
        Key::new(free.index(), state.generation()),
        job.scope,
        job.local,
    );
    never_unwind(|| {
        if job.after.is_empty() && !kind.contains(Flags::BODILESS) {
            publish_ready(cx, slot, key, state, scope, local);
        } else {
            slot.prerequisites.set(job.after.as_array());
            publish_waiting(cx, slot, key, state, scope, local);
        }
    });
    key
}

#[inline(never)]
fn publish_ready(
    cx: Cx<'_>,
    slot: &Slot,
    key: Key,
    state: State,
    scope: Option<&ScopeRef<'_>>,
    local: bool,
) {
    if let Some(log) = &cx.local.log {
        let by = cx.as_releaser();
        slot.set_release(log.now(), by);
        log.schedule_ready(key.id(), company(state, scope));
    }
    publish_released(cx, slot, key, state, scope, local);
}

#[inline(always)]
fn publish_released(
    cx: Cx<'_>,
    slot: &Slot,
    key: Key,
    state: State,
    scope: Option<&ScopeRef<'_>>,
    local: bool,
) {
    count_ready(cx, slot, state);
    make_known(cx, key, scope, || slot.publish_ready(state));
    offer_inline(cx, key, state, local);
    rouse_scope_watchers(cx, scope);
}

/// Once the last edge is added, other threads may run the job and reuse its slot.
#[inline(never)]
fn publish_waiting(
    cx: Cx<'_>,
    slot: &Slot,
    key: Key,
    state: State,
    scope: Option<&ScopeRef<'_>>,
    local: bool,
) {
    let after = slot.prerequisites.get();
    let edges = after.iter().flatten().count() as u64;
    if let Some(log) = cx.local.log.as_ref().filter(|_| edges > 0) {
        let after = after.map(|key| key.map(Key::id));
        log.schedule_after(key.id(), company(state, scope), after);
    }
    // A bodiless job may have no edges. It gets one, so that releasing that finishes it.
    make_known(cx, key, scope, || slot.publish_waiting(state, edges.max(1)));

    let (mut finished, mut failed) = (u64::from(edges == 0), false);
    for (position, before) in after.into_iter().map_while(|key| key).enumerate() {
        let edge = Edge {
            slot: key.index(),
            position,
        };
        let earlier = (before != Key::FOREIGN).then(|| cx.core.slots.get(before.index()));
        if !earlier.is_some_and(|earlier| earlier.successors.add(before, edge, &slot.prerequisites))
        {
            finished += 1;
            failed |= earlier.is_none_or(|earlier| earlier.may_have_failed(before))
                && cx.core.failures.pass_on(before, key, position);
        }
    }
    if finished > 0 {
        release_edges(cx, key, finished, failed, local);
    }
    handshake_after_rmw();
    rouse_scope_watchers(cx, scope);
}

#[inline(always)]
fn company(state: State, scope: Option<&ScopeRef<'_>>) -> Company {
    let scope = scope.map(|scope| scope.key.scope_id());
    Company::new(scope, state.route() == Route::Workers)
}

/// Calls `publish`, and lets those who wait for the job's scope find it.
#[inline(always)]
fn make_known(cx: Cx<'_>, key: Key, scope: Option<&ScopeRef<'_>>, publish: impl FnOnce()) {
    let Some(&ScopeRef { group, opener, .. }) = scope else {
        return publish();
    };
    let who = if opener == cx.local.index {
        Scheduling::Opener
    } else {
        Scheduling::Guest
    };
    // Counted before anyone can finish it, and listed only once there is a job to find.
    group.count_scheduled(who);
    publish();
    group.list(key.index(), who);
}

/// The caller has passed a handshake since it listed a job in `scope`.
#[inline(always)]
fn rouse_scope_watchers(cx: Cx<'_>, scope: Option<&ScopeRef<'_>>) {
    if let Some(scope) = scope.filter(|scope| !scope.group.work_watchers().is_empty()) {
        cx.core.pool.rouse_watchers(scope.group.work_watchers());
    }
}
