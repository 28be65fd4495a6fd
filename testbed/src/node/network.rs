//! The pods' network. Each has only loopback, on which a few addresses lead to servers beside the control plane.

use std::fs::{self, File};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::os::fd::AsFd;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};

use crate::Worker;

pub(super) const FOLDER: &str = "/run/network";

/// A CNI plugin. For ADD it waits until the testbed has wired the pod up. DEL fails while the pod has a file in `broken`.
const PLUGIN: &str = r#"#!/bin/sh
cat > /dev/null
name=${CNI_ARGS##*K8S_POD_NAME=}
fault=/run/network/broken/${name%%;*}
request=/run/network/waiting/$CNI_CONTAINERID
if [ "$CNI_COMMAND" = DEL ] && [ -e "$fault" ]; then
  printf '{"cniVersion": "1.0.0", "code": 100, "msg": "%s"}' "$(cat "$fault")"
  exit 1
elif [ "$CNI_COMMAND" = ADD ]; then
  if [ "$CNI_IFNAME" = lo ]; then printf '{"cniVersion": "0.3.1"}'; exit; fi
  nsenter --net="$CNI_NETNS" ip link set lo up
  ln -s "$CNI_NETNS" "$request"
  until [ ! -L "$request" ]; do sleep 0.1; done
  printf '{"cniVersion": "0.3.1", "interfaces": [{"name": "eth0", "sandbox": "%s"}],
    "ips": [{"version": "4", "interface": 0, "address": "127.98.%d.%d/16"}]}' "$CNI_NETNS" $(($$ / 200 % 200)) $(($$ % 200 + 1))
fi
"#;

/// An address inside each pod, and the one outside that it leads to.
type Routes = Arc<Mutex<Vec<(String, String)>>>;

/// Wires up each new pod.
pub(super) struct Network {
    routes: Routes,
    _worker: Worker,
}

impl Network {
    pub fn start() -> Self {
        let folder = Path::new(FOLDER);
        for name in ["waiting", "broken"] {
            fs::create_dir_all(folder.join(name)).unwrap();
        }
        // containerd always calls `loopback` too.
        for name in ["testbed", "loopback"] {
            fs::write(folder.join(name), PLUGIN).unwrap();
            fs::set_permissions(folder.join(name), fs::Permissions::from_mode(0o755)).unwrap();
        }
        let list =
            r#"{"cniVersion": "0.3.1", "name": "testbed", "plugins": [{"type": "testbed"}]}"#;
        fs::write(folder.join("testbed.conflist"), list).unwrap();
        let routes = Routes::default();
        let known = routes.clone();
        let worker = Worker::every(Duration::from_millis(100), move || {
            for request in fs::read_dir(folder.join("waiting")).unwrap() {
                let request = request.unwrap().path();
                for (inside, outside) in known.lock().unwrap().clone() {
                    let listener = listen_in(&request, &inside);
                    thread::spawn(move || forward(&listener, &outside));
                }
                fs::remove_file(request).unwrap();
            }
        });
        Self {
            routes,
            _worker: worker,
        }
    }

    /// For the pods that start from now on.
    pub fn route(&self, inside: &str, outside: &str) {
        self.routes
            .lock()
            .unwrap()
            .push((inside.into(), outside.into()));
    }
}

/// A socket stays in the network namespace of the thread that made it.
fn listen_in(namespace: &Path, address: &str) -> TcpListener {
    thread::scope(|scope| {
        let visitor = scope.spawn(|| {
            let namespace = File::open(namespace).unwrap();
            move_into_link_name_space(namespace.as_fd(), Some(LinkNameSpaceType::Network)).unwrap();
            TcpListener::bind(address).unwrap()
        });
        visitor.join().unwrap()
    })
}

fn forward(listener: &TcpListener, outside: &str) {
    for client in listener.incoming().flatten() {
        let server = TcpStream::connect(outside).unwrap();
        let upwards = (client.try_clone().unwrap(), server.try_clone().unwrap());
        for (mut from, mut to) in [upwards, (server, client)] {
            thread::spawn(move || {
                // Either end may hang up at any time.
                _ = std::io::copy(&mut from, &mut to);
                _ = to.shutdown(Shutdown::Write);
            });
        }
    }
}
