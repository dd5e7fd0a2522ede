//! The loader's polls, the main thread's uploads and the `tracing` spans are all in the trace.

use std::process::Command;

use framewise_trace::analysis::{Entry, Trace};

#[test]
fn a_texture_can_be_followed_from_its_future_to_its_upload() {
    let folder = tempfile::tempdir().unwrap();
    let mut game = Command::new(env!("CARGO_BIN_EXE_framewise-game"));
    game.args("--frames 40 --hz 20 --record run.fwtrace".split(' '));
    let output = game.current_dir(&folder).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let trace = Trace::open(folder.path().join("run.fwtrace")).unwrap();
    let has_span = |item: Entry<'_>, name| {
        let mut timers = item.lane().timers_in(item.start()..item.end());
        timers.any(|timer| trace.name(timer.site) == name)
    };

    // A load may finish before its upload is even scheduled, and then releases nothing.
    let mut uploads = trace.items().filter(|item| item.name() == "upload");
    let upload = uploads.find(|item| item.releaser().is_some()).unwrap();
    assert_eq!(upload.lane().thread(), trace.frames()[0].begin_thread);
    assert!(has_span(upload, "upload texture"));

    let last_poll = upload.releaser().unwrap();
    assert_eq!(last_poll.name(), "load texture");
    assert!(has_span(last_poll, "decode png"));
    assert_eq!(trace.items_of(last_poll.item().unwrap().job).count(), 2);
}
