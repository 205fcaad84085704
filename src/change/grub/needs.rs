//! Which ports would be wrong after a boot with no ACS option. That a port is right now does not
//! say so: someone may have mended it, or this boot may have had an option that the next will lack.

use super::{AcsOptions, Request};
use crate::change::ChangeKind;
use crate::change::journal::Journal;
use crate::model::Model;
use crate::model::acs::{BITS, Pattern, REDIRECT, Reason, Requirement, requirements};
use crate::model::layout::is_kernel_default;
use crate::model::tree::{Id, Tree};

/// SV, RR, CR and UF, which the kernel turns on wherever there is an IOMMU.
const KERNEL_BITS: u16 = Pattern::ISOLATED.on;
const KNOWN_BITS: u16 = (1 << BITS.len()) - 1;

/// A port whose ACS bits a boot option must set.
pub(super) struct Need {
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
    /// Whether `disable_acs_redir`, which clears RR, CR and EC and nothing else, gives the port
    /// what it needs.
    pub fn is_clearing_enough(&self) -> bool {
        self.required.on == 0 && self.required.off & self.seen_on & !REDIRECT == 0
    }

    pub fn is_met_by(&self, options: &AcsOptions, tree: &Tree, has_config_acs: bool) -> bool {
        if has_config_acs && let Some(given) = options.pattern_for(tree, self.port) {
            return self.is_met_by_pattern(given);
        }
        if options.disables_redirect_on(tree, self.port) {
            return self.is_clearing_enough();
        }
        self.is_kernel_default
    }

    fn is_met_by_pattern(&self, given: Pattern) -> bool {
        let must_be_cleared = self.required.off & (self.seen_on | KERNEL_BITS);
        self.required.on & !given.on == 0 && must_be_cleared & !given.off == 0
    }
}

#[derive(Default)]
pub(super) struct Needs {
    pub ports: Vec<Need>,
    /// How many ports are left out because nothing shows that they would be wrong.
    pub presumed_right: usize,
}

/// What is known of how the ports came to be as they are.
pub(super) struct Evidence<'a> {
    pub model: &'a Model,
    pub journal: Option<&'a Journal>,
    /// From the command line that was booted, and from GRUB's settings.
    pub options: &'a AcsOptions,
}

impl Evidence<'_> {
    pub fn needs(&self, request: Request) -> Needs {
        let functions = &self.model.tree.pci.functions;
        let has_iommu = functions.iter().any(|each| each.iommu_group.is_some());
        let set_by_kernel = if has_iommu { KERNEL_BITS } else { 0 };
        let mut needs = Needs::default();
        for (port, requirement) in requirements(self.model) {
            let is_asked_for = requirement.is_strict()
                || request.with_peers
                || self.control_before_mending(port).is_some();
            if !is_asked_for {
                continue;
            }
            let Some(need) = self.need_of(port, requirement, set_by_kernel) else {
                continue;
            };
            if requirement.reason == Reason::Layout
                || request.every_port
                || self.may_be_wrong_at_boot(&need)
            {
                needs.ports.push(need);
            } else {
                needs.presumed_right += 1;
            }
        }
        needs
    }

    /// None if the port has none of the bits in question.
    fn need_of(&self, port: Id, requirement: Requirement, set_by_kernel: u16) -> Option<Need> {
        let tree = &self.model.tree;
        let acs = tree[port].acs()?;
        let before_mending = self.control_before_mending(port).unwrap_or(0);
        let mut need = Need {
            port,
            required: requirement.pattern,
            pattern: requirement.pattern,
            seen_on: acs.control | before_mending | (set_by_kernel & acs.capability),
            is_kernel_default: false,
        };
        if requirement.reason == Reason::Layout {
            need.is_kernel_default = is_kernel_default(tree, port, need.required);
            return Some(need);
        }
        need.required.on &= acs.capability;
        if need.required.on == 0 && need.required.off & (acs.capability | acs.control) == 0 {
            return None;
        }
        // An x means the firmware's value and not the kernel's, so the bits that are on now are
        // spelled out.
        need.pattern.on = need.required.applied_to(acs.control) & KNOWN_BITS;
        Some(need)
    }

    /// What `setpci-acs` first found there.
    fn control_before_mending(&self, port: Id) -> Option<u16> {
        let address = self.model.tree[port].address;
        let entries = &self.journal?.entries;
        let step = entries
            .iter()
            .filter(|entry| entry.kind == ChangeKind::Acs)
            .flat_map(|entry| &entry.steps)
            .find(|step| step.device.parse().ok() == Some(address))?;
        Some(step.main_cell().before as u16)
    }

    fn may_be_wrong_at_boot(&self, need: &Need) -> bool {
        let tree = &self.model.tree;
        // SV and UF come on together with the redirects, and stay on when only those are cleared
        // by hand.
        let has_redirected = need.seen_on & (KERNEL_BITS | REDIRECT) != 0;
        let has_entry = self.options.pattern_for(tree, need.port).is_some()
            || self.options.disables_redirect_on(tree, need.port);
        has_redirected || has_entry
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn need(required: &str, seen_on: u16) -> Need {
        Need {
            port: 0,
            required: Pattern::literal(required),
            pattern: Pattern::literal(required),
            seen_on,
            is_kernel_default: false,
        }
    }

    #[test]
    fn clearing_the_redirects_is_enough_unless_another_bit_must_change() {
        assert!(need("x0x00xx", 0x1d).is_clearing_enough());
        assert!(need("xx000x0", 0x0c).is_clearing_enough());
        assert!(!need("xx000x0", 0x1d).is_clearing_enough());
        assert!(!need("1xxxxxx", 0).is_clearing_enough());
    }

    #[test]
    fn an_entry_may_leave_out_a_bit_that_nothing_turns_on() {
        let without_egress_control = Pattern::literal("xxx00xx");
        assert!(need("x0x00xx", 0x1d).is_met_by_pattern(without_egress_control));
        assert!(!need("x0x00xx", 0x3d).is_met_by_pattern(without_egress_control));
    }
}
