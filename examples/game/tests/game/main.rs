//! Framewise, held against the game.

mod assets;
mod endings;
mod vsync;
