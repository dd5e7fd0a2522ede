//! Taking the next item from the thread's own mailboxes.

use framewise_trace::format::Source;

use super::claim::{Item, claim};
use super::take::whose_turn;
use crate::context::Cx;
use crate::jobs::route::Route;
use crate::pool::mail::MailboxId;
use crate::pool::ready::Hints;
use crate::{Priority, graph};

/// The hints of all four priorities.
pub(crate) const ALL_MAIL: u32 = Hints::FRAME_ITEMS | Hints::of(Priority::Background);

/// Takes an item from `mailbox`, of one of the priorities in `hints`. The frame priorities take
/// turns as they do on a seat (T2), and the background gets what is left.
pub(crate) fn take_mail(cx: Cx<'_>, mailbox: MailboxId, hints: u32) -> Option<Item> {
    let (pool, turn) = (&cx.core.pool, &cx.local.mailboxes.turn);
    loop {
        let priority = whose_turn(turn.get(), pool.unread_mail(mailbox) & hints)?;
        let Some(entry) = pool.pop_mail(mailbox, priority) else {
            continue;
        };
        let item = claim(cx, entry.index(), Source::Shared, |state| {
            entry.matches(state)
                && state.route() == Route::Mail
                && state.priority() == priority
                && pool.binding(entry.index()).mailbox == mailbox
        });
        if let Some(item) = item {
            turn.update(|turn| turn.wrapping_add(1));
            if item.has_more {
                graph::offer(cx, item.key, item.state, false);
            }
            return Some(item);
        }
    }
}
