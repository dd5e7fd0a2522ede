//! Zooming and panning with the wheel.

use egui::{Response, Ui, Vec2};

use super::{Axis, Window};

/// Zoom for each point that the wheel scrolls, as a natural logarithm.
const WHEEL_ZOOM: f64 = 0.006;

/// Where the wheel, or a pinch, over `response` takes the axis's window. It uses the wheel up, so
/// that nothing scrolls as well.
pub fn wheel(ui: &Ui, response: &Response, axis: &Axis, shortest: f64) -> Window {
    let Some(pointer) = response.hover_pos() else {
        return axis.window;
    };
    let (wheel, pinch) = ui.input_mut(|input| {
        (
            std::mem::replace(&mut input.smooth_scroll_delta, Vec2::ZERO),
            input.zoom_delta(),
        )
    });
    let factor = f64::from(pinch) * (f64::from(wheel.y) * WHEEL_ZOOM).exp();
    let mut window = axis.window;
    if factor != 1.0 {
        window = window.zoomed(factor, axis.at(pointer.x), shortest);
    }
    window.shifted(-f64::from(wheel.x) * axis.grain())
}
