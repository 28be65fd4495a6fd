//! Credentials outside URLs: in connection strings, headers, flags, JSON and SQL, and those that show what they are.

use std::sync::LazyLock;

use regex_lite::{Captures, Regex};

/// What stands in place of a credential.
pub const HIDDEN: &str = "***";

/// How the name of a field, a variable or a flag ends if its value is a credential.
const PASSWORD_ENDINGS: [&str; 5] = ["password", "passwd", "pwd", "passphrase", "passcode"];
const OTHER_ENDINGS: [&str; 13] = [
    "secret",
    "token",
    "apikey",
    "accountkey",
    "accesskey",
    "secretkey",
    "privatekey",
    "masterkey",
    "encryptionkey",
    "signature",
    "credential",
    "authorization",
    "cookie",
];

/// Every shape has one of these in it. Most texts have none, and are spared the search.
const STEMS: [&str; 22] = [
    "pass",
    "pwd",
    "secret",
    "token",
    "key",
    "sig",
    "credential",
    "auth",
    "cookie",
    "bearer",
    "identified",
    "@",
    "eyj",
    "ghp_",
    "gho_",
    "ghs_",
    "ghu_",
    "_pat_",
    "glpat-",
    "xox",
    "hvs.",
    "_live_",
];

const VALUE: &str = r#"\\"(?:[^"\\]|\\[^"])*(?:\\")?|"(?:[^"\\]|\\.)*"?|'[^']*'?|[^\s;,"'\\]+"#;

/// In each of these, the group `v` is a credential.
static PLAIN_SHAPES: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    let patterns = [
        r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?P<v>[\s\S]*?)(?:-----END|$)",
        r"(?P<v>\beyJ[\w-]{6,}\.[\w-]{6,}\.[\w-]*)",
        r"\b(?P<v>(?:gh[opsu]_|github_pat_|glpat-|xox[abeprs]-|hvs\.|[sr]k_live_)[\w-]{10,})",
        r#"(?i)authorization\\?["']?\s*[:=]\s*\[?\\?["']?(?:basic|bearer|token|digest|negotiate|apikey) +(?P<v>[^\s;,"'\]\\]+)"#,
        // The data source name of Go's MySQL driver, and the same without a protocol.
        r"[\w.-]+:(?P<v>[^\s/*]\S*)@(?:(?:tcp[46]?|unix)?\(|/\w)",
        r#"(?:^|[\s"'=(])[\w.-]+:(?P<v>[^\s/*]+)@[\w.-]+(?::\d{1,5}\b|/)"#,
        r"(?i)\b(?:password|identified by) +'(?P<v>[^']+)'",
    ];
    patterns
        .iter()
        .filter_map(|pattern| Regex::new(pattern).ok())
        .collect()
});

static BEARER: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"(?i)\bbearer +(?P<v>[\w.~+/=-]+)").ok());

/// A name and what parts it from its value: `a=`, `"a": `, `a: `, `a:` or `--a `.
static NAMES: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r#"(?P<name>[\w.-]+)(?P<sign>\\?["']? *(?:=>?|:) *| +)"#).ok());
static VALUES: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(&format!("^(?:{VALUE})")).ok());

fn has_ending(name: &str, endings: &[&str]) -> bool {
    let letters: String = name
        .chars()
        .filter(char::is_ascii_alphanumeric)
        .collect::<String>()
        .to_ascii_lowercase();
    endings.iter().any(|ending| letters.ends_with(ending))
}

fn is_password_name(name: &str) -> bool {
    has_ending(name, &PASSWORD_ENDINGS)
        || name
            .rsplit(['_', '-', '.'])
            .next()
            .is_some_and(|last| last.eq_ignore_ascii_case("pass"))
}

/// Whether a field, a variable or a flag of this name holds a credential.
pub fn is_credential_name(name: &str) -> bool {
    is_password_name(name) || has_ending(name, &OTHER_ENDINGS) || name.eq_ignore_ascii_case("sig")
}

