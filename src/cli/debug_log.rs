//! `--debug`: a line on standard error for each thing that is read, skipped or sent.
//!
//! No line may hold a key, a file's contents or a command's arguments.

use crate::data::printable;
use parking_lot::Mutex;
use std::collections::VecDeque;
use std::io::{IsTerminal, Write};
use std::sync::LazyLock;
use std::time::Instant;

/// While the explorer has the terminal, this many of the latest lines are kept.
const MOST_HELD: usize = 100_000;

struct DebugLog {
    started: Instant,
    /// Some while lines are being held back.
    held: Mutex<Option<VecDeque<String>>>,
}

static LOG: LazyLock<DebugLog> = LazyLock::new(|| DebugLog {
    started: Instant::now(),
    held: Mutex::default(),
});

impl log::Log for DebugLog {
    fn enabled(&self, metadata: &log::Metadata) -> bool {
        metadata.target().starts_with(env!("CARGO_CRATE_NAME"))
    }

    fn log(&self, record: &log::Record) {
        if !self.enabled(record.metadata()) {
            return;
        }
        let seconds = self.started.elapsed().as_secs_f64();
        let line = format!(
            "debug: {seconds:.6} {}\n",
            printable(&record.args().to_string())
        );
        let mut held = self.held.lock();
        let Some(lines) = held.as_mut() else {
            return print(&line);
        };
        if lines.len() == MOST_HELD {
            lines.pop_front();
        }
        lines.push_back(line);
    }

    fn flush(&self) {}
}

fn print(line: &str) {
    // Standard error may be closed.
    let _ = std::io::stderr().write_all(line.as_bytes());
}

pub fn start() {
    if log::set_logger(&*LOG).is_ok() {
        log::set_max_level(log::LevelFilter::Debug);
    }
}

/// Lines that would land on the screen wait until `explore` has given it back.
pub fn held_back_during<T>(explore: impl FnOnce() -> T) -> T {
    if std::io::stderr().is_terminal() {
        *LOG.held.lock() = Some(VecDeque::new());
    }
    let outcome = explore();
    for line in LOG.held.lock().take().unwrap_or_default() {
        print(&line);
    }
    outcome
}
