//! Frames that overlap: a render thread finishes each one while the next is simulated.

use std::sync::mpsc;
use std::thread;

use framewise::{Frame, Scheduler};

fn main() -> anyhow::Result<()> {
    // Two outside threads wait for jobs, so each gets a seat to help from.
    let jobs = Scheduler::builder().helper_seats(2).build()?;
    let (to_render, simulated) = mpsc::sync_channel::<(Frame, Vec<f32>)>(0);

    thread::scope(|threads| {
        threads.spawn(|| {
            for (frame, mut vertices) in simulated {
                // This thread's work now belongs to the frame, which ends when it is dropped.
                let _entered = frame.enter();
                jobs.job("project")
                    .for_each(&mut vertices, |vertex| *vertex *= 0.5);
                println!("frame {} is drawn at {}", frame.number(), vertices[0]);
            }
        });

        let mut positions = vec![0.0; 10_000];
        for _ in 0..5 {
            let frame = jobs.begin_frame();
            jobs.job("move")
                .for_each(&mut positions, |position| *position += 1.0);
            let _waiting = jobs.recorder().external_wait("render thread");
            to_render
                .send((frame, positions.clone()))
                .expect("the render thread is running");
        }
        drop(to_render);
    });
    Ok(())
}
