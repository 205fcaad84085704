//! The files of a ConnectX-7: its VPD, its RDMA and net devices, and its congestion parameters.

use super::Server;
use super::pci::{ETHERNET_NIC, INFINIBAND_NIC};
use crate::data::counters::{
    CNP_HANDLED, CNP_IGNORED, CNP_SENT, ECN_MARKED, ERRORS, RETRANSMISSIONS, TRAFFIC,
};
use crate::data::vpd::Vpd;
use crate::data::{Guid, PciAddress};

/// Each congestion parameter, as the firmware starts it.
const FIRMWARE_VALUES: &[(&str, &str)] = &[
    ("rp_clamp_tgt_rate", "0"),
    ("rp_clamp_tgt_rate_ati", "1"),
    ("rp_time_reset", "300"),
    ("rp_byte_reset", "32767"),
    ("rp_threshold", "1"),
    ("rp_ai_rate", "5"),
    ("rp_max_rate", "0"),
    ("rp_hai_rate", "50"),
    ("rp_min_dec_fac", "50"),
    ("rp_min_rate", "1"),
    ("rp_rate_to_set_on_first_cnp", "0"),
    ("rp_dce_tcp_g", "1019"),
    ("rp_dce_tcp_rtt", "1"),
    ("rp_rate_reduce_monitor_period", "4"),
    ("rp_initial_alpha_value", "1023"),
    ("rp_gd", "11"),
    ("np_min_time_between_cnps", "4"),
    ("np_cnp_dscp", "48"),
    ("np_cnp_prio_mode", "0"),
    ("np_cnp_prio", "6"),
    ("rtt_resp_dscp_valid", "0"),
    ("rtt_resp_dscp", "0"),
];

/// A NIC's identity on its network.
#[derive(Clone, Copy)]
pub struct Attachment {
    pub guid: Guid,
    /// None on Ethernet.
    pub lid: Option<u16>,
}

/// The debugfs folder of a NIC's congestion parameters.
pub fn cc_params(address: PciAddress) -> String {
    format!("/sys/kernel/debug/mlx5/{address}/cc_params")
}

impl Server {
    pub(super) fn add_nic(&mut self, above: &str, address: PciAddress, attachment: Attachment) {
        let index = self.nics.len();
        let is_ethernet = attachment.lid.is_none();
        let product = if is_ethernet {
            ETHERNET_NIC
        } else {
            INFINIBAND_NIC
        };
        let function = self.add_function(above, address, product);
        let vpd = vpd_of(attachment.guid).encode();
        self.files.put(&format!("{function}/vpd"), vpd);

        let name = format!("mlx5_{index}");
        self.add_rdma_device(&format!("{function}/infiniband/{name}"), attachment);
        self.add_to_class(&function, "infiniband", &name);
        let prefix = if is_ethernet { "eth" } else { "ib" };
        self.add_to_class(&function, "net", &format!("{prefix}{index}"));
        let umad = format!("/sys/class/infiniband_mad/umad{index}");
        self.put(&umad, &[("ibdev", &name), ("port", "1")]);

        self.put(&cc_params(address), FIRMWARE_VALUES);
        self.nics.push(address);
    }

    /// Links a function's device to the function, and to /sys/class.
    fn add_to_class(&mut self, function: &str, class: &str, name: &str) {
        let folder = format!("{function}/{class}/{name}");
        self.link(&format!("{folder}/device"), function);
        self.link(&format!("/sys/class/{class}/{name}"), &folder);
    }

    fn add_rdma_device(&mut self, folder: &str, attachment: Attachment) {
        let guid = with_colons(attachment.guid.bits());
        self.put(
            folder,
            &[
                ("node_guid", &guid),
                ("sys_image_guid", &guid),
                ("fw_ver", "28.39.1002"),
                ("board_id", "MT_0000000838"),
            ],
        );
        let port = format!("{folder}/ports/1");
        self.add_port(&port, attachment);
        self.add_counters(&port);
    }

    fn add_port(&mut self, folder: &str, attachment: Attachment) {
        let is_ethernet = attachment.lid.is_none();
        let link_layer = if is_ethernet {
            "Ethernet"
        } else {
            "InfiniBand"
        };
        let port_guid = with_colons(attachment.guid.bits() + 1);
        self.put(
            folder,
            &[
                ("state", "4: ACTIVE"),
                ("phys_state", "5: LinkUp"),
                ("rate", "400 Gb/sec (4X NDR)"),
                ("link_layer", link_layer),
                ("lid", &format!("{:#x}", attachment.lid.unwrap_or(0))),
                ("sm_lid", if is_ethernet { "0x0" } else { "0x1" }),
                ("cap_mask", "0xa751e848"),
                ("gids/0", &format!("fe80:0000:0000:0000:{port_guid}")),
            ],
        );
    }

    fn add_counters(&mut self, port: &str) {
        let errors = ERRORS.iter().map(|error| error.name);
        for name in TRAFFIC.into_iter().chain(errors) {
            self.put_line(&format!("{port}/counters/{name}"), "0");
        }
        let congestion = [ECN_MARKED, CNP_SENT, CNP_HANDLED, CNP_IGNORED];
        for name in congestion.into_iter().chain(RETRANSMISSIONS) {
            self.put_line(&format!("{port}/hw_counters/{name}"), "0");
        }
    }
}

fn vpd_of(guid: Guid) -> Vpd {
    let serial = format!("SIM{:08X}", guid.bits() as u32);
    Vpd {
        name: Some("Simulated ConnectX-7 400G adapter".into()),
        fields: vec![
            ("PN".into(), "SIM-CX7-400".into()),
            ("SN".into(), serial.into()),
        ],
    }
}

/// A GUID as sysfs writes it, such as `0c42:a103:0000:0010`.
fn with_colons(guid: u64) -> String {
    [48, 32, 16, 0]
        .map(|shift| format!("{:04x}", guid >> shift & 0xffff))
        .join(":")
}
