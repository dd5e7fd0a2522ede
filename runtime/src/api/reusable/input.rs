//! The data that a graph is lent for each run, and that its nodes declare.

use std::any::TypeId;
use std::fmt;
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ptr::NonNull;

use crate::api::source::for_tuples;
use crate::graph::Plan;
use sealed::{Declared, Name};

/// Stands for a `T` that each run of a [`Graph`](crate::Graph) is lent. From
/// [`GraphBuilder::input`](crate::GraphBuilder::input).
///
/// The result of a run is that of running the nodes in the order they were added, though readers
/// run side by side.
pub struct GraphInput<T: ?Sized + 'static> {
    graph: u64,
    index: usize,
    /// Invariant, and `Send` whatever `T` is: it holds no `T`.
    of: PhantomData<fn(*mut T) -> *mut T>,
}

impl<T: ?Sized> GraphInput<T> {
    /// Declares that a node reads the value. It is lent a `&T`.
    pub fn read(self) -> InputRead<T>
    where
        T: Sync,
    {
        InputRead(self)
    }

    /// Declares that a node writes the value. It is lent a `&mut T`.
    pub fn write(self) -> InputWrite<T>
    where
        T: Send,
    {
        InputWrite(self)
    }

    /// Declares that a [local](crate::NodeBuilder::add_local) node writes the value. It need not be
    /// `Send`.
    pub fn write_local(self) -> InputWriteLocal<T> {
        InputWriteLocal(self)
    }

    fn name(self) -> Name {
        Name {
            graph: self.graph,
            index: self.index,
            of: TypeId::of::<T>(),
        }
    }
}

impl<T: ?Sized> Clone for GraphInput<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: ?Sized> Copy for GraphInput<T> {}

impl<T: ?Sized> fmt::Debug for GraphInput<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "GraphInput<{}>", std::any::type_name::<T>())
    }
}

/// A graph's inputs, and what each has been lent.
#[derive(Default)]
pub struct Loans(Vec<Loan>);

pub(super) struct Loan {
    pub(super) name: &'static str,
    of: TypeId,
    /// The nodes that declare it, in order, and whether each writes it.
    pub(super) users: Vec<(u32, bool)>,
    /// The last of them that does.
    pub(super) writer: Option<u32>,
    /// Whether it may be written. `None` if it has not been lent.
    lent: Option<bool>,
    /// A `NonNull` to its type, which may be a wide pointer.
    pointer: MaybeUninit<[*const (); 2]>,
}

// SAFETY: the pointers are followed only by `lend`, and `read` and `write` have required the `Sync`
// or `Send` that the reference needs. `write_local` is lent only on the thread that lent the value.
unsafe impl Send for Loans {}
// SAFETY: as above.
unsafe impl Sync for Loans {}

impl Loans {
    pub(super) fn add<T: ?Sized>(&mut self, graph: u64, name: &'static str) -> GraphInput<T> {
        self.0.push(Loan {
            name,
            of: TypeId::of::<T>(),
            users: Vec::new(),
            writer: None,
            lent: None,
            pointer: MaybeUninit::uninit(),
        });
        GraphInput {
            graph,
            index: self.0.len() - 1,
            of: PhantomData,
        }
    }

    /// `None` if the input is not one of `graph`'s. The type is checked too, because a plugin's copy
    /// of Framewise numbers its graphs by itself.
    pub(super) fn find(&mut self, graph: u64, input: Name) -> Option<&mut Loan> {
        (self.0.get_mut(input.index)).filter(|loan| input.graph == graph && input.of == loan.of)
    }

    #[track_caller]
    pub(super) fn set<T: ?Sized>(
        &mut self,
        graph: u64,
        input: GraphInput<T>,
        value: NonNull<T>,
        may_write: bool,
    ) {
        const { assert!(size_of::<NonNull<T>>() <= size_of::<[*const (); 2]>()) };
        let loan = (self.find(graph, input.name())).expect("the input belongs to another graph");
        // SAFETY: it fits, and every pointer has the same alignment.
        unsafe { loan.pointer.as_mut_ptr().cast::<NonNull<T>>().write(value) };
        loan.lent = Some(may_write);
    }

