//! Takes credentials out of text. Every text that is read from a cluster, and every error, passes through here.
//! It goes by the shape of the text alone. Which fields of an object are kept at all is for `snapshot::pick` to say.

mod shapes;
mod urls;

use std::borrow::Cow;

pub use shapes::{HIDDEN, is_credential_name};

/// The text, with `***` for each password, key or token that its shape gives away.
pub fn redact(text: &str) -> Cow<'_, str> {
    let text = urls::hide(text);
    shapes::hide(&text).map_or(text, Cow::Owned)
}
