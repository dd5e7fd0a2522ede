//! The ways in which a file ends.

use super::*;

#[test]
fn a_crash_and_the_next_file_read_back() {
    let crash = Crash {
        thread: Some(ThreadId(3)),
        cause: "an abort".into(),
    };
    let name = "run.2.fwtrace".into();
    let mut events = vec![Event::Crash(crash), Event::NextFile(NextFile { name })];
    let reasons = [SaveReason::Crash, SaveReason::Exit, SaveReason::Rotated];
    events.extend(reasons.map(|reason| Event::End(End { time: 5, reason })));
    let file = write_trace(Vec::new(), &Header::default(), &events).unwrap();
    assert_eq!(read(file.as_slice()).unwrap().events, events);
}

#[test]
fn a_file_flushed_up_to_a_time_is_trusted_that_far() {
    let mut writer = Writer::new(Vec::new(), &Header::default()).unwrap();
    writer.write(&log(10, "only line")).unwrap();
    for time in [20, 30] {
        writer.flush_up_to(time).unwrap();
        let contents = read(writer.get_mut().as_slice()).unwrap();
        assert_eq!(contents.events, [log(10, "only line")]);
        assert_eq!(contents.damage.gaps[0].from, time);
    }
    let file = writer.finish().unwrap();
    assert!(read(file.as_slice()).unwrap().damage.is_none());
}
