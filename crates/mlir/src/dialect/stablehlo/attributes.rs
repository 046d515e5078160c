//! StableHLO's own kinds of attribute, with their names in text and their codes in bytecode.

/// An enumeration: `#stablehlo<comparison_direction LT>`.
pub struct Choices {
    pub mnemonic: &'static str,
    /// In the order of their numbers in bytecode.
    pub cases: &'static [&'static str],
    pub stablehlo_code: u64,
    pub vhlo_code: u64,
}

const fn choices(mnemonic: &'static str, codes: [u64; 2], cases: &'static [&'static str]) -> Choices {
    Choices { mnemonic, cases, stablehlo_code: codes[0], vhlo_code: codes[1] }
}

pub const COMPARISON_DIRECTION: Choices =
    choices("comparison_direction", [2, 3], &["EQ", "NE", "GE", "GT", "LE", "LT"]);
pub const COMPARISON_TYPE: Choices =
    choices("comparison_type", [3, 4], &["NOTYPE", "FLOAT", "TOTALORDER", "SIGNED", "UNSIGNED"]);
pub const FFT_TYPE: Choices = choices("fft_type", [6, 7], &["FFT", "IFFT", "RFFT", "IRFFT"]);
pub const PRECISION: Choices = choices("precision", [8, 11], &["DEFAULT", "HIGH", "HIGHEST"]);
pub const RNG_ALGORITHM: Choices = choices("rng_algorithm", [9, 12], &["DEFAULT", "THREE_FRY", "PHILOX"]);
pub const RNG_DISTRIBUTION: Choices = choices("rng_distribution", [10, 13], &["INVALID", "UNIFORM", "NORMAL"]);
pub const TRANSPOSE: Choices =
    choices("transpose", [12, 16], &["TRANSPOSE_INVALID", "NO_TRANSPOSE", "TRANSPOSE", "ADJOINT"]);
pub const ACCURACY_MODE: Choices = choices("result_accuracy_mode", [16, 19], &["DEFAULT", "HIGHEST", "TOLERANCE"]);

pub const ALL_CHOICES: [&Choices; 8] = [
    &COMPARISON_DIRECTION,
    &COMPARISON_TYPE,
    &FFT_TYPE,
    &PRECISION,
    &RNG_ALGORITHM,
    &RNG_DISTRIBUTION,
    &TRANSPOSE,
    &ACCURACY_MODE,
];

/// An attribute with named members: `#stablehlo.gather<offset_dims = [1], …>`. Its members are the
/// [`Field`](super::Field)s that name it, in their order.
pub struct Group {
    pub mnemonic: &'static str,
    pub stablehlo_code: u64,
    /// An operator that has all of its members.
    pub operator: &'static str,
}

pub const CHANNEL: Group = Group { mnemonic: "channel_handle", stablehlo_code: 1, operator: "send" };
pub const CONV: Group = Group { mnemonic: "conv", stablehlo_code: 4, operator: "convolution" };
pub const DOT: Group = Group { mnemonic: "dot", stablehlo_code: 5, operator: "dot_general" };
pub const GATHER: Group = Group { mnemonic: "gather", stablehlo_code: 7, operator: "gather" };
pub const SCATTER: Group = Group { mnemonic: "scatter", stablehlo_code: 11, operator: "scatter" };
pub const DOT_ALGORITHM: Group = Group { mnemonic: "dot_algorithm", stablehlo_code: 15, operator: "dot_general" };

/// The members that text names otherwise than VHLO does, as (text, VHLO).
pub const RENAMED_MEMBERS: [(&str, &str); 2] = [("handle", "channel_id"), ("type", "channel_type")];

/// The names of the three parts of a convolution's layout, each as (letter, attribute) for its two special axes, then
/// the attribute of its spatial ones.
pub const CONV_PARTS: [([(&str, &str); 2], &str); 3] = [
    ([("b", "input_batch_dimension"), ("f", "input_feature_dimension")], "input_spatial_dimensions"),
    ([("i", "kernel_input_feature_dimension"), ("o", "kernel_output_feature_dimension")], "kernel_spatial_dimensions"),
    ([("b", "output_batch_dimension"), ("f", "output_feature_dimension")], "output_spatial_dimensions"),
];

impl Group {
    pub fn members(&self) -> impl Iterator<Item = &'static super::Field> {
        let fields = super::Layout::of(self.operator).into_iter().flat_map(super::Layout::fields);
        fields.filter(|field| field.group.is_some_and(|(_, group)| group.mnemonic == self.mnemonic))
    }
}
