//! The local ports that MADs can leave by, and why the others cannot be used.

use super::SweepOptions;
use crate::data::advice::RUN_AS_ROOT;
use crate::data::nvswitch::NvswitchManagers;
use crate::data::pci::{MELLANOX, has_vf_ids};
use crate::data::rdma::{RdmaDevice, RdmaPort};
use crate::data::{Coverage, Gap, Guid, Text, shell_word};
use anyhow::{Result, bail};
use itertools::Itertools;
use nix::libc::{EACCES, EINVAL, EIO, ENODEV, ENXIO, EPERM, EPROTONOSUPPORT};
use std::io::{self, ErrorKind};

/// The network functions of BlueField, BlueField-2, -3 Lx, -3 and -4, as `pci.ids` has them.
const BLUEFIELDS: [u16; 5] = [0xa2d2, 0xa2d6, 0xa2d9, 0xa2dc, 0xa2df];

/// One port of one RDMA device.
#[derive(Clone, Copy)]
pub struct Candidate<'a> {
    pub device: &'a RdmaDevice,
    pub port: &'a RdmaPort,
}

#[derive(Clone)]
pub struct DevicePort {
    pub device: Text,
    pub number: u8,
}

/// On a planarized NIC, SMPs leave by another device than the one that carries data.
#[derive(Clone)]
pub struct LocalPort {
    pub data: DevicePort,
    pub management: DevicePort,
    pub node_guid: Option<Guid>,
    pub port_guid: Option<Guid>,
    is_bluefield: bool,
}

fn ports_of(devices: &[RdmaDevice]) -> impl Iterator<Item = Candidate<'_>> {
    devices.iter().flat_map(|device| {
        device
            .ports
            .iter()
            .map(move |port| Candidate { device, port })
    })
}

/// The ports that fit `-C` and `-P`. One that is up but not Active goes last, since it reaches less.
pub fn candidates<'a>(
    devices: &'a [RdmaDevice],
    options: &SweepOptions,
) -> Result<Vec<Candidate<'a>>> {
    let is_chosen = |Candidate { device, port }: &Candidate| {
        options
            .device
            .as_deref()
            .is_none_or(|name| name == device.name.as_str())
            && options.port.is_none_or(|number| number == port.number)
    };
    let mut chosen = ports_of(devices).filter(is_chosen).collect_vec();
    if chosen.is_empty() && (options.device.is_some() || options.port.is_some()) {
        let names = devices
            .iter()
            .take(16)
            .map(|device| &device.name)
            .join(", ");
        bail!("no local port fits -C and -P. The devices are: {names}");
    }
    chosen.sort_by_key(|candidate| candidate.port.state.is_some_and(|state| state.is_waiting()));
    Ok(chosen)
}

impl<'a> Candidate<'a> {
    pub fn name(self) -> DevicePort {
        DevicePort {
            device: self.device.name.clone(),
            number: self.port.number,
        }
    }

    /// The port of another device that has the same GUID and the opposite role.
    fn counterpart(self, devices: &'a [RdmaDevice]) -> Option<Self> {
        if self.device.is_virtual() || self.port.guid.is_none() {
            return None;
        }
        ports_of(devices).find(|other| {
            other.device.name != self.device.name
                && !other.device.is_virtual()
                && other.port.guid == self.port.guid
                && other.port.is_data_only() != self.port.is_data_only()
                && !other.port.is_down()
        })
    }

    /// The port to send by, or why there is none. One that `-C` names is tried even if it looks unfit.
    pub fn qualify(
        self,
        devices: &'a [RdmaDevice],
        nvswitch_managers: &NvswitchManagers,
        is_named: bool,
    ) -> Result<LocalPort, String> {
        let Self { device, port } = self;
        if port.ethernet {
            return Err("RoCE: Ethernet has no subnet to sweep".into());
        } else if !is_named
            && (device.is_virtual() || has_vf_ids(device.vendor_id, device.device_id))
        {
            return Err("a virtual function cannot send SMPs".into());
        } else if !is_named && nvswitch_managers.has_device(device) {
            return Err("it manages the NVSwitches".into());
        } else if port.is_down() {
            return Err("the port is down".into());
        }
        let (data, management) = match self.counterpart(devices) {
            None => (self, self),
            Some(plane) if port.is_data_only() => (self, plane),
            Some(data) if is_named => (data, self),
            Some(data) => {
                return Err(format!(
                    "a plane of {}, of which only the first is swept",
                    data.device.name
                ));
            }
        };
        Ok(LocalPort {
            data: data.name(),
            management: management.name(),
            node_guid: device.node_guid,
            port_guid: port.guid,
            is_bluefield: device.vendor_id == Some(MELLANOX)
                && device.device_id.is_some_and(|id| BLUEFIELDS.contains(&id)),
        })
    }
}

