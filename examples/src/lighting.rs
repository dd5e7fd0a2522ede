//! The jobs that march rays through the clouds: sight lines, light probes and light bakes.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use framewise::{JobHandle, Priority, Spawner};
use glam::Vec3;

use crate::clipmap::{CLOUD_HEIGHT, Clipmap};

const RAYS: usize = 12;
const STEPS: usize = 24;

/// The sky as one frame knows it. Each job takes a clone.
#[derive(Clone)]
pub struct Sky {
    pub clipmap: Arc<Clipmap>,
    pub anchor: Vec3,
    /// The rays that have met a cloud since the engine last looked.
    pub hits: Arc<AtomicU32>,
}

impl Sky {
    /// Marches a fan of rays from the numbered point. Every fan is the same amount of work.
    pub fn cast_fan(&self, number: usize) {
        let mut random = fastrand::Rng::with_seed(number as u64);
        let mut jitter = || Vec3::new(random.f32(), random.f32(), random.f32()) - 0.5;
        let origin = self.anchor.with_y(CLOUD_HEIGHT - 30.0) + jitter() * 40.0;
        let meets_cloud = |_: &usize| {
            let direction = (jitter() + Vec3::Y * 0.2).normalize_or(Vec3::Y);
            let stride = |point: Vec3| self.clipmap.distance(point).clamp(0.0, 3.0);
            let end = (0..STEPS).fold(origin, |point, _| point + direction * stride(point));
            stride(end) < 0.5
        };
        let hits = (0..RAYS).filter(meets_cloud).count();
        // Relaxed: a statistic, which orders nothing.
        self.hits.fetch_add(hits as u32, Ordering::Relaxed);
    }

    /// Tests sight lines, one fan to an item. The frame waits for these.
    pub fn sight_lines(&self, jobs: &Spawner, fans: usize, after: Option<JobHandle>) -> JobHandle {
        let sky = self.clone();
        let job = jobs.job("sight lines").after_all(after).batch(1);
        job.spawn_parallel(fans, move |fan| sky.cast_fan(fan))
    }

    /// Refreshes one light probe. Nothing needs it before the next frame.
    pub fn probe(&self, jobs: &Spawner, number: usize) -> JobHandle {
        let sky = self.clone();
        let job = jobs
            .job("light probe")
            .priority(Priority::Low)
            .tag(number as u64);
        job.spawn(move || sky.cast_fan(number))
    }

    /// Bakes light in the background: one fan, and then more for as long as `refine` asks.
    pub fn bake(
        &self,
        jobs: &Spawner,
        mut refine: impl FnMut() -> bool + Send + 'static,
    ) -> JobHandle {
        let sky = self.clone();
        jobs.job("light bake")
            .priority(Priority::Background)
            .prefer_local(false)
            .spawn(move || {
                sky.cast_fan(0);
                (1..)
                    .take_while(|_| refine())
                    .for_each(|fan| sky.cast_fan(fan));
            })
    }

    /// A light probe that has no bake to read, so it asks for one and waits, holding its worker.
    pub fn probe_after_bake(&self, jobs: &Spawner, refine: impl FnMut() -> bool + Send + 'static) {
        let (sky, spawner) = (self.clone(), jobs.clone());
        jobs.job("light probe")
            .priority(Priority::Low)
            .may_block()
            .spawn(move || {
                if spawner.complete(sky.bake(&spawner, refine)).is_ok() {
                    sky.cast_fan(0);
                }
            });
    }
}
