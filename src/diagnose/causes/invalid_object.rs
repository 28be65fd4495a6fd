//! `invalid-object`: the type's schema rejects even a patch that touches only the finalizers.

use crate::model::{Failure, Finding, Object, Problem, Speaker};

pub fn find(object: &Object, failure: &Failure) -> Finding {
    let rule = failure
        .message
        .split_once(" is invalid: ")
        .map_or(failure.message.as_str(), |(_, rule)| rule);
    // A rule on the whole object names no field.
    let field = rule
        .trim_start_matches('[')
        .split_once(':')
        .map(|(field, _)| field)
        .filter(|field| !field.contains(['<', ' ']));
    let field = field
        .filter(|field| !field.is_empty())
        .unwrap_or("spec.FIELD");
    let patch = field.rsplit('.').fold("VALUE".to_owned(), |inner, key| {
        format!("{{{key:?}:{inner}}}")
    });
    Finding::new(Problem::InvalidObject { rule: rule.into() }, &object.id, "")
        .quoting(Speaker::Server, failure)
        .suggest_kubectl("patch", &object.id, &["--type=merge", "-p", &patch])
}
