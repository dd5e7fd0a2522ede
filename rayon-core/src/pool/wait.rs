//! Waiting for tasks, and running some meanwhile.
//!
//! A wait runs the tasks of its own call, so a frame is never caught by another's long task. rayon
//! would run any, and a program may count on that. So a wait that has been stuck for long does too.

use std::ptr;
use std::time::Duration;

use framewise::foreign::WaitCall;

use super::member::{Held, Member};
use super::queue::End;
use super::sleepers::Sleeper;
use super::{Pool, Threads};
use crate::host::Host;
use crate::task::{Call, Class, Header, Latch};

/// As long as an idle worker spins.
const SPIN: Duration = Duration::from_micros(30);
/// How long a background wait sleeps between looks for frame work, and any other for the frame
/// thread's mail.
const NAP: Duration = Duration::from_millis(1);
/// A wait keeps its seat for this long. What it waits for may need one to go on.
const KEEPS_SEAT: Duration = Duration::from_millis(20);

/// Which tasks a thread is willing to run.
#[derive(Clone, Copy)]
enum Taste<'a> {
    Only(&'a Call),
    Any,
}

impl Taste<'_> {
    fn classes(self) -> impl Iterator<Item = Class> {
        Class::all().filter(move |&class| self.call().is_none_or(|call| call.class == class))
    }

    fn call(&self) -> Option<&Call> {
        match self {
            Taste::Only(call) => Some(call),
            Taste::Any => None,
        }
    }

    fn likes(self, task: &Header) -> bool {
        self.call().is_none_or(|call| call.id == task.call.id)
    }

    /// A broadcast cannot end without this thread, so only the frame may make one wait.
    fn reads(self, mail: &Header) -> bool {
        !mail.call.class.is_background() || self.call().is_none_or(|it| it.class.is_background())
    }

    /// A thread of the pool's own is there for all of its tasks.
    fn at(self, held: Held<'_>) -> Self {
        match held.pool.threads {
            Threads::Own => Taste::Any,
            _ => self,
        }
    }

    fn finds_task(self, pool: &Pool) -> bool {
        (self.classes()).any(|class| pool.has(class, |task| self.likes(task)))
    }

    fn finds_mail(self, held: Held<'_>) -> bool {
        (held.pool.places[held.index].mail).has(|mail| self.reads(mail.header()))
    }

    /// Runs one task, or else the mail. Returns whether there was any.
    fn run_one(self, held: Held<'_>) -> bool {
        let (Held { pool, index, .. }, likes) = (held, |task: &Header| self.likes(task));
        let own =
            |class| (pool.queue(Some(index), class)).take(End::Newest, |it| likes(it.header()));
        let task = self.classes().find_map(own);
        if task.is_none() && held.read_mail(|mail| self.reads(mail)) {
            return true;
        }
        let task =
            task.or_else(|| (self.classes()).find_map(|class| pool.take(index, class, likes)));
        task.map(|task| held.run(task)).is_some()
    }
}

struct Waiter<'a> {
    member: &'a Member,
    /// The pool that has what it waits for. It need not hold a place there.
    pool: &'a Pool,
    is_over: &'a dyn Fn() -> bool,
}

