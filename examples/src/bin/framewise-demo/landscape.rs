//! Paints the world: the ground with its cloud shadows, the route, and the birds.

use eframe::egui::{Color32, Mesh, Painter, Pos2, Rect, Shape, Stroke, vec2};
use framewise_demo::{Camera, Scene};
use glam::{Vec2, Vec3};

/// The ground is a grid of points this far apart, fixed to the world so that it does not shimmer.
const SPACING: f32 = 8.0;
const COLUMNS: u32 = 141;
const ROWS: u32 = 76;
const NEAREST: f32 = -90.0;

const SEA_LEVEL: f32 = 19.0;
const ZENITH: Color32 = Color32::from_rgb(112, 160, 214);
const HAZE: Color32 = Color32::from_rgb(205, 220, 232);
const SEA: Color32 = Color32::from_rgb(74, 126, 168);
const LOWLAND: Color32 = Color32::from_rgb(96, 146, 84);
const UPLAND: Color32 = Color32::from_rgb(196, 184, 140);
const SHADOW: Color32 = Color32::from_rgb(24, 40, 56);
const ROUTE: Color32 = Color32::from_rgb(255, 196, 64);

pub fn paint(painter: &Painter, scene: Scene<'_>, camera: &Camera) {
    let view = View {
        area: painter.clip_rect(),
        camera,
    };
    painter.add(view.sky());
    painter.add(view.ground(scene));
    let route = scene
        .route()
        .iter()
        .map(|&point| point.with_y(point.y.max(SEA_LEVEL)) - camera.anchor);
    let route = route
        .filter(|point| point.z > NEAREST)
        .map(|point| view.pixel(camera.project(point)));
    painter.add(Shape::line(route.collect(), Stroke::new(1.5, ROUTE)));
    painter.add(view.birds(scene));
}

struct View<'a> {
    area: Rect,
    camera: &'a Camera,
}

impl View<'_> {
    /// The camera's 16:9 picture covers the area, and what is over is cut off.
    fn pixel(&self, point: Vec2) -> Pos2 {
        let scale = (self.area.width() / 32.0).max(self.area.height() / 18.0);
        self.area.center() + vec2(point.x * 16.0, point.y * -9.0) * scale
    }

    fn sky(&self) -> Mesh {
        let mut mesh = Mesh::default();
        mesh.add_colored_rect(self.area, HAZE);
        let above_horizon = Rect::from_two_pos(
            self.pixel(Vec2::new(-1.0, 1.0)),
            self.pixel(Vec2::new(1.0, 0.4)),
        );
        mesh.add_colored_rect(above_horizon, HAZE);
        mesh.vertices[4..6]
            .iter_mut()
            .for_each(|top| top.color = ZENITH);
        mesh
    }

    /// Rows go from far to near, so that nearer hills cover farther ones.
    fn ground(&self, scene: Scene<'_>) -> Mesh {
        let anchor = self.camera.anchor;
        let origin = (anchor / SPACING).floor() * SPACING;
        let mut mesh = Mesh::default();
        for row in (0..ROWS).rev() {
            for column in 0..COLUMNS {
                let x = origin.x + (column as f32 - (COLUMNS / 2) as f32) * SPACING;
                let z = origin.z + NEAREST + row as f32 * SPACING;
                let (height, colour) = surface(scene, x, z).unwrap_or((SEA_LEVEL, HAZE));
                let point = Vec3::new(x, height, z) - anchor;
                let haze = (point.length() / 500.0).min(1.0).powi(3);
                mesh.colored_vertex(
                    self.pixel(self.camera.project(point)),
                    colour.lerp_to_gamma(HAZE, haze),
                );
            }
        }
        for corner in (0..(ROWS - 1) * COLUMNS).filter(|corner| corner % COLUMNS != COLUMNS - 1) {
            mesh.add_triangle(corner, corner + 1, corner + COLUMNS);
            mesh.add_triangle(corner + 1, corner + COLUMNS + 1, corner + COLUMNS);
        }
        mesh
    }

    fn birds(&self, scene: Scene<'_>) -> Mesh {
        let mut mesh = Mesh::default();
        for bird in scene.birds().iter() {
            let colour = Color32::WHITE.lerp_to_gamma(HAZE, (bird.depth / 500.0).min(1.0));
            let first = mesh.vertices.len() as u32;
            for point in bird.points {
                mesh.colored_vertex(self.pixel(point), colour);
            }
            for wrist in [first + 2, first + 4] {
                mesh.add_triangle(first, first + 1, wrist);
                mesh.add_triangle(first, wrist, wrist + 1);
            }
        }
        mesh
    }
}

/// The height and colour of the land or sea, where it is loaded.
fn surface(scene: Scene<'_>, x: f32, z: f32) -> Option<(f32, Color32)> {
    let height = scene.ground(x, z)?;
    let slope = scene.ground(x + SPACING, z)? - height;
    let land = LOWLAND.lerp_to_gamma(UPLAND, ((height - SEA_LEVEL) / 32.0).clamp(0.0, 1.0));
    let land = land.lerp_to_gamma(SHADOW, (0.15 + slope * 0.05).clamp(0.0, 0.5));
    let colour = SEA.lerp_to_gamma(land, ((height - SEA_LEVEL) / 3.0 + 0.5).clamp(0.0, 1.0));
    let shade = (0.2 - scene.distance_to_shadow(x, z) / 40.0).clamp(0.0, 0.35);
    Some((height.max(SEA_LEVEL), colour.lerp_to_gamma(SHADOW, shade)))
}
