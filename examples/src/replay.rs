//! A replay of the leading birds, uploaded to the server in chunks.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use framewise::{JobHandle, Level, Priority, Spawner};
use glam::Vec3;

use crate::fault::{Plan, Upload};
use crate::server::{Client, USUAL_LATENCY};

const LEADERS: usize = 32;
const CHUNK_BYTES: usize = 16 * 1024;

#[derive(Clone)]
pub struct Replay {
    chunk: Arc<Mutex<Vec<u8>>>,
    server: Client,
    jobs: Spawner,
}

impl Replay {
    pub fn new(jobs: &Spawner, server: Client) -> Self {
        Self {
            chunk: Arc::default(),
            server,
            jobs: jobs.clone(),
        }
    }

    /// Adds a frame to the replay. The frame waits for this job, but not for the upload.
    pub fn record(&self, positions: &[Vec3], plan: &Plan) -> JobHandle {
        let leaders: Vec<Vec3> = positions.iter().take(LEADERS).copied().collect();
        let (replay, upload) = (self.clone(), plan.upload);
        let mut job = self.jobs.job("replay").priority(Priority::Low);
        if plan.replay_needs_worker {
            job = job.may_block();
        }
        job.spawn(move || {
            let Some(chunk) = replay.append(&leaders, upload != Upload::InBackground) else {
                return;
            };
            match upload {
                Upload::InBackground => replay.upload_in_background(chunk),
                Upload::Blocking(latency) => framewise::blocking(|| replay.upload(&chunk, latency)),
                Upload::Undeclared(latency) => replay.upload(&chunk, latency),
            }
        })
    }

    /// Returns the chunk if it is time to send it.
    fn append(&self, leaders: &[Vec3], flush: bool) -> Option<Vec<u8>> {
        let mut chunk = self.chunk.lock().expect("no holder of the chunk panics");
        let coordinates = leaders.iter().flat_map(|leader| leader.to_array());
        chunk.extend(coordinates.flat_map(|coordinate| ((coordinate * 64.0) as i16).to_le_bytes()));
        (flush || chunk.len() >= CHUNK_BYTES).then(|| std::mem::take(&mut *chunk))
    }

    fn upload_in_background(&self, chunk: Vec<u8>) {
        let replay = self.clone();
        let job = self
            .jobs
            .job("replay upload")
            .priority(Priority::Background)
            .may_block();
        job.spawn(move || framewise::blocking(|| replay.upload(&chunk, USUAL_LATENCY)));
    }

    fn upload(&self, chunk: &[u8], latency: Duration) {
        if let Err(error) = self.server.upload(chunk, latency) {
            self.jobs
                .recorder()
                .log(Level::Warn, format_args!("a replay chunk is lost: {error}"));
        }
    }
}
