//! No input may fill memory, however large it is or claims to be.

use rdmascope::data::Blob;
use rdmascope::formats::{self, ReadError};
use std::io::{self, Read};

#[test]
fn input_past_the_limit_is_refused() {
    let endless = io::repeat(b' ').take(formats::TEXT_LIMIT * 2);
    let result = formats::read(endless);
    assert!(matches!(result, Err(ReadError::TooLarge { .. })));

    let mut header = tar::Header::new_gnu();
    header.set_path("var/log/huge").unwrap();
    header.set_size(1 << 40);
    header.set_cksum();
    let result = formats::read(&header.as_bytes()[..]);
    assert!(matches!(result, Err(ReadError::TooLarge { .. })));
}

/// A dump whose one section has one list, with `count` copies of the item.
fn dump_with(section: &str, list: &str, item: &str, count: usize) -> String {
    let items = vec![item; count].join(",");
    let content = format!(r#"{{"coverage":"complete","data":{{"{list}":[{items}]}}}}"#);
    format!(r#"{{"format":"rdmascope","version":1,"snapshot":{{"{section}":{content}}}}}"#)
}

/// A dump of `count` functions, each with a blob of `size` bytes.
fn dump_with_blobs(key: &str, size: usize, count: usize) -> String {
    let function = format!(r#"{{"{key}":"{}"}}"#, Blob::new(vec![0; size]));
    dump_with("pci", "functions", &function, count)
}

#[track_caller]
fn assert_refused(text: &str, words: &str) {
    let error = formats::parse(text).unwrap_err().to_string();
    assert!(error.contains(words), "{error}");
}

#[test]
fn a_small_file_cannot_stand_for_huge_blobs() {
    assert!(formats::parse(&dump_with_blobs("config", 4096, 2)).is_ok());
    assert_refused(&dump_with_blobs("config", 4097, 2), "4 KiB");
    assert!(formats::parse(&dump_with_blobs("vpd", 32 << 10, 64)).is_ok());
    assert_refused(&dump_with_blobs("vpd", 32 << 10, 600), "VPD is over");
    let config = Blob::new(vec![0; 4097]);
    let rdma_topo = format!(r#"[{{"realpath":"","modalias":"","config":"{config}"}}]"#);
    assert_refused(&rdma_topo, "4 KiB");
}

#[test]
fn a_small_file_cannot_stand_for_countless_records() {
    let functions = dump_with("pci", "functions", "{}", 70_000);
    assert_refused(&functions, "limit of 65536");
    let nodes = dump_with("fabric", "nodes", "{}", 270_000);
    assert_refused(&nodes, "limit of 262144");
    let objects = dump_with("fabric", "skipped", "{}", 4_200_000);
    assert_refused(&objects, "JSON objects");
    for heading in ["00:00.0 a: b\n", "CA 'a'\n", "Ca 1 \"H-1\"\n"] {
        assert_refused(&heading.repeat(270_000), "limit of 262144");
    }
}

#[test]
fn a_tars_long_names_are_refused_before_they_fill_memory() {
    for kind in [
        tar::EntryType::GNULongName,
        tar::EntryType::GNULongLink,
        tar::EntryType::XHeader,
    ] {
        let mut header = tar::Header::new_gnu();
        header.set_entry_type(kind);
        header.set_size(1 << 33);
        header.set_cksum();
        let mut name = io::repeat(b'a').take(64 << 20);
        let error = formats::read(header.as_bytes().chain(&mut name)).unwrap_err();
        assert!(error.to_string().contains("a name or header"), "{error}");
        let unread = name.limit();
        assert!(unread > 60 << 20, "{kind:?}: {unread}");
    }
}

fn tar_with_path_of_depth(depth: usize) -> Vec<u8> {
    let deep_path = format!("sys/devices/{}b", "a/".repeat(depth));
    let mut archive = tar::Builder::new(Vec::new());
    for (path, size) in [
        ("var/log/large", 3 << 20),
        (&deep_path, 0),
        ("proc/cmdline", 1),
    ] {
        let mut header = tar::Header::new_gnu();
        header.set_size(size);
        let content = io::repeat(b'x').take(size);
        archive.append_data(&mut header, path, content).unwrap();
    }
    archive.into_inner().unwrap()
}

#[test]
fn a_path_in_a_tar_may_be_no_longer_than_linux_allows() {
    assert!(formats::read(&tar_with_path_of_depth(100)[..]).is_ok());
    let result = formats::read(&tar_with_path_of_depth(3000)[..]);
    assert!(matches!(result, Err(ReadError::TooMany { .. })));
}
