//! Failures that people have reported on GPU nodes, each beside a look-alike that must pass.

use crate::support::{NONE, analyse, findings, problems, project, source_of};
use rdmascope::checks::Status;
use rdmascope::data::PciAddress;
use rdmascope::data::pci::Function;
use rdmascope::model::Options;
use rdmascope::model::pairing::Pair;
use rdmascope::report::Analysis;
use rdmascope::sim::demo::{self, Scene};
use rdmascope::sim::server::{ACS_CONTROL, LINK_CAPABILITIES, LINK_CONTROL2, Server};
use rdmascope::snapshot::{Part, Snapshot};
use std::sync::Arc;

const PEERMEM: [&str; 2] = ["/sys/module/nvidia_peermem", "/sys/kernel/mm/memory_peers"];

fn read(edit: impl FnOnce(&mut Server)) -> Snapshot {
    let Scene { mut server, subnet } = demo::healthy();
    edit(&mut server);
    source_of(Scene { server, subnet })
        .collect(&[Part::PCI, Part::Host, Part::RDMA])
        .unwrap()
}

fn judge(edit: impl FnOnce(&mut Server)) -> Vec<String> {
    problems(&analyse(read(edit)))
}

fn with_notes(edit: impl FnOnce(&mut Server)) -> Vec<String> {
    findings(&analyse(read(edit)), Status::Note)
}

fn at(address: &str) -> PciAddress {
    address.parse().unwrap()
}

fn set_acs(server: &mut Server, port: &str, control: u8) {
    server.poke(at(port), ACS_CONTROL, &[control]);
}

fn functions(snapshot: &mut Snapshot) -> &mut Vec<Function> {
    &mut Arc::make_mut(&mut snapshot.pci.data).functions
}

fn function<'a>(snapshot: &'a mut Snapshot, address: &str) -> &'a mut Function {
    functions(snapshot)
        .iter_mut()
        .find(|function| function.address == at(address))
        .unwrap()
}

fn enable_ats(server: &mut Server) {
    for nic in server.nics.clone() {
        server.poke(nic, 0x103, &[0x14]);
        server.poke(nic, 0x140, &[0x0f, 0, 1, 0, 0x20, 0, 0, 0x80]);
    }
}

/// With their ports, as on a server that was built without them.
fn remove_nics(server: &mut Server, nics: &[usize]) {
    for nic in nics {
        let port = server.port_above(server.nics[*nic]);
        server.files.remove(&port.sysfs_folder());
    }
    for &nic in nics {
        server.files.remove(&server.nics[nic].sysfs_folder());
    }
}

fn become_guest(server: &mut Server) {
    server.put(
        "/proc",
        &[("cpuinfo", "cpu family\t: 6\nflags\t\t: fpu hypervisor")],
    );
}

#[test]
fn case_1_acs_on_a_switch_names_the_port_and_the_pair() {
    for bit in [0x04, 0x08, 0x20] {
        let analysis = analyse(read(|server| set_acs(server, "17:03.0", bit)));
        assert_eq!(problems(&analysis), ["FAIL acs.redirect 0000:17:03.0"]);
        assert_eq!(
            analysis
                .verdict
                .get(0)
                .subjects
                .iter()
                .map(ToString::to_string)
                .collect::<Vec<_>>(),
            ["0000:17:03.0", "0000:1a:00.0", "0000:1b:00.0"]
        );
    }
    assert_eq!(
        judge(|server| set_acs(server, "17:04.0", 0x1d)),
        ["WARN acs.peer-redirect 0000:17:04.0"]
    );
}

#[test]
fn case_2_only_redirects_on_a_real_path_count() {
    assert_eq!(
        judge(|server| set_acs(server, "17:00.0", 0x1d)),
        ["FAIL acs.redirect 0000:17:00.0"]
    );
    assert_eq!(judge(|server| set_acs(server, "17:00.0", 0x11)), NONE);
    assert_eq!(judge(|server| set_acs(server, "30:01.0", 0x1d)), NONE);
}

#[test]
fn case_3_root_ports_matter_between_gpus_that_share_no_switch() {
    assert_eq!(
        judge(|server| set_acs(server, "15:01.0", 0x1d)),
        ["WARN acs.peer-redirect 0000:15:01.0"]
    );
    let mut one_switch = read(|server| set_acs(server, "15:01.0", 0x1d));
    functions(&mut one_switch).retain(|function| function.address.bus < 0x20);
    assert_eq!(problems(&analyse(one_switch)), NONE);
}

