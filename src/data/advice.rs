//! Advice that many parts give, in the same words.

/// What to ask a sender for, when their file lacks the PCI tree.
pub(crate) const ASK_FOR_PCI: &str = "sudo lspci -nnDvvvxxxx";
/// Likewise, for the subnet.
pub(crate) const ASK_FOR_FABRIC: &str = "sudo ibnetdiscover";
/// Likewise, for what only a dump holds.
pub(crate) const ASK_FOR_ALL: &str = "sudo rdmascope dump -o node.json.gz";
/// For a read that was denied.
pub(crate) const RUN_AS_ROOT: &str = "Run it as root, with sudo";
