//! A proxy between the program and the real server, under a path prefix as Rancher has, with seeded faults.

use std::sync::Mutex;

use serde_json::json;

use crate::Api;
use crate::server::{Incoming, Reply, Server};

const PREFIX: &str = "/k8s/clusters/c-test";

/// `handle` gets each request without the prefix, and passes it on with [`forward`] if it likes.
pub fn start(
    api: &Api,
    handle: impl Fn(&Api, Incoming) -> Reply + Send + Sync + 'static,
) -> Server {
    let (plane, api) = (api, api.clone());
    let mut server = Server::tls(plane, move |mut incoming| {
        match incoming.path.strip_prefix(PREFIX) {
            Some(path) => {
                incoming.path = path.into();
                handle(&api, incoming)
            }
            None => Reply::Send(404, String::new(), "no such cluster".into()),
        }
    });
    server.url += PREFIX;
    server
}

pub fn forward(api: &Api, incoming: &Incoming) -> Reply {
    let mut request = ureq::http::Request::builder()
        .method(incoming.method.as_str())
        .uri(format!("{}{}", api.url, incoming.path));
    for (name, value) in incoming
        .headers
        .iter()
        .filter(|(name, _)| name != "host" && name != "content-length")
    {
        request = request.header(name, value);
    }
    let Ok(mut reply) = api.agent.run(request.body(&incoming.body[..]).unwrap()) else {
        return Reply::Reset;
    };
    let kept = ["content-type", "content-encoding", "date", "retry-after"].map(|name| {
        Some(format!(
            "{name}: {}\r\n",
            reply.headers().get(name)?.to_str().ok()?
        ))
    });
    let body = reply
        .body_mut()
        .with_config()
        .limit(u64::MAX)
        .read_to_vec()
        .unwrap_or_default();
    Reply::Send(
        reply.status().as_u16(),
        kept.into_iter().flatten().collect(),
        body,
    )
}

pub fn status(code: u16, message: &str) -> Reply {
    let body = json!({"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": code, "message": message});
    Reply::Send(
        code,
        "Content-Type: application/json\r\n".into(),
        body.to_string().into(),
    )
}

/// Fails about one read in thirty and one write in five, in every way that a cluster and its proxies do.
pub fn faulty(api: &Api, seed: u64) -> Server {
    let random = Mutex::new(fastrand::Rng::with_seed(seed));
    let refuses_metadata = seed.is_multiple_of(3);
    start(api, move |api, mut incoming| {
        let (dice, fault) = {
            let mut random = random.lock().unwrap();
            (random.u32(..30), random.u32(..20))
        };
        if incoming.path.contains("/widgets?") {
            if refuses_metadata && incoming.header("accept").contains("PartialObjectMetadata") {
                return status(406, "only application/json is served");
            }
            if incoming.path.contains("continue=") && dice < 4 {
                return status(410, "the continue token is too old");
            }
            // Small pages, so that there are continue tokens to expire.
            let (path, query) = incoming
                .path
                .split_once("?limit=")
                .unwrap_or((&incoming.path, ""));
            incoming.path = format!(
                "{path}?limit=2{}",
                query.trim_start_matches(|c: char| c.is_ascii_digit())
            );
        }
        if dice >= if incoming.method == "GET" { 1 } else { 6 } {
            return forward(api, &incoming);
        }
        match fault {
            0 => Reply::Hang,
            1 => Reply::Send(429, "Retry-After: 1\r\n".into(), "Too many requests".into()),
            2..=4 => status(500, "etcdserver: leader changed"),
            5..=7 => status(503, "the server is shutting down"),
            8 | 9 => Reply::Send(502, String::new(), "<html>Bad Gateway</html>".into()),
            10 => Reply::Send(404, String::new(), "404 page not found".into()),
            11 => status(401, "Unauthorized"),
            12..=14 => Reply::Reset,
            _ => {
                forward(api, &incoming);
                Reply::Reset
            }
        }
    })
}
