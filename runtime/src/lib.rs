//! A job scheduler for game engines.
