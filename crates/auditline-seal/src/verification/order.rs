//! Finds the most lines of a file that are in their sealed order: a longest increasing subsequence.

use foldhash::HashMap;

use super::matching::{Chain, SealedLine};

/// A sealed line, at this line number of a file.
#[derive(Clone, Copy, Debug)]
pub struct Occurrence {
    pub sealed: SealedLine,
    pub number: u64,
}

/// Both lists are in line order.
pub struct OrderedFile {
    pub in_order: Vec<Occurrence>,
    pub out_of_order: Vec<Occurrence>,
    /// Concatenated ledgers may be in any order, so they rank by their first line in the file.
    ledger_ranks: HashMap<u32, usize>,
}

impl OrderedFile {
    pub fn new(chains: &[Chain]) -> Self {
        let mut file = Self { in_order: Vec::new(), out_of_order: Vec::new(), ledger_ranks: HashMap::default() };
        let mut lines = Vec::with_capacity(chains.iter().map(|chain| chain.count as usize).sum());
        for &Chain { first, count, first_line, .. } in chains {
            let rank = file.ledger_ranks.len();
            file.ledger_ranks.entry(first.ledger_index).or_insert(rank);
            let indexes = (first.index..first.index + count).map(|index| SealedLine { index, ..first });
            lines.extend(indexes.zip(first_line..).map(|(sealed, number)| Occurrence { sealed, number }));
        }
        let mut is_in_order = file.mark_longest_sequence(&lines).into_iter();
        file.out_of_order = lines.extract_if(.., |_| is_in_order.next() == Some(false)).collect();
        Self { in_order: lines, ..file }
    }

    fn get_key(&self, line: SealedLine) -> (usize, u32) {
        (self.ledger_ranks[&line.ledger_index], line.index)
    }

    /// Of two equal lines, the earlier one is marked.
    fn mark_longest_sequence(&self, lines: &[Occurrence]) -> Vec<bool> {
        // `ends[n]` is the line that ends the best sequence of length `n + 1`.
        let (mut ends, mut lengths) = (Vec::<u32>::new(), Vec::with_capacity(lines.len()));
        for (index, line) in (0..).zip(lines) {
            let compare = |&end: &u32| self.get_key(lines[end as usize].sealed).cmp(&self.get_key(line.sealed));
            let search = match ends.last().is_none_or(|last| compare(last).is_lt()) {
                true => Err(ends.len()),
                false => ends.binary_search_by(compare),
            };
            match search {
                Ok(_) => {}
                Err(position) if position == ends.len() => ends.push(index),
                Err(position) => ends[position] = index,
            }
            lengths.push(search.err().map_or(0, |position| position as u32 + 1));
        }
        // The last line of each length before a line of the next length is its predecessor.
        let (mut needed_length, mut marks) = (ends.len() as u32, vec![false; lines.len()]);
        for (mark, &length) in marks.iter_mut().zip(&lengths).rev() {
            *mark = length == needed_length && length > 0;
            needed_length -= u32::from(*mark);
        }
        marks
    }

    /// Where a line belongs and where it is, each as the number of lines in order before that point.
    pub fn locate_move(&self, line: Occurrence) -> (usize, usize) {
        let key = self.get_key(line.sealed);
        let from = self.in_order.partition_point(|other| self.get_key(other.sealed) < key);
        (from, self.in_order.partition_point(|other| other.number < line.number))
    }

    /// Whether the lines in order include some of the ledger of `line`, and not `line` itself.
    pub fn has_gap_for(&self, line: SealedLine) -> bool {
        let search = self.in_order.binary_search_by_key(&self.get_key(line), |other| self.get_key(other.sealed));
        search.is_err_and(|position| {
            let mut neighbors = self.in_order[position.saturating_sub(1)..].iter().take(2);
            neighbors.any(|neighbor| neighbor.sealed.ledger_index == line.ledger_index)
        })
    }
}
