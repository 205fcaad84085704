//! What could not be read.

use super::Words;
use crate::checks::judge::coverage::{CoverageFault, Lack};
use crate::data::advice::{ASK_FOR_ALL, ASK_FOR_FABRIC, ASK_FOR_PCI};
use crate::data::counted;
use crate::data::fabric::Skipped;
use crate::snapshot::Snapshot;

pub(super) fn coverage(fault: &CoverageFault, snapshot: &Snapshot) -> Words {
    match fault {
        CoverageFault::Unread {
            section,
            is_partial,
            gap,
        } => {
            let name = section.declaration().name;
            let extent = if *is_partial {
                "could be read only in part"
            } else {
                "could not be read"
            };
            Words::new(format!("The {name} {extent}: {}", gap.reason)).advise(gap.remedy.as_str())
        }
        CoverageFault::Empty => {
            Words::new("Nothing was checked: this source holds no PCI tree, RDMA device or subnet")
                .advise("On the node, run:")
                .command(ASK_FOR_ALL)
        }
        CoverageFault::NoSubnet(gap) => {
            let line =
                |port: &Skipped| format!("{} port {}: {}", port.device, port.port, port.reason);
            Words::new(format!("There is no subnet to check: {}", gap.reason))
                .listing(snapshot.fabric.skipped.iter().map(line))
        }
        CoverageFault::NotSwept { hops } => {
            let hops = counted(usize::from(*hops), "hop");
            Words::new(format!(
                "The subnet was not swept: only {hops} from each local port"
            ))
            .advise("To check all of it:")
            .command("rdmascope check --hops all")
        }
        CoverageFault::FileLacks(lack) => file_lacks(*lack),
    }
}

fn file_lacks(lack: Lack) -> Words {
    let (what, command) = match lack {
        Lack::PciTree => ("PCI tree, so ACS and PCIe links were", ASK_FOR_PCI),
        Lack::HostDetails => (
            "modules, IOMMU mode or port states, so those were",
            "lsmod; cat /proc/cmdline; ibstat",
        ),
        Lack::Subnet => ("subnet, so it was", ASK_FOR_FABRIC),
        Lack::SweptDetails => (
            "enabled rates, subnet managers or counters, so those were",
            "sudo iblinkinfo; sudo sminfo; sudo ibqueryerrors",
        ),
    };
    Words::new(format!("This file holds no {what} not checked"))
        .advise("Ask its sender for the output of:")
        .command(command)
}
