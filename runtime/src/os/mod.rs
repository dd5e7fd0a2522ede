//! What the scheduler asks of the operating system, beyond what `std` offers.

mod cores;
mod fork;
mod pages;
mod stack;
mod threads;

pub(crate) use cores::Cores;
pub(crate) use fork::{after_fork, forks};
#[cfg(target_os = "linux")]
pub(crate) use pages::page_size;
pub(crate) use pages::{backed_defaults, discard_pages};
pub(crate) use stack::is_stack_half_used;
pub(crate) use threads::{Urgency, join, others_were_killed, set_urgency};
