//! Sends one request until it is answered: within the limit on concurrency, a deadline, and the rules for retries.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use http::StatusCode;
use http::header::{DATE, LOCATION, RETRY_AFTER};
use http::response::Parts;
use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use serde::de::DeserializeOwned;
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep, timeout};

use super::body::{Sink, read_body, unreadable};
use super::concurrency::{Reply, Slots};
use super::liveness::Liveness;
use super::request::{JSON, Request};
use super::retry::{Decision, FIRST_PAUSE, MAX_RETRIES, Tries};
use crate::client::{Client, Endpoint, Logins};
use crate::error::{Error, Result};
use crate::model::{Failure, FailureKind, Moment, ServerClock, Tick, redact};

/// A try that did not succeed.
struct Refusal {
    failure: Failure,
    retry_after: Option<Duration>,
}

impl From<Failure> for Refusal {
    fn from(failure: Failure) -> Self {
        Self {
            failure,
            retry_after: None,
        }
    }
}

/// All requests to one API server go through here.
pub struct Transport {
    endpoint: Endpoint,
    logins: Rc<Logins>,
    client: Mutex<Rc<Client>>,
    /// What to do about the last request that did not get through, unless one has since.
    advice: RefCell<Option<String>>,
    /// For one request, with its retries.
    deadline: Duration,
    pub slots: Slots,
    pub liveness: Liveness,
    started: Instant,
    clock: RefCell<ServerClock>,
}

impl Transport {
    pub fn new(client: Client, endpoint: Endpoint, logins: Rc<Logins>, deadline: Duration) -> Self {
        Self {
            client: Mutex::new(client.into()),
            endpoint,
            logins,
            advice: RefCell::default(),
            deadline,
            slots: Slots::new(),
            liveness: Liveness::new(),
            started: Instant::now(),
            clock: RefCell::new(ServerClock::new(Timestamp::now())),
        }
    }

    fn tick(&self) -> Tick {
        Tick(self.started.elapsed())
    }

    pub fn now(&self) -> Moment {
        self.clock.borrow().at(self.tick())
    }

    pub fn advice(&self) -> Option<String> {
        self.advice.borrow().clone()
    }

    pub async fn json<T: DeserializeOwned>(&self, request: &Request) -> Result<T, Failure> {
        serde_json::from_slice(&self.bytes(request).await?.0).map_err(|error| unreadable(&error))
    }

    /// With the moment at which the content was true.
    pub async fn bytes(&self, request: &Request) -> Result<(Vec<u8>, Moment), Failure> {
        let mut body = Vec::new();
        let read = self.stream(request, &mut body).await?;
        Ok((body, read))
    }

    /// Gives the content to `sink` as it arrives, and returns the moment at which it was true.
    pub async fn stream(&self, request: &Request, sink: &mut dyn Sink) -> Result<Moment, Failure> {
        let _slot = self.slots.acquire().await;
        let mut started = Instant::now();
        let mut tries = Tries::new(request.is_repeatable);
        let mut rejected = None;
        loop {
            let before_login = Instant::now();
            let client = self.client(rejected.take()).await?;
            // A login may take a person's time, which is not the server's.
            let login = before_login.elapsed();
            started += login;
            let was_held_up = !tries.is_first() || login > FIRST_PAUSE;
            if was_held_up && request.send_by.is_some_and(|limit| self.tick() >= limit) {
                let message =
                    "it was held up, by the server or by a login, until it was too late to send";
                return Err(Failure::new(FailureKind::Throttled, message));
            }

            let Refusal {
                mut failure,
                retry_after,
            } = match self.attempt(&client, request, started, sink).await {
                Ok(read) => return Ok(read),
                Err(refusal) => refusal,
            };
            if failure.kind == FailureKind::Unauthorized
                && request.may_be_aggregated()
                && self.is_accepted(&client, started).await
            {
                failure.kind = FailureKind::Unavailable;
            }
            match tries.after(failure.kind, retry_after, self.remaining(started)) {
                Decision::LogInAgain => rejected = Some(client),
                Decision::RetryAfter(pause) => sleep(pause).await,
                Decision::GiveUp => return Err(self.give_up(failure, &client, started).await),
            }
        }
    }

    fn remaining(&self, started: Instant) -> Duration {
        self.deadline.saturating_sub(started.elapsed())
    }

    /// Gives up on the whole server too, if it rejects us or has been silent since this request began.
    async fn give_up(&self, failure: Failure, client: &Client, started: Instant) -> Failure {
        if failure.kind == FailureKind::Unauthorized {
            return self.liveness.give_up(failure.kind, &failure.message);
        }
        if failure.kind == FailureKind::NoAnswer {
            let _ = timeout(self.remaining(started), self.check_alive(client, started)).await;
            if !self.liveness.was_heard_since(started) {
                return self
                    .liveness
                    .give_up(FailureKind::Unreachable, &failure.message);
            }
        }
        failure
    }

