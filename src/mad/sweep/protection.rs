//! Decides whether neighbours are silent because our requests lack their M_Key.
//!
//! Each refused request makes a protected node send a trap, so the sweep stops once refusals look
//! likely. Count each protected port, answer and silence as it comes, and ask
//! [`KeyEvidence::looks_protected`] after each silence.

// How many silent neighbours stop the sweep. The more that has answered, the more it takes.
const SILENT_WITH_NO_ANSWER: usize = 4;
const SILENT_WITH_ONE_ANSWER: usize = 8;
const SILENT_WITH_NO_HOST_ANSWER: usize = 32;

#[derive(Default)]
pub(super) struct KeyEvidence {
    has_seen_protected_port: bool,
    answers: usize,
    host_answers: usize,
    silent: usize,
}

impl KeyEvidence {
    /// A port's PortInfo says that a Get needs the key.
    pub fn count_protected_port(&mut self) {
        self.has_seen_protected_port = true;
    }

    /// A probe was answered.
    pub fn count_answer(&mut self, is_switch: bool) {
        self.answers += 1;
        if !is_switch {
            self.host_answers += 1;
        }
    }

    /// A neighbour is silent to us although the subnet manager got its link to Active.
    pub fn count_silence(&mut self) {
        self.silent += 1;
    }

    pub fn looks_protected(&self) -> bool {
        match self.answers {
            0 => self.has_seen_protected_port || self.silent >= SILENT_WITH_NO_ANSWER,
            1 => self.silent >= SILENT_WITH_ONE_ANSWER,
            _ => self.host_answers == 0 && self.silent >= SILENT_WITH_NO_HOST_ANSWER,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn silences_until_stop(evidence: &mut KeyEvidence) -> Option<usize> {
        (1..1000).find(|_| {
            evidence.count_silence();
            evidence.looks_protected()
        })
    }

    #[test]
    fn each_answer_calls_for_more_silence_and_a_host_rules_a_key_out() {
        let after = |switches, hosts| {
            silences_until_stop(&mut KeyEvidence {
                answers: switches + hosts,
                host_answers: hosts,
                ..KeyEvidence::default()
            })
        };
        assert_eq!(after(0, 0), Some(4));
        assert_eq!(after(1, 0), Some(8));
        assert_eq!(after(5, 0), Some(32));
        assert_eq!(after(5, 1), None);
    }

    #[test]
    fn one_silence_is_enough_when_our_own_port_is_protected() {
        let mut evidence = KeyEvidence::default();
        evidence.count_protected_port();
        assert_eq!(silences_until_stop(&mut evidence), Some(1));
    }
}
