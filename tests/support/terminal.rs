//! A running command on a pseudo-terminal of 120 columns. It is killed when dropped.

use std::fs::File;
use std::io::{Read, Write};
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::Duration;

use rexpect::process::{PtyProcess, WaitStatus};

use super::Outcome;
use super::invocation::describe;
use super::poll::poll;

const PAUSE: Duration = Duration::from_millis(40);

pub struct Terminal {
    command: String,
    process: PtyProcess,
    keyboard: File,
    received: Arc<Mutex<Vec<u8>>>,
    /// What a person would see.
    display: Arc<Mutex<vt100::Parser>>,
    reader: JoinHandle<()>,
    /// How much of the transcript `expect` has gone past.
    seen: usize,
}

impl Terminal {
    pub(super) fn start(command: &Command) -> Self {
        let mut sized = Command::new("sh");
        sized.args(["-c", r#"stty sane cols 120 rows 40 && exec "$0" "$@""#]);
        sized.arg(command.get_program()).args(command.get_args()).current_dir(command.get_current_dir().unwrap());
        sized.env_clear().env("TERM", "xterm-256color").env("LANG", "C.UTF-8");
        sized.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
        let mut process = PtyProcess::new(sized).unwrap();
        process.set_kill_timeout(Some(2000));

        let received = Arc::new(Mutex::new(Vec::new()));
        let (mut screen, sink) = (process.get_file_handle().unwrap(), Arc::clone(&received));
        let display = Arc::new(Mutex::new(vt100::Parser::new(40.try_into().unwrap(), 120.try_into().unwrap(), 0)));
        let drawn = Arc::clone(&display);
        let reader = std::thread::spawn(move || {
            let mut chunk = [0; 4096];
            while let Ok(length @ 1..) = screen.read(&mut chunk) {
                sink.lock().unwrap().extend(&chunk[..length]);
                drawn.lock().unwrap().process(&chunk[..length]);
            }
        });
        let keyboard = process.get_file_handle().unwrap();
        Self { command: describe(command), process, keyboard, received, display, reader, seen: 0 }
    }

    /// Everything it has printed, with its escape sequences.
    pub fn raw(&self) -> String {
        String::from_utf8_lossy(&self.received.lock().unwrap()).into_owned()
    }

    /// Everything it has printed, as text. A line that was redrawn appears each time.
    pub fn transcript(&self) -> String {
        strip_ansi_escapes::strip_str(self.raw())
    }

    /// Waits for the text to appear after the last one expected.
    #[track_caller]
    pub fn expect(&mut self, text: &str) -> &mut Self {
        let find = || self.transcript().get(self.seen..)?.find(text);
        poll(PAUSE, || (self.reader.is_finished() || find().is_some()).then_some(()));
        match find() {
            Some(offset) => self.seen += offset + text.len(),
            None => panic!("expected {text:?} on the terminal\n$ {}\n{}", self.command, self.transcript()),
        }
        self
    }

    /// What is on the screen now.
    pub fn screen(&self) -> String {
        self.display.lock().unwrap().screen().contents()
    }

    /// Waits until the screen is as `wanted` says, which `what` describes.
    #[track_caller]
    pub fn until(&mut self, what: &str, wanted: impl Fn(&str) -> bool) -> &mut Self {
        let seen = poll(PAUSE, || Some(wanted(&self.screen())).filter(|seen| *seen || self.reader.is_finished()));
        assert!(seen == Some(true), "expected {what} on the screen\n$ {}\n{}", self.command, self.screen());
        self
    }

    #[track_caller]
    pub fn shows(&mut self, text: &str) -> &mut Self {
        self.until(&format!("{text:?}"), |screen| screen.contains(text))
    }

    #[track_caller]
    pub fn drops(&mut self, text: &str) -> &mut Self {
        self.until(&format!("no {text:?}"), |screen| !screen.contains(text))
    }

    pub fn resize(&mut self, columns: u16, rows: u16) -> &mut Self {
        self.display.lock().unwrap().screen_mut().set_size(rows.try_into().unwrap(), columns.try_into().unwrap());
        let size = rustix::termios::Winsize { ws_row: rows, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 };
        rustix::termios::tcsetwinsize(&self.keyboard, size).unwrap();
        self
    }

    /// Sends a signal by name, such as `TERM`.
    pub fn signal(&mut self, name: &str) -> &mut Self {
        let id = rustix::termios::tcgetpgrp(&self.keyboard).unwrap().as_raw_nonzero().to_string();
        Command::new("sh").args(["-c", r#"kill -s "$0" "$1""#, name, &id]).status().unwrap();
        self
    }

    /// Types keys: `"\r"` is Enter, `"\x03"` Ctrl-C, `"\x1b[B"` Down.
    pub fn press(&mut self, keys: &str) -> &mut Self {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        self
    }

    /// Whether the cursor shows and typing is echoed a line at a time, as a shell expects.
    pub fn is_restored(&self) -> bool {
        let settings =
            Command::new("stty").arg("-a").stdin(self.keyboard.try_clone().unwrap()).output().unwrap().stdout;
        let is_on = |setting| String::from_utf8_lossy(&settings).split_whitespace().any(|word| word == setting);
        let (raw, is_full_screen) = (self.raw(), self.display.lock().unwrap().screen().alternate_screen());
        is_on("echo") && is_on("icanon") && raw.rfind("\x1b[?25l") <= raw.rfind("\x1b[?25h") && !is_full_screen
    }

    /// Waits for the end. The outcome's `stdout` is the transcript.
    #[track_caller]
    pub fn finish(&mut self) -> Outcome {
        let ended = poll(PAUSE, || self.process.status().filter(|status| *status != WaitStatus::StillAlive));
        assert!(ended.is_some(), "the command hangs\n$ {}\n{}", self.command, self.transcript());
        poll(PAUSE, || self.reader.is_finished().then_some(()));
        let code = if let Some(WaitStatus::Exited(_, code)) = ended { Some(code) } else { None };
        Outcome { command: self.command.clone(), code, stdout: self.transcript(), stderr: String::new() }
            .never_says("panicked at")
    }
}