    /// Tells our own credentials from those that the API server shows to an aggregated one.
    async fn is_accepted(&self, client: &Client, started: Instant) -> bool {
        let Ok(request) = Request::get("/api", JSON) else {
            return false;
        };
        self.attempt(client, &request, started, &mut Vec::new())
            .await
            .is_ok()
    }

    /// Logs in anew if the credentials have expired, or were rejected and no other request has replaced them.
    async fn client(&self, rejected: Option<Rc<Client>>) -> Result<Rc<Client>, Failure> {
        let mut client = self.client.lock().await;
        self.liveness.check()?;
        if client.has_expired() || rejected.is_some_and(|rejected| Rc::ptr_eq(&rejected, &client)) {
            match Client::new(&self.endpoint, &self.logins, Some(&client)).await {
                Ok(fresh) => *client = fresh.into(),
                Err(error) => {
                    return Err(self
                        .liveness
                        .give_up(FailureKind::Unauthorized, &self.keep_advice(error)));
                }
            }
        }
        Ok(client.clone())
    }

    /// Keeps an error's hint for the end of the run, and returns its message.
    fn keep_advice(&self, error: Error) -> String {
        self.advice.replace(error.hint);
        error.message
    }

    /// Tells one slow request from a dead server, by asking for something that every server answers at once.
    async fn check_alive(&self, client: &Client, since: Instant) {
        let Ok(request) = Request::get("/version", JSON) else {
            return;
        };
        for _ in 0..=MAX_RETRIES {
            if self.liveness.was_heard_since(since) {
                return;
            }
            let _ = timeout(
                self.deadline / 8,
                self.exchange(client, &request, &mut Vec::new()),
            )
            .await;
        }
    }

    /// One try, within what is left of the deadline. Half way through, the server is asked for a sign of life.
    async fn attempt(
        &self,
        client: &Client,
        request: &Request,
        started: Instant,
        sink: &mut dyn Sink,
    ) -> Result<Moment, Refusal> {
        let (sent, remaining) = (Instant::now(), self.remaining(started));
        let watch = async {
            sleep(remaining / 2).await;
            self.check_alive(client, sent).await;
            std::future::pending::<()>().await;
        };
        tokio::select! {
            reply = self.exchange(client, request, sink) => reply,
            _ = timeout(remaining, watch) => {
                let limit = humantime::format_duration(self.deadline);
                Err(Failure::new(FailureKind::NoAnswer, format!("no answer within {limit}")).into())
            }
        }
    }

    async fn exchange(
        &self,
        client: &Client,
        request: &Request,
        sink: &mut dyn Sink,
    ) -> Result<Moment, Refusal> {
        let sent = Instant::now();
        let reply = client.send(request.http.clone()).await;
        let (head, body) = reply
            .map_err(|error| Failure::new(FailureKind::NoAnswer, self.keep_advice(error)))?
            .into_parts();
        let read = self.hear(&head, sent);
        if head.status.is_success() {
            read_body(body, sink).await?;
            return Ok(read);
        }
        let mut content = Vec::new();
        read_body(body, &mut content).await?;
        let seconds = head
            .headers
            .get(RETRY_AFTER)
            .and_then(|value| value.to_str().ok()?.parse().ok());
        Err(Refusal {
            failure: Failure::from_reply(
                head.status.as_u16(),
                &content,
                request.is_about_namespace(),
            ),
            retry_after: seconds.map(Duration::from_secs),
        })
    }

    /// Takes what any reply tells of the server: that it lives, how busy it is, its time, and whether it has moved.
    fn hear(&self, head: &Parts, sent: Instant) -> Moment {
        self.liveness.hear();
        self.slots.hear(&Reply {
            sent,
            took: sent.elapsed(),
            is_throttled: head.status == StatusCode::TOO_MANY_REQUESTS,
        });
        self.advice.take();
        if head.status.is_redirection()
            && let Some(place) = head
                .headers
                .get(LOCATION)
                .and_then(|place| place.to_str().ok())
        {
            let place = redact(place);
            self.advice.replace(Some(format!(
                "it redirects to {place}, which could be another cluster; if that is right, name it with --server"
            )));
        }
        let date = head
            .headers
            .get(DATE)
            .and_then(|date| DateTimeParser::new().parse_timestamp(date).ok());
        self.clock
            .borrow_mut()
            .hear(Tick(sent - self.started), self.tick(), date)
    }
}
