//! Credentials in URLs.

use std::borrow::Cow;

use super::shapes::HIDDEN;

/// The API server adds this to every call of a webhook.
const HARMLESS: &str = "timeout";

/// Hides each URL's user and password, the values in its query, and any part of its path that looks like a token.
pub(super) fn hide(text: &str) -> Cow<'_, str> {
    if !text.contains("://") {
        return text.into();
    }
    let mut clean = String::with_capacity(text.len());
    let mut rest = text;
    while let Some((before, after)) = rest.split_once("://") {
        let end = after
            .find(|c: char| c.is_whitespace() || "\"<>`\\".contains(c))
            .unwrap_or(after.len());
        let (url, tail) = after.split_at(end);
        // In a list of URLs, this one ends where the next one's scheme begins.
        let next = url
            .find("://")
            .and_then(|scheme| url.get(..scheme)?.rfind([',', ';', '|']));
        let url = next.and_then(|end| url.get(..end)).unwrap_or(url);
        let bare = url.trim_end_matches(['\'', ')', ']', ',', '.', ':']);
        clean.extend([before, "://", &redact_url(bare)]);
        rest = after.get(bare.len()..).unwrap_or(tail);
    }
    (clean + rest).into()
}

/// `url` is what follows the scheme.
fn redact_url(url: &str) -> String {
    let authority = url.split(['/', '?', '#']).next().unwrap_or_default();
    // People put passwords with a slash into URLs unescaped, and the error about that quotes them.
    let has_no_port = authority
        .rsplit_once(':')
        .is_some_and(|(_, port)| !port.ends_with(']') && port.parse::<u16>().is_err());
    let last_at = if has_no_port {
        url.rfind('@')
    } else {
        authority.rfind('@')
    };
    let (user, place) = url.split_at(last_at.unwrap_or(0));
    let (path, query) = place.split_at(place.find(['?', '#', ';']).unwrap_or(place.len()));
    let mut clean = if user.is_empty() {
        String::new()
    } else {
        HIDDEN.to_owned()
    };
    let segments: Vec<&str> = path
        .split('/')
        .map(|segment| if is_token(segment) { HIDDEN } else { segment })
        .collect();
    clean.push_str(&segments.join("/"));
    for pair in query.split_inclusive(['?', '#', ';', '&']) {
        let content = pair.trim_end_matches(['?', '#', ';', '&']);
        match content.split_once('=') {
            Some((key, _)) if key != HARMLESS => clean.extend([key, "=", HIDDEN]),
            None if is_token(content) => clean.push_str(HIDDEN),
            _ => clean.push_str(content),
        }
        clean.push_str(pair.get(content.len()..).unwrap_or_default());
    }
    clean
}

/// Chat services put a webhook's secret into its path.
fn is_token(segment: &str) -> bool {
    segment.len() >= 24
        && segment.bytes().all(|byte| byte.is_ascii_alphanumeric())
        && segment.bytes().any(|byte| byte.is_ascii_uppercase())
        && segment.bytes().any(|byte| byte.is_ascii_lowercase())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use crate::model::redact;

    #[test]
    fn credentials_go_and_the_address_stays() {
        for (text, clean) in [
            (
                "clone https://bot:pw@git.test/r.git: no",
                "clone https://***@git.test/r.git: no",
            ),
            ("https://token@git.test", "https://***@git.test"),
            (
                "'redis://:p@ss@db.test:6379/0'",
                "'redis://***@db.test:6379/0'",
            ),
            ("https://bot:a/b@git.test/r", "https://***@git.test/r"),
            (
                r#"Get "https://s.test/o?sig=abc&se=1": EOF"#,
                r#"Get "https://s.test/o?sig=***&se=***": EOF"#,
            ),
            (
                "jdbc:sqlserver://db.test;password=pw",
                "jdbc:sqlserver://db.test;password=***",
            ),
            (
                "nats://a:b@one.test,nats://c:d@two.test",
                "nats://***@one.test,nats://***@two.test",
            ),
            (
                "https://chat.test/T0/B0/aBcDeFgHiJkLmNoPqRsTuVw1",
                "https://chat.test/T0/B0/***",
            ),
        ] {
            assert_eq!(redact(text), clean);
        }
    }

    #[test]
    fn what_identifies_something_is_left_alone() {
        for text in [
            r#"Post "https://hook.ops.svc:443/validate?timeout=10s": no"#,
            "oci://registry.test:5000/chart@sha256:0123456789abcdef0123456789abcdef",
            "aws:///eu-west-1a/i-0123456789abcdef0",
            "https://[::1]/mail/a@b.test",
            "ask admin@example.test: a=b",
        ] {
            assert_eq!(redact(text), text);
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn no_password_gets_through(before in "[a-z \"(é]{0,6}", password in "[a-z@:/%é]{0,6}", after in "[a-z/?=& é]{0,8}") {
            let text = format!("{before}https://bot:CANARY{password}@git.test{after}");
            prop_assert!(!redact(&text).contains("CANARY"));
            prop_assert_eq!(redact(&redact(&text)).into_owned(), redact(&text));
        }
    }
}
