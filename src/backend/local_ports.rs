//! The local ports that MADs can leave by, and why the others cannot be used.

use super::SweepOptions;
use crate::data::advice::RUN_AS_ROOT;
use crate::data::nvswitch::NvswitchManagers;
use crate::data::pci::{MELLANOX, has_vf_ids};
use crate::data::rdma::{DevicePort, RdmaDevice, RdmaPort};
use crate::data::{Coverage, Gap, Guid, Text, shell_word};
use anyhow::{Result, bail};
use itertools::Itertools;
use log::debug;
use nix::libc::{EACCES, EINVAL, EIO, ENODEV, ENXIO, EPERM, EPROTONOSUPPORT};
use std::io::{self, ErrorKind};

/// The network functions of BlueField, BlueField-2, -3 Lx, -3 and -4, as `pci.ids` has them.
const BLUEFIELDS: [u16; 5] = [0xa2d2, 0xa2d6, 0xa2d9, 0xa2dc, 0xa2df];
/// The most devices that a message offers in place of an unknown one.
const MOST_LISTED: usize = 16;

/// One port of one RDMA device.
#[derive(Clone, Copy)]
pub(super) struct Candidate<'a> {
    pub device: &'a RdmaDevice,
    pub port: &'a RdmaPort,
}

/// A port to send by. On a planarized NIC, SMPs leave by another device than the one that carries
/// data.
#[derive(Clone)]
pub(super) struct LocalPort {
    pub data: DevicePort,
    pub management: DevicePort,
    pub node_guid: Option<Guid>,
    pub port_guid: Option<Guid>,
    is_bluefield: bool,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum SkipReason {
    #[error("RoCE: Ethernet has no subnet to sweep")]
    Roce,
    #[error("a virtual function cannot send SMPs")]
    VirtualFunction,
    #[error("it manages the NVSwitches")]
    NvswitchManager,
    #[error("the port is down")]
    Down,
    #[error("a plane of {data_device}, of which only the first is swept")]
    Plane { data_device: Text },
}

fn ports_of(devices: &[RdmaDevice]) -> impl Iterator<Item = Candidate<'_>> {
    devices.iter().flat_map(|device| {
        device
            .ports
            .iter()
            .map(move |port| Candidate { device, port })
    })
}

