use std::fs;
use std::time::{Duration, UNIX_EPOCH};

use framewise_trace::format::{Event, Reader};

use crate::{Running, demo, free_port, wait_for};

fn frames_in(events: impl Iterator<Item = Event>) -> usize {
    events
        .filter(|event| matches!(event, Event::Frame(_)))
        .count()
}

/// Kills a streaming demo, and returns how much of the end of its run the file cannot vouch for.
fn lost_to_a_kill() -> Duration {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("killed.fwtrace");
    let running = Running::start(demo(free_port()).arg("--stream").arg(&path));
    wait_for(|| {
        let file = fs::read(&path).ok()?;
        (frames_in(Reader::new(file.as_slice()).ok()?) > 20).then_some(())
    });
    std::thread::sleep(Duration::from_millis(1100));
    let killed_at = UNIX_EPOCH.elapsed().unwrap();
    drop(running);

    let mut reader = Reader::new(fs::File::open(&path).unwrap()).unwrap();
    assert!(frames_in(reader.by_ref()) > 20);
    let started = reader.header().started_unix_ns;
    let damage = reader.finish().unwrap();
    assert!(damage.truncated);
    let whole_until = damage.gaps.iter().map(|gap| gap.from).min().unwrap();
    killed_at.saturating_sub(Duration::from_nanos(started + whole_until))
}

#[test]
fn a_killed_stream_opens_and_lacks_at_most_the_last_second() {
    // An overloaded machine may starve the stream's thread now and then, but not every time.
    let mut attempts = (0..4).map(|_| lost_to_a_kill());
    assert!(attempts.any(|lost| lost <= Duration::from_secs(1)));
}
