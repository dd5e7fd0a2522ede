//! Work written for rayon. It is compiled twice, since one program cannot hold both cores.

use std::hint::black_box;
use std::time::{Duration, Instant};

use rayon::prelude::*;

/// How long one round of a workload lasts, at least.
const ROUND: Duration = Duration::from_millis(15);

/// Its name, the most that it should take as a multiple of rayon's time, and its setup.
pub type Workload = (&'static str, f64, fn() -> Box<dyn FnMut()>);

pub const ALL: [Workload; 10] = [
    ("sum of a million", 1.1, || {
        let values = numbers(1_000_000);
        Box::new(move || _ = black_box(values.par_iter().map(|&n| n >> 20).sum::<u64>()))
    }),
    ("collect a million", 1.1, || {
        let (values, mut into) = (numbers(1_000_000), Vec::new());
        Box::new(move || {
            values
                .par_iter()
                .map(|&n| n / 7)
                .collect_into_vec(&mut into)
        })
    }),
    ("filter and collect", 1.1, || {
        let values = numbers(200_000);
        Box::new(move || {
            _ = black_box(
                values
                    .par_iter()
                    .filter(|&n| n % 16 == 0)
                    .collect::<Vec<_>>(),
            )
        })
    }),
    ("stable sort", 1.1, || {
        let values = numbers(100_000);
        Box::new(move || black_box(values.clone()).par_sort())
    }),
    ("unstable sort", 1.1, || {
        let values = numbers(100_000);
        Box::new(move || black_box(values.clone()).par_sort_unstable())
    }),
    ("n-body", 1.1, || {
        let bodies: Vec<f32> = numbers(1000).iter().map(|&n| (n >> 50) as f32).collect();
        let pull = |on: f32, by: &f32| (by - on) / ((by - on).powi(2) + 1.0).powf(1.5);
        Box::new(move || {
            let force = |&on: &f32| bodies.iter().map(|by| pull(on, by)).sum::<f32>();
            black_box(bodies.par_iter().map(force).collect::<Vec<_>>());
        })
    }),
    ("two heavy elements in 64", 1.1, || {
        let cost = |n| if n % 32 == 5 { 500_000 } else { 500 };
        Box::new(move || (0..64).into_par_iter().for_each(|n| churn(cost(n))))
    }),
    ("loop of 1,000 floats", 0.5, || {
        let mut values = vec![1.0f32; 1000];
        Box::new(move || {
            black_box(&mut values)
                .par_iter_mut()
                .for_each(|value| *value += 1.0)
        })
    }),
    ("install", 1.5, || {
        let pool = rayon::ThreadPoolBuilder::new().build().unwrap();
        Box::new(move || _ = black_box(pool.install(|| 1)))
    }),
    ("build a pool", 5.0, || {
        Box::new(|| {
            rayon::ThreadPoolBuilder::new()
                .build()
                .unwrap()
                .install(|| ())
        })
    }),
];

fn numbers(count: u64) -> Vec<u64> {
    let mix = |n: u64| (n ^ n >> 31).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    (0..count).map(|n| mix(mix(mix(n)))).collect()
}

fn churn(steps: u32) {
    (0..steps).fold(1u32, |state, step| black_box(state.wrapping_mul(31) ^ step));
}

/// The nanoseconds that one call takes, over one round.
pub fn round(work: &mut dyn FnMut()) -> f64 {
    work();
    let (start, mut calls) = (Instant::now(), 0);
    while start.elapsed() < ROUND {
        // In growing bunches, so that reading the clock is no part of a short call.
        let bunch = calls / 8 + 1;
        (0..bunch).for_each(|_| work());
        calls += bunch;
    }
    start.elapsed().as_nanos() as f64 / f64::from(calls)
}
