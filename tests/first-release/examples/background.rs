//! Long work behind the frames: the guard keeps it off the frame thread, `checkpoint` lets frame
//! jobs through, and `Deferred` hands over the result with no wait.

use std::thread;
use std::time::Duration;

use framewise::{Deferred, Priority, Scheduler};

fn count_primes(limit: u32) -> usize {
    let is_prime = |&n: &u32| {
        framewise::checkpoint();
        (2..=n.isqrt()).all(|divisor| n % divisor != 0)
    };
    (2..limit).filter(is_prime).count()
}

fn main() -> anyhow::Result<()> {
    let jobs = Scheduler::builder().frame_guard(true).build()?;
    let mut primes = Deferred::new();
    primes.start(
        jobs.job("primes")
            .priority(Priority::Background)
            .spawn_task(|| count_primes(300_000)),
    );

    let mut angles = vec![0.0_f32; 10_000];
    loop {
        let frame = jobs.begin_frame();
        jobs.job("spin")
            .for_each(&mut angles, |angle| *angle += 0.1);
        if let Some(count) = primes.poll() {
            println!("{} primes, ready in frame {}", count?, frame.number());
            return Ok(());
        }
        drop(frame);
        thread::sleep(Duration::from_millis(16));
    }
}
