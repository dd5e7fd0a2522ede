use std::sync::mpsc;

use framewise::{Priority, Scheduler};
use puffin::{FrameView, GlobalFrameView, GlobalProfiler, NanoSecond, Reader, Stream};

use crate::{PATIENCE, Running, assert_loopback_only, demo, free_port, wait_for};

#[derive(Debug, PartialEq)]
struct Scope {
    frame: u64,
    /// The names of the scopes that hold it, and its own, with slashes between.
    path: String,
    text: String,
    start: NanoSecond,
    stop: NanoSecond,
}

fn scopes_in(view: &FrameView) -> Vec<Scope> {
    fn walk(view: &FrameView, frame: u64, stream: &Stream, at: u64, above: &str) -> Vec<Scope> {
        let with_children = |scope: puffin::Scope<'_>| {
            let details = view.scope_collection().fetch_by_id(&scope.id);
            let path = format!("{above}/{}", details.expect("a registered scope").name());
            let mut scopes = walk(view, frame, stream, scope.child_begin_position, &path);
            scopes.push(Scope {
                frame,
                path,
                text: scope.record.data.to_owned(),
                start: scope.record.start_ns,
                stop: scope.record.stop_ns(),
            });
            scopes
        };
        let siblings = Reader::with_offset(stream, at).unwrap().map(Result::unwrap);
        siblings.flat_map(with_children).collect()
    }
    let mut scopes = Vec::new();
    for frame in view.all_uniq() {
        for thread in frame.unpacked().unwrap().thread_streams.values() {
            scopes.extend(walk(view, frame.frame_index(), &thread.stream, 0, ""));
        }
    }
    scopes
}

fn find<'a>(scopes: &'a [Scope], end_of_path: &str) -> Option<&'a Scope> {
    scopes
        .iter()
        .rfind(|scope| scope.path.ends_with(end_of_path))
}

#[test]
fn the_demo_serves_its_jobs_and_they_survive_a_puffin_file() {
    let port = free_port();
    let _demo = Running::start(demo(free_port()).args(["--puffin", &port.to_string()]));
    let client = puffin_http::Client::new(format!("127.0.0.1:{port}"));
    let (scopes, file) = wait_for(|| {
        let view = client.frame_view();
        let (scopes, mut file) = (scopes_in(&view), Vec::new());
        let wanted = ["/flocking", "/draw sort", "/clipmap slices", "/frame"];
        wanted
            .iter()
            .try_for_each(|name| find(&scopes, name).map(drop))?;
        view.write(&mut file).unwrap();
        Some((scopes, file))
    });
    assert_loopback_only(port);
    assert!(
        find(&scopes, "/flocking")
            .unwrap()
            .text
            .contains(", frame ")
    );
    assert!(
        find(&scopes, "/clipmap slices")
            .unwrap()
            .text
            .starts_with("Background")
    );
    assert_eq!(
        scopes_in(&FrameView::read(&mut file.as_slice()).unwrap()),
        scopes
    );
}

/// One test, because puffin's state is process-wide.
#[test]
fn workers_take_no_global_lock_and_a_long_item_does_not_stretch_its_frame() {
    puffin::set_scopes_on(true);
    let view = GlobalFrameView::default();
    let jobs = Scheduler::builder().workers(1).build().unwrap();
    let (ran, has_run) = mpsc::channel();
    let physics = || {
        let ran = ran.clone();
        jobs.job("physics").tag(3).spawn(move || {
            puffin::profile_scope!("broad phase");
            ran.send(()).unwrap();
        })
    };
    // The first frame registers the names.
    let frame = jobs.begin_frame();
    jobs.wait(physics()).unwrap();
    has_run.recv().unwrap();
    drop(frame);

    let frame = jobs.begin_frame();
    let global = GlobalProfiler::lock();
    for _ in 0..10 {
        physics();
        has_run
            .recv_timeout(PATIENCE)
            .expect("an item waited for the global lock");
    }
    drop(global);
    let (release, gate) = mpsc::channel::<()>();
    let bake = jobs
        .job("bake")
        .priority(Priority::Background)
        .spawn(move || {
            ran.send(()).unwrap();
            gate.recv_timeout(PATIENCE).unwrap_err();
        });
    has_run.recv().unwrap();
    drop(frame);
    drop(jobs.begin_frame());
    let frame = jobs.begin_frame();
    drop(release);
    jobs.wait(bake).unwrap();
    drop(frame);

    let scopes = scopes_in(&view.lock());
    let in_second_frame = scopes
        .iter()
        .filter(|s| s.frame == 1 && s.path == "/physics");
    let texts: Vec<_> = in_second_frame.map(|scope| scope.text.as_str()).collect();
    assert_eq!(texts, ["Normal, frame 1, tag 3"; 10]);
    assert!(find(&scopes, "/physics/broad phase").is_some());
    let bake = find(&scopes, "/bake").unwrap();
    let third_frame = scopes.iter().find(|s| s.path == "/frame" && s.text == "2");
    assert_eq!((bake.frame, bake.start), (3, third_frame.unwrap().stop));

    a_frame_job_inside_a_checkpoint_shows_in_its_own_frame(&jobs, &view);
}

fn a_frame_job_inside_a_checkpoint_shows_in_its_own_frame(
    jobs: &Scheduler,
    view: &GlobalFrameView,
) {
    let (started, has_started) = mpsc::channel();
    let (release, gate) = mpsc::channel::<()>();
    let long = jobs
        .job("long")
        .priority(Priority::Background)
        .spawn(move || {
            puffin::profile_scope!("open all along");
            started.send(()).unwrap();
            while gate.try_recv() == Err(mpsc::TryRecvError::Empty) {
                framewise::checkpoint();
                std::thread::yield_now();
            }
        });
    has_started.recv().unwrap();
    for _ in 0..3 {
        let _frame = jobs.begin_frame();
        jobs.wait(jobs.job("audio").spawn(|| ())).unwrap();
    }
    let frame = jobs.begin_frame();
    drop(release);
    jobs.wait(long).unwrap();
    drop(frame);

    let scopes = scopes_in(&view.lock());
    let audio = scopes.iter().filter(|scope| scope.path == "/audio");
    assert!(audio.map(|scope| scope.frame).eq(4..7));
    assert_eq!(find(&scopes, "/long/open all along").unwrap().frame, 7);
}
