//! Gates, counts and a watchdog.

use std::panic::resume_unwind;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Condvar, Mutex, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use framewise::{Builder, JobHandle, Priority, RecorderReport, Scheduler, Spawner};
use framewise_trace::format::{Event, Item, MarkKind, Span, SpanKind};

/// Far longer than anything takes, even under a sanitizer on a loaded machine.
pub const HANG: Duration = Duration::from_secs(120);
pub const ALL_COUNTS: [usize; 5] = [0, 1, 2, 4, 16];
pub const SOME_WORKERS: [usize; 4] = [1, 2, 4, 16];

pub fn builder(workers: usize) -> Builder {
    Scheduler::builder()
        .workers(workers)
        .capacity(1024)
        .ring_events(8192)
        .ring_frames(2048)
}

pub fn scheduler(workers: usize) -> Scheduler {
    builder(workers).build().unwrap()
}

/// Ends the process if it is not dropped in time, since a hung scheduler cannot be unwound.
pub struct Watchdog(#[expect(dead_code, reason = "dropping it ends the watch")] mpsc::Sender<()>);

pub fn watchdog(what: impl Fn() -> String + Send + 'static) -> Watchdog {
    let (sender, receiver) = mpsc::channel();
    let limit = std::env::var("FRAMEWISE_HANG_SECONDS")
        .map_or(2 * HANG, |text| Duration::from_secs(text.parse().unwrap()));
    thread::spawn(move || {
        if receiver.recv_timeout(limit) == Err(mpsc::RecvTimeoutError::Timeout) {
            // Not `eprintln!`, whose output the test harness would keep to itself.
            let _ = std::io::Write::write_all(
                &mut std::io::stderr(),
                format!("HUNG: {}\n", what()).as_bytes(),
            );
            std::process::abort();
        }
    });
    Watchdog(sender)
}

/// Runs `test` with each count of workers, under a watchdog.
pub fn with_workers(counts: impl IntoIterator<Item = usize>, test: impl Fn(usize)) {
    let name = thread::current().name().unwrap_or_default().to_owned();
    for workers in counts {
        let label = format!("{name} with {workers} workers");
        println!("{label}");
        let _watchdog = watchdog(move || label.clone());
        test(workers);
    }
}

/// Holds threads until it is opened, and counts them as they arrive.
#[derive(Clone, Default)]
pub struct Gate(Arc<(Mutex<(bool, usize)>, Condvar)>);

impl Gate {
    pub fn new() -> Self {
        Self::default()
    }

    fn wait_until(&self, condition: impl Fn(&(bool, usize)) -> bool) {
        let (state, changed) = &*self.0;
        let timed_out = changed
            .wait_timeout_while(state.lock().unwrap(), HANG, |state| !condition(state))
            .unwrap()
            .1
            .timed_out();
        assert!(!timed_out, "hung at a gate");
    }

    fn change(&self, change: impl FnOnce(&mut (bool, usize))) {
        change(&mut self.0.0.lock().unwrap());
        self.0.1.notify_all();
    }

    pub fn pass(&self) {
        self.change(|(_, arrived)| *arrived += 1);
        self.wait_until(|&(open, _)| open);
    }

    /// Arrives, and goes on when `count` threads have.
    pub fn meet(&self, count: usize) {
        self.change(|(_, arrived)| *arrived += 1);
        self.await_arrivals(count);
    }

    pub fn open(&self) {
        self.change(|(open, _)| *open = true);
    }

    pub fn arrivals(&self) -> usize {
        self.0.0.lock().unwrap().1
    }

    pub fn await_arrivals(&self, count: usize) {
        self.wait_until(|&(_, arrived)| arrived >= count);
    }

    /// A job's closure that passes this gate.
    pub fn job(&self) -> impl Fn() + Send + Sync + use<> {
        let gate = self.clone();
        move || gate.pass()
    }

    /// Opens the gate when dropped, so that a failed assertion does not hang the shutdown.
    pub fn opener(&self) -> Opener {
        Opener(self.clone())
    }
}

pub struct Opener(Gate);

impl Drop for Opener {
    fn drop(&mut self) {
        self.0.open();
    }
}

/// Holds `count` workers in jobs of `priority`, until the result is dropped.
pub fn hold_workers(jobs: &Spawner, count: usize, priority: Priority) -> Opener {
    let gate = Gate::new();
    for _ in 0..count {
        jobs.job("held").priority(priority).spawn(gate.job());
    }
    gate.await_arrivals(count);
    gate.opener()
}

/// The order in which things happened.
#[derive(Clone, Default)]
pub struct Order(Arc<Mutex<Vec<&'static str>>>);

impl Order {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn push(&self, what: &'static str) {
        self.0.lock().unwrap().push(what);
    }

    /// A job's closure that notes `what`.
    pub fn job(&self, what: &'static str) -> impl Fn() + Send + Sync + use<> {
        let order = self.clone();
        move || order.push(what)
    }

    pub fn spawn(&self, jobs: &Spawner, what: &'static str, priority: Priority) -> JobHandle {
        jobs.job(what).priority(priority).spawn(self.job(what))
    }

    pub fn get(&self) -> Vec<&'static str> {
        self.0.lock().unwrap().clone()
    }
}

/// How many are inside at once, and the most there have been.
#[derive(Default)]
pub struct Gauge {
    now: AtomicUsize,
    most: AtomicUsize,
}

impl Gauge {
    pub fn enter(&self) {
        self.most
            .fetch_max(self.now.fetch_add(1, SeqCst) + 1, SeqCst);
    }

    pub fn leave(&self) {
        self.now.fetch_sub(1, SeqCst);
    }

    pub fn during(&self, f: impl FnOnce()) {
        self.enter();
        f();
        self.leave();
    }

    pub fn now(&self) -> usize {
        self.now.load(SeqCst)
    }

    pub fn most(&self) -> usize {
        self.most.load(SeqCst)
    }
}

/// Counts the scheduler's live threads.
pub fn count_threads(builder: Builder) -> (Builder, Arc<Gauge>) {
    let threads = Arc::new(Gauge::default());
    let (started, stopped) = (threads.clone(), threads.clone());
    (
        builder
            .on_thread_start(move |_| started.enter())
            .on_thread_stop(move |_| stopped.leave()),
        threads,
    )
}

/// What the scheduler has reported, which is then not printed.
#[derive(Clone, Default)]
pub struct Reports(Arc<Mutex<Vec<RecorderReport>>>);

impl Reports {
    pub fn any(&self, test: impl Fn(&RecorderReport) -> bool) -> bool {
        self.0.lock().unwrap().iter().any(test)
    }

    pub fn went_past_the_cap(&self) -> bool {
        self.any(|report| matches!(report, RecorderReport::PastThreadCap { .. }))
    }
}

pub fn keep_reports(builder: Builder) -> (Builder, Reports) {
    let reports = Reports::default();
    let kept = reports.0.clone();
    let keep = move |report| kept.lock().unwrap().push(report);
    (builder.on_recorder_report(keep), reports)
}

/// Panics without printing.
pub fn quiet_panic(message: &'static str) -> ! {
    resume_unwind(Box::new(message))
}

/// Waits for something that must come about, but that no gate can announce.
pub fn eventually(mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < HANG, "it never came about");
        thread::sleep(Duration::from_micros(200));
    }
}

