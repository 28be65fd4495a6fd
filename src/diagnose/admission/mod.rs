//! What stands between a write and etcd: webhooks, admission policies, and the Services behind them.

pub mod backend;
pub mod policies;
pub mod webhooks;
