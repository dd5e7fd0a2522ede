//! What the threads share: queues, seats, and the means to sleep and to wake each other.

pub(crate) mod background;
pub(crate) mod continuers;
pub(crate) mod inbox;
pub(crate) mod obligations;
pub(crate) mod ready;
pub(crate) mod seat;
pub(crate) mod sleepers;
pub(crate) mod threads;
pub(crate) mod wake;
