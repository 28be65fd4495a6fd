//! Retries, deadlines, paging and concurrency, against a scripted service on a paused clock.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::join_all;
use kube::client::Body;
use kube::core::params::ListParams;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::paging::{ListRequest, read_pages};
use super::request::{JSON, Request};
use super::transport::Transport;
use super::write::{Sending, Write};
use crate::client::{Client, ConfigOverrides, Kubeconfigs, LoginTimeout, Logins};
use crate::model::resource::NAMESPACES;
use crate::model::{Failure, FailureKind, ObjectRef, Tick};
use crate::snapshot::leading;

const DEADLINE: Duration = Duration::from_secs(30);
const NEVER: u64 = 1_000_000_000;

/// A status code and a body, after this many milliseconds.
struct Reply(u16, Value, u64);

fn now(code: u16) -> Reply {
    Reply(code, json!({}), 1)
}

/// What the service has seen.
#[derive(Default)]
struct Seen {
    uris: Vec<String>,
    in_flight: usize,
    /// How many were in flight as each one came.
    levels: Vec<usize>,
}

/// `script` is given all that has been seen, the request in hand last. A 429 says to wait two seconds.
fn scripted(script: impl Fn(&Seen) -> Reply + Send + 'static) -> (Transport, Arc<Mutex<Seen>>) {
    let seen = Arc::new(Mutex::new(Seen::default()));
    let shared = seen.clone();
    let service = tower::service_fn(move |request: http::Request<Body>| {
        let mut seen = shared.lock().unwrap();
        seen.in_flight += 1;
        let level = seen.in_flight;
        seen.levels.push(level);
        seen.uris.push(request.uri().to_string());
        let (Reply(code, body, delay), shared) = (script(&seen), shared.clone());
        async move {
            sleep(Duration::from_millis(delay)).await;
            shared.lock().unwrap().in_flight -= 1;
            let wait = if code == 429 { "2" } else { "" };
            http::Response::builder()
                .status(code)
                .header("retry-after", wait)
                .body(Body::from(body.to_string().into_bytes()))
        }
    });
    let flags = ConfigOverrides {
        server: Some("http://127.0.0.1:1".into()),
        ..ConfigOverrides::default()
    };
    let endpoint = flags.resolve(&Kubeconfigs::default()).unwrap();
    let logins = Logins::new(None, LoginTimeout::None, DEADLINE);
    (
        Transport::new(
            Client::scripted(kube::Client::new(service, "default")),
            endpoint,
            logins.into(),
            DEADLINE,
        ),
        seen,
    )
}

async fn get(transport: &Transport) -> Result<(), FailureKind> {
    transport
        .bytes(&Request::get("/api/v1/pods", JSON).unwrap())
        .await
        .map(drop)
        .map_err(|failure| failure.kind)
}

async fn delete(transport: &Transport, send_by: Option<Tick>) -> Result<(), FailureKind> {
    let write = Write::delete(&ObjectRef::unread(&NAMESPACES, "Namespace", "shop"));
    write
        .send(transport, Sending::Real(send_by))
        .await
        .map(drop)
        .map_err(|failure| failure.kind)
}

fn count(seen: &Mutex<Seen>, start: &str) -> usize {
    seen.lock()
        .unwrap()
        .uris
        .iter()
        .filter(|uri| uri.starts_with(start))
        .count()
}

#[tokio::test(start_paused = true)]
async fn a_read_is_tried_four_times_and_a_write_once() {
    for code in [500, 503, 504] {
        let (transport, seen) = scripted(move |_| now(code));
        assert!(get(&transport).await.is_err() && delete(&transport, None).await.is_err());
        assert_eq!(
            [
                count(&seen, "/api/v1/pods"),
                count(&seen, "/api/v1/namespaces")
            ],
            [4, 1],
            "{code}"
        );
    }
    let (transport, _) = scripted(|seen| now(if seen.uris.len() < 4 { 503 } else { 200 }));
    assert_eq!(get(&transport).await, Ok(()));
}

#[tokio::test(start_paused = true)]
async fn a_write_that_gets_no_answer_is_not_sent_again() {
    let (transport, seen) =
        scripted(|seen| Reply(200, json!({}), if seen.uris.len() == 1 { NEVER } else { 1 }));
    assert_eq!(delete(&transport, None).await, Err(FailureKind::NoAnswer));
    assert_eq!(count(&seen, "/api/v1/namespaces"), 1);
    // The server gave a sign of life meanwhile.
    assert_eq!(get(&transport).await, Ok(()));
}

