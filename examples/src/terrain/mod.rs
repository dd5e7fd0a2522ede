//! Terrain that streams in ahead of the camera, from disk and from the asset server.

mod tile;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::{fs, io};

use anyhow::Context;
use framewise::{Counter, Deferred, Level, Priority, Spawner, Unit};
use tempfile::TempDir;

use crate::server::{Client, Server};
use tile::{TILE_SIDE, TILES_ACROSS, Tile};

const ROWS_BEHIND: i64 = 1;
const ROWS_AHEAD: i64 = 5;

/// The rows of tiles that are in memory. It is cheap to clone.
#[derive(Clone, Default)]
pub struct Terrain {
    rows: BTreeMap<i64, Arc<[Tile]>>,
}

impl Terrain {
    /// The height of the ground, where it is loaded.
    pub fn height(&self, x: f32, z: f32) -> Option<f32> {
        let side = TILE_SIDE as i64;
        let x = (x.floor() as i64).rem_euclid(side * TILES_ACROSS as i64) as usize;
        let z = z.floor() as i64;
        let row = self.rows.get(&z.div_euclid(side))?;
        Some(row[x / TILE_SIDE].height(x % TILE_SIDE, z.rem_euclid(side) as usize))
    }
}

/// Where tiles come from: the even ones from disk and the odd ones from the server.
struct Store {
    folder: TempDir,
    server: Client,
    streamed: Counter,
}

impl Store {
    fn path(&self, number: usize) -> PathBuf {
        self.folder.path().join(format!("tile-{number}.png"))
    }

    fn read(&self, number: usize) -> io::Result<Vec<u8>> {
        match number % 2 {
            0 => fs::read(self.path(number)),
            _ => self.server.fetch(number as u8),
        }
    }

    /// Plain synchronous code. While it blocks or waits, its seat runs other jobs.
    fn load_row(&self, jobs: &Spawner, row: i64) -> anyhow::Result<Arc<[Tile]>> {
        let first = row.rem_euclid(TILES_ACROSS as i64) as usize * TILES_ACROSS;
        let mut decodes = Vec::new();
        for number in first..first + TILES_ACROSS {
            let file = framewise::blocking(|| self.read(number))
                .with_context(|| format!("cannot read terrain tile {number}"))?;
            self.streamed.add(file.len() as f64);
            let decode = jobs.job("tile decode").tag(number as u64);
            decodes.push(decode.spawn_task(move || Tile::decode(&file)));
        }
        decodes
            .into_iter()
            .map(|decode| Ok(decode.complete()??))
            .collect()
    }
}

/// Keeps the terrain around the camera loaded.
pub struct Streamer {
    pub terrain: Terrain,
    store: Arc<Store>,
    loading: Deferred<anyhow::Result<(i64, Arc<[Tile]>)>>,
}

impl Streamer {
    /// Generates the landscape's files, and starts the server that has them too.
    pub fn start(jobs: &Spawner, seed: u64) -> anyhow::Result<(Self, Server)> {
        let files: Arc<[_]> = (0..TILES_ACROSS * TILES_ACROSS)
            .map(|number| tile::generate(number, seed))
            .collect::<io::Result<_>>()?;
        let server = Server::start(files.clone()).context("cannot start the asset server")?;
        let store = Store {
            folder: TempDir::with_prefix("framewise-demo-")
                .context("cannot make a folder for the terrain")?,
            server: server.client(),
            streamed: jobs.recorder().counter("terrain streamed", Unit::Bytes),
        };
        for (number, file) in files.iter().enumerate().step_by(2) {
            let path = store.path(number);
            fs::write(&path, file).with_context(|| format!("cannot write {}", path.display()))?;
        }
        let streamer = Self {
            terrain: Terrain::default(),
            store: Arc::new(store),
            loading: Deferred::new(),
        };
        Ok((streamer, server))
    }

    /// Takes a row that has loaded and asks for the next. Returns whether the terrain changed.
    pub fn update(&mut self, jobs: &Spawner, camera_z: f32) -> anyhow::Result<bool> {
        let arrived = self.loading.poll().transpose()?.transpose()?;
        let changed = arrived.is_some();
        if let Some((row, tiles)) = arrived {
            self.terrain.rows.insert(row, tiles);
            jobs.recorder()
                .log(Level::Info, format_args!("terrain row {row} is loaded"));
        }
        let here = (camera_z / TILE_SIDE as f32) as i64;
        let mut wanted = here - ROWS_BEHIND..=here + ROWS_AHEAD;
        self.terrain.rows.retain(|row, _| wanted.contains(row));
        if !self.loading.is_pending()
            && let Some(row) = wanted.find(|row| !self.terrain.rows.contains_key(row))
        {
            let (store, spawner) = (self.store.clone(), jobs.clone());
            let load = jobs
                .job("terrain load")
                .priority(Priority::Background)
                .may_block();
            self.loading
                .start(load.spawn_task(move || Ok((row, store.load_row(&spawner, row)?))));
        }
        Ok(changed)
    }
}
