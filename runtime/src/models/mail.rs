//! Mail against an owner that goes to sleep, and against a mailbox that closes.

use super::harness::{Plain, check, helpers, outside, pool, spawn, with};
use crate::Priority::Background;

#[test]
fn mail_posted_as_its_owner_parks_is_run() {
    check(2, || {
        with(helpers(1), |jobs| {
            let (main, signal, data) =
                (jobs.mailbox("main"), jobs.signal("done"), Plain::default());
            let (address, done, write) = (main.address(), signal.handle(), data.adder());
            let sender = outside(jobs, move |jobs| {
                write();
                jobs.job("mail")
                    .on(&address)
                    .spawn(move || (write(), signal.set()).1);
            });
            jobs.complete(done).unwrap();
            assert_eq!(data.get(), 2);
            sender.join().unwrap();
        });
    });
}

/// The mail is ready from the start, and only the job's wait makes the owner need it.
#[test]
fn a_job_that_begins_to_wait_for_old_mail_rouses_the_owner() {
    check(1, || {
        with(pool(1), |jobs| {
            let (main, inner) = (jobs.mailbox("main"), jobs.spawner());
            let mail = jobs.job("mail").priority(Background).on(&main.address());
            let mail = mail.spawn(|| ());
            let job = jobs.job("job").spawn(move || inner.complete(mail).unwrap());
            jobs.wait(job).unwrap();
        });
    });
}

#[test]
fn two_owners_that_wait_for_each_others_mail_both_go_on() {
    check(1, || {
        with(helpers(2), |jobs| {
            let own_mail = |jobs: &crate::Spawner| {
                let mailbox = jobs.mailbox("owner");
                let mail = jobs.job("mail").priority(Background);
                (mail.on(&mailbox.address()).spawn(|| ()), mailbox)
            };
            let (send, receive) = loom::sync::mpsc::channel();
            let (first, mailbox) = own_mail(jobs);
            let other = outside(jobs, move |jobs| {
                let (second, mailbox) = own_mail(jobs);
                send.send(second).unwrap();
                jobs.complete(first).unwrap();
                mailbox.run_for(std::time::Duration::MAX);
            });
            jobs.complete(receive.recv().unwrap()).unwrap();
            mailbox.run_for(std::time::Duration::MAX);
            other.join().unwrap();
        });
    });
}

#[test]
fn mail_sent_as_its_mailbox_closes_fails() {
    check(2, || {
        with(helpers(2), |jobs| {
            let main = jobs.mailbox("main");
            let address = main.address();
            let sender = outside(jobs, move |jobs| {
                let mail = jobs.job("mail").on(&address).spawn(|| unreachable!());
                jobs.complete_only(mail).unwrap_err();
            });
            drop(main);
            sender.join().unwrap();
        });
    });
}

#[test]
fn local_mail_released_as_its_mailbox_closes_is_dropped_by_the_owner() {
    check(2, || {
        with(helpers(2), |jobs| {
            let (main, signal) = (jobs.mailbox("main"), jobs.signal("go"));
            let held = std::rc::Rc::new(());
            let kept = std::rc::Rc::clone(&held);
            let mail = jobs.job("mail").after(&signal);
            let mail = mail.spawn_local(&main, move || drop(kept));
            let releaser = spawn(move || signal.set());
            drop(main);
            assert_eq!(std::rc::Rc::strong_count(&held), 1);
            jobs.complete(mail).unwrap_err();
            releaser.join().unwrap();
        });
    });
}
