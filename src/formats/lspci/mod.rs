//! The output of `lspci`, at any verbosity and with or without hex. The tree is rebuilt from bus numbers.

mod drawing;
mod record;
mod scan;

use super::{Flaws, ReadError};
use crate::data::advice::ASK_FOR_PCI;
use crate::data::pci::{Function, Pci, PortType, Recorded, has_vf_ids};
use crate::data::{Coverage, PciAddress, Section, config};
use crate::snapshot::Snapshot;
use record::Record;
use scan::Ending;
use std::collections::BTreeMap;

type Records = BTreeMap<PciAddress, Record>;

pub(super) fn read(text: &str) -> Result<Option<Snapshot>, ReadError> {
    let scan = scan::scan(text)?;
    let Some(last_read) = scan.records.last().map(|record| record.function.address) else {
        return Ok(None);
    };
    let (mut records, disputed) = richest_records(scan.records);
    if records.values().any(Record::is_bridge_without_buses) {
        add_drawn_buses(text, &mut records);
    }
    let is_cut = scan.ending != Ending::Whole;
    let lacks_children = lacks_children(&records);
    let lacks_buses = records
        .values()
        .any(|record| record.is_bridge_without_buses() && !record.is_cut);
    let shallowness = shallowness(&records, lacks_buses);
    let functions = into_functions(records);
    let orphan = first_orphan(&functions).filter(|_| !lacks_buses);

    let mut flaws = Flaws {
        unreadable: scan.unreadable,
        others: Vec::new(),
    };
    if scan.ending == Ending::Cut || lacks_children {
        flaws.others.push(format!(
            "the file is incomplete: it is cut off at {last_read}"
        ));
    } else if scan.ending == Ending::Unclosed {
        flaws.others.push(format!("the file may be incomplete: lspci ends with a blank line, and none follows {last_read}. If that is the last device, add one"));
    }
    flaws.others.extend(disputed.map(|address| {
        format!("the file lists {address} twice, differently, as if from two nodes or two times. Split it, since only one of them is read")
    }));
    flaws.others.extend(shallowness.map(String::from));
    flaws.others.extend(orphan.map(|address| {
        format!("the bridges above {address} are missing, as after lspci -d or -s")
    }));

    let recorded = Recorded {
        every_function: !is_cut
            && !lacks_children
            && orphan.is_none()
            && disputed.is_none()
            && flaws.unreadable.is_empty(),
        parents: !lacks_buses && orphan.is_none(),
        iommu_groups: functions
            .iter()
            .any(|function| function.iommu_group.is_some()),
        drivers: functions.iter().any(|function| function.driver.is_some()),
        device_names: false,
        every_class: true,
    };
    let pci = Section::undated(
        Coverage::partial_if(flaws.into_gap(ASK_FOR_PCI)),
        Pci {
            functions,
            recorded,
        },
    );
    Ok(Some(Snapshot {
        imported: vec!["lspci".into()],
        pci,
        ..Snapshot::default()
    }))
}

/// A bug report lists the devices several times, at different depths. Also gives the first address whose records
/// contradict each other.
fn richest_records(all: Vec<Record>) -> (Records, Option<PciAddress>) {
    let mut richest = Records::new();
    let mut disputed = None;
    for record in all {
        let address = record.function.address;
        let known = richest.get(&address);
        if !record.is_cut && known.is_some_and(|known| known.contradicts(&record)) {
            disputed.get_or_insert(address);
        }
        if known.is_none_or(|known| known.lines <= record.lines) {
            richest.insert(address, record);
        }
    }
    (richest, disputed)
}

fn add_drawn_buses(text: &str, records: &mut Records) {
    for (address, buses) in drawing::read(text) {
        if let Some(record) = records.get_mut(&address) {
            record.buses.get_or_insert(buses);
        }
    }
}

/// Whether a bridge that must have something behind it leads past the last record.
fn lacks_children(records: &Records) -> bool {
    let Some(last) = records.keys().next_back() else {
        return false;
    };
    records.iter().any(|(address, record)| {
        let is_past_end = record
            .buses()
            .is_some_and(|buses| (address.domain, *buses.start()) > (last.domain, last.bus));
        is_past_end
            && (record.has_live_link() || record.registers().port_type == Some(PortType::Upstream))
    })
}

/// Why registers are hidden, if some are.
fn shallowness(records: &Records, lacks_buses: bool) -> Option<&'static str> {
    let any = |test: fn(&Record) -> bool| records.values().any(test);
    if any(|record| record.is_shallow() && record.is_denied) {
        Some("lspci ran without root, so ACS, ATS and links are hidden")
    } else if any(|record| record.is_shallow() && record.has_header_only()) {
        Some("lspci ran without root, or with one -x, so ACS, ATS and links are hidden")
    } else if lacks_buses
        || any(Record::is_shallow)
        || any(Record::is_brief_bridge)
        || !any(|record| record.lines > 0)
    {
        Some(
            "lspci ran without -vv on some or all devices, or its lines were wrapped or filtered, so their ACS, ATS and links may be hidden",
        )
    } else {
        None
    }
}

fn into_functions(records: Records) -> Vec<Function> {
    // Bridges come before what is behind them, so the innermost has the last word.
    let mut bridge_of = BTreeMap::new();
    for (address, record) in &records {
        for bus in record.buses().into_iter().flatten() {
            bridge_of.insert((address.domain, bus), *address);
        }
    }
    let deepest = records.values().map(Record::depth).max();
    let mut functions = Vec::new();
    for (address, record) in records {
        let partial = record.is_cut || Some(record.depth()) < deepest;
        let parent = bridge_of.get(&(address.domain, address.bus)).copied();
        functions.push(Function {
            parent,
            partial,
            ..record.into_function()
        });
    }
    find_virtual_functions(&mut functions);
    functions
}

/// Only a guest's devices sit on a later bus with no bridge above, and a guest shows its host bridge.
fn first_orphan(functions: &[Function]) -> Option<PciAddress> {
    if functions
        .iter()
        .any(|function| function.class.is_some_and(|class| class >> 8 == 0x0600))
    {
        return None;
    }
    let is_gpu_or_nic =
        |function: &Function| matches!(function.base_class(), Some(0x02 | 0x03 | 0x12));
    let is_orphan = |function: &&Function| {
        function.parent.is_none() && function.address.bus > 0 && is_gpu_or_nic(function)
    };
    functions
        .iter()
        .find(is_orphan)
        .map(|function| function.address)
}

/// Without sysfs there is no `physfn`. A VF follows its PF under the same bridge, and shows by its ids or its name.
pub(super) fn find_virtual_functions(functions: &mut [Function]) {
    functions.sort_by_key(|function| function.address);
    let mut latest_physical = BTreeMap::new();
    for function in functions {
        let hides_ids = function.config.as_ref().is_some_and(|bytes| {
            config::dword(bytes, 0) == Some(u32::MAX) && !config::decode(bytes).unresponsive
        });
        let is_named = function
            .name
            .as_ref()
            .is_some_and(|name| name.to_lowercase().contains("virtual function"));
        if hides_ids || is_named || has_vf_ids(function.vendor_id, function.device_id) {
            function.physical_function = function
                .parent
                .and_then(|parent| latest_physical.get(&parent))
                .copied();
        } else if let Some(parent) = function.parent {
            latest_physical.insert(parent, function.address);
        }
    }
}
