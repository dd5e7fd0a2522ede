//! Graphs that are built once and run many times: rules N.

use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread;

use framewise::{GraphError, JobError, Priority};
use framewise_trace::format::Event;

use crate::support::*;

/// Each node mixes what it reads into what it writes, so any wrong order shows in the result.
#[test]
fn n1_random_graphs_give_the_result_of_running_their_nodes_in_order() {
    const VALUES: usize = 6;
    const PRIORITIES: [Priority; 4] = [
        Priority::High,
        Priority::Normal,
        Priority::Low,
        Priority::Background,
    ];
    let mix = |into: &mut u64, read: u64, node: usize| {
        *into = (*into ^ read).wrapping_mul(0x9e37_79b9_7f4a_7c15) ^ node as u64;
    };
    with_workers([0, 1, 3, 8], |workers| {
        let (jobs, mut random) = (scheduler(workers), fastrand::Rng::with_seed(workers as u64));
        let main = jobs.mailbox("main");
        for _ in 0..30 {
            let mut graph = jobs.graph();
            let inputs: [_; VALUES] = std::array::from_fn(|_| graph.input::<u64>("value"));
            let add = |node: usize| {
                let written = random.usize(..VALUES);
                let read = (written + random.usize(1..VALUES)) % VALUES;
                let draft = graph.node("mix").priority(PRIORITIES[random.usize(..4)]);
                let draft = match random.u8(..8) {
                    0 => draft.may_block(),
                    1 => draft.on(&main.address()),
                    _ => draft,
                };
                let draft = draft.with((inputs[written].write(), inputs[read].read()));
                (
                    draft.add(move |(into, read)| mix(into, *read, node)),
                    written,
                    read,
                )
            };
            let nodes = Vec::from_iter((0..150).map(add));
            let (mut graph, mut values) = (graph.build().unwrap(), [1; VALUES]);
            let mut expected = values;
            for _ in 0..12 {
                let mut run = graph.prepare();
                for (node, &(handle, written, read)) in nodes.iter().enumerate() {
                    let read = expected[read];
                    match random.u8(..6) {
                        0 => _ = run.skip(handle),
                        _ => mix(&mut expected[written], read, node),
                    }
                }
                for (input, value) in inputs.into_iter().zip(&mut values) {
                    run.lend(input, value);
                }
                run.run().unwrap();
                assert_eq!(values, expected);
            }
        }
    });
}

#[test]
fn n2_every_ready_node_can_be_reached_while_others_are_long() {
    with_workers([1, 7], |workers| {
        let jobs = scheduler(workers);
        let mut graph = jobs.graph();
        let gate = graph.input::<Option<Gate>>("gate");
        for _ in 0..=workers {
            let meet = move |gate: &Option<Gate>| gate.iter().for_each(|g| g.meet(workers + 1));
            graph.node("meet").with(gate.read()).add(meet);
        }
        let mut graph = graph.build().unwrap();
        // The runs with no gate teach it that its nodes are too short to share.
        for round in 0..40 {
            let this_one = (round % 20 == 19).then(Gate::new);
            graph.prepare().lend_ref(gate, &this_one).run().unwrap();
            assert!(this_one.is_none_or(|gate| gate.arrivals() == workers + 1));
        }
    });
}

#[test]
fn n2_the_longest_chain_starts_first() {
    let (jobs, order) = (scheduler(0), Order::new());
    let mut graph = jobs.graph();
    graph.node("alone").add(order.job("alone"));
    let head = graph.node("head").add(order.job("head"));
    let middle = graph.node("middle").after(head).add(order.job("middle"));
    graph.node("tail").after(middle).add(|| ());
    graph.build().unwrap().run().unwrap();
    assert_eq!(order.get(), ["head", "middle", "alone"]);
}

#[test]
fn n3_a_panic_skips_what_follows_and_the_graph_runs_again() {
    with_workers([0, 2], |workers| {
        for is_parallel in [false, true] {
            let (jobs, order, runs) = (scheduler(workers), Order::new(), AtomicUsize::new(0));
            let mut graph = jobs.graph();
            let fail_once = || _ = (runs.fetch_add(1, SeqCst) == 0).then(|| quiet_panic("once"));
            let fails = match is_parallel {
                true => graph.node("fails").add_parallel(1, move |_| fail_once()),
                false => graph.node("fails").add(fail_once),
            };
            graph.node("after").after(fails).add(order.job("after"));
            graph.node("beside").add(order.job("beside"));
            let mut graph = graph.build().unwrap();
            assert!(catch_unwind(AssertUnwindSafe(|| graph.run())).is_err());
            assert_eq!(order.get(), ["beside"]);
            graph.run().unwrap();
            assert_eq!(order.get().len(), 3);
        }
    });
}

