//! A `pattern` as an automaton, so that two patterns compare by the strings that they match.

use std::collections::BTreeSet;

use regex_automata::dfa::{Automaton, StartKind, dense};
use regex_automata::nfa::thompson::{self, WhichCaptures};
use regex_automata::util::primitives::StateID;
use regex_automata::util::start;
use regex_automata::{Anchored, MatchKind};
use regex_syntax::hir::{Class, Dot, Hir, HirKind, Repetition};

const MAX_AUTOMATON_BYTES: usize = 16 << 20;

pub struct Pattern {
    automaton: dense::DFA<Vec<u32>>,
    /// The first character of each range of characters that have the same transitions.
    pub boundaries: BTreeSet<char>,
    pub start: StateID,
}

impl Pattern {
    /// Compiles an ECMA-262 pattern. Returns `None` if it has lookaround or backreferences, or is too large.
    pub fn new(text: &str) -> Option<Self> {
        let body = regex_syntax::parse(&jsonschema_regex::to_standard_regex(text).ok()?).ok()?;
        let any_characters =
            Hir::repetition(Repetition { min: 0, max: None, greedy: true, sub: Box::new(Hir::dot(Dot::AnyChar)) });
        Self::from_anchored_syntax(&Hir::concat(vec![any_characters.clone(), body, any_characters]))
    }

    /// Matches these strings and no others.
    pub fn from_literals<'a>(strings: impl Iterator<Item = &'a str>) -> Option<Self> {
        Self::from_anchored_syntax(&Hir::alternation(strings.map(|text| Hir::literal(text.as_bytes())).collect()))
    }

    fn from_anchored_syntax(syntax: &Hir) -> Option<Self> {
        let limit = Some(MAX_AUTOMATON_BYTES);
        let config = thompson::Config::new().which_captures(WhichCaptures::None).nfa_size_limit(limit);
        let nfa = thompson::Compiler::new().configure(config).build_from_hir(syntax).ok()?;
        let config = dense::Config::new().match_kind(MatchKind::All).start_kind(StartKind::Anchored);
        let config = config.accelerate(false).dfa_size_limit(limit).determinize_size_limit(limit);
        let automaton = dense::Builder::new().configure(config).build_from_nfa(&nfa).ok()?;
        let start = automaton.start_state(&start::Config::new().anchored(Anchored::Yes)).ok()?;
        let mut boundaries = BTreeSet::new();
        collect_boundaries(syntax, &mut boundaries);
        Some(Self { automaton, boundaries, start })
    }

    pub fn advance(&self, state: StateID, character: char) -> StateID {
        character.encode_utf8(&mut [0; 4]).bytes().fold(state, |state, byte| self.automaton.next_state(state, byte))
    }

    /// Whether a string that ends in this state matches.
    pub fn accepts(&self, state: StateID) -> bool {
        self.automaton.is_match_state(self.automaton.next_eoi_state(state))
    }

    /// Whether no string that passes through this state matches.
    pub fn is_dead_state(&self, state: StateID) -> bool {
        self.automaton.is_dead_state(state)
    }

    pub fn matches(&self, text: &str) -> bool {
        self.accepts(text.chars().fold(self.start, |state, character| self.advance(state, character)))
    }
}

fn collect_boundaries(syntax: &Hir, boundaries: &mut BTreeSet<char>) {
    let ranges: Vec<(char, char)> = match syntax.kind() {
        HirKind::Literal(literal) => {
            String::from_utf8_lossy(&literal.0).chars().map(|character| (character, character)).collect()
        }
        HirKind::Class(Class::Unicode(class)) => class.iter().map(|range| (range.start(), range.end())).collect(),
        HirKind::Class(Class::Bytes(class)) => {
            class.iter().map(|range| (range.start().into(), range.end().into())).collect()
        }
        // Assertions such as `\b` distinguish word characters and line terminators from other characters.
        HirKind::Look(_) => vec![('0', '9'), ('A', 'Z'), ('_', '_'), ('a', 'z'), ('\n', '\n'), ('\r', '\r')],
        _ => Vec::new(),
    };
    for (first, last) in ranges {
        boundaries.insert(first);
        boundaries.extend((last..=char::MAX).nth(1));
    }
    syntax.kind().subs().iter().for_each(|part| collect_boundaries(part, boundaries));
}
