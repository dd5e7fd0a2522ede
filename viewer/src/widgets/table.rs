//! A sortable table that draws only the rows in view.

use egui::{Color32, Rangef, Rect, Response, Role, ScrollArea, Sense, Ui, WidgetInfo, pos2, vec2};
use serde::{Deserialize, Serialize};

use crate::plot::{Canvas, elided};
use crate::theme::{self, Palette};

const ROW_HEIGHT: f32 = 19.0;
const PADDING: f32 = 7.0;

#[derive(Clone, Copy)]
pub struct Column {
    title: &'static str,
    width: f32,
    numeric: bool,
    /// Whether it takes the width that the others leave.
    grows: bool,
    /// Whether it is left out where the table is too narrow.
    optional: bool,
}

impl Column {
    pub const fn number(title: &'static str, width: f32) -> Self {
        Self {
            title,
            width,
            numeric: true,
            grows: false,
            optional: false,
        }
    }

    pub const fn text(title: &'static str, width: f32) -> Self {
        Self {
            title,
            width,
            numeric: false,
            grows: false,
            optional: false,
        }
    }

    pub const fn rest(title: &'static str) -> Self {
        Self {
            title,
            width: 90.0,
            numeric: false,
            grows: true,
            optional: false,
        }
    }

    pub const fn at_least(self, width: f32) -> Self {
        Self { width, ..self }
    }

