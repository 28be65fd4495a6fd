//! Plurals, counts, and lists and texts that are cut short.

use std::fmt::Display;

/// The plural that Kubernetes tools derive from a kind.
pub fn plural(noun: &str) -> String {
    if noun.eq_ignore_ascii_case("endpoints") {
        return noun.into();
    }
    if let Some(stem) = noun.strip_suffix('y')
        && !stem.ends_with(['a', 'e', 'o', 'u'])
    {
        return format!("{stem}ies");
    }
    if noun.ends_with(['s', 'x']) || noun.ends_with("ch") || noun.ends_with("sh") {
        return format!("{noun}es");
    }
    format!("{noun}s")
}

/// `1 Widget`, `500 Widgets`.
pub fn count(number: usize, noun: &str) -> String {
    if number == 1 {
        format!("1 {noun}")
    } else {
        format!("{number} {}", plural(noun))
    }
}

/// `a, b, c and 7 more`.
pub fn some_of<T: Display>(items: impl IntoIterator<Item = T>, max: usize) -> String {
    let mut items = items.into_iter();
    let shown = items
        .by_ref()
        .take(max)
        .map(|item| item.to_string())
        .collect::<Vec<_>>()
        .join(", ");
    match items.count() {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

/// The first `max` characters, with `...` if there are more.
pub fn shorten(text: &str, max: usize) -> String {
    match text.char_indices().nth(max) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plurals_follow_kubernetes() {
        let plurals = ["Widget", "Ingress", "Policy", "Gateway", "Endpoints"].map(plural);
        assert_eq!(
            plurals,
            ["Widgets", "Ingresses", "Policies", "Gateways", "Endpoints"]
        );
    }
}
