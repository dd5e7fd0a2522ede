//! Height tiles, and the PNG files that hold them.

use std::f32::consts::TAU;
use std::io::{self, Cursor};

/// The width of a tile, in pixels and in world units.
pub const TILE_SIDE: usize = 128;
/// The landscape is this many tiles wide, and repeats after as many rows.
pub const TILES_ACROSS: usize = 6;

const HIGHEST: f32 = 56.0;

/// The heights of one square of ground.
pub struct Tile(Vec<f32>);

impl Tile {
    pub fn decode(file: &[u8]) -> io::Result<Self> {
        let mut pixels = vec![0; TILE_SIDE * TILE_SIDE];
        png::Decoder::new(Cursor::new(file))
            .read_info()?
            .next_frame(&mut pixels)?;
        Ok(Self(
            pixels
                .iter()
                .map(|&pixel| f32::from(pixel) * (HIGHEST / 255.0))
                .collect(),
        ))
    }

    pub fn height(&self, x: usize, z: usize) -> f32 {
        self.0[z * TILE_SIDE + x]
    }
}

/// Makes the PNG file of one tile. Tiles are numbered row by row.
pub fn generate(number: usize, seed: u64) -> io::Result<Vec<u8>> {
    let mut random = fastrand::Rng::with_seed(seed);
    // Whole frequencies make the landscape repeat with no seam.
    let waves = [
        (2.0, 1.0, 0.4),
        (-1.0, 3.0, 0.3),
        (5.0, 4.0, 0.17),
        (-11.0, 8.0, 0.08),
        (17.0, 21.0, 0.04),
    ]
    .map(|(across, along, height)| (across, along, height, random.f32()));
    let pixel = |index: usize| {
        let period = (TILES_ACROSS * TILE_SIDE) as f32;
        let x = (number % TILES_ACROSS * TILE_SIDE + index % TILE_SIDE) as f32 / period;
        let z = (number / TILES_ACROSS * TILE_SIDE + index / TILE_SIDE) as f32 / period;
        let heights = waves.map(|(across, along, height, phase)| {
            height * ((across * x + along * z + phase) * TAU).sin()
        });
        (127.5 * (1.0 + heights.iter().sum::<f32>())) as u8
    };
    let pixels: Vec<u8> = (0..TILE_SIDE * TILE_SIDE).map(pixel).collect();

    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, TILE_SIDE as u32, TILE_SIDE as u32);
    encoder.set_color(png::ColorType::Grayscale);
    encoder.set_compression(png::Compression::Fastest);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(&pixels)?;
    writer.finish()?;
    Ok(file)
}
