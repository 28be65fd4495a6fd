//! Takes credentials out of text. Every text that is read from a cluster, and every error, passes through here.

mod shapes;
mod urls;

use std::borrow::Cow;

pub use shapes::is_credential_name;

pub const HIDDEN: &str = "***";

/// The text, with `***` for each password, key or token that its shape gives away.
pub fn redact(text: &str) -> Cow<'_, str> {
    let text = urls::hide(text);
    shapes::hide(&text).map_or(text, Cow::Owned)
}
