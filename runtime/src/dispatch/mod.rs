//! Using a seat: taking the next item, running it, and giving the seat up to another thread.

mod aside;
mod claim;
mod mail;
mod run;
mod run_here;
mod slow_steal;
mod take;

pub(crate) use aside::{
    away_from_others, block, blocking, come_back, hand_over, leave_scheduler, line, seated,
    step_aside, unblock, vacate, wait_for_seat,
};
pub(crate) use claim::{Item, claim_job};
pub(crate) use mail::{ALL_MAIL, take_mail};
pub(crate) use run::{run, run_now};
pub(crate) use run_here::run_here;
pub(crate) use take::{Next, Tiers, run_items, take};
