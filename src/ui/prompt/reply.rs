//! What a typed answer to a question about one cause means.

use std::time::Duration;

/// A question that has stood for longer than this is not put again without another look.
const MAX_AGE: Duration = Duration::from_secs(60);

/// The meaning of an answer.
#[derive(Debug, PartialEq, Eq)]
pub enum Reply {
    Yes,
    No,
    Quit,
    Details,
    Choose,
    Unclear,
    /// The same, and the cluster may have changed since the question was put.
    UnclearAndStale,
}

impl Reply {
    /// `password` is what must be typed in place of `y`, for a step that cannot be undone.
    pub fn of(typed: &str, password: Option<&str>, age: Duration) -> Self {
        let lowercase = typed.to_lowercase();
        match lowercase.as_str() {
            "" | "n" | "no" => return Self::No,
            "q" | "quit" => return Self::Quit,
            _ => {}
        }
        if password == Some(typed) {
            return Self::Yes;
        }
        match lowercase.as_str() {
            "y" | "yes" if password.is_none() => Self::Yes,
            "c" | "choose" if password.is_none() => Self::Choose,
            "d" | "details" => Self::Details,
            _ if age > MAX_AGE => Self::UnclearAndStale,
            _ => Self::Unclear,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_cannot_be_undone_takes_its_password_and_no_other_yes() {
        let grave = |typed| Reply::of(typed, Some("shop"), Duration::ZERO);
        assert_eq!(
            ["shop", "y", "Shop", "c", ""].map(grave),
            [
                Reply::Yes,
                Reply::Unclear,
                Reply::Unclear,
                Reply::Unclear,
                Reply::No
            ]
        );
    }

    #[test]
    fn an_old_question_is_not_put_again_but_can_still_be_answered() {
        let after = |typed, seconds| Reply::of(typed, None, Duration::from_secs(seconds));
        assert_eq!(
            [after("hm", 59), after("hm", 61), after("Y", 61)],
            [Reply::Unclear, Reply::UnclearAndStale, Reply::Yes]
        );
    }
}
