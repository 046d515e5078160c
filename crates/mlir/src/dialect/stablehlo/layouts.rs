//! Every StableHLO operator's versions and attributes, as data for reading and writing text, bytecode and VHLO.
//!
//! A foreign `stablehlo.*` operator has VHLO's flat attributes, whatever it was read from: the members of a
//! [`Group`] stand beside the others, and each has the one form that its [`Kind`] states.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use super::attributes::*;

/// A version of StableHLO. Patch numbers change nothing in a file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(pub u32, pub u32);

impl Version {
    pub const OLDEST: Self = Self(0, 9);
    pub const NEWEST: Self = Self(1, 20);

    /// Reads `1.15.0`.
    pub fn parse(text: &str) -> Option<Self> {
        let mut numbers = text.split('.').map(|number| number.parse().ok());
        Some(Self(numbers.next()??, numbers.next()??))
    }
}

impl std::fmt::Display for Version {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}.{}.0", self.0, self.1)
    }
}

/// What an attribute holds, and its form on a foreign operator.
#[derive(Clone, Copy)]
pub enum Kind {
    Bool,
    /// A boolean that StableHLO writes by its presence.
    Unit,
    I32,
    I64,
    F32,
    Text,
    Symbol,
    /// A list of symbols.
    Symbols,
    /// A list of integers: `array<i64: …>` in StableHLO, and a tensor in VHLO.
    Ints,
    /// A list of booleans, likewise.
    Bools,
    /// A list of lists of integers, which both write as a tensor.
    Rows,
    Tensor,
    /// The name of a case, as text.
    Choice(&'static Choices),
    /// A list of such names.
    ChoiceList(&'static Choices),
    /// Anything else, as it was read.
    Other,
}

/// One attribute of an operator.
#[derive(Clone, Copy)]
pub struct Field {
    pub name: &'static str,
    pub kind: Kind,
    /// The word before it in the operator's own syntax, if it has one.
    pub keyword: &'static str,
    /// Whether StableHLO may leave it out. VHLO never does.
    pub is_optional: bool,
    /// The attribute of the StableHLO operator that it is a member of, and that attribute's layout.
    pub group: Option<(&'static str, &'static Group)>,
    /// The first and the last of the VHLO operator's revisions that have it.
    pub revisions: [usize; 2],
}

/// One operator.
pub struct Layout {
    /// Without its dialect.
    pub name: &'static str,
    /// The version that brought each revision: `name_v1`, `name_v2`, …. CHLO's operators have none.
    pub revisions: &'static [Version],
    /// Its attributes, in runs that operators share.
    runs: &'static [&'static [Field]],
}

impl Layout {
    /// The layout of `stablehlo.NAME`, or else of `chlo.NAME`.
    pub fn of(name: &str) -> Option<&'static Self> {
        static BY_NAME: LazyLock<FxHashMap<&str, Layout>> = LazyLock::new(|| {
            let each = |row: &'static Layout| row.name.split_whitespace().map(|name| (name, Layout { name, ..*row }));
            LAYOUTS.iter().flat_map(each).collect()
        });
        BY_NAME.get(name)
    }

    pub fn fields(&self) -> impl Iterator<Item = &'static Field> + use<> {
        self.runs.iter().copied().flatten()
    }

    /// The attributes of `name_v{revision}`.
    pub fn fields_of(&self, revision: usize) -> impl Iterator<Item = &'static Field> + use<> {
        self.fields().filter(move |field| (field.revisions[0]..=field.revisions[1]).contains(&revision))
    }
}

const fn field(name: &'static str, kind: Kind) -> Field {
    Field { name, kind, keyword: "", is_optional: false, group: None, revisions: [1, usize::MAX] }
}

const fn int(name: &'static str) -> Field {
    field(name, Kind::I64)
}

const fn ints(name: &'static str) -> Field {
    field(name, Kind::Ints)
}

const fn flag(name: &'static str) -> Field {
    field(name, Kind::Bool).optional()
}

const fn other(name: &'static str) -> Field {
    field(name, Kind::Other).optional()
}

impl Field {
    const fn after(self, keyword: &'static str) -> Self {
        Self { keyword, ..self }
    }

    const fn optional(self) -> Self {
        Self { is_optional: true, ..self }
    }

    const fn within(self, group: (&'static str, &'static Group)) -> Self {
        Self { group: Some(group), ..self }
    }

