//! Our own changes, where a kill left one unfinished.

use super::finding::{Findings, Status};
use super::rules::CHANGE_INTERRUPTED;
use crate::model::Model;

pub fn check(model: &Model, found: &mut Findings) {
    for change in &model.snapshot.host.interrupted_changes {
        let status = if change.is_half_done() {
            Status::Warn
        } else {
            Status::Note
        };
        let finding = found.add(&CHANGE_INTERRUPTED, status, change.to_string());
        finding.evidence(
            change
                .unwritten
                .iter()
                .map(|value| format!("Not written: {value}")),
        );
        if change.later_changes > 0 {
            finding
                .advise("Make the change again. To undo it instead, undo the later changes first:");
        } else if !change.is_half_done() {
            finding.advise("Undo goes back to the values from before it:");
        }
        finding.command(change.undo_command());
    }
}
