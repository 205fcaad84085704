//! What could not be read, and so was not checked.

use super::finding::{Finding, Findings, Status};
use super::rules::*;
use crate::data::advice::{ASK_FOR_ALL, ASK_FOR_FABRIC, ASK_FOR_PCI};
use crate::data::{Coverage, counted};
use crate::model::Model;
use crate::snapshot::Snapshot;

pub fn check(model: &Model, fabric: &[Finding], found: &mut Findings) {
    let snapshot = &model.snapshot;
    let stops_counters = |finding: &Finding| {
        finding.status.is_problem()
            && [&NO_SM, &STUCK, &KEY_PROTECTED, &UNREACHED]
                .iter()
                .any(|rule| rule.id == finding.rule.id)
    };
    let are_counters_explained =
        !snapshot.counters.coverage.has_data() && fabric.iter().any(stops_counters);
    let is_all_infiniband = !snapshot.rdma.is_empty()
        && snapshot
            .rdma
            .iter()
            .flat_map(|device| &device.ports)
            .all(|port| !port.ethernet);
    let rules = [
        &HOST_UNREAD,
        &PCIE_UNREAD,
        &HOST_UNREAD,
        &CC_UNREAD,
        &CC_UNREAD,
        &FABRIC_UNREAD,
        &FABRIC_UNREAD,
    ];
    for (crate::snapshot::SectionStatus { name, coverage, .. }, rule) in
        snapshot.sections().zip(rules)
    {
        let is_told_by_acs = rule.id == PCIE_UNREAD.id && found.has_problem(&ACS_UNREADABLE);
        let is_told_by_fabric =
            are_counters_explained && std::ptr::eq(coverage, &snapshot.counters.coverage);
        if let Some(gap) = coverage
            .shortfall()
            .filter(|_| !is_told_by_acs && !is_told_by_fabric)
        {
            let extent = if coverage.has_data() {
                "could be read only in part"
            } else {
                "could not be read"
            };
            // These parameters steer RoCE alone.
            let is_moot =
                std::ptr::eq(coverage, &snapshot.congestion.coverage) && is_all_infiniband;
            found
                .add(
                    rule,
                    if is_moot {
                        Status::Note
                    } else {
                        Status::Unknown
                    },
                    format!("The {name} {extent}: {}", gap.reason),
                )
                .advise(gap.remedy.as_str());
        }
    }
    check_emptiness(snapshot, found);
    if let Coverage::NotApplicable(gap) = &snapshot.fabric.coverage {
        let finding = found.add(
            &FABRIC_UNREAD,
            Status::Note,
            format!("There is no subnet to check: {}", gap.reason),
        );
        finding.evidence(
            snapshot
                .fabric
                .skipped
                .iter()
                .map(|port| format!("{} port {}: {}", port.device, port.port, port.reason)),
        );
    }
    if let Some(hops) = snapshot
        .fabric
        .hops
        .filter(|_| snapshot.fabric.is_limited())
    {
        let message = format!(
            "The subnet was not swept: only {} from each local port",
            counted(hops.into(), "hop")
        );
        found
            .add(&NOT_SWEPT, Status::Note, message)
            .advise("To check all of it:")
            .command("rdmascope check --hops all");
    }
    let has_gpus = model.pairing.pairs().next().is_some();
    let lacking = [
        (
            &PCIE_UNREAD,
            snapshot.pci.is_absent(),
            "PCI tree, so ACS and PCIe links were",
            ASK_FOR_PCI,
        ),
        (
            &HOST_UNREAD,
            snapshot.host.is_absent() && has_gpus,
            "modules, IOMMU mode or port states, so those were",
            ASK_FOR_ALL,
        ),
        (
            &FABRIC_UNREAD,
            snapshot.fabric.is_absent(),
            "subnet, so it was",
            ASK_FOR_FABRIC,
        ),
        (
            &FABRIC_UNREAD,
            !snapshot.fabric.is_absent()
                && (!snapshot.fabric.swept || snapshot.fabric.nodes.iter().any(|node| node.listed)),
            "enabled rates, subnet managers or counters, so those were",
            ASK_FOR_ALL,
        ),
    ];
    for (rule, _, what, command) in lacking
        .into_iter()
        .filter(|(_, lacks, ..)| *lacks && !snapshot.imported.is_empty())
    {
        found
            .add(
                rule,
                Status::Note,
                format!("This file holds no {what} not checked"),
            )
            .advise("Ask its sender for the output of:")
            .command(command);
    }
}

/// Silence about a source that holds nothing would read as an all-clear.
fn check_emptiness(snapshot: &Snapshot, found: &mut Findings) {
    let is_empty = snapshot.pci.functions.is_empty()
        && snapshot.rdma.is_empty()
        && snapshot.congestion.is_empty()
        && snapshot.fabric.nodes.is_empty();
    let is_explained = snapshot.has_shortfall();
    if is_empty && !is_explained {
        found
            .add(
                &PCIE_UNREAD,
                Status::Unknown,
                "Nothing was checked: this source holds no PCI tree, RDMA device or subnet",
            )
            .advise("On the node, run:")
            .command(ASK_FOR_ALL);
    }
}