    const fn since(self, revision: usize) -> Self {
        Self { revisions: [revision, usize::MAX], ..self }
    }

    const fn until(self, revision: usize) -> Self {
        Self { revisions: [1, revision], ..self }
    }

    /// The name of the StableHLO attribute that is it or holds it.
    pub fn holder(&self) -> &'static str {
        self.group.map_or(self.name, |(name, _)| name)
    }
}

/// Spaces separate the `names` of operators that share a row.
const fn revised(names: &'static str, revisions: &'static [Version], runs: &'static [&'static [Field]]) -> Layout {
    Layout { name: names, revisions, runs }
}

const fn op(names: &'static str, runs: &'static [&'static [Field]]) -> Layout {
    revised(names, &[FIRST], runs)
}

const fn chlo(names: &'static str, runs: &'static [&'static [Field]]) -> Layout {
    revised(names, &[], runs)
}

const FIRST: Version = Version::OLDEST;

const IN_CONV: (&str, &Group) = ("dimension_numbers", &CONV);
const IN_GATHER: (&str, &Group) = ("dimension_numbers", &GATHER);
const IN_SCATTER: (&str, &Group) = ("scatter_dimension_numbers", &SCATTER);
const IN_DOT: (&str, &Group) = ("dot_dimension_numbers", &DOT);
const IN_ALGORITHM: (&str, &Group) = ("algorithm", &DOT_ALGORITHM);
const IN_CHANNEL: (&str, &Group) = ("channel_handle", &CHANNEL);

const ACCURACY: &[Field] = &[other("result_accuracy").since(2)];
const PRECISIONS: &[Field] = &[field("precision_config", Kind::ChoiceList(&PRECISION)).optional().after("precision")];
const PADDING: Field = field("padding", Kind::Rows).optional().after("pad");
const COMPARISON: &[Field] = &[
    field("comparison_direction", Kind::Choice(&COMPARISON_DIRECTION)),
    field("compare_type", Kind::Choice(&COMPARISON_TYPE)).optional(),
];
const BROADCASTING: &[Field] = &[ints("broadcast_dimensions").optional()];
const REPLICAS: &[Field] = &[field("replica_groups", Kind::Rows), int("channel_id").optional().within(IN_CHANNEL)];
const GLOBAL_IDS: &[Field] = &[field("use_global_device_ids", Kind::Unit).optional()];
const DYNAMIC_ROOT: Field = field("has_dynamic_root", Kind::Unit).optional();

const CONVOLUTION: &[Field] = &[
    ints("window_strides").optional().after("stride"),
    ints("lhs_dilation").optional().after("lhs_dilate"),
    ints("rhs_dilation").optional().after("rhs_dilate"),
    field("window_reversal", Kind::Bools).optional().after("reverse"),
    int("input_batch_dimension").within(IN_CONV),
    int("input_feature_dimension").within(IN_CONV),
    ints("input_spatial_dimensions").within(IN_CONV),
    int("kernel_input_feature_dimension").within(IN_CONV),
    int("kernel_output_feature_dimension").within(IN_CONV),
    ints("kernel_spatial_dimensions").within(IN_CONV),
    int("output_batch_dimension").within(IN_CONV),
    int("output_feature_dimension").within(IN_CONV),
    ints("output_spatial_dimensions").within(IN_CONV),
    int("feature_group_count"),
    int("batch_group_count"),
];

const GATHERING: &[Field] = &[
    ints("offset_dims").within(IN_GATHER),
    ints("collapsed_slice_dims").within(IN_GATHER),
    ints("operand_batching_dims").within(IN_GATHER).since(2),
    ints("start_indices_batching_dims").within(IN_GATHER).since(2),
    ints("start_index_map").within(IN_GATHER),
    int("index_vector_dim").within(IN_GATHER),
    flag("indices_are_sorted"),
];

const SCATTERING: &[Field] = &[
    ints("update_window_dims").within(IN_SCATTER),
    ints("inserted_window_dims").within(IN_SCATTER),
    ints("input_batching_dims").within(IN_SCATTER).since(2),
    ints("scatter_indices_batching_dims").within(IN_SCATTER).since(2),
    ints("scatter_dims_to_operand_dims").within(IN_SCATTER),
    int("index_vector_dim").within(IN_SCATTER),
    flag("indices_are_sorted"),
    flag("unique_indices"),
];

const CONTRACTION: &[Field] = &[
    ints("lhs_batching_dimensions").within(IN_DOT),
    ints("rhs_batching_dimensions").within(IN_DOT),
    ints("lhs_contracting_dimensions").within(IN_DOT),
    ints("rhs_contracting_dimensions").within(IN_DOT),
    other("lhs_precision_type").within(IN_ALGORITHM).since(2),
    other("rhs_precision_type").within(IN_ALGORITHM).since(2),
    other("accumulation_type").within(IN_ALGORITHM).since(2),
    other("lhs_component_count").within(IN_ALGORITHM).since(2),
    other("rhs_component_count").within(IN_ALGORITHM).since(2),
    other("num_primitive_operations").within(IN_ALGORITHM).since(2),
    other("allow_imprecise_accumulation").within(IN_ALGORITHM).since(2),
];

const CUSTOM_CALL: &[Field] = &[
    field("call_target_name", Kind::Text),
    flag("has_side_effect"),
    other("backend_config"),
    field("api_version", Kind::I32).optional(),
    field("called_computations", Kind::Symbols).optional(),
    other("operand_layouts"),
    other("result_layouts"),
    other("output_operand_aliases"),
    other("result_tilings").since(2),
];

const TRANSFER: &[Field] = &[
    int("channel_id").within(IN_CHANNEL),
    int("channel_type").within(IN_CHANNEL),
    flag("is_host_transfer"),
    field("source_target_pairs", Kind::Rows).optional().since(2),
];

const COMPOSITE: &[Field] = &[
    field("name", Kind::Text),
    other("composite_attributes"),
    field("decomposition", Kind::Symbol),
    field("version", Kind::I32).optional(),
];

#[rustfmt::skip]
const LAYOUTS: &[Layout] = &[
    op("abs add after_all and atan2 bitcast_convert case ceil clamp complex convert count_leading_zeros create_token \
        divide dynamic_pad dynamic_reshape dynamic_update_slice floor if imag is_finite maximum minimum multiply \
        negate not optimization_barrier or partition_id popcnt power real real_dynamic_slice remainder replica_id \
        reshape return round_nearest_afz round_nearest_even select shift_left shift_right_arithmetic \
        shift_right_logical sign subtract tuple uniform_dequantize uniform_quantize while xor", &[]),
    revised("cbrt cosine exponential_minus_one log log_plus_one logistic rsqrt sine sqrt tanh",
        &[FIRST, Version(1, 10)], &[ACCURACY]),
    revised("exponential", &[FIRST, Version(1, 9)], &[ACCURACY]),
    revised("tan", &[Version(1, 4), Version(1, 10)], &[ACCURACY]),
    op("compare", &[COMPARISON]),
    op("reduce_precision", &[&[field("exponent_bits", Kind::I32), field("mantissa_bits", Kind::I32)]]),

    op("constant", &[&[field("value", Kind::Tensor)]]),
    op("iota dynamic_iota", &[&[int("iota_dimension").after("dim")]]),
    op("rng", &[&[field("rng_distribution", Kind::Choice(&RNG_DISTRIBUTION)).after("distribution")]]),
    op("rng_bit_generator", &[&[field("rng_algorithm", Kind::Choice(&RNG_ALGORITHM)).after("algorithm")]]),

    op("broadcast", &[&[ints("broadcast_sizes").after("sizes")]]),
    op("broadcast_in_dim", &[&[ints("broadcast_dimensions").after("dims")]]),
    op("dynamic_broadcast_in_dim", &[&[ints("broadcast_dimensions").after("dims"),
        ints("known_expanding_dimensions").optional(), ints("known_nonexpanding_dimensions").optional()]]),
    op("concatenate get_dimension_size set_dimension_size", &[&[int("dimension").after("dim")]]),
    op("dynamic_slice", &[&[ints("slice_sizes").after("sizes")]]),
    op("pad", &[&[ints("edge_padding_low").after("low"), ints("edge_padding_high").after("high"),
        ints("interior_padding").after("interior")]]),
    op("reverse", &[&[ints("dimensions").after("dims")]]),
    op("slice", &[&[ints("start_indices"), ints("limit_indices"), ints("strides")]]),
    op("transpose", &[&[ints("permutation").after("dims")]]),

    revised("gather", &[FIRST, Version(1, 1)], &[GATHERING, &[ints("slice_sizes")]]),
    revised("dynamic_gather", &[FIRST, Version(1, 1)], &[GATHERING]),
    revised("scatter", &[FIRST, Version(1, 1)], &[SCATTERING]),
    op("torch_index_select", &[&[int("dim"), int("batch_dims")]]),
    op("sort", &[&[int("dimension").optional(), flag("is_stable")]]),

    op("reduce map", &[&[ints("dimensions")]]),
    op("reduce_window", &[&[ints("window_dimensions"), ints("window_strides").optional(),
        ints("base_dilations").optional(), ints("window_dilations").optional(), PADDING]]),
    op("select_and_scatter", &[&[ints("window_dimensions").optional(), ints("window_strides").optional(), PADDING]]),
    op("batch_norm_grad batch_norm_inference batch_norm_training",
        &[&[field("epsilon", Kind::F32), int("feature_index")]]),

    op("convolution", &[CONVOLUTION, &[PADDING], PRECISIONS]),
    revised("dynamic_conv", &[FIRST, Version(0, 20)], &[CONVOLUTION, &[PADDING.until(1)], PRECISIONS]),
    op("dot", &[PRECISIONS]),
    revised("dot_general", &[FIRST, Version(1, 6)], &[CONTRACTION, PRECISIONS]),
    op("einsum unary_einsum", &[&[field("einsum_config", Kind::Text).after("config")]]),
    op("fft", &[&[field("fft_type", Kind::Choice(&FFT_TYPE)).after("type"), ints("fft_length").after("length")]]),
    op("cholesky", &[&[flag("lower").after("lower")]]),
    op("triangular_solve", &[&[field("left_side", Kind::Bool), field("lower", Kind::Bool),
        field("unit_diagonal", Kind::Bool), field("transpose_a", Kind::Choice(&TRANSPOSE))]]),

    // StableHLO uses the `func` dialect for these two, but VHLO has its own.
    op("func", &[&[field("sym_name", Kind::Text), field("function_type", Kind::Other),
        field("sym_visibility", Kind::Text).optional(), other("arg_attrs"), other("res_attrs")]]),
    op("call", &[&[field("callee", Kind::Symbol)]]),
    revised("composite", &[Version(0, 19), Version(1, 14)], &[COMPOSITE]),
    revised("custom_call", &[FIRST, Version(1, 18)], &[CUSTOM_CALL]),
    op("get_tuple_element", &[&[field("index", Kind::I32)]]),

    revised("all_gather", &[FIRST, Version(1, 5)], &[&[int("all_gather_dim")], REPLICAS, GLOBAL_IDS]),
    revised("all_reduce", &[FIRST, Version(1, 5)], &[REPLICAS, GLOBAL_IDS]),
    revised("all_to_all", &[FIRST, Version(1, 5)],
        &[&[int("split_dimension"), int("concat_dimension"), int("split_count")], REPLICAS]),
    revised("collective_broadcast", &[Version(0, 16), Version(1, 20)], &[REPLICAS, &[DYNAMIC_ROOT.since(2)]]),
    revised("collective_reduce", &[Version(1, 19)], &[REPLICAS, GLOBAL_IDS, &[DYNAMIC_ROOT]]),
    op("collective_permute",
        &[&[field("source_target_pairs", Kind::Rows), int("channel_id").optional().within(IN_CHANNEL)]]),
    op("cross-replica-sum", &[&[field("replica_groups", Kind::Rows)]]),
    op("reduce_scatter", &[&[int("scatter_dimension")], REPLICAS, GLOBAL_IDS]),
    revised("send recv", &[FIRST, Version(1, 12)], &[TRANSFER]),
    op("infeed", &[&[field("infeed_config", Kind::Text).optional(), other("layout")]]),
    op("outfeed", &[&[field("outfeed_config", Kind::Text).optional()]]),
    revised("async_start async_done", &[Version(1, 15)], &[]),

    chlo("top_k topk", &[&[int("k").after("k"), flag("is_stable").after("is_stable").since(2)]]),
    chlo("constant_like", &[&[field("value", Kind::Other)]]),
    chlo("broadcast_compare", &[BROADCASTING, COMPARISON]),
    chlo("broadcast_add broadcast_and broadcast_atan2 broadcast_complex broadcast_divide broadcast_maximum \
        broadcast_minimum broadcast_multiply broadcast_next_after broadcast_or broadcast_polygamma broadcast_power \
        broadcast_remainder broadcast_shift_left broadcast_shift_right_arithmetic broadcast_shift_right_logical \
        broadcast_subtract broadcast_xor broadcast_zeta", &[BROADCASTING]),
];
