//! A throwaway Kubernetes control plane on loopback, with stand-ins for what cannot run without machines.
//! Everything here panics on failure: a test that lacks its control plane must fail.

mod api;
pub mod argo;
pub mod browser;
pub mod cloud;
mod etcd;
pub mod kubelet;
mod loopback;
#[cfg(target_os = "linux")]
pub mod node;
pub mod objects;
pub mod operator;
mod plane;
mod pool;
mod process;
pub mod programs;
pub mod proxy;
pub mod relay;
pub mod scenes;
pub mod server;
pub mod storage;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

pub use api::{Api, items};
pub use loopback::on_loopback_only;
pub use plane::{Plane, Request};
pub use pool::{is_shared, shared};
pub use process::Supervised;

/// Waits until something holds. The limit is generous, since it only bounds a failure.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(
            started.elapsed() < Duration::from_secs(120),
            "gave up waiting until {what}"
        );
        // A long wait need not be asked about as often, and the processor is what tests lack.
        thread::sleep(
            (started.elapsed() / 8).clamp(Duration::from_millis(100), Duration::from_millis(700)),
        );
    }
}

/// Repeats some work until it is dropped.
pub struct Worker(Arc<AtomicBool>, Option<JoinHandle<()>>);

impl Worker {
    pub fn every(pause: Duration, mut work: impl FnMut() + Send + 'static) -> Self {
        let stop = Arc::new(AtomicBool::new(false));
        let stopped = stop.clone();
        let thread = thread::spawn(move || {
            while !stopped.load(Ordering::Relaxed) {
                work();
                thread::park_timeout(pause);
            }
        });
        Self(stop, Some(thread))
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
        if let Some(thread) = self.1.take() {
            thread.thread().unpark();
            assert!(
                thread.join().is_ok() || thread::panicking(),
                "a stand-in failed"
            );
        }
    }
}
