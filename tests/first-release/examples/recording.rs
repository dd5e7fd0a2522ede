//! Frames, timers, counters and log lines, saved as a trace.

use framewise::{Level, Scheduler, Unit};

fn main() -> anyhow::Result<()> {
    let jobs = Scheduler::builder().build()?;
    let recorder = jobs.recorder();
    recorder.set_key("map", "harbour");
    let particle_count = recorder.counter("particles", Unit::Count);

    let mut particles = Vec::new();
    for _ in 0..60 {
        let frame = jobs.begin_frame();
        if frame.number() == 0 {
            frame.set_phase("loading");
            recorder.log(Level::Info, "entering the harbour");
        }
        {
            let _timer = recorder.timer("emit");
            particles.extend([0.0_f32; 500]);
        }
        jobs.job("age").for_each(&mut particles, |age| *age += 1.0);
        particle_count.set(particles.len() as f64);
    }

    recorder.save("harbour.fwtrace")?;
    println!("saved; now try: framewise summary harbour.fwtrace");
    Ok(())
}
