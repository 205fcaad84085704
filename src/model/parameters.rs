//! What is known of each DCQCN parameter. No value is recommended here.

use std::ops::RangeInclusive;

/// One congestion parameter of mlx5.
pub struct Parameter {
    /// Its file under `cc_params` in debugfs.
    pub name: &'static str,
    /// The width of its field. The driver drops higher bits in silence.
    pub bits: u32,
    /// The widest range that NVIDIA's documents give.
    pub range: RangeInclusive<u32>,
    pub unit: &'static str,
    pub meaning: &'static str,
    /// Its file under OFED's `ecn` folder.
    pub ofed: Option<&'static str>,
    /// Its twin in flash, less the `_P1` or `_P2`.
    pub mlxconfig: Option<&'static str>,
    /// Its partner, and the value that writing this one forces on it. See [`coupling`].
    pub also_sets: Option<Coupling>,
}

/// What a write to one parameter of a pair does to the other.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Coupling {
    pub partner: &'static str,
    pub forced: u32,
}

impl Parameter {
    /// The largest value that its field holds.
    pub fn widest(&self) -> u32 {
        u32::MAX >> (u32::BITS - self.bits)
    }

    /// As in "0 to 63".
    pub(crate) fn range_text(&self) -> String {
        format!("{} to {}", self.range.start(), self.range.end())
    }

    /// Whether OFED's file or mlxconfig's setting has this name, which is in lower case.
    fn has_alias(&self, name: &str) -> bool {
        let ofed_file = self.ofed.and_then(|path| path.rsplit('/').next());
        ofed_file == Some(name)
            || self
                .mlxconfig
                .is_some_and(|setting| setting.eq_ignore_ascii_case(name))
    }
}

/// The parameter that has our name `name`.
pub(crate) fn named(name: &str) -> Option<&'static Parameter> {
    let by_priority = || ENABLES.iter().find(|enable| name.starts_with(enable.name));
    ALL.iter()
        .find(|parameter| parameter.name == name)
        .or_else(by_priority)
}

/// None unless `name` is one of a pair.
pub fn coupling(name: &str) -> Option<Coupling> {
    named(name)?.also_sets
}

/// Our name for a file under `ecn`.
pub(super) fn name_of_ofed_file(file: &str) -> String {
    match ALL.iter().find(|parameter| parameter.ofed == Some(file)) {
        Some(parameter) => parameter.name.to_owned(),
        None => file.trim_start_matches("roce_").replace('/', "_"),
    }
}

/// Takes off the `_P1` or `_P2` by which mlxconfig names a port of a card.
pub(crate) fn split_port(typed: &str) -> (&str, Option<u8>) {
    match typed.rsplit_once('_') {
        Some((name, "P1" | "p1")) => (name, Some(1)),
        Some((name, "P2" | "p2")) => (name, Some(2)),
        _ => (typed, None),
    }
}

/// Our name for what someone typed, which may be OFED's or mlxconfig's name, in any case.
pub(crate) fn canonical_name(typed: &str) -> String {
    let (bare_name, _) = split_port(typed);
    let name = bare_name.to_lowercase().replace('-', "_");
    match ALL.iter().find(|parameter| parameter.has_alias(&name)) {
        Some(parameter) => parameter.name.to_owned(),
        None => name,
    }
}

