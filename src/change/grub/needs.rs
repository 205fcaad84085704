//! Which ports would be wrong after a boot with no ACS option. That a port is right now does not say so: someone may
//! have mended it, or this boot may have had an option that the next will lack.

use super::options::AcsOptions;
use crate::change::ChangeKind;
use crate::change::journal::Journal;
use crate::model::Model;
use crate::model::acs::{Pattern, REDIRECT, Reason, Requirement, requirements};
use crate::model::layout::is_kernel_default;
use crate::model::tree::{Id, Tree};

/// SV, RR, CR and UF, which the kernel turns on wherever there is an IOMMU.
const KERNEL_BITS: u16 = 0x1d;
const KNOWN_BITS: u16 = 0x7f;

/// A port whose ACS bits a boot option must set.
pub struct Need {
    pub port: Id,
    required: Pattern,
    /// For `config_acs`.
    pub pattern: Pattern,
    /// The bits that are on, or have been, or that the kernel turns on.
    seen_on: u16,
    /// It needs an entry only to override another.
    pub is_kernel_default: bool,
}

impl Need {
    /// Whether `disable_acs_redir`, which clears RR, CR and EC and nothing else, gives the port what it needs.
    pub fn is_clearing_enough(&self) -> bool {
        self.required.on == 0 && self.required.off & self.seen_on & !REDIRECT == 0
    }

    pub fn is_met_by(&self, options: &AcsOptions, tree: &Tree, has_config_acs: bool) -> bool {
        if let Some(given) = options
            .pattern_for(tree, self.port)
            .filter(|_| has_config_acs)
        {
            let must_be_cleared = self.required.off & (self.seen_on | KERNEL_BITS);
            return self.required.on & !given.on == 0 && must_be_cleared & !given.off == 0;
        }
        if options.disables_redirect_on(tree, self.port) {
            return self.is_clearing_enough();
        }
        self.is_kernel_default
    }
}

/// What is known of how the ports came to be as they are.
pub struct Evidence<'a> {
    pub model: &'a Model,
    pub journal: Option<&'a Journal>,
    /// From the command line that was booted, and from GRUB's settings.
    pub options: &'a AcsOptions,
    /// Also the ports that only draw a warning.
    pub with_peers: bool,
    /// Also the ports with no sign of ever having been wrong.
    pub every_port: bool,
}

#[derive(Default)]
pub struct Needs {
    pub ports: Vec<Need>,
    /// How many ports are left out because nothing shows that they would be wrong.
    pub presumed_right: usize,
}

impl Evidence<'_> {
    pub fn needs(&self) -> Needs {
        let mut needs = Needs::default();
        let has_iommu = self
            .model
            .tree
            .pci
            .functions
            .iter()
            .any(|function| function.iommu_group.is_some());
        for (port, requirement) in requirements(self.model) {
            let Some(need) = self.need_of(port, requirement, has_iommu) else {
                continue;
            };
            if requirement.reason == Reason::Layout
                || self.every_port
                || self.may_be_wrong_at_boot(&need)
            {
                needs.ports.push(need);
            } else {
                needs.presumed_right += 1;
            }
        }
        needs
    }

    fn need_of(&self, port: Id, requirement: Requirement, has_iommu: bool) -> Option<Need> {
        let tree = &self.model.tree;
        let acs = tree[port].acs()?;
        let before_mending = self.control_before_mending(port);
        if !requirement.is_strict() && !self.with_peers && before_mending.is_none() {
            return None;
        }
        let by_kernel = if has_iommu {
            KERNEL_BITS & acs.capability
        } else {
            0
        };
        let seen_on = acs.control | before_mending.unwrap_or(0) | by_kernel;
        let mut required = requirement.pattern;
        if requirement.reason == Reason::Layout {
            let is_kernel_default = is_kernel_default(tree, port, required);
            return Some(Need {
                port,
                required,
                pattern: required,
                seen_on,
                is_kernel_default,
            });
        }
        required.on &= acs.capability;
        if required.on == 0 && required.off & (acs.capability | acs.control) == 0 {
            return None;
        }
        // An x means the firmware's value and not the kernel's, so the bits that are on now are spelled out.
        let pattern = Pattern {
            on: required.applied_to(acs.control) & KNOWN_BITS,
            off: required.off,
        };
        Some(Need {
            port,
            required,
            pattern,
            seen_on,
            is_kernel_default: false,
        })
    }

    /// What `setpci-acs` first found there.
    fn control_before_mending(&self, port: Id) -> Option<u16> {
        let address = self.model.tree[port].address;
        let entries = self
            .journal?
            .entries
            .iter()
            .filter(|entry| entry.kind == ChangeKind::Acs);
        let step = entries
            .flat_map(|entry| &entry.steps)
            .find(|step| step.device.parse() == Ok(address))?;
        Some(step.cells[0].before as u16)
    }

    fn may_be_wrong_at_boot(&self, need: &Need) -> bool {
        let tree = &self.model.tree;
        // SV and UF come on together with the redirects, and stay on when only those are cleared by hand.
        let has_redirected = need.seen_on & (KERNEL_BITS | REDIRECT) != 0;
        let has_entry = self.options.pattern_for(tree, need.port).is_some()
            || self.options.disables_redirect_on(tree, need.port);
        has_redirected || has_entry
    }
}
