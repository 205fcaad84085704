//! Whether a NIC can register GPU memory: through a peer-memory module, or through dma-buf.

use crate::checks::Status;
use crate::checks::observation::Observations;
use crate::checks::rules::PEER_MEMORY;
use crate::data::host::{Host, KernelVersion};
use crate::model::{AMD, Model, NVIDIA, Role};

const FIRST_WITH_DMA_BUF: KernelVersion = KernelVersion::new(5, 12, 0);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::checks) enum PeerMemory {
    ModuleLoaded,
    /// It is loaded, and not among the memory peers in sysfs.
    ModuleUnlisted,
    DmaBuf,
    ProprietaryDriver,
    OldKernel,
    DriverNotSeen,
    AmdReady,
    /// That needs kernel options too, so the version proves nothing.
    AmdByDmaBuf,
    AmdOldKernel,
}

impl PeerMemory {
    fn status(self) -> Status {
        match self {
            Self::ModuleLoaded | Self::DmaBuf | Self::AmdReady => Status::Ok,
            Self::ModuleUnlisted | Self::AmdByDmaBuf => Status::Note,
            Self::ProprietaryDriver => Status::Fail,
            // Distributions backport dma-buf, so an old version proves nothing.
            Self::OldKernel | Self::AmdOldKernel | Self::DriverNotSeen => Status::Warn,
        }
    }
}

pub(super) fn judge(model: &Model, found: &mut Observations) {
    let host = &model.snapshot.host;
    if !model.pairing.has_pairs() || host.modules.is_none() {
        return;
    }
    let mut observe = |seen: PeerMemory| {
        found.add(&PEER_MEMORY, seen.status(), seen);
    };
    if has_own_gpus(model, NVIDIA) {
        let seen = for_nvidia(host);
        observe(seen);
        if seen == PeerMemory::ModuleLoaded && !has_memory_peer(host, "nv_mem") {
            observe(PeerMemory::ModuleUnlisted);
        }
    }
    if has_own_gpus(model, AMD) {
        observe(if has_memory_peer(host, "amdkfd") {
            PeerMemory::AmdReady
        } else if predates_dma_buf(host) {
            PeerMemory::AmdOldKernel
        } else {
            PeerMemory::AmdByDmaBuf
        });
    }
}

/// Those that are passed through are a guest's concern, and those with no driver have their own
/// finding.
fn has_own_gpus(model: &Model, vendor: u16) -> bool {
    let tree = &model.tree;
    tree.with_role(Role::Gpu).into_iter().any(|gpu| {
        let function = tree.function(gpu);
        tree[gpu].identity.vendor == Some(vendor)
            && !function.is_passed_through()
            && !tree.pci.lacks_driver(function)
    })
}

fn has_memory_peer(host: &Host, prefix: &str) -> bool {
    host.memory_peers
        .iter()
        .any(|peer| peer.starts_with(prefix))
}

fn predates_dma_buf(host: &Host) -> bool {
    host.kernel_version()
        .is_some_and(|version| version < FIRST_WITH_DMA_BUF)
}

fn for_nvidia(host: &Host) -> PeerMemory {
    let is_loaded = |name| {
        host.modules
            .as_ref()
            .is_some_and(|modules| modules.contains_key(name))
    };
    if is_loaded("nvidia_peermem") || is_loaded("nv_peer_mem") || has_memory_peer(host, "nv_mem") {
        return PeerMemory::ModuleLoaded;
    }
    let is_open = host
        .nvidia_driver
        .as_ref()
        .map(|banner| banner.contains("Open Kernel Module"));
    if is_open == Some(false) {
        PeerMemory::ProprietaryDriver
    } else if predates_dma_buf(host) {
        PeerMemory::OldKernel
    } else if is_open == Some(true) && host.kernel_version().is_some() {
        PeerMemory::DmaBuf
    } else {
        PeerMemory::DriverNotSeen
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dma_buf_needs_the_open_driver_and_a_new_kernel() {
        let seen = |banner: Option<&str>, kernel: &str| {
            let nvidia_driver = banner.map(Into::into);
            for_nvidia(&Host {
                nvidia_driver,
                kernel: Some(kernel.into()),
                ..Host::default()
            })
        };
        let open = Some("NVIDIA UNIX Open Kernel Module");
        assert_eq!(seen(open, "5.12.0"), PeerMemory::DmaBuf);
        assert_eq!(seen(open, "4.18.0"), PeerMemory::OldKernel);
        assert_eq!(
            seen(Some("NVIDIA UNIX Kernel Module"), "6.8.0"),
            PeerMemory::ProprietaryDriver
        );
        assert_eq!(seen(None, "6.8.0"), PeerMemory::DriverNotSeen);
    }
}
