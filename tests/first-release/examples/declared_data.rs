//! A frame graph over `&mut` data, with no lock and no hand-written edge.

use framewise::Scheduler;

fn main() -> anyhow::Result<()> {
    let jobs = Scheduler::builder().build()?;
    let mut positions = vec![10.0_f32; 1000];
    let mut velocities = vec![0.0_f32; 1000];

    jobs.scope(|s| {
        let (positions, velocities) = (s.share(&mut positions), s.share(&mut velocities));
        s.job("spring")
            .with((velocities.write(), positions.read()))
            .spawn(|(velocities, positions)| {
                velocities
                    .iter_mut()
                    .zip(positions)
                    .for_each(|(v, p)| *v -= 0.1 * p);
            });
        // It reads what "spring" writes, so it starts after it.
        s.job("integrate")
            .with((positions.write(), velocities.read()))
            .spawn(|(positions, velocities)| {
                positions
                    .iter_mut()
                    .zip(velocities)
                    .for_each(|(p, v)| *p += v);
            });
        // `run` takes its turn on this thread, for code that is not `Send`.
        let first = s
            .job("script")
            .with(positions.read())
            .run(|positions| positions[0]);
        println!("the first body is at {first}");
    });
    Ok(())
}
