//! PCIe links and errors.

use super::Words;
use crate::checks::causes::Cause;
use crate::checks::judge::pcie::{PcieFault, RatedLink, Shortfall};
use crate::checks::judge::settings::OddSettings;
use crate::data::counted;
use crate::data::pci::AerCounts;
use crate::model::tree::{Id, LinkRate, Tree};
use itertools::Itertools;

pub(super) fn pcie(fault: &PcieFault, cause: &Cause, tree: &Tree) -> Words {
    let function = tree.describe(cause.functions()[0]);
    let says = |text: String| Words::new(format!("{function} {text}"));
    match *fault {
        PcieFault::Unresponsive => says("reads all ones".into()).brief("off the bus"),
        PcieFault::ErrorsRising(rise) => says(format!(
            "is counting PCIe errors: {} while watched",
            spelled(rise)
        ))
        .brief("PCIe errors"),
        PcieFault::OldErrors(total) => says(format!(
            "has counted PCIe errors since boot: {}",
            spelled(total)
        ))
        .brief("PCIe errors"),
        PcieFault::ErrorLatched { status } => {
            let text =
                format!("has logged an uncorrectable PCIe error: its AER status is {status:#010x}");
            says(text).brief("PCIe errors")
        }
        PcieFault::Link(link, shortfall) => {
            short_link(tree, link, shortfall, &cause.affected_functions())
        }
        PcieFault::NarrowEnd { current, best } => {
            says(format!("runs at {current}, and can do {best}"))
                .brief(lanes_of(current, best))
                .because("The port above it is not shown, so the slot itself may be that narrow.")
        }
        PcieFault::PortsOutrunSlot {
            ports_gbps,
            pcie_gbps,
        } => says(format!(
            "has {ports_gbps} Gb/s of active ports behind {pcie_gbps} Gb/s of PCIe"
        ))
        .brief("ports outrun slot"),
    }
}

pub(super) fn settings(odd: &OddSettings, cause: &Cause, tree: &Tree) -> Words {
    let OddSettings { own, usual, .. } = odd;
    let mut differences = Vec::new();
    for (name, own, usual) in [
        ("payload", own.payload, usual.payload),
        ("read request", own.read_request, usual.read_request),
    ] {
        if own != usual {
            differences.push(format!("{name} {own}, not {usual}"));
        }
    }
    if own.has_relaxed_ordering != usual.has_relaxed_ordering {
        let state = if own.has_relaxed_ordering {
            "on"
        } else {
            "off"
        };
        differences.push(format!("relaxed ordering {state}"));
    }
    let names = cause
        .functions()
        .iter()
        .map(|nic| tree.describe(*nic))
        .join(", ");
    let others = counted(odd.nics_with_usual, "function");
    Words::new(format!(
        "{names} is set unlike {others} of its model: {}",
        differences.join("; ")
    ))
    .brief("odd PCIe settings")
}

fn spelled(counts: AerCounts) -> String {
    let by_severity = [
        (counts.fatal, "fatal"),
        (counts.nonfatal, "non-fatal"),
        (counts.correctable, "correctable"),
    ];
    let counted = by_severity.into_iter().filter(|(count, _)| *count > 0);
    counted
        .map(|(count, severity)| format!("{count} {severity}"))
        .join(", ")
}

fn lanes_of(current: LinkRate, best: LinkRate) -> String {
    format!("x{} of x{}", current.width, best.width)
}

fn short_link(tree: &Tree, link: RatedLink, shortfall: Shortfall, served: &[Id]) -> Words {
    let RatedLink {
        current, expected, ..
    } = link;
    let runs = format!("runs at {current}; both ends can do {expected}");
    let does = match shortfall {
        Shortfall::Narrow | Shortfall::Slow => runs,
        Shortfall::Idle => format!("{runs}. The GPU may only be idle"),
        Shortfall::SlowUnderLoad => format!("{runs}. Its NIC is busy, and its twins are faster"),
        Shortfall::NarrowerThanTwin { twin } => {
            format!("is wired as {expected}, where its twin has {twin}")
        }
        Shortfall::TargetSpeed { end, generation } => {
            format!(
                "{runs}, and {} has a target speed of Gen{generation}",
                tree[end].address
            )
        }
        Shortfall::SpeedChangesDisabled { end } => {
            format!(
                "{runs}, and {} has speed changes disabled",
                tree[end].address
            )
        }
        Shortfall::SlowerSlot { card } => {
            format!("is limited to {expected} by the slot; the card can do {card}")
        }
    };
    let brief = match shortfall {
        Shortfall::Narrow => lanes_of(current, expected),
        Shortfall::Idle => format!(
            "Gen{} of Gen{}, idle?",
            current.generation, expected.generation
        ),
        Shortfall::NarrowerThanTwin { twin } => lanes_of(current, twin),
        Shortfall::SlowerSlot { .. } => "slower slot".into(),
        _ => format!("Gen{} of Gen{}", current.generation, expected.generation),
    };
    let name = format!(
        "The link from {} to {}",
        tree.describe(link.port),
        tree.describe(link.device)
    );
    let mut words = Words::new(format!("{name} {does}")).brief(brief);
    if let Shortfall::NarrowerThanTwin { .. } = shortfall {
        words = words.advise(
            "Nothing here can be reseated. Update the board's firmware, or ask its vendor.",
        );
    } else if shortfall == Shortfall::Idle {
        words = words.advise("To tell, check again under load, with --interval 5.");
    }
    if served.contains(&link.device) {
        return words;
    }
    words.because(format!(
        "It serves {}.",
        served.iter().map(|id| tree.describe(*id)).join(", ")
    ))
}
