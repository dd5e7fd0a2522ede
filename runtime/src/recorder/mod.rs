//! The always-on recorder (rules R). Writers never wait for readers.
//!
//! | Folder | Job |
//! |---|---|
//! | `time` | The clock, the pace of frames, and a thread's processor time |
//! | `names` | Names, and the places in the engine that use them |
//! | `storage` | A `Lane` for each thread, whose `Ring`s hold `Record`s, and one `FrameTable` |
//! | `profilers` | Tracy and puffin, which are told of events as they happen |
//! | `writing` | Each thread's `ThreadLog`, and the engine's frames, timers, counters and log lines |
//! | `gauges` | The kernel's work, other threads, memory and locks, which are written through that log |
//! | `stacks` | Samples of stacks, from a thread that watches for long frames |
//! | `reading` | The `Tap`, which turns storage into a trace's events while it is written |
//! | `output` | Saves, streams and the flight recorder, each of which reads through a `Tap` |

pub(crate) mod gauges;
mod names;
mod output;
mod profilers;
mod reading;
mod report;
mod settings;
mod stacks;
mod storage;
#[cfg(all(test, not(loom)))]
mod tests;
mod time;
mod writing;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::time::Duration;
use std::{env, fmt, io};

use crate::lock::Mutex;
use framewise_trace::format::{self, Hardware, Header, Key, Nanos, Settings, ThreadRole};

pub use names::name::Name;
pub use output::flight::FlightRecorder;
pub use output::stream::Stream;
pub use report::RecorderReport;
pub use writing::frame::{EnteredFrame, Frame};
pub use writing::instruments::{Counter, Timer};
#[cfg(feature = "log")]
pub use writing::log_adapter::LogAdapter;
#[cfg(feature = "tracing")]
pub use writing::tracing_layer::TracingLayer;

pub(crate) use names::site::Site;
pub(crate) use settings::RecorderConfig;
pub(crate) use storage::record::ItemStart;
pub(crate) use storage::releaser::Releaser;
pub(crate) use storage::structure::{Company, ForkMoment};
pub(crate) use time::clock::Ticks;
pub(crate) use writing::thread_log::ThreadLog;

use crate::library::{self, Library};
use gauges::RollCall;
use names::Names;
use names::name::cut;
use output::flight::Flight;
use output::savers::Savers;
use output::stream::{self, Streams};
use profilers::Profilers;
use settings::ReportHandler;
use storage::frame_table::FrameTable;
use storage::lanes::Lanes;
use time::clock::{Clock, whole_nanos};
use time::pace::Pace;
use writing::this_thread::{FindLog, find_log};

const MAX_KEYS: usize = 256;
const MAX_VALUE_BYTES: usize = 4096;
/// With only profilers on, summaries serve to give items the engine's frame numbers.
const FRAMES_FOR_PROFILERS: usize = 4096;

/// What the recorder asks of the scheduler.
pub(crate) trait Probe: Send + Sync {
    /// The background items that are ready and not yet started.
    fn backlog(&self) -> u32;

    fn frame_guard(&self) -> bool;

    /// The jobs that have not started. It may be called from a panic hook.
    fn pending(&self, ticks_to_nanos: &dyn Fn(Ticks) -> Nanos) -> Vec<format::Pending>;
}

/// Records a scheduler's frames and jobs, with the engine's timers, counters and log lines.
///
/// It is cheap to clone, and any thread may use it, even after the scheduler is gone. Apart from a
/// thread's first use, recording takes no lock and allocates nothing.
#[derive(Clone)]
#[repr(transparent)]
pub struct Recorder(Arc<Shared>);

// `library` comes first, where another build of Framewise can find it.
#[repr(C, align(128))]
pub(crate) struct Shared {
    library: &'static Library,
    clock: Arc<Clock>,
    names: Names,
    find_log: FindLog,
    recording: bool,
    settings: Settings,
    /// As the building thread saw them. A thread that saves may be pinned to one.
    cores: u32,
    probe: Weak<dyn Probe>,
    lanes: Lanes,
    frames: Arc<FrameTable>,
    pace: Pace,
    roll_call: RollCall,
    stacks: Option<stacks::Stacks>,
    /// In nanoseconds.
    budget: AtomicU64,
    /// Whether frames have paused since the newest began.
    paused: AtomicBool,
    keys: Mutex<Vec<Key>>,
    profilers: Profilers,
    flight: Option<Flight>,
    streams: Streams,
    savers: Savers,
    report: ReportHandler,
    warned: Warned,
}

/// The troubles that the engine has been told of.
#[derive(Default)]
struct Warned {
    names: AtomicBool,
    memory: AtomicBool,
}

impl Shared {
    fn warn_once(&self, warned: &AtomicBool, report: impl FnOnce() -> RecorderReport) {
        // Relaxed: the flag stands alone.
        if !warned.load(Relaxed) && !warned.swap(true, Relaxed) {
            // The caller may be the scheduler, which cannot unwind here. The hook has told of it.
            let _ = catch_unwind(AssertUnwindSafe(|| (self.report)(report())));
        }
    }
}

