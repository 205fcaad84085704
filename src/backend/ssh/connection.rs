//! A running ssh. Each answer that comes from it is handed to whoever asked.

use super::protocol::{self, Answer, Request, Response};
use crate::data::Text;
use crate::formats::TEXT_LIMIT;
use anyhow::{Context, Result};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use parking_lot::Mutex;
use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read};
use std::process::{Child, ChildStdin};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

/// How long the far end may say nothing. While it works, `serve` reports five times a second.
pub(super) const PATIENCE: Duration = Duration::from_secs(20);
/// For ssh's last words, and for it to restore the terminal.
pub(super) const PARTING: Duration = Duration::from_millis(500);
const MOST_QUOTED: usize = 80;

/// Why a connection ended.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Disconnected {
    #[error("the connection to {0} was lost")]
    Lost(String),
    #[error("{0} stopped answering: nothing came from it for {PATIENCE:?}")]
    Silent(String),
    #[error(
        "{host} printed '{text}' in place of an answer. Something else there writes to the same \
         output"
    )]
    Garbled { host: String, text: Text },
}

/// What every version of the protocol says first.
pub(super) struct Greeting {
    pub version: u64,
    pub error: Option<Text>,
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
        let mut waiting = self.waiting.lock();
        if waiting.is_ok() {
            *waiting = Err(cause);
        }
    }

    fn lost(&self) -> Disconnected {
        Disconnected::Lost(self.host.clone())
    }

    fn garbled(&self, bytes: &[u8]) -> Disconnected {
        let start = String::from_utf8_lossy(&bytes[..bytes.len().min(MOST_QUOTED)]);
        Disconnected::Garbled {
            host: self.host.clone(),
            text: start.trim().into(),
        }
    }

    fn deliver(&self, response: Response) {
        if let Ok(waiting) = &*self.waiting.lock()
            && let Some(asker) = waiting.get(&response.id)
        {
            let _ = asker.send(response.answer);
        }
    }
}

pub(super) struct Connection {
    child: Mutex<Child>,
    input: Mutex<ChildStdin>,
    inbox: Arc<Inbox>,
}

impl Connection {
    /// The far end's greeting goes to `greeter`.
    pub fn over(mut child: Child, host: &str, greeter: Sender<Greeting>) -> Result<Self> {
        let input = child.stdin.take().context("ssh has no pipes")?;
        let output = child.stdout.take().context("ssh has no pipes")?;
        let inbox = Arc::new(Inbox {
            host: host.to_owned(),
            waiting: Mutex::new(Ok(BTreeMap::new())),
            bytes_received: AtomicUsize::new(0),
        });
        let for_reader = inbox.clone();
        std::thread::spawn(move || read_output(output, greeter, &for_reader));
        Ok(Self {
            child: Mutex::new(child),
            input: Mutex::new(input),
            inbox,
        })
    }

    /// Sends a request. Its answers come through the receiver, which ends when the connection does.
    pub fn ask(&self, request: &Request) -> Result<Receiver<Answer>, Disconnected> {
        let (asker, answers) = mpsc::channel();
        match &mut *self.inbox.waiting.lock() {
            Ok(waiting) => waiting.insert(request.id, asker),
            Err(cause) => return Err(cause.clone()),
        };
        self.send(request).map_err(|_| self.why_ended())?;
        Ok(answers)
    }

    pub fn send(&self, message: &impl serde::Serialize) -> io::Result<()> {
        protocol::send(&mut *self.input.lock(), message)
    }

    pub fn forget(&self, id: u64) {
        if let Ok(waiting) = &mut *self.inbox.waiting.lock() {
            waiting.remove(&id);
        }
    }

    /// It grows while a large answer is on its way.
    pub fn bytes_received(&self) -> usize {
        self.inbox.bytes_received.load(Relaxed)
    }

    pub fn why_ended(&self) -> Disconnected {
        match &*self.inbox.waiting.lock() {
            Ok(_) => self.inbox.lost(),
            Err(cause) => cause.clone(),
        }
    }

    pub fn close(&self, cause: Disconnected) {
        self.inbox.end(cause);
        let mut child = self.child.lock();
        if has_ended(&mut child) {
            return;
        }
        // At a password prompt, ssh turns the terminal's echo back on only if it can catch the
        // signal.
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

fn has_ended(child: &mut Child) -> bool {
    !matches!(child.try_wait(), Ok(None))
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
        match read_response(&mut output, inbox) {
            Ok(response) => inbox.deliver(response),
            Err(cause) => return inbox.end(cause),
        }
    }
}

/// A login script may print first.
fn read_greeting(output: &mut impl BufRead) -> Option<Greeting> {
    loop {
        let line = protocol::receive(output, protocol::SHORT_LINE)?;
        let message = serde_json::from_slice::<serde_json::Value>(&line).unwrap_or_default();
        if let Some(version) = message["protocol"].as_u64() {
            let error = message["error"].as_str().map(Text::from);
            return Some(Greeting { version, error });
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
