//! The async texture loader: it reads a PNG, decodes it, and has the main thread upload it.

use std::cell::RefCell;
use std::fs::{self, File};
use std::io::Cursor;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;
use std::thread;

use anyhow::{Context, Error, Result};
use framewise::{Mailbox, Priority, Spawner};
use tempfile::TempDir;

use crate::faults::{self, Fault};
use crate::graphics::Graphics;

pub const TEXTURES: usize = 8;
const TEXTURE_SIDE: u32 = 128;

/// A square of grey pixels.
pub struct Image {
    pub side: usize,
    pub pixels: Vec<u8>,
}

pub struct Assets {
    /// Each load holds it too, so that none outlives the files.
    folder: Arc<TempDir>,
    graphics: Rc<RefCell<Graphics>>,
}

impl Assets {
    /// Paints the game's textures into a temporary folder.
    pub fn install(graphics: Rc<RefCell<Graphics>>) -> Result<Self> {
        let folder = Arc::new(TempDir::with_prefix("framewise-game-")?);
        for texture in 0..TEXTURES {
            paint(&path(&folder, texture), texture as u32)?;
        }
        Ok(Self { folder, graphics })
    }

    pub fn request(&self, jobs: &Spawner, main_thread: &Mailbox, texture: usize) {
        let job = |name| jobs.job(name).priority(Priority::Background);
        let loading = load(self.folder.clone(), texture);
        let image = job("load texture").may_block().spawn_future(loading);
        let (upload, graphics) = (job("upload").after(&image), self.graphics.clone());
        upload.spawn_local(main_thread, move || {
            match image.complete().map_err(Error::from).flatten() {
                Ok(image) => {
                    graphics.borrow_mut().upload(texture, &image);
                    log::info!("texture {texture} is ready");
                }
                Err(error) => log::error!("texture {texture}: {error:#}"),
            }
        });
    }
}

fn path(folder: &TempDir, texture: usize) -> PathBuf {
    folder.path().join(format!("{texture}.png"))
}

async fn load(folder: Arc<TempDir>, texture: usize) -> Result<Image> {
    let path = path(&folder, texture);
    let bytes = framewise::blocking(|| {
        if let Some(seek) = faults::strike(Fault::SlowBlocking) {
            thread::sleep(seek);
        }
        fs::read(&path).with_context(|| format!("cannot read {}", path.display()))
    })?;
    futures_lite::future::yield_now().await;
    decode(&bytes)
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
