//! Times the explorer as a user meets it: the real binary in a pseudo-terminal, from each key to
//! the last byte of its frame. `benches/run explorer` runs it on each input.
//!
//! usage: cargo bench --bench explorer -- NAME 'SHELL COMMAND THAT EXECS RDMASCOPE'

#[path = "../tests/all/support/pty.rs"]
mod pty;

use itertools::Itertools;
use pty::Pty;
use std::collections::BTreeMap;
use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

const ESCAPE: &str = "\x1b";
/// A key that draws nothing in this time changed nothing.
const SILENCE: Duration = Duration::from_millis(150);
const END_OF_FRAME: Duration = Duration::from_millis(2);
const DEFAULT_REFRESHES: usize = 100;
const REFRESHES_PER_MEMORY_READING: usize = 25;

struct Bench {
    pty: Pty,
    /// What each key took, by the kind of action.
    milliseconds: BTreeMap<&'static str, Vec<f64>>,
}

impl Bench {
    fn time(&mut self, action: &'static str, keys: &str) {
        for key in keys.chars() {
            let took = self.time_to_draw(key);
            let times = self.milliseconds.entry(action).or_default();
            times.extend(took.map(|took| took.as_secs_f64() * 1000.0));
        }
    }

    /// None if the key drew nothing.
    fn time_to_draw(&mut self, key: char) -> Option<Duration> {
        while self.pty.receive(Duration::ZERO) {}
        let pressed = Instant::now();
        self.pty.press(&key.to_string());
        if !self.pty.receive(SILENCE) {
            return None;
        }
        while self.pty.receive(END_OF_FRAME) {}
        Some(self.pty.received_at - pressed)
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

    fn browse_while_busy(&mut self) {
        const KEYS: &str = "jkjkjkjkvjkvjkv/gpu\x1b>><<jkjkjkjk";
        for round in 0..3 {
            self.pty.press(&format!("s{round}.json.gz\r"));
            self.time("while saving", KEYS);
            self.wait_until_read();
        }
        for _ in 0..3 {
            self.pty.press("r");
            self.time("while refreshing", KEYS);
            self.wait_until_read();
        }
    }

    /// The header has an ellipsis while anything is being read.
    fn wait_until_read(&mut self) {
        while self.pty.receive(SILENCE) {}
        self.pty.wait_until("the data", |screen| {
            let header = screen.lines().next().unwrap_or_default();
            header.contains("rdmascope") && !header.contains('…')
        });
    }

    fn idle_percent_of_a_core(&self) -> f64 {
        thread::sleep(Duration::from_secs(2));
        let ticks_before = self.cpu_ticks();
        let started = Instant::now();
        thread::sleep(Duration::from_secs(10));
        (self.cpu_ticks() - ticks_before) as f64 / started.elapsed().as_secs_f64()
    }

    fn megabytes_over_refreshes(&mut self) -> Vec<u64> {
        let count = env::var("REFRESHES").map_or(DEFAULT_REFRESHES, |text| text.parse().unwrap());
        let mut readings = vec![self.megabytes("VmRSS:")];
        for refresh in 1..=count {
            self.pty.press("r");
            self.wait_until_read();
            if refresh % REFRESHES_PER_MEMORY_READING == 0 {
                readings.push(self.megabytes("VmRSS:"));
            }
        }
        readings
    }

    fn proc_file(&self, name: &str) -> String {
        let pid = self.pty.child.process_id().unwrap();
        fs::read_to_string(format!("/proc/{pid}/{name}")).unwrap()
    }

    fn megabytes(&self, field: &str) -> u64 {
        let status = self.proc_file("status");
        let (_, rest) = status.split_once(field).unwrap();
        let kibibytes: u64 = rest.split_whitespace().next().unwrap().parse().unwrap();
        kibibytes * 1024 / 1_000_000
    }

    /// User and system time, in hundredths of a second.
    fn cpu_ticks(&self) -> u64 {
        const FIELDS_BEFORE_UTIME: usize = 13;
        let stat = self.proc_file("stat");
        let times = stat.split(' ').skip(FIELDS_BEFORE_UTIME).take(2);
        times.map(|ticks| ticks.parse::<u64>().unwrap()).sum()
    }

    fn print_key_times(&self) {
        let all = self.milliseconds.values().flatten().copied().collect_vec();
        println!(
            "  {} keys: median {:.1} ms, 99th percentile {:.1} ms",
            all.len(),
            percentile(&all, 0.5),
            percentile(&all, 0.99)
        );
        let mut worst = self
            .milliseconds
            .iter()
            .map(|(action, times)| format!("{action} {:.1}", percentile(times, 1.0)));
        println!("  worst ms: {}", worst.join(", "));
    }
}

fn percentile(times: &[f64], share: f64) -> f64 {
    let rank = (times.len() as f64 * share).ceil() as usize;
    let mut sorted = times.iter().copied().sorted_by(f64::total_cmp);
    sorted.nth(rank.saturating_sub(1)).unwrap_or(0.0)
}

fn main() {
    let arguments = env::args().skip(1).filter(|word| word != "--bench");
    let Some((name, script)) = arguments.collect_tuple() else {
        return eprintln!("run this through benches/run explorer");
    };
    let folder = tempfile::tempdir().unwrap();
    let mut command = Command::new("sh");
    command.args(["-c", &script]).current_dir(folder.path());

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
    bench.browse_while_busy();
    let idle = bench.idle_percent_of_a_core();
    let memory = bench.megabytes_over_refreshes();
    let peak = bench.megabytes("VmHWM:");

    println!(
        "{name}: first frame {first_frame:.0?}, loaded {loaded:.0?}, idle {idle:.1}% of a core"
    );
    println!("  MB after each {REFRESHES_PER_MEMORY_READING} refreshes {memory:?}, peak {peak}");
    bench.print_key_times();
}
