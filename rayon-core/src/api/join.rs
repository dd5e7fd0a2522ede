//! `join`, which every parallel iterator is made of.

use std::marker::PhantomData;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use framewise::foreign::WaitCall;

use crate::names::Source;
use crate::pool::{Context, enter, wait};
use crate::task::{Header, Kind, StackTask, never_unwind};

/// Work that takes less gains nothing from a second thread.
const SHORT: Duration = Duration::from_micros(10);
/// A source whose calls were short so many times in a row starts the next alone.
const SHORT_CALLS: u8 = 4;
/// Under the frame guard, a background iterator is split until its pieces take about this long.
const PIECE: Duration = Duration::from_micros(100);

/// What a closure of [`join_context`] is told.
#[derive(Debug)]
pub struct FnContext {
    migrated: bool,
    on_one_thread: PhantomData<*mut ()>,
}

impl FnContext {
    #[inline]
    fn new(migrated: bool) -> FnContext {
        FnContext {
            migrated,
            on_one_thread: PhantomData,
        }
    }

    /// Whether the closure came from another thread or from outside the pool. rayon's iterators
    /// split further if so. Under the frame guard it is therefore also true of long background work.
    #[inline]
    pub fn migrated(&self) -> bool {
        self.migrated
    }
}

/// Runs both closures, in parallel if a seat is free, and returns their results.
///
/// # Panics
/// Both always run. If either panics so does this, with the first closure's panic if both did.
#[inline]
#[track_caller]
pub fn join<A, B, RA, RB>(oper_a: A, oper_b: B) -> (RA, RB)
where
    A: FnOnce() -> RA + Send,
    B: FnOnce() -> RB + Send,
    RA: Send,
    RB: Send,
{
    join_from(Source::of::<(B, A)>(), |_| oper_a(), |_| oper_b())
}

/// [`join`], with a context for each closure.
#[inline]
#[track_caller]
pub fn join_context<A, B, RA, RB>(oper_a: A, oper_b: B) -> (RA, RB)
where
    A: FnOnce(FnContext) -> RA + Send,
    B: FnOnce(FnContext) -> RB + Send,
    RA: Send,
    RB: Send,
{
    // Iterators ask whether they have migrated, in order to split further.
    let first = |context| {
        Context::with(|item| item.map(|item| item.splits_further.set(true)));
        oper_a(context)
    };
    join_from(Source::of::<(B, A)>(), first, oper_b)
}

#[inline]
pub(super) fn join_from<RA: Send, RB: Send>(
    source: Source,
    a: impl FnOnce(FnContext) -> RA + Send,
    b: impl FnOnce(FnContext) -> RB + Send,
) -> (RA, RB) {
    Context::with(|context| match context {
        Some(context) if context.in_join => fork(context, source, false, a, b),
        _ => outermost(source, a, b),
    })
}

/// The first join of a recursion is an item, so that the caller's own halves are in the trace.
#[inline(never)]
fn outermost<RA: Send, RB: Send>(
    source: Source,
    a: impl FnOnce(FnContext) -> RA + Send,
    b: impl FnOnce(FnContext) -> RB + Send,
) -> (RA, RB) {
    let from_outside = crate::current_thread_index().is_none();
    Context::with_pool(|pool| {
        enter(pool, source, Kind::Half, |context| {
            let host = context.call.host;
            let label = context.held.member.label(source, host);
            let (start, short_calls) = (host.now(), label.short_calls.load(Relaxed));
            if short_calls == SHORT_CALLS && context.held.pool.is_watched() {
                context.alone_until.set(Some(start + SHORT));
            }
            let results = fork(context, source, from_outside, a, b);
            let is_short = host.now() < start + SHORT;
            let counted = if is_short {
                SHORT_CALLS.min(short_calls + 1)
            } else {
                0
            };
            if counted != short_calls {
                label.short_calls.store(counted, Relaxed);
            }
            results
        })
    })
}

#[inline]
fn fork<RA, RB: Send>(
    context: &Context<'_>,
    source: Source,
    from_outside: bool,
    a: impl FnOnce(FnContext) -> RA,
    b: impl FnOnce(FnContext) -> RB + Send,
) -> (RA, RB) {
    let (call, held) = (&context.call, context.held);
    context.joins.update(|joins| joins.wrapping_add(1));
    let header = Header {
        call: *call,
        source,
        kind: Kind::Half,
    };
    let half = StackTask::new(header, held.member.parker.unparker(), |migrated| {
        b(FnContext::new(migrated))
    });
    let slicing = (call.class.is_background() && call.host.jobs.frame_guard())
        .then(|| Slicing::begin(context));
    let migrated = from_outside
        || slicing
            .as_ref()
            .is_some_and(|slicing| slicing.first_is_long);

    // SAFETY: it is lent once, and nothing below unwinds before it is back or has run.
    never_unwind(|| context.fork(unsafe { half.lend() }));
    let first = catch_unwind(AssertUnwindSafe(|| a(FnContext::new(migrated))));
    let mut migrated = from_outside;
    let is_back = never_unwind(|| {
        migrated |= slicing.is_some_and(|slicing| slicing.second_is_long(context));
        let is_back = context.take_back(|task| half.is(task));
        if !is_back {
            wait(held.member, held.pool, call, WaitCall::Join, &half.latch);
        }
        is_back
    });
    let second = || match is_back {
        true => half.into_closure()(migrated),
        false => (half.into_result()).unwrap_or_else(|payload| resume_unwind(payload)),
    };
    match first {
        Ok(first) => (first, second()),
        Err(payload) => {
            drop(catch_unwind(AssertUnwindSafe(second)));
            resume_unwind(payload)
        }
    }
}

/// Keeps the pieces of a background iterator short, and lets frame work through between them.
///
/// Nothing is known of the first half at first, so it is split as far as it goes. Each second half
/// is then taken to be as long as the first was.
struct Slicing {
    start: Duration,
    first_is_long: bool,
}

impl Slicing {
    #[cold]
    fn begin(context: &Context<'_>) -> Slicing {
        let expected = context.expected.get().map(|whole| whole / 2);
        context.expected.set(expected);
        Slicing {
            start: context.call.host.now(),
            first_is_long: expected.is_none_or(|time| time > PIECE),
        }
    }

    #[cold]
    fn second_is_long(self, context: &Context<'_>) -> bool {
        let took = context.call.host.now().saturating_sub(self.start);
        context.expected.set(Some(took));
        context.held.read_mail(|_| true);
        framewise::checkpoint();
        took > PIECE
    }
}
