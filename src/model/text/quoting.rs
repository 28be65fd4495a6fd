//! Keeps a cluster's text from acting on a terminal or in a shell.

use std::fmt::Write;

/// Control characters, and those that reorder or break a line.
pub fn is_unprintable(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// One line that a terminal shows as it is.
pub fn printable(text: &str) -> String {
    let mut line = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '\n' | '\t' => line.push(' '),
            c if is_unprintable(c) => line.extend(c.escape_default()),
            c => line.push(c),
        }
    }
    line
}

/// A command line that a shell splits back into exactly these arguments.
pub fn shell<T: AsRef<str>>(args: impl IntoIterator<Item = T>) -> String {
    args.into_iter()
        .map(|arg| quote(arg.as_ref()))
        .collect::<Vec<_>>()
        .join(" ")
}

fn is_plain(c: char) -> bool {
    c.is_ascii_alphanumeric() || "-_./:,=@+".contains(c)
}

fn quote(arg: &str) -> String {
    if !arg.is_empty() && !arg.starts_with('=') && arg.chars().all(is_plain) {
        return arg.into();
    }
    if !arg.contains(is_unprintable)
        && let Ok(quoted) = shlex::try_quote(arg)
    {
        return quoted.into_owned();
    }
    // Ordinary quotes would pass a control character on to the terminal. `$'..'` spells it out.
    let mut escaped = String::new();
    for byte in arg.bytes() {
        if is_plain(byte.into()) {
            escaped.push(byte.into());
        } else {
            let _ = write!(escaped, "\\x{byte:02x}");
        }
    }
    format!("$'{escaped}'")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn escapes_are_spelled_out_in_commands() {
        assert_eq!(shell(["fix", "a\x1b[2J"]), r"fix $'a\x1b\x5b2J'");
    }

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn quoted_words_split_back(words in prop::collection::vec("[ -~é]{0,10}", 0..5)) {
            prop_assert_eq!(shlex::split(&shell(&words)), Some(words));
        }

        #[test]
        fn nothing_unprintable_gets_through(text in "(.|[\\x00-\\x1f\\x7f-\\x9f\u{202e}]){0,20}") {
            prop_assert!(!printable(&text).contains(is_unprintable));
            prop_assert!(!shell([&text]).contains(is_unprintable));
        }
    }
}
