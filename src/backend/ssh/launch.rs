//! Runs the user's own ssh, and greets `serve` at its far end.

use super::connection::{Connection, Greeting, PARTING, PATIENCE};
use super::protocol::{Hello, SHORT_LINE, VERSION};
use crate::backend::SweepOptions;
use crate::data::Text;
use anyhow::{Context, Result, anyhow, bail};
use parking_lot::Mutex;
use std::io::{BufRead, BufReader, Read};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

/// For the greeting, where ssh may be waiting for a password.
const PATIENCE_WITH_PROMPT: Duration = Duration::from_secs(60);

/// How to reach another host.
pub struct Ssh {
    pub host: String,
    /// The local program and its options.
    pub program: Vec<String>,
    /// What the remote shell runs.
    pub remote_command: String,
    pub sweep: SweepOptions,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Prompts {
    Allowed,
    Forbidden,
}

impl Ssh {
    pub(super) fn connect(&self, prompts: Prompts) -> Result<Connection> {
        let mut child = self.spawn(prompts)?;
        let complaints = Complaints::gather(child.stderr.take().context("ssh has no pipes")?);
        let (greeter, greeting) = mpsc::channel();
        let connection = Connection::over(child, &self.host, greeter)?;
        let hello = Hello {
            protocol: VERSION,
            sweep: Some(self.sweep.clone()),
            ..Hello::default()
        };
        // If this fails ssh has ended, and what it printed says why.
        let _ = connection.send(&hello);

        let may_ask = prompts == Prompts::Allowed && std::fs::File::open("/dev/tty").is_ok();
        let patience = if may_ask {
            PATIENCE_WITH_PROMPT
        } else {
            PATIENCE
        };
        match greeting.recv_timeout(patience) {
            Ok(greeting) => self.accept(greeting).map(|()| connection),
            Err(RecvTimeoutError::Disconnected) => Err(self.cannot_run(complaints.last())),
            Err(RecvTimeoutError::Timeout) => Err(self.no_greeting(patience, complaints.last())),
        }
    }

    fn spawn(&self, prompts: Prompts) -> Result<Child> {
        let (program, options) = self
            .program
            .split_first()
            .context("--ssh-command is empty")?;
        let mut command = Command::new(program);
        command.args(options).arg("-T");
        command.args(["-o", "ServerAliveInterval=5", "-o", "ServerAliveCountMax=3"]);
        if prompts == Prompts::Forbidden {
            command.args(["-o", "BatchMode=yes", "-o", "ConnectTimeout=10"]);
        }
        command.args(["--", &self.host, &self.remote_command]);
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        // The options and the remote command can hold a password or an M_Key.
        log::debug!("running {program}, to reach {}", self.host);
        command
            .spawn()
            .with_context(|| format!("cannot run {program}"))
    }

    fn accept(&self, greeting: Greeting) -> Result<()> {
        let host = &self.host;
        if greeting.version != u64::from(VERSION) {
            bail!(
                "protocol version mismatch: {host} speaks version {}, and this rdmascope version \
                 {VERSION}. Install the same release on both",
                greeting.version
            );
        }
        match greeting.error {
            Some(error) => bail!("{host}: {error}"),
            None => Ok(()),
        }
    }

    fn cannot_run(&self, complaint: Option<Text>) -> anyhow::Error {
        let complaint = complaint.unwrap_or("it printed no reason".into());
        let is_missing = complaint.contains("not found") || complaint.contains("No such file");
        let hint = if is_missing {
            ". Give its path with --remote-command"
        } else {
            ""
        };
        anyhow!(
            "cannot run '{}' on {}: {complaint}{hint}",
            self.remote_command,
            self.host
        )
    }

    fn no_greeting(&self, waited: Duration, complaint: Option<Text>) -> anyhow::Error {
        let said = complaint.map_or(String::new(), |text| format!(" It last printed: {text}."));
        anyhow!(
            "{} did not answer within {waited:?}.{said} Check that ssh reaches it, and that '{}' \
             starts there without asking for anything",
            self.host,
            self.remote_command
        )
    }
}

/// What ssh and the far end print on standard error.
struct Complaints {
    latest: Arc<Mutex<Option<Text>>>,
    ended: Receiver<()>,
}

impl Complaints {
    fn gather(errors: impl Read + Send + 'static) -> Self {
        let (end, ended) = mpsc::channel();
        let latest = Arc::new(Mutex::new(None));
        let shared = latest.clone();
        std::thread::spawn(move || {
            let mut errors = BufReader::new(errors);
            while let Some(line) = next_line(&mut errors) {
                if !line.is_empty() {
                    *shared.lock() = Some(line);
                }
            }
            let _ = end.send(());
        });
        Self { latest, ended }
    }

    /// A process that outlives ssh may hold the pipe open, so its end is not waited for long.
    fn last(self) -> Option<Text> {
        let _ = self.ended.recv_timeout(PARTING);
        self.latest.lock().take()
    }
}

fn next_line(input: &mut impl BufRead) -> Option<Text> {
    let mut line = Vec::new();
    let length = input.take(SHORT_LINE).read_until(b'\n', &mut line).ok()?;
    (length > 0).then(|| Text::from(&*String::from_utf8_lossy(line.trim_ascii())))
}