impl Recorder {
    /// Its threads, if it has any, run until `close`.
    pub(crate) fn start(
        config: RecorderConfig,
        mut settings: Settings,
        probe: Weak<dyn Probe>,
    ) -> io::Result<Self> {
        let mut config = config.resolve()?;
        let flight = config.flight.take().map(Flight::new).transpose()?;
        let clock = Arc::new(Clock::start(config.os_clock));
        let profilers = Profilers::start(&config);
        let (ring_events, ring_frames) = match (config.recording, profilers.any()) {
            (true, _) => (config.ring_events(), config.ring_frames()),
            (false, true) => (0, FRAMES_FOR_PROFILERS),
            (false, false) => (0, 0),
        };
        let frames = FrameTable::new(ring_frames).ok_or_else(|| {
            let message = format!("there is no memory for {ring_frames} frames: lower ring_frames");
            io::Error::new(io::ErrorKind::OutOfMemory, message)
        })?;
        settings.ring_events = ring_events as u32;
        let recorder = Self(Arc::new(Shared {
            pace: Pace::new(&clock),
            roll_call: RollCall::default(),
            stacks: stacks::prepare(&config),
            clock,
            library: &library::THIS,
            names: Names::new(),
            find_log,
            warned: Warned::default(),
            recording: config.recording,
            settings,
            cores: std::thread::available_parallelism().map_or(1, |cores| cores.get() as u32),
            probe,
            lanes: Lanes::new(ring_events),
            frames: Arc::new(frames),
            paused: AtomicBool::new(false),
            budget: AtomicU64::new(whole_nanos(config.frame_budget)),
            keys: Mutex::default(),
            profilers,
            flight,
            streams: Streams::new(),
            savers: Savers::default(),
            report: config.report,
        }));
        let started = recorder.start_threads(config.stream);
        started.inspect_err(|_| recorder.close())?;
        Ok(recorder)
    }

    fn start_threads(&self, stream: Option<Stream>) -> io::Result<()> {
        if let Some(stacks) = &self.0.stacks {
            stacks.start(self)?;
        }
        if let Some(stream) = stream {
            stream::start(self, stream, 0)?;
        }
        let flight = self.0.flight.as_ref();
        flight.map_or(Ok(()), |flight| flight.start(self))
    }

    /// The copy of Framewise that made it.
    #[inline]
    pub(crate) fn library(&self) -> &'static Library {
        self.0.library
    }

    /// Whether a frame has ended since `time`, and the next is not expected for a while.
    pub(crate) fn rest_began_after(&self, time: Ticks) -> bool {
        self.0.pace.rest_began_after(time)
    }

    #[inline]
    pub(crate) fn now(&self) -> Ticks {
        self.0.clock.now()
    }

    /// Work for a worker that is about to sleep: it takes the page faults of the rings' first lap.
    pub(crate) fn back_pages(&self, is_idle: impl Fn() -> bool) {
        self.0.lanes.back_pages(self.0.frames.begun(), is_idle);
    }

    /// Holds the clock against the OS's now, for a caller that suspects it of having stopped.
    pub(crate) fn check_clock(&self) {
        self.0.clock.checked_now();
    }

    pub(crate) fn ticks_in(&self, duration: Duration) -> Ticks {
        self.0.clock.ticks_in(duration)
    }

    /// The calling thread's log, unless nothing is listening. Only a thread's first call sets its role.
    pub(crate) fn thread_log(&self, role: ThreadRole) -> Option<ThreadLog> {
        self.0.library.insist();
        let listening = self.0.recording || self.0.profilers.any();
        listening.then(|| (self.0.find_log)(&self.0, role))?
    }

    /// The log for a call from the engine, on any thread.
    fn engine_log(&self) -> Option<ThreadLog> {
        self.thread_log(ThreadRole::Outside)
    }

    /// Sets one of the engine's own facts about the run, such as the build or the map. Every trace
    /// saved from now on carries it.
    ///
    /// There can be 256 keys; further ones are ignored. A key is cut at 256 bytes and a value at
    /// 4,096. This takes a lock.
    pub fn set_key(&self, key: impl AsRef<str>, value: impl fmt::Display) {
        let key = cut(key.as_ref(), Name::MAX_BYTES).to_owned();
        let value = cut(&value.to_string(), MAX_VALUE_BYTES).to_owned();
        let mut keys = self.0.keys.lock();
        if let Some(known) = keys.iter_mut().find(|known| known.key == key) {
            known.value = value;
        } else if keys.len() < MAX_KEYS {
            keys.push(Key { key, value });
        }
    }

    /// What a trace from this recorder says about the run as a whole.
    pub fn header(&self) -> Header {
        static HARDWARE: std::sync::LazyLock<Hardware> = std::sync::LazyLock::new(|| {
            let mut hardware = Hardware::default();
            hardware.cpu = processor_name().unwrap_or_default();
            hardware.os = env::consts::OS.to_owned();
            hardware.arch = env::consts::ARCH.to_owned();
            hardware
        });
        let mut header = Header::default();
        header.recorder_version = env!("CARGO_PKG_VERSION").to_owned();
        header.started_unix_ns = self.0.clock.started_unix_ns;
        header.hardware = HARDWARE.clone();
        header.hardware.cores = self.0.cores;
        header.settings = self.0.settings.clone();
        header
    }
}

impl fmt::Debug for Recorder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Recorder")
            .field("recording", &self.0.recording)
            .field("frames", &self.0.frames.begun())
            .finish_non_exhaustive()
    }
}

#[cfg(target_arch = "x86_64")]
fn processor_name() -> Option<String> {
    let brand = raw_cpuid::CpuId::new().get_processor_brand_string()?;
    Some(brand.as_str().trim().to_owned())
}

#[cfg(not(target_arch = "x86_64"))]
fn processor_name() -> Option<String> {
    None
}
