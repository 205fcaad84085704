//! Lists of hosts as Slurm and ClusterShell write them: `gpu-[017-080,101]`.

use super::natural_key;
use itertools::Itertools;
use std::collections::BTreeMap;

/// A name, split at one of its numbers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Numbered<'a> {
    prefix: &'a str,
    pub number: u32,
    /// With its leading zeros.
    width: usize,
    suffix: &'a str,
}

impl<'a> Numbered<'a> {
    /// Each way to split `name`, from its first number to its last.
    fn each_in(name: &'a str) -> impl Iterator<Item = Self> {
        let mut start = 0;
        let runs = name
            .as_bytes()
            .chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
        runs.filter_map(move |run| {
            let (prefix, rest) = name.split_at(start);
            let (digits, suffix) = rest.split_at(run.len());
            start += run.len();
            Some(Self {
                prefix,
                number: digits.parse().ok()?,
                width: digits.len(),
                suffix,
            })
        })
    }

    pub fn last_in(name: &'a str) -> Option<Self> {
        Self::each_in(name).last()
    }

    /// Both names, split at the one number in which they differ.
    pub fn pair(first: &'a str, second: &'a str) -> Option<(Self, Self)> {
        Self::each_in(first)
            .zip(Self::each_in(second))
            .find(|(a, b)| a.number != b.number && a.is_of_series(*b))
    }

    fn is_of_series(self, other: Numbered) -> bool {
        self.prefix == other.prefix && self.suffix == other.suffix
    }

    /// Whether n10 follows n9 or n09 shows only in the rest of its series.
    pub fn padded_as<'b>(self, names: impl Iterator<Item = &'b str>) -> Self {
        let others = names.filter(|name| name.starts_with(self.prefix));
        let of_series = others
            .flat_map(Numbered::each_in)
            .filter(|other| other.is_of_series(self));
        let width = of_series
            .map(|other| other.width)
            .fold(self.width, usize::min);
        Self { width, ..self }
    }

    /// The name that is `steps` further along.
    pub fn plus(self, steps: i64) -> Option<String> {
        let number = u32::try_from(i64::from(self.number) + steps).ok()?;
        let width = self.width;
        Some(format!("{}{number:0width$}{}", self.prefix, self.suffix))
    }

    /// Whether a range can lead from this name straight to `next`.
    fn is_followed_by(self, next: Self) -> bool {
        let is_unpadded = next.width == next.number.to_string().len();
        self.number.checked_add(1) == Some(next.number)
            && (self.width == next.width || (is_unpadded && self.width < next.width))
    }

    fn digits(self) -> String {
        format!("{:01$}", self.number, self.width)
    }
}

/// What like names share: all but their digits.
pub(crate) fn stem(name: &str) -> String {
    name.replace(|c: char| c.is_ascii_digit(), "")
}

/// Folds names on whichever of their numbers gives the shortest list.
pub fn fold<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    let mut by_stem: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    for name in names {
        by_stem.entry(stem(name)).or_default().push(name);
    }
    let mut lists = Vec::new();
    for mut names in by_stem.into_values() {
        names.sort_by_cached_key(|name| (natural_key(name), *name));
        names.dedup();
        let numbers = Numbered::each_in(names[0]).count();
        let folded = (0..numbers.max(1)).rev().map(|nth| fold_on(&names, nth));
        lists.extend(folded.min_by_key(String::len));
    }
    lists.join(",")
}

fn fold_on(names: &[&str], nth: usize) -> String {
    let mut parts = Vec::new();
    let mut series: BTreeMap<(Vec<u8>, &str, &str), Vec<Numbered>> = BTreeMap::new();
    for name in names {
        match Numbered::each_in(name).nth(nth) {
            Some(split) => {
                let key = (natural_key(split.prefix), split.prefix, split.suffix);
                series.entry(key).or_default().push(split);
            }
            None => parts.push((*name).to_owned()),
        }
    }
    for ((_, prefix, suffix), members) in series {
        parts.push(match members[..] {
            [only] => format!("{prefix}{}{suffix}", only.digits()),
            _ => format!("{prefix}[{}]{suffix}", ranges(&members)),
        });
    }
    parts.join(",")
}

fn ranges(members: &[Numbered]) -> String {
    let range = |run: &[Numbered]| match run {
        [first, .., last] => format!("{}-{}", first.digits(), last.digits()),
        _ => run[0].digits(),
    };
    let runs = members.chunk_by(|a, b| a.is_followed_by(*b));
    runs.map(range).join(",")
}

/// A hostlist that names are tested against. It is never expanded, so its size does not matter.
pub(crate) struct Hostlist<'a> {
    patterns: Vec<Vec<Piece<'a>>>,
}

enum Piece<'a> {
    Text(&'a str),
    Numbers(Vec<Range>),
}

