//! The pace that a loop keeps when nothing holds it up.

use super::ENOUGH_TO_TELL;
use super::slot::Slot;
use crate::format::Nanos;

/// A slower pace is the loop's own once it has held for this many frames.
pub(super) const HELD_FOR: usize = 60;

/// A pace is read from the median of this many frames.
const SMOOTHED_OVER: usize = 9;

/// For each frame, the time from one frame to the next. Under jitter it errs on the short side.
pub(super) fn rhythms(slots: &[Slot]) -> Vec<Nanos> {
    let telling = telling_frames(slots);
    let lengths: Vec<_> = telling.iter().map(|&at| slots[at].length).collect();
    let held = slowest_held(&smoothed(&lengths));

    let mut passed = 0;
    let of_last_telling = |(at, slot): (usize, &Slot)| {
        passed += usize::from(telling.get(passed) == Some(&at));
        *held.get(passed.saturating_sub(1)).unwrap_or(&slot.budget)
    };
    let mut rhythms: Vec<_> = slots.iter().enumerate().map(of_last_telling).collect();
    refuse_slowdowns(slots, &mut rhythms);
    rhythms
}

/// The frames that show the pace. One that is over its budget does not, nor, in a loop that mostly
/// idles, one that hurries to catch up.
fn telling_frames(slots: &[Slot]) -> Vec<usize> {
    let mut telling: Vec<_> = (0..slots.len()).filter(|&at| slots[at].whole).collect();
    let fits = |&at: &usize| slots[at].work <= slots[at].budget;
    if telling.iter().any(fits) {
        telling.retain(fits);
    }
    let idles = |&at: &usize| slots[at].idles();
    if 2 * telling.iter().copied().filter(idles).count() > telling.len() {
        telling.retain(idles);
    }
    telling
}

/// A running median, which drops single odd frames and keeps a change of pace where it is.
fn smoothed(lengths: &[Nanos]) -> Vec<Nanos> {
    let width = SMOOTHED_OVER.min(lengths.len());
    let median_near = |at: usize| {
        let from = at.saturating_sub(width / 2).min(lengths.len() - width);
        let window = &mut [0; SMOOTHED_OVER][..width];
        window.copy_from_slice(&lengths[from..from + width]);
        *window.select_nth_unstable((width - 1) / 2).1
    };
    (0..lengths.len()).map(median_near).collect()
}

/// For each frame, the slowest pace that some [`HELD_FOR`] frames with it among them all kept to.
fn slowest_held(paces: &[Nanos]) -> Vec<Nanos> {
    let width = HELD_FOR.min(paces.len()).max(1);
    let fastest = |window: &[Nanos]| window.iter().copied().fold(Nanos::MAX, Nanos::min);
    let windows: Vec<_> = paces.windows(width).map(fastest).collect();
    let slowest_around = |at: usize| {
        let holding = &windows[at.saturating_sub(width - 1)..windows.len().min(at + 1)];
        holding.iter().copied().fold(0, Nanos::max)
    };
    (0..paces.len()).map(slowest_around).collect()
}

/// A loop that has held its budget, and then spends longer in its present or its own code, has
/// slowed down, however long that goes on. A new budget or phase starts afresh.
fn refuse_slowdowns(slots: &[Slot], rhythms: &mut [Nanos]) {
    let (mut kept, mut kept_for, mut setting) = (0, 0, None);
    for (slot, rhythm) in slots.iter().zip(rhythms) {
        if setting.replace((slot.budget, slot.phase)) != Some((slot.budget, slot.phase)) {
            kept_for = 0;
        }
        if slot.allowed(*rhythm) == slot.budget {
            if slot.idles() && *rhythm >= slot.budget / 8 {
                (kept, kept_for) = (*rhythm, kept_for + 1);
            }
        } else if kept_for >= ENOUGH_TO_TELL && slot.marked >= (slot.length - slot.work) / 2 {
            *rhythm = kept;
        }
    }
}
