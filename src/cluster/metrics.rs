//! Reads the counts of watches from the API servers' metrics.

use std::collections::BTreeMap;

use futures_util::future::join_all;

use super::body::Sink;
use super::request::Request;
use super::transport::Transport;
use crate::model::{Failure, FailureKind, Resource, Watches};

/// A load balancer chooses the server, so some may never answer.
const MAX_ROUNDS: usize = 3;
const MAX_AT_ONCE: usize = 6;

/// What one API server says of itself.
#[derive(Debug, Default, PartialEq)]
struct Server {
    /// When its process started, which tells it from the others.
    started: String,
    watches: BTreeMap<Resource, u32>,
}

/// Each API server counts only its own watches, so this asks until `servers` different ones have answered.
/// `servers` is 0 where no Lease tells, as on Kubernetes 1.25. Then one full round is asked.
pub async fn watches(transport: &Transport, servers: usize) -> Watches {
    let mut seen = BTreeMap::new();
    let mut failure = None;
    for round in 0..MAX_ROUNDS {
        // Requests that are sent together take a connection each, and a balancer spreads connections.
        let at_once = if round == 0 && servers > 0 {
            servers
        } else {
            MAX_AT_ONCE
        };
        let asked = (0..at_once.min(MAX_AT_ONCE)).map(|_| ask(transport, servers != 1));
        for reply in join_all(asked).await {
            match reply {
                Ok(Some(server)) => _ = seen.insert(server.started, server.watches),
                Ok(None) => {}
                Err(error) => failure = Some(error.message),
            }
        }
        if seen.is_empty() || seen.len() >= servers {
            break;
        }
    }
    let mut total = Watches {
        servers: seen.len(),
        failure: failure.filter(|_| servers == 0 || seen.len() < servers),
        ..Watches::default()
    };
    for (resource, count) in seen.into_values().flatten() {
        let sum = total.by_type.entry(resource).or_default();
        *sum = sum.saturating_add(count);
    }
    total
}

/// `None` where the metrics are not to be had, or count no watch at all. An error may pass, and hides a count.
async fn ask(transport: &Transport, needs_identity: bool) -> Result<Option<Server>, Failure> {
    use FailureKind::{Forbidden, NoSuchPath, NotFound};
    let mut reader = Reader {
        needs_identity,
        ..Reader::default()
    };
    match transport
        .stream(&Request::get("/metrics", "text/plain")?, &mut reader)
        .await
    {
        Ok(_) => Ok(Some(reader.server).filter(|server| !server.watches.is_empty())),
        Err(failure) if matches!(failure.kind, Forbidden | NotFound | NoSuchPath) => Ok(None),
        Err(failure) => Err(failure),
    }
}

/// Takes the metrics line by line. With 1,000 CRDs they are 50 MB, and the watches come near the start.
#[derive(Default)]
struct Reader {
    /// The start time comes near the end, and is needed only to tell servers apart.
    needs_identity: bool,
    unfinished_line: Vec<u8>,
    is_past_watches: bool,
    server: Server,
}

impl Reader {
    fn take_line(&mut self, line: &str) {
        if let Some(time) = line.strip_prefix("process_start_time_seconds ") {
            self.server.started = time.into();
        } else if let Some((resource, count)) = watch_series(line) {
            let sum = self.server.watches.entry(resource).or_default();
            *sum = sum.saturating_add(count);
        } else if line.starts_with("# HELP") {
            self.is_past_watches = !self.server.watches.is_empty();
        }
    }
}

impl Sink for Reader {
    fn restart(&mut self) {
        *self = Self {
            needs_identity: self.needs_identity,
            ..Self::default()
        };
    }

    fn take(&mut self, bytes: &[u8]) -> Result<(), Failure> {
        let Some(end) = bytes.iter().rposition(|byte| *byte == b'\n') else {
            return self.unfinished_line.take(bytes);
        };
        let (whole, rest) = bytes.split_at(end + 1);
        let mut lines = std::mem::replace(&mut self.unfinished_line, rest.into());
        lines.extend_from_slice(whole);
        for line in String::from_utf8_lossy(&lines).lines() {
            self.take_line(line);
        }
        Ok(())
    }

    fn has_enough(&self) -> bool {
        self.is_past_watches && !self.needs_identity
    }
}

fn watch_series(line: &str) -> Option<(Resource, u32)> {
    let series = line.strip_prefix("apiserver_longrunning_requests{")?;
    // These labels hold only names, so none has a comma or a quote in it.
    let (labels, count) = series.split_once("} ")?;
    let label = |name: &str| {
        let mut pairs = labels.split(',').filter_map(|pair| pair.split_once('='));
        let (_, value) = pairs.find(|(key, _)| *key == name)?;
        Some(value.trim_matches('"'))
    };
    // A watch on one object by name is a person's, such as that of a `kubectl delete` that waits.
    if label("verb")? != "WATCH" || label("scope")? == "resource" {
        return None;
    }
    let resource = Resource::new(label("group")?, label("resource")?);
    Some((resource, count.parse().ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn watches_add_up_across_versions_and_those_of_one_object_are_left_out() {
        let series = |scope, verb, version, count| {
            format!(
                "apiserver_longrunning_requests{{component=\"\",group=\"a.test\",resource=\"widgets\",scope=\"{scope}\",\
                 subresource=\"\",verb=\"{verb}\",version=\"{version}\"}} {count}\n"
            )
        };
        let text = [
            series("cluster", "WATCH", "v1", "1"),
            series("namespace", "WATCH", "v2", "2"),
            series("resource", "WATCH", "v1", "4"),
            series("cluster", "CONNECT", "v1", "8"),
            series("cluster", "WATCH", "v3", "many"),
            "apiserver_longrunning_requests{\nprocess_start_time_seconds 1.7e+09\n".into(),
        ];
        let expected = Server {
            started: "1.7e+09".into(),
            watches: [(Resource::new("a.test", "widgets"), 3)].into(),
        };
        let mut reader = Reader::default();
        for piece in text.concat().as_bytes().chunks(7) {
            reader.take(piece).unwrap();
            assert!(!reader.has_enough());
        }
        reader.take(b"# HELP apiserver_next\n").unwrap();
        assert!(reader.has_enough());
        assert_eq!(reader.server, expected);
    }
}
