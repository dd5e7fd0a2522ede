//! Colours and styles. The hues are Okabe and Ito's, which colour-blind readers can tell apart.

use egui::style::ScrollStyle;
use egui::{Color32, Context, FontId, Stroke, TextStyle, Theme, Ui, Visuals, vec2};
use framewise_trace::analysis::Activity;

const fn rgb(hex: u32) -> Color32 {
    Color32::from_rgb((hex >> 16) as u8, (hex >> 8) as u8, hex as u8)
}

/// The colours of one theme.
#[derive(Debug)]
pub struct Palette {
    pub panel: Color32,
    pub plot: Color32,
    pub grid: Color32,
    pub text: Color32,
    pub weak: Color32,
    /// The selection, and the critical path's casing.
    pub strong: Color32,
    pub link: Color32,
    pub frame_work: Color32,
    pub background_work: Color32,
    pub blocked: Color32,
    pub waiting: Color32,
    pub idle: Color32,
    pub timer: Color32,
    pub asleep: Color32,
    pub preempted: Color32,
    /// Debt and counters.
    pub level: Color32,
    pub advice: Color32,
    pub warning: Color32,
    pub late: Color32,
    pub critical: Color32,
}

pub const DARK: Palette = Palette {
    panel: rgb(0x1d2026),
    plot: rgb(0x14161a),
    grid: rgb(0x30353e),
    text: rgb(0xdde1e8),
    weak: rgb(0x9ba3b0),
    strong: rgb(0xffffff),
    link: rgb(0x7cc4f5),
    frame_work: rgb(0x56a8e9),
    background_work: rgb(0xe69f00),
    blocked: rgb(0xa8507f),
    waiting: rgb(0x454d5a),
    idle: rgb(0x22262d),
    timer: rgb(0x8fd9bf),
    asleep: rgb(0x9a7fe0),
    preempted: rgb(0xf2e3d5),
    level: rgb(0xa9b4d0),
    warning: rgb(0xf0b43c),
    advice: rgb(0x8fd9bf),
    late: rgb(0xff6b3d),
    critical: rgb(0xf5ec5a),
};

const LIGHT: Palette = Palette {
    panel: rgb(0xf2f3f5),
    plot: rgb(0xffffff),
    grid: rgb(0xd9dce2),
    text: rgb(0x15181d),
    weak: rgb(0x434a56),
    strong: rgb(0x000000),
    link: rgb(0x005fa3),
    frame_work: rgb(0x4b9fe0),
    background_work: rgb(0xe69f00),
    blocked: rgb(0x8a2f63),
    waiting: rgb(0xb9c0cb),
    idle: rgb(0xeceef2),
    timer: rgb(0x52b788),
    asleep: rgb(0x8f6fe0),
    preempted: rgb(0x40302a),
    level: rgb(0x56648c),
    warning: rgb(0x8a5a00),
    advice: rgb(0x14684c),
    late: rgb(0xc43c00),
    critical: rgb(0x1b1464),
};

impl Palette {
    pub fn of(ui: &Ui) -> &'static Self {
        if ui.visuals().dark_mode {
            &DARK
        } else {
            &LIGHT
        }
    }

    pub fn activity(&self, activity: Activity) -> Color32 {
        match activity {
            Activity::FrameWork => self.frame_work,
            Activity::BackgroundWork => self.background_work,
            Activity::OffCore => self.late.gamma_multiply(0.6),
            Activity::Blocked => self.blocked,
            Activity::Waiting => self.waiting,
            _ => self.idle,
        }
    }
}

/// The blues of frame jobs and the ambers of background jobs, in either theme.
const JOB_COLORS: [[u32; SHADES]; 2] = [
    [
        0x56a8e9, 0x8ccbf4, 0x3f86d4, 0x93a6f2, 0x45bcd8, 0x6a8fe8, 0xb0d0f0, 0x2f9cc4,
    ],
    [
        0xe69f00, 0xf2bb4a, 0xc98410, 0xf0a860, 0xd9b030, 0xb8862e, 0xf5cd85, 0xdb9440,
    ],
];
const SHADES: usize = 8;

/// A job's shade follows from its name alone, so it is the same in every trace.
pub fn shade(name: &str) -> u8 {
    let mix = |hash: u32, byte: u8| (hash ^ u32::from(byte)).wrapping_mul(0x9e37_79b1);
    (name.bytes().rev().take(24).fold(0, mix) >> (u32::BITS - SHADES.ilog2())) as u8
}

pub fn job_color(background: bool, shade: u8) -> Color32 {
    rgb(JOB_COLORS[usize::from(background)][usize::from(shade)])
}

