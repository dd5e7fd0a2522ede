//! What the viewer remembers between runs. egui itself keeps the panels' sizes and the theme.

use std::path::{Path, PathBuf};

use egui::{Context, Id};
use serde::{Deserialize, Serialize};

use crate::widgets::Sort;

const RECENT_FILES: usize = 10;

/// A page of the panel under the timeline.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Tab {
    Logs,
    Worst,
    Jobs,
    Runs,
    Range,
    Compare,
    Trace,
    WhatIf,
}

/// A group of tracks that folds away.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Section {
    Timeline,
    Occupancy,
    Debt,
    Metrics,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct Preferences {
    /// The latest first.
    pub recent: Vec<PathBuf>,
    pub tab: Tab,
    pub folded: Vec<Section>,
    pub show_why: bool,
    pub show_tables: bool,
    pub show_critical_path: bool,
    pub worst_order: Sort,
    pub jobs_order: Sort,
}

impl Default for Preferences {
    fn default() -> Self {
        Self {
            recent: Vec::new(),
            tab: Tab::Worst,
            folded: Vec::new(),
            show_why: true,
            show_tables: true,
            show_critical_path: true,
            worst_order: Sort::descending(1),
            jobs_order: Sort::descending(3),
        }
    }
}

impl Preferences {
    fn id() -> Id {
        Id::unique("framewise viewer preferences")
    }

    pub fn load(ctx: &Context) -> Self {
        ctx.data_mut(|data| data.get_persisted(Self::id()))
            .unwrap_or_default()
    }

    pub fn store(self, ctx: &Context) {
        ctx.data_mut(|data| data.insert_persisted(Self::id(), self));
    }

    pub fn remember(&mut self, path: &Path) {
        // serde refuses a path that is not Unicode, and that would lose all the rest.
        let Some(path) = std::path::absolute(path)
            .ok()
            .filter(|path| path.to_str().is_some())
        else {
            return;
        };
        self.recent.retain(|recent| *recent != path);
        self.recent.insert(0, path);
        self.recent.truncate(RECENT_FILES);
    }

    pub fn show(&mut self, tab: Tab) {
        (self.tab, self.show_tables) = (tab, true);
    }
}
