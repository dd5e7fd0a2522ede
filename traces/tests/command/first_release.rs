//! The first release's traces and budgets read as they did. `answers.json` has what that release said.

use serde_json::Value;

use crate::{Ran, launch};

/// The keys whose values a better analysis may correct.
const MAY_CHANGE: [&str; 12] = [
    // Its words, and how it divides up a frame.
    "text", "remedy", "notes", "warnings", "ns", "parts_ns", "work_ns", "span_ns",
    // What `diff` makes of noise, and the cause that an on-time frame no longer has. Those of late
    // frames are compared in `explain`.
    "same", "change", "interval", "cause",
];

/// These metrics counted time in which a thread slept or was preempted.
const CORRECTED: [&str; 2] = ["occupancy", "background_time"];

/// Whether `now` has all that `then` had. It may have more keys, and more rows among the old ones.
fn keeps(then: &Value, now: &Value) -> bool {
    let metric = &then["metric"];
    match (then, now) {
        (Value::Object(then), Value::Object(now)) => then.iter().all(|(key, then)| {
            let is_corrected = then.is_number() && CORRECTED.iter().any(|&name| metric == name);
            let may_change = is_corrected || MAY_CHANGE.contains(&key.as_str());
            (now.get(key)).is_some_and(|now| may_change || keeps(then, now))
        }),
        (Value::Array(then), Value::Array(now)) => {
            let mut rest = now.iter();
            then.iter().all(|then| rest.any(|now| keeps(then, now)))
                && (now.is_empty() || !then.is_empty())
        }
        // That release kept the lengths of items as `f32`.
        (Value::Number(then), Value::Number(now)) => {
            let [then, now] = [then, now].map(|number| number.as_f64().unwrap());
            (then - now).abs() <= then.abs() * f64::from(f32::EPSILON)
        }
        _ => then == now,
    }
}

#[test]
fn each_command_says_what_the_first_release_said() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/first-release/traces");
    let answers = std::fs::read(format!("{folder}/answers.json")).unwrap();
    let answers: Vec<(String, i32, Value)> = serde_json::from_slice(&answers).unwrap();
    assert!(answers.len() > 8);
    for (words, status, then) in answers {
        let mut command = launch::command(env!("CARGO_BIN_EXE_framewise"));
        command
            .current_dir(folder)
            .args(words.split(' '))
            .arg("--json");
        let now = Ran::of(&mut command).json(status);
        assert!(keeps(&then, &now), "{words}\nthen: {then}\nnow: {now}");
    }
}
