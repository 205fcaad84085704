//! Our simulator shares our reading of the wire, so it cannot catch a misreading. These programs
//! can.

mod firmware;
mod ibsim;
mod kernel;
mod servers;
mod ssh;
mod umad;
