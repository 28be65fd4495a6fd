//! Lists of kubeconfigs, and YAML as people write it.

use super::Outcome::{
    Fails, Nobody, {self},
};
use super::Rig;
use crate::harness::*;

const BOTH: &str = "sub/first:sub/second";

/// The first file has the context, after `edit`, and the second has the user.
fn split(rig: &Rig, edit: impl Fn(String) -> String, list: &str, flags: &str, expected: Outcome) {
    let cluster = format!(
        "{{server: '{}', insecure-skip-tls-verify: yes, extensions: null}}",
        rig.plane.url
    );
    let yaml = format!(
        "current-context: c\npreferences: {{}}\nclusters: [{{name: c, cluster: {cluster}}}]\n\
         contexts: [{{name: c, context: {{cluster: c, user: user}}}}]\nusers: null\n"
    );
    rig.user.write("sub/first", &edit(yaml));
    rig.user.write(
        "sub/second",
        "users: [{name: user, user: {tokenFile: token}}]",
    );
    rig.user.write("sub/token", "nobody-token");
    rig.agree(
        &json!({"env": {"KUBECONFIG": list}, "flags": flags}),
        &expected,
    );
}

comparisons! {
    rig on shared();
    the_first_entry_counts_and_absent_files_do_not =>
        split(&rig, |yaml| yaml, ":sub/first:absent:sub/second:kubeconfig", "", Nobody);
    of_a_repeated_key_or_flag_the_last_counts => split(
        &rig,
        |yaml| format!("current-context: absent\n{yaml}"),
        BOTH,
        "--user absent --user user --insecure-skip-tls-verify=1",
        Nobody,
    );
    a_key_beside_the_context_means_nothing => split(
        &rig,
        |yaml| yaml.replace("contexts: [{name: c,", "contexts: [null, {name: c, cluster: x, user: y,"),
        BOTH,
        "",
        Nobody,
    );
    a_later_document_is_not_read => split(
        &rig,
        |yaml| yaml + "---\nusers: [{name: user, user: {token: admin-token}}]\n",
        BOTH,
        "",
        Nobody,
    );
    a_quoted_word_is_no_boolean => split(
        &rig,
        |yaml| yaml.replace("yes", "'yes'"),
        BOTH,
        "",
        Fails("insecure-skip-tls-verify: expected a boolean"),
    );
}
