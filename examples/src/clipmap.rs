//! A distance field of the clouds, in nested boxes that follow the camera.
//!
//! It is composited slice by slice in the background, while frames use the previous one.

use std::sync::{Arc, OnceLock};

use framewise::{Deferred, JobError, Priority, Spawner};
use glam::Vec3;

/// The height of the cloud layer.
pub const CLOUD_HEIGHT: f32 = 150.0;

const LEVELS: usize = 5;
const SIDE: usize = 48;
const FINEST_VOXEL: f32 = 2.0;
const PUFFS: usize = 20;
const PUFF_SPACING: f32 = 40.0;
/// The distance reported where nothing is known.
const FAR: f32 = 64.0;
/// How far the camera may go before the clipmap is recentred.
const SLACK: f32 = 24.0;

/// One finished distance field.
#[derive(Default)]
pub struct Clipmap {
    centre: Vec3,
    /// Each level's horizontal slices, finest level first. Batches fill them side by side.
    slices: Vec<OnceLock<Vec<f32>>>,
}

impl Clipmap {
    /// The distance to the nearest cloud, from the finest level that holds the point.
    pub fn distance(&self, point: Vec3) -> f32 {
        let sample = |level: usize| {
            let voxel = (point - self.centre) / voxel_size(level) + SIDE as f32 / 2.0 + 0.5;
            if voxel.min_element() < 0.0 || voxel.max_element() >= SIDE as f32 {
                return None;
            }
            let slice = self.slices.get(level * SIDE + voxel.y as usize)?.get()?;
            Some(slice[voxel.z as usize * SIDE + voxel.x as usize])
        };
        (0..LEVELS).find_map(sample).unwrap_or(FAR)
    }

    fn composite(&self, slice: usize, puffs: &[Puff]) {
        let size = voxel_size(slice / SIDE);
        let offset = |voxel: usize| (voxel as f32 - SIDE as f32 / 2.0) * size;
        let across: [f32; SIDE] = std::array::from_fn(offset);
        let mut distances = vec![FAR; SIDE * SIDE];
        for (z, row) in distances.chunks_mut(SIDE).enumerate() {
            let middle = self.centre + Vec3::new(0.0, offset(slice % SIDE), offset(z));
            for puff in puffs {
                let away = middle - puff.centre;
                let off_axis = away.y * away.y + away.z * away.z;
                for (distance, x) in row.iter_mut().zip(&across) {
                    let to_puff = ((away.x + x).powi(2) + off_axis).sqrt() - puff.radius;
                    *distance = smooth_min(*distance, to_puff);
                }
            }
        }
        self.slices[slice].get_or_init(|| distances);
    }
}

fn voxel_size(level: usize) -> f32 {
    FINEST_VOXEL * (1 << level) as f32
}

fn smooth_min(a: f32, b: f32) -> f32 {
    const BLEND: f32 = 16.0;
    let overlap = (BLEND - (a - b).abs()).max(0.0);
    a.min(b) - overlap * overlap * (0.25 / BLEND)
}

struct Puff {
    centre: Vec3,
    radius: f32,
}

fn puffs_around(centre: Vec3, seed: u64) -> [Puff; PUFFS] {
    let first = (centre.z / PUFF_SPACING) as i64 - 4;
    std::array::from_fn(|index| {
        let number = first + index as i64;
        let mut random = fastrand::Rng::with_seed(seed.wrapping_add_signed(number));
        let x = 480.0 * (random.f32() - 0.5);
        Puff {
            centre: Vec3::new(x, CLOUD_HEIGHT, number as f32 * PUFF_SPACING),
            radius: 16.0 + 24.0 * random.f32(),
        }
    })
}

/// Keeps a clipmap near the camera.
pub struct Clouds {
    pub current: Arc<Clipmap>,
    next: Deferred<Arc<Clipmap>>,
    seed: u64,
}

impl Clouds {
    pub fn new(seed: u64) -> Self {
        Self {
            current: Arc::default(),
            next: Deferred::new(),
            seed,
        }
    }

    /// Takes the next clipmap if it is ready, and starts another if the camera has moved on.
    pub fn update(&mut self, jobs: &Spawner, camera: Vec3) -> Result<(), JobError> {
        if let Some(finished) = self.next.poll() {
            self.current = finished?;
        }
        let centre = camera.with_y(CLOUD_HEIGHT);
        if self.next.is_pending() || self.current.centre.distance(centre) < SLACK {
            return Ok(());
        }
        let slices = vec![OnceLock::new(); LEVELS * SIDE];
        let clipmap = Arc::new(Clipmap { centre, slices });
        let (target, puffs) = (clipmap.clone(), puffs_around(centre, self.seed));
        // With no `batch`, the guard cuts this by time, so no worker is long away from the frame.
        let composited = jobs
            .job("clipmap slices")
            .priority(Priority::Background)
            .spawn_parallel(LEVELS * SIDE, move |slice| target.composite(slice, &puffs));
        let publish = jobs
            .job("clipmap")
            .priority(Priority::Background)
            .after(composited);
        self.next.start(publish.spawn_task(move || clipmap));
        Ok(())
    }
}
