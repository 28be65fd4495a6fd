//! One HTTP exchange at a time: bounded concurrency, deadlines, retries, and noticing that the server has gone.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::Duration;

use http::header::{ACCEPT, CONTENT_TYPE, DATE, LOCATION, RETRY_AFTER};
use http::{HeaderMap, Method};
use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use serde::de::DeserializeOwned;
use tokio::sync::{Mutex, Semaphore};
use tokio::time::{Instant, sleep, timeout};

use super::body::{self, Sink};
use crate::access::{Client, Endpoint, Logins};
use crate::error::{Error, Result};
use crate::model::resource::is_built_in;
use crate::model::{Failure, FailureKind, Moment, ServerClock, Tick, redact};

pub const CONCURRENCY: usize = 16;
pub const JSON: &str = "application/json";
const RETRIES: u32 = 3;
const FIRST_PAUSE: Duration = Duration::from_millis(50);

pub struct Request<'a> {
    pub method: Method,
    pub path: &'a str,
    pub accept: &'a str,
    /// The content type and the content.
    pub body: Option<(&'a str, Vec<u8>)>,
    /// Whether sending it twice is harmless.
    pub repeatable: bool,
    /// It is not sent again after this.
    pub send_by: Option<Tick>,
}

impl<'a> Request<'a> {
    fn get(path: &'a str, accept: &'a str) -> Self {
        Self { method: Method::GET, path, accept, body: None, repeatable: true, send_by: None }
    }

    fn may_be_aggregated(&self) -> bool {
        let group = self.path.strip_prefix("/apis/").and_then(|rest| rest.split('/').next());
        self.method == Method::GET && group.is_some_and(|group| !is_built_in(group))
    }

    fn is_about_namespace(&self) -> bool {
        let path = self.path.split('?').next().unwrap_or_default().trim_end_matches("/finalize");
        path.strip_prefix("/api/v1/namespaces/").is_some_and(|rest| !rest.contains('/'))
    }
}

struct Response {
    code: u16,
    headers: HeaderMap,
    /// The content of a refusal.
    body: Vec<u8>,
    read: Moment,
}

pub struct Transport {
    endpoint: Endpoint,
    logins: Rc<Logins>,
    client: Mutex<Rc<Client>>,
    /// What to do about the last request that did not get through, unless one has since.
    advice: RefCell<Option<String>>,
    deadline: Duration,
    slots: Semaphore,
    last_heard: Cell<Instant>,
    fatal: RefCell<Option<Failure>>,
    started: Instant,
    clock: RefCell<ServerClock>,
}

impl Transport {
    pub async fn new(endpoint: Endpoint, logins: Rc<Logins>, deadline: Duration) -> Result<Self> {
        Ok(Self {
            client: Mutex::new(Client::new(&endpoint, &logins, None).await?.into()),
            endpoint,
            logins,
            advice: RefCell::default(),
            deadline,
            slots: Semaphore::new(CONCURRENCY),
            last_heard: Cell::new(Instant::now()),
            fatal: RefCell::default(),
            started: Instant::now(),
            clock: RefCell::new(ServerClock::new(Timestamp::now())),
        })
    }

    fn tick(&self) -> Tick {
        Tick(self.started.elapsed())
    }

    pub fn now(&self) -> Moment {
        self.clock.borrow().at(self.tick())
    }

    /// Once set, every call fails with this at once, so that a dead server costs one deadline and not one per call.
    pub fn fatal(&self) -> Option<Failure> {
        self.fatal.borrow().clone()
    }

    /// Sends half as many requests at once from here on.
    pub fn narrow(&self) {
        self.slots.forget_permits(CONCURRENCY / 2);
    }

    pub fn advice(&self) -> Option<String> {
        self.advice.borrow().clone()
    }

    pub fn try_again(&self) {
        self.fatal.take();
    }

    fn give_up(&self, kind: FailureKind, message: &str) -> Failure {
        self.fatal.borrow_mut().get_or_insert_with(|| Failure::new(kind, message)).clone()
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str, accept: &str) -> Result<T, Failure> {
        serde_json::from_slice(&self.get_bytes(path, accept).await?.0).map_err(|error| unreadable(&error))
    }

    /// With the moment at which the content was true.
    pub async fn get_bytes(&self, path: &str, accept: &str) -> Result<(Vec<u8>, Moment), Failure> {
        self.call(&Request::get(path, accept)).await
    }

    pub async fn get_into(&self, path: &str, accept: &str, sink: &mut dyn Sink) -> Result<Moment, Failure> {
        self.call_into(&Request::get(path, accept), sink).await
    }

    pub async fn call(&self, call: &Request<'_>) -> Result<(Vec<u8>, Moment), Failure> {
        let mut body = Vec::new();
        let read = self.call_into(call, &mut body).await?;
        Ok((body, read))
    }

