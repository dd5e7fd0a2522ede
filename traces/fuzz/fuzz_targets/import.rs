//! Imports any bytes as Chrome's JSON. What is accepted must be a whole trace with the frames promised.
#![no_main]

use framewise_trace::analysis::Trace;
use framewise_trace::analysis::import::{Options, chrome};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    for frame in [None, Some("a")] {
        let (mut options, mut file) = (Options::default(), Vec::new());
        options.frame = frame.map(str::to_owned);
        let Ok(imported) = chrome(input, &options, &mut file) else {
            continue;
        };
        let trace = Trace::read(file.as_slice(), |_| ()).unwrap();
        assert_eq!(trace.frames().len(), imported.frames);
        trace.summary();
        for frame in trace.frames().iter().take(4) {
            trace.explain(frame).to_string();
        }
    }
});
