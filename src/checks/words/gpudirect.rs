//! GPUs, their NICs, and the drivers of both.

use super::{Words, name_or_count, what_shows_pci};
use crate::checks::causes::Cause;
use crate::checks::judge::drivers::DriverFault;
use crate::checks::judge::gpudirect::GpudirectFault;
use crate::checks::judge::peer_memory::PeerMemory;
use crate::checks::observation::Target;
use crate::data::counted;
use crate::model::Model;
use crate::model::tree::Id;
use itertools::Itertools;

pub(super) fn gpudirect(fault: &GpudirectFault, cause: &Cause, model: &Model) -> Words {
    let tree = &model.tree;
    let layout = model.layout.name();
    let blamed = cause.functions();
    let affected = cause.affected_functions();
    let no_path = |missing| {
        Words::new(format!(
            "No {missing} is in the PCI tree, so there is no GPUDirect path to check"
        ))
    };
    match fault {
        GpudirectFault::FitsLayout { groups } => {
            let groups = counted(*groups, &format!("{layout} group"));
            Words::new(format!(
                "The PCI tree has the shape that its layout requires ({groups})"
            ))
        }
        GpudirectFault::Misfit { why } => Words::new(format!(
            "{} does not fit the {layout} layout: {why}",
            tree.describe(blamed[0])
        ))
        .brief("does not fit the layout"),
        GpudirectFault::Unmatched => {
            let name = name_or_count(tree, &affected, "Data Direct function");
            Words::new(format!("{name}: no VPD was read, so the NIC is not known")).advise(format!(
                "As root on the node, run: {}",
                what_shows_pci(model)
            ))
        }
        GpudirectFault::NoGpu => no_path("GPU"),
        GpudirectFault::NoNic => no_path("RDMA NIC"),
        GpudirectFault::OwnPorts => Words::new(
            "These accelerators have network ports of their own, so there is no GPUDirect path to check",
        ),
        GpudirectFault::OtherLinkLayer => other_link_layer(model, &blamed),
        GpudirectFault::FlatTree => {
            Words::new("This virtual machine shows no switch between any GPU and NIC")
        }
        GpudirectFault::FarNic => far_nics(model, &blamed),
        GpudirectFault::SharedNic => Words::new(format!(
            "{} share {}",
            counted(blamed.len(), "GPU"),
            tree.describe(affected[0])
        ))
        .brief("shares its NIC"),
        GpudirectFault::AllShare { gpus_on_each } => {
            Words::new(format!("Each NIC serves {gpus_on_each} GPUs"))
        }
        GpudirectFault::SmallBar => {
            let mebibytes = cause
                .measures()
                .map(|size| size.value >> 20)
                .max()
                .unwrap_or(0);
            Words::new(format!(
                "{}: BAR1 is only {mebibytes} MiB",
                name_or_count(tree, &blamed, "GPU")
            ))
            .brief("small BAR1")
        }
    }
}

fn other_link_layer(model: &Model, nics: &[Id]) -> Words {
    let devices = model.rdma_devices(model.tree[nics[0]].address);
    let is_roce = devices
        .flat_map(|device| &device.ports)
        .any(|port| port.ethernet);
    let (own, usual) = if is_roce {
        ("RoCE", "InfiniBand")
    } else {
        ("InfiniBand", "RoCE")
    };
    let names = nics.iter().map(|nic| model.tree.describe(*nic)).join(", ");
    Words::new(format!(
        "{names}: {own}, where the GPUs' other NICs are {usual}"
    ))
    .brief(format!("{own} among {usual}"))
}

fn far_nics(model: &Model, gpus: &[Id]) -> Words {
    let tree = &model.tree;
    let pairs = gpus
        .iter()
        .filter_map(|gpu| model.pairing.pair_of(*gpu))
        .collect_vec();
    Words::new(format!(
        "{}: no NIC on the same PCIe switch",
        name_or_count(tree, gpus, "GPU")
    ))
    .brief("no near NIC")
    .listing(pairs.iter().map(|pair| {
        let gpu = tree[pair.gpu].address;
        format!(
            "The nearest to {gpu} is {}, at {}.",
            tree.describe(pair.nic),
            pair.distance.name()
        )
    }))
}

