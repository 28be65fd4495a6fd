//! One file or folder for each `-o FORMAT` that is not the report's plain data.

pub mod csv;
pub mod fleet;
pub mod html;
pub mod markdown;
pub mod names;
pub mod prometheus;
pub mod table;
