//! A reusable graph's counts and ready set, against a second seat.

use super::harness::{Plain, check, pool, with};

#[test]
fn a_node_sees_the_work_of_both_that_it_follows() {
    check(1, || {
        with(pool(1), |jobs| {
            let (mut graph, left, right) = (jobs.graph(), Plain::default(), Plain::default());
            let (a, b) = (left.adder(), right.adder());
            let both = [graph.node("left").add(a), graph.node("right").add(b)];
            let (a, b) = (left.adder(), right.adder());
            graph.node("last").after_all(both).add(move || (a(), b()).1);
            graph.build().unwrap().run().unwrap();
            assert_eq!((left.get(), right.get()), (2, 2));
        });
    });
}

#[test]
fn a_second_run_finds_the_counts_as_the_first_did() {
    check(1, || {
        with(pool(1), |jobs| {
            let (mut graph, data) = (jobs.graph(), Plain::default());
            let first = graph.node("first").add(data.adder());
            graph.node("second").after(first).add(data.adder());
            let mut graph = graph.build().unwrap();
            (0..2).for_each(|_| graph.run().unwrap());
            assert_eq!(data.get(), 4);
        });
    });
}
