//! A scan of a cluster with 1,000 CRDs from 100 ms away, beside curl listing each type 16 at a time.

use std::fs;
use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use testbed::eventually;
use testbed::objects::crd;

use crate::measure::{Bench, CONCURRENCY, CURL, in_parallel, unwedge};

const TYPES: usize = 1000;
const ONE_WAY: Duration = Duration::from_millis(50);

/// Passes every byte on, a handshake's too, as late as a long line would.
fn carry(mut from: TcpStream, mut to: TcpStream) {
    to.set_nodelay(true).unwrap();
    let (sender, in_transit) = mpsc::channel::<(Instant, Vec<u8>)>();
    thread::spawn(move || {
        let mut buffer = vec![0; 1 << 16];
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            let _ = sender.send((Instant::now() + ONE_WAY, buffer[..length].to_vec()));
        }
    });
    for (due, bytes) in in_transit {
        thread::sleep(due.saturating_duration_since(Instant::now()));
        if to.write_all(&bytes).is_err() {
            break;
        }
    }
    let _ = to.shutdown(Shutdown::Write);
}

/// Another address for this server, which is a round trip of 100 ms away.
pub fn far_away(url: &str) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, server) = (listener.local_addr().unwrap(), url.replace("https://", ""));
    thread::spawn(move || {
        for near in listener.incoming().flatten() {
            let far = TcpStream::connect(&server).unwrap();
            thread::spawn(move || {
                // TCP's own handshake.
                thread::sleep(2 * ONE_WAY);
                let ends = (near.try_clone().unwrap(), far.try_clone().unwrap());
                thread::spawn(move || carry(ends.0, ends.1));
                carry(far, near);
            });
        }
    });
    format!("https://{address}")
}

/// The group and kind of the nth CRD.
fn names(n: usize) -> (String, String) {
    let kind = if n == 0 {
        "Widget".into()
    } else {
        format!("Thing{n}")
    };
    (format!("group{}.test", n / 10), kind)
}

pub fn add_crds(bench: &Bench) {
    in_parallel(0..TYPES, |n| {
        let (group, kind) = names(n);
        bench.0.create(crd(&group, &kind));
    });
}

pub fn run() {
    let bench = Bench::start();
    let plane = &bench.0;
    add_crds(&bench);
    bench.stick("shop", 1, 1);
    eventually("the namespace is stuck", || {
        plane.get("/api/v1/namespaces/shop")["status"]["conditions"].is_array()
    });
    plane.signal_controllers("STOP");

    let server = far_away(&plane.url);
    let mut urls = String::new();
    for (group, kind) in (0..TYPES).map(names) {
        urls += &format!(
            "url = \"{server}/apis/{group}/v1/namespaces/shop/{}s\"\n",
            kind.to_lowercase()
        );
    }
    fs::write(plane.folder.join("urls"), urls).unwrap();
    let accept = "Accept: application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1";
    let curl = format!("{CURL} --parallel --parallel-max {CONCURRENCY} -H '{accept}' -K urls");
    let [floor, scan] = bench.medians(
        &[
            ("", curl, 0),
            ("", unwedge(&format!("scan --server {server}")), 3),
        ],
        5,
    );
    println!(
        "curl: {floor}\nscan: {scan}, {:.2} x curl",
        scan.seconds / floor.seconds
    );
}
