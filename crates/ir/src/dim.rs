//! Symbolic sizes: polynomials over the sizes that are known only at run time.

use std::fmt;
use std::ops::{Add, Mul, Neg, Sub};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use itertools::Itertools;

use crate::Expr;

/// An expression with more parts than this becomes unknown, which keeps arithmetic on sizes cheap.
const MAX_PARTS: usize = 48;

/// The size of an axis, or an element of a small integer tensor that is computed from sizes.
///
/// Two equal `Fixed` or `Open` values are equal at run time. Unequal `Open` values may or may not be.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Dim {
    Fixed(i64),
    Open(Arc<Polynomial>),
    /// Nothing is known. No tensor's type holds it: the graph gives each such size a symbol of its own.
    Unknown,
}

/// A sum of terms with distinct, sorted factors and no zero coefficient.
#[derive(Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Polynomial {
    terms: Vec<Term>,
    parts: usize,
}

type Term = (Vec<Atom>, i64);

#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Atom {
    /// Not negative.
    Symbol(u64),
    FloorDiv(Dim, i64),
    Min(Dim, Dim),
    Max(Dim, Dim),
    /// What these sorted sizes broadcast to.
    Broadcast(Vec<Dim>),
}

impl Atom {
    fn parts(&self) -> usize {
        1 + match self {
            Self::Symbol(_) => 0,
            Self::FloorDiv(x, _) => x.parts(),
            Self::Min(x, y) | Self::Max(x, y) => x.parts() + y.parts(),
            Self::Broadcast(sizes) => sizes.iter().map(Dim::parts).sum(),
        }
    }

    fn formula(&self, known: &dyn Fn(&Dim) -> Option<Expr>) -> Option<Expr> {
        known(&Dim::atom(self.clone())).or_else(|| match self {
            Self::Symbol(_) => None,
            Self::FloorDiv(x, divisor) => Some(x.formula(known)?.floor_div(*divisor)),
            Self::Min(x, y) => Some(x.formula(known)?.minimum(y.formula(known)?)),
            Self::Max(x, y) => Some(x.formula(known)?.maximum(y.formula(known)?)),
            Self::Broadcast(sizes) => {
                let sizes: Vec<Expr> = sizes.iter().map(|size| size.formula(known)).collect::<Option<_>>()?;
                sizes.into_iter().reduce(|rest, size| size.clone().equal(1).select(rest, size))
            }
        })
    }

    fn is_non_negative(&self) -> bool {
        match self {
            Self::Symbol(_) | Self::Broadcast(_) => true,
            Self::FloorDiv(x, _) => x.is_non_negative(),
            Self::Min(x, y) => x.is_non_negative() && y.is_non_negative(),
            Self::Max(x, y) => x.is_non_negative() || y.is_non_negative(),
        }
    }
}

impl Dim {
    pub const ZERO: Self = Self::Fixed(0);
    pub const ONE: Self = Self::Fixed(1);

    /// A size that is not known to equal any other.
    pub fn fresh() -> Self {
        // Only the order of symbols within one conversion shows, so a process-wide counter keeps output reproducible.
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self::atom(Atom::Symbol(NEXT.fetch_add(1, Ordering::Relaxed)))
    }

    pub fn fixed(&self) -> Option<i64> {
        if let Self::Fixed(value) = self { Some(*value) } else { None }
    }

    /// A fixed size.
    pub fn size(&self) -> Option<usize> {
        self.fixed()?.try_into().ok()
    }

    pub fn is_one(&self) -> bool {
        *self == Self::ONE
    }

    pub fn is_known(&self) -> bool {
        *self != Self::Unknown
    }

    /// Whether it can be shown to be at least zero.
    pub fn is_non_negative(&self) -> bool {
        match self {
            Self::Fixed(value) => *value >= 0,
            Self::Open(sum) => {
                sum.terms.iter().all(|(atoms, scale)| *scale > 0 && atoms.iter().all(Atom::is_non_negative))
            }
            Self::Unknown => false,
        }
    }

    /// What two sizes that must be equal are known to be, or nothing if they differ.
    pub fn unify(&self, other: &Self) -> Option<Self> {
        match (self, other) {
            (Self::Fixed(a), Self::Fixed(b)) => (a == b).then(|| self.clone()),
            (_, Self::Fixed(_)) | (Self::Unknown, _) => Some(other.clone()),
            _ => Some(self.clone()),
        }
    }

