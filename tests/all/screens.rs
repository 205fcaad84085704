//! Whole frames, and where keys lead.

mod random;
mod transcript;

use crate::support::{analyse, project, snapshot_of, source_of};
use crossterm::event::KeyCode;
use ratatui::buffer::Buffer;
use ratatui::layout::{Rect, Size};
use ratatui::style::Color;
use rdmascope::backend::worker::{Command, State, Update};
use rdmascope::data::{Coverage, Gap, Millis, Section};
use rdmascope::model::{Options, Timeline};
use rdmascope::report::{Analysis, units};
use rdmascope::report::{Baseline, Policy};
use rdmascope::sim::demo;
use rdmascope::snapshot::Snapshot;
use rdmascope::tui::{App, Effect, Theme};
use std::fs;
use std::path::Path;
use std::sync::Arc;
use transcript::{text, text_and_styles};

const NOW: Millis = 1_800_000_000_000;
const SMALL: Size = Size::new(80, 24);
const LARGE: Size = Size::new(160, 50);

/// Each screen's name, and the keys that lead to it.
const SCREENS: [(&str, &str); 11] = [
    ("overview", "jj"),
    ("pci", "2n"),
    ("switches", "3"),
    ("switch", "3n\rn"),
    ("hosts", "3v/mlx5_3\r"),
    ("links", "3vv!"),
    ("congestion", "4n"),
    ("confirm", "4jje900\t\r"),
    ("findings", "5"),
    ("diff", "6"),
    ("help", "?"),
];

/// Draws after each key, as the real loop does.
fn press(app: &mut App, keys: &str) {
    for key in keys.chars() {
        let code = match key {
            '\r' => KeyCode::Enter,
            '\x1b' => KeyCode::Esc,
            '\t' => KeyCode::Tab,
            letter => KeyCode::Char(letter),
        };
        app.on_key(code.into());
        frame(app, SMALL);
    }
}

fn frame(app: &mut App, size: Size) -> Buffer {
    let mut buffer = Buffer::empty(Rect::new(0, 0, size.width, size.height));
    app.draw(&mut buffer, NOW);
    buffer
}

#[track_caller]
fn assert_shows(app: &mut App, expected: &str) {
    let screen = text(&frame(app, SMALL));
    assert!(screen.contains(expected), "no '{expected}' in:\n{screen}");
}

fn set_time_of_reading(snapshot: &mut Snapshot, time: Millis) {
    snapshot.host.time = Some(time);
    snapshot.pci.time = Some(time);
    snapshot.rdma.time = Some(time);
    snapshot.congestion.time = Some(time);
    snapshot.activity.time = Some(time);
    snapshot.fabric.time = Some(time);
}

/// What a local counter reads after `seconds` of rising traffic, if it is one that moves.
fn rising_counter(name: &str, seconds: u64) -> Option<u64> {
    let growth = seconds * 100 + seconds * seconds;
    if name.contains("data") {
        Some(growth * 50_000_000)
    } else if name.starts_with("np_") || name.ends_with("handled") {
        Some(growth * 100)
    } else {
        None
    }
}

/// The demo, with a fixed clock and counters.
fn steady_demo() -> Snapshot {
    let mut snapshot = snapshot_of(demo::with_faults());
    snapshot.counters = Section::default();
    let mut samples = Vec::new();
    for second in 0..30 {
        let mut sample = (*snapshot.activity[0]).clone();
        sample.time = NOW - 40_000 + second * 1000;
        for (name, value) in sample.ports.iter_mut().flat_map(|port| &mut port.counters) {
            *value = rising_counter(name, second).unwrap_or(*value);
        }
        samples.push(Arc::new(sample));
    }
    snapshot.activity.data = Arc::new(samples.into_iter().collect());
    set_time_of_reading(&mut snapshot, NOW - 12_000);
    snapshot
}

/// The steady demo, with a healthy baseline from an hour before.
fn demo_with_baseline() -> Arc<Analysis> {
    let mut baseline = snapshot_of(demo::healthy());
    baseline.counters = Section::default();
    set_time_of_reading(&mut baseline, NOW - 3_600_000);
    let policy = Policy {
        marked: Some(Baseline::of("", analyse(baseline).model.clone())),
        ..Policy::default()
    };
    let window = steady_demo().into();
    Arc::new(Analysis::new(
        window,
        &Options::default(),
        &Arc::new(policy),
        None,
    ))
}

/// What the backend would publish next, if it read `snapshot` after `earlier`.
fn following(earlier: &Analysis, snapshot: Snapshot) -> Arc<Analysis> {
    let mut timeline = Timeline::default();
    timeline.add(earlier.model.snapshot.clone());
    timeline.add(snapshot);
    let window = timeline.latest().clone();
    Arc::new(Analysis::new(
        window,
        &Options::default(),
        &Arc::default(),
        Some(earlier),
    ))
}