#[test]
fn case_4_data_direct_needs_its_own_bits_and_all_off_is_wrong() {
    let judge = |edit: fn(&mut Snapshot)| {
        let mut snapshot =
            rdmascope::backend::files::open(&project("tests/rig/rdma_topo/grace-dma/dump.json"))
                .unwrap();
        edit(&mut snapshot);
        problems(&analyse(snapshot))
    };
    fn control(snapshot: &mut Snapshot, port: &str, value: u8) {
        let config = function(snapshot, port).config.as_mut().unwrap();
        let mut bytes = config.to_vec();
        bytes[0x156] = value;
        *config = rdmascope::data::Blob::new(bytes);
    }
    assert_eq!(judge(|_| ()), NONE);
    assert_eq!(
        judge(|snapshot| control(snapshot, "0008:00:00.0", 0x1d)),
        ["FAIL acs.layout 0008:00:00.0"]
    );
    assert_eq!(
        judge(|snapshot| control(snapshot, "0008:02:01.0", 0)),
        ["FAIL acs.layout 0008:02:01.0"]
    );
    assert_eq!(
        judge(|snapshot| function(snapshot, "0008:03:00.0").iommu_group = Some(99)),
        ["FAIL iommu.group 0008:03:00.0"]
    );
    let without_gpu = judge(|snapshot| {
        functions(snapshot).retain(|function| function.address != at("0008:06:00.0"));
        control(snapshot, "0009:00:00.0", 0x1d);
    });
    assert_eq!(
        without_gpu,
        [
            "FAIL pcie.missing 0008:05:00.0",
            "FAIL acs.layout 0009:00:00.0"
        ]
    );
}

#[test]
fn case_5_a_virtualised_host_needs_ats_and_direct_translation() {
    let host = |nic_port: u8| {
        judge(|server| {
            enable_ats(server);
            set_acs(server, "17:00.0", 0x1d);
            set_acs(server, "17:01.0", nic_port);
        })
    };
    assert_eq!(host(0x1d), ["FAIL acs.direct-translated 0000:17:01.0"]);
    assert_eq!(host(0x5d), NONE);
    let as_virtualised = Options {
        virtualised: Some(true),
        ..Options::default()
    };
    assert_eq!(
        problems(&Analysis::of(read(|_| ()), &as_virtualised)),
        ["FAIL ats.state 0000:19:00.0"]
    );
    assert_eq!(judge(become_guest), ["UNKNOWN acs.guest"]);
}

#[test]
fn case_6_the_domain_type_decides_and_not_the_command_line() {
    let judge = |domain: &str, command_line: &str| {
        judge(|server| {
            server.put("/sys/kernel/iommu_groups/4", &[("type", domain)]);
            server.link(
                &format!("{}/iommu_group", server.real_path(server.gpus[0])),
                "/sys/kernel/iommu_groups/4",
            );
            server.put("/proc", &[("cmdline", command_line)]);
        })
    };
    assert_eq!(
        judge("DMA-FQ", "iommu=pt"),
        ["FAIL iommu.mode 0000:18:00.0"]
    );
    assert_eq!(judge("identity", "intel_iommu=on"), NONE);
}

#[test]
fn case_7_a_slow_hop_in_the_middle_fails_and_a_slower_slot_does_not() {
    assert_eq!(
        judge(|server| server.train(at("16:00.0"), 4, 16)),
        ["FAIL pcie.speed 0000:16:00.0"]
    );
    let in_slower_slot = with_notes(|server| {
        server.set_link(at("17:00.0"), LINK_CAPABILITIES, 4, 16);
        server.train(at("18:00.0"), 4, 16);
    });
    assert_eq!(in_slower_slot, ["NOTE pcie.slot 0000:18:00.0"]);
}

