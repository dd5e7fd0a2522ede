//! A simulated double-buffered display with vsync.

use std::thread;
use std::time::{Duration, Instant};

use crate::faults::{self, Fault};

pub struct Display {
    switched_on: Instant,
    period: Duration,
    last_flip: u32,
    missed: u32,
    late_frames: Vec<u64>,
    ready_after: Vec<Duration>,
}

impl Display {
    pub fn open(period: Duration) -> Self {
        Self {
            switched_on: Instant::now(),
            period,
            last_flip: 0,
            missed: 0,
            late_frames: Vec::new(),
            ready_after: Vec::new(),
        }
    }

    /// Blocks until the next vertical blank, which shows the frame.
    pub fn present(&mut self, frame: u64) {
        if let Some(delay) = faults::strike(Fault::SlowPresent) {
            thread::sleep(delay); // guilty: slow-present
        }
        let last_flip = self.switched_on + self.period * self.last_flip;
        self.ready_after.push(last_flip.elapsed());
        let blank = self.switched_on + self.period * (self.blanks_so_far() + 1);
        thread::sleep(blank.saturating_duration_since(Instant::now()));

        // As with a swap chain's statistics, the counter is read once the call is back.
        let flip = self.blanks_so_far();
        let repeats = flip - self.last_flip - 1;
        self.last_flip = flip;
        if repeats > 0 {
            self.missed += repeats;
            self.late_frames.push(frame);
        }
    }

    /// How many blanks showed the old picture again.
    pub fn missed(&self) -> u32 {
        self.missed
    }

    /// The frames that came after such a blank.
    pub fn late_frames(&self) -> &[u64] {
        &self.late_frames
    }

    /// For each frame, the time from the flip before it until it was ready to be shown.
    pub fn ready_after(&self) -> &[Duration] {
        &self.ready_after
    }

    fn blanks_so_far(&self) -> u32 {
        (self.switched_on.elapsed().as_nanos() / self.period.as_nanos()) as u32
    }
}
