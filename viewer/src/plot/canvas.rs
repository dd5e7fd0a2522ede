//! A draw list for thousands of plain shapes, which become one mesh.

use std::sync::Arc;

use egui::text::{LayoutJob, TextWrapping};
use egui::{
    Color32, FontId, Galley, Mesh, Painter, Pos2, Rect, Shape, layers::ShapeIdx, pos2, vec2,
};

/// Collects shapes, and paints them when dropped, under whatever was painted meanwhile.
pub struct Canvas<'a> {
    painter: &'a Painter,
    place: ShapeIdx,
    pixels_per_point: f32,
    mesh: Mesh,
}

impl<'a> Canvas<'a> {
    pub fn new(painter: &'a Painter) -> Self {
        let place = painter.add(Shape::Noop);
        Self {
            painter,
            place,
            pixels_per_point: painter.pixels_per_point(),
            mesh: Mesh::default(),
        }
    }

    /// Makes room for this many more rectangles.
    pub fn reserve(&mut self, rects: usize) {
        self.mesh.reserve_vertices(4 * rects);
        self.mesh.reserve_triangles(2 * rects);
    }

    /// A rectangle with sharp edges, at least a pixel each way.
    pub fn rect(&mut self, rect: Rect, color: Color32) {
        let pixel = self.pixels_per_point.recip();
        // `round` is a library call on x86-64. This differs from it only off the screen, below zero.
        let snap = |points: f32| (points * self.pixels_per_point + 0.5) as i32 as f32 * pixel;
        let [min, max] = [rect.min, rect.max].map(|at| pos2(snap(at.x), snap(at.y)));
        self.mesh.add_colored_rect(
            Rect::from_min_max(min, max.max(min + vec2(pixel, pixel))),
            color,
        );
    }

    /// A triangle that points down at `tip`.
    pub fn pointer(&mut self, tip: Pos2, size: f32, color: Color32) {
        self.polygon(
            &[
                tip,
                tip + vec2(-0.7, -1.0) * size,
                tip + vec2(0.7, -1.0) * size,
            ],
            color,
        );
    }

    /// A triangle that fills the top left corner at `at`.
    pub fn corner(&mut self, at: Pos2, size: f32, color: Color32) {
        self.polygon(&[at, at + vec2(size, 0.0), at + vec2(0.0, size)], color);
    }

    pub fn diamond(&mut self, center: Pos2, radius: f32, color: Color32) {
        let corners = [
            vec2(0.0, -1.0),
            vec2(1.0, 0.0),
            vec2(0.0, 1.0),
            vec2(-1.0, 0.0),
        ];
        self.polygon(&corners.map(|corner| center + corner * radius), color);
    }

    fn polygon(&mut self, corners: &[Pos2], color: Color32) {
        let first = self.mesh.vertices.len() as u32;
        for &corner in corners {
            self.mesh.colored_vertex(corner, color);
        }
        for corner in 2..corners.len() as u32 {
            self.mesh
                .add_triangle(first, first + corner - 1, first + corner);
        }
    }
}

impl Drop for Canvas<'_> {
    fn drop(&mut self) {
        self.painter
            .set(self.place, Shape::mesh(std::mem::take(&mut self.mesh)));
    }
}

/// `text` on one line, cut with an ellipsis to fit `width`.
pub fn elided(painter: &Painter, text: &str, font: FontId, width: f32) -> Arc<Galley> {
    // No screen shows more, and laying out a huge log line would stall the frame.
    let text = &text[..text.floor_char_boundary(600)];
    let mut job = LayoutJob::simple_singleline(text.to_owned(), font, Color32::PLACEHOLDER);
    // Whole steps keep the layout cache warm while a span grows or shrinks.
    job.wrap = TextWrapping::truncate_at_width((width / 4.0).floor() * 4.0);
    painter.layout_job(job)
}
