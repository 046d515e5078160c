//! The choices that select a kernel's behaviour. The IR's operators carry them as attributes.

macro_rules! choices {
    ($($(#[$meta:meta])* $name:ident { $($body:tt)* })*) => {$(
        $(#[$meta])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
        #[derive(strum::Display, strum::EnumString, strum::IntoStaticStr, strum::VariantArray)]
        #[strum(serialize_all = "snake_case")]
        pub enum $name { $($body)* }
    )*};
}

choices! {
    /// A function of one element. Integers wrap.
    UnaryFn {
        /// Of a complex number, its real magnitude.
        Abs,
        Neg,
        /// -1, 0 or 1; NaN for NaN.
        Sign,
        Square, Sqrt, Rsqrt, Exp, Expm1, Log, Log1p,
        Sin, Cos, Tan, Asin, Acos, Atan, Sinh, Cosh, Tanh, Asinh, Acosh, Atanh,
        Erf, Erfc, Erfinv, Lgamma, Digamma,
        Floor, Ceil,
        /// To the nearest integer, and a half to the even one.
        Round,
        Sigmoid, Softplus, Elu,
        /// `x * relu6(x + 3) / 6`.
        HardSwish,
        /// Logical on booleans, bitwise on integers.
        Not,
        IsNan, IsInf, IsFinite,
        Real, Imag, Conj,
    }

    /// A function of two elements of one type. Integers wrap, and dividing one by zero is an error.
    BinaryFn {
        Add, Sub, Mul,
        /// Integers round toward zero.
        Div,
        /// The remainder of `Div`, with the sign of the dividend.
        Rem,
        FloorDiv,
        /// The remainder of `FloorDiv`, with the sign of the divisor.
        FloorMod,
        Pow, Max, Min, SquaredDifference, Atan2,
        /// Logical on booleans, bitwise on integers, as are `Or` and `Xor`.
        And,
        Or, Xor,
        /// The count is clamped to `0..bits`.
        ShiftLeft,
        /// Arithmetic if the type is signed. The count is clamped to `0..bits`.
        ShiftRight,
        /// The complex number with these real and imaginary parts.
        Complex,
    }

    Comparison { Eq, Ne, Lt, Le, Gt, Ge }

    /// How many elements become one. Of none, `Max` gives the type's least value (-∞ for floats), `Min` its greatest.
    Reduction {
        Sum, Prod, Max, Min,
        /// Integers round toward zero.
        Mean,
        All, Any,
    }

    Extremum { Max, Min }

    /// A clamp that a layer applies to its own result.
    #[derive(Default)]
    Activation {
        #[default]
        None,
        Relu,
        Relu6,
        /// To `-1..=1`.
        Relu1,
    }

    PoolFn {
        Max,
        /// Padding does not count toward the average.
        Average,
    }

    /// The order of a filter's axes: the window's, its input channels (of one group) and its output channels.
    FilterLayout { WindowInOut, WindowOutIn, OutWindowIn, InWindowOut }

    MirrorMode {
        /// The edge is not repeated.
        Reflect,
        Symmetric,
    }

    Interpolation { Nearest, Bilinear }

    /// Where an output pixel lies in the input, as in TensorFlow's resize operators.
    Sampling { Asymmetric, AlignCorners, HalfPixel }

    FftKind {
        Forward,
        Inverse,
        /// Real to complex; the last axis keeps `length / 2 + 1` elements.
        RealForward,
        RealInverse,
    }

    NormKind {
        /// `x / sqrt(max(sum(x²), epsilon))`.
        L2,
        /// `(x - mean(x)) / sqrt(variance(x) + epsilon)`.
        Layer,
    }

    /// What a quantized tensor's elements are stored as.
    Storage { Int4, Int8, Uint8, Int16, Uint16, Int32, Int64, Float16 }

    Rounding {
        /// A half goes to the even neighbour.
        Nearest,
        /// For symmetric int4 and int8 weights: to either neighbour, so that errors cancel in a layer's sums.
        Balanced,
    }

    Distribution {
        /// In `0..1`.
        Uniform,
        Normal,
    }
}

impl Activation {
    /// The interval that it clamps to.
    pub fn bounds(self) -> (f64, f64) {
        match self {
            Self::None => (f64::NEG_INFINITY, f64::INFINITY),
            Self::Relu => (0.0, f64::INFINITY),
            Self::Relu6 => (0.0, 6.0),
            Self::Relu1 => (-1.0, 1.0),
        }
    }

    pub fn from_bounds(min: f64, max: f64) -> Option<Self> {
        <Self as strum::VariantArray>::VARIANTS.iter().copied().find(|activation| activation.bounds() == (min, max))
    }

    pub fn is_none(self) -> bool {
        self == Self::None
    }
}

impl FilterLayout {
    pub fn input_axis(self, rank: usize) -> usize {
        match self {
            Self::WindowInOut => rank - 2,
            Self::WindowOutIn | Self::OutWindowIn => rank - 1,
            Self::InWindowOut => 0,
        }
    }

    pub fn output_axis(self, rank: usize) -> usize {
        match self {
            Self::WindowInOut | Self::InWindowOut => rank - 1,
            Self::WindowOutIn => rank - 2,
            Self::OutWindowIn => 0,
        }
    }

    pub fn window_axes(self, rank: usize) -> std::ops::Range<usize> {
        match self {
            Self::WindowInOut | Self::WindowOutIn => 0..rank - 2,
            Self::OutWindowIn | Self::InWindowOut => 1..rank - 1,
        }
    }

    /// The transposition that turns a filter of this layout into one of `target`'s.
    pub fn permutation_to(self, target: Self, rank: usize) -> Vec<usize> {
        let mut permutation = vec![0; rank];
        permutation[target.input_axis(rank)] = self.input_axis(rank);
        permutation[target.output_axis(rank)] = self.output_axis(rank);
        for (to, from) in target.window_axes(rank).zip(self.window_axes(rank)) {
            permutation[to] = from;
        }
        permutation
    }
}

/// What surrounds the input of a sliding window.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Padding {
    Valid,
    /// Enough for `ceil(size / stride)` positions, with the odd element at the end.
    Same,
    /// Before and after each spatial axis.
    Explicit(Vec<[usize; 2]>),
}

impl Padding {
    /// The amounts before and after spatial axis `axis`, for a window that spans `extent` elements.
    pub fn amounts(&self, axis: usize, size: usize, extent: usize, stride: usize) -> [usize; 2] {
        match self {
            Self::Valid => [0, 0],
            Self::Same => {
                let total = (size.div_ceil(stride).saturating_sub(1) * stride + extent).saturating_sub(size);
                [total / 2, total - total / 2]
            }
            Self::Explicit(amounts) => amounts[axis],
        }
    }
}
