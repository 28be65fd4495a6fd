//! Keeps track of what a piece of work has read, so that a gap under a conclusion cannot get lost on its way.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;

use super::Read;
use crate::model::{FailureKind, Gap, Moment};

#[derive(Clone, Default)]
struct Marks {
    gaps: BTreeMap<(String, FailureKind), String>,
    pending: bool,
    oldest: Option<Moment>,
}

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

    fn apart<T>(&self, work: impl FnOnce() -> T) -> (T, Marks) {
        let outer = self.0.take();
        let value = work();
        (value, self.0.replace(outer))
    }

    fn follow(&self, marks: &Marks) {
        marks.oldest.inspect(|at| self.read(*at));
        let mut own = self.0.borrow_mut();
        own.pending |= marks.pending;
        for (key, detail) in &marks.gaps {
            if !own.gaps.contains_key(key) {
                own.gaps.insert(key.clone(), detail.clone());
            }
        }
    }

    pub fn attempt<T>(&self, now: Moment, work: impl FnOnce() -> T) -> Read<T> {
        let (value, marks) = self.apart(work);
        self.follow(&marks);
        let (at, pending) = (marks.oldest.unwrap_or(now), marks.pending);
        match into_gaps(marks).next() {
            _ if pending => Read::Pending,
            Some(gap) => Read::Partial(value, gap, at),
            None => Read::Complete(value, at),
        }
    }

    pub fn ignoring_gaps<T>(&self, work: impl FnOnce() -> T) -> T {
        let (value, marks) = self.apart(work);
        self.follow(&Marks {
            pending: marks.pending,
            ..Marks::default()
        });
        value
    }

    pub fn remember<'m, T>(&self, memo: &'m Memo<T>, work: impl FnOnce() -> T) -> &'m T {
        let (value, marks) = memo.0.get_or_init(|| self.apart(work));
        self.follow(marks);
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
