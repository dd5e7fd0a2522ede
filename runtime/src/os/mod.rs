//! What the scheduler asks of the operating system, beyond what `std` offers.

mod pages;

pub(crate) use pages::discard_pages;
#[cfg(target_os = "linux")]
pub(crate) use pages::page_size;
