//! A thread for a place that none of the scheduler's can fill in time. It has no seat, starts when it
//! is first needed, and sleeps between errands.

use std::cell::Cell;
use std::sync::mpsc::{Sender, channel};

use parking_lot::Mutex;

use super::{Pool, with_member};
use crate::task::Task;

/// An errand is a task if there is one, and the place's mail.
#[derive(Default)]
pub(super) struct Reserve(Mutex<Option<Sender<Option<Task>>>>);

thread_local! {
    static IS_RESERVE: Cell<bool> = const { Cell::new(false) };
}

#[inline]
pub(super) fn is_reserve_thread() -> bool {
    IS_RESERVE.get()
}

impl Reserve {
    pub fn dismiss(&self) {
        self.0.lock().take();
    }
}

impl Pool {
    /// Passes on a place that the caller has claimed.
    pub(super) fn send_to_reserve(&self, index: usize, task: Option<Task>) {
        let place = &self.places[index];
        if task.is_none() && place.mail.seems_empty() {
            return self.release(index);
        }
        let mut thread = place.reserve.0.lock();
        if thread.is_none() {
            *thread = self.start_reserve(index);
        }
        let Some(errands) = &*thread else {
            drop(thread);
            // With no thread to be had, as on the web, the work is done here rather than never.
            return self.run_errand(index, task);
        };
        errands.send(task).expect("it ends only when dismissed");
        if self.has_ended() {
            *thread = None;
        }
    }

    fn start_reserve(&self, index: usize) -> Option<Sender<Option<Task>>> {
        let (pool, (sender, errands)) = (self.to_arc(), channel());
        let body = move || {
            IS_RESERVE.set(true);
            errands.iter().for_each(|task| pool.run_errand(index, task));
        };
        let thread = std::thread::Builder::new().name(format!("rayon reserve {index}"));
        thread.spawn(body).ok().map(|_| sender)
    }

    fn run_errand(&self, index: usize, task: Option<Task>) {
        with_member(|member| {
            let holder = member.take_over(self, index);
            task.into_iter().for_each(|task| holder.held.run(task));
            holder.held.read_mail(|_| true);
        });
    }
}
