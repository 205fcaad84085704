//! Writes the parameters that the NICs have now as a profile.

use crate::model::tunables::Tunables;
use itertools::Itertools;
use std::io::{self, Write};

const TITLE: &str = "# Congestion parameters. Apply them with: rdmascope cc apply FILE";

/// The values that all NICs share come first, and then a section for each NIC with the rest. A
/// section names its card by address and GUID, since `mlx5_N` can be another card after a reboot.
pub fn write(tunables: &Tunables, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "{TITLE}")?;
    let mut differing = Vec::new();
    for name in &tunables.names {
        let mut values = tunables.nics().map(|nic| nic.value(name));
        match values.all_equal_value() {
            Ok(Some(value)) => writeln!(out, "{name} = {value}")?,
            _ => differing.push(name),
        }
    }
    for nic in tunables.nics() {
        if differing.iter().all(|name| nic.value(name).is_none()) {
            continue;
        }
        write!(out, "\n[{}]", nic.place)?;
        if let Some(guid) = nic.guid {
            write!(out, " guid={guid}")?;
        }
        writeln!(out, "  # {}", nic.label)?;
        for name in &differing {
            if let Some(value) = nic.value(name) {
                writeln!(out, "{name} = {value}")?;
            }
        }
    }
    Ok(())
}