pub fn events(jobs: &Spawner) -> Vec<Event> {
    jobs.recorder().snapshot(Duration::from_secs(100_000))
}

/// The recorded items of the jobs called `name`, in the order they started.
pub fn items(jobs: &Spawner, name: &str) -> Vec<Item> {
    let events = events(jobs);
    let is_named = |site| {
        events
            .iter()
            .any(|event| matches!(event, Event::Site(s) if s.id == site && s.name == name))
    };
    let item = |event: &Event| {
        if let Event::Item(item) = event {
            Some(*item)
        } else {
            None
        }
    };
    let mut items: Vec<Item> = events
        .iter()
        .filter_map(item)
        .filter(|item| is_named(item.site))
        .collect();
    items.sort_by_key(|item| item.start);
    items
}

pub fn spans(jobs: &Spawner) -> Vec<Span> {
    events(jobs)
        .into_iter()
        .filter_map(|event| {
            if let Event::Span(span) = event {
                Some(span)
            } else {
                None
            }
        })
        .collect()
}

pub fn marks(jobs: &Spawner) -> Vec<MarkKind> {
    events(jobs)
        .into_iter()
        .filter_map(|event| {
            if let Event::Mark(mark) = event {
                Some(mark.kind)
            } else {
                None
            }
        })
        .collect()
}

pub fn parked(jobs: &Spawner) -> usize {
    spans(jobs)
        .iter()
        .filter(|span| span.kind == SpanKind::Park && span.end.is_none())
        .count()
}

/// Returns once `count` threads are parked at once: they have done all that they are going to.
pub fn await_parked(jobs: &Spawner, count: usize) {
    eventually(|| parked(jobs) >= count);
}

pub fn on_pool_thread() -> bool {
    thread::current()
        .name()
        .is_some_and(|name| name.starts_with("fw-"))
}

/// A job that blocks at `gate`, and then notes "continued".
pub fn spawn_blocked(jobs: &Spawner, priority: Priority, gate: &Gate, order: &Order) {
    let (blocked, continued) = (gate.job(), order.job("continued"));
    jobs.job("blocker")
        .priority(priority)
        .spawn(move || (framewise::blocking(blocked), continued()).1);
}

pub fn await_seat_wait(jobs: &Spawner) {
    eventually(|| {
        spans(jobs)
            .iter()
            .any(|span| span.kind == SpanKind::SeatWait && span.end.is_none())
    });
}

/// A count, and a closure that adds one to it.
pub fn counter() -> (Arc<AtomicUsize>, impl Fn() + Clone + Send + Sync) {
    let count = Arc::new(AtomicUsize::new(0));
    (count.clone(), move || _ = count.fetch_add(1, SeqCst))
}
