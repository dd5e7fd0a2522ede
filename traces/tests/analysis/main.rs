//! The analysis, on traces written out by the tests.

mod causes;
mod graphs;
mod losses;
mod mail;
mod mechanisms;
mod metrics;
mod model;
mod odd_events;
mod paths;
mod replay;
mod runs;
mod script;
mod summary;
mod vsync;
mod windows;
