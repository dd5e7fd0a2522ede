//! The recorder owns its names, and says when they run out.

use framewise::{Name, RecorderReport, Unit};

use crate::support::*;

#[test]
fn names_made_at_run_time_run_out_with_one_warning_and_spare_the_literals() {
    if !is_alone() {
        return;
    }
    let (jobs, reports) = with_reports(builder(0));
    let recorder = jobs.recorder();
    for number in 0..Name::LIMIT + 10 {
        let name = Name::intern(&format!("entity {number}"));
        drop(jobs.job(name));
        drop(jobs.job(name));
        drop(recorder.counter(name, Unit::Count));
        drop(recorder.counter(name, Unit::Count));
        drop(recorder.counter(name, Unit::Count));
    }
    for name in [Name::intern("entity 0"), "physics".into()] {
        jobs.complete(jobs.job(name).spawn(|| ())).unwrap();
    }

    let trace = Trace::of(&jobs);
    trace.item("physics");
    trace.item(Name::TOO_MANY.as_str());
    let reports: Vec<_> = reports.try_iter().collect();
    assert!(
        matches!(reports[..], [RecorderReport::TooManyNames { .. }]),
        "{reports:?}"
    );
}

/// This is what a library that is unloaded and loaded again does to its literals.
#[test]
fn other_text_at_the_same_address_is_another_name() {
    let jobs = scheduler(0);
    let mut text = *b"before";
    for next in [*b"behind", *b"??????"] {
        // SAFETY: the text stays as it is until the job is scheduled, and nothing keeps it longer.
        let name = unsafe { &*std::ptr::from_ref(str::from_utf8(&text).unwrap()) };
        jobs.complete(jobs.job(name).spawn(|| ())).unwrap();
        text = next;
        std::hint::black_box(&text);
    }
    let trace = Trace::of(&jobs);
    trace.item("before");
    trace.item("behind");
}
