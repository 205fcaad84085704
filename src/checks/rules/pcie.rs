//! ACS, the IOMMU and PCIe links.

use super::{Pass, Rule, rules};

rules! {
    ACS_LAYOUT = Rule {
        id: "acs.layout",
        cause: "On one of NVIDIA's layouts, a port's ACS bits differ from rdma_topo's table.",
        consequence: "GPUDirect is slow, or memory registration fails. Turning all ACS off is not \
            the fix here.",
        fix: "Set the bits at boot, so that the IOMMU groups form to match. A port that stops \
            redirecting no longer isolates the devices below it. The way back: setpci-acs --undo, \
            write-grub-acs --remove.",
        pass: Some(Pass {
            says: "ACS bits match NVIDIA's table for this layout",
            counts: "port",
        }),
    };
    ACS_REDIRECT = Rule {
        id: "acs.redirect",
        cause: "A port between a GPU and a NIC on the same PCIe switch has RR, CR or EC set.",
        consequence: "Their traffic detours through the CPU, so GPUDirect RDMA is slow, or \
            hangs.",
        fix: "On that node, clear the bits now and at each boot. The devices on this switch lose \
            their isolation from each other. The way back: setpci-acs --undo, write-grub-acs \
            --remove.",
        pass: Some(Pass {
            says: "No ACS redirect between a GPU and a NIC on its switch",
            counts: "port",
        }),
    };
    ACS_TRANSLATED = Rule {
        id: "acs.direct-translated",
        cause: "On a virtualised host, the port above a NIC redirects and lacks DT.",
        consequence: "Translated requests still detour through the CPU, so guests get about half \
            the bandwidth.",
        fix: "Set DT on the port. Untranslated requests stay isolated.",
        pass: Some(Pass {
            says: "Ports above the NICs let translated requests through",
            counts: "port",
        }),
    };
    ACS_PEER = Rule {
        id: "acs.peer-redirect",
        cause: "A port between a GPU and another GPU, or a drive on its switch, redirects.",
        consequence: "Peer copies over PCIe and GPUDirect Storage detour through the CPU. NVLink \
            traffic is not affected.",
        fix: "If jobs use that path, clear the redirect bits. The devices below the port lose \
            their isolation. The way back: setpci-acs --undo, write-grub-acs --remove.",
        pass: Some(Pass {
            says: "No ACS redirect between GPUs, or between a GPU and a drive on its switch",
            counts: "port",
        }),
    };
    ACS_UNREADABLE = Rule {
        id: "acs.unreadable",
        cause: "The ACS registers could not be read.",
        consequence: "A redirect would go unseen.",
        fix: "Run it as root.",
        pass: None,
    };
    ACS_GUEST = Rule {
        id: "acs.guest",
        cause: "This is a virtual machine with GPUs and NICs.",
        consequence: "The host's ACS and ATS decide the path, and a guest cannot see them.",
        fix: "Check the host itself, or its lspci output, with --virt.",
        pass: None,
    };
    ATS_STATE = Rule {
        id: "ats.state",
        cause: "A NIC lacks ATS on a virtualised host, or has it on one of NVIDIA's bare-metal \
            layouts, or the NICs differ.",
        consequence: "Peer traffic either detours through the IOMMU or is refused.",
        fix: "Set ATS_ENABLED alike on every NIC, to 1 for virtual machines and 0 for bare metal, \
            then power-cycle. If the host's role was guessed wrongly, give --virt or --no-virt.",
        pass: Some(Pass {
            says: "The NICs' ATS suits this host",
            counts: "NIC",
        }),
    };
    IOMMU_GROUP = Rule {
        id: "iommu.group",
        cause: "On one of NVIDIA's layouts, devices share an IOMMU group when they must not, or \
            the reverse.",
        consequence: "The GPU driver refuses peer mappings, or the devices cannot be passed \
            through apart.",
        fix: "Groups form at boot from the ACS bits. Set those at boot, with the IOMMU on, and \
            reboot.",
        pass: Some(Pass {
            says: "IOMMU groups suit this layout",
            counts: "GPU",
        }),
    };
    IOMMU_MODE = Rule {
        id: "iommu.mode",
        cause: "On bare metal, the IOMMU translates DMA for a GPU or its NIC.",
        consequence: "Peer traffic must pass the CPU, so collectives are slow, or hang.",
        fix: "Add iommu=pt to the kernel command line and reboot, then check ACS again.",
        pass: Some(Pass {
            says: "The IOMMU does not translate for GPUs or their NICs",
            counts: "device",
        }),
    };
    PCIE_MISSING = Rule {
        id: "pcie.missing",
        cause: "A port is empty where its twins hold a GPU, a NIC or a switch. That fails if the \
            slot senses a card, or a baseboard has fewer than its eight GPUs.",
        consequence: "Jobs do not see the device, and the others are numbered anew.",
        fix: "Read dmesg and the BMC's log, then power-cycle the node. If it stays away, reseat \
            the card, its riser and its power cable.",
        pass: Some(Pass {
            says: "No port lacks the GPU or NIC that its twins hold",
            counts: "port",
        }),
    };
    PCIE_UNRESPONSIVE = Rule {
        id: "pcie.unresponsive",
        cause: "A function's config space reads all ones.",
        consequence: "The device has fallen off the bus.",
        fix: "Read dmesg for the cause, and power-cycle the node.",
        pass: Some(Pass {
            says: "GPUs, NICs and their bridges answer",
            counts: "function",
        }),
    };
    PCIE_ERRORS = Rule {
        id: "pcie.errors",
        cause: "AER counts on a GPU's or NIC's path rose. If only corrected errors did, it is a \
            warning. Totals alone are a note.",
        consequence: "Retries cost bandwidth, and a fatal error takes the device away.",
        fix: "Read the AER lines in dmesg, then reseat or replace the part on that link.",
        pass: Some(Pass {
            says: "No PCIe error counts are rising",
            counts: "function",
        }),
    };
    PCIE_WIDTH = Rule {
        id: "pcie.width",
        cause: "A link on a GPU's or NIC's path has fewer lanes than both its ends can do.",
        consequence: "Bandwidth falls in step with the lanes.",
        fix: "Power off, then reseat the card, riser or cable. If the fault stays with the slot, \
            replace that part.",
        pass: Some(Pass {
            says: "PCIe links to GPUs and NICs have their full width",
            counts: "link",
        }),
    };
    PCIE_SPEED = Rule {
        id: "pcie.speed",
        cause: "A link is slower than both its ends can do. On a GPU's own link that is a note, \
            unless the speed is pinned, or a warning while its NIC is busy and its twins are faster.",
        consequence: "Each generation lost halves the bandwidth.",
        fix: "Look for a speed limit in the firmware setup. If there is none, power off and reseat \
            the card, riser or cable.",
        pass: Some(Pass {
            says: "PCIe links to GPUs and NICs are at full speed, or idle",
            counts: "link",
        }),
    };
    PCIE_SETTINGS = Rule {
        id: "pcie.settings",
        cause: "A NIC has a smaller payload or read request than its like, or alone lacks \
            relaxed ordering.",
        consequence: "It moves less over PCIe, and a collective runs at its pace.",
        fix: "Compare its firmware settings with another's, in mlxconfig, and look for a script \
            that runs setpci.",
        pass: Some(Pass {
            says: "Like NICs have the same PCIe settings",
            counts: "function",
        }),
    };
    PCIE_SLOT = Rule {
        id: "pcie.slot",
        cause: "A card sits in a slower slot, or a NIC's ports can carry more than its PCIe path. \
            Always a note.",
        consequence: "",
        fix: "",
        pass: None,
    };
    PCIE_UNREAD = Rule {
        id: "pcie.unread",
        cause: "The PCI tree, or part of it, could not be read.",
        consequence: "",
        fix: "",
        pass: None,
    };
}
