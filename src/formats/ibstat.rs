//! The output of `ibstat`, which is all that a sosreport says of the local ports.

use super::cursor::Cursor;
use super::{Flaws, ReadError};
use crate::data::fabric::{PhysicalState, PortState};
use crate::data::rdma::{RdmaDevice, RdmaPort};
use crate::data::{Coverage, Gap, Guid, Section, parse_hex};
use crate::snapshot::Snapshot;
use crate::snapshot::rdma::mark_smi_devices;

/// What ibstat prints about one device.
#[derive(Default)]
struct Record {
    device: RdmaDevice,
    announced_ports: Option<usize>,
    /// How many lines were read under each port's heading.
    port_lines: Vec<usize>,
    /// Whether the latest port has its link layer, which is printed last.
    is_port_closed: bool,
}

pub fn read(text: &str) -> Result<Option<Snapshot>, ReadError> {
    let mut records: Vec<Record> = Vec::new();
    let mut flaws = Flaws::default();
    let mut died_at = None;
    for (number, line) in super::lines(text) {
        super::check_record_count(records.len())?;
        let mut cursor = Cursor(line);
        if cursor.has("CA") && cursor.has("'") {
            match cursor.until("'") {
                Some(name) => records.push(Record::new(name)),
                None => flaws.unreadable.push(number),
            }
        } else if let Some(name) = device_in_panic(line) {
            died_at = Some(name);
        } else if let Some((record, (key, value))) = records.last_mut().zip(line.split_once(':')) {
            record.read_field(&key.to_lowercase(), value.trim());
        }
    }
    if records.is_empty() && died_at.is_none() {
        return Ok(None);
    }
    flaws.others.extend(drop_cut_port(&mut records));
    let gap = died_at.map(death_gap).or(flaws.into_gap("ibstat"));
    let coverage = match gap {
        Some(gap) if records.is_empty() => Coverage::Unavailable(gap),
        gap => Coverage::partial_if(gap),
    };
    let mut devices: Vec<RdmaDevice> = records.into_iter().map(|record| record.device).collect();
    mark_smi_devices(&mut devices);
    let rdma = Section::undated(coverage, devices);
    Ok(Some(Snapshot {
        imported: vec!["ibstat".into()],
        rdma,
        ..Snapshot::default()
    }))
}

/// Reads `ibpanic: [4242] main: stat of IB device 'mlx5_2' failed: ...`.
fn device_in_panic(line: &str) -> Option<&str> {
    let mut cursor = Cursor(line);
    cursor.eat("ibpanic")?;
    cursor.until("'")?;
    let name = cursor.until("'")?;
    line.to_ascii_lowercase()
        .contains("stat of ib device")
        .then_some(name)
}

fn death_gap(device: &str) -> Gap {
    Gap::new(
        format!("ibstat died at {device}, so that device and any after it are missing"),
        format!(
            "Its driver may have lost it: read dmesg on that node. For the others, ask for: {}",
            crate::data::advice::ASK_FOR_ALL
        ),
    )
}

/// Says where the text stops, if it stops inside a record. Half a port proves nothing, and is dropped.
fn drop_cut_port(records: &mut [Record]) -> Option<String> {
    let first = records.first()?;
    let others_announce_ports = first.announced_ports.is_some();
    let port_lines: Vec<usize> = records
        .iter()
        .flat_map(|record| record.port_lines.iter().copied())
        .collect();
    let last = records.last_mut()?;
    // Output that went through grep lacks the same lines in every port, and the system GUID too.
    let is_port_short = match port_lines[..] {
        [.., before, latest] => latest < before,
        _ => last.device.system_guid.is_some(),
    };
    let is_port_cut = !last.port_lines.is_empty() && !last.is_port_closed && is_port_short;
    if is_port_cut {
        last.device.ports.pop();
    }
    let lacks_ports = match last.announced_ports {
        Some(announced) => last.device.ports.len() < announced,
        None => others_announce_ports || last.device.ports.is_empty(),
    };
    if !is_port_cut && !lacks_ports {
        return None;
    }
    if last.port_lines.is_empty() {
        // The cut may lie inside the version.
        last.device.firmware = None;
    }
    Some(format!(
        "the file is incomplete: it is cut off at {}",
        last.device.name
    ))
}

impl Record {
    fn new(name: &str) -> Self {
        Self {
            device: RdmaDevice {
                name: name.into(),
                ..RdmaDevice::default()
            },
            ..Self::default()
        }
    }

    fn read_field(&mut self, key: &str, value: &str) {
        let port_number = key
            .strip_prefix("port ")
            .and_then(|number| number.parse().ok());
        if let Some(number) = port_number.filter(|_| value.is_empty()) {
            self.device.ports.push(RdmaPort {
                number,
                ..RdmaPort::default()
            });
            self.port_lines.push(0);
            self.is_port_closed = false;
        } else if self.device.ports.is_empty() {
            self.read_device_field(key, value);
        } else {
            self.read_port_field(key, value);
        }
    }

    fn read_device_field(&mut self, key: &str, value: &str) {
        let device = &mut self.device;
        match key {
            "firmware version" => device.firmware = Some(value.into()),
            "node guid" => device.node_guid = read_guid(value),
            "system image guid" => device.system_guid = read_guid(value),
            "ca type" => {
                device.device_id = value
                    .get("MT".len()..)
                    .and_then(|number| number.parse().ok())
            }
            "number of ports" => self.announced_ports = value.parse().ok(),
            _ => {}
        }
    }

    fn read_port_field(&mut self, key: &str, value: &str) {
        let Some((port, lines)) = self.device.ports.last_mut().zip(self.port_lines.last_mut())
        else {
            return;
        };
        let is_one_of = |words: &[&str]| words.iter().any(|word| word.eq_ignore_ascii_case(value));
        match key {
            "state" => port.state = port_state(value),
            "physical state" => port.physical = physical_state(value),
            "rate" => port.gbps = Cursor(value).number::<u16>().map(f32::from),
            "base lid" => port.lid = value.parse().ok(),
            "sm lid" => port.sm_lid = value.parse().ok(),
            "capability mask" => port.capabilities = parse_hex(value),
            "port guid" => port.guid = read_guid(value),
            "link layer" if is_one_of(&["InfiniBand", "IB", "Ethernet", "Unknown"]) => {
                port.ethernet = !is_one_of(&["InfiniBand", "IB"]);
                self.is_port_closed = true;
            }
            _ => return,
        }
        *lines += 1;
    }
}

fn read_guid(text: &str) -> Option<Guid> {
    text.parse().ok().and_then(Guid::if_set)
}

fn code_of(word: &str, names: &[&str]) -> Option<u8> {
    (1..)
        .zip(names)
        .find(|(_, name)| Cursor(word).has(name))
        .map(|(code, _)| code)
}

/// As infiniband-diags spell it.
pub fn port_state(word: &str) -> Option<PortState> {
    PortState::from_code(code_of(word, &["Down", "Init", "Arm", "Active"])?)
}

pub fn physical_state(word: &str) -> Option<PhysicalState> {
    PhysicalState::from_code(code_of(
        word,
        &[
            "Sleep",
            "Polling",
            "Disabled",
            "PortConfig",
            "LinkUp",
            "LinkErr",
            "Phy",
        ],
    )?)
}
