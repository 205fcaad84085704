//! Each command's JSON has the keys that docs/formats.md lists.

use crate::support::Folder;

struct Case {
    command: &'static str,
    status: i32,
    /// A JSON pointer to an object, and the keys that it must have.
    objects: &'static [(&'static str, &'static str)],
}

const CASES: &[Case] = &[
    Case {
        command: "check",
        status: 100,
        objects: &[(
            "/findings/0",
            "id status subjects message evidence consequence fix commands",
        )],
    },
    Case {
        command: "host",
        status: 0,
        objects: &[
            ("", "name kernel command_line system_guid"),
            ("/cpu", "family model"),
            ("/rdma_devices/0", "name kind pci vendor_id device_id ports"),
        ],
    },
    Case {
        command: "pci",
        status: 0,
        objects: &[
            (
                "/functions/0",
                "address parent role acs_control acs_capable ats_enabled link",
            ),
            (
                "/functions/0",
                "max_link numa_node iommu_group driver devices vpd",
            ),
        ],
    },
    Case {
        command: "paths",
        status: 0,
        objects: &[
            ("", "nccl_ib_hca"),
            ("/gpus/0", "pci nics hops switch_port narrowest"),
            ("/gpus/0/nics/0", "pci distance"),
        ],
    },
    Case {
        command: "paths --matrix",
        status: 0,
        objects: &[("", "gpus nccl_ib_hca matrix")],
    },
    Case {
        command: "discover",
        status: 3,
        objects: &[
            ("", "skipped"),
            ("/nodes/0", "guid kind name"),
            ("/nodes/0/ports/0", "number state rate lid peer"),
        ],
    },
    Case {
        command: "links leaf-04",
        status: 3,
        objects: &[(
            "/ports/0",
            "subject name state rate lid peer peer_name finding",
        )],
    },
    Case {
        command: "counters --interval 0.05",
        status: 3,
        objects: &[
            ("", "interval"),
            ("/ports/0", "subject counters saturated rises"),
            ("/ports/0/counters", "symbol_error port_xmit_data"),
        ],
    },
    Case {
        command: "trace 1 'gpu-064 mlx5_7'",
        status: 0,
        objects: &[("", "method stopped"), ("/hops/0", "from to rate")],
    },
    Case {
        command: "cc",
        status: 0,
        objects: &[
            ("", "parameters"),
            ("/devices/0", "name parent"),
            ("/devices/0/values", "rp_time_reset"),
        ],
    },
    Case {
        command: "cc set rp_gd=10 --all --yes",
        status: 0,
        objects: &[
            ("", "changes applied"),
            ("/changes/0", "device name before after"),
        ],
    },
    Case {
        command: "setpci-acs -n",
        status: 0,
        objects: &[
            ("", "changes applied"),
            ("/changes/0", "device name before after"),
        ],
    },
    Case {
        command: "write-grub-acs -n",
        status: 0,
        objects: &[("", "entries")],
    },
];

#[test]
fn every_command_prints_one_versioned_object_with_its_keys() {
    let folder = Folder::new();
    for Case {
        command,
        status,
        objects,
    } in CASES
    {
        let ran = folder.sh(&format!("rdmascope {command} --demo --json"));
        let json = ran.exits(*status).json();
        assert_eq!(json["version"], 1, "{command}");
        assert!(json["gaps"].is_array(), "{command}");
        for (pointer, keys) in *objects {
            for key in keys.split(' ') {
                let path = format!("{pointer}/{key}");
                assert!(json.pointer(&path).is_some(), "{command} has no {path}");
            }
        }
    }
}

#[test]
fn the_matrix_and_the_grub_entries_hold_the_demos_devices() {
    let folder = Folder::new();
    for (command, key, text) in [
        ("paths --matrix", "matrix", "PIX"),
        ("write-grub-acs -n", "entries", "0000:4a:01.0"),
    ] {
        let ran = folder.sh(&format!("rdmascope {command} --demo --json"));
        let value = ran.exits(0).json()[key].to_string();
        assert!(value.contains(text), "{command}: {value}");
    }
}

#[test]
fn every_command_can_keep_to_ascii() {
    let folder = Folder::new();
    for Case {
        command, status, ..
    } in CASES
    {
        let ran = folder.sh(&format!("rdmascope --demo --ascii {command}"));
        let text = ran.exits(*status).out;
        assert!(!text.is_empty() && text.is_ascii(), "{command}: {text}");
    }
}

#[test]
fn only_a_port_with_no_neighbour_has_the_key_unreached() {
    let ran = Folder::new().sh("rdmascope --demo discover --json");
    let json = ran.exits(3).json();
    let mut unreached = Vec::new();
    for node in json["nodes"].as_array().unwrap() {
        for port in node["ports"].as_array().unwrap() {
            if port.get("unreached").is_some() {
                unreached.push(format!("{} {}", node["name"], port["number"]));
            }
        }
    }
    assert_eq!(unreached, ["\"leaf-04\" 19"]);
}
