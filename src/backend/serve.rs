//! The far end of `--ssh`.

use super::node::locked;
use super::protocol::{
    self, Answer, Ask, Attributes, Hello, Request, Response, SHORT_LINE, VERSION,
};
use super::{Part, Source, SweepChoices};
use crate::mad::Progress;
use crate::model::system_guid;
use anyhow::{Result, bail};
use std::collections::BTreeMap;
use std::io::{BufRead, Write};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::time::Duration;

/// Further requests wait until one of these is answered.
const MOST_RUNNING: usize = 32;
const UNKNOWN_REQUEST: &str =
    "unknown request: serve is read-only, and answers only fetch and trace";

/// Answers requests until the input ends. `own` is what `serve` itself was told on its command line.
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
    let error = accepted
        .as_ref()
        .err()
        .map(|error| error.to_string().into());
    let hello = Hello {
        protocol: VERSION,
        sweep: None,
        attributes: Some(attributes(source)?),
        error,
    };
    protocol::send(&mut output, &hello)?;
    accepted?;
    answer_all(source, input, output)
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
            "protocol version mismatch: this rdmascope speaks version {VERSION}, and expects {{\"protocol\":{VERSION}}} first"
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
    let snapshot = source.collect(&[Part::Host, Part::RDMA], &Progress::default())?;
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

/// Each request runs on its own thread, so a sweep holds up nothing else.
fn answer_all(source: &Source, mut input: impl BufRead, output: impl Write + Send) -> Result<()> {
    let output = Mutex::new(output);
    // If the client has gone, the end of the input says so.
    let reply = &|id, answer| {
        drop(protocol::send(
            &mut *locked(&output),
            &Response { id, answer },
        ))
    };
    let running = &Mutex::new(BTreeMap::<u64, Arc<Progress>>::new());
    let (finish, finished) = mpsc::channel();
    let mut unfinished = 0;
    std::thread::scope(|scope| {
        let outcome = loop {
            let line = match receive(&mut input) {
                Ok(Some(line)) => line,
                end => break end.map(drop),
            };
            match serde_json::from_slice(&line) {
                Ok(Request {
                    id,
                    ask: Ask::Cancel,
                }) => {
                    if let Some(job) = locked(running).get(&id) {
                        job.cancelled.store(true, Relaxed);
                    }
                }
                Ok(Request { id, ask }) => {
                    if unfinished < MOST_RUNNING {
                        unfinished += 1;
                    } else {
                        let _ = finished.recv();
                    }
                    let progress = locked(running).entry(id).or_default().clone();
                    let finish = finish.clone();
                    scope.spawn(move || {
                        reply(
                            id,
                            answer(source, ask, &progress, |done| {
                                reply(id, Answer::Progress(done))
                            }),
                        );
                        locked(running).remove(&id);
                        let _ = finish.send(());
                    });
                }
                Err(_) => reply(id_in(&line), Answer::Error(UNKNOWN_REQUEST.into())),
            }
        };
        for job in locked(running).values() {
            job.cancelled.store(true, Relaxed);
        }
        outcome
    })
}

fn id_in(request: &[u8]) -> u64 {
    serde_json::from_slice::<serde_json::Value>(request).unwrap_or_default()["id"]
        .as_u64()
        .unwrap_or(0)
}

fn answer(source: &Source, ask: Ask, progress: &Progress, report: impl Fn(usize) + Send) -> Answer {
    let (finished, watch) = mpsc::channel::<()>();
    let outcome = std::thread::scope(|scope| {
        scope.spawn(move || {
            while watch.recv_timeout(Duration::from_millis(200)) == Err(RecvTimeoutError::Timeout) {
                report(progress.done.load(Relaxed));
            }
        });
        let _finished = finished;
        match ask {
            Ask::Fetch(part) => source
                .fetch(part, progress)
                .map(|snapshot| Answer::Snapshot(snapshot.into())),
            Ask::Trace(from, to) => source.trace(from, to).map(Answer::Trace),
            Ask::Cancel => Ok(Answer::Error("cancelled".into())),
        }
    });
    outcome.unwrap_or_else(|error| Answer::Error(format!("{error:#}").into()))
}
