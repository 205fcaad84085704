//! From a model to findings, in five steps, each a pure function.
//!
//! 1. `judge`: each rule makes typed observations, and counts what it judged.
//! 2. `accept`: what the accept file names is marked, cable by cable.
//! 3. `causes`: echoes of another fault are dropped, and like observations are joined.
//! 4. `words`: each cause is worded as a finding.
//! 5. `passes`: a rule that judged something, and has no problem anywhere, gets an OK line.

mod accept;
mod causes;
mod finding;
mod judge;
mod measures;
mod observation;
mod passes;
pub mod rules;
mod subnet_verdict;
mod verdict;
mod words;

pub use finding::{Finding, Status};
pub use measures::Measures;
pub use subnet_verdict::{FabricVerdict, NodeVerdict};
pub(crate) use verdict::Terms;
pub use verdict::Verdict;
