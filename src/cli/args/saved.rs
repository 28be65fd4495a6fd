//! The flags as a saved plan stores them.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::model::{Allowance, Managed};

/// The flags that bear on what is written.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Flags {
    pub grace: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub allow: Vec<Allowance>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub managed: Option<Managed>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub provisioned: Option<Managed>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub keep_volumes: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub selector: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub all: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub finalizer: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub except: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub catalog: Vec<PathBuf>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub strict: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub fail_on_leaks: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub backup_secrets: bool,
    /// `--backup-secrets=none`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub omit_secrets: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}
