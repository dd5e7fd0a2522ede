//! The async texture loader: it reads a PNG, decodes it, and has the main thread upload it.

use std::fs::{self, File};
use std::io::Cursor;
use std::path::{Path, PathBuf};
use std::thread;

use anyhow::{Context, Result};
use framewise::Spawner;
use tempfile::TempDir;

use crate::faults::{self, Fault};
use crate::glue::{Futures, ToMainThread};

pub const TEXTURES: usize = 8;
const TEXTURE_SIDE: u32 = 128;

/// A square of grey pixels.
pub struct Image {
    pub side: usize,
    pub pixels: Vec<u8>,
}

pub struct Assets {
    /// Before `folder`, so that no load outlives the files.
    futures: Futures,
    folder: TempDir,
    main_thread: ToMainThread,
}

impl Assets {
    /// Paints the game's textures into a temporary folder.
    pub fn install(main_thread: ToMainThread) -> Result<Self> {
        let assets = Self {
            futures: Futures::default(),
            folder: TempDir::with_prefix("framewise-game-")?,
            main_thread,
        };
        for texture in 0..TEXTURES {
            paint(&assets.path(texture), texture as u32)?;
        }
        Ok(assets)
    }

    pub fn request(&self, texture: usize) {
        let loading = load(self.path(texture), texture, self.main_thread.clone());
        self.futures.spawn(async move {
            match loading.await {
                Ok(()) => log::info!("texture {texture} is ready"),
                Err(error) => log::error!("texture {texture}: {error:#}"),
            }
        });
    }

    pub fn make_progress(&mut self, jobs: &Spawner) {
        self.futures.poll_in_background(jobs);
    }

    fn path(&self, texture: usize) -> PathBuf {
        self.folder.path().join(format!("{texture}.png"))
    }
}

async fn load(path: PathBuf, texture: usize, main_thread: ToMainThread) -> Result<()> {
    let bytes = framewise::blocking(|| {
        if let Some(seek) = faults::strike(Fault::SlowBlocking) {
            thread::sleep(seek);
        }
        fs::read(&path).with_context(|| format!("cannot read {}", path.display()))
    })?;
    futures_lite::future::yield_now().await;
    let image = decode(&bytes)?;
    (main_thread.run(move |graphics| graphics.upload(texture, &image))).await;
    Ok(())
}

fn decode(bytes: &[u8]) -> Result<Image> {
    let _span = tracing::info_span!("decode png").entered();
    let mut reader = png::Decoder::new(Cursor::new(bytes)).read_info()?;
    let mut pixels = vec![0; reader.output_buffer_size().context("it is too large")?];
    let side = reader.next_frame(&mut pixels)?.width as usize;
    Ok(Image { side, pixels })
}

fn paint(path: &Path, pattern: u32) -> Result<()> {
    let shade = |at: u32| (((at % TEXTURE_SIDE) ^ (at / TEXTURE_SIDE)) * (pattern + 3)) as u8;
    let pixels: Vec<u8> = (0..TEXTURE_SIDE * TEXTURE_SIDE).map(shade).collect();
    let mut encoder = png::Encoder::new(File::create(path)?, TEXTURE_SIDE, TEXTURE_SIDE);
    encoder.set_compression(png::Compression::Fast);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(&pixels)?;
    Ok(writer.finish()?)
}
