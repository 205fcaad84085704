//! Whole frames, and hard use.

use crate::support::{analyse, fixture, project, snapshot_of, source_of};
use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use rdmascope::backend::worker::{Command, Setup, State, Update, Worker};
use rdmascope::backend::{Node, Source};
use rdmascope::data::{Coverage, Gap, Section};
use rdmascope::files::Disk;
use rdmascope::model::Options;
use rdmascope::report::Analysis;
use rdmascope::sim::demo;
use rdmascope::snapshot::Snapshot;
use rdmascope::tui::{App, Effect, Theme};
use std::sync::{Arc, mpsc};

const NOW: u64 = 1_800_000_000_000;

fn press(app: &mut App, keys: &str) {
    for key in keys.chars() {
        let code = [
            ('\r', KeyCode::Enter),
            ('\x1b', KeyCode::Esc),
            ('\t', KeyCode::Tab),
        ]
        .into_iter()
        .find(|(known, _)| *known == key);
        app.on_key(code.map_or(KeyCode::Char(key), |(_, code)| code).into());
        frame(app, (80, 24));
    }
}

fn frame(app: &mut App, (width, height): (u16, u16)) -> String {
    let mut buffer = Buffer::empty(Rect::new(0, 0, width, height));
    app.draw(&mut buffer, NOW);
    let line = |cells: &[ratatui::buffer::Cell]| {
        cells
            .iter()
            .map(|cell| cell.symbol())
            .collect::<String>()
            .trim_end()
            .to_owned()
            + "\n"
    };
    buffer.content.chunks(width.into()).map(line).collect()
}

/// The demo, with a fixed clock and counters.
fn steady_demo() -> Snapshot {
    let mut snapshot = snapshot_of(demo::with_faults());
    snapshot.counters = Section::default();
    let sample = |second: u64| {
        let mut sample = (*snapshot.activity[0]).clone();
        sample.time = NOW - 40_000 + second * 1000;
        let busy = sample
            .ports
            .iter_mut()
            .flat_map(|port| &mut port.counters)
            .filter(|(name, _)| {
                name.contains("data") || name.starts_with("np_") || name.ends_with("handled")
            });
        busy.for_each(|(name, value)| {
            *value = (second * 100 + second * second)
                * if name.contains("data") {
                    50_000_000
                } else {
                    100
                }
        });
        Arc::new(sample)
    };
    snapshot.activity.data = Arc::new((0..30).map(sample).collect());
    let Snapshot {
        host,
        pci,
        rdma,
        congestion,
        activity,
        fabric,
        ..
    } = &mut snapshot;
    [
        &mut host.time,
        &mut pci.time,
        &mut rdma.time,
        &mut congestion.time,
        &mut activity.time,
        &mut fabric.time,
    ]
    .into_iter()
    .for_each(|time| *time = Some(NOW - 12_000));
    snapshot
}

fn showing(analysis: Arc<Analysis>, theme: Theme) -> App {
    let mut app = App::new(&source_of(demo::healthy()), theme);
    app.on_update(Update::Data(analysis));
    app.on_update(Update::State(State::default()));
    app
}