/// Why no port was even tried.
pub fn why_none_is_usable(candidates: &[Candidate]) -> Coverage {
    let are_all = |test: fn(&RdmaPort) -> bool| {
        candidates.iter().any(|each| test(each.port))
            && candidates
                .iter()
                .all(|each| test(each.port) || each.device.is_virtual())
    };
    if candidates.is_empty() {
        let remedy = "If it has an adapter, load the driver: modprobe mlx5_ib";
        Coverage::NotApplicable(Gap::new("this host has no RDMA device", remedy))
    } else if are_all(|port| port.ethernet) {
        Coverage::NotApplicable(Gap::new(
            "every RDMA port here is RoCE, and Ethernet has no subnet to sweep",
            "",
        ))
    } else if are_all(RdmaPort::is_down) {
        Coverage::Unavailable(Gap::new("every local port is down", "Check the cables"))
    } else {
        Coverage::NotApplicable(Gap::new(
            "no InfiniBand port here is up and can send SMPs",
            "",
        ))
    }
}

impl LocalPort {
    fn in_dpu_mode(&self) -> Gap {
        Gap::new(
            format!(
                "{} is a BlueField, and in DPU mode only its Arm side can send SMPs",
                self.data.device
            ),
            "Run it on the BlueField's Arm side, or use another adapter with -C",
        )
    }

    pub fn explain_silence(&self) -> Gap {
        if self.is_bluefield {
            return self.in_dpu_mode();
        }
        Gap::new(
            format!("{} itself does not answer SMPs", self.data.device),
            "If the subnet has an M_Key, give it with -y, or copy the subnet manager's guid2mkey and neighbors to /var/cache/opensm",
        )
    }

    pub fn explain(&self, error: &io::Error) -> Gap {
        let DevicePort { device, number } = &self.data;
        match error.raw_os_error() {
            Some(EACCES) => Gap::new("only root can open the umad devices", RUN_AS_ROOT),
            Some(EPERM) => Gap::new(
                format!("the umad device of {device} is closed to this container or namespace"),
                "Run it on the host",
            ),
            Some(EPROTONOSUPPORT) => Gap::new(
                format!("{device} is a planarized NIC with no SMI device"),
                format!(
                    "Add one: rdma dev add smi0 type SMI parent {}",
                    shell_word(device)
                ),
            ),
            Some(EINVAL) if self.is_bluefield => self.in_dpu_mode(),
            Some(EINVAL) => Gap::new(
                format!("{device} refuses SMPs, as a virtual function does"),
                "Run it on the host",
            ),
            Some(EIO | ENXIO | ENODEV) => Gap::new(
                format!("the local device {device} was removed while in use"),
                "Look in dmesg for a firmware reset or an unloaded driver, and run it again",
            ),
            _ if error.kind() == ErrorKind::NetworkDown => Gap::new(
                format!("the local port, {device} port {number}, went down while in use"),
                "Check its cable, and run it again",
            ),
            _ if error.kind() == ErrorKind::NotFound => Gap::new(
                format!("{device} has no umad device under /dev/infiniband"),
                "In a container, pass it in",
            ),
            _ => Gap::new(format!("{device}: {error}"), ""),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal_by(device_id: u16) -> String {
        let ports = vec![RdmaPort::default()];
        let devices = [RdmaDevice {
            vendor_id: Some(MELLANOX),
            device_id: Some(device_id),
            ports,
            ..Default::default()
        }];
        let candidate = candidates(&devices, &SweepOptions::default()).unwrap()[0];
        let port = candidate
            .qualify(
                &devices,
                &NvswitchManagers::among(&Default::default(), &devices),
                false,
            )
            .unwrap();
        port.explain(&io::Error::from_raw_os_error(EINVAL))
            .to_string()
    }

    #[test]
    fn a_bluefield_that_refuses_smps_is_not_called_a_virtual_function() {
        assert!(refusal_by(0xa2dc).contains("Arm side") && !refusal_by(0xa2dc).contains("virtual"));
        assert!(refusal_by(0x1021).contains("virtual function"));
    }
}
