//! ACS, ATS and the IOMMU.

use super::{Words, is_from_other_tool, name_or_count, what_shows_pci};
use crate::checks::causes::Cause;
use crate::checks::judge::acs::AcsFault;
use crate::checks::judge::ats::AtsFault;
use crate::checks::judge::iommu::{GroupNeed, IommuFault};
use crate::checks::rules::{ACS_LAYOUT, ACS_PEER, Rule};
use crate::data::advice::ASK_FOR_PCI;
use crate::data::command_line::without_secrets;
use crate::data::counted;
use crate::model::acs::{Correction, REDIRECT, Reason, bit_names, setpci_line};
use crate::model::layout::LayoutKind;
use crate::model::tree::{Id, Tree};
use crate::model::{Model, Role};
use itertools::Itertools;

// For the sender of another tool's output.
const ON_NODE_BY_HAND: &str = "On that node, run this as root, and again at each boot. The devices below such a port lose their isolation from each other.";
const ON_NODE_AT_BOOT: &str =
    "On that node, set the bits at boot with rdma-core's tool, and reboot.";

pub(super) fn acs(fault: &AcsFault, model: &Model) -> Words {
    match fault {
        AcsFault::InGuest => {
            Words::new("This is a virtual machine, so the host's ACS settings cannot be seen")
        }
        AcsFault::WrongBits(correction) => {
            with_commands(wrong_bits(*correction, model), *correction, model)
        }
        AcsFault::NoCapability { port, needs } => {
            let port = model.tree.describe(*port);
            let layout = model.layout.name();
            Words::new(format!(
                "{port} has no ACS capability, and the {layout} layout needs {needs}"
            ))
            .brief("no ACS")
            .advise("Turn ACS on in the firmware setup.")
        }
        AcsFault::HiddenByGap(gap) => {
            Words::new(format!("ACS is unknown: {}", gap.reason)).advise(gap.remedy.as_str())
        }
        AcsFault::Asleep { ports } => Words::new(format!(
            "ACS is unknown on {}, left asleep",
            counted(*ports, "port")
        ))
        .advise("Check again while the devices are in use."),
        AcsFault::NotRead => Words::new("ACS is unknown: extended config space could not be read")
            .advise(format!(
                "As root on the node, run: {}",
                what_shows_pci(model)
            )),
    }
}

/// Over the findings of several ports.
pub(in crate::checks) fn heading(rule: &Rule, ports: usize) -> String {
    let does = if rule == &ACS_LAYOUT {
        "is not as this layout needs"
    } else if rule == &ACS_PEER {
        "redirects traffic between GPUs or drives"
    } else {
        "redirects traffic between GPUs and their NICs"
    };
    format!("ACS {does} on {ports} ports")
}

/// As in "DT on and RR CR off".
fn needed_changes(correction: Correction) -> String {
    let mut changes = Vec::new();
    if correction.bits_to_set() != 0 {
        changes.push(format!("{} on", bit_names(correction.bits_to_set())));
    }
    if correction.bits_to_clear() != 0 {
        changes.push(format!("{} off", bit_names(correction.bits_to_clear())));
    }
    changes.join(" and ")
}

fn wrong_bits(correction: Correction, model: &Model) -> Words {
    let tree = &model.tree;
    let Correction {
        port,
        requirement,
        before,
        after,
    } = correction;
    let changes = needed_changes(correction);
    let ends = requirement
        .reason
        .ends()
        .into_iter()
        .flatten()
        .map(|end| tree.describe(end))
        .join(" and ");
    let does = match requirement.reason {
        Reason::Layout => format!("needs {changes} for the {} layout", model.layout.name()),
        Reason::Translated(..) => format!("redirects translated traffic between {ends}"),
        Reason::GpuToNic(..) | Reason::Peer(..) => format!("redirects traffic between {ends}"),
    };
    let redirects = correction.bits_to_clear() & REDIRECT != 0;
    let brief = if redirects {
        "ACS redirects".into()
    } else {
        format!("ACS needs {changes}")
    };
    let on_now = if before == 0 {
        "nothing".into()
    } else {
        bit_names(before)
    };
    let pattern = requirement.pattern;
    let words = Words::new(format!("ACS on {} {does}", tree.describe(port)))
        .brief(brief)
        .because(format!(
            "ACS control is {before:#06x} ({on_now} on), and should be {after:#06x} ({pattern})."
        ));
    match correction.bits_to_set() & !tree[port].acs().unwrap_or_default().capability {
        0 => words,
        lacking => words.because(format!(
            "The port does not offer {}, so no write can set that. Ask its vendor.",
            bit_names(lacking)
        )),
    }
}

