//! The spatial grid.

use glam::Vec3;

use super::{BOX_MIN, BOX_SIZE};

const SIDE: usize = 32;

/// The entries that a bird looks at in each of three rows. A fixed number keeps a frame's cost
/// level however the flock bunches.
const ROW_CANDIDATES: usize = 16;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Entry {
    pub position: Vec3,
    pub velocity: Vec3,
}

/// The birds sorted by the cell that they are over, so that neighbours lie together.
#[derive(Clone, Debug, Default)]
pub struct Grid {
    cell_starts: Vec<u32>,
    entries: Vec<Entry>,
}

impl Grid {
    /// Sorts the birds into their cells, by counting.
    pub fn rebuild(&mut self, positions: &[Vec3], velocities: &[Vec3]) {
        self.cell_starts.clear();
        self.cell_starts.resize(SIDE * SIDE, 0);
        self.entries.resize(positions.len(), Entry::default());
        for &position in positions {
            let (row, column) = cell(position);
            self.cell_starts[row * SIDE + column] += 1;
        }
        let mut end = 0;
        for count in &mut self.cell_starts {
            end += *count;
            *count = end;
        }
        // Each cell fills from its end, which leaves its cursor at its start.
        for (&position, &velocity) in positions.iter().zip(velocities) {
            let (row, column) = cell(position);
            let cursor = &mut self.cell_starts[row * SIDE + column];
            *cursor -= 1;
            self.entries[*cursor as usize] = Entry { position, velocity };
        }
    }

    /// The entries around a position, in its own row of cells and the rows on either side.
    pub(super) fn around(&self, position: Vec3) -> [&[Entry]; 3] {
        let (row, column) = cell(position);
        let width = ROW_CANDIDATES.min(self.entries.len());
        [SIDE - 1, 0, 1].map(|step| {
            let start = self.cell_starts[(row + step) % SIDE * SIDE + column] as usize;
            let from = start
                .saturating_sub(width / 3)
                .min(self.entries.len() - width);
            &self.entries[from..from + width]
        })
    }
}

fn cell(position: Vec3) -> (usize, usize) {
    let scaled = (position - BOX_MIN) / BOX_SIZE * SIDE as f32;
    (
        (scaled.z as usize).min(SIDE - 1),
        (scaled.x as usize).min(SIDE - 1),
    )
}
