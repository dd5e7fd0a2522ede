//! The state of the simulation.

use glam::Vec3;

use crate::Camera;
use crate::systems::{AUDIO_SAMPLES, BOX_MIN, BOX_SIZE, Draw, Grid, Pose, TIME_STEP};

/// Everything that the frame graph reads and writes, as one array for each component.
///
/// Nothing from the background tier is in here: when that arrives differs from run to run.
#[derive(Clone, Debug)]
pub struct World {
    /// The frames simulated so far.
    pub frame: u64,
    /// Where each bird is, relative to the camera's anchor.
    pub positions: Vec<Vec3>,
    /// Each bird's velocity.
    pub velocities: Vec<Vec3>,
    /// Each bird's acceleration.
    pub steering: Vec<Vec3>,
    /// Each bird's wings.
    pub poses: Vec<Pose>,
    /// Each bird's depth, if it is visible.
    pub depths: Vec<Option<f32>>,
    /// Who is near whom.
    pub grid: Grid,
    /// The visible birds, farthest first.
    pub draws: Vec<Draw>,
    /// This frame's sound.
    pub audio: Vec<f32>,
}

impl World {
    /// Scatters a flock.
    pub fn new(entities: usize, seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut scatter = |min: Vec3, size: Vec3| -> Vec<Vec3> {
            let point = |_| min + size * Vec3::new(random.f32(), random.f32(), random.f32());
            (0..entities).map(point).collect()
        };
        Self {
            frame: 0,
            positions: scatter(BOX_MIN, BOX_SIZE),
            velocities: scatter(Vec3::new(-20.0, -2.0, -16.0), Vec3::new(40.0, 4.0, 40.0)),
            steering: vec![Vec3::ZERO; entities],
            poses: vec![Pose::default(); entities],
            depths: vec![None; entities],
            grid: Grid::default(),
            draws: Vec::with_capacity(entities),
            audio: vec![0.0; AUDIO_SAMPLES],
        }
    }

    /// The simulated time, in seconds.
    pub fn time(&self) -> f32 {
        self.frame as f32 * TIME_STEP
    }

    /// This frame's camera.
    pub fn camera(&self) -> Camera {
        Camera::at(self.frame)
    }

    /// A checksum over the output of every system.
    pub fn checksum(&self) -> u32 {
        let motion = self.positions.iter().chain(&self.velocities).copied();
        let drawn = self
            .draws
            .iter()
            .flat_map(|draw| [draw.position, draw.pose.tip]);
        let numbers = motion.chain(drawn).flat_map(|vector| vector.to_array());
        let mut hasher = crc32fast::Hasher::new();
        for number in numbers.chain(self.audio.iter().copied()) {
            hasher.update(&number.to_le_bytes());
        }
        hasher.finalize()
    }
}