    pub const fn optional(self) -> Self {
        Self {
            optional: true,
            ..self
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sort {
    pub column: usize,
    pub descending: bool,
}

impl Sort {
    pub const fn descending(column: usize) -> Self {
        Self {
            column,
            descending: true,
        }
    }

    /// Turns an ascending order into this one.
    pub fn direct(self, order: std::cmp::Ordering) -> std::cmp::Ordering {
        if self.descending {
            order.reverse()
        } else {
            order
        }
    }
}

pub struct Table<'a> {
    name: &'static str,
    columns: &'a [Column],
    /// The left edge of each column, then the right edge of the last, from the table's left.
    edges: Vec<f32>,
}

impl<'a> Table<'a> {
    pub fn new(ui: &Ui, name: &'static str, columns: &'a [Column]) -> Self {
        let mut widths: Vec<_> = columns.iter().map(|column| column.width).collect();
        let spare = |widths: &[f32]| ui.available_width() - widths.iter().sum::<f32>();
        for index in (0..columns.len()).rev() {
            if columns[index].optional && spare(&widths) < 0.0 {
                widths[index] = 0.0;
            }
        }
        // Only text is squeezed, since a number that is cut short loses its unit.
        let text = columns.iter().zip(&widths).filter(|(c, _)| !c.numeric);
        let (spare, text) = (spare(&widths), text.map(|(_, width)| width).sum::<f32>());
        let squeeze = (1.0 + spare / text).clamp(0.3, 1.0);
        let mut edges = vec![0.0];
        for (column, width) in columns.iter().zip(widths) {
            let width = if column.numeric {
                width
            } else {
                width * squeeze
            };
            let extra = if column.grows { spare.max(0.0) } else { 0.0 };
            edges.push(edges[edges.len() - 1] + width + extra);
        }
        Self {
            name,
            columns,
            edges,
        }
    }

    /// Draws the titles, and returns the last one's cell. With a `sort`, a click on one changes it.
    pub fn header(&self, ui: &mut Ui, mut sort: Option<&mut Sort>) -> Rect {
        let (_, rect) = ui.allocate_space(vec2(ui.available_width(), ROW_HEIGHT));
        let palette = Palette::of(ui);
        ui.painter()
            .hline(rect.x_range(), rect.bottom(), (1.0, palette.grid));
        for (index, column) in self.columns.iter().enumerate() {
            let cell = self.cell(rect, index);
            if cell.width() <= 0.0 {
                continue;
            }
            let mut color = palette.weak;
            if let Some(sort) = sort.as_deref_mut() {
                let response =
                    ui.interact(cell, ui.scope_id().with((self.name, index)), Sense::click());
                let label = || format!("Sort by {}", column.title);
                response.widget_info(|| WidgetInfo::labeled(Role::Button, true, label()));
                if response.clicked() {
                    let descending = if sort.column == index {
                        !sort.descending
                    } else {
                        column.numeric
                    };
                    *sort = Sort {
                        column: index,
                        descending,
                    };
                }
                if sort.column == index || response.hovered() {
                    color = palette.strong;
                }
                if sort.column == index {
                    let size = if sort.descending { 5.0 } else { -5.0 };
                    let x = if column.numeric {
                        cell.right() + 6.0
                    } else {
                        cell.left() - 6.0
                    };
                    let tip = pos2(x, cell.center().y + size / 2.0);
                    Canvas::new(ui.painter()).pointer(tip, size, color);
                }
            }
            write(ui, cell, column.numeric, column.title, color);
        }
        self.cell(rect, self.columns.len() - 1)
    }

    /// Draws the rows in view with `fill`, and returns the one that was clicked.
    pub fn rows(
        &self,
        ui: &mut Ui,
        count: usize,
        mut fill: impl FnMut(usize, &mut Row),
    ) -> Option<usize> {
        let mut clicked = None;
        ui.spacing_mut().item_spacing.y = 0.0;
        let area = ScrollArea::vertical().id_salt(self.name).auto_shrink(false);
        area.min_scrolled_height(0.0)
            .show_rows(ui, ROW_HEIGHT, count, |ui, visible| {
                for index in visible {
                    let size = vec2(ui.available_width(), ROW_HEIGHT);
                    let (rect, response) = ui.allocate_exact_size(size, Sense::click());
                    if response.hovered() {
                        ui.painter().rect_filled(rect, 2.0, Palette::of(ui).grid);
                    }
                    clicked = clicked.or(response.clicked().then_some(index));
                    let mut row = Row {
                        ui,
                        table: self,
                        response,
                        next: 0,
                        label: String::new(),
                    };
                    fill(index, &mut row);
                    let label = row.label.trim_end();
                    row.response
                        .widget_info(|| WidgetInfo::labeled(Role::Button, true, label));
                }
            });
        clicked
    }

    fn cell(&self, row: Rect, column: usize) -> Rect {
        let x = Rangef::new(
            row.left() + self.edges[column],
            row.left() + self.edges[column + 1],
        );
        Rect::from_x_y_ranges(
            Rangef::new(x.min + 1.5 * PADDING, x.max - PADDING),
            row.y_range(),
        )
    }
}

/// Fills one row's cells from left to right.
pub struct Row<'a> {
    pub ui: &'a Ui,
    table: &'a Table<'a>,
    response: Response,
    next: usize,
    /// What a screen reader says for the row.
    label: String,
}

impl Row<'_> {
    /// Call it before the cells, which it would cover.
    pub fn select_if(&mut self, selected: bool) {
        if selected {
            self.ui.painter().rect_filled(
                self.response.rect,
                2.0,
                self.ui.visuals().selection.bg_fill,
            );
        }
    }

    pub fn text(&mut self, text: &str) {
        self.colored(text, Palette::of(self.ui).text);
    }

    pub fn colored(&mut self, text: &str, color: Color32) {
        let numeric = self.table.columns[self.next].numeric;
        let cell = self.custom();
        if cell.width() <= 0.0 {
            return;
        }
        let pointed_at = self
            .response
            .hover_pos()
            .is_some_and(|pointer| cell.contains(pointer));
        if write(self.ui, cell, numeric, text, color) && pointed_at {
            self.response.clone().on_hover_text_at_pointer(text);
        }
        self.label.extend([text, " "]);
    }

    /// The next cell, for the caller to paint.
    pub fn custom(&mut self) -> Rect {
        self.next += 1;
        self.table.cell(self.response.rect, self.next - 1)
    }
}

/// Returns whether the text had to be cut.
fn write(ui: &Ui, cell: Rect, numeric: bool, text: &str, color: Color32) -> bool {
    let galley = elided(ui.painter(), text, theme::label_font(), cell.width());
    let x = if numeric {
        cell.right() - galley.size().x
    } else {
        cell.left()
    };
    let cut = galley.elided;
    ui.painter().galley(
        pos2(x, cell.center().y - galley.size().y / 2.0),
        galley,
        color,
    );
    cut
}
