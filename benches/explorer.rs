//! Times the explorer as a user meets it: the real binary in a pseudo-terminal, from each key to the last byte of its
//! frame. `benches/run explorer` runs it on each input.
//!
//! usage: cargo bench --bench explorer -- NAME 'SHELL COMMAND THAT EXECS RDMASCOPE'

#[path = "../tests/all/support/pty.rs"]
mod pty;

use pty::Pty;
use std::collections::BTreeMap;
use std::process::Command;
use std::time::{Duration, Instant};

const ESCAPE: &str = "\x1b";
/// A key that draws nothing in this time changed nothing.
const SILENCE: Duration = Duration::from_millis(150);
const END_OF_FRAME: Duration = Duration::from_millis(2);

struct Bench {
    pty: Pty,
    milliseconds: BTreeMap<&'static str, Vec<f64>>,
}

impl Bench {
    fn time(&mut self, action: &'static str, keys: &str) {
        for key in keys.chars() {
            while self.pty.receive(Duration::ZERO) {}
            let (pressed, mut drawn) = (Instant::now(), None);
            self.pty.press(&key.to_string());
            while self.pty.receive(if drawn.is_none() {
                SILENCE
            } else {
                END_OF_FRAME
            }) {
                drawn = Some(self.pty.received_at - pressed);
            }
            self.milliseconds
                .entry(action)
                .or_default()
                .extend(drawn.map(|took| took.as_secs_f64() * 1000.0));
        }
    }

    fn browse(&mut self) {
        self.time("switch tab", "2456123");
        for _ in 0..3 {
            self.time("scroll", "jjjj\x06\x06G\x02g");
            self.time("filter", "/gpu01\x7f\x7f\x7f\x7f\x7f4xh\x7f\x7f\x7fleaf0\r");
            self.time("filter", ESCAPE);
            self.time("sort", ">>>>>>>>I<");
            self.time("next problem", "nN!!");
            self.time("follow", "\rG\rg\r\x1b\x1b\x1b");
            self.time("switch tab", "3v");
        }
        self.time("go to", ":leaf0001\r\x1b");
        for tab in ["2", "5", "6"] {
            self.time("switch tab", tab);
            self.time("scroll", "jjGg");
            self.time("filter", "/port\x1b");
            self.time("sort", ">>><<<");
        }
        self.time("switch tab", "3");
        if !self.pty.screen().contains("Hosts") {
            // There is no subnet, so the PCI tree is the long list.
            self.time("switch tab", "2");
        }
    }

    fn wait_until_read(&mut self) {
        while self.pty.receive(SILENCE) {}
        self.pty.wait_until("the data", |screen| {
            screen
                .lines()
                .next()
                .is_some_and(|header| header.contains("rdmascope") && !header.contains('…'))
        });
    }

    fn proc_file(&self, name: &str) -> String {
        std::fs::read_to_string(format!(
            "/proc/{}/{name}",
            self.pty.child.process_id().unwrap()
        ))
        .unwrap()
    }

    fn megabytes(&self, field: &str) -> u64 {
        self.proc_file("status")
            .split_once(field)
            .unwrap()
            .1
            .split_whitespace()
            .next()
            .unwrap()
            .parse::<u64>()
            .unwrap()
            * 1024
            / 1_000_000
    }

    /// In hundredths of a second.
    fn cpu_ticks(&self) -> u64 {
        self.proc_file("stat")
            .split(' ')
            .skip(13)
            .take(2)
            .map(|ticks| ticks.parse::<u64>().unwrap())
            .sum()
    }
}

fn main() {
    let arguments: Vec<String> = std::env::args()
        .skip(1)
        .filter(|argument| argument != "--bench")
        .collect();
    let [name, script] = &arguments[..] else {
        return eprintln!("run this through benches/run explorer");
    };
    let (folder, mut command) = (tempfile::tempdir().unwrap(), Command::new("sh"));
    command.args(["-c", script]).current_dir(folder.path());
    let started = Instant::now();
    let mut bench = Bench {
        pty: Pty::start(&command, (160, 50)),
        milliseconds: BTreeMap::new(),
    };
    bench.pty.wait_for("q quit");
    let first_frame = bench.pty.received_at - started;
    bench.wait_until_read();
    let loaded = bench.pty.received_at - started;
    bench.time("switch tab", "b3p");
    bench.wait_until_read();
    bench.browse();
    for (action, keys) in [("while saving", "s\r"), ("while refreshing", "r")] {
        for round in 0..3 {
            bench
                .pty
                .press(&keys.replace('\r', &format!("{round}.json.gz\r")));
            bench.time(action, "jkjkjkjkvjkvjkv/gpu\x1b>><<jkjkjkjk");
            bench.wait_until_read();
        }
    }

    std::thread::sleep(Duration::from_secs(2));
    let (ticks, idle) = (bench.cpu_ticks(), Instant::now());
    std::thread::sleep(Duration::from_secs(10));
    let idle = (bench.cpu_ticks() - ticks) as f64 / idle.elapsed().as_secs_f64();
    let mut memory = vec![bench.megabytes("VmRSS:")];
    for refresh in 1..=std::env::var("REFRESHES").map_or(100, |count| count.parse().unwrap()) {
        bench.pty.press("r");
        bench.wait_until_read();
        memory.extend((refresh % 25 == 0).then(|| bench.megabytes("VmRSS:")));
    }

    let percentile = |times: &[f64], share: f64| {
        let mut sorted = times.to_vec();
        sorted.sort_by(f64::total_cmp);
        sorted
            .get(((sorted.len() as f64 * share).ceil() as usize).saturating_sub(1))
            .copied()
            .unwrap_or(0.0)
    };
    let all = bench
        .milliseconds
        .values()
        .flatten()
        .copied()
        .collect::<Vec<_>>();
    println!(
        "{name}: first frame {first_frame:.0?}, loaded {loaded:.0?}, idle {idle:.1}% of a core"
    );
    println!(
        "  MB after each 25 refreshes {memory:?}, peak {}",
        bench.megabytes("VmHWM:")
    );
    println!(
        "  {} keys: median {:.1} ms, 99th percentile {:.1} ms",
        all.len(),
        percentile(&all, 0.5),
        percentile(&all, 0.99)
    );
    let worst = bench
        .milliseconds
        .iter()
        .map(|(action, times)| format!("{action} {:.1}", percentile(times, 1.0)));
    println!("  worst ms: {}", worst.collect::<Vec<_>>().join(", "));
}
