//! `export`.

use std::collections::HashMap;

use serde_json::{Value, json};

use crate::game::lost_before;
use crate::{Folder, Game, column};

pub fn rows(csv: &str) -> Vec<HashMap<String, String>> {
    csv::Reader::from_reader(csv.as_bytes())
        .deserialize()
        .map(Result::unwrap)
        .collect()
}

#[test]
fn chrome_json_has_slices_arrows_frames_and_counters() {
    let export = Folder::with(&Game::hitching().events())
        .run("export run.fwtrace --format chrome")
        .json(0);
    let with = |key: &str, value: &str| -> Vec<&Value> {
        export["traceEvents"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|event| event[key] == value)
            .collect()
    };
    let slices = with("ph", "X");
    assert_eq!(slices.len(), 250);
    let first = slices[0];
    assert_eq!(
        json!([
            first["name"],
            first["ts"],
            first["dur"],
            first["args"]["frame"]
        ]),
        json!(["physics", 50e3, 3e3, 100])
    );
    assert_eq!(with("name", "thread_name")[0]["tid"], first["tid"]);

    let around = |end: &Value| {
        let time = |event: &Value, key| event[key].as_f64().unwrap();
        let holds = |slice: &&&Value| {
            (0.0..time(slice, "dur")).contains(&(time(end, "ts") - time(slice, "ts")))
        };
        &slices.iter().find(holds).unwrap()["args"]
    };
    assert_eq!(with("ph", "s").len(), 200);
    for (from, to) in with("ph", "s").into_iter().zip(with("ph", "f")) {
        assert_eq!(from["id"], to["id"]);
        assert_eq!(around(from)["job_id"], around(to)["released_by"]);
    }
    assert_eq!(with("cat", "frame").len(), 100);
    let draw_calls = column(
        &column(&json!(with("name", "draw calls")[..4]), "args"),
        "value",
    );
    assert_eq!(draw_calls, json!([250.0, 500.0, 250.0, 500.0]));
}

#[test]
fn a_counter_that_is_not_a_number_leaves_the_json_valid() {
    let folder = Folder::with(
        &Game {
            draw_calls: f64::NAN,
            ..Game::default()
        }
        .events(),
    );
    assert!(
        !folder
            .run("export run.fwtrace --format chrome")
            .json(0)
            .to_string()
            .contains("draw calls")
    );
    folder.run("summary run.fwtrace --json").json(0);
    folder
        .run("diff --base run.fwtrace --new run.fwtrace --json")
        .json(0);
}

#[test]
fn csv_has_a_row_for_each_item_by_default() {
    let items = rows(
        &Folder::with(&Game::default().events())
            .run("export run.fwtrace --format csv")
            .text(0),
    );
    assert_eq!(items.len(), 250);
    let cells = [
        "job",
        "frame",
        "thread",
        "start_ns",
        "self_ns",
        "source",
        "stolen_from",
        "tag",
        "line",
    ];
    let expected = [
        "physics sync",
        "100",
        "main",
        "53000000",
        "1000000",
        "stolen",
        "3",
        "",
        "7",
    ];
    assert_eq!(cells.map(|cell| &items[1][cell]), expected);
    assert_eq!(items[1]["released_by"], items[0]["job_id"]);
}

#[test]
fn csv_of_frames_has_every_metric_and_none_for_a_cut_frame() {
    let folder = Folder::with(&[Game::hitching().events(), vec![lost_before(101)]].concat());
    let frames = rows(
        &folder
            .run("export run.fwtrace --format csv --rows frames")
            .text(0),
    );
    let cells = [
        "frame",
        "duration_ns",
        "late",
        "cut",
        "job_time[physics]",
        "counter[draw calls]",
    ];
    assert_eq!(frames.len(), 50);
    assert_eq!(
        cells.map(|cell| &frames[30][cell]),
        ["130", "38000000", "true", "false", "33000000", "500"]
    );
    assert_eq!(
        cells.map(|cell| &frames[0][cell]),
        ["100", "8000000", "false", "true", "", ""]
    );
    folder
        .run("export run.fwtrace --format chrome --rows frames")
        .assert_refused("only with --format csv");
}
