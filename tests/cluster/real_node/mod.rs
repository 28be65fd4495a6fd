//! What only a real kubelet shows. These take root, so `scripts/test-node` runs them.

mod examples;
mod pods;
mod rescue;

use testbed::node::{self, Node};

use crate::harness::program;

/// Starts a real node, and runs the scenes on it at once. `last` then has it alone.
fn on_a_node(scenes: &[fn(&Node)], last: fn(&Node)) {
    node::sandboxed(program(), || {
        let node = &Node::start();
        std::thread::scope(|scope| {
            for scene in scenes {
                scope.spawn(move || scene(node));
            }
        });
        last(node);
    });
}
