//! Asks the user's own `aws`, `gcloud` or `az` whether a thing exists.
//!
//! That it was found is proof. That it was not is proof only in the right account, so on AWS that takes a witness.
//! Google Cloud and Azure are told the project or subscription, and refuse a login that is not of it; but a list of
//! Azure's has only what the login can see, so it must see where the nodes were.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::process::Stdio;
use std::time::Duration;

use serde::Serialize;
use tokio::process::Command;
use tokio::sync::Mutex;

use super::answer::{self, Answer, Output};
use super::locate::Located;
use crate::catalog::{Cloud, Portion, Question};

/// What a check came to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Existence {
    Exists,
    Gone,
    Unknown,
}

/// The result of checking one leak.
#[derive(Debug)]
pub struct Check {
    pub existence: Existence,
    /// Where it was looked for, or why that is not known.
    pub detail: String,
    /// The AWS account in which it was found.
    pub found_in: Option<String>,
}

impl Check {
    pub fn unknown(detail: impl Into<String>) -> Self {
        Self {
            existence: Existence::Unknown,
            detail: detail.into(),
            found_in: None,
        }
    }
}

/// Runs the CLIs.
pub struct Checker {
    /// The deadline of each call.
    timeout: Duration,
    /// The answers about the login, by their command, since many leaks share them.
    known: Mutex<BTreeMap<String, Result<String, String>>>,
}

impl Checker {
    pub fn new(timeout: Duration) -> Self {
        Self {
            timeout,
            known: Mutex::default(),
        }
    }

    pub async fn check(&self, thing: &Located<'_>) -> Check {
        self.try_check(thing).await.unwrap_or_else(Check::unknown)
    }

    async fn try_check(&self, thing: &Located<'_>) -> Result<Check, String> {
        if let Some(missing) = thing.missing() {
            return Err(format!("its {missing} was not recorded"));
        }
        let region = thing.region().unwrap_or_default();
        let account = thing.account().unwrap_or_default();
        let (login, place) = match thing.cloud() {
            Cloud::Aws => {
                let login = self
                    .ask_aws(&format!(
                        "sts get-caller-identity --region {region} --query Account"
                    ))
                    .await?;
                let place = format!("account {login}, region {region}");
                (Some(login), place)
            }
            Cloud::Google => (None, format!("project {account}")),
            Cloud::Azure => (None, format!("subscription {account}")),
        };
        // Another account may have a namesake, so there even finding it proves nothing.
        if let Some(login) = login
            .as_ref()
            .filter(|login| !account.is_empty() && account != *login)
        {
            return Err(format!(
                "it is in account {account}, and aws is logged in to {login}"
            ));
        }
        if self.is_found(thing).await? {
            return Ok(Check {
                existence: Existence::Exists,
                detail: format!("found in {place}"),
                found_in: login.filter(|_| !thing.has_namesakes()),
            });
        }
        let detail = format!("not found in {place}");
        if thing.portion == Portion::Other {
            return Err(format!(
                "{detail}, but that identifier does not stand for all that was left"
            ));
        }
        for question in thing.sight() {
            if let Answer::Failed(why) = self.ask(thing, question).await? {
                return Err(format!("{detail}, but this login may not see it: {why}"));
            }
        }
        if account.is_empty() && !self.finds_witness(thing).await? {
            return Err(format!(
                "{detail}, but nothing shows that it was in that account"
            ));
        }
        Ok(Check {
            existence: Existence::Gone,
            detail,
            found_in: None,
        })
    }

    async fn is_found(&self, thing: &Located<'_>) -> Result<bool, String> {
        let mut failure = None;
        for question in thing.questions() {
            match self.ask(thing, question).await? {
                Answer::Found => return Ok(true),
                Answer::Absent => {}
                Answer::Failed(why) => failure = Some(why),
            }
        }
        failure.map_or(Ok(false), Err)
    }

    async fn ask(&self, thing: &Located<'_>, question: &Question) -> Result<Answer, String> {
        let output = self.run(&thing.asking(question)).await?;
        Ok(if question.by_host {
            answer::read_hosts(&output, thing.id())
        } else {
            answer::read(&output, &question.absent, thing.account())
        })
    }

    /// Whether the login can see one of the cluster's nodes, and so is of their account.
    async fn finds_witness(&self, thing: &Located<'_>) -> Result<bool, String> {
        let Some((_, region)) = thing.witnesses.first() else {
            return Ok(false);
        };
        let ids: Vec<&str> = thing.witnesses.iter().map(|(id, _)| id.as_str()).collect();
        let filter = format!("Name=instance-id,Values={}", ids.join(","));
        let owner = self.ask_aws(&format!("ec2 describe-instances --region {region} --filters {filter} --query Reservations[0].OwnerId")).await?;
        Ok(!owner.is_empty())
    }

    /// The one string that a call prints. It is empty for null.
    async fn ask_aws(&self, line: &str) -> Result<String, String> {
        let mut known = self.known.lock().await;
        if let Some(answer) = known.get(line) {
            return answer.clone();
        }
        let words: Vec<String> = format!("aws {line} --output json")
            .split(' ')
            .map(Into::into)
            .collect();
        let answer = self.run(&words).await.and_then(|output| {
            match serde_json::from_str::<Option<String>>(&output.stdout) {
                Ok(text) if output.is_success => Ok(text.unwrap_or_default()),
                _ => Err(answer::complaint(&output.stderr)),
            }
        });
        known.insert(line.into(), answer.clone());
        answer
    }

    async fn run(&self, words: &[String]) -> Result<Output, String> {
        let (program, args) = words.split_first().ok_or("there is no command")?;
        let mut command = Command::new(program);
        // A profile may ask for errors as JSON, and the catalog has their usual form.
        command
            .args(args)
            .env("AWS_CLI_ERROR_FORMAT", "legacy")
            .env("AWS_PAGER", "");
        let running = command.stdin(Stdio::null()).kill_on_drop(true).output();
        match tokio::time::timeout(self.timeout, running).await {
            Ok(Ok(output)) => Ok(Output {
                is_success: output.status.success(),
                stdout: String::from_utf8_lossy(&output.stdout).into(),
                stderr: String::from_utf8_lossy(&output.stderr).into(),
            }),
            Ok(Err(error)) if error.kind() == ErrorKind::NotFound => {
                Err(format!("{program} is not installed"))
            }
            Ok(Err(error)) => Err(format!("cannot run {program}: {error}")),
            Err(_) => Err(format!(
                "{program} gave no answer within {}; --request-timeout gives it longer",
                humantime::format_duration(self.timeout)
            )),
        }
    }
}
