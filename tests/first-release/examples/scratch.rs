//! Storage for each seat, so that jobs gather results with no lock and no allocation of their own.

use framewise::{Scheduler, chunks};

fn main() -> anyhow::Result<()> {
    let jobs = Scheduler::builder().build()?;
    let mut visible = jobs.per_seat(Vec::new);

    jobs.job("cull")
        .for_each(chunks(0..100_000, 1000), |entities| {
            visible
                .checkout()
                .extend(entities.filter(|entity| entity % 7 == 0));
        });

    let count: usize = visible.iter_mut().map(|list| list.len()).sum();
    println!("{count} entities are visible");
    Ok(())
}
