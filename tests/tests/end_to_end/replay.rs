//! What the recorder writes is enough to replay. Only order is checked, since times vary.

use framewise::{Priority, Scheduler, Spawner};
use framewise_demo::Engine;
use framewise_trace::analysis::Trace;
use framewise_trace::analysis::replay::{Prediction, Replay, Scenario};

fn trace_of(jobs: &Spawner) -> Trace {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("run.fwtrace");
    jobs.recorder().save(&path).unwrap();
    Trace::open(path).unwrap()
}

fn assert_in_order(prediction: &Prediction, first: &str, then: &str) {
    let times =
        |name| (prediction.work.iter().filter(move |work| work.name == name)).map(|w| &w.time);
    let end = times(first).map(|time| time.end).max().expect(first);
    let start = times(then).map(|time| time.start).min().expect(then);
    assert!(end <= start, "\"{then}\" began before \"{first}\" ended");
}

fn work() {
    std::thread::sleep(std::time::Duration::from_micros(200));
}

fn tree(depth: u32) {
    match depth.checked_sub(1) {
        Some(depth) => _ = framewise::join(|| tree(depth), || tree(depth)),
        None => work(),
    }
}

/// Each of these must end before the next begins, and each link is of another kind.
const CHAIN: [&str; 11] = [
    "done long ago",
    "after six",
    "writer",
    "reader",
    "elements",
    "tree",
    "setter",
    "mail",
    "future",
    "first node",
    "last node",
];

fn frame(jobs: &Spawner) {
    let _frame = jobs.begin_frame();
    let early = jobs.job(CHAIN[0]).spawn(work);
    jobs.complete(early).unwrap();
    let others = [(); 5].map(|()| jobs.job("other").spawn(work));
    let sixth = jobs
        .job(CHAIN[1])
        .after(early)
        .after_all(others)
        .spawn(work);
    let mut value = 0;
    jobs.scope(|s| {
        let value = s.share(&mut value);
        s.job(CHAIN[2])
            .after(sixth)
            .with(value.write())
            .spawn(|_| work());
        s.job(CHAIN[3]).with(value.read()).spawn(|_| work());
    });
    jobs.job(CHAIN[4]).for_each(0..16, |_| work());
    let (main, signal) = (jobs.mailbox("main"), jobs.signal("signal"));
    let (set, tree) = (signal.handle(), jobs.job(CHAIN[5]).spawn(|| tree(4)));
    let setter = jobs
        .job(CHAIN[6])
        .after(tree)
        .priority(Priority::Background);
    let setter = setter.spawn(move || (work(), signal.set()).1);
    let mail = jobs
        .job(CHAIN[7])
        .after(set)
        .after(setter)
        .on(&main.address())
        .spawn(work);
    jobs.block_on(
        jobs.job(CHAIN[8])
            .after(mail)
            .spawn_future(async { work() }),
    )
    .unwrap();

    let mut graph = jobs.graph();
    let first = graph.node(CHAIN[9]).add(work);
    let off = graph.node("off").after(first).add(work);
    graph.node(CHAIN[10]).after(off).add_parallel(4, |_| work());
    graph.build().unwrap().prepare().skip(off).run().unwrap();
}

#[test]
fn every_kind_of_order_holds_whichever_job_is_made_slow() {
    for recorded_with in [0, 1, 3] {
        let jobs = Scheduler::builder().workers(recorded_with).build().unwrap();
        frame(&jobs);
        let trace = trace_of(&jobs);
        let replay = Replay::new(&trace).unwrap();
        for (workers, slow) in [0, 1, 8]
            .into_iter()
            .flat_map(|w| CHAIN.map(|job| (w, job)))
        {
            let scenario = Scenario::default().workers(workers).scale(slow, 1000.0);
            let prediction = replay.run_with_timeline(&scenario);
            assert_eq!(
                prediction.broken_waits, 0,
                "{recorded_with} to {scenario:?}"
            );
            for [first, then] in CHAIN.array_windows() {
                assert_in_order(&prediction, first, then);
            }
            let last = prediction.work.iter().map(|work| work.time.end).max();
            assert!(Some(prediction.frames[0].time.end) >= last);
            let mut mail = prediction.work.iter().filter(|work| work.name == "mail");
            assert!(mail.all(|work| !prediction.seats[work.seat].starts_with("worker")));
        }
    }
}

#[test]
fn the_demo_replays_to_its_end_on_any_number_of_workers() {
    for (recorded_with, render_thread) in [(0, false), (1, true), (3, false)] {
        let mut config = crate::small_engine(recorded_with);
        config.render_thread = render_thread;
        let mut engine = Engine::start(config).unwrap();
        (0..crate::FRAMES).for_each(|_| engine.step().unwrap());
        engine.finish().unwrap();
        let trace = trace_of(engine.jobs());
        let replay = Replay::new(&trace).unwrap();
        for workers in [0, 1, 2, 63] {
            let prediction = replay.run(&Scenario::default().workers(workers));
            let counts = (prediction.frames.len() as u64, prediction.broken_waits);
            assert_eq!(counts, (crate::FRAMES, 0), "{recorded_with} to {workers}");
        }
    }
}
