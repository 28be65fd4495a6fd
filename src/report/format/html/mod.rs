//! An audit as one web page. maud escapes all text, and the page's policy lets only its own style
//! and script run.
//!
//! Only markup belongs here. The figures and the merged causes come from `fleet`.

mod findings;
mod leaks;
mod overview;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use maud::{DOCTYPE, PreEscaped, html};
use sha2::{Digest, Sha256};

use crate::model::text::{count, is_unprintable};
use crate::report::data::Report;
use crate::report::format::fleet::{headline, remarks};
use crate::report::totals::Totals;

const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = include_str!("page.js");

pub fn render(reports: &[Report]) -> String {
    // A browser hashes them with LF line ends, whatever the checkout had.
    let [style, script] = [STYLE, SCRIPT].map(|text| text.replace('\r', ""));
    let [style_hash, script_hash] =
        [&style, &script].map(|text| BASE64_STANDARD.encode(Sha256::digest(text)));
    let (subject, opening) = match reports {
        [only] => (only.label().to_owned(), Totals::of(reports).lines()),
        _ => (count(reports.len(), "cluster"), headline(reports)),
    };
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy"
                    content={
                        "default-src 'none'; style-src 'sha256-" (style_hash)
                        "'; script-src 'sha256-" (script_hash) "'"
                    };
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { "unwedge audit: " (subject) }
                style { (PreEscaped(&style)) }
            }
            body {
                header {
                    h1 { "Audit of " (if subject.is_empty() { "a saved file" } else { &subject }) }
                    p { (opening.join(" ")) }
                    p.quiet {
                        @if let Some(time) = reports.iter().filter_map(|report| report.now).max() {
                            (time.strftime("%Y-%m-%d %H:%M UTC, "))
                        }
                        "by unwedge " (env!("CARGO_PKG_VERSION"))
                    }
                }
                main {
                    (overview::tiles(reports))
                    div.pair { (overview::clusters(reports)) (overview::ages(reports)) }
                    (overview::by_owner(reports))
                    (findings::causes(reports))
                    (leaks::sections(reports))
                    @for (heading, lines) in remarks(reports, usize::MAX) {
                        @if !lines.is_empty() {
                            section {
                                h2 { (heading) }
                                ul.card { @for line in lines { li { (line) } } }
                            }
                        }
                    }
                }
                script { (PreEscaped(&script)) }
            }
        }
    };
    escape_unprintable(&page.0)
}

/// Characters that reorder text would do so in a browser too.
fn escape_unprintable(page: &str) -> String {
    let mut text = String::with_capacity(page.len() + 1);
    for c in page.chars().chain(['\n']) {
        if c != '\n' && is_unprintable(c) {
            text.extend(c.escape_default())
        } else {
            text.push(c)
        }
    }
    text
}
