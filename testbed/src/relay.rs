//! A corporate proxy on loopback, speaking HTTP and SOCKS5. Whatever host it is asked for, it connects to that port here.

use std::io::{ErrorKind, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use crate::{Api, Worker};

pub struct Relay {
    /// `127.0.0.1:PORT`.
    pub address: String,
    /// `METHOD HOST LOGIN` for each connection.
    pub seen: Arc<Mutex<Vec<String>>>,
    _acceptor: Worker,
}

impl Relay {
    pub fn start() -> Self {
        Self::listen(None)
    }

    /// An `https://` proxy, with the plane's certificate.
    pub fn tls(api: &Api) -> Self {
        Self::listen(Some(api.serving.clone()))
    }

    fn listen(tls: Option<Arc<ServerConfig>>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let (address, seen) = (
            listener.local_addr().unwrap().to_string(),
            Arc::new(Mutex::new(Vec::new())),
        );
        let record = seen.clone();
        let acceptor = Worker::every(Duration::from_millis(3), move || {
            while let Ok((client, _)) = listener.accept() {
                client.set_nonblocking(false).unwrap();
                let (record, tls) = (record.clone(), tls.clone());
                thread::spawn(move || match tls {
                    Some(tls) => serve(decrypted(client, tls)?, &record),
                    None => serve(client, &record),
                });
            }
        });
        Self {
            address,
            seen,
            _acceptor: acceptor,
        }
    }
}

/// A socket that carries in the clear what the client sends and is sent.
fn decrypted(client: TcpStream, tls: Arc<ServerConfig>) -> Option<TcpStream> {
    fn pass(from: &mut impl Read, to: &mut impl Write) -> Option<()> {
        let mut bytes = [0; 16384];
        match from.read(&mut bytes) {
            Ok(0) => None,
            Ok(length) => to
                .write_all(&bytes[..length])
                .and_then(|()| to.flush())
                .ok(),
            Err(error) => (error.kind() == ErrorKind::WouldBlock).then_some(()),
        }
    }
    let listener = TcpListener::bind("127.0.0.1:0").ok()?;
    let mut clear = TcpStream::connect(listener.local_addr().ok()?).ok()?;
    // One thread serves both directions, since a TLS stream cannot be split.
    for socket in [&client, &clear] {
        socket
            .set_read_timeout(Some(Duration::from_millis(1)))
            .and_then(|()| socket.set_nodelay(true))
            .ok()?;
    }
    let mut secure = StreamOwned::new(ServerConnection::new(tls).ok()?, client);
    thread::spawn(move || {
        while pass(&mut secure, &mut clear)
            .and_then(|()| pass(&mut clear, &mut secure))
            .is_some()
        {}
    });
    Some(listener.accept().ok()?.0)
}

/// What a client wants, and what to send on to the server before the rest.
struct Wish {
    line: String,
    port: u16,
    first: Vec<u8>,
}

fn take(mut from: &TcpStream, length: usize) -> Option<Vec<u8>> {
    let mut bytes = vec![0; length];
    from.read_exact(&mut bytes).ok().map(|()| bytes)
}

fn socks(mut client: &TcpStream) -> Option<Wish> {
    let counted = move || take(client, take(client, 1)?[0].into());
    let word = || String::from_utf8(counted()?).ok();
    let mut login = String::new();
    if counted()?.contains(&2) {
        client.write_all(&[5, 2]).ok()?;
        take(client, 1)?;
        login = format!("{}:{}", word()?, word()?);
        client.write_all(&[1, 0]).ok()?;
    } else {
        client.write_all(&[5, 0]).ok()?;
    }
    let host = if take(client, 4)?[3] == 3 {
        word()?
    } else {
        format!("{:?}", take(client, 4)?)
    };
    let port = u16::from_be_bytes(take(client, 2)?.try_into().ok()?);
    client.write_all(&[5, 0, 0, 1, 127, 0, 0, 1, 0, 0]).ok()?;
    Some(Wish {
        line: format!("SOCKS {host} {login}"),
        port,
        first: Vec::new(),
    })
}

fn http(mut client: &TcpStream, mut head: Vec<u8>) -> Option<Wish> {
    while !head.ends_with(b"\r\n\r\n") {
        head.extend(take(client, 1)?);
    }
    let text = String::from_utf8(head).ok()?;
    let (method, rest) = text.split_once(' ')?;
    let (host, port) = rest
        .trim_start_matches("http://")
        .split([' ', '/'])
        .next()?
        .rsplit_once(':')?;
    let encoded = text.lines().find(|line| {
        line.to_lowercase()
            .starts_with("proxy-authorization: basic ")
    });
    let login = encoded
        .and_then(|line| BASE64_STANDARD.decode(line.rsplit(' ').next()?).ok())
        .unwrap_or_default();
    let line = format!("{method} {host} {}", String::from_utf8(login).ok()?);
    if method == "CONNECT" {
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").ok()?;
    }
    Some(Wish {
        line,
        port: port.parse().ok()?,
        first: if method == "CONNECT" {
            Vec::new()
        } else {
            text.clone().into()
        },
    })
}

fn serve(client: TcpStream, seen: &Mutex<Vec<String>>) -> Option<()> {
    let start = take(&client, 1)?;
    let wish = if start == [5] {
        socks(&client)?
    } else {
        http(&client, start)?
    };
    seen.lock().unwrap().push(wish.line.trim().into());
    let mut server = TcpStream::connect(("127.0.0.1", wish.port)).ok()?;
    server.write_all(&wish.first).ok()?;
    for (mut from, mut to) in [
        (client.try_clone().ok()?, server.try_clone().ok()?),
        (server, client),
    ] {
        to.set_nodelay(true).ok()?;
        thread::spawn(move || {
            (
                std::io::copy(&mut from, &mut to),
                to.shutdown(Shutdown::Write),
            )
        });
    }
    Some(())
}
