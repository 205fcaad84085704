//! The output of `ibstat`, which is all that a sosreport says of the local ports.

use super::ReadError;
use super::cursor::Cursor;
use super::error::check_record_count;
use super::port_states::{physical_state, port_state};
use super::text::{Line, lines};
use super::warnings::{BadLine, ParseWarnings};
use crate::data::advice::ASK_FOR_ALL;
use crate::data::rdma::{RdmaDevice, RdmaPort};
use crate::data::{Coverage, Gap, Guid, Section, parse_hex};
use crate::snapshot::Snapshot;
use crate::snapshot::rdma::mark_smi_devices;

pub(super) fn read(text: &str) -> Result<Option<Snapshot>, ReadError> {
    let mut reader = Reader::default();
    for line in lines(text) {
        check_record_count(reader.records.len())?;
        reader.read_line(line);
    }
    if reader.records.is_empty() && reader.died_at.is_none() {
        return Ok(None);
    }
    Ok(Some(Snapshot {
        imported: vec!["ibstat".into()],
        rdma: reader.into_section(),
        ..Snapshot::default()
    }))
}

#[derive(Default)]
struct Reader<'a> {
    records: Vec<Record>,
    warnings: ParseWarnings,
    /// The device at which ibstat panicked.
    died_at: Option<&'a str>,
}

impl<'a> Reader<'a> {
    fn read_line(&mut self, line: Line<'a>) {
        let mut cursor = Cursor::new(line.text);
        if cursor.eat("CA") && cursor.eat("'") {
            match cursor.until("'") {
                Some(name) => self.records.push(Record::new(name)),
                None => self.warnings.skip_line(line.number, BadLine::Heading),
            }
        } else if let Some(name) = device_in_panic(line.text) {
            self.died_at = Some(name);
        } else if let Some(record) = self.records.last_mut()
            && let Some((key, value)) = line.text.split_once(':')
        {
            record.read_field(&key.to_lowercase(), value.trim());
        }
    }

    fn into_section(mut self) -> Section<Vec<RdmaDevice>> {
        self.handle_cut();
        let parse_gap = self.warnings.into_gap("ibstat");
        let coverage = match self.died_at.map(panic_gap).or(parse_gap) {
            Some(gap) if self.records.is_empty() => Coverage::Unavailable(gap),
            gap => Coverage::partial_if(gap),
        };
        let devices = self.records.into_iter().map(|record| record.device);
        let mut devices: Vec<RdmaDevice> = devices.collect();
        mark_smi_devices(&mut devices);
        Section::undated(coverage, devices)
    }

    /// If the text stops inside a record, says so and drops what the cut may have spoiled.
    fn handle_cut(&mut self) {
        let is_port_cut = is_last_port_cut(&self.records);
        let first = self.records.first();
        let others_announce_ports = first.is_some_and(|first| first.announced_ports.is_some());
        let Some(last) = self.records.last_mut() else {
            return;
        };
        if is_port_cut {
            // Half a port proves nothing.
            last.device.ports.pop();
        } else if !last.lacks_ports(others_announce_ports) {
            return;
        }
        if last.port_line_counts.is_empty() {
            // The cut may lie inside the version.
            last.device.firmware = None;
        }
        let evidence = format!("it is cut off at {}", last.device.name);
        self.warnings.add_incomplete(evidence);
    }
}

/// Reads `ibpanic: [4242] main: stat of IB device 'mlx5_2' failed: ...`.
fn device_in_panic(line: &str) -> Option<&str> {
    let mut cursor = Cursor::new(line);
    cursor.token("ibpanic")?;
    cursor.until("'")?;
    let name = cursor.until("'")?;
    line.to_ascii_lowercase()
        .contains("stat of ib device")
        .then_some(name)
}

fn panic_gap(device: &str) -> Gap {
    Gap::new(
        format!("ibstat died at {device}, so that device and any after it are missing"),
        format!(
            "Its driver may have lost it: read dmesg on that node. \
             For the others, ask for: {ASK_FOR_ALL}"
        ),
    )
}

