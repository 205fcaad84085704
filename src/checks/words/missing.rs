//! What the PCI tree lacks.

use super::Words;
use crate::checks::causes::Cause;
use crate::checks::judge::missing::MissingFault;
use crate::data::counted;
use crate::model::missing::{EmptyPort, Load, Proof};
use crate::model::tree::Tree;

pub(super) fn missing(fault: &MissingFault, cause: &Cause, tree: &Tree) -> Words {
    match *fault {
        MissingFault::Empty(empty) => empty_port(tree, empty),
        MissingFault::ShortBaseboard { lacking } => {
            let roots = cause.functions();
            let line = |root: &usize| {
                format!(
                    "The switch on {} has fewer than its like.",
                    tree.describe(*root)
                )
            };
            Words::new(format!(
                "The baseboard has eight GPUs, and {lacking} of them cannot be found"
            ))
            .brief("a GPU is gone")
            .listing(roots.iter().map(line))
        }
    }
}

/// As in "a switch, 2 GPUs and 2 NICs".
fn spelled(load: Load) -> String {
    let mut parts = Vec::new();
    if load.has_switch {
        parts.push("a switch".to_owned());
    }
    for (count, noun) in [(load.gpus, "GPU"), (load.nics, "NIC")] {
        match count {
            0 => {}
            1 => parts.push(format!("a {noun}")),
            _ => parts.push(counted(count, noun)),
        }
    }
    match parts.split_last() {
        Some((last, [])) => last.clone(),
        Some((last, rest)) => format!("{} and {last}", rest.join(", ")),
        None => String::new(),
    }
}

fn empty_port(tree: &Tree, empty: EmptyPort) -> Words {
    let lost = spelled(empty.lost);
    let slot = match tree.slot_number(empty.port) {
        Some(number) => format!(", slot {number},"),
        None => String::new(),
    };
    let port = tree.describe(empty.port);
    let twins = match empty.twins {
        1 => "its twin holds".to_owned(),
        count => format!("{count} twins hold"),
    };
    let words = Words::new(format!("{port}{slot} is empty, where {twins} {lost}"))
        .brief(format!("lost {lost}"));
    match empty.proof {
        Proof::CardPresent => words.because("The slot senses a card, and nothing was enumerated."),
        Proof::Baseboard => {
            words.because("These GPUs come on a baseboard of eight, and there are fewer.")
        }
        Proof::Pattern => words,
    }
}
