//! The errors that end a run, and the exit codes.

use std::fmt;

use crate::model::redact;

/// The exit codes. They are a contract with scripts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Clear,
    Error,
    Usage,
    Stuck,
    /// Nothing stuck was seen, but a gap could hide something, or objects were stranded.
    Uncertain,
    Signal(u8),
}

impl Exit {
    pub fn code(self) -> u8 {
        match self {
            Self::Clear => 0,
            Self::Error => 1,
            Self::Usage => 2,
            Self::Stuck => 3,
            Self::Uncertain => 4,
            Self::Signal(number) => number.saturating_add(128),
        }
    }
}

/// What went wrong, and what to do about it.
#[derive(Clone, Debug)]
pub struct Error {
    pub exit: Exit,
    pub message: String,
    pub hint: Option<String>,
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub fn new(message: impl Into<String>) -> Self {
        Self {
            exit: Exit::Error,
            message: redact(&message.into()).into_owned(),
            hint: None,
        }
    }

    pub fn usage(message: impl Into<String>) -> Self {
        Self {
            exit: Exit::Usage,
            ..Self::new(message)
        }
    }

    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self {
            hint: Some(redact(&hint.into()).into_owned()),
            ..self
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.message)?;
        self.hint
            .as_ref()
            .map_or(Ok(()), |hint| write!(f, "; {hint}"))
    }
}

/// An error with its sources, leaving out those that the text already quotes.
pub fn with_sources(error: &dyn std::error::Error) -> String {
    std::iter::successors(error.source(), |error| error.source()).fold(
        error.to_string(),
        |text, source| {
            let source = source.to_string();
            if text.contains(&source) {
                text
            } else {
                format!("{text}: {source}")
            }
        },
    )
}
