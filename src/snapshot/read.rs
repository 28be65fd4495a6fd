//! What a read gives. There is no way to the objects that does not pass the question of whether they are all there.

use crate::model::{Failure, Gap, Moment, Object};

/// Something read from the cluster, or worked out from what was, with the time of the oldest read in it.
#[derive(Clone, Debug)]
#[must_use]
pub enum Read<T> {
    Complete(T, Moment),
    /// There may be more than this.
    Partial(T, Gap, Moment),
    /// It has been asked for, and the diagnosis will be repeated.
    Pending,
}

impl<T> Read<T> {
    /// The only way to learn that something is not there.
    pub fn complete(self) -> Option<T> {
        match self {
            Self::Complete(value, _) => Some(value),
            Self::Partial(..) | Self::Pending => None,
        }
    }

    /// Enough to find what is there, and no proof that anything else is not.
    pub fn allow_partial(self) -> T
    where
        T: Default,
    {
        match self {
            Self::Complete(value, _) | Self::Partial(value, ..) => value,
            Self::Pending => T::default(),
        }
    }

    pub fn is_complete(&self) -> bool {
        matches!(self, Self::Complete(..))
    }

    pub fn is_pending(&self) -> bool {
        matches!(self, Self::Pending)
    }

    pub fn gap(&self) -> Option<&Gap> {
        match self {
            Self::Partial(_, gap, _) => Some(gap),
            Self::Complete(..) | Self::Pending => None,
        }
    }

    pub fn moment(&self) -> Option<Moment> {
        match self {
            Self::Complete(_, at) | Self::Partial(_, _, at) => Some(*at),
            Self::Pending => None,
        }
    }
}

/// The objects of one type, sorted by namespace and name.
pub type List<'a> = Read<&'a [Object]>;

impl<'a> List<'a> {
    /// Looks a name up among the objects of one namespace, or of a cluster-scoped type.
    pub fn named(self, name: &str) -> Presence<'a> {
        let otherwise = if self.is_complete() {
            Presence::Absent
        } else {
            Presence::Unread
        };
        let objects = self.allow_partial();
        let index = objects.binary_search_by(|object| object.id.name.as_str().cmp(name));
        index
            .ok()
            .and_then(|index| objects.get(index))
            .map_or(otherwise, Presence::Found)
    }
}

/// Whether there is an object of some name.
#[derive(Clone, Copy)]
pub enum Presence<'a> {
    Found(&'a Object),
    Absent,
    /// It could not be read, or has only been asked for.
    Unread,
}

impl<'a> Presence<'a> {
    pub fn found(self) -> Option<&'a Object> {
        match self {
            Self::Found(object) => Some(object),
            Self::Absent | Self::Unread => None,
        }
    }

    pub fn is_absent(self) -> bool {
        matches!(self, Self::Absent)
    }
}

/// What is known of whether the server accepts a write.
#[derive(Clone, Copy)]
pub enum Acceptance<'a> {
    Accepted,
    Refused(&'a Failure),
    Unknown,
}