/// `None` if there is nothing to hide.
pub(super) fn hide(text: &str) -> Option<String> {
    let lowered = text.to_ascii_lowercase();
    if !STEMS.iter().any(|stem| lowered.contains(stem)) {
        return None;
    }
    let mut clean = text.to_owned();
    for shape in PLAIN_SHAPES.iter() {
        clean = hide_group(shape, &clean, |_| true);
    }
    clean = hide_group(BEARER.as_ref()?, &clean, |value| {
        !is_word(value.trim_end_matches('.'))
    });
    Some(hide_named(&clean)?).filter(|clean| clean != text)
}

/// Hides the group `v` of each match, where `is_credential` agrees.
fn hide_group(shape: &Regex, text: &str, is_credential: fn(&str) -> bool) -> String {
    shape
        .replace_all(text, |found: &Captures| {
            hide_in_match(text, found, is_credential)
        })
        .into_owned()
}

fn hide_in_match(text: &str, found: &Captures, is_credential: fn(&str) -> bool) -> String {
    let matched = found.get(0).map_or(0..0, |matched| matched.range());
    match found.name("v") {
        Some(value) if is_credential(value.as_str()) => [
            &text[matched.start..value.start()],
            HIDDEN,
            &text[value.end()..matched.end],
        ]
        .concat(),
        _ => text[matched].to_owned(),
    }
}

/// A word of a sentence, as in "bearer token" and "token: Expired".
fn is_word(value: &str) -> bool {
    let mut letters = value.chars();
    value.len() < 16
        && letters
            .next()
            .is_some_and(|first| first.is_ascii_alphabetic())
        && letters.all(|letter| letter.is_ascii_lowercase() || letter == '_')
}

fn hide_named(text: &str) -> Option<String> {
    let (names, values) = (NAMES.as_ref()?, VALUES.as_ref()?);
    let (mut clean, mut copied) = (String::new(), 0);
    for found in names.captures_iter(text) {
        let (name, sign) = (found.name("name")?, found.name("sign")?);
        let is_flag = name.as_str().starts_with('-');
        // An ARN has `:secret:NAME` in it.
        let is_part = text[..name.start()].ends_with([':', '/']) && sign.as_str() == ":";
        let is_hidden_already = name.start() < copied;
        // A blank alone parts only a flag from its value.
        let is_prose = sign.as_str().trim().is_empty() && !is_flag;
        if is_hidden_already || is_part || is_prose || !is_credential_name(name.as_str()) {
            continue;
        }
        let Some(value) = values.find(&text[sign.end()..]).map(|value| value.as_str()) else {
            continue;
        };
        let rest = &text[sign.end() + value.len()..];
        if is_value(name.as_str(), sign.as_str(), value, rest) {
            let quote = ["\\\"", "\"", "'"]
                .into_iter()
                .find(|quote| value.starts_with(quote))
                .unwrap_or_default();
            clean.extend([&text[copied..sign.end()], quote, HIDDEN, quote]);
            copied = sign.end() + value.len();
        }
    }
    Some(clean + &text[copied..])
}