/// The parameters in `cc_params`, in the order in which they are shown and written.
pub static ALL: [Parameter; 22] = [
    Parameter {
        name: "rp_clamp_tgt_rate",
        bits: 1,
        range: 0..=1,
        unit: "flag",
        meaning: "On every CNP, lower the target rate to the present rate",
        ofed: Some("roce_rp/clamp_tgt_rate"),
        mlxconfig: Some("CLAMP_TGT_RATE"),
        also_sets: None,
    },
    Parameter {
        name: "rp_clamp_tgt_rate_ati",
        bits: 1,
        range: 0..=1,
        unit: "flag",
        meaning: "Lower the target rate too if the timer caused the last increase",
        ofed: Some("roce_rp/clamp_tgt_rate_after_time_inc"),
        mlxconfig: Some("CLAMP_TGT_RATE_AFTER_TIME_INC"),
        also_sets: None,
    },
    Parameter {
        name: "rp_time_reset",
        bits: 32,
        range: 0..=131_071,
        unit: "us",
        meaning: "Time without a CNP that earns one rate increase",
        ofed: Some("roce_rp/rpg_time_reset"),
        mlxconfig: Some("RPG_TIME_RESET"),
        also_sets: None,
    },
    Parameter {
        name: "rp_byte_reset",
        bits: 32,
        range: 0..=32_767,
        unit: "bytes",
        meaning: "Data sent without a CNP that earns one rate increase; 0 is off. Some sources \
                  count 64-byte units",
        ofed: Some("roce_rp/rpg_byte_reset"),
        mlxconfig: Some("RPG_BYTE_RESET"),
        also_sets: None,
    },
    Parameter {
        name: "rp_threshold",
        bits: 32,
        range: 0..=31,
        unit: "steps",
        meaning: "Increases before recovery moves to its next phase",
        ofed: Some("roce_rp/rpg_threshold"),
        mlxconfig: Some("RPG_THRESHOLD"),
        also_sets: None,
    },
    Parameter {
        name: "rp_ai_rate",
        bits: 32,
        range: 0..=131_071,
        unit: "Mb/s",
        meaning: "Size of each increase in the additive phase",
        ofed: Some("roce_rp/rpg_ai_rate"),
        mlxconfig: Some("RPG_AI_RATE"),
        also_sets: None,
    },
    Parameter {
        name: "rp_max_rate",
        bits: 32,
        range: 0..=u32::MAX,
        unit: "Mb/s",
        meaning: "Rate at which a flow stops being limited, not a cap; 0 is the port's speed",
        ofed: Some("roce_rp/rpg_max_rate"),
        mlxconfig: Some("RPG_MAX_RATE"),
        also_sets: None,
    },
    Parameter {
        name: "rp_hai_rate",
        bits: 32,
        range: 0..=131_071,
        unit: "Mb/s",
        meaning: "Size of each increase in the hyper phase",
        ofed: Some("roce_rp/rpg_hai_rate"),
        mlxconfig: Some("RPG_HAI_RATE"),
        also_sets: None,
    },
    Parameter {
        name: "rp_min_dec_fac",
        bits: 32,
        range: 0..=100,
        unit: "%",
        meaning: "Share of the rate that survives the deepest single cut",
        ofed: Some("roce_rp/rpg_min_dec_fac"),
        mlxconfig: Some("RPG_MIN_DEC_FAC"),
        also_sets: None,
    },
    Parameter {
        name: "rp_min_rate",
        bits: 32,
        range: 1..=u32::MAX,
        unit: "Mb/s",
        meaning: "Lowest rate that a queue pair is cut to; at most the line rate",
        ofed: Some("roce_rp/rpg_min_rate"),
        mlxconfig: Some("RPG_MIN_RATE"),
        also_sets: None,
    },
    Parameter {
        name: "rp_rate_to_set_on_first_cnp",
        bits: 32,
        range: 0..=u32::MAX,
        unit: "Mb/s",
        meaning: "Rate that a flow drops to at its first CNP, at most the line rate; 0 lets the \
                  device choose",
        ofed: Some("roce_rp/rate_to_set_on_first_cnp"),
        mlxconfig: Some("RATE_TO_SET_ON_FIRST_CNP"),
        also_sets: None,
    },
    Parameter {
        name: "rp_dce_tcp_g",
        bits: 32,
        range: 0..=1023,
        unit: "/1024",
        meaning: "Weight that smooths alpha, the estimate of congestion",
        ofed: Some("roce_rp/dce_tcp_g"),
        mlxconfig: Some("DCE_TCP_G"),
        also_sets: None,
    },
    Parameter {
        name: "rp_dce_tcp_rtt",
        bits: 32,
        range: 1..=131_071,
        unit: "us",
        meaning: "Time between updates of alpha",
        ofed: Some("roce_rp/dce_tcp_rtt"),
        mlxconfig: Some("DCE_TCP_RTT"),
        also_sets: None,
    },
    Parameter {
        name: "rp_rate_reduce_monitor_period",
        bits: 32,
        range: 1..=u32::MAX,
        unit: "us",
        meaning: "Shortest time from one cut to the next",
        ofed: Some("roce_rp/rate_reduce_monitor_period"),
        mlxconfig: Some("RATE_REDUCE_MONITOR_PERIOD"),
        also_sets: None,
    },
    Parameter {
        name: "rp_initial_alpha_value",
        bits: 32,
        range: 1..=1023,
        unit: "/1024",
        meaning: "Alpha when a flow gets its first CNP",
        ofed: Some("roce_rp/initial_alpha_value"),
        mlxconfig: Some("INITIAL_ALPHA_VALUE"),
        also_sets: None,
    },
    Parameter {
        name: "rp_gd",
        bits: 32,
        range: 0..=15,
        unit: "log2",
        meaning: "Each cut takes alpha / 2^value off the rate. DOCA's guide allows only 10 and \
                  11",
        ofed: Some("roce_rp/rpg_gd"),
        mlxconfig: Some("RPG_GD"),
        also_sets: None,
    },
    Parameter {
        name: "np_min_time_between_cnps",
        bits: 32,
        range: 0..=131_071,
        unit: "us",
        meaning: "Shortest time from one CNP sent to the next",
        ofed: Some("roce_np/min_time_between_cnps"),
        mlxconfig: Some("MIN_TIME_BETWEEN_CNPS"),
        also_sets: None,
    },
    Parameter {
        name: "np_cnp_dscp",
        bits: 6,
        range: 0..=63,
        unit: "DSCP",
        meaning: "DSCP on the CNPs that this NIC sends",
        ofed: Some("roce_np/cnp_dscp"),
        mlxconfig: Some("CNP_DSCP"),
        also_sets: None,
    },
    Parameter {
        name: "np_cnp_prio_mode",
        bits: 1,
        range: 0..=1,
        unit: "flag",
        meaning: "1: a CNP has the priority of the packet behind it. 0: it has np_cnp_prio",
        ofed: None,
        mlxconfig: Some("CNP_RES_PRIO_MODE"),
        also_sets: Some(Coupling {
            partner: "np_cnp_prio",
            forced: 0,
        }),
    },
    Parameter {
        name: "np_cnp_prio",
        bits: 3,
        range: 0..=7,
        unit: "priority",
        meaning: "802.1p priority on the CNPs that this NIC sends",
        ofed: Some("roce_np/cnp_802p_prio"),
        mlxconfig: Some("CNP_802P_PRIO"),
        also_sets: Some(Coupling {
            partner: "np_cnp_prio_mode",
            forced: 0,
        }),
    },
    Parameter {
        name: "rtt_resp_dscp_valid",
        bits: 1,
        range: 0..=1,
        unit: "flag",
        meaning: "Whether rtt_resp_dscp is used. The nearest flash setting is \
                  ROCE_RTT_RESP_DSCP_MODE",
        ofed: None,
        mlxconfig: None,
        also_sets: Some(Coupling {
            partner: "rtt_resp_dscp",
            forced: 0,
        }),
    },
    Parameter {
        name: "rtt_resp_dscp",
        bits: 6,
        range: 0..=63,
        unit: "DSCP",
        meaning: "DSCP put on RTT responses",
        ofed: None,
        mlxconfig: Some("ROCE_RTT_RESP_DSCP"),
        also_sets: Some(Coupling {
            partner: "rtt_resp_dscp_valid",
            forced: 1,
        }),
    },
];

