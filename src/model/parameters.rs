//! What is known of each DCQCN parameter. No value is recommended here.

use std::ops::RangeInclusive;

pub struct Parameter {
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
    /// The value that writing this one forces on its partner.
    pub also_sets: Option<(&'static str, u32)>,
}

const ANY: u32 = u32::MAX;

const fn known(
    name: &'static str,
    bits: u32,
    range: RangeInclusive<u32>,
    unit: &'static str,
    [ofed, mlxconfig]: [&'static str; 2],
    meaning: &'static str,
) -> Parameter {
    let ofed = if ofed.is_empty() { None } else { Some(ofed) };
    let mlxconfig = if mlxconfig.is_empty() {
        None
    } else {
        Some(mlxconfig)
    };
    Parameter {
        name,
        bits,
        range,
        unit,
        meaning,
        ofed,
        mlxconfig,
        also_sets: None,
    }
}

#[rustfmt::skip]
pub static ALL: [Parameter; 22] = [
    known("rp_clamp_tgt_rate", 1, 0..=1, "flag", ["roce_rp/clamp_tgt_rate", "CLAMP_TGT_RATE"],
        "On every CNP, lower the target rate to the present rate"),
    known("rp_clamp_tgt_rate_ati", 1, 0..=1, "flag", ["roce_rp/clamp_tgt_rate_after_time_inc", "CLAMP_TGT_RATE_AFTER_TIME_INC"],
        "Lower the target rate too if the timer caused the last increase"),
    known("rp_time_reset", 32, 0..=131_071, "us", ["roce_rp/rpg_time_reset", "RPG_TIME_RESET"],
        "Time without a CNP that earns one rate increase"),
    known("rp_byte_reset", 32, 0..=32_767, "bytes", ["roce_rp/rpg_byte_reset", "RPG_BYTE_RESET"],
        "Data sent without a CNP that earns one rate increase; 0 is off. Some sources count 64-byte units"),
    known("rp_threshold", 32, 0..=31, "steps", ["roce_rp/rpg_threshold", "RPG_THRESHOLD"],
        "Increases before recovery moves to its next phase"),
    known("rp_ai_rate", 32, 0..=131_071, "Mb/s", ["roce_rp/rpg_ai_rate", "RPG_AI_RATE"],
        "Size of each increase in the additive phase"),
    known("rp_max_rate", 32, 0..=ANY, "Mb/s", ["roce_rp/rpg_max_rate", "RPG_MAX_RATE"],
        "Rate at which a flow stops being limited, not a cap; 0 is the port's speed"),
    known("rp_hai_rate", 32, 0..=131_071, "Mb/s", ["roce_rp/rpg_hai_rate", "RPG_HAI_RATE"],
        "Size of each increase in the hyper phase"),
    known("rp_min_dec_fac", 32, 0..=100, "%", ["roce_rp/rpg_min_dec_fac", "RPG_MIN_DEC_FAC"],
        "Share of the rate that survives the deepest single cut"),
    known("rp_min_rate", 32, 1..=ANY, "Mb/s", ["roce_rp/rpg_min_rate", "RPG_MIN_RATE"],
        "Lowest rate that a queue pair is cut to; at most the line rate"),
    known("rp_rate_to_set_on_first_cnp", 32, 0..=ANY, "Mb/s", ["roce_rp/rate_to_set_on_first_cnp", "RATE_TO_SET_ON_FIRST_CNP"],
        "Rate that a flow drops to at its first CNP, at most the line rate; 0 lets the device choose"),
    known("rp_dce_tcp_g", 32, 0..=1023, "/1024", ["roce_rp/dce_tcp_g", "DCE_TCP_G"],
        "Weight that smooths alpha, the estimate of congestion"),
    known("rp_dce_tcp_rtt", 32, 1..=131_071, "us", ["roce_rp/dce_tcp_rtt", "DCE_TCP_RTT"],
        "Time between updates of alpha"),
    known("rp_rate_reduce_monitor_period", 32, 1..=ANY, "us", ["roce_rp/rate_reduce_monitor_period", "RATE_REDUCE_MONITOR_PERIOD"],
        "Shortest time from one cut to the next"),
    known("rp_initial_alpha_value", 32, 1..=1023, "/1024", ["roce_rp/initial_alpha_value", "INITIAL_ALPHA_VALUE"],
        "Alpha when a flow gets its first CNP"),
    known("rp_gd", 32, 0..=15, "log2", ["roce_rp/rpg_gd", "RPG_GD"],
        "Each cut takes alpha / 2^value off the rate. DOCA's guide allows only 10 and 11"),
    known("np_min_time_between_cnps", 32, 0..=131_071, "us", ["roce_np/min_time_between_cnps", "MIN_TIME_BETWEEN_CNPS"],
        "Shortest time from one CNP sent to the next"),
    known("np_cnp_dscp", 6, 0..=63, "DSCP", ["roce_np/cnp_dscp", "CNP_DSCP"],
        "DSCP on the CNPs that this NIC sends"),
    Parameter { also_sets: Some(("np_cnp_prio", 0)), ..known("np_cnp_prio_mode", 1, 0..=1, "flag", ["", "CNP_RES_PRIO_MODE"],
        "1: a CNP has the priority of the packet behind it. 0: it has np_cnp_prio") },
    Parameter { also_sets: Some(("np_cnp_prio_mode", 0)), ..known("np_cnp_prio", 3, 0..=7, "priority", ["roce_np/cnp_802p_prio", "CNP_802P_PRIO"],
        "802.1p priority on the CNPs that this NIC sends") },
    Parameter { also_sets: Some(("rtt_resp_dscp", 0)), ..known("rtt_resp_dscp_valid", 1, 0..=1, "flag", ["", ""],
        "Whether rtt_resp_dscp is used. The nearest flash setting is ROCE_RTT_RESP_DSCP_MODE") },
    Parameter { also_sets: Some(("rtt_resp_dscp_valid", 1)), ..known("rtt_resp_dscp", 6, 0..=63, "DSCP", ["", "ROCE_RTT_RESP_DSCP"],
        "DSCP put on RTT responses") },
];

static ENABLES: [Parameter; 2] = [
    known(
        "rp_enable_",
        1,
        0..=1,
        "flag",
        ["roce_rp/enable/", ""],
        "Whether senders on this priority react to CNPs",
    ),
    known(
        "np_enable_",
        1,
        0..=1,
        "flag",
        ["roce_np/enable/", ""],
        "Whether ECN marks on this priority are answered with CNPs",
    ),
];

impl Parameter {
    pub fn widest(&self) -> u32 {
        u32::MAX >> (32 - self.bits)
    }

    pub fn range_text(&self) -> String {
        format!("{} to {}", self.range.start(), self.range.end())
    }
}

pub fn named(name: &str) -> Option<&'static Parameter> {
    let by_priority = || ENABLES.iter().find(|enable| name.starts_with(enable.name));
    ALL.iter()
        .find(|parameter| parameter.name == name)
        .or_else(by_priority)
}

/// Our name for a file under `ecn`.
pub fn name_of_ofed_file(file: &str) -> String {
    let known = ALL.iter().find(|parameter| parameter.ofed == Some(file));
    known.map_or_else(
        || file.trim_start_matches("roce_").replace('/', "_"),
        |parameter| parameter.name.to_owned(),
    )
}

/// Takes off the `_P1` or `_P2` by which mlxconfig names a port of a card.
pub fn split_port(typed: &str) -> (&str, Option<u8>) {
    match typed.rsplit_once('_') {
        Some((name, "P1" | "p1")) => (name, Some(1)),
        Some((name, "P2" | "p2")) => (name, Some(2)),
        _ => (typed, None),
    }
}

/// Our name for what someone typed, which may be OFED's or mlxconfig's name, in any case.
pub fn canonical_name(typed: &str) -> String {
    let name = split_port(typed).0.to_lowercase().replace('-', "_");
    let is_alias = |parameter: &&Parameter| {
        let ofed = parameter.ofed.and_then(|path| path.rsplit('/').next());
        ofed == Some(&name)
            || parameter
                .mlxconfig
                .is_some_and(|other| other.eq_ignore_ascii_case(&name))
    };
    ALL.iter()
        .find(is_alias)
        .map_or(name.clone(), |parameter| parameter.name.to_owned())
}
