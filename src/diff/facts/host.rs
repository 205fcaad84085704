//! The facts about the host's CPU and software.

use super::{About, Facts};
use crate::data::command_line::without_secrets;
use crate::data::host::Host;
use crate::diff::ChangeId;
use itertools::Itertools;

/// The kernel parameters that name a host's own disks and addresses.
const PER_HOST_PARAMETERS: [&str; 9] = [
    "BOOT_IMAGE=",
    "root=",
    "resume=",
    "ip=",
    "BOOTIF=",
    "rd.lvm",
    "rd.luks",
    "rd.md",
    "hostname=",
];

pub(super) fn add(facts: &mut Facts, host: &Host) {
    let mut about = About {
        facts,
        place: String::new(),
        name: String::new(),
        subject: None,
    };
    about.setting(ChangeId::HostKernel, "kernel", host.kernel.as_ref());
    about.setting(ChangeId::HostCpu, "CPU", host.cpu.name.as_ref());
    let release = host.nvidia_driver.as_deref().map(driver_release);
    about.setting(ChangeId::HostGpuDriver, "GPU driver", release);
    let words = host.command_line.as_deref().map(comparable_words);
    about.setting(ChangeId::HostCommandLine, "kernel command line", words);
    if host.kernel.is_some() {
        let lockdown = host.lockdown.as_deref().unwrap_or("none");
        about.setting(ChangeId::HostLockdown, "lockdown", Some(lockdown));
    }
    add_modules(&mut about, host);
}

fn add_modules(about: &mut About, host: &Host) {
    let Some(modules) = &host.modules else {
        return;
    };
    about.facts.exhaustive.insert(ChangeId::HostModule.into());
    let peers = format!("[{}]", host.memory_peers.iter().join(" "));
    about.setting(ChangeId::HostMemoryPeers, "memory peers", Some(peers));
    for (name, version) in modules {
        let module = format!("module {name}");
        about.setting(ChangeId::HostModule, &module, Some("loaded"));
        if !version.is_empty() {
            let detail = format!("{module} version");
            about.setting(ChangeId::HostModuleVersion, &detail, Some(version));
        }
    }
}

/// The rest of the banner says when and where the module was built.
fn driver_release(banner: &str) -> String {
    let is_version =
        |word: &str| word.contains('.') && word.starts_with(|c: char| c.is_ascii_digit());
    banner
        .split_whitespace()
        .filter(|word| *word == "Open" || is_version(word))
        .join(" ")
}

/// A kernel command line, less what differs between like hosts, or between an old dump and a new
/// one.
fn comparable_words(command_line: &str) -> String {
    let mut words = Vec::new();
    for word in without_secrets(command_line).split_whitespace() {
        if PER_HOST_PARAMETERS.iter().any(|own| word.starts_with(own)) {
            continue;
        }
        if word.ends_with('*') {
            // The length of a hidden value says nothing.
            words.push(format!("{}***", word.trim_end_matches('*')));
        } else {
            words.push(word.to_owned());
        }
    }
    words.join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_release_leaves_out_the_build() {
        let banner = "NVIDIA UNIX Open Kernel Module for x86_64  570.86.15  (root@a.b)  Mon 3";
        assert_eq!(driver_release(banner), "Open 570.86.15");
    }

    #[test]
    fn a_command_line_loses_the_hosts_disks_and_the_length_of_secrets() {
        let words = comparable_words("root=/dev/sda1 ro iommu=pt token=abcdefgh");
        assert_eq!(words, "ro iommu=pt token=***");
    }
}
