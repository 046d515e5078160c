//! Products and sums, flattened so that one pattern covers every order and grouping.

use litemill_ir::ops::*;
use litemill_ir::{Graph, Value, Values};

use crate::matching::{binary, number_beside, unary, with_number};

/// No formula that is recognised has more operators in one product.
const MAX_OPERATORS: usize = 8;

/// Constants written with five digits match; anything further off is another function.
const TOLERANCE: f64 = 2e-5;

pub fn is_near(number: f64, expected: f64) -> bool {
    (number - expected).abs() <= TOLERANCE * expected.abs()
}

/// `coefficient * factors[0] * factors[1] * …`
#[derive(Debug, Clone)]
pub struct Product {
    pub coefficient: f64,
    pub factors: Values,
}

impl Product {
    /// Flattens `value`, but never the values that `is_atom` picks.
    pub fn of(g: &Graph, value: Value, is_atom: impl Fn(Value) -> bool) -> Self {
        let mut product = Self { coefficient: 1.0, factors: Values::new() };
        let mut pending = Values::from_elem(value, 1);
        let mut operators = 0;
        while let Some(value) = pending.pop() {
            let opened = (operators < MAX_OPERATORS && !is_atom(value)).then(|| Self::one_level(g, value)).flatten();
            match opened {
                Some(Self { coefficient, factors }) => {
                    product.coefficient *= coefficient;
                    pending.extend(factors);
                    operators += 1;
                }
                None => product.factors.push(value),
            }
        }
        product
    }

    /// The product that the one operator behind `value` computes.
    pub fn one_level(g: &Graph, value: Value) -> Option<Self> {
        let product = |coefficient, factors: &[Value]| Some(Self { coefficient, factors: factors.into() });
        if let Some(factors) = binary(g, value, BinaryFn::Mul) {
            return with_number(g, value, BinaryFn::Mul).map_or(product(1.0, &factors), |(x, n)| product(n, &[x]));
        }
        if let Some([x, divisor]) = binary(g, value, BinaryFn::Div) {
            return product(1.0 / number_beside(g, divisor, x)?, &[x]);
        }
        match unary(g, value, UnaryFn::Square) {
            Some(x) => product(1.0, &[x, x]),
            None => product(-1.0, &[unary(g, value, UnaryFn::Neg)?]),
        }
    }

    /// Removes one factor that is `value`, if there is one.
    pub fn take(&mut self, value: Value) -> Option<()> {
        let at = self.factors.iter().position(|&factor| factor == value)?;
        self.factors.remove(at);
        Some(())
    }
}

/// `value`, then what it is a multiple of, and so on, each with the number that turns it into `value`.
pub fn multiples(g: &Graph, value: Value) -> impl Iterator<Item = (Value, f64)> {
    let unscaled = |&(value, scale): &(Value, f64)| {
        let Product { coefficient, factors } = Product::one_level(g, value)?;
        (factors.len() == 1).then(|| (factors[0], scale * coefficient))
    };
    std::iter::successors(Some((value, 1.0)), unscaled).take(MAX_OPERATORS)
}