    /// What is known of a size that is one of these two.
    pub fn join(&self, other: &Self) -> Self {
        if self == other { self.clone() } else { Self::Unknown }
    }

    /// The size that these two broadcast to, or nothing if they can't.
    pub fn broadcast(&self, other: &Self) -> Option<Self> {
        match (self, other) {
            (Self::Fixed(1), size) | (size, Self::Fixed(1)) => Some(size.clone()),
            (Self::Fixed(_), _) | (_, Self::Fixed(_)) => self.unify(other),
            (Self::Unknown, _) | (_, Self::Unknown) => Some(Self::Unknown),
            _ if self == other => Some(self.clone()),
            _ => {
                let members = |size: &Self| match size.as_atom() {
                    Some(Atom::Broadcast(sizes)) => sizes.clone(),
                    _ => vec![size.clone()],
                };
                Some(Self::atom(Atom::Broadcast(
                    [members(self), members(other)].concat().into_iter().sorted().dedup().collect(),
                )))
            }
        }
    }

    /// Divides by a positive number, rounding down.
    pub fn floor_div(&self, divisor: i64) -> Self {
        let Some(terms) = self.terms().filter(|_| divisor > 0) else { return Self::Unknown };
        let (mut whole, mut rest) = (Vec::new(), Vec::new());
        for (atoms, scale) in terms {
            if atoms.is_empty() {
                whole.push((Vec::new(), scale.div_euclid(divisor)));
                rest.push((atoms, scale.rem_euclid(divisor)));
            } else if scale % divisor == 0 {
                whole.push((atoms, scale / divisor));
            } else {
                rest.push((atoms, scale));
            }
        }
        let rest = Self::sum(rest);
        let offset = rest.terms().into_iter().flatten().find(|(atoms, _)| atoms.is_empty()).map_or(0, |term| term.1);
        let fraction = match (&rest, (&rest - offset).as_atom()) {
            (Self::Fixed(_), _) => Self::ZERO,
            // ⌊(⌊x / a⌋ + c) / b⌋ = ⌊(x + ac) / ab⌋ keeps a deep network's sizes flat.
            (_, Some(Atom::FloorDiv(x, inner))) => match inner.checked_mul(divisor) {
                Some(both) => (x + inner * offset).floor_div(both),
                None => Self::Unknown,
            },
            _ => Self::atom(Atom::FloorDiv(rest, divisor)),
        };
        Self::sum(whole) + fraction
    }

    /// Divides by a positive number, rounding up.
    pub fn ceil_div(&self, divisor: i64) -> Self {
        (self + divisor.saturating_sub(1)).floor_div(divisor)
    }

    /// The quotient, if `divisor` is not zero and can be shown to leave no remainder.
    pub fn exact_div(&self, divisor: &Self) -> Option<Self> {
        let (terms, divisor_terms) = (self.terms()?, divisor.terms()?);
        let [(factors, scale)] = &divisor_terms[..] else {
            // The quotient of the highest terms is the only candidate that is a single term.
            let highest = |terms: Vec<Term>| Some(Self::sum([terms.into_iter().max_by_key(|term| term.0.len())?]));
            let quotient = highest(terms)?.exact_div(&highest(divisor_terms)?)?;
            return (&quotient * divisor == *self).then_some(quotient);
        };
        let divide = |(mut atoms, coefficient): Term| {
            for factor in factors {
                atoms.remove(atoms.iter().position(|atom| atom == factor)?);
            }
            (coefficient.checked_rem(*scale)? == 0).then(|| (atoms, coefficient / scale))
        };
        Some(Self::sum(terms.into_iter().map(divide).collect::<Option<Vec<_>>>()?))
    }

    pub fn minimum(&self, other: &Self) -> Self {
        self.ordered(other).map_or_else(|| self.pair(other, Atom::Min), |[low, _]| low.clone())
    }

    pub fn maximum(&self, other: &Self) -> Self {
        self.ordered(other).map_or_else(|| self.pair(other, Atom::Max), |[_, high]| high.clone())
    }