    pub(super) fn clear(&mut self) {
        self.0.iter_mut().for_each(|loan| loan.lent = None);
    }

    /// Panics unless each node that is on has been lent all that it declares.
    #[track_caller]
    pub(super) fn assert_enough(&self, plan: &Plan) {
        for loan in self.0.iter().filter(|loan| loan.lent != Some(true)) {
            for &(node, writes) in &loan.users {
                let (node, input) = (&plan.nodes[node as usize], loan.name);
                if !node.is_off && (writes || loan.lent.is_none()) {
                    let node = node.options.site.name();
                    match loan.lent {
                        None => panic!("node \"{node}\" needs \"{input}\", which was not lent"),
                        Some(_) => panic!(
                            "node \"{node}\" writes \"{input}\": lend it with `lend`, not `lend_ref`"
                        ),
                    }
                }
            }
        }
    }

    /// # Safety
    /// `find` has accepted `input`, and it has been lent.
    #[inline]
    unsafe fn get<T: ?Sized>(&self, input: GraphInput<T>) -> NonNull<T> {
        let pointer = self.0[input.index].pointer.as_ptr();
        // SAFETY: `set` wrote a pointer to the same type.
        unsafe { pointer.cast::<NonNull<T>>().read() }
    }
}

pub(super) mod sealed {
    use std::any::TypeId;

    /// An input, with its type erased.
    #[derive(Clone, Copy)]
    pub struct Name {
        pub(super) graph: u64,
        pub(super) index: usize,
        pub(super) of: TypeId,
    }

    pub trait Declared: Send + Sync + 'static {
        /// Visits each input, and says whether it is written.
        fn visit(&self, visit: &mut impl FnMut(Name, bool));
    }
}

/// A [`NodeAccess`] that may also hold an [`InputWriteLocal`], for a node that stays on its thread.
pub trait LocalNodeAccess: Declared {
    /// The references that the node is lent for `'a`, the time that it runs.
    type Lent<'a>;

    /// # Safety
    /// `loans` has what this declares. It is the node's turn at that for all of `'a`, and an access
    /// with a write is lent only once in that time.
    #[doc(hidden)]
    unsafe fn lend<'a>(&'a self, loans: &'a Loans) -> Self::Lent<'a>;
}

/// What a node can declare [`with`](crate::NodeBuilder::with): an [`InputRead`] or an
/// [`InputWrite`], or a tuple, `Option` or `Vec` of these, nested as you like. The node is lent
/// references in the same shape, but for a `Vec`, which becomes a [`LentEach`].
///
/// Only this crate can implement it.
pub trait NodeAccess: LocalNodeAccess {}

/// A [`NodeAccess`] with no write in it, which the batches of a parallel node can therefore share.
pub trait ReadOnlyNodeAccess: NodeAccess {}