fn with_commands(mut words: Words, correction: Correction, model: &Model) -> Words {
    let by_hand = setpci_line(&model.tree, correction.port, correction.after);
    let is_data_direct = model.layout.kind == LayoutKind::DataDirect;
    if is_from_other_tool(model) && is_data_direct {
        return words
            .advise(ON_NODE_AT_BOOT)
            .command("rdma_topo write-grub-acs");
    } else if is_from_other_tool(model) {
        return words.advise(ON_NODE_BY_HAND).command(by_hand);
    }
    let peers = if correction.requirement.is_strict() {
        ""
    } else {
        " --peers"
    };
    let role = match model.options.virtualised {
        Some(true) => " --virt",
        Some(false) => " --no-virt",
        None => "",
    };
    // Data Direct needs its IOMMU groups too, which form only at boot.
    if !is_data_direct {
        words = words
            .because(format!("By hand: {by_hand}"))
            .command(format!("rdmascope setpci-acs{peers}{role}"));
    }
    words.command(format!("rdmascope write-grub-acs{peers}{role}"))
}

pub(super) fn ats(fault: &AtsFault, cause: &Cause, tree: &Tree) -> Words {
    let nics = cause.functions();
    let says = |text: &str| Words::new(format!("{}: {text}", name_or_count(tree, &nics, "NIC")));
    match fault {
        AtsFault::Mixed { with, without } => Words::new(format!(
            "{} have ATS and {without} do not, so the ACS bits to expect are not known",
            counted(*with, "NIC")
        ))
        .brief("ATS differs"),
        AtsFault::RoleGuessed => {
            Words::new("NICs have ATS on, so this is judged as a host for virtual machines")
                .advise("If jobs run on the host itself, redirects and the IOMMU mode matter too:")
                .command("rdmascope check --no-virt")
        }
        AtsFault::Lacking => Words {
            commands: mlxconfig_lines(tree, &nics, "ATS_ENABLED=1"),
            ..says("no ATS, which virtual machines need").brief("no ATS")
        },
        AtsFault::Unwanted => Words {
            commands: mlxconfig_lines(tree, &nics, "ATS_ENABLED=0"),
            ..says("ATS, which this layout must not have").brief("has ATS")
        },
        AtsFault::NotEnabled => says("ATS is there, but not enabled")
            .brief("ATS is off")
            .advise("Turn the IOMMU on, and take pci=noats off the kernel command line."),
    }
}

fn mlxconfig_lines(tree: &Tree, nics: &[Id], setting: &str) -> Vec<String> {
    let connectx = nics
        .iter()
        .filter(|nic| tree[**nic].role() == Role::Connectx);
    let cards = connectx.map(|nic| tree[*nic].address.card()).unique();
    cards
        .map(|card| format!("mlxconfig -d {card} set {setting}"))
        .collect()
}

pub(super) fn iommu(fault: &IommuFault, cause: &Cause, model: &Model) -> Words {
    let tree = &model.tree;
    let devices = cause.functions();
    match *fault {
        IommuFault::GroupsNotShown => {
            Words::new("This file lacks IOMMU groups, so they were not checked").advise(format!(
                "With pciutils 3.7 or later, this shows them: {ASK_FOR_PCI}"
            ))
        }
        IommuFault::WrongGroups { partner, gpu, need } => {
            let tool = if is_from_other_tool(model) {
                "rdma_topo"
            } else {
                "rdmascope"
            };
            wrong_groups(tree, partner, gpu, need).command(format!("{tool} write-grub-acs"))
        }
        IommuFault::NotAlone { group } => {
            let have = group.map_or("no IOMMU group".into(), |group| {
                format!("one IOMMU group, {group}")
            });
            let name = name_or_count(tree, &devices, "device");
            Words::new(format!("{name}: {have}, where each device needs its own"))
                .brief("wrong IOMMU group")
                .listing(devices.iter().map(|id| tree.describe(*id)))
        }
        IommuFault::Translates => translation(model, &devices),
    }
}

fn wrong_groups(tree: &Tree, partner: Id, gpu: Id, need: GroupNeed) -> Words {
    let must = match need {
        GroupNeed::Shared => "must share an IOMMU group",
        GroupNeed::SharedOrNone => "must share an IOMMU group, or have none",
        GroupNeed::Separate => "must each have their own IOMMU group",
    };
    let is_in = |id: Id| match tree.function(id).iommu_group {
        Some(group) => format!("{} is in group {group}.", tree.describe(id)),
        None => format!("{} is in no group.", tree.describe(id)),
    };
    Words::new(format!(
        "{} and {} {must}",
        tree.describe(partner),
        tree.describe(gpu)
    ))
    .brief("wrong IOMMU group")
    .because(is_in(partner))
    .because(is_in(gpu))
}

fn translation(model: &Model, devices: &[Id]) -> Words {
    let domain = model
        .tree
        .function(devices[0])
        .iommu_domain
        .as_deref()
        .unwrap_or_default();
    let name = name_or_count(&model.tree, devices, "device");
    let words = Words::new(format!("The IOMMU translates DMA for {name}"))
        .brief("IOMMU translates")
        .because(format!("iommu_group/type is {domain}, not identity."));
    match &model.snapshot.host.command_line {
        Some(line) => words.because(format!("Kernel command line: {}", without_secrets(line))),
        None => words,
    }
}