#[test]
fn a_cycle_is_refused_by_name() {
    let jobs = scheduler(0);
    let mut graph = jobs.graph();
    let [before, a, b, c] = ["before", "a", "b", "c"].map(|name| graph.node(name).add(|| ()));
    for (first, then) in [(before, a), (a, b), (b, c), (c, a)] {
        graph.edge(first, then);
    }
    let Err(GraphError::Cycle { nodes, .. }) = graph.build() else {
        panic!("it was built")
    };
    assert_eq!(nodes, ["a", "b", "c"]);
}

#[test]
fn data_that_is_declared_twice_or_not_lent_is_refused_before_anything_runs() {
    let (jobs, order) = (scheduler(0), Order::new());
    let mut graph = jobs.graph();
    let value = graph.input::<u32>("value");
    graph
        .node("both")
        .with((value.read(), value.write()))
        .add(|_| ());
    assert!(matches!(
        graph.build(),
        Err(GraphError::DeclaredTwice { .. })
    ));

    let mut graph = jobs.graph();
    graph.node("stranger").with(value.read()).add(|_| ());
    assert!(matches!(graph.build(), Err(GraphError::Foreign { .. })));

    let mut graph = jobs.graph();
    let value = graph.input::<u32>("value");
    graph.node("first").add(order.job("first"));
    graph
        .node("writer")
        .with(value.write())
        .add(|value| *value += 1);
    let mut graph = graph.build().unwrap();
    graph.prepare().lend(value, &mut 0).run().unwrap();
    assert!(catch_unwind(AssertUnwindSafe(|| graph.run())).is_err());
    let read_only = || graph.prepare().lend_ref(value, &0).run();
    assert!(catch_unwind(AssertUnwindSafe(read_only)).is_err());
    assert_eq!(order.get(), ["first"]);
}

#[test]
fn a_parallel_node_covers_its_count_between_its_neighbours() {
    with_workers([0, 3], |workers| {
        let (jobs, sum, seen) = (scheduler(workers), AtomicUsize::new(0), AtomicUsize::new(0));
        let mut graph = jobs.graph();
        let clear = graph.node("clear").add(|| sum.store(0, SeqCst));
        let add = graph.node("add").after(clear);
        let add = add.add_parallel(0, |index| _ = sum.fetch_add(index + 1, SeqCst));
        (graph.node("read").after(add)).add(|| seen.store(sum.load(SeqCst), SeqCst));
        let mut graph = graph.build().unwrap();
        for count in [1000, 0, 1] {
            graph.set_count(add, count);
            graph.run().unwrap();
            assert_eq!(seen.load(SeqCst), count * (count + 1) / 2);
        }
    });
}

#[test]
fn a_local_node_stays_on_its_thread_and_fails_with_its_mailbox() {
    with_workers([0, 2], |workers| {
        let (jobs, threads) = (scheduler(workers), Rc::new(RefCell::new(Vec::new())));
        let (main, mut graph) = (jobs.mailbox("main"), jobs.graph());
        let first = graph.node("first").may_block().add(|| ());
        let draw = graph.node("draw").after(first);
        draw.add_local(&main, || threads.borrow_mut().push(thread::current().id()));
        let mut graph = graph.build().unwrap();
        graph.run().unwrap();
        thread::scope(|s| {
            let elsewhere = s.spawn(|| graph.run());
            assert!(elsewhere.join().is_err());
        });
        drop(main);
        assert!(matches!(
            graph.run(),
            Err(JobError::Cancelled { job: "draw", .. })
        ));
        assert_eq!(*threads.borrow(), [thread::current().id()]);
    });
}

#[test]
fn a_graph_runs_inside_a_job_and_its_nodes_may_wait() {
    with_workers([0, 1, 3], |workers| {
        let (jobs, (count, add_one)) = (scheduler(workers), counter());
        let mut graph = jobs.graph();
        for _ in 0..20 {
            graph.node("waits").add(|| {
                let child = jobs.job("child").spawn(add_one.clone());
                framewise::blocking(|| ());
                jobs.complete(child).unwrap();
            });
        }
        let mut graph = graph.build().unwrap();
        jobs.scope(|s| _ = s.job("outer").spawn(|| graph.run().unwrap()));
        assert_eq!(count.load(SeqCst), 20);
    });
}

#[test]
fn nodes_are_in_the_trace_with_all_their_edges() {
    let jobs = scheduler(1);
    let mut graph = jobs.graph();
    let roots: [_; 6] = std::array::from_fn(|_| graph.node("root").add(|| ()));
    graph.node("last").after_all(roots).tag(7).add(|| ());
    graph.build().unwrap().run().unwrap();

    let [last] = items(&jobs, "last")[..] else {
        panic!("one item")
    };
    let edges = events(&jobs).into_iter().filter_map(|event| match event {
        Event::Scheduled(scheduled) if scheduled.job == last.job => Some(scheduled.after),
        _ => None,
    });
    let mut before = Vec::from_iter(edges.flatten().flatten());
    let mut roots = Vec::from_iter(items(&jobs, "root").iter().map(|item| item.job));
    before.sort();
    roots.sort();
    assert_eq!((last.tag, before.len()), (Some(7), 6));
    assert_eq!(before, roots);
}
