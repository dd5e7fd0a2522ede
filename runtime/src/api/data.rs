//! Data that the jobs of a scope declare, so that their edges follow from it (J8).

use std::cell::{Cell, RefCell};
use std::fmt;
use std::marker::PhantomData;
use std::ptr::NonNull;

use super::source::for_tuples;
use crate::context::Core;
use crate::graph::Dependencies;
use crate::jobs::key::Key;
use sealed::{Declared, Loan, Mode};

/// A value that the jobs of one scope can declare, from [`Scope::share`](crate::Scope::share).
///
/// The result is that of running the jobs in the order they were scheduled, though readers run side
/// by side. It stays on the thread that shared it, so that there is one such order.
pub struct Shared<'scope, T: ?Sized> {
    value: NonNull<T>,
    users: Users,
    /// Invariant in both: no other scope, and no shorter-lived `T`, may stand in.
    borrows: PhantomData<(&'scope mut &'scope (), *mut T)>,
}

impl<'scope, T: ?Sized> Shared<'scope, T> {
    /// # Safety
    /// `value` is valid, and is used in no other way, until the jobs of `'scope` have finished.
    pub(super) unsafe fn new(value: NonNull<T>) -> Self {
        Self {
            value,
            users: Users::default(),
            borrows: PhantomData,
        }
    }

    /// Declares that a job reads the value. It is lent a `&T`.
    pub fn read(&self) -> Read<'_, 'scope, T>
    where
        T: Sync,
    {
        Read(self)
    }

    /// Declares that a job writes the value. It is lent a `&mut T`.
    pub fn write(&self) -> Write<'_, 'scope, T>
    where
        T: Send,
    {
        Write(self)
    }

    /// Declares that a job on this thread, from [`spawn_local`](crate::JobBuilder::spawn_local) or
    /// [`run`](crate::JobBuilder::run), writes the value. It need not be `Send`.
    pub fn write_local(&self) -> WriteLocal<'_, 'scope, T> {
        WriteLocal(self)
    }
}

impl<T: ?Sized> fmt::Debug for Shared<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Shared<{}>", std::any::type_name::<T>())
    }
}

/// The jobs that the next user of a value must wait for.
#[doc(hidden)]
#[derive(Default)]
pub struct Users {
    writer: Cell<Option<Key>>,
    /// Those since the writer, each of which waits for it.
    readers: RefCell<Dependencies>,
    /// How the job that is being checked has declared it so far.
    declared: Cell<Option<Mode>>,
}

/// Panics if `access` declares a value twice, with a write among them.
#[track_caller]
pub(super) fn check_conflicts(access: &impl Declared) {
    let mut conflict = None;
    access.visit(&mut |users, mode, name| {
        if users
            .declared
            .replace(Some(mode))
            .is_some_and(|earlier| earlier == Mode::Write || mode == Mode::Write)
        {
            conflict = Some(name);
        }
    });
    access.visit(&mut |users, _, _| users.declared.set(None));
    if let Some(name) = conflict {
        panic!(
            "a job declares the same `{name}` twice, and writes it: declare it once, with `write()`"
        );
    }
}

/// Gathers what a job with `access` must wait for.
pub(super) fn add_edges(access: &impl Declared, after: &mut Dependencies, core: &Core) {
    access.visit(&mut |users, mode, _| {
        let readers = *users.readers.borrow();
        match mode == Mode::Write && !readers.is_empty() {
            true => readers.iter().for_each(|reader| after.add(reader, core)),
            false => users
                .writer
                .get()
                .into_iter()
                .for_each(|writer| after.add(writer, core)),
        }
    });
}

/// Makes later users wait for `job`. It must follow `add_edges` with no other declaration between.
pub(super) fn add_user(access: &impl Declared, job: Key, core: &Core) {
    access.visit(&mut |users, mode, _| match mode {
        Mode::Read => users.readers.borrow_mut().add(job, core),
        Mode::Write => {
            users.writer.set(Some(job));
            users.readers.take();
        }
    });
}

/// What a job can declare [`with`](crate::JobBuilder::with): a [`Read`] or a [`Write`], or a tuple,
/// `Option` or `Vec` of these, nested as you like. The job is lent references in the same shape.
///
/// Only this crate can implement it.
pub trait Access<'scope>: LocalAccess<'scope> {}

/// An [`Access`] that may also hold a [`WriteLocal`], for a job that stays on its thread.
pub trait LocalAccess<'scope>: Declared<Loan: 'scope> {}

/// An [`Access`] with no write in it, which the batches of a parallel job can therefore share.
pub trait ReadOnly: Declared {}

/// The references that a job with access `A` is lent for `'a`, the time that it runs.
pub type Lent<'a, A> = <<A as Declared>::Loan as Lend<'a>>::Ref;

/// Gives [`Lent`] its type. `Implied` limits `'a` to the lifetimes that the data outlives.
pub trait Lend<'a, Implied = &'a Self> {
    /// The references.
    type Ref;

    /// # Safety
    /// It is the job's turn at the data for all of `'a`, and a loan with a write is lent only once.
    #[doc(hidden)]
    unsafe fn lend(&'a self) -> Self::Ref;
}

pub(super) mod sealed {
    use super::{Lend, Users};

    #[derive(Clone, Copy, PartialEq, Eq)]
    pub enum Mode {
        Read,
        Write,
    }

    pub trait Declared {
        /// The pointers alone, which go with the job.
        type Loan: for<'a> Lend<'a> + Send + Sync;

