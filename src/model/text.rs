//! Small pieces of wording, and the quoting that keeps a cluster's text from acting as anything else.

use std::fmt::{Display, Write};
use std::time::Duration;

use jiff::Timestamp;

/// `time + duration`, stopping at the end of time.
pub fn after(time: Timestamp, duration: Duration) -> Timestamp {
    time.checked_add(duration).unwrap_or(Timestamp::MAX)
}

/// How long ago `then` was, in its largest sensible unit.
pub fn age(now: Timestamp, then: Timestamp) -> String {
    match now.duration_since(then).as_secs().max(0) {
        seconds @ ..120 => format!("{seconds}s"),
        seconds @ ..7200 => format!("{}m", seconds / 60),
        seconds @ ..172_800 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86_400),
    }
}

/// The plural that Kubernetes tools derive from a kind.
pub fn plural(noun: &str) -> String {
    match noun.strip_suffix('y') {
        _ if noun.eq_ignore_ascii_case("endpoints") => noun.into(),
        Some(stem) if !stem.ends_with(['a', 'e', 'o', 'u']) => format!("{stem}ies"),
        _ if noun.ends_with(['s', 'x']) || noun.ends_with("ch") || noun.ends_with("sh") => {
            format!("{noun}es")
        }
        _ => format!("{noun}s"),
    }
}

/// `1 Widget`, `500 Widgets`.
pub fn count(number: usize, noun: &str) -> String {
    format!(
        "{number} {}",
        if number == 1 {
            noun.into()
        } else {
            plural(noun)
        }
    )
}

/// `a, b, c and 7 more`.
pub fn some_of<T: Display>(items: impl IntoIterator<Item = T>, most: usize) -> String {
    let mut items = items.into_iter();
    let shown = items
        .by_ref()
        .take(most)
        .map(|item| item.to_string())
        .collect::<Vec<_>>()
        .join(", ");
    match items.count() {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

pub fn shorten(text: &str, most: usize) -> String {
    match text.char_indices().nth(most) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.into(),
    }
}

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

/// A command line that a shell splits back into exactly these words.
pub fn shell<T: AsRef<str>>(words: impl IntoIterator<Item = T>) -> String {
    words
        .into_iter()
        .map(|word| shell_word(word.as_ref()))
        .collect::<Vec<_>>()
        .join(" ")
}

fn shell_word(word: &str) -> String {
    let plain = |c: char| c.is_ascii_alphanumeric() || "-_./:,=@+".contains(c);
    if !word.is_empty() && !word.starts_with('=') && word.chars().all(plain) {
        return word.into();
    }
    if let (false, Ok(quoted)) = (word.contains(is_unprintable), shlex::try_quote(word)) {
        return quoted.into_owned();
    }
    let escaped = word.bytes().fold(String::new(), |mut text, byte| {
        if plain(byte.into()) {
            text.push(byte.into());
        } else {
            let _ = write!(text, "\\x{byte:02x}");
        }
        text
    });
    format!("$'{escaped}'")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn plurals_follow_kubernetes() {
        let plurals = ["Widget", "Ingress", "Policy", "Gateway", "Endpoints"].map(plural);
        assert_eq!(
            plurals,
            ["Widgets", "Ingresses", "Policies", "Gateways", "Endpoints"]
        );
    }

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
