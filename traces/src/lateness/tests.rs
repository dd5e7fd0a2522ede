use super::*;

const PERIOD: f64 = 1000.0 / 60.0;
const NONE: [usize; 0] = [];

/// Where a loop waits, and what it tells the recorder of that.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Wait {
    Inside,
    InsideMarked,
    InsidePacing,
    After,
    AfterMarked,
}
use Wait::*;

const EVERY_WAIT: [Wait; 5] = [Inside, InsideMarked, InsidePacing, After, AfterMarked];

/// Plays a loop. Times are milliseconds.
#[derive(Default)]
struct Loop {
    now: f64,
    frames: Vec<Timing>,
}

fn nanos(millis: f64) -> Nanos {
    (millis * 1e6).round() as Nanos
}

impl Loop {
    fn frame(&mut self, work: f64, idle: f64, wait: Wait) -> &mut Timing {
        let inside = matches!(wait, Inside | InsideMarked | InsidePacing);
        let start = self.now;
        self.now += work + idle;
        let idle_if = |holds: bool| if holds { nanos(idle) } else { 0 };
        self.frames.push_mut(Timing {
            start: nanos(start),
            end: nanos(if inside { self.now } else { start + work }),
            budget: DEFAULT_BUDGET,
            waited: idle_if(matches!(wait, InsideMarked | InsidePacing)),
            paced: idle_if(wait == InsidePacing),
            marked_between: idle_if(wait == AfterMarked),
            ..Timing::default()
        })
    }

    /// The present takes `stuck` before it waits for a blank, and returns `woke` after that.
    fn vsynced(&mut self, period: f64, work: f64, stuck: f64, woke: f64, wait: Wait) {
        let blank = (((self.now + work + stuck) / period).floor() + 1.0) * period;
        self.frame(work, blank + woke - self.now - work, wait);
    }

    fn steady(&mut self, count: usize, work: f64, idle: f64, wait: Wait) -> &mut Self {
        (0..count).for_each(|_| _ = self.frame(work, idle, wait));
        self
    }

    fn timings(&self) -> Vec<Timing> {
        let next_start = |at: usize| self.frames.get(at + 1).map(|next| next.start);
        let link = |(at, frame): (usize, &Timing)| Timing {
            next_start: next_start(at),
            ..*frame
        };
        self.frames.iter().enumerate().map(link).collect()
    }

    fn late(&self) -> Vec<usize> {
        late(&self.timings())
    }
}

fn late(frames: &[Timing]) -> Vec<usize> {
    let verdicts = judge(frames);
    (0..frames.len())
        .filter(|&at| verdicts[at].overrun > 0)
        .collect()
}

fn all(range: std::ops::Range<usize>) -> Vec<usize> {
    range.collect()
}

#[test]
fn under_jitter_the_late_frames_are_those_that_missed_vsync() {
    for (hertz, wait) in [59.94, 60.0, 75.0, 120.0, 144.0]
        .into_iter()
        .flat_map(|hertz| EVERY_WAIT.map(|wait| (hertz, wait)))
        // With no mark and no gap, a fast display cannot be told from steady work.
        .filter(|&(hertz, wait)| hertz < 100.0 || wait != Inside)
    {
        let (period, mut random) = (1000.0 / hertz, fastrand::Rng::with_seed(7));
        let mut game = Loop::default();
        for frame in 0..400 {
            let (work, stuck) = match frame {
                0 | 90 | 91 => (period * 1.1, 0.0),
                150 => (2.0, period),
                300 => (period * 9.0, 0.0),
                _ => (1.0 + random.f64(), 0.0),
            };
            let woke = random.f64().powi(4) * period / 7.0;
            game.vsynced(period, work, stuck, woke, wait);
        }
        assert_eq!(game.late(), [0, 90, 91, 150, 300], "{hertz} Hz, {wait:?}");
    }
}

#[test]
fn waking_late_is_not_late_while_every_vsync_is_made() {
    for wait in EVERY_WAIT {
        let mut game = Loop::default();
        for frame in 0..100 {
            let woke = match frame {
                30 => 12.0,
                60..=62 => 9.0,
                _ => 0.1,
            };
            game.vsynced(PERIOD, 2.0, 0.0, woke, wait);
        }
        assert_eq!(game.late(), NONE, "{wait:?}");
    }
}

