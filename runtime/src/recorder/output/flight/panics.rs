//! Saves a trace when a thread panics.
//!
//! A panic hook cannot know whether the panic will be caught, so it goes by the [`Outlook`]. A
//! panic that the rate limit holds back is remembered, and saved if the recorder then closes: it
//! was the fatal one after all.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::panic::{self, PanicHookInfo};
use std::sync::Once;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;
use std::{ptr, thread};

use framewise_trace::format::{Level, SaveReason};

use super::rate_limit::RateLimit;
use super::{Flight, Trigger};
use crate::lock::Mutex;
use crate::recorder::Recorder;
use crate::recorder::output::ending::{self, Ending};

type Hook = Box<dyn Fn(&PanicHookInfo<'_>) + Send + Sync>;

/// Where our hook's closure is, to know it again. Relaxed: it is only compared.
static OUR_HOOK: AtomicUsize = AtomicUsize::new(0);

/// A later one is worse, and beats the rate limit of an earlier one.
#[derive(Clone, Copy, PartialEq)]
enum Outlook {
    /// The scheduler will catch it, so the thread need not wait for the save.
    Handled,
    Unknown,
    Fatal,
}

pub(super) struct Panics {
    limit: RateLimit,
    /// Saves that have been asked for and not made.
    unsaved: AtomicUsize,
    /// Whether ours was the outermost hook as the first frame began. One around it may abort.
    /// Relaxed: a stale `false` only makes a panic slower.
    has_last_word: AtomicBool,
    history: Mutex<History>,
}

#[derive(Default)]
struct History {
    held_back: Option<(Trigger, Place)>,
    last_saved: Option<Place>,
}

/// The hash of a place in the source.
type Place = u64;

pub(super) fn install_hook() {
    static INSTALL: Once = Once::new();
    // The hook cannot be changed by a thread that is unwinding.
    if !thread::panicking() {
        INSTALL.call_once(|| {
            let earlier_hook = panic::take_hook();
            let hook: Hook = Box::new(move |info| on_panic(info, &earlier_hook));
            OUR_HOOK.store(address_of(&hook), Ordering::Relaxed);
            panic::set_hook(hook);
        });
    }
}

fn address_of(hook: &Hook) -> usize {
    ptr::from_ref(&**hook).addr()
}

fn on_panic(info: &PanicHookInfo<'_>, earlier_hook: &Hook) {
    let recorders = ending::watched();
    let flights = || {
        let open = recorders.iter().filter(|r| !r.0.savers.is_closing());
        let flights = open.filter_map(|recorder| Some((recorder, recorder.0.flight.as_ref()?)));
        flights.filter(|(_, flight)| flight.settings.on_panic)
    };
    let place = BuildHasherDefault::<DefaultHasher>::new().hash_one(info.location());
    // First, because the earlier hook may exit.
    for (recorder, flight) in flights() {
        recorder.log(Level::Error, info);
        flight.panics.hold_back(recorder, place);
    }
    earlier_hook(info);

    let can_unwind = can_unwind(info);
    for (recorder, flight) in flights() {
        let in_job = || recorder.engine_log().is_some_and(|log| log.is_in_job());
        let outlook = match can_unwind {
            Some(false) => Outlook::Fatal,
            Some(true) if flight.panics.has_last_word.load(Ordering::Relaxed) && in_job() => {
                Outlook::Handled
            }
            _ => Outlook::Unknown,
        };
        flight.panics.save(recorder, flight, outlook, place);
    }
    if can_unwind == Some(false) {
        (recorders.iter()).for_each(|recorder| recorder.end(Ending::FatalPanic));
    }
}

/// A panic that reaches code which cannot unwind calls the hook again, and then says `false`.
/// The accessor is unstable, so this reads the `Debug` form; `None` if that has changed.
fn can_unwind(info: &PanicHookInfo<'_>) -> Option<bool> {
    if cfg!(panic = "abort") {
        return Some(false);
    }
    let text = format!("{info:?}");
    let (_, rest) = text.rsplit_once("can_unwind: ")?;
    rest.split([',', ' ']).next()?.parse().ok()
}

impl Panics {
    pub(super) fn new(min_interval: Duration) -> Self {
        Self {
            limit: RateLimit::new(min_interval),
            unsaved: AtomicUsize::new(0),
            has_last_word: AtomicBool::new(false),
            history: Mutex::default(),
        }
    }

    /// An engine has set its hooks by its first frame. There is no way to look at the hook but to
    /// take it and put it back.
    pub(super) fn look_at_hook(&self) {
        static LOOKING: Mutex<()> = Mutex::new(());
        if !thread::panicking() {
            let _alone = LOOKING.lock();
            let hook = panic::take_hook();
            let is_ours = address_of(&hook) == OUR_HOOK.load(Ordering::Relaxed);
            panic::set_hook(hook);
            self.has_last_word.store(is_ours, Ordering::Relaxed);
        }
    }

    fn hold_back(&self, recorder: &Recorder, place: Place) {
        let trigger = Trigger::in_newest_frame(SaveReason::Panic, recorder);
        self.history.lock().held_back = Some((trigger, place));
    }

    fn save(&self, recorder: &Recorder, flight: &Flight, outlook: Outlook, place: Place) {
        let (now, severity) = (recorder.now(), outlook as u64);
        let is_due = outlook == Outlook::Fatal
            || (self.limit).allows(recorder.0.clock.nanos(now), severity, severity + 1);
        if !is_due {
            return;
        }
        *self.history.lock() = History {
            held_back: None,
            last_saved: Some(place),
        };
        // The trace ends here, with the job still open, however long the save takes to begin.
        let trigger = Trigger::in_newest_frame(SaveReason::Panic, recorder);
        let cut = Some(now);
        self.ask_for(flight, Trigger { cut, ..trigger });
        if outlook == Outlook::Unknown && !flight.is_watcher() {
            // Acquire pairs with `one_is_saved`.
            let all_saved = || self.unsaved.load(Ordering::Acquire) == 0;
            let mut patience = recorder.0.savers.disk.patience().with_deadline();
            let _ = patience.wait_until(|| all_saved() || recorder.0.savers.is_closing());
        }
    }

    fn ask_for(&self, flight: &Flight, trigger: Trigger) {
        // Relaxed: the queue orders this before the subtraction.
        self.unsaved.fetch_add(1, Ordering::Relaxed);
        flight.insist_on(trigger);
    }

    pub(super) fn one_is_saved(&self) {
        // Release: the file is there before a waiting thread goes on to end the process.
        self.unsaved.fetch_sub(1, Ordering::Release);
    }

    /// Saves the last panic that was held back, if it may be why the recorder is closing.
    pub(super) fn before_closing(&self, recorder: &Recorder, flight: &Flight, ending: Ending) {
        let history = std::mem::take(&mut *self.history.lock());
        let Some((trigger, place)) = history.held_back else {
            return;
        };
        let frames_since = recorder.0.frames.begun() - trigger.frame.map_or(0, |f| f.sequence + 1);
        let is_recent = frames_since <= flight.settings.frames_before;
        let is_worth_saving = match ending {
            Ending::Unwinding | Ending::FatalPanic => true,
            Ending::Exit => is_recent,
            Ending::Shutdown => is_recent && history.last_saved != Some(place),
        };
        if is_worth_saving {
            self.ask_for(flight, trigger);
        }
    }
}
