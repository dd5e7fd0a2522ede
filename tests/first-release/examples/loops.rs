//! Parallel loops, a reduction and `join`. All of them borrow, and return when the work is done.

use framewise::{Scheduler, chunks, indexed};

fn sum(numbers: &[f32]) -> f32 {
    if numbers.len() <= 1024 {
        return numbers.iter().sum();
    }
    let (left, right) = numbers.split_at(numbers.len() / 2);
    // Library code needs no scheduler handed to it. Outside any job, this runs serially.
    let (left, right) = framewise::join(|| sum(left), || sum(right));
    left + right
}

fn main() -> anyhow::Result<()> {
    let jobs = Scheduler::builder().build()?;
    let mut heights = vec![0.0_f32; 100_000];
    let mut speeds = vec![0.0_f32; 100_000];

    jobs.job("launch")
        .for_each(indexed(&mut speeds), |(index, speed)| {
            *speed = (index % 10) as f32
        });
    jobs.job("rise")
        .for_each((&mut heights, &speeds), |(height, speed)| *height += speed);
    jobs.job("sort rows")
        .for_each(chunks(&mut heights, 100), |row| row.sort_by(f32::total_cmp));

    let highest =
        jobs.job("highest")
            .reduce(&heights, || 0.0, |best, &height| height.max(best), f32::max);
    let (height, speed) = jobs.join(|| sum(&heights), || sum(&speeds));
    println!("highest {highest}, total height {height}, total speed {speed}");
    Ok(())
}
