//! Keeps ACS settings across boots, with a kernel option in a GRUB drop-in.

mod drop_in;
mod install;
mod needs;
mod options;
mod plan;
mod script;
mod settings;

pub use drop_in::DropIn;
pub use install::{Installer, is_menu_stale};
pub use plan::{BootPlan, Request};

use super::Refusal;
use crate::files::Files;

pub const FOLDER: &str = "/etc/default/grub.d";
pub const DEFAULT_FILE: &str = "/etc/default/grub.d/config-acs.cfg";
const SIZE_LIMIT: usize = 1 << 20;

/// A file that could not be written back as it is, is refused.
fn read_if_there(files: &dyn Files, path: &str) -> Result<Option<String>, Refusal> {
    let bytes = match files.read(path, SIZE_LIMIT) {
        Ok(bytes) if bytes.len() < SIZE_LIMIT => bytes,
        Ok(_) => return Err(Refusal(format!("{path} is over the limit of 1 MiB"))),
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(None),
        Err(error) => return Err(Refusal(format!("cannot read {path}: {error}"))),
    };
    String::from_utf8(bytes)
        .map(Some)
        .map_err(|_| Refusal(format!("{path} is not UTF-8 text")))
}