/// Whether what follows a credential's name is that credential, and not the rest of a sentence about it.
fn is_value(name: &str, sign: &str, value: &str, rest: &str) -> bool {
    let bare = value.trim_matches(['"', '\'', '\\']);
    if bare.is_empty()
        || bare.starts_with(HIDDEN)
        || rest.starts_with(" ***")
        || ["true", "false", "null"].contains(&bare.trim_end_matches(['}', ']']))
    {
        return false;
    }
    if sign.contains('=') {
        return true;
    }
    let follows_flag = sign.trim().is_empty();
    if follows_flag {
        let ends_argument = rest.is_empty() || rest.starts_with(" -");
        return !value.starts_with('-') && (!is_word(value) || ends_argument);
    }
    // In JSON, the value may be an object that only refers to one.
    if sign.contains(['"', '\'']) || sign == ":" {
        return !value.starts_with(['{', '[']);
    }
    // An error's parts are joined by colons too.
    if value.starts_with(['/', '{', '[']) || value.ends_with(':') {
        return false;
    }
    // What follows `secret:` is often the name of a Secret, which has no capitals.
    if name.eq_ignore_ascii_case("secret") {
        return !is_word(bare) && bare.contains(|c: char| c.is_ascii_uppercase());
    }
    !is_word(value) || (is_password_name(name) && !rest.starts_with(' '))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::model::redact;

    #[test]
    fn every_pattern_compiles() {
        assert_eq!(PLAIN_SHAPES.len(), 7);
        assert!(BEARER.is_some() && NAMES.is_some() && VALUES.is_some());
    }

    #[test]
    fn credentials_go_and_what_is_around_them_stays() {
        for (text, clean) in [
            (
                "drop: app:p@ss@tcp(db:3306)/orders failed",
                "drop: app:***@tcp(db:3306)/orders failed",
            ),
            (
                "dial app:hunter2@db.test:5432: refused",
                "dial app:***@db.test:5432: refused",
            ),
            (
                "host=db password=hunter2 user=app",
                "host=db password=*** user=app",
            ),
            (
                "host=db password='a b' user=app",
                "host=db password='***' user=app",
            ),
            (
                "Server=db;Pwd=x;AccountKey=Ab+/c==;Suffix=y",
                "Server=db;Pwd=***;AccountKey=***;Suffix=y",
            ),
            (
                "Authorization: Bearer abc; 401",
                "Authorization: Bearer ***; 401",
            ),
            (
                "map[Authorization:[Basic YTpi]]",
                "map[Authorization:[Basic ***]]",
            ),
            ("sent bearer a1.b2", "sent bearer ***"),
            (
                r#"{"client_secret": "a\"b", "id": 1}"#,
                r#"{"client_secret": "***", "id": 1}"#,
            ),
            (
                r#"body "{\"apiKey\":\"abc\"}" refused"#,
                r#"body "{\"apiKey\":\"***\"}" refused"#,
            ),
            (
                "{User:app Password:swordfish Host:db}",
                "{User:app Password:*** Host:db}",
            ),
            ("password: swordfish\nuser: app", "password: ***\nuser: app"),
            (
                "X-Vault-Token: s.1a2b refused",
                "X-Vault-Token: *** refused",
            ),
            (
                "AWS_SECRET_ACCESS_KEY=a/b DB_PASS=c",
                "AWS_SECRET_ACCESS_KEY=*** DB_PASS=***",
            ),
            (
                "mysql --password swordfish --host db",
                "mysql --password *** --host db",
            ),
            (
                "ALTER ROLE app WITH PASSWORD 'x y'",
                "ALTER ROLE app WITH PASSWORD '***'",
            ),
            ("got eyJhbGciOiJ9.eyJzdWIiOiJ9.c2ln back", "got *** back"),
            ("clone with ghp_0123456789abcdef", "clone with ***"),
            (
                "-----BEGIN EC PRIVATE KEY-----\nAAAA\n-----END EC",
                "-----BEGIN EC PRIVATE KEY-----***-----END EC",
            ),
        ] {
            assert_eq!(redact(text), clean);
            assert_eq!(redact(clean), clean);
        }
    }

    #[test]
    fn a_sentence_about_a_credential_is_left_alone() {
        for text in [
            r#"cannot get secret: secrets "cloud" not found"#,
            "cannot get secret: shop/cloud-2",
            "cannot read the token: /var/run/token: No such file",
            "invalid bearer token, token: expired",
            "password authentication failed for user \"app\"",
            "bad password: must be longer",
            "arn:aws:secretsmanager:eu-west-1:123456789012:secret:prod/db-AbCdEf",
            "registry.test/app:v1@sha256:0123456789abcdef",
            "system:serviceaccount:ops:token-minter cannot list, ask admin@example.test",
            r#"{"secret":{"secretName":"tls"},"automountServiceAccountToken":false}"#,
            "choose others with --user or --token",
            "bypass=on key=app",
        ] {
            assert_eq!(redact(text), text);
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn no_named_value_gets_through(
            before in "[a-z :=é]{0,8}",
            name in "(password|DB_PASSWORD|accessToken|AccountKey|api-key)",
            sign in r#"(=|:|: | = |="|": ")"#,
            value in "[a-zé+/=]{0,5}",
            after in "[a-z\" ;é]{0,6}",
        ) {
            let text = format!("{before} {name}{sign}CANARY7{value} {after}");
            prop_assert!(!redact(&text).contains("CANARY"));
        }
    }
}
