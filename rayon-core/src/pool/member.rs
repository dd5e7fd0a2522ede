//! What a thread has to do with pools: its homes, and the places that it holds.

use std::cell::{Cell, RefCell};
use std::ptr;
use std::sync::Weak;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crossbeam_utils::sync::Parker;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::{Pool, Threads};
use crate::host::Host;
use crate::names::{Key, Label, Source};

/// A thread takes this many numbers for its calls at a time.
const CALL_IDS: u64 = 1 << 20;

#[derive(Default)]
pub(crate) struct Member {
    /// Its own, because the token of `std::thread::park` may be the user's.
    pub parker: Parker,
    homes: RefCell<Vec<(Weak<Pool>, usize)>>,
    /// Each belongs to a `Holder` further down the stack, which borrows the pool.
    held: RefCell<Vec<(*const Pool, usize)>>,
    labels: RefCell<FxHashMap<Key, &'static Label>>,
    next_call: Cell<u64>,
}

/// Shows that the thread holds a place.
#[derive(Clone, Copy)]
pub(crate) struct Held<'a> {
    pub member: &'a Member,
    pub pool: &'a Pool,
    pub index: usize,
}

/// Holds a place until it is dropped. Holders are dropped newest first.
pub(crate) struct Holder<'a> {
    pub held: Held<'a>,
    /// False if the thread held the place already.
    is_outermost: bool,
}

thread_local! {
    static MEMBER: Member = Member::default();
}

#[inline]
pub(crate) fn with_member<R>(f: impl FnOnce(&Member) -> R) -> R {
    let late;
    let member = match MEMBER.try_with(ptr::from_ref) {
        // SAFETY: a thread's locals are destroyed only once it has returned from `f`, or never.
        Ok(member) => unsafe { &*member },
        Err(_) => {
            // A destructor of another thread-local is a new thread each time.
            late = Member::default();
            &late
        }
    };
    f(member)
}

impl Drop for Member {
    fn drop(&mut self) {
        for (pool, index) in self.homes.take() {
            let pool = pool.upgrade();
            pool.inspect(|pool| _ = pool.places[index].residents.fetch_sub(1, Relaxed));
        }
    }
}

impl Member {
    #[inline]
    pub fn label(&self, source: Source, host: &Host) -> &'static Label {
        let mut labels = self.labels.borrow_mut();
        labels
            .entry(source.key(host))
            .or_insert_with(|| source.label(host))
    }

    #[inline]
    pub fn new_call_id(&self) -> u64 {
        // Relaxed: it only hands out distinct numbers.
        static NEXT: AtomicU64 = AtomicU64::new(0);
        let mut id = self.next_call.get();
        if id.is_multiple_of(CALL_IDS) {
            id = NEXT.fetch_add(CALL_IDS, Relaxed);
        }
        self.next_call.set(id + 1);
        id
    }

    /// The one index that this thread ever has in a pool of shared threads.
    #[inline]
    pub fn home(&self, pool: &Pool) -> usize {
        let is_pool = |home: &&(Weak<Pool>, usize)| ptr::eq(home.0.as_ptr(), pool);
        let known = self.homes.borrow().iter().find(is_pool).map(|home| home.1);
        known.unwrap_or_else(|| self.move_in(pool))
    }

    #[cold]
    fn move_in(&self, pool: &Pool) -> usize {
        // Two workers that chose at the same moment would choose alike, and share a home for life.
        static CHOOSING: Mutex<()> = Mutex::new(());
        let _alone = CHOOSING.lock();
        let index = choose_home(pool);
        pool.places[index].residents.fetch_add(1, Relaxed);
        let mut homes = self.homes.borrow_mut();
        homes.retain(|(pool, _)| pool.strong_count() > 0);
        homes.push((pool.this.clone(), index));
        index
    }

    pub fn hold_for_good(&self, pool: &'static Pool, index: usize) {
        self.held.borrow_mut().insert(0, (pool, index));
    }

    /// Its place in the pool, if it holds that already or nobody does.
    #[inline]
    pub fn hold<'a>(&'a self, pool: &'a Pool) -> Option<Holder<'a>> {
        if let Some(index) = self.held_in(pool) {
            let held = self.held_at(pool, index);
            return Some(Holder {
                held,
                is_outermost: false,
            });
        }
        let home = (pool.threads != Threads::Own).then(|| self.home(pool))?;
        pool.claim(home).then(|| self.take_over(pool, home))
    }

    /// Holds a place that was claimed for this thread.
    #[inline]
    pub fn take_over<'a>(&'a self, pool: &'a Pool, index: usize) -> Holder<'a> {
        self.held.borrow_mut().push((pool, index));
        Holder {
            held: self.held_at(pool, index),
            is_outermost: true,
        }
    }

    #[inline]
    fn held_at<'a>(&'a self, pool: &'a Pool, index: usize) -> Held<'a> {
        Held {
            member: self,
            pool,
            index,
        }
    }

    #[inline]
    pub fn held_in(&self, pool: &Pool) -> Option<usize> {
        let held = self.held.borrow();
        let found = held.iter().find(|held| ptr::eq(held.0, pool));
        found.map(|held| held.1)
    }

    /// The first answer that `look` gives for the places that it holds, newest first.
    pub(super) fn find_held<R>(&self, mut look: impl FnMut(Held<'_>) -> Option<R>) -> Option<R> {
        let count = self.held.borrow().len();
        (0..count).rev().find_map(|at| {
            let (pool, index) = self.held.borrow()[at];
            // SAFETY: its holder is further down the stack than this call, and borrows the pool.
            look(self.held_at(unsafe { &*pool }, index))
        })
    }
}

/// The place with the fewest residents, and among those one that is free and has mail.
fn choose_home(pool: &Pool) -> usize {
    let residents = |index: usize| pool.places[index].residents.load(Relaxed);
    match pool.kept() {
        Some(kept) if Host::get().thread == std::thread::current().id() => kept,
        kept => {
            let no_mail = |index: usize| pool.places[index].mail.seems_empty();
            let others = (0..pool.size()).filter(|&index| Some(index) != kept);
            let best = others.min_by_key(|&at| (residents(at), !pool.is_free(at), no_mail(at)));
            best.expect("the only place is never kept")
        }
    }
}

impl Drop for Holder<'_> {
    #[inline]
    fn drop(&mut self) {
        if self.is_outermost {
            let Held {
                member,
                pool,
                index,
            } = self.held;
            member.held.borrow_mut().pop();
            if pool.threads != Threads::Own {
                pool.release(index);
            }
        }
    }
}
