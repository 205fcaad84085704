//! The output of `lspci`, at any verbosity and with or without hex. The tree is rebuilt from bus
//! numbers.

mod drawing;
mod ending;
mod heading;
mod ids;
mod omissions;
mod record;
mod scan;

use super::ReadError;
use super::virtual_functions::link_virtual_functions;
use crate::data::advice::ASK_FOR_PCI;
use crate::data::pci::{Function, Pci, Recorded};
use crate::data::{Coverage, PciAddress, Section};
use crate::snapshot::Snapshot;
use omissions::Omissions;
use record::Record;
use std::collections::BTreeMap;

pub(super) fn read(text: &str) -> Result<Option<Snapshot>, ReadError> {
    let scan = scan::scan(text)?;
    let Some(last) = scan.blocks.last() else {
        return Ok(None);
    };
    let last_address = last.record.function.address;
    let mut records = Records::default();
    for block in scan.blocks {
        records.add(block.record);
    }
    if records.iter().any(Record::is_bridge_without_buses) {
        records.add_drawn_buses(text);
    }
    let mut omissions = Omissions::in_records(&records, scan.ending, last_address);
    let functions = records.into_functions();
    omissions.find_orphan(&functions);

    let mut warnings = scan.warnings;
    omissions.report(&mut warnings);
    let recorded = Recorded {
        every_function: !omissions.may_lack_functions() && !warnings.has_skipped_lines(),
        parents: !omissions.lacks_parents(),
        iommu_groups: functions.iter().any(|each| each.iommu_group.is_some()),
        drivers: functions.iter().any(|each| each.driver.is_some()),
        device_names: false,
        every_class: true,
    };
    let coverage = Coverage::partial_if(warnings.into_gap(ASK_FOR_PCI));
    let pci = Pci {
        functions,
        recorded,
    };
    Ok(Some(Snapshot {
        imported: vec!["lspci".into()],
        pci: Section::undated(coverage, pci),
        ..Snapshot::default()
    }))
}

/// A bus, in the order in which lspci lists them.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Bus {
    domain: u32,
    number: u8,
}

impl Bus {
    fn of(address: PciAddress) -> Self {
        Self {
            domain: address.domain,
            number: address.bus,
        }
    }
}

/// One record for each address.
#[derive(Default)]
struct Records {
    by_address: BTreeMap<PciAddress, Record>,
    /// The first address whose records contradict each other.
    disputed: Option<PciAddress>,
}

impl Records {
    /// By address.
    fn iter(&self) -> impl DoubleEndedIterator<Item = &Record> {
        self.by_address.values()
    }

    /// A bug report lists the devices several times, at different depths. The fullest is kept.
    fn add(&mut self, record: Record) {
        let address = record.function.address;
        if let Some(known) = self.by_address.get(&address) {
            if !record.is_cut && known.contradicts(&record) {
                self.disputed.get_or_insert(address);
            }
            if known.detail_lines > record.detail_lines {
                return;
            }
        }
        self.by_address.insert(address, record);
    }

    fn add_drawn_buses(&mut self, text: &str) {
        for (address, buses) in drawing::read(text) {
            if let Some(record) = self.by_address.get_mut(&address) {
                record.buses.get_or_insert(buses);
            }
        }
    }

    /// Bridges come before what is behind them, so the innermost has the last word.
    fn bridge_above_each_bus(&self) -> BTreeMap<Bus, PciAddress> {
        let mut bridges = BTreeMap::new();
        for (&address, record) in &self.by_address {
            let Some(buses) = record.assigned_buses() else {
                continue;
            };
            let domain = address.domain;
            for number in buses {
                bridges.insert(Bus { domain, number }, address);
            }
        }
        bridges
    }

    fn into_functions(self) -> Vec<Function> {
        let bridges = self.bridge_above_each_bus();
        let highest_verbosity = self.iter().map(Record::verbosity).max();
        let mut functions = Vec::new();
        for (address, record) in self.by_address {
            functions.push(Function {
                parent: bridges.get(&Bus::of(address)).copied(),
                partial: record.is_cut || Some(record.verbosity()) < highest_verbosity,
                ..record.into_function()
            });
        }
        link_virtual_functions(&mut functions);
        functions
    }
}