impl Waiter<'_> {
    fn run_one(&self, taste: Taste<'_>) -> bool {
        let run = |held: Held<'_>| taste.at(held).run_one(held).then_some(());
        let visit = || {
            let holder = self.member.hold(self.pool);
            holder.is_some_and(|holder| {
                let ran = taste.run_one(holder.held);
                while ran && !(self.is_over)() && taste.run_one(holder.held) {}
                ran
            })
        };
        self.member.find_held(run).is_some() || (self.can_visit(taste) && visit())
    }

    /// Its home, if it could run the pool's tasks there and does not hold it.
    fn visits(&self) -> Option<usize> {
        let is_away = self.pool.threads != Threads::Own && self.member.held_in(self.pool).is_none();
        is_away.then(|| self.member.home(self.pool))
    }

    fn can_visit(&self, taste: Taste<'_>) -> bool {
        self.visits().is_some_and(|home| self.pool.is_free(home)) && taste.finds_task(self.pool)
    }

    /// Whether its tasks are waiting for a thread that has a place, which may need this one's seat.
    fn is_locked_out(&self, taste: Taste<'_>) -> bool {
        self.visits().is_some() && taste.finds_task(self.pool)
    }

    /// Calls `park`, unless there is something to do once pushers can see that it sleeps.
    fn sleep(&self, taste: Taste<'_>, park: impl FnOnce()) {
        let (member, visits) = (self.member, self.visits());
        let announce = |pool: &Pool, taste: Taste<'_>, visits| {
            pool.sleepers.add(Sleeper {
                call: taste.call().map(|call| call.id),
                visits,
                unparker: member.parker.unparker().clone(),
                thread: ptr::from_ref(member).addr(),
            });
        };
        member.find_held(|held| -> Option<()> {
            announce(held.pool, taste.at(held), None);
            None
        });
        if visits.is_some() {
            announce(self.pool, taste, visits);
            taste.classes().for_each(|class| self.pool.want(class));
        }
        let has_work = |held: Held<'_>| {
            let taste = taste.at(held);
            (taste.finds_task(held.pool) || taste.finds_mail(held)).then_some(())
        };
        if member.find_held(has_work).is_none() && !self.can_visit(taste) && !(self.is_over)() {
            park();
        }
        // Whoever woke it counts on it for a task, which it may now leave or not get to first.
        let withdraw = |pool: &Pool| {
            if pool.sleepers.remove(member) && ((self.is_over)() || visits.is_some()) {
                let pending = Class::all().filter(|&class| pool.has(class, |_| true));
                pending.for_each(|class| pool.offer(class, None, Host::get()));
            }
        };
        member.find_held(|held| -> Option<()> {
            withdraw(held.pool);
            None
        });
        visits.inspect(|_| withdraw(self.pool));
    }
}

/// Returns once `latch` is set by tasks of `call` in `pool`.
pub(crate) fn wait(member: &Member, pool: &Pool, call: &Call, what: WaitCall, latch: &Latch) {
    if latch.is_set() {
        return;
    }
    let (host, is_over) = (call.host, &|| latch.is_set());
    let waiter = Waiter {
        member,
        pool,
        is_over,
    };
    host.foreign.wait(what, || {
        let mut idle_since = None;
        while !latch.is_set() {
            let now = host.now();
            let idle = now.saturating_sub(*idle_since.get_or_insert(now));
            let index = member.held_in(pool);
            let patience = pool.patience(index, call.class);
            let is_stuck = idle >= patience;
            let taste = if is_stuck {
                Taste::Any
            } else {
                Taste::Only(call)
            };
            if waiter.run_one(taste) {
                idle_since = None;
            } else if idle < SPIN {
                (0..16).for_each(|_| std::hint::spin_loop());
            } else if idle < KEEPS_SEAT && !waiter.is_locked_out(taste) {
                host.foreign.run_mail(false);
                if host.jobs.frame_guard() {
                    framewise::checkpoint();
                }
                waiter.sleep(taste, || {
                    host.foreign.park(|| member.parker.park_timeout(NAP))
                });
            } else {
                host.foreign.run_mail(is_stuck);
                let park = || member.parker.park_timeout(KEEPS_SEAT);
                waiter.sleep(taste, || host.foreign.park_aside(park));
            }
        }
        latch.ended_by()
    });
}

/// The life of one of a pool's own threads.
pub(crate) fn serve(held: Held<'_>) {
    let Held { member, pool, .. } = held;
    let waiter = Waiter {
        member,
        pool,
        is_over: &|| pool.has_ended(),
    };
    while !pool.has_ended() {
        // Yielding leaves the core to whoever is about to push.
        let ran = (0..32).any(|round| {
            if round > 0 {
                std::thread::yield_now();
            }
            waiter.run_one(Taste::Any)
        });
        if !ran {
            waiter.sleep(Taste::Any, || member.parker.park());
        }
    }
}

/// Runs one task of any call: from the thread's own place, or with `steal` from anywhere.
pub(crate) fn yield_once(held: Held<'_>, steal: bool) -> bool {
    if steal {
        return Taste::Any.run_one(held);
    }
    let own = |class| (held.pool.queue(Some(held.index), class)).take(End::Newest, |_| true);
    let task = Class::all().find_map(own);
    task.map(|task| held.run(task)).is_some() || held.read_mail(|_| true)
}
