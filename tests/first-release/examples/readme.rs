use framewise::{Deferred, Priority, Scheduler};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let jobs = Scheduler::builder().frame_guard(true).build()?;
    let (mut positions, mut velocities) = (vec![0.0f32; 10_000], vec![0.0f32; 10_000]);

    // Long work goes in the background, and is polled.
    let mut level = Deferred::new();
    let load = jobs
        .job("load level")
        .priority(Priority::Background)
        .may_block();
    level.start(load.spawn_task(|| framewise::blocking(|| std::fs::read("level.bin"))));

    for _ in 0..600 {
        let _frame = jobs.begin_frame();
        // Jobs say what they read and write. The edges follow from that.
        jobs.scope(|s| {
            let (pos, vel) = (s.share(&mut positions), s.share(&mut velocities));
            s.job("steer").with(vel.write()).spawn(|vel| vel.fill(1.0));
            s.job("integrate")
                .with((pos.write(), vel.read()))
                .spawn(|(pos, vel)| {
                    jobs.job("move").for_each((pos, vel), |(p, v)| *p += v);
                });
        });
        if let Some(bytes) = level.poll() {
            println!("loaded: {:?}", bytes?.map(|bytes| bytes.len()));
        }
    }
    jobs.recorder().save("run.fwtrace")?;
    Ok(())
}
