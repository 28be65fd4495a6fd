//! Child processes that end with us, however we end.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

/// A shell that runs a command and waits for its own stdin to close, which even `kill -9` on us causes.
const WATCHDOG: &str =
    r#"trap '' INT TERM HUP; "$@" </dev/null & echo $! > "$0"; cat > /dev/null; kill -9 $!; wait"#;

pub struct Supervised {
    shell: Child,
    pid_file: PathBuf,
}

impl Supervised {
    /// Its output goes to `log`.
    pub fn start(command: &Command, log: &Path) -> Self {
        let (output, pid_file) = (File::create(log).unwrap(), log.with_extension("pid"));
        let mut shell = Command::new("sh");
        shell
            .args(["-c", WATCHDOG])
            .arg(&pid_file)
            .arg(command.get_program())
            .args(command.get_args());
        shell.envs(
            command
                .get_envs()
                .filter_map(|(name, value)| Some((name, value?))),
        );
        shell
            .stdin(Stdio::piped())
            .stdout(output.try_clone().unwrap())
            .stderr(output);
        Self {
            shell: shell.spawn().unwrap(),
            pid_file,
        }
    }

    /// Removes a folder once we have ended.
    pub(crate) fn janitor(folder: &Path) -> Self {
        let mut shell = Command::new("sh");
        shell
            .args(["-c", r#"trap '' INT TERM HUP; cat > /dev/null; rm -rf "$0" || { sleep 1; rm -rf "$0"; }"#])
            .arg(folder);
        shell
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        Self {
            shell: shell.spawn().unwrap(),
            pid_file: PathBuf::new(),
        }
    }

    pub(crate) fn stop(&mut self) {
        // Waiting closes the shell's stdin first.
        let _ = self.shell.wait();
    }

    pub fn signal(&self, name: &str) {
        let pid = fs::read_to_string(&self.pid_file).unwrap();
        assert!(
            Command::new("sh")
                .args(["-c", r#"kill -s "$0" "$1""#, name, pid.trim()])
                .status()
                .unwrap()
                .success()
        );
    }
}

impl Drop for Supervised {
    fn drop(&mut self) {
        self.stop();
    }
}
