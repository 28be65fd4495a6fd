//! Control planes for tests. Starting one costs seconds of processor time, so they are wiped and reused.

use std::cell::OnceCell;
use std::ops::Deref;
use std::sync::{Arc, Mutex, Weak};

use crate::{Plane, Worker, kubelet};

/// Every type and stuck namespace that a test leaves behind slows each later run and each pass of the namespace
/// controller, so a shared plane takes only this many tests before it is wiped.
const TESTS_PER_SHARED_PLANE: usize = 10;

static IDLE: Mutex<Vec<&'static Plane>> = Mutex::new(Vec::new());

/// A control plane as new, which goes back to the pool when this is dropped.
pub struct PooledPlane(&'static Plane);

/// A pooled plane with a stand-in kubelet, which several tests use at once.
struct SharedPlane {
    _kubelet: Worker,
    plane: PooledPlane,
}

impl Plane {
    /// A control plane for one test alone.
    pub fn from_pool() -> PooledPlane {
        let idle = IDLE.lock().unwrap().pop();
        PooledPlane(match idle {
            Some(plane) => {
                plane.reset();
                plane
            }
            None => Box::leak(Box::new(Self::start())),
        })
    }
}

thread_local!(static JOINED: OnceCell<Arc<SharedPlane>> = const { OnceCell::new() });

/// For tests that keep to their own namespaces and API groups. A thread gets the same plane for as long as it lives.
pub fn shared() -> &'static Plane {
    JOINED.with(|joined| joined.get_or_init(join).plane.0)
}

/// Whether this is the plane that `shared` gave this thread.
pub fn is_shared(plane: &Plane) -> bool {
    JOINED.with(|joined| {
        joined
            .get()
            .is_some_and(|shared| std::ptr::eq(shared.plane.0, plane))
    })
}

fn join() -> Arc<SharedPlane> {
    static NEWEST: Mutex<(Weak<SharedPlane>, usize)> = Mutex::new((Weak::new(), 0));
    let (newest, tests) = &mut *NEWEST.lock().unwrap();
    if *tests < TESTS_PER_SHARED_PLANE
        && let Some(shared) = newest.upgrade()
    {
        *tests += 1;
        return shared;
    }
    let plane = Plane::from_pool();
    let shared = Arc::new(SharedPlane {
        _kubelet: kubelet::start(&plane),
        plane,
    });
    (*newest, *tests) = (Arc::downgrade(&shared), 1);
    shared
}

impl Deref for PooledPlane {
    type Target = Plane;

    fn deref(&self) -> &Plane {
        self.0
    }
}

impl Drop for PooledPlane {
    fn drop(&mut self) {
        self.0.stop_controllers();
        // A test that failed may have left a run of the program behind.
        if !std::thread::panicking() {
            IDLE.lock().unwrap().push(self.0);
        }
    }
}
