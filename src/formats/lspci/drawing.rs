//! The tree that `lspci -t` draws. In an older bug report, nothing else shows the bridges' bus
//! numbers.
//!
//! ```text
//! -[0000:00]-+-00.0
//!            \-03.0-[02-06]----00.0
//! ```

use super::Bus;
use crate::data::{PciAddress, parse_hex};
use crate::formats::text::lines;
use std::collections::BTreeMap;
use std::ops::RangeInclusive;

const BRACKET: &str = "-[";

/// The buses behind each bridge. The drawing's order and numbers are enough, so lost indentation
/// does no harm.
pub(super) fn read(text: &str) -> BTreeMap<PciAddress, RangeInclusive<u8>> {
    let mut walk = Walk::default();
    for line in lines(text) {
        if line.text.starts_with(['-', '+', '|', '\\']) {
            walk.read_line(line.text);
        }
    }
    walk.bridges
}

struct Slot {
    device: u8,
    function: u8,
}

#[derive(Default)]
struct Walk {
    root: Bus,
    /// The buses behind each bridge above the current place, outermost first.
    above: Vec<RangeInclusive<u8>>,
    bridges: BTreeMap<PciAddress, RangeInclusive<u8>>,
}

impl Walk {
    /// Brackets after a slot hold the buses behind that bridge. Others name one bus.
    fn read_line(&mut self, line: &str) {
        for (at, _) in line.match_indices(BRACKET) {
            let after = &line[at + BRACKET.len()..];
            let inside = after.split([']', '[']).next().unwrap_or_default();
            if let Some(slot) = slot_at_end(&line[..at]) {
                if let Some(buses) = read_bus_range(inside) {
                    self.add_bridge(slot, buses);
                }
            } else if let Some(bus) = read_bus(inside) {
                self.enter_bus(bus);
            }
        }
    }

    /// The bus is a new root, unless it lies behind the current bridge.
    fn enter_bus(&mut self, bus: Bus) {
        let is_behind_bridge = bus.domain == self.root.domain
            && self.above.iter().any(|buses| buses.contains(&bus.number));
        if !is_behind_bridge {
            self.root = bus;
            self.above.clear();
        }
    }

    fn add_bridge(&mut self, slot: Slot, buses: RangeInclusive<u8>) {
        self.above
            .retain(|outer| outer.start() < buses.start() && buses.start() <= outer.end());
        let innermost = self.above.last();
        let address = PciAddress {
            domain: self.root.domain,
            bus: innermost.map_or(self.root.number, |outer| *outer.start()),
            device: slot.device,
            function: slot.function,
        };
        self.bridges.insert(address, buses.clone());
        self.above.push(buses);
    }
}

/// Reads the `03.0` with which the text ends.
fn slot_at_end(text: &str) -> Option<Slot> {
    let start = text.len().checked_sub("03.0".len())?;
    let (device, function) = text.get(start..)?.split_once('.')?;
    Some(Slot {
        device: parse_hex(device)?,
        function: parse_hex(function)?,
    })
}

/// Reads `0000:80`.
fn read_bus(text: &str) -> Option<Bus> {
    let (domain, number) = text.split_once(':')?;
    Some(Bus {
        domain: parse_hex(domain)?,
        number: parse_hex(number)?,
    })
}

/// Reads `02-05` or `02`. Old releases put the domain first.
fn read_bus_range(text: &str) -> Option<RangeInclusive<u8>> {
    let range = text.rsplit(':').next()?;
    let (first, last) = range.split_once('-').unwrap_or((range, range));
    Some(parse_hex(first)?..=parse_hex(last)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_bridge_gets_its_address_and_buses() {
        let drawing = "-+-[0001:80]-+-00.0-[81]----00.0  NVIDIA GV100 [Tesla V100]\n\
            \\-[0000:00]-+-00.0\n\
            +-03.0-[02-06]----00.0-[03-06]--+-08.0-[04-05]--+-[0000:05]---00.0\n\
            |                               |               \\-[0000:04]---00.0\n\
            |                               \\-10.0-[06]--\n\
            \\-1c.4-[0000:07]--\n";
        let found: Vec<_> = read(drawing)
            .into_iter()
            .map(|(bridge, buses)| format!("{bridge} {buses:?}"))
            .collect();
        let expected = [
            "0000:00:03.0 2..=6",
            "0000:00:1c.4 7..=7",
            "0000:02:00.0 3..=6",
            "0000:03:08.0 4..=5",
            "0000:03:10.0 6..=6",
            "0001:80:00.0 129..=129",
        ];
        assert_eq!(found, expected);
    }
}
