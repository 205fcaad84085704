//! Changes in a subnet's nodes, cables, rates and counters.

mod cables;
mod causes;
mod links;
mod nodes;
mod side;
mod twins;

use super::Change;
use crate::model::Model;
use side::Side;

// The words for what a node or a cable was, and is.
const PRESENT: &str = "present";
const CABLED: &str = "cabled";
const SILENT: &str = "did not answer";

pub(super) fn compare(before: &Model, after: &Model) -> Vec<Change> {
    let (old, new) = rayon::join(|| Side::new(before, after), || Side::new(after, before));
    let mut changes = nodes::changes(&old, &new);
    changes.extend(cables::changes(&old, &new));
    changes.extend(links::rate_changes(&old, &new));
    changes.extend(links::state_changes(&old, &new));
    changes.extend(links::risen_errors(&old, &new));
    changes
}