#[test]
fn each_screen_at_both_sizes() {
    let baseline = snapshot_of(demo::healthy());
    let analysis = Arc::new(Analysis::new(
        steady_demo().into(),
        &Options::default(),
        Some(&analyse(baseline).model),
        None,
    ));
    let screens = [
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
    for (name, keys) in screens {
        for (width, height) in [(80, 24), (160, 50)] {
            let mut app = showing(analysis.clone(), Theme::default());
            press(&mut app, keys);
            let text = frame(&mut app, (width, height));
            // The baseline's age is all that depends on the real clock.
            let text = text
                .lines()
                .map(|line| {
                    if line.contains("since the baseline") {
                        "(title)"
                    } else {
                        line
                    }
                })
                .collect::<Vec<_>>()
                .join("\n");
            insta::assert_snapshot!(format!("{name}-{width}x{height}"), text);
            let mut plain = showing(
                analysis.clone(),
                Theme {
                    ascii: true,
                    no_colour: true,
                },
            );
            press(&mut plain, keys);
            assert!(frame(&mut plain, (width, height)).is_ascii());
        }
    }
}

#[test]
fn loading_empty_filtered_and_failed_are_four_messages() {
    let mut app = App::new(&source_of(demo::healthy()), Theme::default());
    press(&mut app, "2");
    assert!(frame(&mut app, (80, 24)).contains("Reading the PCI tree"));
    let fabric_tab = |snapshot: Snapshot, keys: &str| {
        let mut app = showing(analyse(snapshot), Theme::default());
        press(&mut app, keys);
        frame(&mut app, (80, 24))
    };
    let without = |coverage| Snapshot {
        fabric: Section::empty(coverage),
        ..Snapshot::default()
    };
    assert!(
        fabric_tab(
            without(Coverage::NotApplicable(Gap::new("RoCE only", ""))),
            "3"
        )
        .contains("No subnet: RoCE only")
    );
    assert!(
        fabric_tab(
            without(Coverage::Unavailable(Gap::new("no umad", "Load it"))),
            "3"
        )
        .contains("could not be read: no umad.")
    );
    assert!(fabric_tab(steady_demo(), "3/zzz").contains("Nothing matches 'zzz'"));
}

#[test]
fn the_selection_follows_the_thing_and_a_lost_one_is_shown_as_gone() {
    let first = analyse(snapshot_of(demo::healthy()));
    let mut app = showing(first.clone(), Theme::default());
    press(&mut app, "3jjjjjjjjj>>>I/leaf\r\x1b");
    let mut scene = demo::healthy();
    scene.subnet.silent.insert(513);
    scene
        .server
        .files
        .remove(&scene.server.gpus[1].sysfs_folder());
    let mut timeline = rdmascope::model::Timeline::default();
    timeline.add(first.model.snapshot.clone());
    timeline.add(snapshot_of(scene));
    let second = Arc::new(Analysis::new(
        timeline.latest().clone(),
        &Options::default(),
        None,
        Some(&first),
    ));
    app.on_update(Update::Data(second.clone()));
    press(&mut app, "\r");
    let screen = frame(&mut app, (80, 24));
    assert!(
        screen.contains("Fabric › leaf-10") && screen.contains("Now gone: GPU 0000:1a:00.0"),
        "{screen}"
    );
    app.on_update(Update::Data(first));
    press(&mut app, ":leaf-02\r");
    app.on_update(Update::Data(second));
    assert!(frame(&mut app, (100, 24)).contains("leaf-02 (0xb8cef60300002020) is gone"));
}

#[test]
fn a_finding_leads_to_its_subject_and_escape_leads_back() {
    let mut app = showing(analyse(steady_demo()), Theme::default());
    for (keys, expected) in [
        ("5\r", "[2 PCI]"),
        ("\x1bjj\r", "Fabric › leaf-04"),
        ("\x1bj\r", "Effect on mlx5_3"),
        ("\x1b\x1b\x1b", "[5 Findings]"),
        (":140\r", "gpu-018 mlx5_3"),
    ] {
        press(&mut app, keys);
        assert!(frame(&mut app, (80, 24)).contains(expected), "{expected}");
    }
    assert!(
        !app.take_effects()
            .iter()
            .any(|effect| matches!(effect, Effect::Quit))
    );
}

#[test]
fn an_edit_is_validated_and_its_question_starts_on_cancel() {
    let mut app = showing(analyse(steady_demo()), Theme::default());
    let writes = |app: &mut App| {
        app.take_effects()
            .into_iter()
            .filter_map(|effect| {
                if let Effect::Send(Command::Apply(plan)) = effect {
                    Some(plan.changes().count())
                } else {
                    None
                }
            })
            .collect::<Vec<_>>()
    };
    press(&mut app, ":np_cnp_dscp\re64\r");
    assert!(frame(&mut app, (80, 24)).contains("6-bit"));
    press(&mut app, "\x1be40\r\ra");
    assert!(writes(&mut app).is_empty() && frame(&mut app, (80, 24)).contains("Nothing is staged"));
    press(&mut app, "e40\rske9\t\rsay");
    assert_eq!(writes(&mut app), [11]);
}

#[test]
fn random_keys_and_sizes_never_panic() {
    let folder = crate::support::Folder::with_node(&demo::with_faults().server.files);
    folder.write("hostile.txt", crate::commands::hostile_topology());
    folder.write("cut.txt", &fixture("server.lspci")[..9000]);
    folder.write(
        "ssh",
        format!("exec '{}' --demo serve", crate::support::PROGRAM),
    );
    let ssh = rdmascope::backend::Ssh {
        host: "gpu-017".into(),
        program: vec!["bash".into(), folder.path("ssh").display().to_string()],
        remote_command: String::new(),
        sweep: Default::default(),
    };
    let files = [
        project("fixtures/dump-v1.json.gz"),
        project("tests/rig/rdma_topo/vera-numa/dump.json"),
        folder.path("hostile.txt"),
        folder.path("cut.txt"),
    ];
    let live = [
        source_of(demo::with_faults()),
        Source::Node(
            Node::on_disk(
                Disk::under(&folder.path("node")).unwrap(),
                Default::default(),
            )
            .into(),
        ),
        Source::Remote(rdmascope::backend::Remote::connect(ssh).unwrap()),
    ];
    let special = [
        KeyCode::Enter,
        KeyCode::Enter,
        KeyCode::Enter,
        KeyCode::Esc,
        KeyCode::Esc,
        KeyCode::Tab,
        KeyCode::BackTab,
        KeyCode::PageDown,
        KeyCode::Left,
        KeyCode::Backspace,
    ];
    let keys: Vec<_> = "123456123456jjjjkhlgGnN!<>Iivvmpbrceaxuy/:s?0節"
        .chars()
        .map(KeyCode::Char)
        .chain(special)
        .collect();
    for (seed, source) in (0..).zip(
        live.into_iter()
            .chain(files.map(|path| Source::Files(vec![path]))),
    ) {
        let (mut rng, (sender, updates)) = (fastrand::Rng::with_seed(seed), mpsc::channel());
        let mut app = App::new(
            &source,
            Theme {
                ascii: seed % 2 == 1,
                no_colour: false,
            },
        );
        let worker = Worker::start(
            Setup {
                source,
                options: Options::default(),
                hops: None,
                baseline: None,
            },
            move |update| drop(sender.send(update)),
        );
        let mut size = (80, 24);
        for step in 0..1200 {
            while step == 50 && app.is_reading() {
                app.on_update(updates.recv().unwrap());
            }
            updates.try_iter().for_each(|update| app.on_update(update));
            if rng.u8(..12) == 0 {
                size = [
                    (1, 1),
                    (40, 10),
                    (80, 24),
                    (rng.u16(1..60), rng.u16(1..16)),
                    (rng.u16(1..170), rng.u16(1..55)),
                ][rng.usize(..5)];
            }
            let modifiers = if rng.u8(..30) == 0 {
                KeyModifiers::CONTROL
            } else {
                KeyModifiers::NONE
            };
            app.on_key(KeyEvent::new(keys[rng.usize(..keys.len())], modifiers));
            for effect in app.take_effects() {
                match effect {
                    Effect::Send(Command::Save { overwrite, .. }) => worker.send(Command::Save {
                        path: folder.path("saved.json"),
                        overwrite,
                    }),
                    Effect::Send(command) => worker.send(command),
                    Effect::Fail(reason) => panic!("{reason}"),
                    _ => {}
                }
            }
            assert!(!frame(&mut app, size).contains(|c: char| c.is_control() && c != '\n'));
        }
    }
}