/// Black or white, whichever reads better on `fill`.
pub fn text_on(fill: Color32) -> Color32 {
    if fill.intensity() > 0.5 {
        Color32::BLACK
    } else {
        Color32::WHITE
    }
}

/// The font of names on plots.
pub fn label_font() -> FontId {
    FontId::proportional(12.0)
}

/// The font of ticks and readings.
pub fn tick_font() -> FontId {
    FontId::proportional(11.0)
}

/// Gives both of a context's themes the viewer's look.
#[cfg_attr(not(any(feature = "app", test)), expect(dead_code))]
pub fn install(ctx: &Context) {
    for (theme, palette) in [(Theme::Dark, &DARK), (Theme::Light, &LIGHT)] {
        ctx.style_mut_of(theme, |style| {
            paint(&mut style.visuals, palette);
            style.spacing.button_padding = vec2(7.0, 2.0);
            // A bar that is always plain to see says that there are more tracks below.
            style.spacing.scroll = ScrollStyle {
                foreground_color: true,
                dormant_handle_opacity: 0.3,
                active_handle_opacity: 0.4,
                floating_width: 5.0,
                floating_allocated_width: 8.0,
                ..ScrollStyle::thin()
            };
            style.interaction.tooltip_delay = 0.3;
            style.text_styles.insert(TextStyle::Small, tick_font());
        });
    }
}

fn paint(visuals: &mut Visuals, palette: &Palette) {
    visuals.panel_fill = palette.panel;
    visuals.window_fill = palette.panel;
    visuals.extreme_bg_color = palette.plot;
    visuals.hyperlink_color = palette.link;
    visuals.error_fg_color = palette.late;
    visuals.weak_text_color = Some(palette.weak);
    visuals.selection.bg_fill = palette.panel.lerp_to_gamma(palette.frame_work, 0.35);
    visuals.selection.stroke.color = palette.strong;
    visuals.widgets.noninteractive.fg_stroke.color = palette.text;
    visuals.widgets.noninteractive.bg_stroke = Stroke::new(1.0, palette.grid);
    visuals.widgets.inactive.fg_stroke.color = palette.text;
    visuals.widgets.inactive.weak_bg_fill = palette.grid;
    visuals.widgets.inactive.bg_fill = palette.grid;
    // A blinking caret would wake the app twice a second.
    visuals.text_cursor.blink = false;
}

#[cfg(test)]
mod tests {
    use egui::Rgba;

    use super::*;

    /// Normal sight, then protanopia, deuteranopia and tritanopia (Machado et al., 2009).
    const SIGHTS: [[[f32; 3]; 3]; 4] = [
        [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]],
        [
            [0.152, 1.053, -0.205],
            [0.115, 0.786, 0.099],
            [-0.004, -0.048, 1.052],
        ],
        [
            [0.367, 0.861, -0.228],
            [0.280, 0.673, 0.047],
            [-0.012, 0.043, 0.969],
        ],
        [
            [1.256, -0.077, -0.179],
            [-0.078, 0.931, 0.148],
            [0.005, 0.691, 0.304],
        ],
    ];

    fn distance(sight: [[f32; 3]; 3], a: Color32, b: Color32) -> f32 {
        let channel = |color: Color32, row: [f32; 3]| {
            let linear = Rgba::from(color);
            let seen = row[0] * linear.r() + row[1] * linear.g() + row[2] * linear.b();
            255.0 * egui::ecolor::gamma_from_linear(seen.clamp(0.0, 1.0))
        };
        let squares = sight.map(|row| (channel(a, row) - channel(b, row)).powi(2));
        squares.iter().sum::<f32>().sqrt()
    }

    #[test]
    fn colours_that_meet_differ_for_colour_blind_readers() {
        for p in [&DARK, &LIGHT] {
            let lanes = [
                p.frame_work,
                p.background_work,
                p.blocked,
                p.waiting,
                p.idle,
                p.timer,
                p.critical,
            ];
            let states = [p.asleep, p.preempted, p.plot];
            let shades = (0..SHADES as u8).flat_map(|a| (0..SHADES as u8).map(move |b| (a, b)));
            let tiers: Vec<_> = shades
                .map(|(a, b)| [job_color(false, a), job_color(true, b)])
                .collect();
            let groups = [&lanes[..], &[p.frame_work, p.late, p.waiting], &states];
            for group in groups.into_iter().chain(tiers.iter().map(|pair| &pair[..])) {
                for (index, &a) in group.iter().enumerate() {
                    for &b in &group[..index] {
                        let least = SIGHTS.map(|sight| distance(sight, a, b));
                        assert!(least.iter().all(|d| *d > 40.0), "{a:?} {b:?} {least:?}");
                    }
                }
            }
        }
    }
}
