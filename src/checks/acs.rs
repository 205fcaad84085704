//! ACS and ATS.

use super::finding::{Findings, Status};
use super::rules::*;
use crate::data::counted;
use crate::model::acs::{self, Correction, REDIRECT, Reason, bit_names, setpci_line};
use crate::model::layout::{LayoutKind, Mode};
use crate::model::tree::Id;
use crate::model::{Model, Role};
use itertools::Itertools;

pub fn check(model: &Model, found: &mut Findings) {
    let tree = &model.tree;
    if model.snapshot.host.guest && model.pairing.pairs().next().is_some() {
        found.add(
            &ACS_GUEST,
            Status::Unknown,
            "This is a virtual machine, so the host's ACS settings cannot be seen",
        );
        return;
    }
    let required = acs::requirements(model);
    let (peers, strict): (Vec<_>, Vec<_>) = acs::corrections(tree, &required)
        .into_iter()
        .partition(|each| !each.requirement.is_strict());
    strict
        .into_iter()
        .chain(peers)
        .for_each(|correction| report(model, correction, found));
    for (port, requirement) in required.iter().filter(|(port, each)| {
        each.pattern.on != 0 && tree[**port].registers.acs.exists() == Some(false)
    }) {
        let message = format!(
            "{} has no ACS capability, and the {} layout needs {}",
            tree.describe(*port),
            model.layout.name(),
            requirement.pattern
        );
        found
            .add(&ACS_LAYOUT, Status::Fail, message)
            .blame_pci(tree, [*port])
            .brief("no ACS")
            .advise("Turn ACS on in the firmware setup.");
    }

    let hidden = required
        .keys()
        .copied()
        .filter(|port| tree[*port].registers.acs.exists().is_none())
        .collect_vec();
    if acs::is_blind(model, &required) {
        let asleep = hidden
            .iter()
            .filter(|port| tree.function(**port).asleep)
            .count();
        let finding = match model.snapshot.pci.coverage.shortfall() {
            Some(gap) => found
                .add(
                    &ACS_UNREADABLE,
                    Status::Unknown,
                    format!("ACS is unknown: {}", gap.reason),
                )
                .advise(gap.remedy.as_str()),
            None if asleep > 0 => found
                .add(
                    &ACS_UNREADABLE,
                    Status::Unknown,
                    format!("ACS is unknown on {}, left asleep", counted(asleep, "port")),
                )
                .advise("Check again while the devices are in use."),
            None => found
                .add(
                    &ACS_UNREADABLE,
                    Status::Unknown,
                    "ACS is unknown: extended config space could not be read",
                )
                .advise(format!(
                    "As root on the node, run: {}",
                    crate::data::advice::ASK_FOR_ALL
                )),
        };
        finding.affects(tree, hidden);
    } else {
        let count = |wanted: fn(Reason) -> bool| {
            required
                .values()
                .filter(|requirement| wanted(requirement.reason))
                .count()
        };
        found.passed(
            &ACS_LAYOUT,
            count(|reason| reason == Reason::Layout),
            "port",
        );
        found.passed(
            &ACS_REDIRECT,
            count(|reason| matches!(reason, Reason::GpuToNic(..))),
            "port",
        );
        found.passed(
            &ACS_TRANSLATED,
            count(|reason| matches!(reason, Reason::Translated(..))),
            "port",
        );
        if !found.has_problem(&ACS_REDIRECT) {
            found.passed(
                &ACS_PEER,
                count(|reason| matches!(reason, Reason::Peer(..))),
                "port",
            );
        }
    }
    check_ats(model, found);
}

fn report(
    model: &Model,
    Correction {
        port,
        requirement,
        before,
        after,
    }: Correction,
    found: &mut Findings,
) {
    let tree = &model.tree;
    let name = tree.describe(port);
    let between = |a, b| format!("{} and {}", tree.describe(a), tree.describe(b));
    let wrong = [(after & !before, "on"), (before & !after, "off")]
        .into_iter()
        .filter(|(bits, _)| *bits != 0);
    let wrong = wrong
        .map(|(bits, state)| format!("{} {state}", bit_names(bits)))
        .join(" and ");
    let (finding, flag) = match requirement.reason {
        Reason::Layout => {
            let message = format!(
                "ACS on {name} needs {wrong} for the {} layout",
                model.layout.name()
            );
            (
                found
                    .add(&ACS_LAYOUT, Status::Fail, message)
                    .blame_pci(tree, [port]),
                "",
            )
        }
        Reason::GpuToNic(gpu, nic) => {
            let message = format!(
                "ACS on {name} redirects traffic between {}",
                between(gpu, nic)
            );
            (
                found
                    .add(&ACS_REDIRECT, Status::Fail, message)
                    .blame_pci(tree, [port])
                    .affects(tree, [gpu, nic]),
                "",
            )
        }
        Reason::Translated(gpu, nic) => {
            let message = format!(
                "ACS on {name} redirects translated traffic between {}",
                between(gpu, nic)
            );
            (
                found
                    .add(&ACS_TRANSLATED, Status::Fail, message)
                    .blame_pci(tree, [port])
                    .affects(tree, [gpu, nic]),
                "",
            )
        }
        Reason::Peer(gpu, peer) => {
            let message = format!(
                "ACS on {name} redirects traffic between {}",
                between(gpu, peer)
            );
            (
                found
                    .add(&ACS_PEER, Status::Warn, message)
                    .blame_pci(tree, [port])
                    .affects(tree, [gpu, peer]),
                " --peers",
            )
        }
    };
    let state = if before == 0 {
        "nothing".into()
    } else {
        bit_names(before)
    };
    finding.brief(if before & !after & REDIRECT != 0 {
        "ACS redirects".into()
    } else {
        format!("ACS needs {wrong}")
    });
    finding.because(format!(
        "ACS control is {before:#06x} ({state} on), and should be {after:#06x} ({}).",
        requirement.pattern
    ));
    let lacking = after & !before & !tree[port].acs().unwrap_or_default().capability;
    if lacking != 0 {
        finding.because(format!(
            "The port does not offer {}, so no write can set that. Ask its vendor.",
            bit_names(lacking)
        ));
    }
    let role =
        model.options.virtualised.map_or(
            "",
            |virtualised| if virtualised { " --virt" } else { " --no-virt" },
        );
    if model.layout.kind != LayoutKind::DataDirect {
        finding.because(format!("By hand: {}", setpci_line(tree, port, after)));
        finding.command(format!("rdmascope setpci-acs{flag}{role}"));
    }
    finding.command(format!("rdmascope write-grub-acs{flag}{role}"));
}

