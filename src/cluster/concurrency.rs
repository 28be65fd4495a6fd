//! How many requests are in flight at once: more while a distant server keeps up, and fewer as soon as it does not.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::Instant;

/// Where every run begins, and all that writes ever use.
pub const CONCURRENCY: usize = 16;
/// Well below the API server's 400 reads at once, and the 256 open files that macOS allows.
const MAX_CONCURRENCY: usize = 128;
/// Nearer than this, the server is the bottleneck, and more connections only cost handshakes.
const FAR_AWAY: Duration = Duration::from_millis(20);

/// The decision, apart from any waiting.
struct Limit {
    current: usize,
    /// It grows no further. A server that has said 429 is not pushed to that point again.
    ceiling: usize,
    /// The quickest reply so far, which is about one round trip.
    quickest: Duration,
    /// The requests that were under way at the last fall tell nothing new.
    last_fall: Option<Instant>,
}

/// What came of one request.
pub struct Reply {
    pub sent: Instant,
    /// Until its headers came.
    pub took: Duration,
    pub is_throttled: bool,
}

impl Limit {
    fn hear(&mut self, reply: &Reply, is_saturated: bool) {
        self.quickest = self.quickest.min(reply.took);
        if self.last_fall.is_some_and(|fall| reply.sent <= fall) {
            return;
        }
        // A new connection's first reply takes three round trips, or four through a proxy.
        let is_slow = reply.took > self.quickest * 5 + Duration::from_millis(500);
        if reply.is_throttled {
            self.ceiling = self.ceiling.min((self.current / 2).max(CONCURRENCY));
            self.fall_to((self.current / 2).max(1), reply);
        } else if is_slow {
            // One long list is slow by itself, so slowness never takes the limit below where it began.
            self.fall_to((self.current / 2).max(CONCURRENCY.min(self.current)), reply);
        } else if is_saturated {
            let keeps_up = self.quickest >= FAR_AWAY && reply.took <= self.quickest * 2;
            if keeps_up || self.current < CONCURRENCY {
                // One more for each reply doubles the limit in each round trip.
                self.current = (self.current + 1).min(self.ceiling);
            }
        }
    }

    fn fall_to(&mut self, limit: usize, reply: &Reply) {
        self.current = limit;
        self.last_fall = Some(reply.sent + reply.took);
    }
}

/// Lets as many requests go on as the limit allows.
pub struct Slots {
    limit: RefCell<Limit>,
    semaphore: Semaphore,
    /// How many permits exist, free or taken. After a fall they are forgotten as they come back.
    permits: Cell<usize>,
}

/// The right to have one request in flight.
pub struct Slot<'a> {
    slots: &'a Slots,
    permit: Option<SemaphorePermit<'a>>,
}

impl Slots {
    pub fn new() -> Self {
        let limit = Limit {
            current: CONCURRENCY,
            ceiling: MAX_CONCURRENCY,
            quickest: Duration::MAX,
            last_fall: None,
        };
        Self {
            limit: RefCell::new(limit),
            semaphore: Semaphore::new(CONCURRENCY),
            permits: Cell::new(CONCURRENCY),
        }
    }

    /// Never allows more than this from here on.
    pub fn cap(&self, most: usize) {
        self.limit.replace_with(|old| Limit {
            current: old.current.min(most),
            ceiling: most,
            ..*old
        });
        self.resize();
    }

    pub async fn acquire(&self) -> Slot<'_> {
        Slot {
            slots: self,
            permit: self.semaphore.acquire().await.ok(),
        }
    }

    pub fn hear(&self, reply: &Reply) {
        self.limit
            .borrow_mut()
            .hear(reply, self.semaphore.available_permits() == 0);
        self.resize();
    }

    fn resize(&self) {
        let (wanted, existing) = (self.limit.borrow().current, self.permits.get());
        if wanted > existing {
            self.semaphore.add_permits(wanted - existing);
            self.permits.set(wanted);
        } else {
            self.permits
                .set(existing - self.semaphore.forget_permits(existing - wanted));
        }
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        let Slots { limit, permits, .. } = self.slots;
        if permits.get() > limit.borrow().current
            && let Some(permit) = self.permit.take()
        {
            permit.forget();
            permits.set(permits.get() - 1);
        }
    }
}
