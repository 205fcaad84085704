//! Device names from the host's `pci.ids`.

use crate::data::pci::Function;
use crate::files::Files;
use memchr::memmem;
use std::collections::BTreeMap;

const PLACES: [&str; 2] = ["/usr/share/misc/pci.ids", "/usr/share/hwdata/pci.ids"];

pub fn name(files: &dyn Files, functions: &mut [Function]) {
    let Some(database) = PLACES
        .iter()
        .find_map(|path| files.read(path, 16 << 20).ok())
    else {
        return;
    };
    let mut names = BTreeMap::new();
    for function in functions {
        if let Some((vendor, device)) = function.vendor_id.zip(function.device_id) {
            let name = names
                .entry((vendor, device))
                .or_insert_with(|| look_up(&database, vendor, device));
            function.name = name.as_deref().map(Into::into);
        }
    }
}

fn look_up(database: &[u8], vendor: u16, device: u16) -> Option<String> {
    let heading = format!("\n{vendor:04x}  ");
    let mut lines = database[memmem::find(database, heading.as_bytes())? + heading.len()..]
        .split(|byte| *byte == b'\n');
    let vendor = String::from_utf8_lossy(lines.next()?);
    let prefix = format!("\t{device:04x}  ");
    let mut devices = lines.take_while(|line| matches!(line.first(), None | Some(b'\t' | b'#')));
    Some(
        match devices.find_map(|line| line.strip_prefix(prefix.as_bytes())) {
            Some(name) => format!("{vendor} {}", String::from_utf8_lossy(name)),
            None => format!("{vendor} Device {device:04x}"),
        },
    )
}
