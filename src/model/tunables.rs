//! The congestion parameters of each NIC, under one set of names, whichever files hold them.

use super::{most_common, parameters};
use crate::data::congestion::{Folder, Interface, Reading};
use crate::data::nvswitch::NvswitchManagers;
use crate::data::rdma::{DeviceKind, DevicePort, NicKind, RdmaDevice};
use crate::data::{Guid, PciAddress, Subject, Text, natural_key};
use crate::snapshot::Snapshot;
use itertools::Itertools;
use std::collections::BTreeMap;

/// One parameter of one function.
pub struct Value {
    pub path: String,
    pub reading: Reading,
}

/// A function that has congestion parameters.
#[derive(Default)]
pub struct Tunable {
    /// The kernel's name for the function.
    pub parent: Text,
    /// Its RDMA name if it has one, else a netdev, else `parent`.
    pub label: Text,
    /// A name that outlasts a reboot: its PCI address, and for a sub-function its number too.
    pub place: Text,
    pub guid: Option<Guid>,
    /// Everything that it can be called, with its label first.
    pub aliases: Vec<Text>,
    /// The port whose counters show its effect.
    pub port: Option<DevicePort>,
    /// For the second port of a two-port device, the function that holds the first.
    pub master: Option<Text>,
    /// It is changed only when it is named.
    pub manages_nvswitch: bool,
    /// NICs of one kind are expected to agree.
    kind: NicKind,
    pub values: BTreeMap<String, Value>,
}

impl Tunable {
    fn with_own_device(parent: &Text, device: &RdmaDevice) -> Self {
        let place = match (device.pci, device.sf_number) {
            (Some(function), Some(number)) => format!("{function}/sf{number}").into(),
            _ => parent.clone(),
        };
        let mut tunable = Self {
            guid: device.node_guid,
            port: Some(DevicePort {
                device: device.name.clone(),
                number: 1,
            }),
            kind: device.nic_kind(),
            ..Self::default()
        };
        tunable.add_aliases(
            [&device.name]
                .into_iter()
                .chain(&device.netdevs)
                .chain([parent, &place]),
        );
        tunable.place = place;
        tunable
    }

    /// A bond member or a second port shows through the device of its card's first function.
    fn without_own_device(parent: &Text, snapshot: &Snapshot) -> Self {
        let address: Option<PciAddress> = parent.parse().ok();
        let shared = address.and_then(|address| shared_device(&snapshot.rdma, address));
        let mut tunable = Self {
            place: parent.clone(),
            ..Self::default()
        };
        if let Some(device) = shared {
            let is_second_port = device.ports.len() > 1;
            let number = if is_second_port { 2 } else { 1 };
            tunable.port = Some(DevicePort {
                device: device.name.clone(),
                number,
            });
            tunable.kind = device.nic_kind();
            if is_second_port {
                tunable.master = device.parent.clone();
                tunable.aliases.push(format!("{}/2", device.name).into());
            }
        }
        let function = snapshot
            .pci
            .functions
            .iter()
            .find(|function| Some(function.address) == address);
        tunable.add_aliases(function.map_or(&[][..], |function| function.names("net")));
        tunable.add_aliases([parent]);
        tunable.add_aliases(shared.map(|device| &device.name));
        tunable
    }

    fn add_aliases<'a>(&mut self, names: impl IntoIterator<Item = &'a Text>) {
        for name in names {
            if !self.aliases.contains(name) {
                self.aliases.push(name.clone());
            }
        }
    }

    /// Where debugfs and OFED both have a parameter, the first folder's stands.
    fn add_folder(&mut self, folder: &Folder) {
        self.add_aliases(&folder.netdev);
        for file in &folder.files {
            let name = match folder.interface {
                Interface::Debugfs => file.name.to_string(),
                Interface::Ecn => parameters::name_of_ofed_file(&file.name),
            };
            self.values.entry(name).or_insert_with(|| Value {
                path: format!("{}/{}", folder.path, file.name),
                reading: file.reading.clone(),
            });
        }
    }

    /// None if it lacks the parameter, or that is no number.
    pub fn value(&self, name: &str) -> Option<u32> {
        self.values.get(name)?.reading.value()
    }

    /// Which of its card's two ports it is, as mlxconfig counts them.
    pub(crate) fn port_of_card(&self) -> Option<u8> {
        let address: PciAddress = self.parent.parse().ok()?;
        (address.function < 2).then_some(address.function + 1)
    }

    pub(crate) fn answers_to(&self, name: &str) -> bool {
        let full_address = name
            .parse::<PciAddress>()
            .map(|address| address.to_string());
        let name = full_address.as_deref().unwrap_or(name);
        self.aliases
            .iter()
            .any(|alias| alias.eq_ignore_ascii_case(name))
    }

    /// Its RDMA device, else its function.
    pub(crate) fn subject(&self) -> Option<Subject> {
        match &self.port {
            Some(port) => Some(Subject::Device(port.device.clone())),
            None => self.parent.parse().ok().map(Subject::Pci),
        }
    }
}

