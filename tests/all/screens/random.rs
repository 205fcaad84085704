//! Random keys at random sizes, against the real backend.

use super::{SMALL, frame};
use crate::commands::hostile_topology;
use crate::support::{Folder, PROGRAM, fixture, project, source_of};
use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use fastrand::Rng;
use itertools::Itertools;
use ratatui::layout::Size;
use rdmascope::backend::worker::{Command, Setup, Worker};
use rdmascope::backend::{Node, Remote, Source, Ssh};
use rdmascope::files::Disk;
use rdmascope::model::Options;
use rdmascope::sim::demo;
use rdmascope::tui::{App, Effect, Theme};
use std::path::PathBuf;
use std::sync::mpsc;

/// The demo, a root folder, a remote node, and files that are old, foreign, hostile and cut short.
fn every_kind_of_source(folder: &Folder) -> Vec<Source> {
    folder.write("hostile.txt", hostile_topology());
    folder.write("cut.txt", &fixture("server.lspci")[..9000]);
    folder.write("ssh", format!("exec '{PROGRAM}' --demo serve"));
    let ssh = Ssh {
        host: "gpu-017".into(),
        program: vec!["bash".into(), folder.path("ssh").display().to_string()],
        remote_command: String::new(),
        sweep: Default::default(),
    };
    let root = Disk::under(&folder.path("node")).unwrap();
    let file = |path: PathBuf| Source::Files(vec![path]);
    vec![
        source_of(demo::with_faults()),
        Source::Node(Node::on_disk(root, Default::default()).into()),
        Source::Remote(Remote::connect(ssh).unwrap()),
        file(project("fixtures/dump-v1.json.gz")),
        file(project("tests/rig/rdma_topo/vera-numa/dump.json")),
        file(folder.path("hostile.txt")),
        file(folder.path("cut.txt")),
    ]
}

fn random_key(rng: &mut Rng) -> KeyEvent {
    const LETTERS: &str = "123456123456jjjjkhlgGnN!<>Iivvmpbrceaxuy/:s?0節";
    const OTHERS: [KeyCode; 10] = [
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
    let codes = LETTERS.chars().map(KeyCode::Char).chain(OTHERS);
    let code = rng.choice(codes.collect_vec()).unwrap();
    match rng.u8(..30) {
        0 => KeyEvent::new(code, KeyModifiers::CONTROL),
        _ => code.into(),
    }
}

fn random_size(rng: &mut Rng) -> Size {
    match rng.u8(..5) {
        0 => Size::new(1, 1),
        1 => Size::new(40, 10),
        2 => SMALL,
        3 => Size::new(rng.u16(1..60), rng.u16(1..16)),
        _ => Size::new(rng.u16(1..170), rng.u16(1..55)),
    }
}

/// A save goes into `folder`, whatever name was typed.
fn carry_out(effect: Effect, worker: &Worker, folder: &Folder) {
    match effect {
        Effect::Send(Command::Save { if_exists, .. }) => {
            let path = folder.path("saved.json");
            worker.send(Command::Save { path, if_exists });
        }
        Effect::Send(command) => worker.send(command),
        Effect::Fail(reason) => panic!("{reason}"),
        _ => {}
    }
}

fn press_at_random(source: Source, seed: u64, folder: &Folder) {
    const KEYS_BEFORE_WAITING_FOR_DATA: usize = 50;
    let theme = Theme {
        ascii: seed % 2 == 1,
        no_colour: false,
    };
    let mut app = App::new(&source, theme);
    let setup = Setup {
        source,
        options: Options::default(),
        hops: None,
        baselines: Vec::new(),
        accepted: Default::default(),
    };
    let (sender, updates) = mpsc::channel();
    let worker = Worker::start(setup, move |update| {
        let _ = sender.send(update);
    });
    let mut rng = Rng::with_seed(seed);
    let mut size = SMALL;
    for step in 0..1200 {
        while step == KEYS_BEFORE_WAITING_FOR_DATA && app.is_reading() {
            app.on_update(updates.recv().unwrap());
        }
        for update in updates.try_iter() {
            app.on_update(update);
        }
        if rng.u8(..12) == 0 {
            size = random_size(&mut rng);
        }
        app.on_key(random_key(&mut rng));
        for effect in app.take_effects() {
            carry_out(effect, &worker, folder);
        }
        for cell in frame(&mut app, size).content {
            assert!(!cell.symbol().contains(char::is_control), "{cell:?}");
        }
    }
}

#[test]
fn random_keys_and_sizes_never_panic() {
    let folder = Folder::with_node(&demo::with_faults().server.files);
    for (seed, source) in (0..).zip(every_kind_of_source(&folder)) {
        press_at_random(source, seed, &folder);
    }
}
