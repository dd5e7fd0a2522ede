//! `framewise import`, on files as their writers really leave them.

use std::io::Write;

use serde_json::{Value, json};

use crate::Folder;

/// Microseconds since boot.
const BOOT: f64 = 193_374_504_620.25;

/// Forty vsynced frames. In frame 25 an event handler takes 45 ms.
fn spans() -> Vec<(&'static str, f64, f64)> {
    let (mut spans, mut at) = (Vec::new(), BOOT);
    for frame in 0..40 {
        let (handler, length) = if frame == 25 {
            (45_000.0, 50_000.0)
        } else {
            (100.0, 16_666.5)
        };
        spans.push(("RunLoop", at, length - 1.0));
        spans.push(("void __cdecl App::OnEvent(Event &)", at + 1.0, handler));
        spans.push(("SwapBuffers", at + handler + 2.0, length - handler - 4.0));
        at += length;
    }
    spans
}

fn complete_events() -> Vec<Value> {
    let event = |(name, ts, dur)| json!({"name": name, "ph": "X", "pid": 7, "tid": 9, "ts": ts, "dur": dur});
    spans().into_iter().map(event).collect()
}

fn joined(events: &[Value], between: &str) -> String {
    let events: Vec<_> = events.iter().map(Value::to_string).collect();
    events.join(between)
}

/// A folder with `in.fwtrace`, and what the command said.
fn import(file: impl AsRef<[u8]>, options: &str) -> (Folder, crate::Ran) {
    let folder = Folder::new();
    folder.write("in.json", file);
    let ran = folder.run(&format!("import in.json {options}"));
    (folder, ran)
}

fn parsed(folder: &Folder, words: &str) -> Value {
    let ran = folder.run(words);
    serde_json::from_str(&ran.out).unwrap_or_else(|_| panic!("{ran:?}"))
}