#[tokio::test(start_paused = true)]
async fn a_throttled_write_waits_as_told_but_not_past_its_time() {
    let (transport, _) = scripted(|seen| now(if seen.uris.len() < 6 { 429 } else { 200 }));
    let began = Instant::now();
    assert_eq!(delete(&transport, None).await, Ok(()));
    assert_eq!(began.elapsed().as_secs(), 10);

    let (transport, seen) = scripted(|_| now(429));
    assert_eq!(
        delete(&transport, Some(Tick(Duration::from_secs(3)))).await,
        Err(FailureKind::Throttled)
    );
    assert_eq!(count(&seen, "/"), 2);
}

#[tokio::test(start_paused = true)]
async fn a_dead_server_costs_one_deadline_however_many_requests_wait() {
    let (transport, _) = scripted(|_| Reply(200, json!({}), NEVER));
    let began = Instant::now();
    let results = join_all((0..100).map(|_| get(&transport))).await;
    assert_eq!(
        (results, began.elapsed().as_secs()),
        (vec![Err(FailureKind::Unreachable); 100], DEADLINE.as_secs())
    );
}

async fn list(transport: &Transport, max_remaining: usize) -> Result<Option<Vec<u32>>, Failure> {
    let collection = kube::core::Request::new("/api/v1/pods");
    let list = ListRequest {
        collection,
        params: ListParams::default().limit(2),
        accept: JSON,
        max_remaining,
    };
    let mut items = Vec::new();
    let read = read_pages(
        transport,
        &list,
        &|bytes| {
            leading::<Value>(bytes)
                .map(|(item, length)| (item["n"].as_u64().map(|n| n as u32), length))
        },
        &mut items,
    )
    .await?;
    Ok(read.map(|_| items))
}

fn page(items: &[u32], next: &str) -> Reply {
    let items = Vec::from_iter(items.iter().map(|n| json!({"n": n})));
    Reply(
        200,
        json!({"metadata": {"continue": next, "remainingItemCount": next.len()}, "items": items}),
        1,
    )
}

#[tokio::test(start_paused = true)]
async fn a_list_whose_token_expires_begins_again_and_has_each_item_once() {
    let (transport, seen) = scripted(|seen| match seen.uris.len() {
        1 | 3 => page(&[1, 2], "a/b"),
        2 => now(410),
        4 => now(503),
        _ => page(&[3], ""),
    });
    assert_eq!(list(&transport, usize::MAX).await, Ok(Some(vec![1, 2, 3])));
    assert!(seen.lock().unwrap().uris[4].ends_with("limit=2&continue=a%2Fb"));
}

#[tokio::test(start_paused = true)]
async fn a_list_that_cannot_be_finished_never_passes_for_a_shorter_one() {
    let (looping, _) = scripted(|_| page(&[1], "same"));
    assert!(
        list(&looping, usize::MAX)
            .await
            .unwrap_err()
            .message
            .contains("same page")
    );
    assert_eq!(list(&looping, 1).await, Ok(None));
    let (expiring, _) = scripted(|seen| {
        if seen.uris.len() % 2 == 1 {
            page(&[1], "a")
        } else {
            now(410)
        }
    });
    assert_eq!(
        list(&expiring, usize::MAX).await.unwrap_err().kind,
        FailureKind::Expired
    );
}

/// How many were in flight as each of a thousand reads was sent.
async fn levels(
    cap: Option<usize>,
    script: impl Fn(&Seen) -> Reply + Send + 'static,
) -> Vec<usize> {
    let (transport, seen) = scripted(script);
    cap.inspect(|cap| transport.slots.cap(*cap));
    assert!(
        join_all((0..1000).map(|_| get(&transport)))
            .await
            .iter()
            .all(Result::is_ok)
    );
    seen.lock().unwrap().levels.clone()
}

#[tokio::test(start_paused = true)]
async fn more_is_in_flight_only_to_a_distant_server_that_keeps_up() {
    for (cap, milliseconds, most) in [(None, 100, 128), (None, 2, 16), (Some(8), 100, 8)] {
        assert_eq!(
            levels(cap, move |_| Reply(200, json!({}), milliseconds))
                .await
                .iter()
                .max(),
            Some(&most)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_429_or_a_slow_reply_brings_it_down_at_once() {
    let throttled = levels(None, |seen| {
        Reply(
            if seen.uris.len() == 500 { 429 } else { 200 },
            json!({}),
            100,
        )
    })
    .await;
    assert!(
        throttled[..500].contains(&128) && throttled[700..].iter().all(|level| *level <= 64),
        "{throttled:?}"
    );
    let slow = levels(None, |seen| {
        Reply(
            200,
            json!({}),
            if seen.uris.len() < 400 { 100 } else { 3000 },
        )
    })
    .await;
    assert!(
        slow[..400].contains(&128) && slow[800..].iter().all(|level| *level <= 16),
        "{slow:?}"
    );
}
