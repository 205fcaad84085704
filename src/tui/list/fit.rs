//! Fits a table's columns to the screen.

use crate::report::Fit;

/// Between two columns.
pub(super) const GAP: usize = 2;
/// Spare columns are left out before a column of words is squeezed below this.
const SQUEEZED: usize = 17;
/// A table with a wider column is one of sentences, and is better off without its spare columns
/// than with the sentences cut to less than this.
const SENTENCE: usize = 60;
const NARROWEST: usize = 4;

/// What a column asks for.
pub(super) struct Claim {
    /// 0 if the column is left out.
    pub(super) width: usize,
    pub(super) fit: Fit,
    /// The highest is left out first, and 0 never.
    pub(super) drop_rank: u8,
}

impl Claim {
    fn width_with_words_cut_to(&self, limit: usize) -> usize {
        match self.fit {
            Fit::Words => self.width.min(limit),
            Fit::Whole | Fit::Number => self.width,
        }
    }
}

/// Each column's width. 0 leaves it out.
pub(super) fn widths(mut claims: Vec<Claim>, room: usize) -> Vec<usize> {
    leave_out_spare_columns(&mut claims, room);
    let limit = (NARROWEST..=room)
        .rev()
        .find(|limit| total_width(&claims, *limit) <= room)
        .unwrap_or(NARROWEST);
    let width = |claim: &Claim| claim.width_with_words_cut_to(limit);
    claims.iter().map(width).collect()
}

fn leave_out_spare_columns(claims: &mut [Claim], room: usize) {
    let has_sentences = claims.iter().any(|claim| claim.width > SENTENCE);
    let limit = if has_sentences { SENTENCE } else { SQUEEZED };
    while total_width(claims, limit) > room {
        let droppable = claims
            .iter_mut()
            .filter(|claim| claim.width > 0 && claim.drop_rank > 0);
        let Some(first_to_go) = droppable.max_by_key(|claim| claim.drop_rank) else {
            return;
        };
        first_to_go.width = 0;
    }
}

fn total_width(claims: &[Claim], word_limit: usize) -> usize {
    let shown = claims.iter().filter(|claim| claim.width > 0);
    let with_gaps = shown.map(|claim| claim.width_with_words_cut_to(word_limit) + GAP);
    with_gaps.sum::<usize>().saturating_sub(GAP)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_are_squeezed_then_spare_columns_go_then_words_are_cut_further() {
        let claim = |width, fit, drop_rank| Claim {
            width,
            fit,
            drop_rank,
        };
        let within = |room| {
            let claims = vec![
                claim(30, Fit::Words, 0),
                claim(8, Fit::Whole, 2),
                claim(5, Fit::Number, 1),
            ];
            widths(claims, room)
        };
        assert_eq!(within(47), [30, 8, 5]);
        assert_eq!(within(34), [17, 8, 5]);
        assert_eq!(within(33), [26, 0, 5]);
        assert_eq!(within(10), [10, 0, 0]);
    }
}
