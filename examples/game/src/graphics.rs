//! A software renderer that, like an OpenGL context, belongs to the thread that made it.

use std::marker::PhantomData;

use hecs::World;
use rapier3d::math::Vector;

use crate::assets::{Image, TEXTURES};
use crate::crowd::Position;

/// The screen's side and a sprite's, in pixels.
const SCREEN: usize = 256;
const SPRITE: usize = 8;
/// How many metres the screen shows across.
const VIEW: f32 = 48.0;

pub struct Sprite {
    pub texture: usize,
}

pub struct DrawCall {
    texture: usize,
    x: usize,
    y: usize,
}

pub struct Graphics {
    screen: Vec<u8>,
    textures: [[u8; SPRITE * SPRITE]; TEXTURES],
    not_send: PhantomData<*const ()>,
}

/// Lists the sprites that a camera above `centre` sees, in the order to draw them.
pub fn cull(world: &World, centre: Vector, list: &mut Vec<DrawCall>) {
    let pixel = |metres: f32| {
        let across = metres / VIEW + 0.5;
        ((0.0..1.0).contains(&across)).then_some((across * (SCREEN - SPRITE) as f32) as usize)
    };
    list.clear();
    for (position, &Sprite { texture }) in &mut world.query::<(&Position, &Sprite)>() {
        let offset = position.0 - centre;
        if let (Some(x), Some(y)) = (pixel(offset.x), pixel(offset.z)) {
            list.push(DrawCall { texture, x, y });
        }
    }
    list.sort_unstable_by_key(|call| (call.y, call.texture));
}

impl Graphics {
    pub fn new() -> Self {
        Self {
            screen: vec![0; SCREEN * SCREEN],
            textures: [[0; SPRITE * SPRITE]; TEXTURES],
            not_send: PhantomData,
        }
    }

    /// Shrinks an image to a sprite's size, and keeps it as this texture.
    pub fn upload(&mut self, texture: usize, image: &Image) {
        let _span = tracing::info_span!("upload texture", texture).entered();
        let mut sums = [0; SPRITE * SPRITE];
        for (y, row) in image.pixels.chunks(image.side).enumerate() {
            for (x, &pixel) in row.iter().enumerate() {
                sums[y * SPRITE / image.side * SPRITE + x * SPRITE / image.side] += pixel as usize;
            }
        }
        self.textures[texture] = sums.map(|sum| (sum * sums.len() / image.pixels.len()) as u8);
    }

    pub fn draw(&mut self, list: &[DrawCall]) {
        self.screen.fill(0);
        for call in list {
            for (y, texels) in (call.y..).zip(self.textures[call.texture].chunks(SPRITE)) {
                self.screen[y * SCREEN + call.x..][..SPRITE].copy_from_slice(texels);
            }
        }
    }
}
