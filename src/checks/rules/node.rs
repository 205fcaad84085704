//! The node's GPUs and NICs, their drivers and ports, and our own changes to it.

use super::{Pass, Rule, rules};

rules! {
    LAYOUT = Rule {
        id: "gpudirect.layout",
        cause: "The tree is nearly one of NVIDIA's layouts.",
        consequence: "A device is missing or misplaced, so a GPU has no direct path.",
        fix: "Compare the tree with a healthy node's.",
        pass: None,
    };
    LOST_NIC = Rule {
        id: "gpudirect.lost-nic",
        cause: "A function is bound to mlx5_core, and has neither an RDMA device nor a netdev. A \
            GPU's NIC that lacks only the RDMA device is a warning.",
        consequence: "Jobs do not see the adapter.",
        fix: "Its firmware has probably crashed. Read the cause in dmesg, then reset the adapter \
            or reboot.",
        pass: Some(Pass {
            says: "No NIC has lost its RDMA device",
            counts: "function",
        }),
    };
    NO_DRIVER = Rule {
        id: "gpudirect.no-driver",
        cause: "A GPU, or a GPU's NIC, has no driver, while others of its model have one. Or no GPU \
            has any.",
        consequence: "Jobs do not see the device.",
        fix: "Its driver failed to start it. Read the cause in dmesg, then reset the device or \
            reboot.",
        pass: None,
    };
    FIRMWARE = Rule {
        id: "gpudirect.firmware",
        cause: "NICs of one model run different firmware.",
        consequence: "They may differ in speed and in their defaults.",
        fix: "Bring them to one version, with mlxfwmanager or mstflint.",
        pass: Some(Pass {
            says: "NICs of one model run the same firmware",
            counts: "NIC",
        }),
    };
    DISTANCE = Rule {
        id: "gpudirect.distance",
        cause: "A GPU's nearest NIC is across a host bridge.",
        consequence: "NCCL gives up GPUDirect beyond PXB, and copies through host memory.",
        fix: "Move a NIC to the GPU's switch. NCCL_NET_GDR_LEVEL forces GPUDirect, which is often \
            slower still.",
        pass: Some(Pass {
            says: "Each GPU has a NIC near it",
            counts: "GPU",
        }),
    };
    SHARED_NIC = Rule {
        id: "gpudirect.shared-nic",
        cause: "Some GPUs share a NIC while others have their own. If all share alike, it is a \
            note.",
        consequence: "The ranks that share finish last, and the others wait for them.",
        fix: "Look for a missing NIC, or one in the wrong slot.",
        pass: None,
    };
    LINK_LAYER = Rule {
        id: "gpudirect.link-layer",
        cause: "A NIC that a GPU needs is RoCE where the others of its model are InfiniBand, or \
            the reverse.",
        consequence: "It cannot reach the others' network, so its GPU takes another's NIC.",
        fix: "If it is not meant for storage, set LINK_TYPE_P1 with mlxconfig, and reboot.",
        pass: None,
    };
    FLAT_TREE = Rule {
        id: "gpudirect.flat-tree",
        cause: "A virtual machine shows no switches above its GPUs and NICs.",
        consequence: "NCCL cannot see which NIC is near which GPU, and may turn GPUDirect off.",
        fix: "Set NCCL_TOPO_FILE to the provider's topology file for this machine type.",
        pass: None,
    };
    PEER_MEMORY = Rule {
        id: "gpudirect.peer-memory",
        cause: "Neither a peer-memory module nor the prerequisites of dma-buf are present.",
        consequence: "The NIC cannot register GPU memory, so traffic goes through host memory.",
        fix: "Load the module, or use the open GPU kernel driver on Linux 5.12 or later.",
        pass: None,
    };
    BAR = Rule {
        id: "gpudirect.bar",
        cause: "A GPU's BAR1 is 256 MiB or less.",
        consequence: "Registering more GPU memory than that fails.",
        fix: "Turn on Resizable BAR and decoding above 4 GiB in the firmware setup.",
        pass: Some(Pass {
            says: "The GPUs have large BARs",
            counts: "GPU",
        }),
    };
    HOST_UNREAD = Rule {
        id: "gpudirect.unread",
        cause: "The host's details or its RDMA devices could not be read.",
        consequence: "",
        fix: "",
        pass: None,
    };
    LOCAL_DOWN = Rule {
        id: "fabric.local-down",
        cause: "A local port is down. That fails if a GPU's own NIC has no port up, warns if it is \
            one plane of a NIC, has a link, or was up before, and is otherwise a note.",
        consequence: "Its GPU falls back on a distant NIC, or on none.",
        fix: "Check the cable, and the switch port at its far end.",
        pass: Some(Pass {
            says: "No GPU's NIC is down",
            counts: "GPU",
        }),
    };
    LOCAL_SLOW = Rule {
        id: "fabric.local-slow",
        cause: "A local port is slower than most on the same model of NIC, or an InfiniBand port \
            runs on one lane.",
        consequence: "A collective runs at the pace of its slowest port.",
        fix: "Check the cable's rating and the switch port's settings.",
        pass: Some(Pass {
            says: "Local ports of one model run at one rate",
            counts: "port",
        }),
    };
    CHANGE_INTERRUPTED = Rule {
        id: "change.interrupted",
        cause: "rdmascope was killed in the middle of a change or an undo, since the last boot. If \
            every value is old, or every value new, it is a note.",
        consequence: "Some devices have the new values, and some the old.",
        fix: "Undo the change, or make it again.",
        pass: None,
    };
}
