//! Drawing against an axis. Nothing here knows what a trace is.

mod axis;
mod canvas;
mod graph;
mod navigate;
mod pyramid;
mod scale;
pub mod units;

pub use axis::{Axis, Window};
pub use canvas::{Canvas, elided};
pub use graph::{Graph, Stretch, draw_scale, y_of};
pub use navigate::wheel;
pub use pyramid::{Pyramid, Summary};
pub use scale::{Bounds, Scale};
