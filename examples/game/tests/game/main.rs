//! Framewise, held against the game.

mod assets;
mod endings;
mod libraries;
mod vsync;
