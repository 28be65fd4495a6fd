//! What the unit tests share. It stays in src/ because it works with private types.

pub mod fixture;
pub mod simulation;
