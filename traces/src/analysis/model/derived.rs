//! Keeps what the analyses work out from a trace, so that the model need not know of them.

use std::any::{Any, TypeId};
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::OnceLock;

use super::Trace;

/// Something that follows from a trace alone, and is worth working out only once.
pub(crate) trait Derived: Any + Send + Sync + UnwindSafe + RefUnwindSafe {
    fn of(trace: &Trace) -> Self
    where
        Self: Sized;
}

/// One value of each type. It is a list that only grows, so a value can be lent for good.
#[derive(Default)]
pub(super) struct Kept(OnceLock<Box<Node>>);

struct Node {
    kind: TypeId,
    value: OnceLock<Box<dyn Derived>>,
    rest: Kept,
}

impl Trace {
    #[cfg(feature = "symbols")]
    pub(crate) fn forget<T: Derived>(&mut self) {
        let mut list = &mut self.kept;
        while let Some(node) = list.0.get_mut() {
            if node.kind == TypeId::of::<T>() {
                node.value.take();
            }
            list = &mut node.rest;
        }
    }

    /// The first call for a type computes it, and may ask for other types meanwhile.
    pub(crate) fn derived<T: Derived>(&self) -> &T {
        self.derived_or(|| T::of(self))
    }

    /// The same, for a caller that has its own way to the value.
    pub(crate) fn derived_or<T: Derived>(&self, make: impl FnOnce() -> T) -> &T {
        let kind = TypeId::of::<T>();
        let mut list = &self.kept;
        loop {
            let (value, rest) = Default::default();
            let node = list.0.get_or_init(|| Box::new(Node { kind, value, rest }));
            if node.kind == kind {
                let value: &dyn Any = &**node.value.get_or_init(|| Box::new(make()));
                return value.downcast_ref().expect("a node holds its own kind");
            }
            list = &node.rest;
        }
    }
}
