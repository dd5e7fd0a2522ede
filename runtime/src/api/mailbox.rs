//! Jobs that must run on one thread.

use std::fmt;
use std::marker::PhantomData;
use std::panic::Location;
use std::time::Duration;

use super::homebound::Homebound;
use crate::context::Core;
use crate::jobs::key::Key;
use crate::pool::mail::{Binding, MailboxId};
use crate::{JobBuilder, JobHandle, Name, Spawner, Task, drivers};

/// The jobs that only one thread may run, as a window or a graphics context demands. From
/// [`Spawner::mailbox`].
///
/// The thread runs its frame-tier mail while it waits, and any mail that its wait needs. So a job
/// may wait for it while it waits for that job. [`run_for`](Self::run_for) runs the rest.
///
/// Dropping it, or the end of its thread, cancels its jobs and all that are sent to it later.
///
/// ```
/// let jobs = framewise::Scheduler::builder().build().unwrap();
/// let main = jobs.mailbox("main");
/// let (spawner, address) = (jobs.spawner(), main.address());
/// let load = jobs.job("load").spawn_task(move || {
///     let upload = spawner.job("upload").on(&address);
///     upload.spawn_task(|| std::thread::current().id()).complete()
/// });
/// assert_eq!(load.complete(), Ok(Ok(std::thread::current().id())));
/// ```
///
/// It stays on its thread:
/// ```compile_fail,E0277
/// # let jobs = framewise::Scheduler::builder().build().unwrap();
/// let main = jobs.mailbox("main");
/// jobs.job("elsewhere").spawn(move || drop(main));
/// ```
#[must_use = "a mailbox that is dropped cancels its jobs"]
pub struct Mailbox {
    spawner: Spawner,
    id: MailboxId,
    not_send: PhantomData<*const ()>,
}

/// Where to send jobs for a [`Mailbox`], with [`on`](JobBuilder::on). Any thread may have one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address {
    scheduler: u64,
    id: MailboxId,
}

impl Address {
    /// `None` if it is another scheduler's.
    pub(super) fn binding_in(&self, core: &Core) -> Option<Binding> {
        (self.scheduler == core.id).then_some(Binding {
            mailbox: self.id,
            is_local: false,
        })
    }
}

impl Spawner {
    /// Makes a [`Mailbox`] that belongs to the calling thread. Traces show it under `name`.
    #[track_caller]
    pub fn mailbox(&self, name: impl Into<Name>) -> Mailbox {
        let site = self.core.recorder.site(name.into(), Location::caller());
        Mailbox {
            spawner: self.clone(),
            id: self.core.with_cx(|cx| drivers::open_mailbox(cx, site)),
            not_send: PhantomData,
        }
    }
}

impl Mailbox {
    /// Its address, to give to other threads.
    pub fn address(&self) -> Address {
        Address {
            scheduler: self.spawner.core.id,
            id: self.id,
        }
    }

    /// Runs the mail that is ready, the frame tier first, until there is none or `slice` has
    /// passed. Returns how many items it ran. It never sleeps.
    ///
    /// An item is not interrupted, and the first always starts, so that mail advances with any
    /// slice. To spread long work over frames, send it as a parallel job or a future that yields.
    pub fn run_for(&self, slice: Duration) -> usize {
        (self.spawner.core).with_cx(|cx| drivers::run_mail_for(cx, self.id, slice))
    }
}

impl Drop for Mailbox {
    fn drop(&mut self) {
        (self.spawner.core).with_cx(|cx| drivers::close_mailbox(cx, self.id));
    }
}

impl fmt::Debug for Mailbox {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Mailbox").field(&self.address()).finish()
    }
}

// As for a `Spawner`, a panic cannot leave it in a broken state.
impl std::panic::UnwindSafe for Mailbox {}
impl std::panic::RefUnwindSafe for Mailbox {}

impl<D> JobBuilder<'_, '_, D> {
    /// Binds the job to the thread that owns the [`Mailbox`] at `address`. That overrides
    /// [`may_block`](Self::may_block). With another scheduler's address the job fails.
    ///
    /// A loop, a reduction and [`run`](Self::run) belong to their caller, and panic if they are bound.
    pub fn on(mut self, address: &Address) -> Self {
        let options = &mut self.options;
        options.on = address.binding_in(&options.spawner.core);
        if options.on.is_none() {
            options.after.add(Key::FOREIGN, &options.spawner.core);
        }
        self
    }

    /// Binds a job whose closure is [`Homebound`].
    #[track_caller]
    pub(super) fn on_own(mut self, mailbox: &Mailbox) -> Self {
        assert!(
            mailbox.spawner.core.id == self.options.spawner.core.id,
            "the mailbox of a local job belongs to another scheduler"
        );
        self.options.on = Some(Binding {
            mailbox: mailbox.id,
            is_local: true,
        });
        self
    }
}

/// Each of these panics if `mailbox` is another scheduler's.
impl<'job> JobBuilder<'_, 'job> {
    /// Schedules `job` for this thread, as mail, and returns at once. It need not be `Send`.
    #[track_caller]
    pub fn spawn_local(self, mailbox: &Mailbox, job: impl FnOnce() + 'job) -> JobHandle {
        let job = Homebound::new(job);
        self.on_own(mailbox).spawn(move || job.into_inner()())
    }

    /// [`spawn_local`](Self::spawn_local), keeping the value that `job` returns.
    #[track_caller]
    pub fn spawn_local_task<T: 'job>(
        self,
        mailbox: &Mailbox,
        job: impl FnOnce() -> T + 'job,
    ) -> Task<T> {
        Task::new(self.options.spawner, |promise| {
            self.spawn_local(mailbox, move || promise.keep(job()))
        })
    }
}