/// OFED has one of each for every priority, whose number ends the name and the path.
static ENABLES: [Parameter; 2] = [
    Parameter {
        name: "rp_enable_",
        bits: 1,
        range: 0..=1,
        unit: "flag",
        meaning: "Whether senders on this priority react to CNPs",
        ofed: Some("roce_rp/enable/"),
        mlxconfig: None,
        also_sets: None,
    },
    Parameter {
        name: "np_enable_",
        bits: 1,
        range: 0..=1,
        unit: "flag",
        meaning: "Whether ECN marks on this priority are answered with CNPs",
        ofed: Some("roce_np/enable/"),
        mlxconfig: None,
        also_sets: None,
    },
];

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ofeds_and_mlxconfigs_names_lead_to_ours() {
        assert_eq!(canonical_name("cnp_802p_prio"), "np_cnp_prio");
        assert_eq!(canonical_name("CNP_RES_PRIO_MODE_P2"), "np_cnp_prio_mode");
        assert_eq!(canonical_name("RP-GD"), "rp_gd");
        assert_eq!(name_of_ofed_file("roce_rp/rpg_gd"), "rp_gd");
        assert_eq!(name_of_ofed_file("roce_rp/enable/3"), "rp_enable_3");
        assert_eq!(named("rp_enable_3").unwrap().widest(), 1);
    }

    #[test]
    fn each_partner_is_coupled_back() {
        let mut coupled = 0;
        for parameter in &ALL {
            if let Some(Coupling { partner, .. }) = coupling(parameter.name) {
                assert_eq!(coupling(partner).unwrap().partner, parameter.name);
                coupled += 1;
            }
        }
        assert_eq!(coupled, 4);
    }
}
