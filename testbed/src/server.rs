//! A small HTTP server on loopback, for webhooks, downloads and the proxy. It can misbehave on purpose.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::{Value, json};

use crate::{Api, Plane, Worker};

pub struct Incoming {
    pub method: String,
    pub path: String,
    /// With names in lower case.
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl Incoming {
    pub fn header(&self, name: &str) -> &str {
        self.headers
            .iter()
            .find(|(known, _)| known == name)
            .map_or("", |(_, value)| value)
    }
}

#[derive(Clone)]
pub enum Reply {
    /// The status, header lines that each end in CRLF, and the body.
    Send(u16, String, Vec<u8>),
    Hang,
    Reset,
}

type Handler = Arc<dyn Fn(Incoming) -> Reply + Send + Sync>;

pub struct Server {
    pub url: String,
    _acceptor: Worker,
}

impl Server {
    pub fn plain(handler: impl Fn(Incoming) -> Reply + Send + Sync + 'static) -> Self {
        Self::start(None, Arc::new(handler))
    }

    /// With the plane's certificate.
    pub fn tls(api: &Api, handler: impl Fn(Incoming) -> Reply + Send + Sync + 'static) -> Self {
        Self::start(Some(api.serving.clone()), Arc::new(handler))
    }

    pub fn port(&self) -> u16 {
        self.url.rsplit(':').next().unwrap().parse().unwrap()
    }

    /// A webhook with the plane's certificate. `review` turns a review's request into its response.
    pub fn webhook(
        plane: &Plane,
        review: impl Fn(&Value) -> Value + Send + Sync + 'static,
    ) -> (Self, Value) {
        let handler = move |incoming: Incoming| {
            let asked: Value = serde_json::from_slice(&incoming.body).unwrap();
            let mut response = review(&asked["request"]);
            response["uid"] = asked["request"]["uid"].clone();
            let answer = json!({"apiVersion": asked["apiVersion"], "kind": asked["kind"], "response": response});
            Reply::Send(
                200,
                "Content-Type: application/json\r\n".into(),
                answer.to_string().into(),
            )
        };
        let server = Self::tls(plane, handler);
        let client = json!({"url": server.url, "caBundle": plane.ca_bundle()});
        (server, client)
    }

    fn start(tls: Option<Arc<ServerConfig>>, handler: Handler) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let url = format!(
            "{}://{}",
            if tls.is_some() { "https" } else { "http" },
            listener.local_addr().unwrap()
        );
        let acceptor = Worker::every(Duration::from_millis(3), move || {
            while let Ok((socket, _)) = listener.accept() {
                socket
                    .set_nonblocking(false)
                    .and_then(|()| socket.set_nodelay(true))
                    .unwrap();
                let (tls, handler) = (tls.clone(), handler.clone());
                thread::spawn(move || match tls {
                    Some(tls) => serve(
                        StreamOwned::new(ServerConnection::new(tls).unwrap(), socket),
                        &handler,
                    ),
                    None => serve(socket, &handler),
                });
            }
        });
        Self {
            url,
            _acceptor: acceptor,
        }
    }
}

fn serve(stream: impl Read + Write, handler: &Handler) -> Option<()> {
    let mut stream = BufReader::new(stream);
    loop {
        let mut head = Vec::new();
        // A TLS handshake has no line that would end it.
        if !stream.fill_buf().ok()?.first()?.is_ascii_uppercase() {
            return stream.get_mut().write_all(b"HTTP/1.1 400 -\r\n\r\n").ok();
        }
        while !head.ends_with(b"\r\n\r\n") {
            stream
                .read_until(b'\n', &mut head)
                .ok()
                .filter(|read| *read > 0)?;
        }
        let mut slots = [httparse::EMPTY_HEADER; 32];
        let mut request = httparse::Request::new(&mut slots);
        request.parse(&head).ok()?;
        let headers = request.headers.iter().map(|header| {
            (
                header.name.to_lowercase(),
                String::from_utf8_lossy(header.value).into(),
            )
        });
        let mut incoming = Incoming {
            method: request.method?.into(),
            path: request.path?.into(),
            headers: headers.collect(),
            body: Vec::new(),
        };
        incoming
            .body
            .resize(incoming.header("content-length").parse().unwrap_or(0), 0);
        stream.read_exact(&mut incoming.body).ok()?;
        match handler(incoming) {
            Reply::Send(status, headers, body) => {
                let head = format!(
                    "HTTP/1.1 {status} -\r\n{headers}Content-Length: {}\r\n\r\n",
                    body.len()
                );
                stream
                    .get_mut()
                    .write_all(&[head.into_bytes(), body].concat())
                    .and_then(|()| stream.get_mut().flush())
                    .ok()?;
            }
            Reply::Hang => {
                return std::io::copy(&mut stream, &mut std::io::sink())
                    .ok()
                    .map(drop);
            }
            Reply::Reset => return None,
        }
    }
}
