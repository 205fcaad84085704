//! The far end of `--ssh`.

use super::protocol::{
    self, Answer, Ask, Attributes, Hello, Request, Response, SHORT_LINE, VERSION,
};
use crate::backend::{Source, SweepChoices};
use crate::mad::Progress;
use crate::model::system_guid;
use crate::snapshot::Part;
use anyhow::{Result, bail};
use parking_lot::Mutex;
use std::collections::BTreeMap;
use std::io::{BufRead, Write};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::Scope;
use std::time::Duration;

/// Further requests wait until one of these is answered.
const MOST_RUNNING: usize = 32;
const PROGRESS_PERIOD: Duration = Duration::from_millis(200);
const UNKNOWN_REQUEST: &str =
    "unknown request: serve is read-only, and answers only fetch and trace";

/// Answers requests until the input ends. `own` is what `serve` was told on its command line.
pub fn serve(
    source: &Source,
    own: &SweepChoices,
    mut input: impl BufRead,
    mut output: impl Write + Send,
) -> Result<()> {
    let Some(greeting) = receive(&mut input)? else {
        return Ok(());
    };
    let accepted = accept(&greeting, source, own);
    let hello = Hello {
        protocol: VERSION,
        sweep: None,
        attributes: Some(attributes(source)?),
        error: accepted
            .as_ref()
            .err()
            .map(|error| error.to_string().into()),
    };
    protocol::send(&mut output, &hello)?;
    accepted?;

    let server = Server {
        source,
        output: Mutex::new(output),
        running: Mutex::default(),
    };
    std::thread::scope(|scope| {
        let outcome = server.answer_all(input, scope);
        server.cancel_all();
        outcome
    })
}

/// None at the end of the input.
fn receive(input: &mut impl BufRead) -> Result<Option<Vec<u8>>> {
    let line = protocol::receive(input, SHORT_LINE);
    if line.is_none() && !input.fill_buf()?.is_empty() {
        bail!("a request is over the limit of {} MiB", SHORT_LINE >> 20);
    }
    Ok(line)
}

fn accept(greeting: &[u8], source: &Source, own: &SweepChoices) -> Result<()> {
    let greeting = serde_json::from_slice::<serde_json::Value>(greeting).unwrap_or_default();
    if greeting["protocol"] != VERSION {
        bail!(
            "protocol version mismatch: this rdmascope speaks version {VERSION}, and expects \
             {{\"protocol\":{VERSION}}} first"
        );
    }
    // The parser's own message could repeat an M_Key.
    let Ok(hello) = serde_json::from_value::<Hello>(greeting) else {
        bail!("the greeting's sweep options cannot be read")
    };
    if let (Some(asked), Source::Node(node)) = (hello.sweep, source) {
        node.set_sweep_options(own.with_clients(asked)?);
    }
    Ok(())
}

fn attributes(source: &Source) -> Result<Attributes> {
    let snapshot = source.collect(&[Part::Host, Part::RDMA])?;
    let cpu = &snapshot.host.cpu;
    Ok(Attributes {
        version: env!("CARGO_PKG_VERSION").into(),
        host_name: snapshot.host.name.clone(),
        cpu_family: cpu.family,
        cpu_model: cpu.model,
        cpu_implementer: cpu.implementer,
        cpu_part: cpu.part,
        system_guid: system_guid(&snapshot),
    })
}

fn id_in(request: &[u8]) -> u64 {
    let request = serde_json::from_slice::<serde_json::Value>(request).unwrap_or_default();
    request["id"].as_u64().unwrap_or(0)
}

struct Server<'a, W> {
    source: &'a Source,
    output: Mutex<W>,
    /// By the id of the request.
    running: Mutex<BTreeMap<u64, Arc<Progress>>>,
}

impl<W: Write + Send> Server<'_, W> {
    /// Each request runs on its own thread, so a sweep holds up nothing else.
    fn answer_all<'scope>(
        &'scope self,
        mut input: impl BufRead,
        scope: &'scope Scope<'scope, '_>,
    ) -> Result<()> {
        let (finish, finished) = mpsc::channel();
        let mut started = 0;
        while let Some(line) = receive(&mut input)? {
            let Ok(Request { id, ask }) = serde_json::from_slice(&line) else {
                self.reply(id_in(&line), Answer::Error(UNKNOWN_REQUEST.into()));
                continue;
            };
            if let Ask::Cancel = ask {
                self.cancel(id);
                continue;
            }
            started += 1;
            if started > MOST_RUNNING {
                let _ = finished.recv();
            }
            let progress = self.running.lock().entry(id).or_default().clone();
            let finish = finish.clone();
            scope.spawn(move || {
                let answer = self.reporting_progress(id, &progress, || self.answer(ask, &progress));
                self.reply(
                    id,
                    answer.unwrap_or_else(|error| Answer::Error(format!("{error:#}").into())),
                );
                self.running.lock().remove(&id);
                let _ = finish.send(());
            });
        }
        Ok(())
    }

    fn answer(&self, ask: Ask, progress: &Progress) -> Result<Answer> {
        match ask {
            Ask::Fetch(part) => Ok(Answer::Snapshot(self.source.fetch(part, progress)?.into())),
            Ask::Trace(from, to) => Ok(Answer::Trace(self.source.trace(from, to)?)),
            Ask::Cancel => bail!("cancelled"),
        }
    }

    fn reporting_progress<T>(&self, id: u64, progress: &Progress, work: impl FnOnce() -> T) -> T {
        let (working, watch) = mpsc::channel::<()>();
        std::thread::scope(|scope| {
            scope.spawn(move || {
                while watch.recv_timeout(PROGRESS_PERIOD) == Err(RecvTimeoutError::Timeout) {
                    self.reply(id, Answer::Progress(progress.done.load(Relaxed)));
                }
            });
            // Dropped when the work ends, which ends the reports.
            let _working = working;
            work()
        })
    }

    fn reply(&self, id: u64, answer: Answer) {
        // If the client has gone, the end of the input says so.
        let _ = protocol::send(&mut *self.output.lock(), &Response { id, answer });
    }

    fn cancel(&self, id: u64) {
        if let Some(progress) = self.running.lock().get(&id) {
            progress.cancelled.store(true, Relaxed);
        }
    }

    fn cancel_all(&self) {
        for progress in self.running.lock().values() {
            progress.cancelled.store(true, Relaxed);
        }
    }
}
