//! The flight recorder, which saves the frames around a late one by itself.

use std::thread;
use std::time::Duration;

use framewise::{FlightRecorder, Scheduler};

fn main() -> anyhow::Result<()> {
    let jobs = Scheduler::builder()
        .flight_recorder(FlightRecorder::new("hitches"))
        .build()?;

    for number in 0..120 {
        let frame = jobs.begin_frame();
        let script = jobs.job("script").spawn(move || {
            if number == 30 {
                // The mistake: a job sleeps in the kernel, as a synchronous read would.
                thread::sleep(Duration::from_millis(40));
            }
        });
        jobs.complete(script)?;
        drop(frame);
        thread::sleep(Duration::from_millis(5));
    }

    println!("now run `framewise explain` on the file in hitches/");
    Ok(())
}
