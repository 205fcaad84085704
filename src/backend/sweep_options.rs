//! How to sweep: what the user chose, and the options that follow from it.

use crate::mad::Settings;
use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};
use std::fmt::Display;
use std::ops::RangeInclusive;
use std::time::Duration;

/// How many SMPs may be allowed in flight.
pub const WINDOWS: RangeInclusive<usize> = 1..=128;
/// How long a reply may be waited for.
pub const TIMEOUTS: RangeInclusive<Duration> = Duration::from_millis(1)..=Duration::from_secs(60);

/// Everything that a sweep needs to be told. It holds an M_Key, so it must not derive `Debug`.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct SweepOptions {
    pub settings: Settings,
    /// Work from this device, or port, alone.
    pub device: Option<String>,
    pub port: Option<u8>,
}

/// What was given on a command line. None leaves it to the default, or in `serve` to the client.
/// It holds an M_Key, so it must not derive `Debug`.
#[derive(Clone, Default)]
pub struct SweepChoices {
    pub window: Option<usize>,
    pub timeout: Option<Duration>,
    pub retries: Option<u8>,
    pub m_key: Option<u64>,
    pub device: Option<String>,
    pub port: Option<u8>,
}

impl SweepChoices {
    /// The options for a sweep that no client has a say in.
    pub(crate) fn with_defaults(&self) -> SweepOptions {
        self.over(SweepOptions::default())
    }

    /// A client is held to the command line's own ranges, and cannot undo what `serve` was told.
    pub(super) fn with_clients(&self, client: SweepOptions) -> Result<SweepOptions> {
        let asked = client.settings;
        check_ranges(&asked)?;
        refuse_conflict("-C", self.device.as_ref(), client.device.as_ref())?;
        refuse_conflict("-P", self.port.as_ref(), client.port.as_ref())?;
        let mut options = self.over(client);
        options.settings.ceiling = options.settings.ceiling.min(asked.ceiling);
        Ok(options)
    }

    /// `base`, with each choice that was made in place of its own.
    fn over(&self, base: SweepOptions) -> SweepOptions {
        let settings = Settings {
            ceiling: self.window.unwrap_or(base.settings.ceiling),
            timeout: self.timeout.unwrap_or(base.settings.timeout),
            retries: self.retries.unwrap_or(base.settings.retries),
            m_key: self.m_key.or(base.settings.m_key),
            toward: None,
        };
        SweepOptions {
            settings,
            device: self.device.clone().or(base.device),
            port: self.port.or(base.port),
        }
    }
}

fn check_ranges(asked: &Settings) -> Result<()> {
    if !WINDOWS.contains(&asked.ceiling) {
        bail!(
            "the window must be {} to {} SMPs, not {}",
            WINDOWS.start(),
            WINDOWS.end(),
            asked.ceiling
        );
    }
    if !TIMEOUTS.contains(&asked.timeout) {
        bail!(
            "the timeout must be {:?} to {:?}, not {:?}",
            TIMEOUTS.start(),
            TIMEOUTS.end(),
            asked.timeout
        );
    }
    Ok(())
}

fn refuse_conflict<T: PartialEq + Display>(
    option: &str,
    own: Option<T>,
    asked: Option<T>,
) -> Result<()> {
    if let Some(own) = own
        && let Some(asked) = asked
        && own != asked
    {
        bail!("serve runs with {option} {own}, and the client asks for {option} {asked}");
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn client(window: usize, timeout_ms: u64) -> SweepOptions {
        let timeout = Some(Duration::from_millis(timeout_ms));
        SweepChoices {
            window: Some(window),
            timeout,
            ..SweepChoices::default()
        }
        .with_defaults()
    }

    #[test]
    fn a_client_can_narrow_the_window_and_never_widen_it() {
        let own = SweepChoices {
            window: Some(8),
            m_key: Some(7),
            ..SweepChoices::default()
        };
        let settings = |window| own.with_clients(client(window, 900)).unwrap().settings;
        assert_eq!([settings(2).ceiling, settings(128).ceiling], [2, 8]);
        assert_eq!(settings(2).timeout, Duration::from_millis(900));
        assert_eq!(settings(2).m_key, Some(7));
    }

    #[test]
    fn a_client_is_held_to_the_command_lines_ranges() {
        let is_taken = |window, timeout_ms| {
            let asked = client(window, timeout_ms);
            SweepChoices::default().with_clients(asked).is_ok()
        };
        assert!(is_taken(128, 60_000));
        assert!(!is_taken(0, 200));
        assert!(!is_taken(129, 200));
        assert!(!is_taken(32, 0));
        assert!(!is_taken(32, 60_001));
    }
}
