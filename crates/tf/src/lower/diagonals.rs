//! The diagonals and bands of matrices.

use litemill_ir::matrices::{coordinates, matrix_sizes};

use super::idioms::*;
use super::prelude::*;

const BAND_LIMIT: &str = "a constant `k`, if it has two elements";

pub(super) const LOWERINGS: &[Lowering] = &[
    op("MatrixDiag MatrixDiagV2 MatrixDiagV3", "MATRIX_SET_DIAG, or GATHER and SELECT_V2", from_band)
        .limits(BAND_LIMIT),
    op("MatrixSetDiag MatrixSetDiagV2 MatrixSetDiagV3", "MATRIX_SET_DIAG, or GATHER and SELECT_V2", |cx| {
        let ([x, diagonals], rest) = cx.take_first()?;
        Band::of(cx, rest.first())?.write(cx, x, diagonals)
    })
    .limits(BAND_LIMIT),
    op("MatrixDiagPart MatrixDiagPartV2 MatrixDiagPartV3", "GATHER", |cx| {
        let ([x], rest) = cx.take_first()?;
        Band::of(cx, rest.first())?.read(cx, x, rest.get(1).copied())
    })
    .limits(BAND_LIMIT),
    op("MatrixBandPart", "SELECT_V2", |cx| {
        let ([x, below, above], b) = (cx.take()?, &mut cx.b);
        let [rows, columns] = coordinates(b, x)?;
        let offsets = b.emit((columns - rows).cast(b.dtype(below)))?;
        b.emit(((below.less(0) | offsets.at_least(-below)) & (above.less(0) | offsets.at_most(above))).select(x, 0))
    }),
    op("Diag", "MATRIX_SET_DIAG", |cx| {
        let ([diagonal], b) = (cx.take()?, &mut cx.b);
        let (sizes, flat) = (b.size_exprs(diagonal)?, flatten(b, diagonal)?);
        let zeros = b.full(b.dtype(flat), 0.0, [flat.size(0), flat.size(0)])?;
        let square = b.apply(SetDiag {}, &[zeros, flat])?;
        b.reshape(square, [&sizes[..], &sizes].concat())
    }),
    op("DiagPart", "GATHER", |cx| {
        let ([x], b) = (cx.take()?, &mut cx.b);
        let sizes = &b.size_exprs(x)?[..b.known_rank(x)? / 2];
        let (flat, positions) = (flatten(b, x)?, own_positions(b, sizes)?);
        take(b, flat, positions * (Expr::product(sizes.to_vec()) + 1), 0)
    }),
];

/// Merges the last two axes.
fn flatten_matrices(b: &mut Builder, x: Value) -> Result<Value> {
    let ([rows, columns], sizes) = (matrix_sizes(b, x)?, b.size_exprs(x)?);
    b.reshape(x, [&sizes[..sizes.len() - 2], &[rows * columns]].concat())
}

/// Neighbouring diagonals, numbered upward from the main one. They are stored highest first, padded to one length.
struct Band {
    lowest: Value,
    highest: Value,
    /// One diagonal is stored without an axis for the band.
    is_single: bool,
    /// Whether the padding comes first, in the diagonals above the main one and in those below.
    is_right_aligned: [bool; 2],
}

impl Band {
    fn of(cx: &mut Cx, k: Option<&Value>) -> Result<Self> {
        let align = if cx.name().ends_with("V3") { cx.text_or("align", "RIGHT_LEFT")? } else { "LEFT_LEFT".into() };
        let k = k.map_or_else(|| cx.vector([0]), |&k| Ok(k)).and_then(|k| flatten(cx, k))?;
        let (lowest, highest) = (cx.element(k, 0)?, take(cx, k, k.size(0) - 1, 0)?);
        let is_single = cx.size(k, 0) == Some(1) || cx.const_int(lowest, "`k`")? == cx.const_int(highest, "`k`")?;
        Ok(Self {
            lowest,
            highest,
            is_single,
            is_right_aligned: [align.starts_with("RIGHT"), align.ends_with("RIGHT")],
        })
    }

