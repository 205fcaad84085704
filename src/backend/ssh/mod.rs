//! Both ends of `--ssh`.

mod connection;
mod launch;
mod protocol;
mod remote;
mod serve;

pub(super) use connection::Disconnected;
pub use launch::Ssh;
pub use remote::Remote;
pub use serve::serve;
