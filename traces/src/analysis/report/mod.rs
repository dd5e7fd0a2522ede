//! Lines and tables for people, on a terminal or in Markdown.
//!
//! Names and log lines come from the trace, and may hold anything. All text passes through here,
//! so that none of it can act as a terminal command or as markup.

mod escape;
mod quantity;

use std::fmt;

use comfy_table::{CellAlignment, presets};

// What is hidden here is for the command, and is no part of the API.
pub use escape::printable;
#[doc(hidden)]
pub use escape::write_json;
pub use quantity::quantity;

/// Lines and tables. It displays as text for a terminal.
#[derive(Clone, Debug, Default)]
pub struct Report {
    blocks: Vec<Block>,
}

/// A column of a table, with its title.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
#[doc(hidden)]
pub enum Column {
    /// Aligned to the left.
    Text(&'static str),
    /// Aligned to the right.
    Number(&'static str),
}

#[derive(Clone, Debug)]
enum Block {
    Heading(String),
    Lines(Vec<String>),
    Table(Vec<Column>, Vec<Vec<String>>),
}

impl Column {
    fn title(self) -> &'static str {
        let (Column::Text(title) | Column::Number(title)) = self;
        title
    }
}

impl Report {
    /// Adds a heading.
    #[doc(hidden)]
    pub fn heading(&mut self, text: impl Into<String>) {
        self.blocks.push(Block::Heading(text.into()));
    }

    /// Adds a group of lines, unless there are none. Markdown shows several as a list.
    #[doc(hidden)]
    pub fn lines(&mut self, lines: impl IntoIterator<Item = String>) {
        let lines: Vec<_> = lines.into_iter().collect();
        if !lines.is_empty() {
            self.blocks.push(Block::Lines(lines));
        }
    }

    /// Adds a table, unless it has no rows.
    #[doc(hidden)]
    pub fn table<const N: usize>(
        &mut self,
        columns: [Column; N],
        rows: impl IntoIterator<Item = [String; N]>,
    ) {
        let rows: Vec<_> = rows.into_iter().map(Vec::from).collect();
        if !rows.is_empty() {
            self.blocks.push(Block::Table(columns.into(), rows));
        }
    }

    /// Adds all of another report.
    #[doc(hidden)]
    pub fn append(&mut self, other: Report) {
        self.blocks.extend(other.blocks);
    }

    /// The report in GitHub's Markdown.
    pub fn markdown(&self) -> String {
        let blocks: Vec<_> = self.blocks.iter().map(Block::markdown).collect();
        blocks.join("\n")
    }
}

impl Block {
    fn markdown(&self) -> String {
        match self {
            Block::Heading(text) => format!("### {}\n", escape::markdown(text)),
            Block::Lines(lines) => {
                let bullet = if lines.len() > 1 { "- " } else { "" };
                let line = |text: &String| format!("{bullet}{}\n", escape::markdown(text.trim()));
                lines.iter().map(line).collect()
            }
            Block::Table(columns, rows) => {
                let row = |cells: Vec<&str>| format!("| {} |\n", cells.join(" | "));
                let rule = columns.iter().map(|column| match column {
                    Column::Text(_) => "---",
                    Column::Number(_) => "--:",
                });
                let mut table = row(columns.iter().map(|column| column.title()).collect());
                table += &row(rule.collect());
                for cells in rows {
                    let cells: Vec<_> = cells.iter().map(|cell| escape::markdown(cell)).collect();
                    table += &row(cells.iter().map(String::as_str).collect());
                }
                table
            }
        }
    }
}

impl fmt::Display for Block {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Block::Heading(text) => writeln!(f, "{}", printable(text)),
            Block::Lines(lines) => {
                (lines.iter()).try_for_each(|line| writeln!(f, "{}", printable(line)))
            }
            Block::Table(columns, rows) => {
                let mut table = comfy_table::Table::new();
                table.load_style(presets::NOTHING);
                table.set_header(columns.iter().map(|column| column.title()));
                table.add_rows(
                    rows.iter()
                        .map(|row| row.iter().map(|cell| terminal_cell(cell))),
                );
                for (column, kind) in table.column_iter_mut().zip(columns) {
                    column.set_padding((2, 0));
                    if let Column::Number(_) = kind {
                        column.set_cell_alignment(CellAlignment::Right);
                    }
                }
                writeln!(f, "{}", table.trim_fmt())
            }
        }
    }
}

/// One huge name would otherwise pad every row of its table.
fn terminal_cell(text: &str) -> String {
    const MOST_CHARACTERS: usize = 200;
    match text.char_indices().nth(MOST_CHARACTERS) {
        Some((end, _)) => format!("{}…", printable(&text[..end])),
        None => printable(text).into_owned(),
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, block) in self.blocks.iter().enumerate() {
            write!(f, "{}{block}", if index > 0 { "\n" } else { "" })?;
        }
        Ok(())
    }
}

/// As in "1 frame" and "2 frames".
#[doc(hidden)]
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
