//! Closures and values of every size and alignment are stored intact, and dropped once.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use framewise::{Spawner, chunks, indexed};

use crate::props::Drops;
use crate::support::{scheduler, with_workers};

/// `N` bytes of a pattern, aligned as `A` is.
struct Cargo<A, const N: usize> {
    _alignment: [A; 0],
    bytes: [u8; N],
}

impl<A, const N: usize> Cargo<A, N> {
    fn new() -> Self {
        Self {
            _alignment: [],
            bytes: std::array::from_fn(|at| at as u8),
        }
    }

    fn check(&self) {
        // Without `black_box` the compiler assumes the alignment, and drops the check.
        assert!(std::hint::black_box(std::ptr::from_ref(self)).is_aligned());
        assert_eq!(self.bytes, Self::new().bytes);
    }
}

#[repr(align(16))]
struct Align16;
#[repr(align(32))]
struct Align32;
#[repr(align(4096))]
struct Page;

/// Sends a `Cargo` down each path that stores a closure or a value.
fn carry<A: Send + Sync + 'static, const N: usize>(jobs: &Spawner) {
    let drops = Drops::default();
    let load = || (Cargo::<A, N>::new(), drops.token());
    let checking = || {
        let load = load();
        move || {
            let whole = &load;
            whole.0.check()
        }
    };

    jobs.complete(jobs.job("plain").spawn(checking())).unwrap();
    let check = checking();
    let batches = jobs.job("parallel").batch(1);
    jobs.complete(batches.spawn_parallel(8, move |_| check()))
        .unwrap();
    jobs.join(checking(), checking());

    let never = jobs.signal("never");
    let skipped = jobs.job("skipped").after(&never).spawn(checking());
    drop(never);
    jobs.complete(skipped).unwrap_err();

    let (taken, left) = (load(), load());
    let task = jobs.job("taken").spawn_task(move || taken);
    task.complete().unwrap().0.check();
    let task = jobs.job("left").spawn_task(move || left);
    jobs.complete(&task).unwrap();
    drop(task);

    jobs.scope(|s| {
        let scratch = s.scratch(load());
        s.job("scratch")
            .with(scratch.read())
            .spawn(|load| load.0.check());
    });
    assert_eq!(drops.count(), 8, "{N} bytes aligned to {}", align_of::<A>());
}

#[test]
fn every_size_around_the_slots_room_is_carried() {
    with_workers([0, 2], |workers| {
        let jobs = scheduler(workers);
        carry::<u8, 0>(&jobs);
        carry::<u8, 72>(&jobs);
        carry::<u8, 80>(&jobs);
        carry::<u8, 88>(&jobs);
        carry::<u8, 89>(&jobs);
        carry::<u8, 5000>(&jobs);
    });
}

#[test]
fn every_alignment_is_kept() {
    with_workers([0, 2], |workers| {
        let jobs = scheduler(workers);
        carry::<Align16, 1>(&jobs);
        carry::<Align32, 1>(&jobs);
        carry::<Page, 0>(&jobs);
    });
}

#[test]
fn a_zero_sized_closure_with_a_destructor_is_dropped_once() {
    static DROPS: AtomicUsize = AtomicUsize::new(0);
    #[repr(align(64))]
    struct Empty;
    impl Drop for Empty {
        fn drop(&mut self) {
            DROPS.fetch_add(1, SeqCst);
        }
    }

    let jobs = scheduler(0);
    let (run, cancelled) = (Empty, Empty);
    let run = move || drop(run);
    assert_eq!(size_of_val(&run), 0);
    jobs.cancel(jobs.job("cancelled").spawn(move || drop(cancelled)));
    jobs.complete(jobs.job("run").spawn(run)).unwrap();
    drop(jobs.job("value").spawn_task(|| Empty).complete());
    assert_eq!(DROPS.load(SeqCst), 3);
}

#[test]
fn loops_work_at_the_ends_of_usize() {
    with_workers([0, 2], |workers| {
        let jobs = scheduler(workers);
        let mut nothings = [(); usize::MAX];
        let halves = chunks(&mut nothings[..], usize::MAX / 2);
        let lengths = jobs.job("huge slice").reduce(
            indexed(halves),
            Vec::new,
            |_, (at, chunk)| vec![(at, chunk.len())],
            |a, b| [a, b].concat(),
        );
        assert_eq!(lengths, [(0, usize::MAX / 2), (1, usize::MAX / 2), (2, 1)]);

        let last = usize::MAX - 100..usize::MAX;
        let count = AtomicUsize::new(0);
        jobs.job("last indices")
            .batch(usize::MAX)
            .for_each(chunks(last, usize::MAX), |part| {
                count.fetch_add(part.len(), SeqCst);
            });
        assert_eq!(count.into_inner(), 100);
    });
}
