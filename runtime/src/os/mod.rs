//! What the scheduler asks of the operating system, beyond what `std` offers.

mod pages;

pub(crate) use pages::discard_pages;
