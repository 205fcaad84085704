//! rdmascope's own format.

use super::{dump_of, read};
use crate::support::{Folder, analyse, problems, project, snapshot_of};
use rdmascope::data::Blob;
use rdmascope::formats;
use rdmascope::sim::demo;
use serde_json::Value;

#[test]
fn a_dump_reopens_as_the_same_snapshot() {
    let snapshot = snapshot_of(demo::with_faults());
    let dump = dump_of(&snapshot);
    assert!(read(&dump) == snapshot);
    assert!(read(format!("$ sudo rdmascope dump\n{dump}$ exit\n")) == snapshot);
}

fn blob(value: &Value) -> Blob {
    value.as_str().unwrap().parse().unwrap()
}

/// Every stored value must survive. Blobs are compared by what they hold, since compressors differ.
fn assert_kept(stored: &Value, now: &Value, key: &str) {
    match stored {
        Value::Object(fields) => {
            for (key, value) in fields {
                assert_kept(value, &now[key], key);
            }
        }
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                assert_kept(item, &now[index], key);
            }
        }
        _ if matches!(key, "config" | "vpd") => assert!(blob(stored) == blob(now), "{key}"),
        _ => assert_eq!(stored, now, "{key}"),
    }
}

#[test]
fn a_dump_of_version_1_opens_whole() {
    let bytes = std::fs::read(project("fixtures/dump-v1.json.gz")).unwrap();
    let stored: Value = serde_json::from_str(&formats::read_text(&bytes[..]).unwrap()).unwrap();
    let snapshot = read(bytes);
    let now = serde_json::to_value(&snapshot).unwrap();
    assert_kept(&stored["snapshot"], &now, "");
    assert_eq!(
        problems(&analyse(snapshot))[..3],
        [
            "FAIL acs.redirect 0000:4a:01.0",
            "FAIL pcie.width 0000:9d:00.0",
            "FAIL fabric.degraded 0xb8cef60300002040/18"
        ]
    );
}

#[test]
fn a_truncated_foreign_or_newer_file_gets_one_line_that_says_which() {
    let folder = Folder::new();
    folder
        .sh("rdmascope --demo dump -o a.json && rdmascope --demo dump -o a.json.gz")
        .exits(0);
    for (source, word) in [
        ("head -c 5000 a.json", "truncated"),
        ("head -c 5000 a.json; echo", "truncated"),
        ("head -c 5000 a.json.gz", "truncated"),
        (r#"echo '{"name": 1}'"#, "not an rdmascope dump"),
        ("echo hello", "not an rdmascope dump"),
        ("true", "empty"),
        (r#"sed 's/"version":1/"version":2/' a.json"#, "newer"),
        (
            r#"echo '{"format":"rdmascope","version":9,"other":[]}'"#,
            "newer",
        ),
        (r#"sed 's/"peer":\[1,/"peer":[99999,/' a.json"#, "damaged"),
    ] {
        let script = format!("({source}) | rdmascope -F - check");
        let ran = folder.sh(&script).exits(2).says(word);
        assert_eq!(ran.err.lines().count(), 1, "{source}");
    }
}
