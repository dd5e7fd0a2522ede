//! Jobs that only one thread may run: which they are, and what a cause says of them.

use foldhash::HashMap;

use super::ledger::Charge;
use super::path::{Step, Walk};
use super::words::{Time, named, thread};
use super::{Cause, CauseKind};
use crate::analysis::model::Derived;
use crate::analysis::{Entry, FrameInfo, Trace};
use crate::format::{JobId, MarkKind, SiteId, ThreadId};

/// Each job that was posted, with its mailbox's name and owner.
struct Posts(HashMap<JobId, (SiteId, ThreadId)>);

impl Derived for Posts {
    fn of(trace: &Trace) -> Self {
        let marks = trace.lanes().flat_map(|lane| lane.marks());
        let posts = marks.filter_map(|mark| match mark.kind {
            MarkKind::Posted(job, mailbox, owner) => Some((job, (mailbox, owner))),
            _ => None,
        });
        Posts(posts.collect())
    }
}

/// If `job` is mail, says where it is, as in `the mailbox "gl" of thread "render"`.
pub(super) fn mailbox(trace: &Trace, job: JobId) -> Option<String> {
    let &(name, owner) = trace.derived::<Posts>().0.get(&job)?;
    let (name, owner) = (trace.name(name), thread(trace, owner));
    Some(format!("the mailbox \"{name}\" of {owner}"))
}

pub(super) fn is_mail(entry: Entry<'_>) -> bool {
    let posts = &entry.lane().trace().derived::<Posts>().0;
    !posts.is_empty() && entry.job().is_some_and(|job| posts.contains_key(&job))
}

/// The mail that `charge` lies in.
pub(super) fn charged<'t>(trace: &'t Trace, charge: &Charge) -> Option<Entry<'t>> {
    let item = trace.entry(charge.span.entry?)?.owner()?;
    is_mail(item).then_some(item)
}

/// What happened, if background mail held up its owner's frame.
pub(super) fn ran_long(trace: &Trace, charge: &Charge) -> Option<String> {
    let item = charged(trace, charge)?;
    Some(format!(
        "The background job {} ran from {}, and its longest item took {}.",
        named(trace, item.site()?),
        mailbox(trace, item.job()?)?,
        Time(item.duration()),
    ))
}

/// Says so if `cause` matters because it kept its thread from mail that the frame needed.
pub(super) fn mention_delay(trace: &Trace, frame: &FrameInfo, cause: &mut Cause) -> Option<()> {
    if cause.kind == CauseKind::Preempted || trace.derived::<Posts>().0.is_empty() {
        return None;
    }
    let span = &cause.span;
    let middle = span.time.start.midpoint(span.time.end);
    let is_there =
        |step: &Step<'_>| step.lane.thread() == span.thread && step.time.contains(&middle);
    let mail = Walk::new(trace, frame)?.find(is_there)?.delayed?;
    let mail = mail.is_item().then_some(mail)?;
    cause.sentence += &format!(
        " Meanwhile the frame needed {}, which stood for {} in {}.",
        named(trace, mail.site()?),
        Time(mail.start().saturating_sub(mail.ready())),
        mailbox(trace, mail.job()?)?,
    );
    cause.remedy += " Or have that thread call `run_for` sooner: no other may run its mail.";
    Some(())
}