#[test]
fn case_8_a_gpu_may_idle_but_not_be_pinned_or_narrow() {
    let slow = |control: u8| {
        judge(|server| {
            server.train(server.gpus[0], 2, 16);
            server.poke(server.gpus[0], LINK_CONTROL2, &[control]);
        })
    };
    assert_eq!(slow(0x05), NONE);
    assert_eq!(slow(0x25), ["FAIL pcie.speed 0000:18:00.0"]);
    assert_eq!(slow(0x02), ["FAIL pcie.speed 0000:18:00.0"]);
    assert_eq!(
        judge(|server| server.train(server.gpus[0], 1, 8)),
        ["FAIL pcie.width 0000:18:00.0"]
    );
}

#[test]
fn case_9_peermem_may_be_missing_where_dma_buf_can_work() {
    let without_peermem = |driver: &str| {
        judge(|server| {
            PEERMEM.iter().for_each(|path| server.files.remove(path));
            server.put("/proc/driver/nvidia", &[("version", driver)]);
        })
    };
    assert_eq!(
        without_peermem("NVRM version: NVIDIA UNIX x86_64 Kernel Module  535.1"),
        ["FAIL gpudirect.peer-memory"]
    );
    assert_eq!(
        without_peermem("NVRM version: NVIDIA UNIX Open Kernel Module for x86_64  570.86"),
        NONE
    );
}

#[test]
fn case_10_old_nccl_misses_a_module_with_no_peer_entry() {
    assert_eq!(
        with_notes(|server| server.files.remove(PEERMEM[1])),
        ["NOTE gpudirect.peer-memory"]
    );
    assert_eq!(with_notes(|_| ()), NONE);
}

#[test]
fn case_11_a_two_level_broadcom_switch_is_one_switch() {
    // Puts a second level of bridges between the first switch and its second GPU.
    let distances = |ids: (u16, u16)| {
        let mut snapshot = read(|_| ());
        let level = |snapshot: &mut Snapshot, like: &str, address: &str, parent: &str| Function {
            address: at(address),
            parent: Some(at(parent)),
            vendor_id: Some(ids.0),
            device_id: Some(ids.1),
            ..function(snapshot, like).clone()
        };
        let inner = [
            level(&mut snapshot, "16:00.0", "1d:00.0", "17:02.0"),
            level(&mut snapshot, "17:02.0", "1e:00.0", "1d:00.0"),
        ];
        functions(&mut snapshot).extend(inner);
        let gpu = function(&mut snapshot, "1a:00.0");
        gpu.address = at("1f:00.0");
        gpu.parent = Some(at("1e:00.0"));
        let model = &analyse(snapshot).model;
        model
            .pairing
            .pairs()
            .take(2)
            .map(|Pair { nic, distance, .. }| {
                format!("{} {}", model.tree[nic].address, distance.name())
            })
            .collect::<Vec<_>>()
    };
    assert_eq!(
        distances((0x1000, 0xc030)),
        ["0000:19:00.0 PIX", "0000:1b:00.0 PIX"]
    );
    assert_eq!(
        distances((0x10b5, 0x8796)),
        ["0000:19:00.0 PIX", "0000:1b:00.0 PXB"]
    );
    let without = |nics: &[usize]| judge(|server| remove_nics(server, nics));
    assert_eq!(without(&[1]), ["WARN gpudirect.shared-nic 0000:18:00.0"]);
    assert_eq!(without(&[1, 3, 5, 7]), NONE);
}

#[test]
fn case_12_a_gpu_far_from_every_nic_is_a_warning_and_a_bmc_display_is_no_gpu() {
    assert_eq!(
        judge(|server| remove_nics(server, &[0, 1])),
        ["WARN gpudirect.distance 0000:18:00.0"]
    );
    let display = |vendor: u16, device: u16| {
        let mut snapshot = read(|_| ());
        let chip = function(&mut snapshot, "31:00.0");
        chip.vendor_id = Some(vendor);
        chip.device_id = Some(device);
        chip.class = Some(0x030000);
        chip.driver = None;
        problems(&analyse(snapshot))
    };
    assert_eq!(
        [display(0x1a03, 0x2000), display(0x1002, 0x515e)],
        [NONE, NONE]
    );
    for (vendor, device) in [(0x1002, 0x74a1), (0x8086, 0x0bd5)] {
        assert!(display(vendor, device).contains(&"WARN gpudirect.distance 0000:31:00.0".into()));
    }
}

