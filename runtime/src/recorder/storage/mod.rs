//! Where events lie until they are read or overwritten. Any thread may read while one writes.

pub(super) mod frame_table;
pub(super) mod lane;
pub(super) mod lanes;
pub(super) mod open;
pub(super) mod record;
pub(super) mod releaser;
pub(super) mod ring;
pub(super) mod rows;
pub(super) mod structure;
pub(super) mod track;
mod zeroed;
