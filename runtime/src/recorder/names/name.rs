//! Names for jobs, timers, counters and phases.

use std::collections::BTreeSet;
use std::fmt;

use crate::lock::RwLock;

static INTERNED: RwLock<BTreeSet<&'static str>> = RwLock::new(BTreeSet::new());

/// The name of a job, timer, counter or phase.
///
/// A string literal converts into one for free. [`Name::intern`] makes one at run time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Name(&'static str);

impl Name {
    /// How many different names [`Name::intern`] keeps.
    pub const LIMIT: usize = 16_384;

    /// The length at which a name is cut, in bytes.
    pub const MAX_BYTES: usize = 256;

    /// Stands for every new name once the limit is reached.
    pub const TOO_MANY: Name = Name(framewise_trace::format::TOO_MANY_NAMES);

    /// Keeps a copy of `text` for the rest of the process, or finds the copy made before.
    ///
    /// This takes a lock, so keep the result rather than call it for each job. Past
    /// [`Name::LIMIT`] different names it gives [`Name::TOO_MANY`], whose first use is
    /// [reported](crate::RecorderReport::TooManyNames). To tell many jobs of one kind apart, give
    /// them one name and a tag.
    pub fn intern(text: &str) -> Name {
        let text = cut(text, Self::MAX_BYTES);
        if let Some(known) = INTERNED.read().get(text) {
            return Name(known);
        }
        let mut interned = INTERNED.write();
        match interned.get(text) {
            Some(known) => Name(known),
            None if interned.len() >= Self::LIMIT => Self::TOO_MANY,
            None => {
                let kept: &'static str = Box::leak(text.into());
                interned.insert(kept);
                Name(kept)
            }
        }
    }

    /// Whether [`Name::intern`] made it. This takes a lock.
    pub(crate) fn is_interned(self) -> bool {
        let interned = INTERNED.read();
        interned
            .get(self.0)
            .is_some_and(|kept| std::ptr::eq(*kept, self.0))
    }

    /// The text.
    #[inline]
    pub const fn as_str(self) -> &'static str {
        self.0
    }
}

impl From<&'static str> for Name {
    #[inline]
    fn from(text: &'static str) -> Self {
        Name(text)
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.0)
    }
}

/// The longest start of `text` that fits in `bytes`.
pub(crate) fn cut(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}
