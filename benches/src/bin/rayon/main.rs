//! Times rayon on its own core and on Framewise's, in turns. `scripts/rayon speed` builds both.

mod workloads;

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};

use anyhow::Context;

const ROUNDS: usize = 41;

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

fn main() -> anyhow::Result<()> {
    let program = std::env::args_os().nth(1);
    let mut ours = Command::new(program.context("give the path of rayon-core's `speed` example")?)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()?;
    let mut ask = ours.stdin.take().context("no pipe")?;
    let mut answers = BufReader::new(ours.stdout.take().context("no pipe")?).lines();
    println!("| Work | rayon, µs | On Framewise, µs | Ratio | Target |\n|---|--:|--:|--:|--:|");
    for (index, (name, target, setup)) in workloads::ALL.into_iter().enumerate() {
        let (mut work, mut rounds) = (setup(), Vec::new());
        for _ in 0..ROUNDS {
            let theirs = workloads::round(&mut work);
            writeln!(ask, "{index}")?;
            rounds.push([theirs, answers.next().context("it ended")??.parse()?]);
        }
        let of = |value: fn(&[f64; 2]) -> f64| median(rounds.iter().map(value).collect());
        let (theirs, ours) = (of(|round| round[0] / 1e3), of(|round| round[1] / 1e3));
        let ratio = of(|round| round[1] / round[0]);
        println!("| {name} | {theirs:.2} | {ours:.2} | {ratio:.2} | {target} |");
    }
    drop(ask);
    ours.wait()?;
    Ok(())
}
