//! Files in and out. What a file is comes from its content, never from its name.
//!
//! A file passes through `decompress`, `text` and `detect`, and then the reader for its format.

pub mod accept;
mod archive;
mod cursor;
mod decompress;
mod detect;
pub mod dot;
pub mod dump;
mod error;
mod iblinkinfo;
pub mod ibnetdiscover;
mod ibstat;
mod json;
mod listing;
mod lspci;
pub(crate) mod name_map;
mod pasted;
pub(crate) mod port_list;
mod port_states;
pub mod profile;
pub mod rdma_topo;
mod text;
mod virtual_functions;
mod warnings;

pub use decompress::TEXT_LIMIT;
pub use detect::{parse, read};
pub use error::{LineError, ReadError};
pub use text::read_text;

use decompress::read_limited;
use text::decode;
