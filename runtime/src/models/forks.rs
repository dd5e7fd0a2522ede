//! Work that several threads may take: the batches of a parallel job, and the second half of a `join`.

use super::harness::{Gate, Plain, check, helpers, outside, pool, with};

/// Batches read it, and dropping it writes it.
struct Captured(Plain);

impl Drop for Captured {
    fn drop(&mut self) {
        self.0.add_one();
    }
}

#[test]
fn each_batch_runs_once_and_the_last_to_leave_drops_the_closure() {
    check(2, || {
        with(helpers(2), |jobs| {
            let (drops, runs) = (Plain::default(), [Plain::default(), Plain::default()]);
            let (captured, shared) = (Captured(drops.clone()), runs.clone());
            let job = jobs.job("batches").batch(1).spawn_parallel(2, move |at| {
                let whole = &captured;
                assert_eq!(whole.0.get(), 0, "dropped under a batch");
                shared[at].add_one();
            });
            let other = outside(jobs, move |jobs| jobs.complete(job).unwrap());
            jobs.complete_only(job).unwrap();
            assert_eq!((runs[0].get(), runs[1].get(), drops.get()), (1, 1, 1));
            other.join().unwrap();
        });
    });
}

#[test]
fn a_half_is_taken_back_or_stolen_but_not_both() {
    check(2, || {
        with(pool(1), |jobs| {
            let runs = Plain::default();
            let results = jobs.join(|| 1, || (runs.add_one(), 2).1);
            assert_eq!((results, runs.get()), ((1, 2), 1));
        });
    });
}

/// Calls `f` under as many halves as a job keeps on offer, so that its own are held back.
fn under_offers(jobs: &crate::Spawner, depth: i32, f: &dyn Fn()) {
    match depth {
        0 => f(),
        _ => _ = jobs.join(|| under_offers(jobs, depth - 1, f), || ()),
    }
}

#[test]
fn a_held_back_half_is_popped_or_offered_by_a_taker_but_not_both() {
    check(2, || {
        with(pool(1).capacity(4), |jobs| {
            let runs = Plain::default();
            under_offers(jobs, jobs.core.offered_halves, &|| {
                _ = jobs.join(|| (), runs.adder())
            });
            assert_eq!(runs.get(), 1);
        });
    });
}

#[test]
fn a_held_back_half_is_reached_while_its_owner_is_in_a_leaf() {
    check(2, || {
        with(pool(1).capacity(4), |jobs| {
            let gate = Gate::default();
            under_offers(jobs, jobs.core.offered_halves, &|| {
                _ = jobs.join(gate.waiter(), gate.opener())
            });
        });
    });
}
