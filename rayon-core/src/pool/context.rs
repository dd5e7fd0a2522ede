//! The closure that a thread is running, and the ways into a pool.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::ptr;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use framewise::foreign::{self, WaitCall};

use super::member::{Held, Member, with_member};
use super::queue::End;
use super::{Pool, Threads, wait};
use crate::host::Host;
use crate::names::Source;
use crate::task::{Call, Class, Header, Kind, Payload, StackTask, Task, never_unwind};

/// One item of the trace in progress. It lives in the stack frame that runs it.
pub(crate) struct Context<'a> {
    pub held: Held<'a>,
    pub call: Call,
    /// Whether the closure is a half of a join, so that further joins need no item of their own.
    pub in_join: bool,
    /// Until then its joins call for no help, because such work has always been short.
    pub alone_until: Cell<Option<Duration>>,
    /// How long the present half should take, where that is known and matters.
    pub expected: Cell<Option<Duration>>,
    /// The joins made so far, and whether any was an iterator's. A replay splits the item by them.
    pub joins: Cell<u32>,
    pub splits_further: Cell<bool>,
    /// Tells it from a Framewise job that runs inside it, which is no part of its call.
    item: foreign::Item,
}

thread_local! {
    /// The innermost context, or null.
    static CURRENT: Cell<*const Context<'static>> = const { Cell::new(ptr::null()) };
    /// The pool whose own thread this is, or null. It is current between items too.
    static BASE: Cell<(*const Pool, usize)> = const { Cell::new((ptr::null(), 0)) };
}

impl Context<'_> {
    /// Calls `f` with the rayon closure that the thread is in, if it is in one.
    #[inline]
    pub fn with<R>(f: impl FnOnce(Option<&Context<'_>>) -> R) -> R {
        // SAFETY: `Held::item` keeps the pointer null or on a frame further down this stack.
        let current = unsafe { CURRENT.get().as_ref() };
        f(current.filter(|context| context.item.is_innermost()))
    }

    /// Calls `f` with the pool that the thread is in and its index there, if it is in one.
    #[inline]
    pub fn with_place<R>(f: impl FnOnce(Option<(&Pool, usize)>) -> R) -> R {
        Context::with(|context| {
            let inner = context.map(|context| (context.held.pool, context.held.index));
            f(inner.or_else(|| {
                let (pool, index) = BASE.get();
                // SAFETY: `set_base`'s caller keeps the pool alive.
                Some((unsafe { pool.as_ref() }?, index))
            }))
        })
    }

    /// Calls `f` with the pool that work goes to if it names none.
    #[inline]
    pub fn with_pool<R>(f: impl FnOnce(&Pool) -> R) -> R {
        Context::with_place(|place| match place {
            Some(place) => f(place.0),
            None => f(super::global()),
        })
    }

    /// # Safety
    /// The pool lives until the base is set again.
    pub unsafe fn set_base(base: Option<(&Pool, usize)>) {
        BASE.set(base.map_or((ptr::null(), 0), |(pool, index)| (pool, index)));
    }

    /// Queues the second half of a join.
    #[inline]
    pub fn fork(&self, task: Task) {
        let Held { pool, index, .. } = self.held;
        match self.alone_until.get() {
            None => pool.push(Some(index), task),
            Some(_) => {
                pool.queue(Some(index), self.call.class).push(task, 0);
                pool.keep_watch();
            }
        }
    }

    /// Takes a half back, unless another thread has it.
    #[inline]
    pub fn take_back(&self, is_half: impl Fn(&Task) -> bool) -> bool {
        let Held { pool, index, .. } = self.held;
        let (call, queue) = (&self.call, pool.queue(Some(index), self.call.class));
        let is_back = queue.take(End::Newest, is_half).is_some();
        if (self.alone_until.get()).is_some_and(|until| call.host.now() > until) {
            self.alone_until.set(None);
            pool.offer(call.class, Some(call.id), call.host);
        }
        is_back
    }
}

impl Call {
    /// The call that the thread is in, or else a new one at the priority of its job.
    #[inline]
    pub fn here(member: &Member) -> Call {
        Context::with(|context| context.map(|context| context.call)).unwrap_or_else(|| {
            let host = Host::get();
            let origin = host.foreign.origin();
            Call {
                id: member.new_call_id(),
                class: Class::new(origin.priority(), false),
                host,
                origin,
            }
        })
    }

    /// A call that begins here, and that nobody waits for.
    pub fn detached(member: &Member) -> Call {
        let here = Call::here(member);
        Call {
            id: member.new_call_id(),
            class: Class::new(here.class.priority(), true),
            ..here
        }
    }
}

impl Held<'_> {
    /// Runs `body` as an item of the trace. Returns the item's number, and its panic.
    pub fn item(self, header: &Header, body: &mut dyn FnMut()) -> (u64, Option<Payload>) {
        let Header { call, source, kind } = *header;
        let name = self.member.label(source, call.host).name;
        // A thread that the pool started would take the seat that the frame thread needs.
        let seated = self.pool.threads != Threads::Own && !super::reserve::is_reserve_thread();
        let (half, mut joins) = (matches!(kind, Kind::Half), (0, false));
        let run = |origin, item| {
            let context = Context {
                held: self,
                call: Call { origin, ..call },
                in_join: half,
                alone_until: Cell::new(None),
                expected: Cell::new(None),
                joins: Cell::new(0),
                splits_further: Cell::new(false),
                item,
            };
            let outer = CURRENT.replace(ptr::from_ref(&context).cast());
            let result = catch_unwind(AssertUnwindSafe(body));
            CURRENT.set(outer);
            joins = (context.joins.get(), context.splits_further.get());
            result
        };
        let (item, result) = call.host.foreign.run(call.origin, name, seated, run);
        call.host.foreign.describe(item, half, joins.0, joins.1);
        (item, result.err())
    }

    pub fn run(self, task: Task) {
        let header = *task.header();
        let running = match header.kind {
            Kind::Spawned { label, .. } => Some(&label.running),
            _ => None,
        };
        running.inspect(|running| _ = running.fetch_add(1, Relaxed));
        never_unwind(|| task.run(&|body| self.item(&header, body)));
        running.inspect(|running| _ = running.fetch_sub(1, Relaxed));
    }
}

/// Runs `f` as an item of the pool: on this thread if it can hold its place there.
#[inline]
pub(crate) fn enter<R: Send>(
    pool: &Pool,
    source: Source,
    kind: Kind,
    f: impl FnOnce(&Context<'_>) -> R + Send,
) -> R {
    let (mut f, mut result) = (Some(f), None);
    enter_erased(pool, source, kind, &mut || {
        result = Context::with(|context| Some(f.take()?(context?)));
    });
    result.expect("it has run in a context")
}

fn enter_erased(pool: &Pool, source: Source, kind: Kind, body: &mut (dyn FnMut() + Send)) {
    let panic = with_member(|member| {
        let call = Call::here(member);
        let header = Header { call, source, kind };
        if let Some(holder) = member.hold(pool) {
            return holder.held.item(&header, body).1;
        }
        let task = StackTask::new(header, member.parker.unparker(), |_| body());
        never_unwind(|| {
            // SAFETY: it is lent once, and this frame outlasts the wait for it.
            let lent = unsafe { task.lend() };
            match pool.claim_spare() {
                Some(index) => pool.send_to_reserve(index, Some(lent)),
                None => pool.push(None, lent),
            }
            wait(member, pool, &call, WaitCall::Join, &task.latch);
        });
        task.into_result().err()
    });
    if let Some(payload) = panic {
        resume_unwind(payload);
    }
}
