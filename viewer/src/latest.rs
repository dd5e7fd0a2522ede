//! An answer that is worked out again, off the UI thread, whenever its question changes.

use egui::Context;

use crate::task::Task;

pub struct Latest<Q, A> {
    asked: Option<Q>,
    task: Option<Task<A>>,
    answer: Option<A>,
}

impl<Q: Clone + PartialEq + Send + 'static, A: Send + 'static> Latest<Q, A> {
    /// The last answer, which stands until the next is ready. One question is worked on at a time.
    pub fn ask(
        &mut self,
        ctx: &Context,
        question: Q,
        work: impl FnOnce(Q) -> A + Send + 'static,
    ) -> Option<&A> {
        self.collect(ctx);
        if self.task.is_none() && self.asked.as_ref() != Some(&question) {
            self.asked = Some(question.clone());
            self.task = Some(Task::spawn(move || work(question)));
            ctx.request_repaint();
        }
        self.answer.as_ref()
    }

    pub fn answer(&self) -> Option<&A> {
        self.answer.as_ref()
    }

    pub fn collect(&mut self, ctx: &Context) {
        if let Some(answer) = Task::take(&mut self.task, ctx) {
            self.answer = answer.ok();
        }
    }

    pub fn is_busy(&self) -> bool {
        self.task.is_some()
    }
}

impl<Q, A> Default for Latest<Q, A> {
    fn default() -> Self {
        Self {
            asked: None,
            task: None,
            answer: None,
        }
    }
}