fn showing_with(theme: Theme, analysis: &Arc<Analysis>, keys: &str) -> App {
    let mut app = App::new(&source_of(demo::healthy()), theme);
    app.on_update(Update::Data(analysis.clone()));
    app.on_update(Update::State(State::default()));
    press(&mut app, keys);
    app
}

fn showing(analysis: &Arc<Analysis>, keys: &str) -> App {
    showing_with(Theme::default(), analysis, keys)
}

#[test]
fn each_screen_at_both_sizes() {
    let analysis = demo_with_baseline();
    for (name, keys) in SCREENS {
        for size in [SMALL, LARGE] {
            let frame = frame(&mut showing(&analysis, keys), size);
            insta::assert_snapshot!(format!("{name}-{size}"), text_and_styles(&frame));
        }
    }
}

#[test]
fn a_plain_terminal_loses_colour_but_no_glyph_or_highlight() {
    let analysis = demo_with_baseline();
    let theme = Theme {
        ascii: true,
        no_colour: true,
    };
    for (name, keys) in SCREENS {
        for size in [SMALL, LARGE] {
            let full = frame(&mut showing(&analysis, keys), size);
            let plain = frame(&mut showing_with(theme, &analysis, keys), size);
            for (full, plain) in full.content.iter().zip(&plain.content) {
                let glyph = full.symbol();
                assert!(plain.symbol().is_ascii(), "{glyph} in {name}");
                assert_eq!(plain.symbol() == "?", glyph == "?", "{glyph} in {name}");
                assert_eq!(plain.fg, Color::Reset);
                assert_eq!(plain.modifier, full.modifier);
            }
        }
    }
}

/// Leaves out comments and unit tests.
fn assert_glyphs_have_stand_ins(path: &Path) {
    if path.is_dir() {
        for entry in fs::read_dir(path).unwrap() {
            assert_glyphs_have_stand_ins(&entry.unwrap().path());
        }
        return;
    }
    let source = fs::read_to_string(path).unwrap();
    let code = source.split("#[cfg(test)]\nmod tests {").next().unwrap();
    for line in code.lines().filter(|line| !line.trim().starts_with("//")) {
        for glyph in line.chars().filter(|glyph| !glyph.is_ascii()) {
            assert_ne!(units::ascii(glyph), '?', "{glyph} in {path:?}");
        }
    }
}

/// This covers the glyphs of states that no frame above shows.
#[test]
fn every_glyph_in_the_source_has_an_ascii_stand_in() {
    for folder in ["src/tui", "src/report", "src/checks", "src/diff"] {
        assert_glyphs_have_stand_ins(&project(folder));
    }
}

#[test]
fn loading_empty_filtered_and_failed_are_four_messages() {
    let mut loading = App::new(&source_of(demo::healthy()), Theme::default());
    press(&mut loading, "2");
    assert_shows(&mut loading, "Reading the PCI tree");

    let without_subnet = |coverage| {
        let snapshot = Snapshot {
            fabric: Section::empty(coverage),
            ..Snapshot::default()
        };
        showing(&analyse(snapshot), "3")
    };
    let mut empty = without_subnet(Coverage::NotApplicable(Gap::new("RoCE only", "")));
    assert_shows(&mut empty, "No subnet: RoCE only");
    let mut failed = without_subnet(Coverage::Unavailable(Gap::new("no umad", "Load it")));
    assert_shows(&mut failed, "could not be read: no umad.");
    let mut filtered = showing(&analyse(steady_demo()), "3/zzz");
    assert_shows(&mut filtered, "Nothing matches 'zzz'");
}

#[test]
fn the_selection_follows_the_thing_and_a_lost_one_is_shown_as_gone() {
    const LEAF_02: u32 = 513;
    let whole = analyse(snapshot_of(demo::healthy()));
    let mut scene = demo::healthy();
    scene.subnet.silent.insert(LEAF_02);
    let gpu = scene.server.gpus[1].sysfs_folder();
    scene.server.files.remove(&gpu);
    let damaged = following(&whole, snapshot_of(scene));

    let mut app = showing(&whole, "3jjjjjjjjj>>>I/leaf\r\x1b");
    app.on_update(Update::Data(damaged.clone()));
    press(&mut app, "\r");
    assert_shows(&mut app, "Fabric › leaf-10");
    assert_shows(&mut app, "Now gone: GPU 0000:1a:00.0");

    app.on_update(Update::Data(whole));
    press(&mut app, ":leaf-02\r");
    app.on_update(Update::Data(damaged));
    assert_shows(&mut app, "leaf-02 (0xb8cef60300002020) is gone");
}

#[test]
fn no_hidden_view_keeps_an_old_subnet() {
    let old = demo_with_baseline();
    let graph = Arc::downgrade(&old.model.graph);
    let mut app = showing(&old, "23vv\r\r4561");
    drop(old);
    assert!(graph.upgrade().is_some());
    app.on_update(Update::Data(analyse(steady_demo())));
    assert!(graph.upgrade().is_none());
}

