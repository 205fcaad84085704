//! The tree that `lspci -t` draws. In an older bug report, nothing else shows the bridges' bus numbers.

use crate::data::{PciAddress, parse_hex};
use std::collections::BTreeMap;
use std::ops::RangeInclusive;

/// The buses behind each bridge. The drawing's order and numbers are enough, so lost indentation does no harm.
pub fn read(text: &str) -> BTreeMap<PciAddress, RangeInclusive<u8>> {
    let mut walk = Walk::default();
    let drawn =
        crate::formats::lines(text).filter(|(_, line)| line.starts_with(['-', '+', '|', '\\']));
    for (_, line) in drawn {
        for (at, _) in line.match_indices("-[") {
            let inside = line[at + "-[".len()..]
                .split([']', '['])
                .next()
                .unwrap_or_default();
            let slot = at
                .checked_sub("00.0".len())
                .and_then(|start| line.get(start..at))
                .and_then(read_slot);
            match slot {
                Some(slot) => walk.add_bridge(slot, inside),
                None => walk.enter_bus(inside),
            };
        }
    }
    walk.bridges
}

struct Slot {
    device: u8,
    function: u8,
}

fn read_slot(text: &str) -> Option<Slot> {
    let (device, function) = text.split_once('.')?;
    Some(Slot {
        device: parse_hex(device)?,
        function: parse_hex(function)?,
    })
}

#[derive(Default)]
struct Walk {
    domain: u32,
    root_bus: u8,
    /// The buses behind each bridge above the current place, outermost first.
    above: Vec<RangeInclusive<u8>>,
    bridges: BTreeMap<PciAddress, RangeInclusive<u8>>,
}

impl Walk {
    /// Reads `0000:80`, which starts a root bus unless it lies behind the current bridge.
    fn enter_bus(&mut self, text: &str) -> Option<()> {
        let (domain, bus) = text.split_once(':')?;
        let (domain, bus) = (parse_hex(domain)?, parse_hex(bus)?);
        if domain != self.domain || !self.above.iter().any(|buses| buses.contains(&bus)) {
            self.domain = domain;
            self.root_bus = bus;
            self.above.clear();
        }
        Some(())
    }

    /// Reads `02-05` or `02`. Old releases put the domain first.
    fn add_bridge(&mut self, slot: Slot, text: &str) -> Option<()> {
        let range = text.rsplit(':').next()?;
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        let buses = parse_hex(first)?..=parse_hex(last)?;
        self.above
            .retain(|outer| outer.start() < buses.start() && buses.start() <= outer.end());
        let bus = self
            .above
            .last()
            .map_or(self.root_bus, |outer| *outer.start());
        let address = PciAddress {
            domain: self.domain,
            bus,
            device: slot.device,
            function: slot.function,
        };
        self.bridges.insert(address, buses.clone());
        self.above.push(buses);
        Some(())
    }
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
