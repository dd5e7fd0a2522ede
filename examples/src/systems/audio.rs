//! The flock's sound.

use glam::Vec3;

use super::TIME_STEP;

/// The samples in one frame of sound, at 48 kHz.
pub const AUDIO_SAMPLES: usize = 800;

const VOICES: usize = 32;

/// Mixes the calls of a few birds, each softer with its distance from the listener.
pub fn mix_audio(positions: &[Vec3], listener: Vec3, time: f32, first: usize, out: &mut [f32]) {
    out.fill(0.0);
    for (voice, position) in positions.iter().take(VOICES).enumerate() {
        let gain = 1.0 / (1.0 + position.distance(listener));
        let pitch = 900.0 + 55.0 * voice as f32;
        for (index, sample) in (first..).zip(&mut *out) {
            let moment = time.fract() + index as f32 * (TIME_STEP / AUDIO_SAMPLES as f32);
            *sample += gain * ((moment * pitch).fract() * std::f32::consts::TAU).sin();
        }
    }
}