pub(super) fn driver(fault: &DriverFault, cause: &Cause, model: &Model) -> Words {
    let tree = &model.tree;
    let functions = cause.functions();
    let with_dmesg = |says: &str| {
        let id = functions[0];
        Words::new(format!("{} {says}", tree.describe(id)))
            .command(format!("dmesg | grep {}", tree[id].address))
    };
    match fault {
        DriverFault::Unbound => {
            with_dmesg("has no driver, though others of its model do").brief("no driver")
        }
        DriverFault::NoGpuBound => Words::new(format!("No GPU has a driver: {}", counted(functions.len(), "GPU")))
            .brief("no driver")
            .listing(functions.iter().map(|id| tree.describe(*id)))
            .advise("Install the GPUs' driver for this kernel and load it. If it is installed, read why it failed in dmesg."),
        DriverFault::NoRdmaCore => Words::new(format!("{}: no RDMA device, since no RDMA module is loaded", name_or_count(tree, &functions, "NIC")))
            .brief("no RDMA modules")
            .advise("Load the modules, and install rdma-core so that they load at boot:")
            .command(format!("modprobe -a {}", rdma_modules(tree.function(functions[0]).driver.as_deref()))),
        DriverFault::InOtherNamespace if model.snapshot.host.container => {
            let cards = model.snapshot.rdma.iter().filter_map(|device| device.card());
            Words::new(format!("This is a container, with {} passed in; {} cannot be seen from it", counted(cards.unique().count(), "NIC"), functions.len()))
                .brief("not passed in")
        }
        DriverFault::InOtherNamespace => Words::new(format!("{}: in another network namespace, such as a pod's", name_or_count(tree, &functions, "NIC")))
            .brief("in another namespace"),
        DriverFault::Lost => {
            with_dmesg("has lost its RDMA device and its netdev").brief("no RDMA device")
        }
        DriverFault::NoRdmaDevice => {
            let name = name_or_count(tree, &functions, "NIC");
            Words::new(format!("{name}: next to a GPU, with no RDMA device"))
                .brief("no RDMA device")
                .advise(
                    "If it is meant for RDMA, load its RDMA driver, such as mlx5_ib, bnxt_re or ionic_rdma, and read \
                     dmesg.",
                )
        }
        DriverFault::OtherFirmware {
            odd,
            usual,
            nics_with_usual,
        } => {
            let blamed = cause.blamed().collect_vec();
            let odd = odd.iter().filter(|nic| blamed.contains(&&Target::Device(nic.device.clone()))).map(|nic| format!("{} runs {}", nic.device, nic.version))
                .join(", ");
            let nics = counted(*nics_with_usual, "NIC");
            Words::new(format!(
                "Firmware differs: {odd}; {usual} is on {nics} of that model"
            ))
            .brief("other firmware")
        }
    }
}

/// Those that go with a NIC's network driver.
fn rdma_modules(driver: Option<&str>) -> &'static str {
    match driver {
        Some("ionic") => "ionic_rdma",
        Some("bnxt_en") => "bnxt_re",
        Some("mlx4_core") => "mlx4_ib ib_umad",
        _ => "mlx5_ib ib_umad",
    }
}

pub(super) fn peer_memory(seen: PeerMemory) -> Words {
    let can_register = |why| Words::new(format!("NICs can register GPU memory: {why}"));
    let not_loaded = |why| {
        Words::new(format!("nvidia_peermem is not loaded, and {why}"))
            .command("modprobe nvidia_peermem")
    };
    match seen {
        PeerMemory::ModuleLoaded => can_register("the peer-memory module is loaded"),
        PeerMemory::DmaBuf => can_register("the prerequisites of dma-buf are met"),
        PeerMemory::AmdReady => can_register("amdkfd is a memory peer"),
        PeerMemory::AmdByDmaBuf => Words::new("amdkfd is no memory peer, so NICs need dma-buf, and the kernel's options for that were not checked")
            .advise("It needs both of these:")
            .command("grep -E 'CONFIG_(PCI_P2PDMA|DMABUF_MOVE_NOTIFY)=' /boot/config-$(uname -r)"),
        PeerMemory::ModuleUnlisted => Words::new(
            "nvidia_peermem has no entry in /sys/kernel/mm/memory_peers, so NCCL up to 2.22.3 will \
             not see it",
        ),
        PeerMemory::ProprietaryDriver => {
            not_loaded("dma-buf needs the open GPU driver, and this is the proprietary one")
        }
        PeerMemory::OldKernel => not_loaded("dma-buf needs Linux 5.12 or a backport"),
        PeerMemory::DriverNotSeen => {
            not_loaded("the open GPU driver, which dma-buf needs, was not seen")
        }
        PeerMemory::AmdOldKernel => {
            Words::new("amdkfd is no memory peer, and dma-buf needs Linux 5.12 or a backport")
                .advise("Install the OFED driver before amdgpu, or use a newer kernel.")
        }
    }
}