    pub fn product<'a>(sizes: impl IntoIterator<Item = &'a Self>) -> Self {
        sizes.into_iter().fold(Self::ONE, |product, size| product * size)
    }

    /// A formula that computes it from the sizes for which `known` has one.
    pub fn formula(&self, known: &dyn Fn(&Self) -> Option<Expr>) -> Option<Expr> {
        let term = |(atoms, scale): Term| {
            let factors: Vec<Expr> = atoms.iter().map(|atom| atom.formula(known)).collect::<Option<_>>()?;
            Some(Expr::product(factors) * scale)
        };
        self.fixed().map(Expr::Int).or_else(|| known(self)).or_else(|| {
            self.terms()?.into_iter().map(term).collect::<Option<Vec<_>>>()?.into_iter().reduce(|sum, term| term + sum)
        })
    }

    /// Whether it can be shown not to exceed `other`.
    pub fn is_at_most(&self, other: &Self) -> bool {
        (other - self).is_non_negative()
            || matches!(other.as_atom(), Some(Atom::Max(x, y)) if x == self || y == self)
            || matches!(self.as_atom(), Some(Atom::Min(x, y)) if x == other || y == other)
    }

    fn ordered<'a>(&'a self, other: &'a Self) -> Option<[&'a Self; 2]> {
        [[self, other], [other, self]].into_iter().find(|[low, high]| low.is_at_most(high))
    }

    fn pair(&self, other: &Self, atom: fn(Self, Self) -> Atom) -> Self {
        if !self.is_known() || !other.is_known() {
            return Self::Unknown;
        }
        Self::atom(atom(self.min(other).clone(), self.max(other).clone()))
    }

    fn atom(atom: Atom) -> Self {
        Self::sum([(vec![atom], 1)])
    }

    fn as_atom(&self) -> Option<&Atom> {
        let Self::Open(sum) = self else { return None };
        let [(atoms, 1)] = &sum.terms[..] else { return None };
        atoms.iter().exactly_one().ok()
    }

    fn parts(&self) -> usize {
        if let Self::Open(sum) = self { sum.parts } else { 0 }
    }

    fn terms(&self) -> Option<Vec<Term>> {
        match self {
            Self::Fixed(0) => Some(Vec::new()),
            Self::Fixed(value) => Some(vec![(Vec::new(), *value)]),
            Self::Open(sum) => Some(sum.terms.clone()),
            Self::Unknown => None,
        }
    }

    fn sum(unsorted: impl IntoIterator<Item = Term>) -> Self {
        let mut terms: Vec<Term> = Vec::new();
        for (atoms, scale) in unsorted.into_iter().sorted() {
            match terms.last_mut() {
                Some(last) if last.0 == atoms => match last.1.checked_add(scale) {
                    Some(total) => last.1 = total,
                    None => return Self::Unknown,
                },
                _ => terms.push((atoms, scale)),
            }
        }
        terms.retain(|term| term.1 != 0);
        match terms.iter().flat_map(|term| &term.0).map(Atom::parts).sum() {
            0 => Self::Fixed(terms.first().map_or(0, |term| term.1)),
            parts @ ..=MAX_PARTS => Self::Open(Arc::new(Polynomial { terms, parts })),
            _ => Self::Unknown,
        }
    }

    fn plus(&self, other: &Self) -> Option<Self> {
        Some(match (self, other) {
            (Self::Fixed(a), Self::Fixed(b)) => Self::Fixed(a.checked_add(*b)?),
            (Self::Fixed(0), x) | (x, Self::Fixed(0)) => x.clone(),
            _ => Self::sum(self.terms()?.into_iter().chain(other.terms()?)),
        })
    }

    fn minus(&self, other: &Self) -> Option<Self> {
        self.plus(&-other)
    }

    fn times(&self, other: &Self) -> Option<Self> {
        Some(match (self, other) {
            (Self::Fixed(a), Self::Fixed(b)) => Self::Fixed(a.checked_mul(*b)?),
            (Self::Fixed(1), x) | (x, Self::Fixed(1)) => x.clone(),
            _ => {
                let multiply =
                    |(a, b): (Term, Term)| Some((a.0.into_iter().merge(b.0).collect(), a.1.checked_mul(b.1)?));
                let terms = self.terms()?.into_iter().cartesian_product(other.terms()?).map(multiply);
                Self::sum(terms.collect::<Option<Vec<_>>>()?)
            }
        })
    }
}

