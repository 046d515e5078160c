//! Special functions that `libm` lacks.

use std::f64::consts::{FRAC_2_SQRT_PI, PI};

/// The inverse of the error function, by Halley's method from Winitzki's approximation.
pub(crate) fn erfinv(y: f64) -> f64 {
    let magnitude = y.abs();
    if magnitude >= 1.0 {
        return if magnitude == 1.0 { y * f64::INFINITY } else { f64::NAN };
    }
    const A: f64 = 0.147;
    let log = libm::log1p(-y * y);
    let middle = 2.0 / (PI * A) + log / 2.0;
    let mut x = ((middle * middle - log / A).sqrt() - middle).max(0.0).sqrt();
    for _ in 0..4 {
        // Near 1, only the complement has digits left.
        let error = if magnitude < 0.5 { libm::erf(x) - magnitude } else { (1.0 - magnitude) - libm::erfc(x) };
        x -= error / (FRAC_2_SQRT_PI * libm::exp(-x * x) + x * error);
    }
    x.copysign(y)
}

/// The derivative of `lgamma`: its asymptotic series, reached by reflection and recurrence.
pub(crate) fn digamma(mut x: f64) -> f64 {
    let mut result = 0.0;
    if x <= 0.0 {
        if x == x.floor() {
            return if x == 0.0 { f64::NEG_INFINITY } else { f64::NAN };
        }
        result = -PI / libm::tan(PI * (x - x.round()));
        x = 1.0 - x;
    }
    while x < 12.0 {
        result -= 1.0 / x;
        x += 1.0;
    }
    const SERIES: [f64; 6] = [1.0 / 12.0, -1.0 / 120.0, 1.0 / 252.0, -1.0 / 240.0, 1.0 / 132.0, -691.0 / 32760.0];
    let tail = SERIES.iter().rev().fold(0.0, |sum, term| (sum + term) / (x * x));
    result + libm::log(x) - 0.5 / x - tail
}
