use std::collections::HashMap;
#[path = "../../../tests/launch.rs"]
mod launch;

use std::path::Path;
use std::process::Command;
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};
use std::{env, fs};

use framewise::{Builder, RecorderReport, Scheduler, Spawner};
use framewise_trace::format::{Event, Header, Item, Reader, SiteId, ThreadId};

/// Only a hang takes this long.
pub const PATIENCE: Duration = Duration::from_secs(60);

pub fn builder(workers: usize) -> Builder {
    Scheduler::builder().workers(workers).profilers(false)
}

pub fn scheduler(workers: usize) -> Scheduler {
    builder(workers).build().unwrap()
}

pub fn with_reports(builder: Builder) -> (Scheduler, Receiver<RecorderReport>) {
    let (sender, reports) = mpsc::channel();
    let builder = builder.on_recorder_report(move |report| drop(sender.send(report)));
    (builder.build().unwrap(), reports)
}

pub fn wait_until(mut done: impl FnMut() -> bool) {
    let start = Instant::now();
    while !done() {
        assert!(start.elapsed() < PATIENCE);
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// Runs one frame of `count` jobs called "work", tagged from `first_tag` on.
pub fn run_frame(jobs: &Spawner, first_tag: u64, count: u64) {
    let _frame = jobs.begin_frame();
    for tag in first_tag..first_tag + count {
        let job = jobs.job("work").tag(tag).spawn(|| ());
        jobs.complete(job).unwrap();
    }
}

/// A trace that has been through the file format.
pub struct Trace {
    pub header: Header,
    pub events: Vec<Event>,
    names: HashMap<SiteId, String>,
}

/// The events of one kind: `all!(trace, Frame)`.
macro_rules! all {
    ($trace:expr, $kind:ident) => {
        ($trace.events.iter())
            .filter_map(|event| match event {
                framewise_trace::format::Event::$kind(inner) => Some(inner.to_owned()),
                _ => None,
            })
            .collect::<Vec<_>>()
    };
}
pub(crate) use all;

impl Trace {
    pub fn of(jobs: &Spawner) -> Self {
        let mut file = Vec::new();
        jobs.recorder().write_to(&mut file).unwrap();
        Self::read(&file)
    }

    pub fn open(path: &Path) -> Self {
        Self::read(&fs::read(path).unwrap())
    }

    pub fn read(file: &[u8]) -> Self {
        let mut reader = Reader::new(file).unwrap();
        let events = reader.by_ref().collect();
        let header = reader.header().clone();
        let damage = reader.finish().unwrap();
        assert!(damage.is_none(), "{damage}");
        Self::new(header, events)
    }

    /// Checks what must hold of every trace (R4).
    pub fn new(header: Header, events: Vec<Event>) -> Self {
        let mut trace = Self {
            header,
            events,
            names: HashMap::new(),
        };
        trace.names = (all!(trace, Site).into_iter().map(|s| (s.id, s.name))).collect();
        let threads: Vec<ThreadId> = all!(trace, Thread).iter().map(|t| t.id).collect();
        let end = all!(trace, End)[0].time;
        for item in all!(trace, Item) {
            assert!(trace.names.contains_key(&item.site) && threads.contains(&item.thread));
            assert!([item.ready, item.start, item.end.unwrap_or(end), end].is_sorted());
        }
        let spans = all!(trace, Span).into_iter().map(|s| (s.start, s.end));
        let frames = all!(trace, Frame).into_iter().map(|f| (f.start, f.end));
        for (start, stop) in spans.chain(frames) {
            assert!([start, stop.unwrap_or(end), end].is_sorted());
        }
        trace
    }

    pub fn name(&self, site: SiteId) -> &str {
        &self.names[&site]
    }

    pub fn items(&self, name: &str) -> Vec<Item> {
        let mut items = all!(self, Item);
        items.retain(|item| self.name(item.site) == name);
        items
    }

    #[track_caller]
    pub fn item(&self, name: &str) -> Item {
        let items = self.items(name);
        assert_eq!(items.len(), 1, "items called {name}");
        items[0]
    }

    pub fn frame_numbers(&self) -> Vec<u64> {
        let mut numbers: Vec<_> = all!(self, Frame).iter().map(|f| f.number).collect();
        numbers.sort_unstable();
        numbers
    }

    pub fn lost(&self) -> u64 {
        all!(self, Lost).iter().map(|lost| lost.count).sum()
    }
}

const CHILD_VARIABLE: &str = "RECORDING_TEST_FOLDER";

/// In a process started by `own_process`, the folder that it was given.
pub fn child_folder() -> Option<std::path::PathBuf> {
    env::var_os(CHILD_VARIABLE).map(Into::into)
}

/// The harness names a test's thread after it.
pub fn this_test() -> String {
    std::thread::current().name().unwrap().to_owned()
}

/// Runs one test again in a process of its own, for what is process-wide.
pub fn own_process(test: &str, folder: &Path) -> Command {
    let mut command = launch::command(env::current_exe().unwrap());
    command.args(["--exact", test, "--nocapture"]);
    command.env(CHILD_VARIABLE, folder).current_dir(folder);
    command
}

/// Whether this test has a process to itself. If not, it has just passed in one that it has.
pub fn is_alone() -> bool {
    let is_alone = child_folder().is_some();
    if !is_alone {
        let folder = tempfile::tempdir().unwrap();
        assert_passes(&mut own_process(&this_test(), folder.path()));
    }
    is_alone
}

#[track_caller]
pub fn assert_passes(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|o| String::from_utf8(o).unwrap());
    assert!(stdout.contains("1 passed"), "{stdout}{stderr}");
    stderr
}

pub fn file_names(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).unwrap().map(Result::unwrap);
    let mut names: Vec<_> = (entries.map(|e| e.file_name().into_string().unwrap())).collect();
    names.sort();
    names
}

/// Makes this process's writes fail past a size, as they would on a disk that has filled.
#[cfg(unix)]
pub fn limit_file_size(bytes: libc::rlim_t) {
    let limit = libc::rlimit {
        rlim_cur: bytes,
        rlim_max: bytes,
    };
    // SAFETY: the pointer is valid for the call, and ignoring a signal runs no code.
    unsafe {
        libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
        assert_eq!(libc::setrlimit(libc::RLIMIT_FSIZE, &limit), 0);
    }
}
