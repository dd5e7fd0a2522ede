//! Finding spans by name.

use std::collections::HashMap;
use std::sync::Arc;

use egui::Context;

use crate::data::{Found, Indexed, SpanIndex};
use crate::task::Task;

#[derive(Default)]
pub struct Search {
    /// What is in the search box.
    pub text: String,
    /// The text that the running search, or else the last one, was for.
    searched: String,
    task: Option<Task<SpanIndex>>,
    pub matches: Option<SpanIndex>,
}

impl Search {
    /// Starts a search when the text has changed. One runs at a time, since each reads every span.
    pub fn update(&mut self, ctx: &Context, data: &Arc<Indexed>) {
        if let Some(result) = Task::take(&mut self.task, ctx) {
            self.matches = result.ok();
        }
        let text = self.text.trim();
        if text.is_empty() {
            self.matches = None;
        }
        if self.task.is_none() && text != self.searched {
            text.clone_into(&mut self.searched);
            let (wanted, data) = (text.to_lowercase(), Arc::clone(data));
            self.task = (!wanted.is_empty()).then(|| Task::spawn(move || find(&data, &wanted)));
            ctx.request_repaint();
        }
    }

    /// What a name must hold, in lower case.
    pub fn wanted(&self) -> String {
        self.text.trim().to_lowercase()
    }

    pub fn is_running(&self) -> bool {
        self.task.is_some() || self.text.trim() != self.searched
    }
}

fn find(data: &Indexed, wanted: &str) -> SpanIndex {
    let trace = &data.recording.trace;
    // A trace keeps each name once, so its address stands for it.
    let mut verdicts = HashMap::new();
    let mut last = (std::ptr::from_ref(wanted), true);
    SpanIndex::new(trace, |span: Found| {
        let name = span.name(trace);
        if !std::ptr::eq(last.0, name) {
            let verdict = verdicts.entry(std::ptr::from_ref(name));
            last = (
                name,
                *verdict.or_insert_with(|| name.to_lowercase().contains(wanted)),
            );
        }
        last.1
    })
}
