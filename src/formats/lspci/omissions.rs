//! Finds what the output lacks: records past a cut, filtered bridges and hidden registers.

use super::ending::Ending;
use super::record::Record;
use super::{Bus, Records};
use crate::data::PciAddress;
use crate::data::pci::Function;
use crate::formats::warnings::ParseWarnings;

const HOST_BRIDGE_CLASS: u32 = 0x0600;
// Base classes.
const NETWORK: u8 = 0x02;
const DISPLAY: u8 = 0x03;
const ACCELERATOR: u8 = 0x12;

pub(super) struct Omissions {
    ending: Ending,
    /// The record that comes last in the text.
    last_address: PciAddress,
    disputed: Option<PciAddress>,
    lacks_bus_numbers: bool,
    /// The output was cut down to its link lines.
    has_anonymous: bool,
    hidden_registers: Option<HiddenRegisters>,
    /// The first device whose bridges are missing.
    orphan: Option<PciAddress>,
}

impl Omissions {
    pub fn in_records(records: &Records, text_ending: Ending, last_address: PciAddress) -> Self {
        let ending = if leads_past_the_end(records) {
            Ending::Cut
        } else {
            text_ending
        };
        let lacks_bus_numbers = records.iter().any(|record| {
            (record.is_bridge_without_buses() && !record.is_cut) || record.function.is_anonymous()
        });
        Self {
            ending,
            last_address,
            disputed: records.disputed,
            lacks_bus_numbers,
            has_anonymous: records.iter().any(|record| record.function.is_anonymous()),
            hidden_registers: HiddenRegisters::find(records, lacks_bus_numbers),
            orphan: None,
        }
    }

    /// Without bus numbers every device lacks its bridge, and that is already reported.
    pub fn find_orphan(&mut self, functions: &[Function]) {
        if !self.lacks_bus_numbers {
            self.orphan = first_orphan(functions);
        }
    }

    pub fn may_lack_functions(&self) -> bool {
        self.ending != Ending::Whole
            || self.orphan.is_some()
            || self.disputed.is_some()
            || self.has_anonymous
    }

    pub fn lacks_parents(&self) -> bool {
        self.lacks_bus_numbers || self.orphan.is_some()
    }

    pub fn report(&self, warnings: &mut ParseWarnings) {
        let last = self.last_address;
        match self.ending {
            Ending::Whole => {}
            Ending::Cut => warnings.add_incomplete(format!("it is cut off at {last}")),
            Ending::Unclosed => warnings.add(format!(
                "the file may be incomplete: lspci ends with a blank line, and none follows \
                 {last}. If that is the last device, add one"
            )),
        }
        if let Some(address) = self.disputed {
            warnings.add(format!(
                "the file lists {address} twice, differently, as if from two nodes or two times. \
                 Split it, since only one of them is read"
            ));
        }
        if let Some(hidden) = self.hidden_registers {
            warnings.add(hidden.explain());
        }
        if let Some(address) = self.orphan {
            warnings.add(format!(
                "the bridges above {address} are missing, as after lspci -d or -s"
            ));
        }
    }
}

/// Whether a bridge that must have something behind it leads past the last record.
fn leads_past_the_end(records: &Records) -> bool {
    let Some(last) = records.iter().next_back() else {
        return false;
    };
    let last_bus = Bus::of(last.function.address);
    records.iter().any(|record| {
        secondary_bus(record).is_some_and(|bus| bus > last_bus) && record.must_have_children()
    })
}

fn secondary_bus(bridge: &Record) -> Option<Bus> {
    Some(Bus {
        domain: bridge.function.address.domain,
        number: *bridge.assigned_buses()?.start(),
    })
}

/// Only a guest's devices sit on a later bus with no bridge above, and a guest shows its host
/// bridge.
fn first_orphan(functions: &[Function]) -> Option<PciAddress> {
    if functions.iter().any(is_host_bridge) {
        return None;
    }
    let orphan = functions.iter().find(|function| {
        function.parent.is_none() && function.address.bus > 0 && is_gpu_or_nic(function)
    })?;
    Some(orphan.address)
}

fn is_host_bridge(function: &Function) -> bool {
    function
        .class
        .is_some_and(|class| class >> 8 == HOST_BRIDGE_CLASS)
}

fn is_gpu_or_nic(function: &Function) -> bool {
    matches!(function.base_class(), Some(NETWORK | DISPLAY | ACCELERATOR))
}

/// Why registers are hidden.
#[derive(Clone, Copy)]
enum HiddenRegisters {
    AccessDenied,
    HeaderOnly,
    NotVerbose,
}

impl HiddenRegisters {
    fn find(records: &Records, lacks_bus_numbers: bool) -> Option<Self> {
        let hiding = || records.iter().filter(|record| record.hides_registers());
        if hiding().any(|record| record.is_denied) {
            return Some(Self::AccessDenied);
        }
        if hiding().any(Record::has_header_only) {
            return Some(Self::HeaderOnly);
        }
        let is_brief = lacks_bus_numbers
            || hiding().next().is_some()
            || records.iter().any(Record::is_bridge_without_details)
            || !records.iter().any(Record::has_details);
        is_brief.then_some(Self::NotVerbose)
    }

    fn explain(self) -> &'static str {
        match self {
            Self::AccessDenied => "lspci ran without root, so ACS, ATS and links are hidden",
            Self::HeaderOnly => {
                "lspci ran without root, or with one -x, so ACS, ATS and links are hidden"
            }
            Self::NotVerbose => {
                "lspci ran without -vv on some or all devices, or its lines were wrapped or \
                 filtered, so their ACS, ATS and links may be hidden"
            }
        }
    }
}

#[cfg(test)]
mod tests {
    fn reason(text: &str) -> Option<String> {
        let pci = super::super::read(text).unwrap().unwrap().pci;
        Some(pci.coverage.shortfall()?.reason.to_string())
    }

    #[test]
    fn a_live_link_must_lead_to_a_record() {
        let bridge = "00:01.0 PCI bridge: Intel\n\tBus: secondary=01, subordinate=01\n";
        assert_eq!(reason(&format!("{bridge}\n")), None);
        assert_eq!(
            reason(&format!("{bridge}\tLnkSta: Speed 8GT/s, Width x16\n\n")).unwrap(),
            "the file is incomplete: it is cut off at 0000:00:01.0"
        );
    }

    #[test]
    fn only_a_guests_gpu_may_lack_a_bridge() {
        let gpu = "03:00.0 3D controller: GH100\n\tStatus: Cap-\n\n";
        assert_eq!(
            reason(&format!("00:00.0 Host bridge: Intel\n\n{gpu}")),
            None
        );
        assert_eq!(
            reason(gpu).unwrap(),
            "the bridges above 0000:03:00.0 are missing, as after lspci -d or -s"
        );
    }
}
