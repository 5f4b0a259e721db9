//! Finds a number, in exact arithmetic.

use num_bigint::BigInt;
use num_integer::Integer;
use num_rational::BigRational;
use num_traits::{One, Zero};
use serde_json::Value;

use super::assignment::Assignment;
use super::goal::SolveError::{Unknown, Unsatisfiable};
use super::goal::{Goal, SolveError, SolveResult};
use crate::exact;
use crate::graph::{Graph, Op};

const UNREPRESENTABLE: SolveError = Unknown("a witness would need a number that a double cannot represent");

/// A bound, and whether it is exclusive.
type Bound<'a> = Option<(&'a BigRational, bool)>;

pub fn find_number(graph: &Graph, assignment: &Assignment, goal: &Goal) -> SolveResult {
    let (mut lower_bounds, mut upper_bounds) = (Vec::new(), Vec::new());
    let (mut steps, mut forbidden_divisors) = (Vec::new(), Vec::new());
    for (atom, node) in assignment.atoms(graph) {
        match (&node.op, atom.holds) {
            (Op::AtLeast(limit), true) | (Op::Below(limit), false) => lower_bounds.push((limit, false)),
            (Op::Above(limit), true) | (Op::AtMost(limit), false) => lower_bounds.push((limit, true)),
            (Op::AtMost(limit), true) | (Op::Above(limit), false) => upper_bounds.push((limit, false)),
            (Op::Below(limit), true) | (Op::AtLeast(limit), false) => upper_bounds.push((limit, true)),
            (Op::MultipleOf(step), true) => steps.push(step.clone()),
            (Op::MultipleOf(step), false) => forbidden_divisors.push(step),
            _ => {}
        }
    }
    let low = lower_bounds.into_iter().max();
    let high = upper_bounds.into_iter().min_by_key(|&(limit, is_open)| (limit, !is_open));
    let max_attempts = assignment.list_excluded_values(graph, goal).count() + 1000;
    let search_multiples = |step: &BigRational| {
        if forbidden_divisors.iter().any(|&divisor| (step / divisor).is_integer()) {
            return Err(Unsatisfiable);
        }
        find_multiple(step, low, high, max_attempts, |value| assignment.accepts_scalar(graph, goal, value))
    };
    // At large magnitudes, a double represents only the multiples of a larger step.
    let search_coarser_multiples = |step: BigRational| {
        let coarser = std::iter::successors(Some(step), |step| Some(step * BigInt::from(10)));
        coarser.take(f64::MAX_10_EXP as usize + 1).find_map(|step| search_multiples(&step).ok()).ok_or(UNREPRESENTABLE)
    };
    if let Some(step) = steps.into_iter().reduce(least_common_multiple) {
        return search_multiples(&step)
            .or_else(|error| if error == Unsatisfiable { Err(error) } else { search_coarser_multiples(step) });
    }
    if let Some(((low, _), _)) = low.zip(high).filter(|((low, _), (high, _))| low >= high) {
        let only = Value::Number(exact::to_json_number(low).ok_or(UNREPRESENTABLE)?);
        return if assignment.accepts_scalar(graph, goal, &only) { Ok(only) } else { Err(Unsatisfiable) };
    }
    // A non-empty interval contains a solution. Try larger steps first, which give fewer digits.
    let negative_powers_of_ten = (0..20).map(|digits| BigRational::new(BigInt::one(), BigInt::from(10).pow(digits)));
    let mut steps = negative_powers_of_ten.flat_map(|step| [step.clone(), step / BigInt::from(2)]);
    steps.find_map(|step| search_multiples(&step).ok()).map_or_else(|| search_coarser_multiples(BigRational::one()), Ok)
}

/// Finds the multiple of `step` nearest to zero that is within the bounds and satisfies `is_accepted`.
fn find_multiple(
    step: &BigRational,
    low: Bound<'_>,
    high: Bound<'_>,
    max_attempts: usize,
    is_accepted: impl Fn(&Value) -> bool,
) -> SolveResult {
    let min = low.map(|(limit, is_open)| match limit / step {
        steps if is_open => steps.floor().to_integer() + 1,
        steps => steps.ceil().to_integer(),
    });
    let max = high.map(|(limit, is_open)| match limit / step {
        steps if is_open => steps.ceil().to_integer() - 1,
        steps => steps.floor().to_integer(),
    });
    let is_within = |factor: &BigInt| min.iter().all(|min| factor >= min) && max.iter().all(|max| factor <= max);
    let start = min.iter().fold(BigInt::zero(), |start, min| start.max(min.clone()));
    let start = max.iter().fold(start, |start, max| start.min(max.clone()));
    for distance in 0..max_attempts {
        let factors: Vec<_> = [&start + distance, &start - distance].into_iter().filter(is_within).collect();
        if factors.is_empty() {
            return Err(Unsatisfiable);
        }
        for factor in factors {
            let value = Value::Number(exact::to_json_number(&(step * factor)).ok_or(UNREPRESENTABLE)?);
            if is_accepted(&value) {
                return Ok(value);
            }
        }
    }
    Err(UNREPRESENTABLE)
}

fn least_common_multiple(left: BigRational, right: BigRational) -> BigRational {
    BigRational::new(left.numer().lcm(right.numer()), left.denom().gcd(right.denom()))
}
