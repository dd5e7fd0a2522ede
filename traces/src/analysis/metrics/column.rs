//! A metric's values, in as few bytes as hold them exactly.

/// Values by frame position, added in rising order. A trace can have many names and many frames,
/// but few of their pairs; or an hour of frames with a value in each.
#[derive(Clone, Debug, Default)]
pub(super) struct Column {
    /// For each run of neighbouring frames: its first position, and where its values start.
    runs: Vec<(u32, u32)>,
    values: Values,
}

#[derive(Clone, Debug)]
enum Values {
    Small(Vec<u8>),
    Whole(Vec<u32>),
    Any(Vec<f64>),
}

impl Default for Values {
    fn default() -> Self {
        Values::Small(Vec::new())
    }
}

impl Values {
    fn len(&self) -> usize {
        match self {
            Values::Small(values) => values.len(),
            Values::Whole(values) => values.len(),
            Values::Any(values) => values.len(),
        }
    }

    fn get(&self, index: usize) -> f64 {
        match self {
            Values::Small(values) => values[index].into(),
            Values::Whole(values) => values[index].into(),
            Values::Any(values) => values[index],
        }
    }

    fn push(&mut self, value: f64) {
        loop {
            *self = match self {
                Values::Small(all) if f64::from(value as u8) == value => {
                    return all.push(value as u8);
                }
                Values::Whole(all) if f64::from(value as u32) == value => {
                    return all.push(value as u32);
                }
                Values::Any(all) => return all.push(value),
                Values::Small(all) => Values::Whole(all.iter().map(|&v| v.into()).collect()),
                Values::Whole(all) => Values::Any(all.iter().map(|&v| v.into()).collect()),
            }
        }
    }
}

impl Column {
    pub fn push(&mut self, position: u32, value: f64) {
        let index = self.values.len() as u32;
        let continues = |&(first, start): &(u32, u32)| first + (index - start) == position;
        if !self.runs.last().is_some_and(continues) {
            self.runs.push((position, index));
        }
        self.values.push(value);
    }

    /// The last cell at or before `position`.
    pub fn last_by(&self, position: u32) -> Option<(u32, f64)> {
        let run = self.runs_begun_by(position).checked_sub(1)?;
        let ((first, start), length) = (self.runs[run], self.length_of(run));
        let offset = (position - first).min(length - 1);
        Some((first + offset, self.values.get((start + offset) as usize)))
    }

    /// The cells at and after `position`.
    pub fn starting_at(&self, position: u32) -> impl Iterator<Item = (u32, f64)> {
        let runs = self.runs_begun_by(position).saturating_sub(1)..self.runs.len();
        runs.flat_map(move |run| {
            let (first, start) = self.runs[run];
            let offsets = position.saturating_sub(first)..self.length_of(run);
            offsets.map(move |offset| (first + offset, self.values.get((start + offset) as usize)))
        })
    }

    fn runs_begun_by(&self, position: u32) -> usize {
        self.runs.partition_point(|run| run.0 <= position)
    }

    fn length_of(&self, run: usize) -> u32 {
        let next = self.runs.get(run + 1);
        next.map_or(self.values.len() as u32, |next| next.1) - self.runs[run].1
    }
}

impl FromIterator<(u32, f64)> for Column {
    fn from_iter<I: IntoIterator<Item = (u32, f64)>>(cells: I) -> Self {
        let mut column = Column::default();
        (cells.into_iter()).for_each(|(position, value)| column.push(position, value));
        column
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_come_back_exactly_as_the_column_widens() {
        let cells = [(2, 7.0), (3, 256.0), (9, 5e9), (10, -0.5), (11, 1.0)];
        for count in 1..=cells.len() {
            let column: Column = cells[..count].iter().copied().collect();
            assert_eq!(Vec::from_iter(column.starting_at(0)), cells[..count]);
        }
        let column: Column = cells.into_iter().collect();
        assert_eq!(Vec::from_iter(column.starting_at(5)), cells[2..]);
        assert_eq!(Vec::from_iter(column.starting_at(10)), cells[3..]);
        let found = [1, 2, 8, 10, 99].map(|position| column.last_by(position));
        assert_eq!(found[0], None);
        assert_eq!(found[1..], [0, 1, 3, 4].map(|cell| Some(cells[cell])));
    }
}