#[test]
fn case_13_a_flat_tree_matters_in_a_guest() {
    let mut flat = read(become_guest);
    functions(&mut flat).retain(|function| function.class != Some(0x060400));
    for function in functions(&mut flat) {
        function.parent = None;
        function.numa_node = Some(-1);
    }
    assert_eq!(
        problems(&analyse(flat)),
        ["WARN gpudirect.flat-tree 0000:18:00.0", "UNKNOWN acs.guest"]
    );
    assert_eq!(judge(become_guest), ["UNKNOWN acs.guest"]);
}

#[test]
fn case_14_a_small_bar() {
    let with_bar = |end: &str| {
        judge(|server| {
            server.put(
                &server.gpus[1].sysfs_folder(),
                &[("resource", &format!("0x0000210000000000 {end} 0x14220c"))],
            )
        })
    };
    assert_eq!(
        with_bar("0x000021000fffffff"),
        ["WARN gpudirect.bar 0000:1a:00.0"]
    );
    assert_eq!(with_bar("0x00002103ffffffff"), NONE);
}

#[test]
fn case_20_a_nic_that_lost_its_devices_but_not_a_bond_member() {
    let without = |folders: &[&str]| {
        judge(|server| {
            server.files.remove("/sys/class/infiniband/mlx5_9");
            folders.iter().for_each(|name| {
                server
                    .files
                    .remove(&format!("{}/{name}", server.nics[9].sysfs_folder()))
            });
        })
    };
    assert_eq!(
        without(&["infiniband", "net"]),
        ["FAIL gpudirect.lost-nic 0000:b1:00.0"]
    );
    assert_eq!(without(&["infiniband"]), NONE);
    assert_eq!(
        judge(|server| server.poke(server.nics[0], 0, &[0xff; 4096])),
        ["FAIL pcie.unresponsive 0000:19:00.0"]
    );
}

#[test]
fn case_21_two_ports_can_outrun_one_slot() {
    let second_port = |state| {
        with_notes(|server| {
            server.put(
                "/sys/class/infiniband/mlx5_0/ports/2",
                &[("state", state), ("rate", "400 Gb/sec (4X NDR)")],
            )
        })
    };
    assert_eq!(second_port("4: ACTIVE"), ["NOTE pcie.slot 0000:19:00.0"]);
    assert_eq!(second_port("1: DOWN"), ["NOTE fabric.local-down mlx5_0"]);
}

#[test]
fn case_22_pcie_errors_fail_while_they_rise() {
    let counted = |earlier: u64| {
        let mut snapshot = read(|server| {
            let files = [
                ("aer_dev_correctable", "RxErr 0\nTOTAL_ERR_COR 0"),
                ("aer_dev_fatal", "DLP 3\nTOTAL_ERR_FATAL 3"),
            ];
            server.put(&at("15:01.0").sysfs_folder(), &files);
        });
        let port = function(&mut snapshot, "15:01.0");
        port.aer_earlier = port.aer.map(|counts| rdmascope::data::pci::AerCounts {
            fatal: earlier,
            ..counts
        });
        findings(&analyse(snapshot), Status::Note)
    };
    assert_eq!(counted(1), ["FAIL pcie.errors 0000:15:01.0"]);
    assert_eq!(counted(3), ["NOTE pcie.errors 0000:15:01.0"]);
}

#[test]
fn without_root_acs_is_unknown_and_links_are_still_judged() {
    for padded_to in [64, 4096] {
        let analysis = analyse(read(|server| {
            server.train(server.nics[0], 5, 4);
            let files = server.files.clone();
            for address in (&files as &dyn rdmascope::files::Files).names("/sys/bus/pci/devices") {
                let path = format!("/sys/bus/pci/devices/{address}/config");
                let mut header = (&files as &dyn rdmascope::files::Files)
                    .read(&path, 64)
                    .unwrap();
                header.resize(padded_to, 0);
                server.files.put(&path, header);
            }
        }));
        assert_eq!(
            problems(&analysis),
            [
                "FAIL pcie.width 0000:19:00.0",
                "UNKNOWN acs.unreadable 0000:15:01.0"
            ]
        );
        assert!(
            !findings(&analysis, Status::Ok)
                .iter()
                .any(|line| line.starts_with("OK acs."))
        );
    }
}