fn is_last_port_cut(records: &[Record]) -> bool {
    let Some(last) = records.last() else {
        return false;
    };
    if last.port_line_counts.is_empty() || last.has_link_layer {
        return false;
    }
    // Output that went through grep lacks the same lines in every port, and the system GUID too.
    let mut line_counts = records.iter().flat_map(|record| &record.port_line_counts);
    let latest = line_counts.next_back();
    match line_counts.next_back() {
        Some(previous) => latest.is_some_and(|latest| latest < previous),
        None => last.device.system_guid.is_some(),
    }
}

/// What ibstat prints about one device.
#[derive(Default)]
struct Record {
    device: RdmaDevice,
    announced_ports: Option<usize>,
    /// How many lines were read under each port's heading.
    port_line_counts: Vec<usize>,
    /// Whether the latest port has its link layer, which is printed last.
    has_link_layer: bool,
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

    fn lacks_ports(&self, others_announce_ports: bool) -> bool {
        match self.announced_ports {
            Some(announced) => self.device.ports.len() < announced,
            None => others_announce_ports || self.device.ports.is_empty(),
        }
    }

    fn read_field(&mut self, key: &str, value: &str) {
        if value.is_empty()
            && let Some(number) = key.strip_prefix("port ")
            && let Ok(number) = number.parse()
        {
            self.start_port(number);
        } else if self.device.ports.is_empty() {
            self.read_device_field(key, value);
        } else {
            self.read_port_field(key, value);
        }
    }

    fn start_port(&mut self, number: u8) {
        self.device.ports.push(RdmaPort {
            number,
            ..RdmaPort::default()
        });
        self.port_line_counts.push(0);
        self.has_link_layer = false;
    }

    fn read_device_field(&mut self, key: &str, value: &str) {
        let device = &mut self.device;
        match key {
            "firmware version" => device.firmware = Some(value.into()),
            "node guid" => device.node_guid = read_guid(value),
            "system image guid" => device.system_guid = read_guid(value),
            "ca type" => device.device_id = read_device_id(value),
            "number of ports" => self.announced_ports = value.parse().ok(),
            _ => {}
        }
    }

    fn read_port_field(&mut self, key: &str, value: &str) {
        let Some(port) = self.device.ports.last_mut() else {
            return;
        };
        match key {
            "state" => port.state = port_state(value),
            "physical state" => port.physical = physical_state(value),
            "rate" => port.gbps = Cursor::new(value).number::<u16>().map(f32::from),
            "base lid" => port.lid = value.parse().ok(),
            "sm lid" => port.sm_lid = value.parse().ok(),
            "capability mask" => port.capabilities = parse_hex(value),
            "port guid" => port.guid = read_guid(value),
            "link layer" if is_one_of(value, &["InfiniBand", "IB", "Ethernet", "Unknown"]) => {
                port.ethernet = !is_one_of(value, &["InfiniBand", "IB"]);
                self.has_link_layer = true;
            }
            _ => return,
        }
        if let Some(count) = self.port_line_counts.last_mut() {
            *count += 1;
        }
    }
}

fn is_one_of(value: &str, words: &[&str]) -> bool {
    words.iter().any(|word| word.eq_ignore_ascii_case(value))
}

fn read_guid(text: &str) -> Option<Guid> {
    text.parse().ok().and_then(Guid::if_set)
}

/// Reads `MT4129`, which is the PCI device id in decimal.
fn read_device_id(ca_type: &str) -> Option<u16> {
    ca_type.get("MT".len()..)?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    const DEVICE: &str = "CA 'mlx5_0'\nCA type: MT4129\nSystem image GUID: 0x10\n\
        Port 1:\nState: Active\nLink layer: InfiniBand\n";

    #[test]
    fn a_whole_device_is_read() {
        let rdma = read(DEVICE).unwrap().unwrap().rdma;
        assert_eq!(rdma.coverage, Coverage::Complete);
        assert_eq!(rdma[0].device_id, Some(0x1021));
        assert_eq!(rdma[0].ports.len(), 1);
    }

    #[test]
    fn a_port_that_is_cut_inside_its_link_layer_is_dropped() {
        let cut = DEVICE.strip_suffix("Band\n").unwrap();
        let rdma = read(cut).unwrap().unwrap().rdma;
        assert!(rdma[0].ports.is_empty());
        assert_eq!(
            rdma.coverage.shortfall().unwrap().reason.as_str(),
            "the file is incomplete: it is cut off at mlx5_0"
        );
    }
}
