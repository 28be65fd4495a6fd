//! Two clocks: the server's, which dates what is in the cluster, and a monotonic one, which measures every wait.

use std::collections::VecDeque;
use std::ops::Add;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

/// How long the run has been going. No change to any wall clock moves it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Tick(pub Duration);

impl Tick {
    pub fn since(self, earlier: Self) -> Duration {
        self.0.saturating_sub(earlier.0)
    }

    fn signed(self) -> SignedDuration {
        SignedDuration::try_from(self.0).unwrap_or(SignedDuration::MAX)
    }
}

impl Add<Duration> for Tick {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        Self(self.0.saturating_add(duration))
    }
}

/// One instant on both clocks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Moment {
    pub tick: Tick,
    pub server: Timestamp,
}

impl Moment {
    /// When the server's clock will show, or showed, this time.
    pub fn tick_of(self, time: Timestamp) -> Tick {
        let distance = time.duration_since(self.server);
        if distance.is_negative() {
            Tick(self.tick.0.saturating_sub(distance.unsigned_abs()))
        } else {
            self.tick + distance.unsigned_abs()
        }
    }

    pub fn time_of(self, tick: Tick) -> Timestamp {
        self.server
            .saturating_add(tick.signed().saturating_sub(self.tick.signed()))
            .unwrap_or(self.server)
    }
}

/// The server's clock, worked out from the `Date` of its replies so that no single one can move it.
#[derive(Debug)]
pub struct ServerClock {
    /// What each recent reply makes the server's time at the start of the run.
    starts: VecDeque<Timestamp>,
    start: Timestamp,
}

impl ServerClock {
    const REPLIES: usize = 63;
    /// `Date` is rounded down to this.
    const PRECISION: SignedDuration = SignedDuration::from_secs(1);

    /// `local` is this machine's time at the start of the run. It stands in for a server that sends no `Date`.
    pub fn new(local: Timestamp) -> Self {
        Self {
            starts: VecDeque::new(),
            start: local,
        }
    }

    pub fn at(&self, tick: Tick) -> Moment {
        Moment {
            tick,
            server: Moment {
                tick: Tick::default(),
                server: self.start,
            }
            .time_of(tick),
        }
    }

    /// Takes note of a reply, and returns when its content is known to have been true: no later than the request was
    /// sent, and no later than the reply itself says.
    pub fn hear(&mut self, sent: Tick, received: Tick, date: Option<Timestamp>) -> Moment {
        let Some(date) = date else {
            return self.at(sent);
        };
        if self.starts.len() == Self::REPLIES {
            self.starts.pop_front();
        }
        self.starts.push_back(
            Moment {
                tick: received,
                server: date,
            }
            .time_of(Tick::default()),
        );
        let mut starts = Vec::from(self.starts.clone());
        let (_, &mut middle, later) = starts.select_nth_unstable((self.starts.len() - 1) / 2);
        // Of the replies that agree with the middle one, the latest has lost least to rounding.
        let agreeing = later
            .iter()
            .copied()
            .filter(|start| start.duration_since(middle) < Self::PRECISION);
        self.start = agreeing.max().unwrap_or(middle);
        Moment {
            tick: sent,
            server: self.at(sent).server.min(date),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn time(seconds: i64) -> Timestamp {
        Timestamp::from_second(1_000_000 + seconds).unwrap()
    }

    fn tick(seconds: u64) -> Tick {
        Tick(Duration::from_secs(seconds))
    }

    #[test]
    fn a_slow_reply_is_dated_by_its_request() {
        let mut clock = ServerClock::new(time(-9000));
        assert_eq!(
            clock.hear(tick(4), tick(40), Some(time(40))),
            Moment {
                tick: tick(4),
                server: time(4)
            }
        );
    }

    #[test]
    fn a_server_whose_clock_was_set_is_followed() {
        let mut clock = ServerClock::new(time(0));
        for second in 0..100 {
            clock.hear(
                tick(second),
                tick(second),
                Some(time(second as i64 + if second < 50 { 0 } else { 3600 })),
            );
        }
        assert_eq!(clock.at(tick(100)).server, time(3700));
    }

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn no_single_reply_moves_the_clock(replies in 3..200_u64, odd in 0..200_u64, error in -9999..9999_i64) {
            let mut clock = ServerClock::new(time(5000));
            for second in 0..replies {
                let date = time(second as i64 + if second == odd { error } else { 0 });
                let read = clock.hear(tick(second), tick(second), Some(date));
                prop_assert!(second == 0 || read.server <= time(second as i64));
            }
            prop_assert_eq!(clock.at(tick(500)).server, time(500));
        }
    }
}
