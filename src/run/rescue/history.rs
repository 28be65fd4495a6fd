//! Finds the last revision at which an object was whole.
//!
//! No list says when something happened, and a watch reaches back only as far as the server's cache. So the object is
//! listed at many revisions at once, and the gap between the last that has it and the next is narrowed round by round.

use futures_util::future::{join_all, try_join};
use serde_json::Value;

use crate::cluster::{Archive, CONCURRENCY, Query};
use crate::model::{Failure, FailureKind};

/// An object at one revision.
enum Sight {
    Compacted,
    Absent,
    There(Value),
}

/// Looks into the history of the one object that a query names.
pub struct History<'a, A> {
    pub api: &'a A,
    pub query: Query<'a>,
}

/// Which of the objects that have had the name is meant.
#[derive(Clone, Copy)]
pub enum Which<'a> {
    Uid(&'a str),
    /// The latest, but for the one with this uid.
    LatestBefore(Option<&'a str>),
}

/// How far apart samples are, for their age.
#[derive(Clone, Copy)]
enum Spacing {
    /// Each is four times as old as the last.
    Wide,
    /// Each is an eighth older.
    Close,
}

/// Revisions from `oldest` on, oldest first. A deletion by mistake is recent, so they are densest near the present.
fn sample_revisions(newest: u64, oldest: u64, spacing: Spacing) -> Vec<u64> {
    let mut revisions = Vec::new();
    let mut age: u64 = 1;
    while newest.saturating_sub(age) > oldest {
        revisions.push(newest - age);
        age = match spacing {
            Spacing::Wide => age.saturating_mul(4),
            Spacing::Close => age.saturating_add((age / 8).max(4)),
        };
    }
    revisions.push(oldest);
    revisions.reverse();
    revisions
}

/// The samples that have the object.
fn sightings(samples: &[(u64, Sight)]) -> Vec<(u64, Value)> {
    let mut seen = Vec::new();
    for (revision, sight) in samples {
        if let Sight::There(object) = sight {
            seen.push((*revision, object.clone()));
        }
    }
    seen
}

fn uid(object: &Value) -> &str {
    object["metadata"]["uid"].as_str().unwrap_or_default()
}

fn version(object: &Value) -> Option<u64> {
    object["metadata"]["resourceVersion"].as_str()?.parse().ok()
}

fn is_whole(object: &Value, wanted: &str) -> bool {
    uid(object) == wanted && object["metadata"]["deletionTimestamp"].is_null()
}

impl<A: Archive> History<'_, A> {
    async fn at(&self, revision: u64) -> Result<Sight, Failure> {
        match self
            .api
            .list(Query {
                revision: Some(revision),
                ..self.query
            })
            .await
        {
            Ok(mut listed) => Ok(listed.objects.pop().map_or(Sight::Absent, Sight::There)),
            Err(failure) if failure.kind == FailureKind::Expired => Ok(Sight::Compacted),
            Err(failure) => Err(failure),
        }
    }

    async fn at_each(&self, revisions: Vec<u64>) -> Result<Vec<(u64, Sight)>, Failure> {
        let sights = join_all(revisions.iter().map(|revision| self.at(*revision))).await;
        revisions
            .into_iter()
            .zip(sights)
            .map(|(revision, sight)| Ok((revision, sight?)))
            .collect()
    }

    /// The last revision that `is_before` holds for. It holds for `low`, and not for `high`.
    async fn last(
        &self,
        mut low: u64,
        mut high: u64,
        is_before: impl Fn(&Sight) -> bool,
    ) -> Result<u64, Failure> {
        while low + 1 < high {
            let step = (high - low).div_ceil(CONCURRENCY as u64);
            let between = (1..)
                .map(|n| low + n * step)
                .take_while(|revision| *revision < high);
            for (revision, sight) in self.at_each(between.collect()).await? {
                if !is_before(&sight) {
                    high = revision;
                    break;
                }
                low = revision;
            }
        }
        Ok(low)
    }

    /// The revision just before the object's deletion began, and its uid. `None` if the history does not reach so far.
    pub async fn before_deletion(
        &self,
        newest: u64,
        which: Which<'_>,
    ) -> Result<Option<(u64, String)>, Failure> {
        let samples = self
            .at_each(sample_revisions(newest, 1, Spacing::Wide))
            .await?;
        let mut seen = sightings(&samples);
        let is_found = matches!(which, Which::Uid(wanted) if seen.iter().any(|(_, object)| is_whole(object, wanted)));
        if !is_found {
            seen.extend(self.between_samples(&samples, newest).await?);
            seen.sort_by_key(|(revision, _)| *revision);
        }
        let wanted = match which {
            Which::Uid(wanted) => Some(wanted),
            Which::LatestBefore(other) => seen
                .iter()
                .map(|(_, object)| uid(object))
                .rfind(|uid| Some(*uid) != other),
        };
        let Some(wanted) = wanted else {
            return Ok(None);
        };
        let sampled = || samples.iter().map(|(revision, _)| *revision);
        let last = if let Some((low, _)) = seen.iter().rfind(|(_, object)| is_whole(object, wanted))
        {
            let high = sampled().find(|revision| revision > low).unwrap_or(newest);
            let is_before = |sight: &Sight| match sight {
                Sight::There(object) => is_whole(object, wanted),
                Sight::Compacted => true,
                Sight::Absent => false,
            };
            Some(self.last(*low, high, is_before).await?)
        } else if let Some((high, _)) = seen.iter().find(|(_, object)| uid(object) == wanted) {
            let low = sampled().rfind(|revision| revision < high).unwrap_or(*high);
            self.before_deleting(low, *high, wanted).await?
        } else {
            None
        };
        Ok(last.map(|last| (last, wanted.into())))
    }

    /// The same for an object that was seen only at `high`, when it was being deleted already.
    async fn before_deleting(
        &self,
        low: u64,
        high: u64,
        wanted: &str,
    ) -> Result<Option<u64>, Failure> {
        let is_before = |sight: &Sight| match sight {
            Sight::There(object) => uid(object) != wanted || is_whole(object, wanted),
            Sight::Compacted | Sight::Absent => true,
        };
        let last = self.last(low, high, is_before).await?;
        Ok(match self.at(last).await? {
            Sight::There(object) if is_whole(&object, wanted) => Some(last),
            _ => None,
        })
    }

    /// What the samples have missed, from the oldest revision that there is.
    async fn between_samples(
        &self,
        samples: &[(u64, Sight)],
        newest: u64,
    ) -> Result<Vec<(u64, Value)>, Failure> {
        let is_compacted = |sight: &Sight| matches!(sight, Sight::Compacted);
        let compacted = samples
            .iter()
            .rfind(|(_, sight)| is_compacted(sight))
            .map_or(0, |(revision, _)| *revision);
        let readable: Vec<u64> = samples
            .iter()
            .map(|(revision, _)| *revision)
            .filter(|revision| *revision > compacted)
            .collect();
        let oldest = self
            .last(
                compacted,
                readable.first().copied().unwrap_or(newest),
                is_compacted,
            )
            .await?
            + 1;
        // A busy server may end a watch before it has sent anything, so closer samples are taken beside it.
        let (closer, mut seen) = try_join(
            self.at_each(sample_revisions(newest, oldest, Spacing::Close)),
            self.watched([oldest].into_iter().chain(readable)),
        )
        .await?;
        seen.extend(sightings(&closer));
        Ok(seen)
    }

    /// The object's versions since the first of these revisions from which the server lets it be watched.
    async fn watched(
        &self,
        starts: impl Iterator<Item = u64>,
    ) -> Result<Vec<(u64, Value)>, Failure> {
        let mut seen = Vec::new();
        // The server's cache of events may be shorter than the history.
        for since in starts {
            match self
                .api
                .versions(Query {
                    revision: Some(since),
                    ..self.query
                })
                .await
            {
                Ok(versions) => {
                    seen.extend(
                        versions
                            .into_iter()
                            .filter_map(|object| Some((version(&object)?, object))),
                    );
                    break;
                }
                Err(failure) if failure.kind == FailureKind::Expired => {}
                Err(failure) if failure.kind == FailureKind::Forbidden => break,
                Err(failure) => return Err(failure),
            }
        }
        Ok(seen)
    }

    /// The last revision up to `latest` at which the object was still as in this copy. `None` if that is compacted.
    pub async fn while_unchanged(&self, copy: &Value, latest: u64) -> Result<Option<u64>, Failure> {
        let Some(since) = version(copy).filter(|since| *since <= latest) else {
            return Ok(Some(latest));
        };
        let is_before = |sight: &Sight| match sight {
            Sight::There(object) => version(object) == Some(since),
            Sight::Compacted => true,
            Sight::Absent => false,
        };
        let last = if is_before(&self.at(latest).await?) {
            latest
        } else {
            self.last(since, latest, is_before).await?
        };
        Ok(matches!(self.at(last).await?, Sight::There(_)).then_some(last))
    }
}
