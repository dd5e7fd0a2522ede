//! oneTBB and Taskflow, as a small C++ program that runs one round for each line that it is sent.

use std::cell::RefCell;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::{env, fs};

use anyhow::{Context, ensure};

pub const TBB: &str = "oneTBB";
pub const TASKFLOW: &str = "Taskflow, built once";

const SOURCE: &str = include_str!("peers.cpp");

pub struct Peers(RefCell<(Child, BufReader<ChildStdout>)>);

impl Peers {
    pub fn start(threads: usize) -> anyhow::Result<Self> {
        let mut child = Command::new(compile()?)
            .arg(threads.to_string())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let answers = BufReader::new(child.stdout.take().context("no pipe")?);
        Ok(Self(RefCell::new((child, answers))))
    }

    /// It is there if the compiler found its headers, as through `CPLUS_INCLUDE_PATH`.
    pub fn has_taskflow(&self) -> bool {
        self.round("has-taskflow") == [1.0]
    }

    pub fn round<const N: usize>(&self, command: &str) -> [f64; N] {
        let (child, answers) = &mut *self.0.borrow_mut();
        let commands = child
            .stdin
            .as_mut()
            .expect("the pipe is open until the drop");
        writeln!(commands, "{command}").expect("the C++ program is running");
        let mut answer = String::new();
        answers
            .read_line(&mut answer)
            .expect("the C++ program is running");
        let figures: Vec<f64> = answer
            .split_whitespace()
            .map_while(|word| word.parse().ok())
            .collect();
        figures
            .try_into()
            .unwrap_or_else(|_| panic!("the C++ program answered {answer:?}"))
    }
}

impl Drop for Peers {
    fn drop(&mut self) {
        // Waiting closes its input, which ends it.
        drop(self.0.get_mut().0.wait());
    }
}

/// Builds the program beside the benchmark's own, once for each version of its source.
fn compile() -> anyhow::Result<PathBuf> {
    let mut hasher = DefaultHasher::new();
    (SOURCE, env::var_os("CPLUS_INCLUDE_PATH")).hash(&mut hasher);
    let program = env::current_exe()?.with_file_name(format!("peers-{:016x}", hasher.finish()));
    if program.exists() {
        return Ok(program);
    }
    let folder = tempfile::tempdir_in(program.with_file_name(""))?;
    let (source, built) = (folder.path().join("peers.cpp"), folder.path().join("tbb"));
    fs::write(&source, SOURCE)?;
    let compiler = env::var_os("CXX").unwrap_or("c++".into());
    let output = Command::new(&compiler)
        .args([
            "-std=c++20",
            "-O3",
            "-falign-loops=64",
            "-DNDEBUG",
            "-pthread",
        ])
        .arg(&source)
        .args(["-ltbb", "-o"])
        .arg(&built)
        .output()
        .with_context(|| format!("cannot run {}", compiler.display()))?;
    let errors = String::from_utf8_lossy(&output.stderr);
    let first = errors
        .lines()
        .find(|line| line.contains("error"))
        .unwrap_or(&errors);
    ensure!(
        output.status.success(),
        "its program does not build: {first}"
    );
    fs::rename(built, &program)?;
    Ok(program)
}