/// The ports that fit `-C` and `-P`. One that is up but not Active goes last, since it reaches
/// less.
pub(super) fn candidates<'a>(
    devices: &'a [RdmaDevice],
    options: &SweepOptions,
) -> Result<Vec<Candidate<'a>>> {
    let mut chosen = Vec::new();
    for candidate in ports_of(devices) {
        if candidate.fits(options) {
            chosen.push(candidate);
        } else {
            debug!("skipping {}: it does not fit -C and -P", candidate.name());
        }
    }
    if chosen.is_empty() && (options.device.is_some() || options.port.is_some()) {
        let names = devices.iter().map(|device| &device.name);
        let names = names.take(MOST_LISTED).join(", ");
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

    fn fits(self, options: &SweepOptions) -> bool {
        let device = options.device.as_deref();
        device.is_none_or(|name| name == self.device.name.as_str())
            && options.port.is_none_or(|number| number == self.port.number)
    }

    /// The port to send by, or why there is none. One that `-C` names is tried even if it looks
    /// unfit.
    pub fn qualify(
        self,
        devices: &'a [RdmaDevice],
        nvswitch_managers: &NvswitchManagers,
        is_named: bool,
    ) -> Result<LocalPort, SkipReason> {
        self.check_fitness(nvswitch_managers, is_named)
            .and_then(|()| self.pair_with_plane(devices, is_named))
    }

    fn check_fitness(
        self,
        nvswitch_managers: &NvswitchManagers,
        is_named: bool,
    ) -> Result<(), SkipReason> {
        let Self { device, port } = self;
        let is_virtual = device.is_virtual() || has_vf_ids(device.vendor_id, device.device_id);
        if port.ethernet {
            Err(SkipReason::Roce)
        } else if !is_named && is_virtual {
            Err(SkipReason::VirtualFunction)
        } else if !is_named && nvswitch_managers.has_device(device) {
            Err(SkipReason::NvswitchManager)
        } else if port.is_down() {
            Err(SkipReason::Down)
        } else {
            Ok(())
        }
    }

    /// A planarized NIC's data port takes its first plane for SMPs. A plane counts by itself only
    /// if it is named.
    fn pair_with_plane(
        self,
        devices: &'a [RdmaDevice],
        is_named: bool,
    ) -> Result<LocalPort, SkipReason> {
        let mut local = LocalPort {
            data: self.name(),
            management: self.name(),
            node_guid: self.device.node_guid,
            port_guid: self.port.guid,
            is_bluefield: is_bluefield(self.device),
        };
        match self.counterpart(devices) {
            None => {}
            Some(plane) if self.port.is_data_only() => local.management = plane.name(),
            Some(data) if is_named => local.data = data.name(),
            Some(data) => {
                let data_device = data.device.name.clone();
                return Err(SkipReason::Plane { data_device });
            }
        }
        Ok(local)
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
}

fn is_bluefield(device: &RdmaDevice) -> bool {
    device.vendor_id == Some(MELLANOX)
        && device.device_id.is_some_and(|id| BLUEFIELDS.contains(&id))
}

/// Why no port was even tried.
pub(super) fn why_none_is_usable(candidates: &[Candidate]) -> Coverage {
    if candidates.is_empty() {
        let remedy = "If it has an adapter, load the driver: modprobe mlx5_ib";
        Coverage::NotApplicable(Gap::new("this host has no RDMA device", remedy))
    } else if are_all_ports(candidates, |port| port.ethernet) {
        let reason = if candidates.iter().all(|each| each.device.is_efa()) {
            "every RDMA port here is EFA, which has no subnet to sweep"
        } else {
            "every RDMA port here is RoCE, and Ethernet has no subnet to sweep"
        };
        Coverage::NotApplicable(Gap::new(reason, ""))
    } else if are_all_ports(candidates, RdmaPort::is_down) {
        Coverage::Unavailable(Gap::new("every local port is down", "Check the cables"))
    } else {
        let reason = "no InfiniBand port here is up and can send SMPs";
        Coverage::NotApplicable(Gap::new(reason, ""))
    }
}

/// Whether some ports pass the test, and only those of virtual devices fail it.
fn are_all_ports(candidates: &[Candidate], test: fn(&RdmaPort) -> bool) -> bool {
    candidates.iter().any(|each| test(each.port))
        && candidates
            .iter()
            .all(|each| test(each.port) || each.device.is_virtual())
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

    /// For a sweep that got no answer, not even from its own port.
    pub fn explain_silence(&self) -> Gap {
        if self.is_bluefield {
            return self.in_dpu_mode();
        }
        Gap::new(
            format!("{} itself does not answer SMPs", self.data.device),
            "If the subnet has an M_Key, give it with -y, or copy the subnet manager's guid2mkey \
             and neighbors to /var/cache/opensm",
        )
    }

    /// For a umad device that could not be opened or used.
    pub fn explain(&self, error: &io::Error) -> Gap {
        let device = &self.data.device;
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
                format!("the local port, {}, went down while in use", self.data),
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
        let managers = NvswitchManagers::among(&Default::default(), &devices);
        let port = candidate.qualify(&devices, &managers, false).unwrap();
        port.explain(&io::Error::from_raw_os_error(EINVAL))
            .to_string()
    }

    #[test]
    fn a_bluefield_that_refuses_smps_is_not_called_a_virtual_function() {
        let bluefield_3 = refusal_by(0xa2dc);
        assert!(bluefield_3.contains("Arm side") && !bluefield_3.contains("virtual"));
        let connectx_7 = refusal_by(0x1021);
        assert!(connectx_7.contains("virtual function"));
    }
}
