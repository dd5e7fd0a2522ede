//! Names, and the places in the engine that use them.

pub(super) mod name;
pub(super) mod site;