#[test]
fn a_refresh_that_is_lost_in_small_steps_counts_once() {
    for wait in [InsideMarked, InsidePacing, After] {
        let mut game = Loop::default();
        for frame in 0..100 {
            let woke = [(50, 7.0), (51, 14.0)]
                .into_iter()
                .find(|odd| odd.0 == frame);
            game.vsynced(PERIOD, 4.0, 0.0, woke.map_or(0.0, |odd| odd.1), wait);
        }
        assert_eq!(game.late(), [51], "{wait:?}");
    }
}

#[test]
fn a_driver_may_shift_its_wait_for_many_frames() {
    let mut game = Loop::default();
    for frame in 0..100 {
        let woke = if (40..48).contains(&frame) { 2.4 } else { 0.0 };
        game.vsynced(PERIOD, 2.0, 0.0, woke, Inside);
    }
    assert_eq!(game.late(), NONE);
}

#[test]
fn a_delay_between_frames_belongs_to_the_earlier_one() {
    for wait in EVERY_WAIT {
        let mut game = Loop::default();
        for frame in 0..100 {
            game.vsynced(PERIOD, 8.0, 0.0, 0.0, wait);
            game.now += match frame {
                20 => 4.0,
                40 => 12.0,
                60 => 2000.0,
                _ => 0.0,
            };
        }
        assert_eq!(game.late(), [40, 60], "{wait:?}");
    }
}

#[test]
fn the_wait_may_come_first_in_the_frame() {
    let (mut game, mut random) = (Loop::default(), fastrand::Rng::with_seed(3));
    game.now = 8.0;
    for frame in 0..200 {
        let work = match frame {
            60 | 140 => 17.0,
            59 | 61 | 139 | 141 => 10.0,
            _ => 4.0 + random.f64() * 8.0,
        };
        game.frame(work, PERIOD - game.now % PERIOD, InsideMarked);
    }
    assert_eq!(game.late(), [60, 140]);
}

#[test]
fn steady_work_over_the_budget_is_late() {
    for work in [16.9, 17.5, 20.0, 2.0 * PERIOD] {
        let mut unpaced = Loop::default();
        assert_eq!(unpaced.steady(90, work, 0.0, After).late(), all(0..90));
    }
    for wait in EVERY_WAIT {
        let mut half_rate = Loop::default();
        (0..90).for_each(|_| half_rate.vsynced(PERIOD, 18.0, 0.0, 0.0, wait));
        assert_eq!(half_rate.late(), all(0..90), "{wait:?}");
    }
}

#[test]
fn with_no_vsync_any_overrun_is_late() {
    let loops = [(5.0, 0.0, After), (2.0, PERIOD - 2.0, After)];
    let marked = [InsideMarked, InsidePacing].map(|wait| (2.0, PERIOD - 2.0, wait));
    for (work, idle, wait) in loops.into_iter().chain(marked) {
        let mut game = Loop::default();
        game.steady(40, work, idle, wait).frame(16.7, 0.001, wait);
        assert_eq!(game.steady(40, work, idle, wait).late(), [40], "{wait:?}");
    }
    assert_eq!(Loop::default().steady(1, 16.668, 0.0, After).late(), [0]);
    assert_eq!(Loop::default().steady(1, 16.667, 0.0, After).late(), NONE);
}

#[test]
fn a_stretch_of_slightly_long_frames_is_no_jitter() {
    let mut game = Loop::default();
    game.steady(50, PERIOD, 0.0, Inside);
    game.steady(6, 18.0, 0.0, Inside);
    assert_eq!(game.steady(50, PERIOD, 0.0, Inside).late(), all(50..56));
}

#[test]
fn an_unpaced_loop_is_held_only_to_its_budget() {
    let mut game = Loop::default();
    for (work, between) in [(15.0, 0.0), (5.0, 10.0), (5.0, 30.0)] {
        game.steady(20, 1000.0 / 144.0, 0.0, After);
        game.frame(work, between, After);
    }
    assert_eq!(game.steady(20, 1000.0 / 144.0, 0.0, After).late(), [62]);
}

#[test]
fn a_loop_that_sleeps_for_about_a_refresh_is_not_taken_for_a_fast_display() {
    let (mut game, mut random) = (Loop::default(), fastrand::Rng::with_seed(3));
    for _ in 0..3000 {
        let hiccup = if random.u8(..20) == 0 { 4.0 } else { 0.0 };
        game.frame(0.7 + 2.0 * random.f64() + hiccup, 4.0, After);
    }
    assert_eq!(game.late(), NONE);
}

