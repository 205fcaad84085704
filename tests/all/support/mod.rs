//! Ways to run the program, and to judge a simulated server.

pub mod pty;

use proptest::test_runner::{Config, RngSeed};
use rdmascope::backend::{Node, Source, SweepOptions};
use rdmascope::checks::Status;
use rdmascope::files::{Entry, Memory};
use rdmascope::model::Options;
use rdmascope::report::{Analysis, Baseline, Policy};
use rdmascope::sim::demo::Scene;
use rdmascope::snapshot::{Part, Snapshot};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use tempfile::TempDir;

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_rdmascope");

pub fn project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

pub fn fixture(name: &str) -> String {
    std::fs::read_to_string(project("fixtures").join(name)).unwrap()
}

pub fn seeded(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..Config::default()
    }
}

#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        let output = command
            .stdin(Stdio::null())
            .output()
            .unwrap_or_else(|error| panic!("{command:?}: {error}"));
        let text = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).into_owned();
        Self {
            code: output.status.code().unwrap_or(-1),
            out: text(output.stdout),
            err: text(output.stderr),
        }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{}\n{}", self.out, self.err);
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(
            self.out.contains(text) || self.err.contains(text),
            "no '{text}' in:\n{}\n{}",
            self.out,
            self.err
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.out).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }

    /// The first subject of each finding with that status and an id that starts so.
    pub fn blamed(&self, status: &str, prefix: &str) -> Vec<String> {
        let findings = self.json()["findings"].as_array().unwrap().clone();
        let wanted = findings.iter().filter(|each| {
            each["status"] == status && each["id"].as_str().unwrap().starts_with(prefix)
        });
        let mut subjects: Vec<_> = wanted
            .map(|each| each["subjects"][0].as_str().unwrap_or_default().to_owned())
            .collect();
        subjects.sort();
        subjects
    }
}

/// A scratch folder, in which commands run.
pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// With the files under `node`.
    pub fn with_node(files: &Memory) -> Self {
        let folder = Self::new();
        for (path, entry) in files.entries() {
            let path = folder.path(&format!("node{path}"));
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            match entry {
                Entry::File(contents) => std::fs::write(path, contents),
                Entry::Link(target) => std::os::unix::fs::symlink(target, path),
                Entry::Folder => std::fs::create_dir_all(path),
            }
            .unwrap();
        }
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), contents).unwrap();
    }

    /// A bash script, with the program and the rig on the path.
    pub fn command(&self, script: &str) -> Command {
        let program_folder = Path::new(PROGRAM).parent().unwrap().display();
        let path = format!(
            "{program_folder}:{}:{}:/usr/sbin:/sbin",
            project("tests/rig").display(),
            std::env::var("PATH").unwrap()
        );
        // A signal that our caller ignores, as `nohup` does, would stay ignored in the script.
        let mut command = Command::new("env");
        command
            .args(["--default-signal", "bash", "--norc", "-c", script])
            .current_dir(self.0.path())
            .env("PATH", path)
            .env("HERE", self.0.path());
        command.env_remove("SUDO_UID").env_remove("NO_COLOR");
        command
    }

    pub fn sh(&self, script: &str) -> Ran {
        Ran::of(&mut self.command(script))
    }

    /// The program, on the tree under `node`.
    pub fn on_node(&self, arguments: &str) -> Ran {
        self.sh(&format!("rdmascope --root node {arguments}"))
    }
}

pub fn source_of(scene: Scene) -> Source {
    Source::Node(Node::simulated(scene, SweepOptions::default()).into())
}

pub fn snapshot_of(scene: Scene) -> Snapshot {
    source_of(scene).collect(&Part::all_thorough(None)).unwrap()
}

pub fn analyse(snapshot: Snapshot) -> Arc<Analysis> {
    Analysis::of(snapshot, &Options::default())
}

pub fn analyse_against(baseline: Snapshot, snapshot: Snapshot) -> Analysis {
    let policy = Policy {
        baselines: vec![Baseline::of("good", analyse(baseline).model.clone())],
        ..Policy::default()
    };
    Analysis::new(snapshot.into(), &Options::default(), &policy.into(), None)
}

/// Each finding no better than `mildest`, as "STATUS id first-subject".
pub fn findings(analysis: &Analysis, mildest: Status) -> Vec<String> {
    let line = |finding: &rdmascope::checks::Finding| {
        let subject = finding
            .subjects
            .first()
            .map_or(String::new(), |subject| format!(" {subject}"));
        format!("{} {}{subject}", finding.status.name(), finding.rule.id)
    };
    analysis
        .verdict
        .all()
        .filter(|finding| finding.status <= mildest)
        .map(line)
        .collect()
}

/// Each finding but the OK lines, as "STATUS message".
pub fn messages_of(analysis: &Analysis) -> Vec<String> {
    let found = analysis
        .verdict
        .all()
        .filter(|each| each.status < Status::Ok);
    found
        .map(|each| format!("{} {}", each.status.name(), each.message))
        .collect()
}

pub fn problems(analysis: &Analysis) -> Vec<String> {
    findings(analysis, Status::Unknown)
}

pub const NONE: [&str; 0] = [];