        /// Visits each value, with the name of its type.
        fn visit(&self, visit: &mut impl FnMut(&Users, Mode, &'static str));

        fn loan(&self) -> Self::Loan;
    }

    pub struct Loan<T: ?Sized, const WRITE: bool>(pub(super) std::ptr::NonNull<T>);
}

/// The data of a job that has declared none.
#[derive(Debug)]
pub struct NoData(pub(super) ());

/// A declaration that a job reads a [`Shared`] value.
#[derive(Debug)]
pub struct Read<'a, 'scope, T: ?Sized>(&'a Shared<'scope, T>);

/// A declaration that a job writes a [`Shared`] value.
#[derive(Debug)]
pub struct Write<'a, 'scope, T: ?Sized>(&'a Shared<'scope, T>);

/// A declaration that a job writes a [`Shared`] value without leaving its thread.
#[derive(Debug)]
pub struct WriteLocal<'a, 'scope, T: ?Sized>(&'a Shared<'scope, T>);

// SAFETY: a loan is only a pointer until it is lent, and `read` and `write` have required the
// `Sync` or `Send` that the reference needs. One from `write_local` is no `Access`, so it is lent
// only on the thread that shared the value. Only loans with no write are lent by several threads.
unsafe impl<T: ?Sized, const WRITE: bool> Send for Loan<T, WRITE> {}
// SAFETY: as above.
unsafe impl<T: ?Sized, const WRITE: bool> Sync for Loan<T, WRITE> {}

impl<'a, T: ?Sized> Lend<'a> for Loan<T, false> {
    type Ref = &'a T;

    #[inline]
    unsafe fn lend(&'a self) -> &'a T {
        // SAFETY: the value outlives the scope, and in a reader's turn no job writes it.
        unsafe { self.0.as_ref() }
    }
}

impl<'a, T: ?Sized> Lend<'a> for Loan<T, true> {
    type Ref = &'a mut T;

    #[inline]
    unsafe fn lend(&'a self) -> &'a mut T {
        // SAFETY: the value outlives the scope, and in a writer's turn no other job uses it.
        unsafe { &mut *self.0.as_ptr() }
    }
}

macro_rules! one_value {
    ($Access:ident, $mode:ident, $writes:literal) => {
        impl<'scope, T: ?Sized + 'scope> LocalAccess<'scope> for $Access<'_, 'scope, T> {}

        impl<T: ?Sized> Declared for $Access<'_, '_, T> {
            type Loan = Loan<T, $writes>;

            #[inline]
            fn visit(&self, visit: &mut impl FnMut(&Users, Mode, &'static str)) {
                visit(&self.0.users, Mode::$mode, std::any::type_name::<T>());
            }

            #[inline]
            fn loan(&self) -> Self::Loan {
                Loan(self.0.value)
            }
        }
    };
}

one_value!(Read, Read, false);
one_value!(Write, Write, true);
one_value!(WriteLocal, Write, true);
impl<'scope, T: ?Sized + 'scope> Access<'scope> for Read<'_, 'scope, T> {}
impl<'scope, T: ?Sized + 'scope> Access<'scope> for Write<'_, 'scope, T> {}
impl<T: ?Sized> ReadOnly for Read<'_, '_, T> {}

macro_rules! collection {
    ($Collection:ident, |$items:ident, $each:ident| $map:expr) => {
        impl<'scope, A: Access<'scope>> Access<'scope> for $Collection<A> {}
        impl<'scope, A: LocalAccess<'scope>> LocalAccess<'scope> for $Collection<A> {}
        impl<A: ReadOnly> ReadOnly for $Collection<A> {}

        impl<A: Declared> Declared for $Collection<A> {
            type Loan = $Collection<A::Loan>;

            fn visit(&self, visit: &mut impl FnMut(&Users, Mode, &'static str)) {
                self.iter().for_each(|access| access.visit(visit));
            }

            fn loan(&self) -> Self::Loan {
                let ($items, $each) = (self, A::loan);
                $map
            }
        }

        impl<'a, L: Lend<'a>> Lend<'a> for $Collection<L> {
            type Ref = $Collection<L::Ref>;

            unsafe fn lend(&'a self) -> Self::Ref {
                // SAFETY: the caller's promise covers each part.
                let ($items, $each) = (self, |loan: &'a L| unsafe { loan.lend() });
                $map
            }
        }
    };
}

collection!(Option, |items, each| items.as_ref().map(each));
collection!(Vec, |items, each| items.iter().map(each).collect());

macro_rules! tuple {
    ($($A:ident $at:tt),+) => {
        impl<'scope, $($A: Access<'scope>),+> Access<'scope> for ($($A,)+) {}
        impl<'scope, $($A: LocalAccess<'scope>),+> LocalAccess<'scope> for ($($A,)+) {}
        impl<$($A: ReadOnly),+> ReadOnly for ($($A,)+) {}

        impl<$($A: Declared),+> Declared for ($($A,)+) {
            type Loan = ($($A::Loan,)+);

            #[inline]
            fn visit(&self, visit: &mut impl FnMut(&Users, Mode, &'static str)) {
                $(self.$at.visit(visit);)+
            }

            #[inline]
            fn loan(&self) -> Self::Loan {
                ($(self.$at.loan(),)+)
            }
        }

        impl<'a, $($A: Lend<'a>),+> Lend<'a> for ($($A,)+) {
            type Ref = ($($A::Ref,)+);

            #[inline]
            unsafe fn lend(&'a self) -> Self::Ref {
                // SAFETY: the caller's promise covers each part.
                unsafe { ($(self.$at.lend(),)+) }
            }
        }
    };
}

for_tuples!(tuple);
