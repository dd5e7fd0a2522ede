//! Tasks that nobody waits for.

use crate::names::Source;
use crate::pool::{Context, Pool, with_member};
use crate::task::{Call, Header, Kind, Payload, Task};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Order {
    NewestFirst,
    AsSpawned,
}

impl Order {
    pub fn push(self, pool: &Pool, task: Task) {
        let place = with_member(|member| member.held_in(pool));
        pool.push(place.filter(|_| self == Order::NewestFirst), task);
    }

    pub fn spawn(self, pool: &Pool, source: Source, body: impl FnOnce() + Send + 'static) {
        let header = with_member(|member| {
            let call = Call::detached(member);
            let kind = Kind::Spawned {
                at: call.host.now(),
                label: member.label(source, call.host),
                from_inside: member.held_in(pool).is_some(),
            };
            Header { call, source, kind }
        });
        // Asked first, since the push wakes a worker if there is one.
        let is_pressing = pool.lacks_a_seat_for(&header.call);
        self.push(pool, detached(pool, header, body));
        if is_pressing {
            pool.start_spawned_now(&header.call);
        }
        pool.watch_closely();
    }
}

/// A task that keeps the pool going until it has run, and panics to the pool's handler.
pub(super) fn detached(pool: &Pool, header: Header, body: impl FnOnce() + Send + 'static) -> Task {
    let pool = pool.to_arc();
    pool.add_user();
    let then = move |_, panic: Option<Payload>| {
        panic
            .into_iter()
            .for_each(|payload| pool.handle_panic(payload));
        pool.remove_user();
    };
    // SAFETY: neither closure borrows.
    unsafe { Task::boxed(header, body, then) }
}

/// Starts a task in the pool that this thread is in, or else the global one.
///
/// It is sure to start even if this thread then blocks, and no wait of the frame thread picks it
/// up. If it panics, the pool's `panic_handler` is called, or else the process aborts.
#[track_caller]
pub fn spawn<F>(func: F)
where
    F: FnOnce() + Send + 'static,
{
    let source = Source::of::<F>();
    Context::with_pool(|pool| Order::NewestFirst.spawn(pool, source, func));
}

/// As [`spawn`], but such tasks start in the order that they were spawned.
#[track_caller]
pub fn spawn_fifo<F>(func: F)
where
    F: FnOnce() + Send + 'static,
{
    let source = Source::of::<F>();
    Context::with_pool(|pool| Order::AsSpawned.spawn(pool, source, func));
}