#[test]
fn a_filter_sees_a_new_finding_about_the_node_while_the_subnet_is_the_same() {
    let healthy = analyse(snapshot_of(demo::healthy()));
    let mut app = showing(&healthy, "5/0000:4a:01.0\r");
    assert_shows(&mut app, "Nothing matches");
    let mut snapshot = healthy.model.snapshot.clone();
    snapshot.pci = snapshot_of(demo::with_faults()).pci;
    let faulty = Analysis::new(
        snapshot.into(),
        &Options::default(),
        &Arc::default(),
        Some(&healthy),
    );
    assert!(faulty.model.shares_subnet_with(&healthy.model));
    app.on_update(Update::Data(faulty.into()));
    assert_shows(&mut app, "ACS on switch port 0000:4a:01.0");
}

#[test]
fn a_finding_leads_to_its_subject_and_escape_leads_back() {
    let mut app = showing(&analyse(steady_demo()), "");
    for (keys, expected) in [
        ("5\r", "[2 PCI]"),
        ("\x1bjj\r", "Fabric › leaf-04"),
        ("\x1bjj\r", "Effect on mlx5_3"),
        ("\x1b\x1b\x1b", "[5 Findings]"),
        (":140\r", "gpu-018 mlx5_3"),
    ] {
        press(&mut app, keys);
        assert_shows(&mut app, expected);
    }
    let effects = app.take_effects();
    assert!(!effects.iter().any(|effect| matches!(effect, Effect::Quit)));
}

#[test]
fn escape_retraces_the_cables_followed_before_it_returns_from_a_jump() {
    let mut app = showing(&analyse(steady_demo()), "5");
    for (keys, expected) in [
        (":leaf-04\rG\r", " Fabric › leaf-04 › spine-"),
        // Back along the same cable.
        ("\r", " Fabric › leaf-04 ─"),
        ("\r\x1b", " Fabric › leaf-04 ─"),
        ("\x1b", "[5 Findings]"),
        ("3", " Fabric › leaf-04 ─"),
        ("\x1b", " Fabric › [Switches]"),
    ] {
        press(&mut app, keys);
        assert_shows(&mut app, expected);
    }
}

#[test]
fn a_panel_and_the_links_share_one_measure() {
    let mut app = showing(&analyse(snapshot_of(demo::with_faults())), "3\rmm");
    assert_shows(&mut app, "by wait");
    press(&mut app, "\x1b");
    assert_shows(&mut app, "[Switches]");
    press(&mut app, "m");
    assert_shows(&mut app, "ERRORS▾");
}

/// How many values each change that was sent would write.
fn sizes_of_writes(app: &mut App) -> Vec<usize> {
    let mut sizes = Vec::new();
    for effect in app.take_effects() {
        if let Effect::Send(Command::Apply(plan)) = effect {
            sizes.push(plan.changes().count());
        }
    }
    sizes
}

#[test]
fn an_edit_is_validated_and_its_question_starts_on_cancel() {
    let mut app = showing(&analyse(steady_demo()), ":np_cnp_dscp\re64\r");
    assert_shows(&mut app, "6-bit");
    press(&mut app, "\x1be40\r\ra");
    assert_shows(&mut app, "Nothing is staged");
    assert!(sizes_of_writes(&mut app).is_empty());
    press(&mut app, "e40\rs");
    assert_shows(&mut app, "→40");
    press(&mut app, "ke9\t\rsay");
    assert_eq!(sizes_of_writes(&mut app), [11]);
}

#[test]
fn a_lost_uplink_is_found_in_a_file_that_does_not_list_its_ports() {
    let folder = crate::support::Folder::new();
    folder.sh("rdmascope --demo discover > topology");
    let ran = folder.sh("rdmascope -F topology links --problems leaf-11");
    assert!(
        ran.out.contains(" 40  ") && ran.out.contains("lost uplink"),
        "{ran:?}"
    );
    let snapshot = rdmascope::formats::parse(&folder.read("topology")).unwrap();
    let analysis = analyse(snapshot);
    assert_shows(&mut showing(&analysis, "3vv!"), "leaf-11 port 40");
    let mut app = showing(&analysis, ":leaf-11\rni");
    assert_shows(&mut app, "leaf-11 port 40 should lead to spine-02 port 44");
}

#[test]
fn every_entry_of_a_long_finding_can_be_seen_and_followed() {
    let mut scene = demo::healthy();
    for server in 1..=64 {
        rdmascope::sim::topology::edit_link(
            &mut scene.subnet.fabric,
            demo::adapter(server, 3),
            |port| port.rate = "1xNDR".parse().ok(),
        );
    }
    let mut app = showing(&analyse(snapshot_of(scene)), "5");
    press(&mut app, "i");
    assert_shows(&mut app, "more: --json has them all");
    press(&mut app, "\x1bvG");
    assert_shows(&mut app, "to gpu-064 mlx5_3");
    press(&mut app, "\r");
    assert_shows(&mut app, " Fabric › leaf-12 ─");
}
