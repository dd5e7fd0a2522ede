//! Calls that may sleep, made without a seat.

use framewise_trace::format::SpanKind;

use crate::context::{Active, Cx};
use crate::unwind::OnExit;
use crate::{dispatch, graph};

/// Runs `f` without a seat. `top` is the innermost job.
pub(crate) fn blocking<R>(cx: Cx<'_>, top: &Active, f: impl FnOnce() -> R) -> R {
    if top.blocked.replace(true) {
        return f();
    }
    graph::offer_all_halves(cx);
    cx.begin_span(SpanKind::Blocking);
    let line = dispatch::block(cx);
    let _resume = OnExit(|| {
        cx.end_span(None);
        dispatch::unblock(cx, line);
        top.blocked.set(false);
    });
    f()
}
