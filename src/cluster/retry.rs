//! Decides whether a request that failed is sent again.
//!
//! kube's `RetryLayer` would resend a write after a 503 or 504, either of which can follow a write that took effect.

use std::time::Duration;

use crate::model::FailureKind;

pub const MAX_RETRIES: u32 = 3;
/// One for credentials that had expired, and one for those that a plugin had cached.
const MAX_LOGINS: u32 = 2;
pub const FIRST_PAUSE: Duration = Duration::from_millis(50);

/// What follows a failed try.
#[derive(Debug, PartialEq, Eq)]
pub enum Decision {
    LogInAgain,
    RetryAfter(Duration),
    GiveUp,
}

/// The tries of one request so far.
pub struct Tries {
    /// Whether sending the request twice is harmless.
    is_repeatable: bool,
    retries: u32,
    logins: u32,
}

impl Tries {
    pub fn new(is_repeatable: bool) -> Self {
        Self {
            is_repeatable,
            retries: 0,
            logins: 0,
        }
    }

    pub fn is_first(&self) -> bool {
        self.retries == 0 && self.logins == 0
    }

    /// `retry_after` is the reply's header of that name, and `remaining` is what is left of the request's deadline.
    pub fn after(
        &mut self,
        failure: FailureKind,
        retry_after: Option<Duration>,
        remaining: Duration,
    ) -> Decision {
        // A request that was rejected or throttled was not acted on, so even a write may be sent again.
        if failure == FailureKind::Unauthorized {
            self.logins += 1;
            return if self.logins > MAX_LOGINS {
                Decision::GiveUp
            } else {
                Decision::LogInAgain
            };
        }
        let may_retry = failure == FailureKind::Throttled
            || (failure.is_transient() && self.is_repeatable && self.retries < MAX_RETRIES);
        let pause = retry_after
            .unwrap_or_default()
            .max(FIRST_PAUSE * (1 << self.retries.min(5)));
        if !may_retry || pause >= remaining {
            return Decision::GiveUp;
        }
        self.retries += 1;
        Decision::RetryAfter(pause)
    }
}
