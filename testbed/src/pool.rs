//! Control planes for tests that need one to themselves. Starting one costs seconds of processor time, so they are reused.

use std::ops::Deref;
use std::sync::Mutex;

use crate::Plane;

static IDLE: Mutex<Vec<Plane>> = Mutex::new(Vec::new());

/// A control plane as new, which goes back to the pool when this is dropped.
pub struct PooledPlane(Option<Plane>);

impl Plane {
    pub fn from_pool() -> PooledPlane {
        let idle = IDLE.lock().unwrap().pop();
        PooledPlane(Some(match idle {
            Some(mut plane) => {
                plane.reset();
                plane
            }
            None => Self::start(),
        }))
    }
}

impl Deref for PooledPlane {
    type Target = Plane;

    fn deref(&self) -> &Plane {
        self.0.as_ref().unwrap()
    }
}

impl Drop for PooledPlane {
    fn drop(&mut self) {
        // A test that failed may have left a run of the program behind.
        if let Some(mut plane) = self.0.take().filter(|_| !std::thread::panicking()) {
            plane.controller_manager.stop();
            IDLE.lock().unwrap().push(plane);
        }
    }
}
