//! The mailboxes that a thread owns.

use std::cell::{Cell, RefCell};

use super::cx::Cx;
use crate::pool::mail::MailboxId;

/// Fails a mailbox's jobs, and takes it off its thread's list.
type Close = fn(Cx<'_>, MailboxId);

#[derive(Default)]
pub(crate) struct OwnMailboxes {
    /// Never borrowed while a job runs, because a job may open or drop one.
    open: RefCell<Vec<(MailboxId, Close)>>,
    /// Whether the list has any, in a form that costs other threads' waits one load.
    any: Cell<bool>,
    /// Mail items taken, for the weights of the priorities.
    pub(crate) turn: Cell<u8>,
}

impl OwnMailboxes {
    /// `close` is called if the thread ends first.
    pub(crate) fn add(&self, id: MailboxId, close: Close) {
        self.open.borrow_mut().push((id, close));
        self.any.set(true);
    }

    pub(crate) fn remove(&self, id: MailboxId) {
        let mut open = self.open.borrow_mut();
        open.retain(|&(own, _)| own != id);
        self.any.set(!open.is_empty());
    }

    pub(crate) fn contains(&self, id: MailboxId) -> bool {
        self.iter().any(|own| own == id)
    }

    #[inline]
    pub(crate) fn iter(&self) -> impl Iterator<Item = MailboxId> {
        (0..).map_while(|at| Some(self.open.borrow().get(at)?.0))
    }
}

impl Cx<'_> {
    /// The hints of the priorities that may have mail for this thread.
    #[inline(always)]
    pub(crate) fn unread_mail(self) -> u32 {
        match self.local.mailboxes.any.get() {
            true => self.unread_in_any_mailbox(),
            false => 0,
        }
    }

    #[inline(never)]
    fn unread_in_any_mailbox(self) -> u32 {
        let mailboxes = self.local.mailboxes.iter();
        mailboxes.fold(0, |hints, id| hints | self.core.pool.unread_mail(id))
    }

    /// Whether the mail in slot `index` is this thread's.
    pub(crate) fn owns_mail(self, index: u32) -> bool {
        let mailbox = self.core.pool.binding(index).mailbox;
        self.local.mailboxes.contains(mailbox)
    }

    /// For a thread that is ending.
    pub(super) fn close_mailboxes(self) {
        let last = || self.local.mailboxes.open.borrow().last().copied();
        while let Some((id, close)) = last() {
            close(self, id);
        }
    }
}
