//! The window's event queue, with a scripted player at the keys.

use std::thread;

use rapier3d::math::Vector;

use crate::faults::{self, Fault};

#[derive(Clone, Copy, Default)]
pub struct Input {
    pub stick: Vector,
    pub kick: bool,
}

pub struct Window {
    player: fastrand::Rng,
    held: Input,
}

impl Window {
    pub fn open(seed: u64) -> Self {
        Self {
            player: fastrand::Rng::with_seed(seed),
            held: Input::default(),
        }
    }

    pub fn pump_events(&mut self) -> Input {
        if let Some(delay) = faults::strike(Fault::SlowEvents).or(faults::strike(Fault::Freeze)) {
            log::warn!("a controller was plugged in; listing devices");
            thread::sleep(delay); // guilty: slow-events
        }
        if self.player.u32(..40) == 0 {
            let (sin, cos) = (self.player.f32() * std::f32::consts::TAU).sin_cos();
            self.held.stick = Vector::new(cos, 0.0, sin);
        }
        self.held.kick = self.player.u32(..20) == 0;
        self.held
    }
}