#[test]
fn a_sleeping_device_is_not_woken() {
    let mut snapshot =
        read(|server| server.put(&at("17:01.0").sysfs_folder(), &[("power_state", "D3cold")]));
    assert_eq!(function(&mut snapshot, "17:01.0").config, None);
    assert_eq!(
        problems(&analyse(snapshot)),
        ["UNKNOWN acs.unreadable 0000:17:01.0"]
    );
}

#[test]
fn d3cold_without_a_suspend_is_a_device_off_the_bus() {
    let found = judge(|server| {
        server.poke(server.gpus[0], 0, &[0xff; 4096]);
        server.put(
            &server.gpus[0].sysfs_folder(),
            &[
                ("power_state", "D3cold"),
                ("power/runtime_status", "active"),
            ],
        );
    });
    assert_eq!(found, ["FAIL pcie.unresponsive 0000:18:00.0"]);
}

#[test]
fn a_gpu_or_its_nic_that_jobs_cannot_see_is_reported() {
    let without = |address: &str, names: &[&str]| {
        judge(|server| {
            names.iter().for_each(|name| {
                server
                    .files
                    .remove(&format!("{}/{name}", server.real_path(at(address))))
            })
        })
    };
    assert_eq!(
        without("18:00.0", &["driver"]),
        ["FAIL gpudirect.no-driver 0000:18:00.0"]
    );
    let without_rdma = |names: &[&str]| {
        judge(|server| {
            server.files.remove("/sys/class/infiniband/mlx5_1");
            names.iter().for_each(|name| {
                server
                    .files
                    .remove(&format!("{}/{name}", server.real_path(server.nics[1])))
            });
        })
    };
    assert_eq!(
        without_rdma(&["infiniband", "net", "driver"]),
        ["FAIL gpudirect.no-driver 0000:1b:00.0"]
    );
    assert_eq!(
        without_rdma(&["infiniband"]),
        ["WARN gpudirect.lost-nic 0000:1b:00.0"]
    );
}

#[test]
fn a_slow_port_stays_with_its_gpu_and_is_never_called_fine() {
    let slowed = |count: usize, rate: &str| {
        analyse(read(|server| {
            (0..count).for_each(|nic| {
                server.put(
                    &format!("/sys/class/infiniband/mlx5_{nic}/ports/1"),
                    &[("rate", rate)],
                )
            })
        }))
    };
    assert_eq!(
        problems(&slowed(1, "100 Gb/sec (1X NDR)")),
        ["WARN fabric.local-slow mlx5_0"]
    );
    assert_eq!(problems(&slowed(8, "100 Gb/sec (1X NDR)")).len(), 8);
    let mostly_slow = findings(&slowed(7, "200 Gb/sec (2X NDR)"), Status::Ok);
    assert!(
        mostly_slow.contains(&"NOTE fabric.local-slow mlx5_0".into()),
        "{mostly_slow:?}"
    );
    assert!(!mostly_slow.contains(&"OK fabric.local-slow".into()));
}

#[test]
fn ats_on_a_gpu_does_not_make_a_host_virtualised_and_on_a_nic_it_says_so() {
    let with_gpu_ats = judge(|server| {
        server.nics = server.gpus.clone();
        enable_ats(server);
        set_acs(server, "15:01.0", 0x1d);
    });
    assert_eq!(with_gpu_ats, ["WARN acs.peer-redirect 0000:15:01.0"]);
    assert_eq!(with_notes(enable_ats), ["NOTE ats.state"]);
}

#[test]
fn an_arm_guest_is_known_by_its_maker() {
    let made_by = |vendor: &str| {
        judge(|server| {
            server.put(
                "/proc",
                &[("cpuinfo", "CPU implementer\t: 0x41\nCPU part\t: 0xd4f")],
            );
            server.put("/sys/class/dmi/id", &[("sys_vendor", vendor)]);
        })
    };
    assert_eq!(made_by("QEMU"), ["UNKNOWN acs.guest"]);
    assert_eq!(made_by("NVIDIA"), NONE);
}

#[test]
fn a_port_of_unknown_link_layer_is_not_taken_for_infiniband() {
    let snapshot = read(|server| {
        server.put(
            "/sys/class/infiniband/mlx5_0/ports/1",
            &[("link_layer", "Unknown")],
        )
    });
    assert_eq!(
        [
            snapshot.rdma[0].ports[0].ethernet,
            snapshot.rdma[1].ports[0].ethernet
        ],
        [true, false]
    );
}
