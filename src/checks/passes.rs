//! OK lines. They are derived from all that was found, so no rule can both fail and pass.

use super::rules::{self, Rule};
use super::words::Words;
use super::{Finding, Status};
use crate::data::counted;
use rustc_hash::{FxHashMap, FxHashSet};

/// How many things each rule has judged.
#[derive(Default)]
pub(super) struct Tally {
    judged: FxHashMap<&'static Rule, usize>,
    withheld: FxHashSet<&'static Rule>,
}

impl Tally {
    pub fn add(&mut self, rule: &'static Rule, count: usize) {
        *self.judged.entry(rule).or_default() += count;
    }

    pub fn withhold(&mut self, rule: &'static Rule) {
        self.withheld.insert(rule);
    }

    pub fn absorb(&mut self, other: &Self) {
        for (rule, count) in &other.judged {
            self.add(rule, *count);
        }
        self.withheld.extend(&other.withheld);
    }

    fn ok_line(&self, rule: &'static Rule) -> Option<Finding> {
        let count = *self.judged.get(rule).filter(|count| **count > 0)?;
        let pass = rule.pass.as_ref()?;
        let message = format!("{} ({})", pass.says, counted(count, pass.counts));
        Some(Finding::new(rule, Status::Ok, Words::new(message)))
    }
}

/// `worded` are the OK findings that say more than a count. They are held to the same terms.
pub(super) fn ok_lines(
    tally: &Tally,
    worded: &[Finding],
    has_problem: impl Fn(&Rule) -> bool,
) -> Vec<Finding> {
    let mut lines = Vec::new();
    for rule in rules::all() {
        if !has_problem(rule) && !tally.withheld.contains(rule) {
            lines.extend(
                worded
                    .iter()
                    .filter(|finding| finding.rule == rule)
                    .cloned(),
            );
            lines.extend(tally.ok_line(rule));
        }
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::checks::rules::{BAR, DEGRADED, ERRORS, PEER_MEMORY, RAIL};

    #[test]
    fn a_rule_passes_only_on_what_it_judged_and_with_no_problem_anywhere() {
        let mut tally = Tally::default();
        tally.add(&DEGRADED, 2);
        tally.add(&ERRORS, 5);
        tally.add(&BAR, 0);
        tally.add(&RAIL, 3);
        tally.withhold(&RAIL);
        let worded = [Finding::new(
            &PEER_MEMORY,
            Status::Ok,
            Words::new("For one maker's GPUs"),
        )];
        let lines = ok_lines(&tally, &worded, |rule| {
            [&ERRORS, &PEER_MEMORY].contains(&rule)
        });
        let messages: Vec<_> = lines.iter().map(|line| line.message.as_str()).collect();
        assert_eq!(
            messages,
            ["Links run at the best rate that both ends have enabled (2 links)"]
        );
    }
}