fn check_ats(model: &Model, found: &mut Findings) {
    let tree = &model.tree;
    let layout_nics = model
        .layout
        .complexes
        .iter()
        .flat_map(|complex| complex.nics.iter().copied());
    let first_nics = model
        .layout
        .complexes
        .iter()
        .filter_map(|complex| complex.nics.first().copied());
    let has_ats = |nic: &Id| tree[*nic].registers.ats.exists();
    let (nics, wanted) = match model.layout.kind {
        LayoutKind::Inline(Mode::Mixed) => {
            let (with, without): (Vec<_>, Vec<_>) =
                first_nics.partition(|nic| has_ats(nic) == Some(true));
            let message = format!(
                "{} have ATS and {} do not, so the ACS bits to expect are not known",
                counted(with.len(), "NIC"),
                without.len()
            );
            found
                .add(&ATS_STATE, Status::Fail, message)
                .blame_pci(
                    tree,
                    if with.len() < without.len() {
                        with
                    } else {
                        without
                    },
                )
                .brief("ATS differs");
            return;
        }
        LayoutKind::Inline(Mode::Virtualised) => (first_nics.collect_vec(), true),
        LayoutKind::Inline(Mode::BareMetal) => (first_nics.collect_vec(), false),
        LayoutKind::Numa => (layout_nics.collect_vec(), false),
        LayoutKind::General => {
            let mut pairs = acs::near_pairs(model);
            pairs.retain(|(gpu, nic)| acs::is_virtualised(model, *gpu, *nic));
            if pairs
                .iter()
                .any(|(gpu, nic)| !acs::is_for_guests(model, &[*gpu, *nic]))
            {
                found
                    .add(
                        &ATS_STATE,
                        Status::Note,
                        "NICs have ATS on, so this is judged as a host for virtual machines",
                    )
                    .advise(
                        "If jobs run on the host itself, redirects and the IOMMU mode matter too:",
                    )
                    .command("rdmascope check --no-virt");
            }
            (
                pairs.into_iter().map(|(_, nic)| nic).unique().collect_vec(),
                true,
            )
        }
        LayoutKind::DataDirect | LayoutKind::Inline(Mode::Unknown) => return,
    };
    let known = nics
        .into_iter()
        .filter(|nic| has_ats(nic).is_some())
        .collect_vec();
    let (wrong, right): (Vec<Id>, Vec<Id>) =
        known.iter().partition(|nic| has_ats(nic) != Some(wanted));
    if !wrong.is_empty() {
        let says = if wanted {
            "no ATS, which virtual machines need"
        } else {
            "ATS, which this layout must not have"
        };
        let finding = found.add(
            &ATS_STATE,
            Status::Fail,
            format!(
                "{}: {says}",
                super::pcie::name_or_count(tree, &wrong, "NIC")
            ),
        );
        finding
            .blame_pci(tree, wrong.clone())
            .brief(if wanted { "no ATS" } else { "has ATS" });
        for nic in wrong
            .iter()
            .filter(|nic| tree[**nic].role() == Role::Connectx)
            .map(|nic| tree[*nic].address.card())
            .unique()
        {
            finding.command(format!(
                "mlxconfig -d {nic} set ATS_ENABLED={}",
                u8::from(wanted)
            ));
        }
    }
    let dormant = right
        .into_iter()
        .filter(|nic| tree[*nic].registers.ats.get() == Some(false))
        .collect_vec();
    if !dormant.is_empty() {
        let message = format!(
            "{}: ATS is there, but not enabled",
            super::pcie::name_or_count(tree, &dormant, "NIC")
        );
        found
            .add(&ATS_STATE, Status::Warn, message)
            .blame_pci(tree, dormant)
            .brief("ATS is off")
            .advise("Turn the IOMMU on, and take pci=noats off the kernel command line.");
    }
    found.passed(&ATS_STATE, known.len(), "NIC");
}
