//! The two things that end a run from outside: its deadline and a signal.

use std::cell::Cell;
use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::{Instant, sleep_until};

use crate::error::{Error, Exit, Result};

#[cfg(unix)]
struct Signals([tokio::signal::unix::Signal; 3]);

#[cfg(unix)]
impl Signals {
    fn listen() -> std::io::Result<Self> {
        use tokio::signal::unix::{SignalKind, signal};
        Ok(Self([signal(SignalKind::hangup())?, signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?]))
    }

    async fn next(&mut self) -> u8 {
        let [hangup, interrupt, terminate] = &mut self.0;
        tokio::select! {
            _ = hangup.recv() => 1,
            _ = interrupt.recv() => 2,
            _ = terminate.recv() => 15,
        }
    }
}

#[cfg(not(unix))]
struct Signals;

#[cfg(not(unix))]
impl Signals {
    fn listen() -> std::io::Result<Self> {
        Ok(Self)
    }

    async fn next(&mut self) -> u8 {
        let _ = tokio::signal::ctrl_c().await;
        2
    }
}

pub struct Clock {
    signals: Mutex<Signals>,
    /// `None` for no deadline, and while a person is being asked.
    deadline: Cell<Option<Instant>>,
}

impl Clock {
    /// From here on, signals no longer end the process by themselves.
    pub fn start(timeout: Option<Duration>) -> Result<Self> {
        let signals = Signals::listen().map_err(|error| Error::new(format!("cannot listen for signals: {error}")))?;
        Ok(Self {
            signals: Mutex::new(signals),
            deadline: Cell::new(timeout.and_then(|timeout| Instant::now().checked_add(timeout))),
        })
    }

    pub fn remaining(&self) -> Duration {
        self.deadline.get().map_or(Duration::MAX, |deadline| deadline.saturating_duration_since(Instant::now()))
    }

    /// The time that a person takes to answer does not count.
    pub async fn paused<T>(&self, work: impl Future<Output = T>) -> T {
        let remaining = self.remaining();
        self.deadline.set(None);
        let result = work.await;
        self.deadline.set(Instant::now().checked_add(remaining));
        result
    }

    async fn expiry(&self) {
        while !self.remaining().is_zero() {
            sleep_until(Instant::now() + self.remaining().min(Duration::from_millis(250))).await;
        }
    }

    /// Drops the work if a signal comes. `None` if the deadline does.
    pub async fn until_deadline<T>(&self, work: impl Future<Output = Result<T>>) -> Result<Option<T>> {
        let mut signals = self.signals.lock().await;
        tokio::select! {
            biased;
            number = signals.next() => Err(Error { exit: Exit::Signal(number), ..Error::new(format!("ended by signal {number}")) }),
            result = work => result.map(Some),
            () = self.expiry() => Ok(None),
        }
    }

    /// The same, for work that must finish before anything can be said about the cluster.
    pub async fn guard<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.until_deadline(work).await?.ok_or_else(Self::too_slow)
    }

    pub fn too_slow() -> Error {
        Error::new("--timeout passed before the cluster had been read")
            .hint("check that it answers, or raise --timeout")
    }
}
