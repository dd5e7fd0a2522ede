//! rapier and rayon's iterators, on the game's own scheduler.

use std::process::Command;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use framewise::{Priority, Scheduler};
use framewise_trace::analysis::Trace;
use rapier3d::prelude::*;

fn play(arguments: &str) -> Trace {
    let folder = tempfile::tempdir().unwrap();
    let mut game = Command::new(env!("CARGO_BIN_EXE_framewise-game"));
    game.args("--frames 40 --hz 10 --workers 1 --record run.fwtrace".split(' '));
    let output = (game.args(arguments.split_whitespace()).current_dir(&folder)).output();
    assert!(output.as_ref().unwrap().status.success(), "{output:?}");
    Trace::open(folder.path().join("run.fwtrace")).unwrap()
}

#[test]
fn a_healthy_run_has_rapiers_work_in_its_trace_and_no_warning() {
    let trace = play("");
    assert!(
        trace
            .items()
            .any(|item| item.name().starts_with("rapier3d::"))
    );
    assert_eq!(trace.summary().warnings, []);
}

#[test]
fn a_slow_iterator_is_named_by_the_users_function_in_either_half() {
    for fault in ["rayon-first", "rayon-last"] {
        let trace = play(&format!("--fault {fault}@25=450"));
        let explanation = trace.explain(trace.frame_numbered(25).unwrap());
        let blamed = explanation.causes[0].job.as_deref();
        let function = "framewise_game::mishaps::foliage::sway";
        assert_eq!(blamed, Some(function), "{fault}: {explanation}");
    }
}

/// Drops a pile that is large enough for rapier to split its work, and sums where it fell.
fn tumble() -> u64 {
    let mut world = PhysicsWorld::new();
    world.insert(
        RigidBodyBuilder::fixed(),
        ColliderBuilder::cuboid(50.0, 0.1, 50.0),
    );
    let drop_crate = |n: u32| {
        let place = Vector::new((n % 8) as f32, 0.7 + (n / 64) as f32, (n / 8 % 8) as f32);
        let body = RigidBodyBuilder::dynamic().translation(place * 0.99);
        world.insert(body, ColliderBuilder::cuboid(0.5, 0.5, 0.5)).0
    };
    let crates: Vec<_> = (0..256).map(drop_crate).collect();
    for _ in 0..12 {
        world.step();
    }
    let places = crates.iter().map(|&body| world.bodies[body].translation());
    let bits = places.flat_map(|place| place.to_array().map(f32::to_bits));
    bits.fold(0, |sum, bits| {
        sum.wrapping_mul(31).wrapping_add(bits.into())
    })
}

fn checksums(workers: usize) -> Vec<u64> {
    let jobs = Scheduler::builder().workers(workers).frame_guard(true);
    let jobs = jobs.build().unwrap();
    rayon_core::use_framewise(&jobs);
    let _frame = jobs.begin_frame();
    let mut sums = vec![tumble()];

    for priority in [Priority::Normal, Priority::Background] {
        // Waiting on a channel leaves the job to a worker.
        let (done, sum) = mpsc::channel();
        let physics = jobs.job("physics").priority(priority);
        physics.spawn(move || done.send(tumble()).unwrap());
        sums.push(sum.recv().unwrap());
    }

    let (stop, (started, starts)) = (Arc::new(AtomicBool::new(false)), mpsc::channel());
    for _ in 0..workers {
        let (stop, started) = (Arc::clone(&stop), started.clone());
        jobs.job("load")
            .priority(Priority::Background)
            .spawn(move || {
                _ = started.send(());
                while !stop.load(SeqCst) {
                    std::thread::sleep(Duration::from_millis(1));
                }
            });
    }
    starts.recv().unwrap();
    sums.push(tumble());
    stop.store(true, SeqCst);
    sums
}

#[test]
fn rapier_has_one_checksum_wherever_it_is_stepped_from() {
    let (done, sums) = mpsc::channel();
    std::thread::spawn(move || done.send((1..=3).flat_map(checksums).collect::<Vec<_>>()));
    let sums = sums
        .recv_timeout(Duration::from_secs(600))
        .expect("no hang");
    assert_eq!(sums, [sums[0]; 12]);
}
