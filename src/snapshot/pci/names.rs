//! Device names from the host's `pci.ids`.

use crate::data::Text;
use crate::data::pci::Function;
use crate::files::Files;
use memchr::memmem;
use std::collections::BTreeMap;

pub(super) const DEBIAN_DATABASE: &str = "/usr/share/misc/pci.ids";
pub(super) const RED_HAT_DATABASE: &str = "/usr/share/hwdata/pci.ids";
const SIZE_LIMIT: usize = 16 << 20;

pub(super) fn add_names(files: &dyn Files, functions: &mut [Function]) {
    let read = |path| files.read(path, SIZE_LIMIT);
    let Ok(database) = read(DEBIAN_DATABASE).or_else(|_| read(RED_HAT_DATABASE)) else {
        return;
    };
    let mut names = BTreeMap::new();
    for function in functions {
        if let (Some(vendor), Some(device)) = (function.vendor_id, function.device_id) {
            let name = names.entry((vendor, device));
            function.name = name
                .or_insert_with(|| look_up(&database, vendor, device))
                .clone();
        }
    }
}

/// A vendor's line is followed by its devices', which start with a tab.
fn look_up(database: &[u8], vendor: u16, device: u16) -> Option<Text> {
    let heading = format!("\n{vendor:04x}  ");
    let start = memmem::find(database, heading.as_bytes())? + heading.len();
    let mut lines = database[start..].split(|byte| *byte == b'\n');
    let vendor_name = String::from_utf8_lossy(lines.next()?);
    let prefix = format!("\t{device:04x}  ");
    let mut devices = lines.take_while(|line| matches!(line.first(), None | Some(b'\t' | b'#')));
    let name = match devices.find_map(|line| line.strip_prefix(prefix.as_bytes())) {
        Some(name) => format!("{vendor_name} {}", String::from_utf8_lossy(name)),
        None => format!("{vendor_name} Device {device:04x}"),
    };
    Some(name.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_device_is_looked_for_under_its_own_vendor() {
        let database = b"\n10de  NVIDIA\n\t2330  GH100\n15b3  Mellanox\n\t1021  MT2910\n";
        let name = |vendor, device| look_up(database, vendor, device).unwrap();
        assert_eq!(name(0x10de, 0x2330).as_str(), "NVIDIA GH100");
        assert_eq!(name(0x10de, 0x1021).as_str(), "NVIDIA Device 1021");
    }
}
