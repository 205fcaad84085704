//! Every finding's id and wording. Ids are stable. docs/findings.md is made from this table.

#[derive(Debug)]
pub struct Rule {
    pub id: &'static str,
    /// What raises it.
    pub cause: &'static str,
    pub consequence: &'static str,
    pub fix: &'static str,
    /// What its OK line says.
    pub passed: &'static str,
}

macro_rules! rules {
    ($($name:ident $id:literal $cause:literal $consequence:literal $fix:literal $passed:literal;)*) => {
        $(pub static $name: Rule = Rule { id: $id, cause: $cause, consequence: $consequence, fix: $fix, passed: $passed };)*
        pub static ALL: &[&Rule] = &[$(&$name),*];
    };
}

rules! {
    ACS_REDIRECT "acs.redirect"
        "A port between a GPU and a NIC on the same PCIe switch has RR, CR or EC set."
        "Their traffic detours through the CPU, so GPUDirect RDMA is slow, or hangs."
        "On that node, clear the bits now and at each boot. The devices on this switch lose their isolation from each other. The way back: setpci-acs --undo, write-grub-acs --remove."
        "No ACS redirect between a GPU and a NIC on its switch";
    ACS_PEER "acs.peer-redirect"
        "A port between a GPU and another GPU, or a drive on its switch, redirects."
        "Peer copies over PCIe and GPUDirect Storage detour through the CPU. NVLink traffic is not affected."
        "If jobs use that path, clear the redirect bits. The devices below the port lose their isolation. The way back: setpci-acs --undo, write-grub-acs --remove."
        "No ACS redirect between GPUs, or between a GPU and a drive on its switch";
    ACS_LAYOUT "acs.layout"
        "On one of NVIDIA's layouts, a port's ACS bits differ from rdma_topo's table."
        "GPUDirect is slow, or memory registration fails. Turning all ACS off is not the fix here."
        "Set the bits at boot, so that the IOMMU groups form to match. A port that stops redirecting no longer isolates the devices below it. The way back: setpci-acs --undo, write-grub-acs --remove."
        "ACS bits match NVIDIA's table for this layout";
    ACS_TRANSLATED "acs.direct-translated"
        "On a virtualised host, the port above a NIC redirects and lacks DT."
        "Translated requests still detour through the CPU, so guests get about half the bandwidth."
        "Set DT on the port. Untranslated requests stay isolated."
        "Ports above the NICs let translated requests through";
    ACS_UNREADABLE "acs.unreadable"
        "The ACS registers could not be read."
        "A redirect would go unseen."
        "Run it as root."
        "";
    ACS_GUEST "acs.guest"
        "This is a virtual machine with GPUs and NICs."
        "The host's ACS and ATS decide the path, and a guest cannot see them."
        "Run rdmascope check --virt on the host."
        "";
    ATS_STATE "ats.state"
        "A NIC lacks ATS on a virtualised host, or has it on one of NVIDIA's bare-metal layouts, or the NICs differ."
        "Peer traffic either detours through the IOMMU or is refused."
        "Set ATS_ENABLED alike on every NIC, to 1 for virtual machines and 0 for bare metal, then power-cycle. If the host's role was guessed wrongly, give --virt or --no-virt."
        "The NICs' ATS suits this host";
    IOMMU_GROUP "iommu.group"
        "On one of NVIDIA's layouts, devices share an IOMMU group when they must not, or the reverse."
        "The GPU driver refuses peer mappings, or the devices cannot be passed through apart."
        "Groups form at boot from the ACS bits. Set those at boot, with the IOMMU on, and reboot."
        "IOMMU groups suit this layout";
    IOMMU_MODE "iommu.mode"
        "On bare metal, the IOMMU translates DMA for a GPU or its NIC."
        "Peer traffic must pass the CPU, so collectives are slow, or hang."
        "Add iommu=pt to the kernel command line and reboot, then check ACS again."
        "The IOMMU does not translate for GPUs or their NICs";
    PCIE_WIDTH "pcie.width"
        "A link on a GPU's or NIC's path has fewer lanes than both its ends can do."
        "Bandwidth falls in step with the lanes."
        "Power off, then reseat the card, riser or cable. If the fault stays with the slot, replace that part."
        "PCIe links to GPUs and NICs have their full width";
    PCIE_SPEED "pcie.speed"
        "A link is slower than both its ends can do. On a GPU's own link that is a note, unless the speed is pinned."
        "Each generation lost halves the bandwidth."
        "Look for a speed limit in the firmware setup. If there is none, power off and reseat the card, riser or cable."
        "PCIe links to GPUs and NICs are at full speed, or idle";
    PCIE_SLOT "pcie.slot"
        "A card sits in a slower slot, or a NIC's ports can carry more than its PCIe path. Always a note."
        "" "" "";
    PCIE_ERRORS "pcie.errors"
        "AER counts on a GPU's or NIC's path rose. If only corrected errors did, it is a warning. Totals alone are a note."
        "Retries cost bandwidth, and a fatal error takes the device away."
        "Read the AER lines in dmesg, then reseat or replace the part on that link."
        "No PCIe error counts are rising";
    PCIE_UNRESPONSIVE "pcie.unresponsive"
        "A function's config space reads all ones."
        "The device has fallen off the bus."
        "Read dmesg for the cause, and power-cycle the node."
        "GPUs, NICs and their bridges answer";
    PCIE_UNREAD "pcie.unread"
        "The PCI tree, or part of it, could not be read."
        "" "" "";
    LAYOUT "gpudirect.layout"
        "The tree is nearly one of NVIDIA's layouts."
        "A device is missing or misplaced, so a GPU has no direct path."
        "Compare the tree with a healthy node's: rdmascope diff GOOD.json.gz"
        "The PCI tree has the shape that its layout requires";
    DISTANCE "gpudirect.distance"
        "A GPU's nearest NIC is across a host bridge."
        "NCCL gives up GPUDirect beyond PXB, and copies through host memory."
        "Move a NIC to the GPU's switch. NCCL_NET_GDR_LEVEL forces GPUDirect, which is often slower still."
        "Each GPU has a NIC near it";
    SHARED_NIC "gpudirect.shared-nic"
        "Some GPUs share a NIC while others have their own. If all share alike, it is a note."
        "The ranks that share finish last, and the others wait for them."
        "Look for a missing NIC, or one in the wrong slot."
        "";
    FLAT_TREE "gpudirect.flat-tree"
        "A virtual machine shows no switches above its GPUs and NICs."
        "NCCL cannot see which NIC is near which GPU, and may turn GPUDirect off."
        "Set NCCL_TOPO_FILE to the provider's topology file for this machine type."
        "";
    PEER_MEMORY "gpudirect.peer-memory"
        "Neither a peer-memory module nor the prerequisites of dma-buf are present."
        "The NIC cannot register GPU memory, so traffic goes through host memory."
        "Load the module, or use the open GPU kernel driver on Linux 5.12 or later."
        "";
    BAR "gpudirect.bar"
        "A GPU's BAR1 is 256 MiB or less."
        "Registering more GPU memory than that fails."
        "Turn on Resizable BAR and decoding above 4 GiB in the firmware setup."
        "The GPUs have large BARs";
    LOST_NIC "gpudirect.lost-nic"
        "A function is bound to mlx5_core, and has neither an RDMA device nor a netdev. A GPU's NIC that lacks only the RDMA device is a warning."
        "Jobs do not see the adapter."
        "Its firmware has probably crashed. Read the cause in dmesg, then reset the adapter or reboot."
        "No NIC has lost its RDMA device";
    NO_DRIVER "gpudirect.no-driver"
        "A GPU, or a GPU's NIC, has no driver, while others of its model have one."
        "Jobs do not see the device."
        "Its driver failed to start it. Read the cause in dmesg, then reset the device or reboot."
        "";
    FIRMWARE "gpudirect.firmware"
        "NICs of one model run different firmware."
        "They may differ in speed and in their defaults."
        "Bring them to one version, with mlxfwmanager or mstflint."
        "NICs of one model run the same firmware";
    HOST_UNREAD "gpudirect.unread"
        "The host's details or its RDMA devices could not be read."
        "" "" "";
    LOCAL_DOWN "fabric.local-down"
        "A local port is down. That fails if a GPU's own NIC has no port up, warns if it is one plane of a NIC, and is otherwise a note."
        "Its GPU falls back on a distant NIC, or on none."
        "Check the cable, and the switch port at its far end."
        "No GPU's NIC is down";
    LOCAL_SLOW "fabric.local-slow"
        "A local port is slower than most on the same model of NIC, or an InfiniBand port runs on one lane."
        "A collective runs at the pace of its slowest port."
        "Check the cable's rating and the switch port's settings."
        "Local ports of one model run at one rate";
    DEGRADED "fabric.degraded"
        "A link runs below the width or speed that both its ends have enabled."
        "Every route over it is slower."
        "Reseat the cable, and check that it is rated for that speed. If the link trains low again, replace the cable."
        "Links run at the best rate that both ends have enabled";
    STUCK "fabric.init"
        "A link is up, but has not been made Active."
        "It carries no data."
        "Check that the subnet manager runs, and look for this port in its log. If the link only just came up, check again."
        "Links that are up are Active";
    NO_SM "fabric.no-sm"
        "The subnet has no master subnet manager, or the one that its ports name has stopped or hung."
        "Links that come up stay in Init, and routes are not repaired."
        "Start a subnet manager: OpenSM on a host, or the one in a managed switch."
        "A master subnet manager is running";
    SEVERAL_SMS "fabric.several-sms"
        "More than one subnet manager is master."
        "They overwrite each other's LIDs and routes."
        "Stop all but one, and give them the same SM key, so that they can elect a master."
        "";
    DUPLICATE_GUID "fabric.duplicate-guid"
        "Two nodes or ports have the same GUID."
        "The subnet manager takes them for one, and routes to either are unreliable."
        "Give one of them a new GUID with mstflint, or replace it."
        "No GUID is used twice";
    DUPLICATE_LID "fabric.duplicate-lid"
        "Two ports of one subnet have the same LID."
        "Packets for one arrive at the other."
        "Restart the subnet manager with opensm --reassign_lids."
        "No LID is used twice";
    UNREACHED "fabric.unreached"
        "A port is up, but its neighbour does not answer, or a node stopped answering."
        "What is there, and behind it, was not checked."
        "The neighbour is usually rebooting or hung. Check its power and console."
        "Every neighbour answered";
    KEY_PROTECTED "fabric.key-protected"
        "Neighbours with Active links ignore our requests."
        "The sweep stopped early, since each refused request raises a trap."
        "Give the subnet's M_Key with -y, or as m_key in /etc/infiniband-diags/ibdiag.conf. If each port has its own, leave out -y and run on the subnet manager's host, or copy its guid2mkey and neighbors to /var/cache/opensm."
        "";
    BELOW_PEERS "fabric.below-peers"
        "A link is slower than most links between the same kinds of device. This is inferred; a large group is a note."
        "Every route over it is slower."
        "If that is not by design, check the cable and both ports' settings."
        "No link stands out as slower than its like";
    UPLINKS "fabric.uplinks"
        "A leaf has fewer uplinks than most leaves. This is inferred."
        "Its hosts share less bandwidth to the rest of the subnet."
        "If that is not by design, look for a dead or missing cable on the leaf."
        "No leaf has fewer uplinks than its peers";
    RAIL "fabric.rail"
        "An adapter is on a leaf whose other adapters have another name. This is inferred."
        "Its rail's traffic must cross a spine."
        "If the cabling plan agrees, move the cable. Otherwise the host numbers its adapters differently."
        "Adapters on each rail's leaf have the same name";
    NAMES "fabric.names"
        "Adapters still have their factory description. Always a note."
        "" "" "";
    ERRORS "fabric.errors"
        "A port's error counters rose. Totals alone are a note."
        "Packets are being lost or sent again."
        "For symbol, receive and link errors, clean, reseat or replace the cable. For discards, look for congestion or a stalled host downstream."
        "No port's error counters are rising";
    SATURATED "fabric.saturated"
        "An error counter is stuck at its maximum."
        "New errors on that port cannot be seen."
        "Clear the port's counters with perfquery -R, which affects every reader, and measure again."
        "";
    NOT_SWEPT "fabric.not-swept"
        "The hop limit left most of the subnet unvisited. Always a note."
        "" "" "";
    FABRIC_UNREAD "fabric.unread"
        "The subnet or its counters could not be read, in whole or in part."
        "" "" "";
    CC_DIFFERS "cc.differs"
        "NICs of one kind have different congestion parameters."
        "They back off differently, so some flows get less than their share."
        "If that is not on purpose, give them the same values."
        "NICs of one kind have the same congestion parameters";
    CC_IGNORED "cc.cnp-ignored"
        "A port is ignoring CNPs. A total alone is a note."
        "Its senders do not slow down, so queues grow until switches pause or drop."
        "Turn congestion control on for the traffic's priority: rp_enable_N with OFED, or ROCE_CC_PRIO_MASK in mlxconfig."
        "No CNPs are being ignored";
    CC_LOSS "cc.loss-without-ecn"
        "A RoCE port loses packets, and sees no ECN marks or CNPs. Totals alone are a note."
        "DCQCN never acts, so tuning it will not help."
        "Check that the switches mark ECN on this traffic class, and that PFC and the trust mode agree at both ends."
        "No RoCE port loses packets without ECN marks";
    CC_UNREAD "cc.unread"
        "The congestion parameters could not be read."
        "" "" "";
    CHANGE_INTERRUPTED "change.interrupted"
        "rdmascope was killed in the middle of a change or an undo, since the last boot. If every value is old, or every value new, it is a note."
        "Some devices have the new values, and some the old."
        "Undo the change, or make it again."
        "";
}
