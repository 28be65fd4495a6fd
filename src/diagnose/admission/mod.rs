//! What stands between a write and etcd: webhooks, admission policies, and the Services behind them.
//!
//! These files read configuration and make no findings. `causes::admission` turns a refusal into one.

pub mod backend;
pub mod policies;
pub mod webhooks;
