//! Work done off the UI thread.

use std::sync::mpsc::{Receiver, TryRecvError, channel};
use std::sync::{Arc, OnceLock};

use egui::Context;

/// A result on its way from another thread, which wakes the UI when it arrives.
pub struct Task<T> {
    result: Receiver<T>,
    ui: Arc<OnceLock<Context>>,
}

/// The thread could not start, or it panicked.
pub struct Failed;

impl std::fmt::Display for Failed {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("the reader stopped unexpectedly")
    }
}

/// Wakes the UI even if the work panics.
struct Waker(Arc<OnceLock<Context>>);

impl Drop for Waker {
    fn drop(&mut self) {
        if let Some(ctx) = self.0.get() {
            ctx.request_repaint();
        }
    }
}

impl<T: Send + 'static> Task<T> {
    pub fn spawn(work: impl FnOnce() -> T + Send + 'static) -> Self {
        let (sender, result) = channel();
        let ui = Arc::new(OnceLock::new());
        let waker = Waker(Arc::clone(&ui));
        // A thread that cannot start drops the sender, which `take` reports.
        let _ = std::thread::Builder::new()
            .name("viewer task".into())
            .spawn(move || {
                // Locals drop in reverse, so the channel has closed by the time the UI wakes.
                let (_waker, sender) = (waker, sender);
                let _ = sender.send(work());
            });
        Self { result, ui }
    }

    /// Empties `slot` and gives the result, if the task in it is over.
    pub fn take(slot: &mut Option<Self>, ctx: &Context) -> Option<Result<T, Failed>> {
        let task = slot.as_ref()?;
        task.ui.get_or_init(|| ctx.clone());
        let result = match task.result.try_recv() {
            Err(TryRecvError::Empty) => return None,
            result => result.map_err(|_| Failed),
        };
        *slot = None;
        Some(result)
    }
}