#[test]
fn a_budget_that_the_engine_set_outranks_the_display() {
    let mut game = Loop::default();
    for frame in 0..100 {
        let work = [2.0, 20.0, 60.0][usize::from(frame == 30) + 2 * usize::from(frame == 60)];
        game.vsynced(PERIOD, work, 0.0, 0.0, AfterMarked);
        game.frames[frame].budget = nanos(50.0);
    }
    assert_eq!(game.late(), [60]);
}

#[test]
fn a_capped_loop_is_judged_against_its_own_rhythm() {
    for wait in [After, AfterMarked, InsidePacing] {
        let mut game = Loop::default();
        game.steady(70, 3.0, 30.3, wait).frame(3.0, 36.0, wait);
        game.steady(29, 3.0, 30.3, wait).frame(3.0, 64.0, wait);
        game.steady(19, 3.0, 30.3, wait).frame(3.0, 1000.0, wait);
        // A fixed step catches up with frames that do not wait.
        game.steady(30, 3.0, 0.0, wait).steady(20, 3.0, 30.3, wait);
        assert_eq!(game.late(), [100, 120], "{wait:?}");
        assert_eq!(judge(&game.timings())[100].period, nanos(33.3));
    }
}

#[test]
fn a_new_cap_is_no_slowdown_but_a_slow_present_is() {
    let halved = |count, wait, phase| {
        let mut game = Loop::default();
        game.steady(100, 2.0, PERIOD - 2.0, wait);
        (0..count).for_each(|_| game.frame(2.0, 2.0 * PERIOD - 2.0, wait).phase = phase);
        game.steady(100, 2.0, PERIOD - 2.0, wait).late()
    };
    assert_eq!(halved(200, After, None), NONE);
    assert_eq!(halved(40, After, None), all(100..140));
    for wait in [AfterMarked, InsidePacing, InsideMarked, Inside] {
        assert_eq!(halved(200, wait, None), all(100..300), "{wait:?}");
    }
    assert_eq!(halved(200, AfterMarked, Some(SiteId(1))), NONE);

    let mut loaded_first = Loop::default();
    loaded_first.steady(300, 1.0, 0.0, After);
    assert_eq!(loaded_first.steady(99, 3.0, 30.3, AfterMarked).late(), NONE);
}

#[test]
fn a_pause_is_not_late() {
    let mut game = Loop::default();
    game.steady(30, 2.0, 14.6, After).frame(2.0, 5000.0, After);
    let mut frames = game.steady(30, 2.0, 14.6, After).timings();
    assert_eq!(late(&frames), [30]);
    frames[30].next_start = None;
    assert_eq!(late(&frames), NONE);
}

#[test]
fn frames_in_a_pipeline_are_judged_as_they_end() {
    let pipeline = |period: f64, hitch: f64| {
        let shown = |frame: usize| frame as f64 * period + if frame >= 42 { hitch } else { 0.0 };
        let frame = |at| Timing {
            start: nanos(shown(at)),
            end: nanos(shown(at + 2)),
            budget: DEFAULT_BUDGET,
            ..Timing::default()
        };
        let frames = (0..80).map(frame).collect();
        Loop { now: 0.0, frames }.late()
    };
    assert_eq!(pipeline(PERIOD, PERIOD), [40]);
    assert_eq!(pipeline(20.0, 0.0), all(0..80));
}

#[test]
fn a_verdict_is_settled_only_once_catching_up_is_ruled_out() {
    let mut game = Loop::default();
    game.steady(30, 2.0, PERIOD - 2.0, InsideMarked);
    game.frame(2.0, 26.0, InsideMarked);
    let so_far = judge(&game.timings())[30];
    assert!(so_far.overrun > 0 && !so_far.settled);
    game.steady(4, 2.0, PERIOD - 2.0, InsideMarked);
    let later = judge(&game.timings())[30];
    assert!(later.overrun > 0 && later.settled);
}

#[test]
fn any_times_can_be_judged() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut time = || [0, 1, DEFAULT_BUDGET, Nanos::MAX, random.u64(..)][random.usize(..5)];
    for count in (0..100).cycle().take(500) {
        let frame = |_| Timing {
            start: time(),
            end: time(),
            next_start: Some(time()).filter(|&time| time != 1),
            budget: time(),
            phase: None,
            waited: time(),
            paced: time(),
            marked_between: time(),
        };
        assert_eq!(
            judge(&(0..count).map(frame).collect::<Vec<_>>()).len(),
            count
        );
    }
}
