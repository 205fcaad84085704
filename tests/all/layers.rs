use crate::support::project;
use std::path::Path;

/// A folder may use only those before it.
const ORDER: [&str; 13] = [
    "snapshot", "mad", "collect", "model", "formats", "checks", "diff", "change", "sim", "report",
    "backend", "tui", "cli",
];

fn sources(folder: &Path) -> Vec<(String, String)> {
    let read = |path: std::path::PathBuf| match path.is_dir() {
        true => sources(&path),
        false => vec![(
            path.display().to_string(),
            std::fs::read_to_string(path).unwrap(),
        )],
    };
    std::fs::read_dir(folder)
        .unwrap()
        .flat_map(|entry| read(entry.unwrap().path()))
        .collect()
}

#[test]
fn imports_run_one_way() {
    let folders = std::fs::read_dir(project("src"))
        .unwrap()
        .filter(|entry| entry.as_ref().unwrap().path().is_dir());
    assert_eq!(folders.count(), ORDER.len());
    for (index, layer) in ORDER.iter().enumerate() {
        for (path, text) in sources(&project("src").join(layer)) {
            assert!(
                !text.contains("crate::{"),
                "{path} hides its imports in a group"
            );
            for later in &ORDER[index + 1..] {
                assert!(
                    !text.contains(&format!("crate::{later}")),
                    "{path} uses {later}"
                );
            }
        }
    }
}
