//! Whether the server as a whole still answers, so that a dead one costs one deadline and not one for each request.

use std::cell::{Cell, RefCell};

use tokio::time::Instant;

use crate::model::{Failure, FailureKind};

/// When the server was last heard from, and why it has been given up on, if it has.
pub struct Liveness {
    last_heard: Cell<Instant>,
    fatal: RefCell<Option<Failure>>,
}

impl Liveness {
    pub fn new() -> Self {
        Self {
            last_heard: Cell::new(Instant::now()),
            fatal: RefCell::default(),
        }
    }

    pub fn hear(&self) {
        self.last_heard.set(Instant::now());
    }

    pub fn was_heard_since(&self, moment: Instant) -> bool {
        self.last_heard.get() > moment
    }

    /// From now on every request fails at once, with the first reason that was given.
    pub fn give_up(&self, kind: FailureKind, message: &str) -> Failure {
        self.fatal
            .borrow_mut()
            .get_or_insert_with(|| Failure::new(kind, message))
            .clone()
    }

    pub fn check(&self) -> Result<(), Failure> {
        self.fatal.borrow().clone().map_or(Ok(()), Err)
    }

    pub fn try_again(&self) {
        self.fatal.take();
    }
}
