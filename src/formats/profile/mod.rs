//! A profile of congestion parameters: `name = value` lines, with a `[device]` section where
//! devices differ.

mod read;
mod value;
mod write;

pub use read::read;
pub use value::parse_value;
pub use write::write;

pub use crate::data::profile::{Device, Setting};

/// What a profile's text asks for.
#[derive(Debug, Default)]
pub struct Profile {
    /// In the file's order.
    pub settings: Vec<Setting>,
    /// The lines that were passed over as a shell's prompts. The user must be told.
    pub prompts: Vec<usize>,
}
