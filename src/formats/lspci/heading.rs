//! The line that starts a record:
//!
//! ```text
//! 03:00.0 3D controller [0302]: NVIDIA Corporation GH100 [10de:2330] (rev a1)
//! ```

use super::ids::{IdPair, split_bracketed_suffix};
use crate::data::pci::Function;
use crate::data::{PciAddress, parse_hex};
use crate::formats::cursor::Cursor;
use crate::formats::warnings::BadLine;
use itertools::Itertools;

/// The classes that matter here, by the names in `pci.ids`.
const CLASSES: [(&str, u32); 19] = [
    ("pci bridge", 0x0604),
    ("vga compatible controller", 0x0300),
    ("3d controller", 0x0302),
    ("display controller", 0x0380),
    ("processing accelerators", 0x1200),
    ("ethernet controller", 0x0200),
    ("infiniband controller", 0x0207),
    ("network controller", 0x0280),
    ("infiniband", 0x0c06),
    ("non-volatile memory controller", 0x0108),
    ("dma controller", 0x0801),
    ("host bridge", 0x0600),
    ("isa bridge", 0x0601),
    ("bridge", 0x0680),
    ("system peripheral", 0x0880),
    ("generic system peripheral", 0x0807),
    ("performance counters", 0x1101),
    ("non-essential instrumentation", 0x1300),
    ("serial attached scsi controller", 0x0107),
];

/// What may follow the name.
const SUFFIXES: [&str; 4] = ["(prog-if", "(rev ", "(PROG-IF", "(REV "];

/// None if the line is no heading, and an error if it only starts like one.
pub(super) fn read(line: &str) -> Result<Option<Function>, BadLine> {
    let mut cursor = Cursor::new(line);
    let Ok(address) = cursor.word().parse::<PciAddress>() else {
        return Ok(None);
    };
    if !link_fields(line).is_empty() {
        return Ok(Some(Function {
            address,
            ..Function::default()
        }));
    }
    let Some(class) = cursor.until(": ") else {
        let is_other_output = line.contains(['"', '=', '/']);
        return if is_other_output {
            Ok(None)
        } else {
            Err(BadLine::Heading)
        };
    };
    let description = cursor.rest();
    let interface = u32::from(programming_interface(description).unwrap_or(0));
    let class = class_code(&class.trim().to_lowercase());
    Ok(Some(Function {
        address,
        class: class.map(|code| code << 8 | interface),
        ..read_name_and_ids(without_suffixes(description))
    }))
}

/// The fields of a line such as `ca:00.0 LnkCap: ... LnkSta: ...`, which a loop over lspci prints.
pub(super) fn link_fields(line: &str) -> Vec<&str> {
    let lower_case = line.to_ascii_lowercase();
    let starts = ["lnkcap:", "lnksta:"].map(|label| lower_case.find(label));
    let bounds = starts.into_iter().flatten().sorted().chain([line.len()]);
    bounds
        .tuple_windows()
        .map(|(start, end)| &line[start..end])
        .collect()
}

/// Reads `3d controller [0302]`, `class 0302`, `0302` or `3d controller`.
fn class_code(class: &str) -> Option<u32> {
    let number = match split_bracketed_suffix(class) {
        Some(parts) => parts.inside,
        None => class.strip_prefix("class ").unwrap_or(class),
    };
    if number.len() == "0302".len()
        && let Some(code) = parse_hex(number)
    {
        return Some(code);
    }
    let (_, code) = CLASSES.iter().find(|(name, _)| *name == class)?;
    Some(*code)
}

fn programming_interface(description: &str) -> Option<u8> {
    Cursor::after(description, "(prog-if")?.hex()
}

fn without_suffixes(mut description: &str) -> &str {
    for suffix in SUFFIXES {
        if let Some(start) = description.find(suffix) {
            description = description[..start].trim_end();
        }
    }
    description
}

/// Reads `NVIDIA GH100 [10de:2330]`, `10de:2330`, `NVIDIA Device 2330` or `NVIDIA GH100`.
fn read_name_and_ids(text: &str) -> Function {
    let last_word = text.rsplit(' ').next().unwrap_or_default();
    let mut name = text;
    let mut ids = IdPair::parse(last_word);
    if let Some(parts) = split_bracketed_suffix(text)
        && let Some(bracketed) = IdPair::parse(parts.inside)
    {
        name = parts.before;
        ids = Some(bracketed);
    }
    let has_name = IdPair::parse(name).is_none();
    Function {
        vendor_id: ids.map(|ids| ids.vendor),
        device_id: match ids {
            Some(ids) => Some(ids.device),
            None => unlisted_device_id(text, last_word),
        },
        name: has_name.then(|| name.into()),
        ..Function::default()
    }
}

/// lspci prints `Device 2330` for one that `pci.ids` does not list.
fn unlisted_device_id(text: &str, last_word: &str) -> Option<u16> {
    let id = parse_hex(last_word)?;
    let ending = format!("device {}", last_word.to_lowercase());
    text.to_lowercase().ends_with(&ending).then_some(id)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_way_to_print_a_heading_gives_the_class_and_the_device() {
        for (line, name) in [
            (
                "03:00.0 3D controller [0302]: GH100 [10de:2330] (rev a1)",
                Some("GH100"),
            ),
            ("03:00.0 3D controller: Device 2330", Some("Device 2330")),
            ("03:00.0 Class 0302: 10de:2330", None),
            ("0000:03:00.0 0302: 10de:2330 (rev a1)", None),
        ] {
            let function = read(line).unwrap().unwrap();
            assert_eq!(function.class, Some(0x03_02_00), "{line}");
            assert_eq!(function.device_id, Some(0x2330), "{line}");
            assert_eq!(function.name.as_deref(), name, "{line}");
        }
    }

    #[test]
    fn a_cut_heading_is_told_from_other_output() {
        assert_eq!(read("03:00.0 3D contr"), Err(BadLine::Heading));
        assert_eq!(read("03:00.0 \"3D controller\" \"NVIDIA\""), Ok(None));
        assert_eq!(read("Status: Cap+"), Ok(None));
    }
}
