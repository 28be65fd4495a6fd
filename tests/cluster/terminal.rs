//! A pseudo-terminal to run the program in.

use std::io::{Read, Write};
use std::sync::{Arc, Mutex};

use portable_pty::{Child, CommandBuilder, PtySize, native_pty_system};

use crate::harness::*;

pub struct Terminal {
    pub child: Box<dyn Child + Send + Sync>,
    keyboard: Box<dyn Write + Send>,
    pub unread: Arc<Mutex<String>>,
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if let (true, Ok(unread)) = (std::thread::panicking(), self.unread.lock()) {
            eprintln!("The screen:\n{}", console::strip_ansi_codes(&unread));
        }
    }
}

impl Terminal {
    pub fn start(user: &User, line: &str) -> Self {
        Self::of(&user.command(line))
    }

    pub fn of(plain: &std::process::Command) -> Self {
        let pty = native_pty_system()
            .openpty(PtySize {
                rows: 24,
                cols: 80,
                ..PtySize::default()
            })
            .unwrap();

        let mut command = CommandBuilder::new(plain.get_program());
        command.env_clear();
        command.args(plain.get_args());
        plain
            .get_envs()
            .for_each(|(name, value)| command.env(name, value.unwrap()));
        command.env("TERM", "xterm");
        let (mut screen, unread) = (
            pty.master.try_clone_reader().unwrap(),
            Arc::new(Mutex::new(String::new())),
        );
        let shown = unread.clone();
        std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(length @ 1..) = screen.read(&mut buffer) {
                shown
                    .lock()
                    .unwrap()
                    .push_str(&String::from_utf8_lossy(&buffer[..length]));
            }
        });
        Self {
            child: pty.slave.spawn_command(command).unwrap(),
            keyboard: pty.master.take_writer().unwrap(),
            unread,
        }
    }

    /// Waits for text that has not been seen yet, and then presses keys.
    #[track_caller]
    pub fn on(&mut self, text: &str, keys: &[&str]) -> &mut Self {
        eventually(&format!("the screen shows {text}"), || {
            let mut unread = self.unread.lock().unwrap();
            unread
                .find(text)
                .map(|at| unread.drain(..at + text.len()).count())
                .is_some()
        });
        for key in keys {
            // Between two keys the terminal is briefly not in raw mode.
            std::thread::sleep(std::time::Duration::from_millis(400));
            self.keyboard.write_all(key.as_bytes()).unwrap();
        }
        self
    }

    #[track_caller]
    pub fn ends(&mut self, code: u32) -> String {
        eventually("the run ends", || self.child.try_wait().unwrap().is_some());
        std::thread::sleep(std::time::Duration::from_millis(300));
        let rest = console::strip_ansi_codes(&self.unread.lock().unwrap()).into_owned();
        assert_eq!(self.child.wait().unwrap().exit_code(), code, "{rest}");
        rest
    }
}
