//! Keeps track of what a piece of work has read, so that a gap under a conclusion cannot get lost on its way.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;

use super::read::Read;
use crate::model::{FailureKind, Gap, Moment};

/// What some reads met: their gaps, whether any is still to be made, and the time of the oldest.
#[derive(Clone, Default)]
struct Marks {
    gaps: BTreeMap<(String, FailureKind), String>,
    pending: bool,
    oldest: Option<Moment>,
}

/// The marks of the piece of work in hand.
#[derive(Default)]
pub(super) struct Trail(RefCell<Marks>);

impl Trail {
    pub fn read(&self, at: Moment) {
        let oldest = &mut self.0.borrow_mut().oldest;
        *oldest = Some(oldest.map_or(at, |known| known.min(at)));
    }

    pub fn gap(&self, gap: Gap) {
        self.0
            .borrow_mut()
            .gaps
            .entry((gap.what, gap.why))
            .or_insert(gap.detail);
    }

    pub fn pending(&self) {
        self.0.borrow_mut().pending = true;
    }

    /// Runs the work with marks of its own, and leaves the outer ones as they were.
    fn isolate<T>(&self, work: impl FnOnce() -> T) -> (T, Marks) {
        let outer = self.0.take();
        let value = work();
        (value, self.0.replace(outer))
    }

    fn merge(&self, marks: &Marks) {
        if let Some(at) = marks.oldest {
            self.read(at);
        }
        let mut own = self.0.borrow_mut();
        own.pending |= marks.pending;
        for (key, detail) in &marks.gaps {
            if !own.gaps.contains_key(key) {
                own.gaps.insert(key.clone(), detail.clone());
            }
        }
    }

    pub fn attempt<T>(&self, now: Moment, work: impl FnOnce() -> T) -> Read<T> {
        let (value, marks) = self.isolate(work);
        self.merge(&marks);
        if marks.pending {
            return Read::Pending;
        }
        let at = marks.oldest.unwrap_or(now);
        match into_gaps(marks).next() {
            Some(gap) => Read::Partial(value, gap, at),
            None => Read::Complete(value, at),
        }
    }

    pub fn ignoring_gaps<T>(&self, work: impl FnOnce() -> T) -> T {
        let (value, marks) = self.isolate(work);
        // A pending read still counts, since its answer may change the value.
        self.merge(&Marks {
            pending: marks.pending,
            ..Marks::default()
        });
        value
    }

    pub fn remember<'m, T>(&self, memo: &'m Memo<T>, work: impl FnOnce() -> T) -> &'m T {
        let (value, marks) = memo.0.get_or_init(|| self.isolate(work));
        self.merge(marks);
        value
    }

    pub fn into_gaps(self) -> Vec<Gap> {
        into_gaps(self.0.into_inner()).collect()
    }
}

fn into_gaps(marks: Marks) -> impl Iterator<Item = Gap> {
    marks
        .gaps
        .into_iter()
        .map(|((what, why), detail)| Gap { what, why, detail })
}

/// Something that is worked out once. Each use of it meets the gaps that the first one did.
pub struct Memo<T>(OnceCell<(T, Marks)>);

impl<T> Default for Memo<T> {
    fn default() -> Self {
        Self(OnceCell::new())
    }
}
