//! Runs the user's own ssh, greets `serve` at its far end, and hands each answer to whoever asked.

use super::SweepOptions;
use super::node::locked;
use super::protocol::{self, Answer, Hello, Request, Response, VERSION};
use crate::data::Text;
use crate::formats::TEXT_LIMIT;
use anyhow::{Context, Result, anyhow, bail};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read};
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

/// How long the far end may say nothing. While it works, `serve` reports five times a second.
pub const PATIENCE: Duration = Duration::from_secs(20);
/// For the greeting, where ssh may be waiting for a password.
const PATIENCE_WITH_PROMPT: Duration = Duration::from_secs(60);
/// For ssh's last words, and for it to restore the terminal.
const PARTING: Duration = Duration::from_millis(500);

pub struct Ssh {
    pub host: String,
    /// The local program and its options.
    pub program: Vec<String>,
    /// What the remote shell runs.
    pub remote_command: String,
    pub sweep: SweepOptions,
}

/// Why a connection ended.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Disconnected {
    #[error("the connection to {0} was lost")]
    Lost(String),
    #[error("{0} stopped answering: nothing came from it for {PATIENCE:?}")]
    Silent(String),
    #[error(
        "{host} printed '{text}' in place of an answer. Something else there writes to the same output"
    )]
    Garbled { host: String, text: Text },
}

/// What the thread that reads ssh's output shares with those who ask.
struct Inbox {
    host: String,
    /// The requests that wait for an answer, until the connection ends.
    waiting: Mutex<Result<BTreeMap<u64, Sender<Answer>>, Disconnected>>,
    bytes_received: AtomicUsize,
}

impl Inbox {
    /// The first cause stands: the others follow from it.
    fn end(&self, cause: Disconnected) {
        let mut waiting = locked(&self.waiting);
        if waiting.is_ok() {
            *waiting = Err(cause);
        }
    }

    fn lost(&self) -> Disconnected {
        Disconnected::Lost(self.host.clone())
    }

    fn garbled(&self, bytes: &[u8]) -> Disconnected {
        let start = &bytes[..bytes.len().min(80)];
        Disconnected::Garbled {
            host: self.host.clone(),
            text: Text::from(String::from_utf8_lossy(start).trim()),
        }
    }
}

pub struct Connection {
    child: Mutex<Child>,
    input: Mutex<ChildStdin>,
    inbox: Arc<Inbox>,
}

struct Greeting {
    version: u64,
    error: Option<Text>,
}

impl Ssh {
    fn spawn(&self, may_prompt: bool) -> Result<Child> {
        let (program, options) = self
            .program
            .split_first()
            .context("--ssh-command is empty")?;
        let mut command = Command::new(program);
        command.args(options).args([
            "-T",
            "-o",
            "ServerAliveInterval=5",
            "-o",
            "ServerAliveCountMax=3",
        ]);
        if !may_prompt {
            command.args(["-o", "BatchMode=yes", "-o", "ConnectTimeout=10"]);
        }
        command.args(["--", &self.host, &self.remote_command]);
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
            .spawn()
            .with_context(|| format!("cannot run {program}"))
    }

