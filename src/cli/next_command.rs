//! Spells out the commands that can follow a writing command, with the flags that it was given.

use std::path::Path;

use super::write_command::WriteCommand;
use crate::model::{ClusterId, Scope, Suggestion, Target};
use crate::report::{Invocation, flag};
use crate::run::{Resume, Terms};

impl WriteCommand<'_> {
    /// The commands that the report may suggest.
    pub fn terms<'a>(
        &self,
        invocation: &'a Invocation,
        targets: &[Target],
        cluster: &ClusterId,
    ) -> Terms<'a> {
        Terms {
            reapply: self
                .saved
                .map(|(path, _)| self.apply_command(path, invocation)),
            fail_on_leaks: self.allow_args.fail_on.is_some(),
            resume: Resume {
                invocation,
                same: self.same_command(targets, cluster),
                allow: self.allow_args.allowances(),
            },
            restore: Suggestion::unwedge("restore", Scope::Changes).with(self.log_flag()),
        }
    }

    /// The command that applies a saved plan.
    pub fn apply_command(&self, path: &Path, invocation: &Invocation) -> String {
        let apply = Suggestion::unwedge("apply", Scope::Plan(path.display().to_string()));
        invocation.command(
            &apply
                .with(self.writing.yes.then_some("--yes"))
                .with(self.log_flag()),
        )
    }

    /// The command that goes on from here, without its allowances. What a saved plan lacks takes a new one.
    fn same_command(&self, targets: &[Target], cluster: &ClusterId) -> Suggestion {
        let scope = self
            .selection
            .as_ref()
            .map_or(Scope::Changes, |selection| selection.scope(targets));
        let mut args = self.kept_flags();
        // `empty cluster --yes` is refused without it.
        if targets.iter().any(Target::is_cluster)
            && self.writing.expect_cluster.is_none()
            && let Some(uid) = &cluster.uid
        {
            args.extend(flag("--expect-cluster", uid));
        }
        let plan_out = self.saved.map(|(path, _)| path.with_extension("new.yaml"));
        if let Some(path) = plan_out.or(self.allow_args.plan_out.clone()) {
            args.push("--dry-run".into());
            args.extend(flag("--plan-out", &path.display().to_string()));
        }
        Suggestion::unwedge(self.verb, scope).with(args)
    }

    /// The flags that the next command keeps.
    fn kept_flags(&self) -> Vec<String> {
        let (allow_args, writing) = (self.allow_args, self.writing);
        let mut args = Vec::new();
        if writing.yes && self.saved.is_none() {
            args.push("--yes".into());
        }
        if allow_args.keep_volumes {
            args.push("--keep-volumes".into());
        }
        args.extend(allow_args.secrets.args());
        let valued = [
            (
                "--managed",
                allow_args.managed().map(|managed| managed.to_string()),
            ),
            (
                "--provisioned",
                self.bounds.provisioned.map(|choice| choice.to_string()),
            ),
            ("-n", self.bounds.only_in.clone()),
            ("--expect-uid", self.bounds.expect_uid.map(Into::into)),
            ("--fail-on", allow_args.fail_on.clone()),
        ];
        for (name, value) in valued {
            if let Some(value) = value {
                args.extend(flag(name, &value));
            }
        }
        for name in &allow_args.finalizer {
            args.extend(flag("--finalizer", name));
        }
        for what in self.bounds.except {
            args.extend(flag("--except", what));
        }
        args.extend(writing.args());
        args
    }

    fn log_flag(&self) -> Vec<String> {
        self.writing.log.args()
    }
}
