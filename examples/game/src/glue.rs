//! What the game must write for itself to run futures on the scheduler, and to reach the main thread.

use std::sync::Arc;

use async_channel::{Receiver, Sender};
use async_executor::Executor;
use framewise::{Priority, Spawner, Task};

use crate::graphics::Graphics;

/// An executor with no threads: once a frame, a background job polls whatever is awake.
#[derive(Default)]
pub struct Futures {
    executor: Arc<Executor<'static>>,
    polling: Option<Task<()>>,
}

impl Futures {
    pub fn spawn(&self, future: impl Future<Output = ()> + Send + 'static) {
        self.executor.spawn(future).detach();
    }

    pub fn poll_in_background(&mut self, jobs: &Spawner) {
        if !self.executor.is_empty() && self.polling.as_ref().is_none_or(Task::is_completed) {
            let executor = self.executor.clone();
            let job = jobs.job("load assets").priority(Priority::Background);
            self.polling = Some((job.may_block()).spawn_task(move || while executor.try_tick() {}));
        }
    }
}

impl Drop for Futures {
    fn drop(&mut self) {
        if let Some(Err(error)) = self.polling.take().map(Task::complete) {
            log::error!("the loader failed: {error}");
        }
    }
}

type Command = Box<dyn FnOnce(&mut Graphics) + Send>;

/// The work that other threads have left for the owner of the graphics context.
pub struct MainThread {
    sender: Sender<Command>,
    queued: Receiver<Command>,
}

#[derive(Clone)]
pub struct ToMainThread(Sender<Command>);

impl MainThread {
    pub fn new() -> Self {
        let (sender, queued) = async_channel::unbounded();
        Self { sender, queued }
    }

    pub fn sender(&self) -> ToMainThread {
        ToMainThread(self.sender.clone())
    }

    pub fn run_queued(&self, graphics: &mut Graphics) {
        while let Ok(command) = self.queued.try_recv() {
            command(graphics);
        }
    }
}

impl ToMainThread {
    /// Ends once `work` has run, or the game has quit.
    pub async fn run(&self, work: impl FnOnce(&mut Graphics) + Send + 'static) {
        let (done, finished) = async_channel::bounded::<()>(1);
        let command = Box::new(move |graphics: &mut Graphics| {
            work(graphics);
            drop(done);
        });
        if self.0.send(command).await.is_ok() {
            finished.recv().await.ok();
        }
    }
}