macro_rules! one_input {
    ($(#[$doc:meta])* $Access:ident, $writes:literal, $Lent:ty, $borrow:ident) => {
        $(#[$doc])*
        #[derive(Debug)]
        pub struct $Access<T: ?Sized + 'static>(GraphInput<T>);

        impl<T: ?Sized> Declared for $Access<T> {
            fn visit(&self, visit: &mut impl FnMut(Name, bool)) {
                visit(self.0.name(), $writes);
            }
        }

        impl<T: ?Sized> LocalNodeAccess for $Access<T> {
            type Lent<'a> = $Lent;

            #[inline]
            unsafe fn lend<'a>(&'a self, loans: &'a Loans) -> $Lent {
                // SAFETY: the value outlives the run, and no node that conflicts runs meanwhile.
                unsafe { loans.get(self.0).$borrow() }
            }
        }
    };
}

one_input! {
    /// A declaration that a node reads a [`GraphInput`].
    InputRead, false, &'a T, as_ref
}
one_input! {
    /// A declaration that a node writes a [`GraphInput`].
    InputWrite, true, &'a mut T, as_mut
}
one_input! {
    /// A declaration that a node writes a [`GraphInput`] without leaving its thread.
    InputWriteLocal, true, &'a mut T, as_mut
}
impl<T: ?Sized> NodeAccess for InputRead<T> {}
impl<T: ?Sized> NodeAccess for InputWrite<T> {}
impl<T: ?Sized> ReadOnlyNodeAccess for InputRead<T> {}

macro_rules! shapes {
    ($Shape:ty: $($A:ident),*) => {
        impl<$($A: NodeAccess),*> NodeAccess for $Shape {}
        impl<$($A: ReadOnlyNodeAccess),*> ReadOnlyNodeAccess for $Shape {}
    };
}

shapes!(Option<A>: A);
shapes!(Vec<A>: A);

impl<A: Declared> Declared for Option<A> {
    fn visit(&self, visit: &mut impl FnMut(Name, bool)) {
        self.as_ref().inspect(|access| access.visit(visit));
    }
}

impl<A: LocalNodeAccess> LocalNodeAccess for Option<A> {
    type Lent<'a> = Option<A::Lent<'a>>;

    #[inline]
    unsafe fn lend<'a>(&'a self, loans: &'a Loans) -> Self::Lent<'a> {
        // SAFETY: the caller's promise covers each part.
        self.as_ref().map(|access| unsafe { access.lend(loans) })
    }
}

impl<A: Declared> Declared for Vec<A> {
    fn visit(&self, visit: &mut impl FnMut(Name, bool)) {
        self.iter().for_each(|access| access.visit(visit));
    }
}

impl<A: LocalNodeAccess> LocalNodeAccess for Vec<A> {
    type Lent<'a> = LentEach<'a, A>;

    #[inline]
    unsafe fn lend<'a>(&'a self, loans: &'a Loans) -> Self::Lent<'a> {
        LentEach {
            rest: self.iter(),
            loans,
            lends: PhantomData,
        }
    }
}

/// What a node is lent for a `Vec` of declarations: the references of each in turn, so that
/// nothing is allocated.
pub struct LentEach<'a, A: LocalNodeAccess> {
    rest: std::slice::Iter<'a, A>,
    loans: &'a Loans,
    /// It is `Send` only if they are.
    lends: PhantomData<A::Lent<'a>>,
}

impl<'a, A: LocalNodeAccess> Iterator for LentEach<'a, A> {
    type Item = A::Lent<'a>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        // SAFETY: the promise made for the `Vec` covers each part, and each is lent once.
        (self.rest.next()).map(|access| unsafe { access.lend(self.loans) })
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.rest.size_hint()
    }
}

impl<A: LocalNodeAccess> ExactSizeIterator for LentEach<'_, A> {}

impl<A: LocalNodeAccess> fmt::Debug for LentEach<'_, A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("LentEach").field(&self.len()).finish()
    }
}

macro_rules! tuple {
    ($($A:ident $at:tt),+) => {
        shapes!(($($A,)+): $($A),+);

        impl<$($A: Declared),+> Declared for ($($A,)+) {
            fn visit(&self, visit: &mut impl FnMut(Name, bool)) {
                $(self.$at.visit(visit);)+
            }
        }

        impl<$($A: LocalNodeAccess),+> LocalNodeAccess for ($($A,)+) {
            type Lent<'a> = ($($A::Lent<'a>,)+);

            #[inline]
            unsafe fn lend<'a>(&'a self, loans: &'a Loans) -> Self::Lent<'a> {
                // SAFETY: the caller's promise covers each part.
                unsafe { ($(self.$at.lend(loans),)+) }
            }
        }
    };
}

for_tuples!(tuple);
