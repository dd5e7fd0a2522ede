//! Framewise, held against the game.

mod endings;
mod vsync;