macro_rules! arithmetic {
    ($($trait:ident $method:ident $checked:ident),*) => {$(
        impl<T: Into<Dim>> $trait<T> for &Dim {
            type Output = Dim;
            fn $method(self, other: T) -> Dim {
                self.$checked(&other.into()).unwrap_or(Dim::Unknown)
            }
        }

        impl<T: Into<Dim>> $trait<T> for Dim {
            type Output = Dim;
            fn $method(self, other: T) -> Dim {
                (&self).$method(other)
            }
        }
    )*};
}

arithmetic!(Add add plus, Sub sub minus, Mul mul times);

impl Neg for &Dim {
    type Output = Dim;
    fn neg(self) -> Dim {
        self * -1
    }
}

impl From<i64> for Dim {
    fn from(value: i64) -> Self {
        Self::Fixed(value)
    }
}

impl From<i32> for Dim {
    fn from(value: i32) -> Self {
        Self::Fixed(value.into())
    }
}

impl From<usize> for Dim {
    fn from(size: usize) -> Self {
        i64::try_from(size).map_or(Self::Unknown, Self::Fixed)
    }
}

impl From<Option<usize>> for Dim {
    fn from(size: Option<usize>) -> Self {
        size.map_or(Self::Unknown, Self::from)
    }
}

impl From<&Dim> for Dim {
    fn from(dim: &Dim) -> Self {
        dim.clone()
    }
}

impl fmt::Display for Dim {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fixed(value) => write!(f, "{value}"),
            Self::Open(_) | Self::Unknown => write!(f, "?"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    impl Dim {
        /// Its value, if `symbols` has that of each symbol in it.
        pub(crate) fn value_given(&self, symbols: &[(Self, i64)]) -> Option<i64> {
            let value = |dim: &Self| dim.value_given(symbols);
            let of_atom = |atom: &Atom| match atom {
                Atom::Symbol(_) => symbols.iter().find(|(dim, _)| dim.as_atom() == Some(atom)).map(|known| known.1),
                Atom::FloorDiv(x, divisor) => Some(value(x)?.div_euclid(*divisor)),
                Atom::Min(x, y) => Some(value(x)?.min(value(y)?)),
                Atom::Max(x, y) => Some(value(x)?.max(value(y)?)),
                Atom::Broadcast(sizes) => sizes.iter().map(value).find(|&size| size != Some(1)).unwrap_or(Some(1)),
            };
            let of_term = |(atoms, scale): &Term| Some(scale * atoms.iter().map(of_atom).product::<Option<i64>>()?);
            self.terms()?.iter().map(of_term).sum()
        }
    }

    #[test]
    fn equal_expressions_compare_equal() {
        let (n, m) = (Dim::fresh(), Dim::fresh());
        assert_ne!(n, m);
        assert_eq!((&n + 1) * (&m - 1), &m * &n + &m - &n - 1);
        assert_eq!(&n - &n, Dim::ZERO);
        assert_eq!((&n * 4 + 3).floor_div(2), &n * 2 + 1);
        assert_eq!(n.ceil_div(2).ceil_div(2), n.ceil_div(4));
        assert_eq!(n.broadcast(&m).unwrap().broadcast(&n), m.broadcast(&n));
    }

    #[test]
    fn division_is_exact_or_refused() {
        let (n, m) = (Dim::fresh(), Dim::fresh());
        assert_eq!((&n * &m * 384).exact_div(&(&n * 12)), Some(&m * 32));
        assert_eq!(((&n - 2) * &m * 3).exact_div(&(&n - 2)), Some(&m * 3));
        assert_eq!((&n * 3).exact_div(&Dim::Fixed(2)), None);
        assert_eq!(n.exact_div(&Dim::ZERO), None);
    }

    #[test]
    fn signs_are_proved_not_guessed() {
        let n = Dim::fresh();
        assert_eq!(n.maximum(&Dim::ZERO), n);
        assert!(!(&n - 1).is_non_negative());
        assert_ne!((&n - 1).maximum(&Dim::ZERO), &n - 1);
        assert_eq!(Dim::Fixed(i64::MAX) + 1, Dim::Unknown);
    }
}
