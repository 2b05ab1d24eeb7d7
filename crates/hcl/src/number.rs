//! HCL's numbers: exact fractions where they fit in 128 bits, so that `0.1 + 0.2` is `0.3`.

use std::cmp::Ordering;
use std::fmt;

/// A finite number.
#[derive(Debug, Clone, Copy)]
pub struct Number(Repr);

#[derive(Debug, Clone, Copy)]
enum Repr {
    /// In lowest terms, with a positive denominator, and never `i128::MIN`.
    Fraction(i128, i128),
    Float(f64),
}

/// As many digits of an endless fraction as HCL prints.
const MAX_DIGITS: usize = 154;

impl Number {
    fn fraction(numerator: i128, denominator: i128) -> Option<Self> {
        let (mut a, mut b) = (numerator.checked_abs()?, denominator.checked_abs()?);
        if b == 0 {
            return None;
        }
        while b != 0 {
            (a, b) = (b, a % b);
        }
        let divisor = a * denominator.signum();
        Some(Self(Repr::Fraction(numerator / divisor, denominator / divisor)))
    }

    /// The number that `float` is printed as, unless it is infinite or not a number.
    pub(crate) fn from_f64(float: f64) -> Option<Self> {
        Self::parse(&format!("{float:e}"))
    }

    /// Reads a decimal number, such as `-12`, `0.5` or `1e3`.
    pub fn parse(text: &str) -> Option<Self> {
        let float = text.parse::<f64>().ok().filter(|float| float.is_finite())?;
        Some(Self::parse_exactly(text).unwrap_or(Self(Repr::Float(float))))
    }

    fn parse_exactly(text: &str) -> Option<Self> {
        let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let (whole, decimals) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let digits: i128 = format!("{whole}{decimals}").parse().ok()?;
        let exponent = exponent.parse::<i32>().ok()?.checked_sub(decimals.len().try_into().ok()?)?;
        let scale = 10_i128.checked_pow(exponent.unsigned_abs())?;
        if exponent < 0 {
            Self::fraction(digits, scale)
        } else {
            Self::fraction(digits.checked_mul(scale)?, 1)
        }
    }

    /// The number, if it is whole and fits.
    pub fn as_i128(self) -> Option<i128> {
        match self.0 {
            Repr::Fraction(whole, 1) => Some(whole),
            _ => None,
        }
    }

    /// The number, if it is whole and fits.
    pub fn as_i64(self) -> Option<i64> {
        self.as_i128()?.try_into().ok()
    }

    /// The nearest float.
    pub fn as_f64(self) -> f64 {
        match self.0 {
            Repr::Fraction(numerator, denominator) => numerator as f64 / denominator as f64,
            Repr::Float(float) => float,
        }
    }

    /// Applies `exact` to the parts of a/b and c/d, or `rough` where that overflows.
    fn combine(
        self,
        other: Self,
        exact: fn([i128; 4]) -> Option<(i128, i128)>,
        rough: fn(f64, f64) -> f64,
    ) -> Option<Self> {
        if let (Repr::Fraction(a, b), Repr::Fraction(c, d)) = (self.0, other.0)
            && let Some(result) = exact([a, b, c, d]).and_then(|(n, d)| Self::fraction(n, d))
        {
            return Some(result);
        }
        Self::from_f64(rough(self.as_f64(), other.as_f64()))
    }

    /// The sum, if it is finite.
    pub(crate) fn checked_add(self, other: Self) -> Option<Self> {
        let exact = |[a, b, c, d]: [i128; 4]| {
            Some((a.checked_mul(d)?.checked_add(c.checked_mul(b)?)?, b.checked_mul(d)?))
        };
        self.combine(other, exact, |a, b| a + b)
    }

    /// The product, if it is finite.
    pub(crate) fn checked_mul(self, other: Self) -> Option<Self> {
        self.combine(other, |[a, b, c, d]| Some((a.checked_mul(c)?, b.checked_mul(d)?)), |a, b| a * b)
    }

    /// The quotient, if it is finite.
    pub(crate) fn checked_div(self, other: Self) -> Option<Self> {
        self.combine(other, |[a, b, c, d]| Some((a.checked_mul(d)?, b.checked_mul(c)?)), |a, b| a / b)
    }

    /// The remainder, with the sign of `self`, unless `other` is zero.
    pub(crate) fn checked_rem(self, other: Self) -> Option<Self> {
        let exact = |[a, b, c, d]: [i128; 4]| {
            Some((a.checked_mul(d)?.checked_rem(c.checked_mul(b)?)?, b.checked_mul(d)?))
        };
        self.combine(other, exact, |a, b| a % b)
    }

    /// The greatest whole number that is not above this one.
    pub(crate) fn floor(self) -> Self {
        match self.0 {
            Repr::Fraction(numerator, denominator) => {
                Self(Repr::Fraction(numerator.div_euclid(denominator), 1))
            }
            Repr::Float(float) => Self::from_f64(float.floor()).unwrap_or(self),
        }
    }
}

impl std::ops::Neg for Number {
    type Output = Self;

    fn neg(self) -> Self {
        Self(match self.0 {
            Repr::Fraction(numerator, denominator) => Repr::Fraction(-numerator, denominator),
            Repr::Float(float) => Repr::Float(-float),
        })
    }
}

impl From<i64> for Number {
    fn from(whole: i64) -> Self {
        Self(Repr::Fraction(whole.into(), 1))
    }
}

impl Ord for Number {
    fn cmp(&self, other: &Self) -> Ordering {
        // Whole parts first, then the rest as floats: a total order that is exact for whole numbers.
        let key = |number: &Self| match number.0 {
            Repr::Fraction(n, d) => (n.div_euclid(d), n.rem_euclid(d) as f64 / d as f64),
            Repr::Float(float) if float.abs() < i128::MAX as f64 => {
                (float.floor() as i128, float - float.floor())
            }
            Repr::Float(float) => (float as i128, float),
        };
        let (ours, theirs) = (key(self), key(other));
        ours.0.cmp(&theirs.0).then(ours.1.total_cmp(&theirs.1))
    }
}

impl PartialOrd for Number {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Number {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Number {}

impl fmt::Display for Number {
    /// Plain decimal digits, never an exponent.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (numerator, denominator) = match self.0 {
            Repr::Fraction(whole, 1) => return write!(f, "{whole}"),
            Repr::Fraction(numerator, denominator) if denominator < i128::MAX / 10 => {
                (numerator, denominator)
            }
            _ => return write!(f, "{}", self.as_f64()),
        };
        let sign = if numerator < 0 { "-" } else { "" };
        write!(f, "{sign}{}.", numerator.abs() / denominator)?;
        let mut rest = numerator.abs() % denominator;
        for _ in 0..MAX_DIGITS {
            write!(f, "{}", rest * 10 / denominator)?;
            rest = rest * 10 % denominator;
            if rest == 0 {
                break;
            }
        }
        Ok(())
    }
}