    pub fn connect(&self, may_prompt: bool) -> Result<Connection> {
        let mut child = self.spawn(may_prompt)?;
        let (Some(input), Some(output), Some(errors)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            bail!("ssh has no pipes")
        };
        let inbox = Arc::new(Inbox {
            host: self.host.clone(),
            waiting: Mutex::new(Ok(BTreeMap::new())),
            bytes_received: AtomicUsize::new(0),
        });
        let connection = Connection {
            child: Mutex::new(child),
            input: Mutex::new(input),
            inbox: inbox.clone(),
        };
        let complaints = Complaints::gather(errors);
        let (greeter, greeting) = mpsc::channel();
        std::thread::spawn(move || read_output(output, greeter, &inbox));

        // If this fails ssh has ended, and what it printed says why.
        let hello = Hello {
            protocol: VERSION,
            sweep: Some(self.sweep.clone()),
            ..Hello::default()
        };
        let _ = protocol::send(&mut *locked(&connection.input), &hello);

        let has_terminal = may_prompt && std::fs::File::open("/dev/tty").is_ok();
        let patience = if has_terminal {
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

    fn accept(&self, greeting: Greeting) -> Result<()> {
        let Greeting { version, error } = greeting;
        if version != u64::from(VERSION) {
            bail!(
                "protocol version mismatch: {} speaks version {version}, and this rdmascope version {VERSION}. Install the same release on both",
                self.host
            );
        }
        error.map_or(Ok(()), |error| Err(anyhow!("{}: {error}", self.host)))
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
        let Self {
            host,
            remote_command,
            ..
        } = self;
        let said = complaint.map_or(String::new(), |complaint| {
            format!(" It last printed: {complaint}.")
        });
        anyhow!(
            "{host} did not answer within {waited:?}.{said} Check that ssh reaches it, and that '{remote_command}' starts there without asking for anything"
        )
    }
}

impl Connection {
    /// Sends a request. Its answers come through the receiver, which ends when the connection does.
    pub fn ask(&self, request: &Request) -> Option<Receiver<Answer>> {
        let (asker, answers) = mpsc::channel();
        locked(&self.inbox.waiting)
            .as_mut()
            .ok()?
            .insert(request.id, asker);
        self.send(request).ok().map(|()| answers)
    }

    pub fn send(&self, request: &Request) -> io::Result<()> {
        protocol::send(&mut *locked(&self.input), request)
    }

    pub fn forget(&self, id: u64) {
        if let Ok(waiting) = locked(&self.inbox.waiting).as_mut() {
            waiting.remove(&id);
        }
    }

    /// It grows while a large answer is on its way.
    pub fn bytes_received(&self) -> usize {
        self.inbox.bytes_received.load(Relaxed)
    }

    pub fn why_ended(&self) -> Disconnected {
        locked(&self.inbox.waiting)
            .as_ref()
            .err()
            .cloned()
            .unwrap_or(self.inbox.lost())
    }

    pub fn close(&self, cause: Disconnected) {
        self.inbox.end(cause);
        let mut child = locked(&self.child);
        let has_ended = |child: &mut Child| !matches!(child.try_wait(), Ok(None));
        if has_ended(&mut child) {
            return;
        }
        // At a password prompt, ssh turns the terminal's echo back on only if it can catch the signal.
        let _ = kill(Pid::from_raw(child.id() as i32), Signal::SIGTERM);
        let asked = Instant::now();
        while !has_ended(&mut child) && asked.elapsed() < PARTING {
            std::thread::sleep(Duration::from_millis(1));
        }
        let _ = child.kill();
        let _ = child.wait();
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.close(self.inbox.lost());
    }
}

struct Counted<'a, R> {
    inner: R,
    count: &'a AtomicUsize,
}

impl<R: Read> Read for Counted<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.inner.read(buffer)?;
        self.count.fetch_add(length, Relaxed);
        Ok(length)
    }
}

fn read_output(output: impl Read, greeter: Sender<Greeting>, inbox: &Inbox) {
    let mut output = BufReader::new(Counted {
        inner: output,
        count: &inbox.bytes_received,
    });
    let Some(greeting) = read_greeting(&mut output) else {
        return;
    };
    let _ = greeter.send(greeting);
    loop {
        let Response { id, answer } = match read_response(&mut output, inbox) {
            Ok(response) => response,
            Err(cause) => return inbox.end(cause),
        };
        if let Some(asker) = locked(&inbox.waiting)
            .as_ref()
            .ok()
            .and_then(|waiting| waiting.get(&id))
        {
            let _ = asker.send(answer);
        }
    }
}

fn read_response(output: &mut impl BufRead, inbox: &Inbox) -> Result<Response, Disconnected> {
    // Judged by its first byte, since a trickle of other text would count as an answer on its way.
    let start = output.fill_buf().unwrap_or_default();
    if start.first().is_some_and(|byte| *byte != b'{') {
        return Err(inbox.garbled(start));
    }
    let line = protocol::receive(output, TEXT_LIMIT).ok_or(inbox.lost())?;
    serde_json::from_slice(&line).map_err(|_| inbox.garbled(&line))
}

/// Reads a greeting of any version. A login script may print first.
fn read_greeting(output: &mut impl BufRead) -> Option<Greeting> {
    loop {
        let line = protocol::receive(output, protocol::SHORT_LINE)?;
        let message = serde_json::from_slice::<serde_json::Value>(&line).unwrap_or_default();
        if let Some(version) = message["protocol"].as_u64() {
            return Some(Greeting {
                version,
                error: message["error"].as_str().map(Text::from),
            });
        }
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
            let mut line = Vec::new();
            while (&mut errors)
                .take(protocol::SHORT_LINE)
                .read_until(b'\n', &mut line)
                .is_ok_and(|length| length > 0)
            {
                if !line.trim_ascii().is_empty() {
                    *locked(&shared) =
                        Some(Text::from(&*String::from_utf8_lossy(line.trim_ascii())));
                }
                line.clear();
            }
            let _ = end.send(());
        });
        Self { latest, ended }
    }

    /// A process that outlives ssh may hold the pipe open, so its end is not waited for long.
    fn last(self) -> Option<Text> {
        let _ = self.ended.recv_timeout(PARTING);
        locked(&self.latest).take()
    }
}
