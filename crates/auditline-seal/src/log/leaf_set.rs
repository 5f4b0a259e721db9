/// A set of leaf indexes, at one bit for each leaf up to the largest.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LeafSet {
    words: Vec<u64>,
}

impl LeafSet {
    #[inline]
    pub fn contains(&self, index: u64) -> bool {
        self.words.get((index / 64) as usize).is_some_and(|word| word >> (index % 64) & 1 == 1)
    }

    /// Returns false if `index` was in the set.
    pub fn insert(&mut self, index: u64) -> bool {
        let (word_index, is_new) = ((index / 64) as usize, !self.contains(index));
        self.words.resize(self.words.len().max(word_index + 1), 0);
        self.words[word_index] |= 1 << (index % 64);
        is_new
    }

    pub fn is_subset_of(&self, other: &Self) -> bool {
        let other_words = other.words.iter().chain(std::iter::repeat(&0));
        self.words.iter().zip(other_words).all(|(own, other)| own & !other == 0)
    }
}