#[test]
fn every_way_of_writing_a_run_gives_the_same_trace() {
    let events = complete_events();
    let list = joined(&events, ",");
    let backwards: Vec<_> = events.iter().rev().cloned().collect();
    let edges = spans().into_iter().flat_map(|(name, ts, dur)| {
        let end = json!({"ph": "E", "pid": "7", "tid": "9", "ts": (ts + dur).to_string()});
        [
            end,
            json!({"name": name, "ph": "B", "pid": 7, "tid": 9, "ts": ts}),
        ]
    });
    let utf16 = format!("\u{feff}[{list}]");
    let files: [Vec<u8>; 10] = [
        format!(r#"{{"otherData": {{}}, "traceEvents": [{list}]}}"#).into(),
        format!(r#"{{"a": 1, "b": ["}}"], "traceEvents": [{{}},{list}], "c": "]", "d": null}}"#)
            .into(),
        format!(r#"{{"traceEvents": [{list}"#).into(),
        format!("[\r\n{},\r\n", joined(&events, ",\r\n")).into(),
        format!("[,{list},]").into(),
        format!(r#"[{list},{{"name": "cut sh"#).into(),
        format!("\u{feff}[{}]", joined(&backwards, ",")).into(),
        format!("[{}]", joined(&edges.collect::<Vec<_>>(), ",")).into(),
        utf16.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        // An event that straddles two reads.
        format!("[{}{list}]", " ".repeat((256 << 10) - 50)).into(),
    ];
    let summary = |folder: &Folder| parsed(folder, "summary in.fwtrace --json --all");
    let expected = summary(&import(format!("[{list}]"), "").0);
    for (number, file) in files.into_iter().enumerate() {
        let (folder, ran) = import(file, "--frame RunLoop --out in.fwtrace");
        assert_eq!(ran.status, 0, "{number}: {ran:?}");
        assert_eq!(summary(&folder), expected, "{number}");
    }

    let (folder, mut packed) = (
        Folder::new(),
        flate2::write::GzEncoder::new(Vec::new(), Default::default()),
    );
    write!(packed, "[{list}]").unwrap();
    folder.write("in.json.gz", packed.finish().unwrap());
    folder.run("import in.json.gz");
    assert_eq!(summary(&folder), expected);
}

#[test]
fn the_hitch_is_found_and_nothing_is_invented() {
    let (folder, ran) = import(json!(complete_events()).to_string(), "");
    assert!(ran.err.contains("a frame is \"RunLoop\""), "{ran:?}");
    let late = parsed(&folder, "frames in.fwtrace --late --json");
    assert_eq!(late.as_array().unwrap().len(), 1);
    assert_eq!(late[0]["frame"], 25);
    let explained = parsed(&folder, "explain in.fwtrace --frame 25 --json").to_string();
    assert!(
        explained.contains("App::OnEvent") && explained.contains("imported"),
        "{explained}"
    );
    let summary = folder.run("summary in.fwtrace --all").out;
    for unknown in [
        "steals",
        "stolen",
        "queue_delay",
        "debt",
        "occupancy",
        "worker",
        "0 cores",
    ] {
        assert!(!summary.contains(unknown), "{unknown} in {summary}");
    }
    assert!(summary.contains("frame_interval") && summary.contains("timer[SwapBuffers]"));
}

#[test]
fn names_counters_and_processes_come_along() {
    let mut events = complete_events();
    events.extend([
        json!({"ph": "M", "name": "process_name", "pid": 7, "args": {"name": "game"}}),
        json!({"ph": "M", "name": "thread_name", "pid": 7, "tid": 9, "args": {"name": "main"}}),
        json!({"ph": "M", "name": "thread_name", "pid": 7, "tid": 9, "args": {"name": null}}),
        json!({"ph": "C", "name": "memory", "pid": 7, "tid": 9, "ts": BOOT + 5.0, "args": {"heap": 42}}),
        json!({"ph": "i", "name": "saved", "pid": 7, "tid": 9, "ts": BOOT + 6.0}),
        json!({"ph": "X", "name": "RunLoop", "pid": 8, "tid": 9, "ts": BOOT + 7.0, "dur": 9}),
        json!({"ph": "E", "pid": 8, "tid": 9, "ts": BOOT}),
    ]);
    let file = json!(events).to_string();
    let (folder, ran) = import(&file, "--frame runloop --wait SwapBuffers");
    for said in ["on game (7): main", "40 frames", "1 × end with no begin"] {
        assert!(ran.err.contains(said), "{said}: {ran:?}");
    }
    let summary = folder.run("summary in.fwtrace").out;
    assert!(
        summary.contains("counter[memory heap]") && summary.contains("external_wait[SwapBuffers]")
    );
    assert!(
        folder
            .run("logs in.fwtrace --frame 0")
            .out
            .contains("saved")
    );
    assert!(
        import(&file, "--frame RunLoop --process 8")
            .1
            .err
            .contains("wrote 1 frame ")
    );
}

#[test]
fn what_cannot_be_imported_is_named_and_writes_nothing() {
    let part = |ts| json!({"name": "Game::OnUpdate", "ph": "X", "ts": ts * 16_000, "dur": 10});
    let parts = json!((0..9).map(part).collect::<Vec<_>>()).to_string();
    for (file, options, said) in [
        ("", "", "it is empty"),
        ("name,ts", "", "starts with [ or {"),
        (r#"{"events": []}"#, "", "no \"traceEvents\""),
        ("[{}]", "", "no spans"),
        (
            "[{},\n{\"ph\": \"X\",\n\"ts\": oops}]",
            "",
            "line 3: expected value",
        ),
        (r#"[{"ph": "X", "ts": 1e300}]"#, "", "1e300 is not a time"),
        ("[{}][{}]", "", "more after the end"),
        (&parts, "", "\"Game::OnUpdate\": 9 × 10"),
        (&parts, "--frame Update", "no span is called \"Update\""),
    ] {
        let (folder, ran) = import(file, options);
        assert!(ran.status == 2 && ran.err.contains(said), "{said}: {ran:?}");
        assert!(!folder.path("in.fwtrace").exists());
    }
    assert_eq!(import(&parts, "--frame OnUpdate").1.status, 0);
    let (folder, ran) = import(&parts, "--frame OnUpdate --out in.json");
    assert_eq!(
        (
            ran.status,
            std::fs::read_to_string(folder.path("in.json")).unwrap()
        ),
        (2, parts)
    );
}

#[test]
fn our_own_export_comes_back_with_its_frames() {
    let folder = Folder::new();
    let sample = concat!(env!("CARGO_MANIFEST_DIR"), "/samples/hitching.fwtrace");
    folder.write("run.fwtrace", std::fs::read(sample).unwrap());
    folder.write(
        "in.json",
        folder.run("export run.fwtrace --format chrome").out,
    );
    assert_eq!(folder.run("import in.json").status, 0);
    let frames = |file: &str| {
        let all = parsed(&folder, &format!("frames {file} --json"));
        let facts = |frame: &Value| {
            ["frame", "duration_ns", "budget_ns", "late", "phase"]
                .map(|key| frame.get(key).cloned().unwrap())
        };
        all.as_array()
            .unwrap()
            .iter()
            .map(facts)
            .collect::<Vec<_>>()
    };
    assert_eq!(frames("in.fwtrace"), frames("run.fwtrace"));
    assert!(
        folder
            .run("explain in.fwtrace --frame 35")
            .out
            .contains("light bake")
    );
}
