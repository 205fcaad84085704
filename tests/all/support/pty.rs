//! Runs a command in a pseudo-terminal, and reads its screen.

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize};
use std::io::{Read, Write};
use std::process::Command;
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

const PATIENCE: Duration = Duration::from_secs(60);

/// Dropping it kills the command.
pub struct Pty {
    pub child: Box<dyn Child + Send + Sync>,
    _master: Box<dyn MasterPty + Send>,
    pub parser: vt100::Parser,
    keyboard: Box<dyn Write + Send>,
    output: Receiver<Burst>,
    /// When the last output that was taken in had arrived.
    pub received_at: Instant,
}

/// What one read gave.
struct Burst {
    time: Instant,
    bytes: Vec<u8>,
}

fn builder_for(command: &Command) -> CommandBuilder {
    let mut builder = CommandBuilder::new(command.get_program());
    builder.args(command.get_args());
    if let Some(folder) = command.get_current_dir() {
        builder.cwd(folder);
    }
    for (name, value) in command.get_envs() {
        match value {
            Some(value) => builder.env(name, value),
            None => builder.env_remove(name),
        }
    }
    builder
}

fn read_in_background(mut reader: Box<dyn Read + Send>) -> Receiver<Burst> {
    let (sender, output) = mpsc::channel();
    thread::spawn(move || {
        let mut buffer = [0; 1 << 16];
        while let Ok(count @ 1..) = reader.read(&mut buffer) {
            let _ = sender.send(Burst {
                time: Instant::now(),
                bytes: buffer[..count].to_vec(),
            });
        }
    });
    output
}

impl Pty {
    pub fn start(command: &Command, (cols, rows): (u16, u16)) -> Self {
        let size = PtySize {
            rows,
            cols,
            ..PtySize::default()
        };
        let pair = portable_pty::native_pty_system().openpty(size).unwrap();
        Self {
            output: read_in_background(pair.master.try_clone_reader().unwrap()),
            child: pair.slave.spawn_command(builder_for(command)).unwrap(),
            keyboard: pair.master.take_writer().unwrap(),
            _master: pair.master,
            parser: vt100::Parser::new(rows.try_into().unwrap(), cols.try_into().unwrap(), 0),
            received_at: Instant::now(),
        }
    }

    pub fn press(&mut self, keys: &str) -> &mut Self {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        self.keyboard.flush().unwrap();
        self
    }

    /// Takes in one burst of output, if it comes within `patience`.
    pub fn receive(&mut self, patience: Duration) -> bool {
        let Ok(Burst { time, bytes }) = self.output.recv_timeout(patience) else {
            return false;
        };
        self.parser.process(&bytes);
        self.received_at = time;
        true
    }

    pub fn screen(&self) -> String {
        self.parser.screen().contents()
    }

    #[track_caller]
    pub fn wait_until(&mut self, what: &str, is_ready: impl Fn(&str) -> bool) -> &mut Self {
        let deadline = Instant::now() + PATIENCE;
        while !is_ready(&self.screen()) {
            let has_more = self.receive(deadline.saturating_duration_since(Instant::now()));
            assert!(has_more, "never saw {what}:\n{}", self.screen());
        }
        self
    }

    #[track_caller]
    pub fn wait_for(&mut self, text: &str) -> &mut Self {
        self.wait_until(text, |screen| screen.contains(text))
    }
}

impl Drop for Pty {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
