//! Which of an archive's entries are wanted, and where each was on the node.

use crate::files::last_name;
use crate::snapshot::{declared_paths, is_declared, rdma};
use itertools::Itertools;

/// How many folders an archive may wrap a node's files in.
const MOST_WRAPPERS: usize = 4;
const COMMAND_OUTPUTS: &str = "sos_commands";
const COMMANDS: [&str; 4] = ["lspci", "iblinkinfo", "ibnetdiscover", "ibstat"];

/// Whether a sosreport keeps there the output of a command that can be read.
pub(super) fn is_command_output(path: &str) -> bool {
    let name = last_name(path);
    let is_drawn_tree = name.contains("-t");
    path.split('/').nth(1) == Some(COMMAND_OUTPUTS)
        && COMMANDS.iter().any(|command| name.starts_with(command))
        && !is_drawn_tree
}

/// Whether a folder of that name can stand at a node's root.
fn is_top_folder(name: &str) -> bool {
    name == COMMAND_OUTPUTS || declared_paths().any(|path| path.split('/').nth(1) == Some(name))
}

fn is_rdma_attribute(name: &str) -> bool {
    matches!(
        name,
        "ports" | "fw_ver" | "board_id" | "node_guid" | "sys_image_guid"
    )
}

/// The path on the node, whatever folder the archive wraps it in. None if it is not wanted.
pub(super) fn node_path(path: &str) -> Option<String> {
    let parts: Vec<&str> = path
        .split('/')
        .filter(|part| !matches!(*part, "" | "." | ".."))
        .collect();
    let first_parts = &parts[..parts.len().min(MOST_WRAPPERS + 1)];
    let mut is_under_top_folder = false;
    // A wrapper can have a top folder's name too, as `usr` in `usr/src/node/sys`.
    for start in first_parts.iter().positions(|part| is_top_folder(part)) {
        let path = format!("/{}", parts[start..].join("/"));
        if is_declared(&path) || is_command_output(&path) {
            return Some(path);
        }
        is_under_top_folder |= matches!(parts[start], "sys" | "proc");
    }
    if is_under_top_folder {
        return None;
    }
    // Some people pack only the contents of /sys/class/infiniband.
    let attribute = first_parts
        .iter()
        .position(|part| is_rdma_attribute(part))?;
    let device = attribute.checked_sub(1)?;
    Some(format!("{}/{}", rdma::CLASS, parts[device..].join("/"))).filter(|path| is_declared(path))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_declared_path_is_kept_under_any_wrapper() {
        let kept = |path| node_path(path).unwrap_or_default();
        assert_eq!(
            kept("./sys/class/dmi/id/sys_vendor"),
            "/sys/class/dmi/id/sys_vendor"
        );
        assert_eq!(kept("usr/src/node/proc/cmdline"), "/proc/cmdline");
        assert_eq!(
            kept("node/usr/share/misc/pci.ids"),
            "/usr/share/misc/pci.ids"
        );
        assert_eq!(
            kept("infiniband/mlx5_0/fw_ver"),
            "/sys/class/infiniband/mlx5_0/fw_ver"
        );
        assert_eq!(kept("node/proc/1/environ"), "");
    }
}
