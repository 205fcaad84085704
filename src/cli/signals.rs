//! Keeps a signal from ending the program in the middle of a change.

use super::output::say;
use crate::change::Refusal;
use crate::data::parse_hex;
use anyhow::Result;
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::{flag, low_level};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

const NO_SIGNAL: usize = 0;

/// Runs `change`, which can ask whether a signal has come. If it then gives up, the signal ends
/// the program. If it finishes all the same, the program goes on to say so.
pub(super) fn hold_back<T>(
    change: impl FnOnce(&dyn Fn() -> bool) -> Result<T, Refusal>,
) -> Result<T> {
    let caught = Arc::new(AtomicUsize::new(NO_SIGNAL));
    let is_over = Arc::new(AtomicBool::new(false));
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    for signal in [SIGINT, SIGTERM, SIGHUP, SIGQUIT] {
        if !is_ignored(signal, &status) {
            flag::register_conditional_default(signal, is_over.clone())?;
            flag::register_usize(signal, caught.clone(), signal as usize)?;
        }
    }
    let outcome = change(&|| caught.load(SeqCst) != NO_SIGNAL);
    is_over.store(true, SeqCst);

    let signal = caught.load(SeqCst);
    if let Err(refusal) = &outcome
        && signal != NO_SIGNAL
    {
        say!("rdmascope: {refusal}");
        low_level::emulate_default_handler(signal as i32)?;
    }
    Ok(outcome?)
}

/// Whether the caller chose to ignore it, as nohup does. `status` is that of this process, where
/// signal 1 has bit 0.
fn is_ignored(signal: i32, status: &str) -> bool {
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    let mask: u64 = mask.and_then(|mask| parse_hex(mask.trim())).unwrap_or(0);
    mask & (1 << (signal - 1)) != 0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nohup_ignores_only_the_hangup() {
        let status = "SigBlk:\t0000000000000002\nSigIgn:\t0000000000000001\n";
        assert!(is_ignored(SIGHUP, status));
        assert!(!is_ignored(SIGINT, status));
    }
}