fn shared_device(devices: &[RdmaDevice], function: PciAddress) -> Option<&RdmaDevice> {
    devices.iter().find(|device| {
        device.kind == DeviceKind::Pf
            && device.card() == Some(function.card())
            && (device.ports.len() > 1 || device.name.contains("bond"))
    })
}

/// A value that differs from that of most NICs of the kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct OddValue {
    /// Its place in [`Tunables::devices`].
    pub device: usize,
    pub value: u32,
    pub usual: u32,
}

/// The grid of parameters by NIC.
#[derive(Default)]
pub struct Tunables {
    /// In order of label.
    pub devices: Vec<Tunable>,
    /// The known parameters in their usual order, then the others.
    pub names: Vec<String>,
}

impl Tunables {
    pub fn new(snapshot: &Snapshot) -> Self {
        let mut devices = find_devices(snapshot);
        devices.sort_by_cached_key(|device| natural_key(&device.label));
        let rank = |name: &str| {
            let place = parameters::ALL
                .iter()
                .position(|parameter| parameter.name == name);
            place.unwrap_or(usize::MAX)
        };
        let all_names = devices.iter().flat_map(|device| device.values.keys());
        let mut names = all_names.unique().cloned().collect_vec();
        names.sort_by_cached_key(|name| (rank(name), name.clone()));
        Self { devices, names }
    }

    /// What "all" means.
    pub(crate) fn nics(&self) -> impl Iterator<Item = &Tunable> {
        self.devices
            .iter()
            .filter(|device| !device.manages_nvswitch)
    }

    /// The NICs, by their places in `devices`, in groups that are expected to agree.
    pub(crate) fn kinds(&self) -> Vec<Vec<usize>> {
        let mut kinds: BTreeMap<&NicKind, Vec<usize>> = BTreeMap::new();
        for (index, device) in self.devices.iter().enumerate() {
            if !device.manages_nvswitch {
                kinds.entry(&device.kind).or_default().push(index);
            }
        }
        kinds.into_values().collect()
    }

    /// In the order of the devices.
    pub(crate) fn odd_ones(&self, name: &str) -> Vec<OddValue> {
        let value_of = |device: usize| self.devices[device].value(name);
        let mut odd = Vec::new();
        for kind in self.kinds() {
            let values = kind.iter().filter_map(|device| value_of(*device));
            let Some(usual) = most_common(values).map(|usual| usual.value) else {
                continue;
            };
            for device in kind {
                if let Some(value) = value_of(device).filter(|value| *value != usual) {
                    odd.push(OddValue {
                        device,
                        value,
                        usual,
                    });
                }
            }
        }
        odd.sort();
        odd
    }
}

fn find_devices(snapshot: &Snapshot) -> Vec<Tunable> {
    let managers = NvswitchManagers::among(&snapshot.pci, &snapshot.rdma);
    let mut own_devices: BTreeMap<&Text, &RdmaDevice> = BTreeMap::new();
    for device in snapshot.rdma.iter() {
        // A planarized NIC's SMI device shares its parent, and comes later by name.
        if let Some(parent) = &device.parent {
            own_devices.entry(parent).or_insert(device);
        }
    }
    let new_tunable = |parent: &Text| {
        let mut tunable = match own_devices.get(parent) {
            Some(device) => Tunable::with_own_device(parent, device),
            None => Tunable::without_own_device(parent, snapshot),
        };
        tunable.parent = parent.clone();
        tunable.label = tunable.aliases[0].clone();
        tunable.manages_nvswitch = parent
            .parse()
            .is_ok_and(|address| managers.has_function(address));
        tunable
    };
    let mut by_parent: BTreeMap<&Text, Tunable> = BTreeMap::new();
    for folder in snapshot.congestion.iter() {
        let tunable = by_parent
            .entry(&folder.parent)
            .or_insert_with(|| new_tunable(&folder.parent));
        tunable.add_folder(folder);
    }
    by_parent.into_values().collect()
}
