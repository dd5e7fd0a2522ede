//! Framewise, held against the game.

mod vsync;
