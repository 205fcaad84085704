//! Recorded each folder to the table in docs/architecture.md.

use crate::support::project;
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

type Uses = BTreeMap<String, BTreeSet<String>>;

/// The words in backquotes.
fn quoted(cell: &str) -> impl Iterator<Item = String> {
    cell.split('`').skip(1).step_by(2).map(str::to_owned)
}

/// Each folder, with those that the table lets it use. They must stand above it.
fn stated() -> Uses {
    let page = fs::read_to_string(project("docs/architecture.md")).unwrap();
    let (_, table) = page.split_once("| Folder in `src/` |").unwrap();
    let mut uses = Uses::new();
    for row in table.lines().skip(2).take_while(|line| !line.is_empty()) {
        let cells: Vec<&str> = row.split('|').collect();
        let folder = quoted(cells[1]).next().unwrap();
        let allowed: BTreeSet<String> = quoted(cells[3]).collect();
        for other in &allowed {
            assert!(uses.contains_key(other), "{other} is not above {folder}");
        }
        uses.insert(folder, allowed);
    }
    uses
}

fn add_imports(path: &Path, imports: &mut BTreeSet<String>) {
    if path.is_dir() {
        for entry in fs::read_dir(path).unwrap() {
            add_imports(&entry.unwrap().path(), imports);
        }
        return;
    }
    let text = fs::read_to_string(path).unwrap();
    // A unit test may borrow the simulator, which stands below it.
    let code = text.split("#[cfg(test)]\nmod tests").next().unwrap();
    for rest in code.split("crate::").skip(1) {
        let name = rest
            .split(|c: char| !c.is_ascii_lowercase())
            .next()
            .unwrap();
        assert!(!name.is_empty(), "{path:?} hides its imports in a group");
        imports.insert(name.to_owned());
    }
}

fn actual() -> Uses {
    let mut uses = Uses::new();
    for entry in fs::read_dir(project("src")).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            let folder = path.file_name().unwrap().to_str().unwrap().to_owned();
            let mut imports = BTreeSet::new();
            add_imports(&path, &mut imports);
            imports.remove(&folder);
            uses.insert(folder, imports);
        }
    }
    uses
}

#[test]
fn each_folder_uses_exactly_what_the_table_states() {
    let stated = stated();
    let actual = actual();
    assert!(stated.keys().eq(actual.keys()), "{:?}", actual.keys());
    for (folder, imports) in &actual {
        assert_eq!(*imports, stated[folder], "what {folder} uses");
    }
}