    /// The length of the longest diagonal from `lowest` to `highest` in a matrix of `sizes`.
    fn length(lowest: Value, highest: Value, [rows, columns]: &[Expr; 2]) -> Expr {
        (rows.clone() + highest.minimum(0)).minimum(columns.clone() - lowest.maximum(0))
    }

    /// How much padding comes before each of `diagonals`.
    fn lead(&self, diagonals: Value, sizes: &[Expr; 2]) -> Expr {
        let spare = Self::length(self.lowest, self.highest, sizes) - Self::length(diagonals, diagonals, sizes);
        match self.is_right_aligned {
            [false, false] => Expr::Int(0),
            _ if self.is_single => Expr::Int(0),
            [true, true] => spare,
            [true, false] => diagonals.greater(0).select(spare, 0),
            [false, true] => diagonals.less(0).select(spare, 0),
        }
    }

    fn write(&self, b: &mut Builder, x: Value, stored: Value) -> Result<Value> {
        if self.is_single && b.splat(self.lowest) == Some(0.0) {
            return b.apply(SetDiag {}, &[x, stored]);
        }
        let ([rows, columns], sizes) = (coordinates(b, x)?, matrix_sizes(b, x)?);
        let diagonals = b.emit(columns - rows)?;
        let is_inside = b.emit(diagonals.at_least(self.lowest) & diagonals.at_most(self.highest))?;
        let starts = (self.highest - diagonals) * Self::length(self.lowest, self.highest, &sizes);
        let positions = is_inside.select(starts + rows.minimum(columns) + self.lead(diagonals, &sizes), 0);
        let stored = if self.is_single { stored } else { flatten_matrices(b, stored)? };
        let picked = take(b, stored, positions, b.known_rank(x)? - 2)?;
        b.emit(is_inside.select(picked, x))
    }

    fn read(&self, b: &mut Builder, x: Value, padding: Option<Value>) -> Result<Value> {
        let (sizes, flat) = (matrix_sizes(b, x)?, flatten_matrices(b, x)?);
        let diagonals = match self.is_single {
            true => self.highest,
            false => leading_iota(b, self.highest - self.lowest + 1, 2).and_then(|at| b.emit(self.highest - at))?,
        };
        let slots = b.iota(Self::length(self.lowest, self.highest, &sizes))?;
        let steps = b.emit(slots - self.lead(diagonals, &sizes))?;
        let positions = (steps - diagonals.minimum(0)) * sizes[1].clone() + steps + diagonals.maximum(0);
        let axis = b.known_rank(x)? - 2;
        let Some(padding) = padding.filter(|_| !self.is_single) else { return take(b, flat, positions, axis) };
        let is_inside = b.emit(steps.at_least(0) & steps.less(Self::length(diagonals, diagonals, &sizes)))?;
        let picked = take(b, flat, is_inside.select(positions, 0), axis)?;
        b.emit(is_inside.select(picked, padding))
    }
}

fn from_band(cx: &mut Cx) -> Result<Value> {
    let ([stored], rest) = cx.take_first()?;
    let (band, b) = (Band::of(cx, rest.first())?, &mut cx.b);
    let band_rank = if band.is_single { 1 } else { 2 };
    let (rank, mut shape) = (rank_from(b, stored, band_rank)?, b.size_exprs(stored)?);
    let length = stored.size(rank - 1);
    let least = [length.clone() - band.highest.minimum(0), length + band.lowest.maximum(0)];
    let [rows, columns, padding] = match rest[..] {
        [_, rows, columns, padding] => [rows, columns, padding],
        _ => [b.emit(-1)?, b.emit(-1)?, b.zero(b.dtype(stored))?],
    };
    // A size of -1 is the least that fits, and two of them make a square.
    let square = (rows.less(0) & columns.less(0)).select(least[0].clone().maximum(least[1].clone()), 0);
    shape.truncate(rank - band_rank);
    shape.extend(
        [rows, columns].into_iter().zip(least).map(|(given, least)| given.maximum(least).maximum(square.clone())),
    );
    let x = b.broadcast(padding, shape)?;
    band.write(b, x, stored)
}
