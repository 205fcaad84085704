//! Keeps a signal from ending the program in the middle of a change.

use super::output::say;
use crate::change::Refusal;
use crate::data::parse_hex;
use anyhow::Result;
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::{flag, low_level};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

/// Runs `change`, which can ask whether a signal has come. If it then gives up, the signal ends the program.
/// If it finishes all the same, the program goes on to say so.
pub fn hold_back<T>(change: impl FnOnce(&dyn Fn() -> bool) -> Result<T, Refusal>) -> Result<T> {
    let caught = Arc::new(AtomicUsize::new(0));
    let is_over = Arc::new(AtomicBool::new(false));
    let ignored = ignored_signals();
    for signal in [SIGINT, SIGTERM, SIGHUP, SIGQUIT] {
        if ignored >> (signal - 1) & 1 == 0 {
            flag::register_conditional_default(signal, is_over.clone())?;
            flag::register_usize(signal, caught.clone(), signal as usize)?;
        }
    }
    let outcome = change(&|| caught.load(SeqCst) != 0);
    is_over.store(true, SeqCst);
    if let (Err(refusal), signal @ 1..) = (&outcome, caught.load(SeqCst)) {
        say!("rdmascope: {refusal}");
        low_level::emulate_default_handler(signal as i32)?;
    }
    Ok(outcome?)
}

/// A bit for each signal that the caller chose to ignore, as nohup does.
fn ignored_signals() -> u64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    mask.and_then(|mask| parse_hex(mask.trim())).unwrap_or(0)
}
