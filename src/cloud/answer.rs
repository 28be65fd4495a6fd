//! What a CLI's output means. Only an empty list, or an error that the catalog names, says that a thing is not there.

use serde_json::Value;

use crate::model::redact;
use crate::model::text::shorten;

/// How a CLI ended.
pub struct Output {
    pub is_success: bool,
    pub stdout: String,
    pub stderr: String,
}

/// What one question showed.
#[derive(Debug, PartialEq)]
pub enum Answer {
    Found,
    Absent,
    /// With the CLI's own words.
    Failed(String),
}

/// gcloud lists what it can, and says this of the rest, with exit 0.
const PARTIAL: [&str; 2] = ["did not succeed", "unreachable"];

/// With these, what gcloud has not found is its login.
const LOGIN: [&str; 2] = ["Failed to impersonate", "Failed to load credential"];

const NOT_UNDERSTOOD: &str = "its answer was not understood";

/// The line that names the error, of all that a CLI prints around it.
pub fn complaint(stderr: &str) -> String {
    let words: Vec<&str> = stderr.split_whitespace().collect();
    let start = words
        .iter()
        .position(|word| word.contains("ERROR"))
        .map_or(0, |position| position + 1);
    shorten(
        &redact(&words.get(start..).unwrap_or_default().join(" ")),
        300,
    )
}

/// `account` is the project, whose own absence says nothing of what a wrong login would not be shown.
pub fn read(output: &Output, absent: &[String], account: Option<&str>) -> Answer {
    let stderr = &output.stderr;
    let failed = || Answer::Failed(complaint(stderr));
    if !output.is_success {
        let lacks_project = account
            .is_some_and(|project| stderr.contains(&format!("'projects/{project}' was not found")));
        let lacks_login = LOGIN.iter().any(|text| stderr.contains(text));
        let is_absent =
            absent.iter().any(|text| stderr.contains(text)) && !lacks_project && !lacks_login;
        return if is_absent { Answer::Absent } else { failed() };
    }
    match serde_json::from_str(&output.stdout) {
        Ok(Value::Array(found)) if found.is_empty() => {
            if PARTIAL.iter().any(|text| stderr.contains(text)) {
                failed()
            } else {
                Answer::Absent
            }
        }
        Ok(Value::Array(_) | Value::Object(_) | Value::String(_)) => Answer::Found,
        // Older versions of `aws s3api head-bucket` print nothing.
        Err(_) if output.stdout.trim().is_empty() && !absent.is_empty() => Answer::Found,
        _ => Answer::Failed(NOT_UNDERSTOOD.into()),
    }
}

/// The same for a question that lists every thing, each as its host name and then its own.
pub fn read_hosts(output: &Output, host: &str) -> Answer {
    if !output.is_success {
        return Answer::Failed(complaint(&output.stderr));
    }
    match serde_json::from_str::<Vec<(Option<String>, String)>>(&output.stdout) {
        Ok(rows) => {
            let mut hosts = rows.iter().filter_map(|(host, _)| host.as_ref());
            if hosts.any(|listed| listed.eq_ignore_ascii_case(host)) {
                Answer::Found
            } else {
                Answer::Absent
            }
        }
        Err(_) => Answer::Failed(NOT_UNDERSTOOD.into()),
    }
}
