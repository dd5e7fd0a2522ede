//! Drives the viewer as a user would, with no display, and reads what it paints.

mod driver;
pub mod fixture;
mod following;
mod graphs;
mod long_run;
mod navigating;
mod opening;
mod overlay;
mod ranges;
mod reading;
#[cfg(all(feature = "app", target_os = "linux"))]
mod symbols;
mod tables;
mod timeline;
mod what_if;