struct Range {
    first: u32,
    last: u32,
    width: usize,
}

impl Range {
    fn parse(text: &str) -> Option<Self> {
        let (first, last) = text.split_once('-').unwrap_or((text, text));
        Some(Self {
            first: first.parse().ok()?,
            last: last.parse().ok()?,
            width: first.len(),
        })
    }

    fn holds(&self, digits: &str) -> bool {
        let has_width =
            digits.len() == self.width || (digits.len() > self.width && !digits.starts_with('0'));
        let number = digits.parse();
        has_width && number.is_ok_and(|number| (self.first..=self.last).contains(&number))
    }
}

impl<'a> Hostlist<'a> {
    /// None if it has neither brackets nor a comma, or is not well formed.
    pub fn parse(text: &'a str) -> Option<Self> {
        if !text.contains(['[', ',']) {
            return None;
        }
        let mut patterns = vec![Vec::new()];
        let mut rest = text;
        while !rest.is_empty() {
            let (literal, after) = rest.split_at(rest.find(['[', ',']).unwrap_or(rest.len()));
            let pattern = patterns.last_mut()?;
            pattern.push(Piece::Text(literal));
            if let Some(inside) = after.strip_prefix('[') {
                let (ranges, after) = inside.split_once(']')?;
                let ranges: Option<Vec<Range>> = ranges.split(',').map(Range::parse).collect();
                pattern.push(Piece::Numbers(ranges?));
                rest = after;
            } else {
                patterns.push(Vec::new());
                rest = after.strip_prefix(',').unwrap_or(after);
            }
        }
        patterns.retain(|pattern| !pattern.is_empty());
        Some(Self { patterns })
    }

    /// Letter case does not matter.
    pub fn holds(&self, name: &str) -> bool {
        self.patterns.iter().any(|pattern| matches(pattern, name))
    }
}

fn matches(pattern: &[Piece], name: &str) -> bool {
    let mut rest = name;
    for piece in pattern {
        let length = match piece {
            Piece::Text(text) => text.len(),
            Piece::Numbers(_) => rest.bytes().take_while(u8::is_ascii_digit).count(),
        };
        let Some((part, after)) = rest.split_at_checked(length) else {
            return false;
        };
        let fits = match piece {
            Piece::Text(text) => text.eq_ignore_ascii_case(part),
            Piece::Numbers(ranges) => ranges.iter().any(|range| range.holds(part)),
        };
        if !fits {
            return false;
        }
        rest = after;
    }
    rest.is_empty()
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn names_fold_on_the_number_that_varies() {
        let folded = |names: &str| fold(names.split(' '));
        assert_eq!(
            folded("gpu-018 gpu-017 gpu-101 ufm"),
            "gpu-[017-018,101],ufm"
        );
        assert_eq!(folded("n9 n10 n11 n10"), "n[9-11]");
        assert_eq!(folded("n1-ib0 n2-ib0"), "n[1-2]-ib0");
        assert_eq!(folded("r1n1 r1n2 r2n1"), "r1n[1-2],r2n1");
        assert_eq!(folded("n9 n010"), "n[9,010]");
    }

    #[test]
    fn a_list_holds_whole_names_with_their_padding() {
        let list = Hostlist::parse("GPU-[017-080,101],r[1-2]n[8-12],ufm").unwrap();
        for name in ["gpu-017", "gpu-101", "r2n8", "r1n12", "ufm"] {
            assert!(list.holds(name), "{name}");
        }
        for name in ["gpu-17", "gpu-081", "gpu-0170", "r1n08", "ufm2", ""] {
            assert!(!list.holds(name), "{name}");
        }
        assert!(Hostlist::parse("gpu-[1-").is_none() && Hostlist::parse("gpu").is_none());
    }

    #[test]
    fn two_names_of_a_series_lead_to_the_rest() {
        let (first, second) = Numbered::pair("leaf-02-01", "leaf-04-01").unwrap();
        assert_eq!(second.number - first.number, 2);
        assert_eq!(first.plus(1).unwrap(), "leaf-03-01");
        assert_eq!(first.plus(-3), None);
        let tenth = Numbered::last_in("n10").unwrap();
        assert_eq!(tenth.padded_as(["n1"].into_iter()).plus(-1).unwrap(), "n9");
        assert_eq!(Numbered::pair("leaf-04-01", "leaf-01-02"), None);
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(7),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn a_folded_list_holds_just_its_names(
            names in prop::collection::vec("[ab][0-9]{1,2}(é[01])?", 2..40),
            other in "[ab][0-9]{1,2}",
        ) {
            let folded = fold(names.iter().map(String::as_str)) + ",";
            let list = Hostlist::parse(&folded).unwrap();
            prop_assert!(names.iter().all(|name| list.holds(name)), "{folded}");
            prop_assert_eq!(list.holds(&other), names.contains(&other));
        }
    }
}