    async fn call_into(&self, call: &Request<'_>, sink: &mut dyn Sink) -> Result<Moment, Failure> {
        let _slot = self.slots.acquire().await;
        let mut started = Instant::now();
        let (mut retries, mut renewals, mut rejected) = (0, 0, None);
        loop {
            let asked = Instant::now();
            let client = self.client(rejected.take()).await?;
            // A login may take a person's time, which is not the server's.
            let login = asked.elapsed();
            started += login;
            if (retries > 0 || renewals > 0 || login > FIRST_PAUSE)
                && call.send_by.is_some_and(|limit| self.tick() >= limit)
            {
                return Err(Failure::new(
                    FailureKind::Throttled,
                    "it was held up, by the server or by a login, until it was too late to send",
                ));
            }
            let remaining = self.deadline.saturating_sub(started.elapsed());
            let (mut failure, retry_after) = match self.attempt(&client, call, remaining, sink).await {
                Ok(reply) if (200..300).contains(&reply.code) => return Ok(reply.read),
                Ok(reply) => {
                    let seconds = reply.headers.get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
                    (
                        Failure::from_reply(reply.code, &reply.body, call.is_about_namespace()),
                        seconds.map(Duration::from_secs),
                    )
                }
                Err(failure) => (failure, None),
            };
            if failure.kind == FailureKind::Unauthorized
                && call.may_be_aggregated()
                && self.is_accepted(&client, remaining).await
            {
                failure.kind = FailureKind::Unavailable;
            }
            if failure.kind == FailureKind::Unauthorized {
                renewals += 1;
                if renewals > 2 {
                    return Err(self.give_up(failure.kind, &failure.message));
                }
                rejected = Some(client);
                continue;
            }
            // A throttled request was not acted on, so even a write may be sent again.
            let again = failure.kind == FailureKind::Throttled
                || (failure.is_transient() && call.repeatable && retries < RETRIES);
            let pause = retry_after.unwrap_or_default().max(FIRST_PAUSE * (1 << retries.min(5)));
            let remaining = self.deadline.saturating_sub(started.elapsed());
            if again && pause < remaining {
                retries += 1;
                sleep(pause).await;
                continue;
            }
            if failure.kind == FailureKind::NoAnswer {
                let _ = timeout(remaining, self.pulse(&client, started)).await;
                if self.last_heard.get() <= started {
                    return Err(self.give_up(FailureKind::Unreachable, &failure.message));
                }
            }
            return Err(failure);
        }
    }

    /// Tells our own credentials from those that the API server shows to an aggregated one.
    async fn is_accepted(&self, client: &Client, remaining: Duration) -> bool {
        let reply = self.attempt(client, &Request::get("/api", JSON), remaining, &mut Vec::new()).await;
        reply.is_ok_and(|reply| reply.code == 200)
    }

    /// Logs in anew if the credentials have expired, or were rejected and no other call has replaced them.
    async fn client(&self, rejected: Option<Rc<Client>>) -> Result<Rc<Client>, Failure> {
        let mut client = self.client.lock().await;
        if let Some(failure) = self.fatal() {
            return Err(failure);
        }
        if client.has_expired() || rejected.is_some_and(|rejected| Rc::ptr_eq(&rejected, &client)) {
            let fresh = Client::new(&self.endpoint, &self.logins, Some(&client)).await;
            *client = fresh.map_err(|error| self.give_up(FailureKind::Unauthorized, &self.note(error)))?.into();
        }
        Ok(client.clone())
    }

    fn note(&self, error: Error) -> String {
        self.advice.replace(error.hint);
        error.message
    }

    /// Tells one slow request from a dead server, by asking for something that every server answers at once.
    async fn pulse(&self, client: &Client, since: Instant) {
        for _ in 0..=RETRIES {
            if self.last_heard.get() > since {
                return;
            }
            let _ = timeout(self.deadline / 8, self.exchange(client, &Request::get("/version", JSON), &mut Vec::new()))
                .await;
        }
    }

    async fn attempt(
        &self,
        client: &Client,
        call: &Request<'_>,
        remaining: Duration,
        sink: &mut dyn Sink,
    ) -> Result<Response, Failure> {
        let started = Instant::now();
        let watch = async {
            sleep(remaining / 2).await;
            self.pulse(client, started).await;
            std::future::pending::<()>().await;
        };
        tokio::select! {
            reply = self.exchange(client, call, sink) => reply,
            _ = timeout(remaining, watch) => {
                let limit = humantime::format_duration(self.deadline);
                Err(Failure::new(FailureKind::NoAnswer, format!("no answer within {limit}")))
            }
        }
    }

    async fn exchange(&self, client: &Client, call: &Request<'_>, sink: &mut dyn Sink) -> Result<Response, Failure> {
        let mut request = client.request(call.path).method(&call.method).header(ACCEPT, call.accept);
        let mut content = Vec::new();
        if let Some((content_type, body)) = &call.body {
            request = request.header(CONTENT_TYPE, *content_type);
            content.clone_from(body);
        }
        let request = request.body(content).map_err(|error| Failure::new(FailureKind::Other, error.to_string()))?;
        let lost = |error| Failure::new(FailureKind::NoAnswer, self.note(error));
        let sent = self.tick();
        let (head, body) = client.send(request).await.map_err(lost)?.into_parts();
        self.last_heard.set(Instant::now());
        let elsewhere =
            head.headers.get(LOCATION).and_then(|place| place.to_str().ok()).filter(|_| head.status.is_redirection());
        self.advice.replace(elsewhere.map(|place| {
            format!(
                "it redirects to {}, which could be another cluster; if that is right, name it with --server",
                redact(place)
            )
        }));
        let date = head.headers.get(DATE).and_then(|date| DateTimeParser::new().parse_timestamp(date).ok());
        let read = self.clock.borrow_mut().hear(sent, self.tick(), date);

        let mut refusal = Vec::new();
        body::pour(body, if head.status.is_success() { sink } else { &mut refusal }).await?;
        Ok(Response { code: head.status.as_u16(), headers: head.headers, body: refusal, read })
    }
}

pub fn unreadable(error: &serde_json::Error) -> Failure {
    // The error's own text could quote a Secret.
    let place = format!("line {}, column {}", error.line(), error.column());
    Failure::new(FailureKind::Other, format!("the reply is not what Kubernetes sends ({place})"))
}
