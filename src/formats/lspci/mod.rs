//! The output of `lspci`, at any verbosity and with or without hex. The tree is rebuilt from bus numbers.

mod record;

use super::{ASK_FOR_PCI, Flaws, ReadError};
use crate::snapshot::pci::{Function, Holds, Pci, PortType, has_vf_ids};
use crate::snapshot::{Coverage, PciAddress, Section, Snapshot, config};
use record::Record;
use std::collections::BTreeMap;

pub(super) fn read(text: &str) -> Result<Option<Snapshot>, ReadError> {
    let mut flaws = Flaws::default();
    let mut records: Vec<Record> = Vec::new();
    let mut is_open = false;
    // The last line of each record.
    let mut endings: Vec<&str> = Vec::new();
    for (number, line) in super::lines(text) {
        super::check_record_count(records.len())?;
        let lower = line.to_ascii_lowercase();
        if let Some(heading) = Record::from_heading(line) {
            is_open = heading.is_some();
            flaws.unreadable.extend(heading.is_none().then_some(number));
            endings.extend(is_open.then_some(line));
            records.extend(heading);
        } else if line.starts_with("____") {
            // nvidia-bug-report.sh rules off each command's output.
            is_open = false;
        } else if let Some(record) = records.last_mut().filter(|_| is_open) {
            flaws.unreadable.extend(record.read_line(line, &lower).is_none().then_some(number));
            endings.last_mut().into_iter().filter(|_| !line.is_empty()).for_each(|ending| *ending = line);
        }
    }
    let is_cut = ends_early(&records, &endings);
    if let Some(last) = records.last_mut() {
        last.is_cut = is_cut;
    }
    // A bug report lists the devices several times, at different depths.
    let mut richest: BTreeMap<PciAddress, Record> = BTreeMap::new();
    let mut disputed = None;
    for record in records {
        if richest.get(&record.function.address).is_some_and(|known| known.contradicts(&record)) {
            disputed.get_or_insert(record.function.address);
        }
        if richest.get(&record.function.address).is_none_or(|known| known.lines <= record.lines) {
            richest.insert(record.function.address, record);
        }
    }
    let Some((&last_address, _)) = richest.last_key_value() else { return Ok(None) };
    let mut bridge_of = BTreeMap::new();
    let mut lacks_children = false;
    for (address, record) in &richest {
        // Bridges come before what is behind them, so the innermost has the last word.
        let buses = record.buses().filter(|(secondary, _)| *secondary > address.bus);
        bridge_of.extend(
            buses
                .into_iter()
                .flat_map(|(secondary, last)| secondary..=last)
                .map(|bus| ((address.domain, bus), *address)),
        );
        let is_past_end =
            buses.is_some_and(|(secondary, _)| (address.domain, secondary) > (last_address.domain, last_address.bus));
        lacks_children |=
            is_past_end && (record.has_live_link() || record.registers().port_type == Some(PortType::Upstream));
    }
    if is_cut || lacks_children {
        flaws.others.push(format!("the file is incomplete: it is cut off at {last_address}"));
    }
    flaws.others.extend(disputed.map(|address| {
        format!("the file lists {address} twice, differently, as if from two nodes or two times. Split it, since only one of them is read")
    }));
    let is_verbose = richest.values().any(|record| record.lines > 0);
    let lacks_buses = richest
        .values()
        .any(|record| record.function.class.is_some_and(|class| class >> 8 == 0x0604) && record.buses().is_none());
    if !is_verbose || (lacks_buses && !is_cut) || richest.values().any(Record::is_shallow) {
        flaws.others.push("lspci ran without root or without -vv, or its lines were wrapped or filtered, so ACS, ATS and links are hidden".into());
    }
    let mut functions: Vec<Function> = richest.into_values().map(Record::into_function).collect();
    for function in &mut functions {
        function.parent = bridge_of.get(&(function.address.domain, function.address.bus)).copied();
    }
    find_virtual_functions(&mut functions);
    // Only a guest's devices sit on a later bus with no bridge above, and a guest shows its host bridge.
    let has_host_bridge = functions.iter().any(|function| function.class.is_some_and(|class| class >> 8 == 0x0600));
    let is_orphan =
        |f: &&Function| f.parent.is_none() && f.address.bus > 0 && matches!(f.base_class(), Some(0x02 | 0x03 | 0x12));
    let orphan = functions.iter().find(is_orphan).filter(|_| !has_host_bridge && !lacks_buses);
    flaws
        .others
        .extend(orphan.map(|f| format!("the bridges above {} are missing, as after lspci -d or -s", f.address)));
    let is_filtered = orphan.is_some();
    let holds = Holds {
        every_function: !is_cut && !lacks_children && !is_filtered && disputed.is_none() && flaws.unreadable.is_empty(),
        parents: (!lacks_buses || is_cut) && !is_filtered,
        iommu_groups: functions.iter().any(|function| function.iommu_group.is_some()),
        drivers: functions.iter().any(|function| function.driver.is_some()),
        device_names: false,
        every_class: true,
    };
    let pci = Section::undated(Coverage::partial_if(flaws.into_gap(ASK_FOR_PCI)), Pci { functions, holds });
    Ok(Some(Snapshot { imported: vec!["lspci".into()], pci, ..Snapshot::default() }))
}

/// Whether the last record stops short, by its own evidence or beside an earlier one for the same kind of device.
fn ends_early(records: &[Record], endings: &[&str]) -> bool {
    let Some((last, earlier)) = records.split_last() else { return false };
    let mut alike = earlier.iter().filter(|other| other.is_like(last)).peekable();
    let is_shorter = alike.peek().is_some() && alike.all(|other| last.lines < other.lines);
    let is_bare = last.lines == 0 && earlier.last().is_some_and(|other| other.lines > 0);
    // lspci follows a detailed record with a blank line. Without it, only an ending seen before is taken for whole.
    let ends_oddly = last.lines > 0
        && !last.has_hex()
        && endings.split_last().is_some_and(|(ending, others)| !others.contains(ending));
    !last.is_closed && (is_shorter || is_bare || ends_oddly || last.stops_inside())
}

/// Without sysfs there is no `physfn`. A VF follows its PF under the same bridge, and shows by its ids or its name.
pub(super) fn find_virtual_functions(functions: &mut [Function]) {
    functions.sort_by_key(|function| function.address);
    let mut latest_physical = BTreeMap::new();
    for function in functions {
        let hides_ids = function.config.as_ref().is_some_and(|bytes| {
            config::dword(&bytes.0, 0) == Some(u32::MAX) && !config::decode(&bytes.0).unresponsive
        });
        let is_named = function.name.as_ref().is_some_and(|name| name.to_lowercase().contains("virtual function"));
        if hides_ids || is_named || has_vf_ids(function.vendor_id, function.device_id) {
            function.physical_function = function.parent.and_then(|parent| latest_physical.get(&parent)).copied();
        } else if let Some(parent) = function.parent {
            latest_physical.insert(parent, function.address);
        }
    }
}
