//! Keeps ACS settings across boots, with a kernel option in a GRUB drop-in.

mod drop_in;
mod error;
mod install;
mod needs;
mod options;
mod plan;
mod script;
mod settings;

pub use drop_in::DropIn;
pub use error::BootError;
pub use install::{Installer, MenuUpdate, is_menu_stale};
pub use options::AcsOptions;
pub use plan::{BootPlan, Request};

use crate::files::Files;
use std::io::ErrorKind;

/// Where `update-grub` looks for drop-ins.
pub(crate) const FOLDER: &str = "/etc/default/grub.d";
/// Our drop-in, unless `--output` names another.
pub const DEFAULT_FILE: &str = "/etc/default/grub.d/config-acs.cfg";
const SIZE_LIMIT: usize = 1 << 20;

/// Refuses a file that could not be written back as it is.
fn read_if_there(files: &dyn Files, path: &str) -> Result<Option<String>, BootError> {
    let path = path.to_owned();
    let bytes = match files.read(&path, SIZE_LIMIT) {
        Ok(bytes) if bytes.len() < SIZE_LIMIT => bytes,
        Ok(_) => return Err(BootError::TooLarge { path }),
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        Err(cause) => return Err(BootError::Unreadable { path, cause }),
    };
    let text = String::from_utf8(bytes).map_err(|_| BootError::NotUtf8 { path })?;
    Ok(Some(text))
}
