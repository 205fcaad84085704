//! Every test but the unit tests, as one program, which links once.
//! Those under `rig` need Debian's packages and root: `scripts/test` runs them.

mod baselines;
mod changes;
mod commands;
mod counters;
mod cuts;
mod diff;
mod docs;
mod explorer;
mod fabric_checks;
mod field_cases;
mod formats;
mod grub;
mod layers;
mod listings;
mod local_ports;
mod misjudged;
mod missing;
mod passes;
mod rig;
mod saving;
mod screens;
mod sections;
mod support;
mod sweep;
