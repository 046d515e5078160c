//! How large an arena TFLite Micro needs: the tensors as its planner places them, and what it keeps for good.

use std::cmp::Reverse;

use itertools::Itertools;

use crate::lifetimes::{Lifetime, lifetimes};
use crate::schema::{BatchMatMulOptions, BuiltinOperator as B, Tensor, TensorType};
use crate::view::{Call, Tables};

const ALIGNMENT: u64 = 16;
// The sizes of its records with 64-bit pointers, which bound those with 32-bit ones.
const INTERPRETER_BYTES: u64 = 768;
const TENSOR_BYTES: u64 = 24;
const SIGNATURE_TENSOR_BYTES: u64 = 96;
const OPERATOR_BYTES: u64 = 64;
/// Placing tensors one by one takes quadratic time. Above this many, they are taken to leave no gaps.
const MAX_PLACED: usize = 4096;

/// An estimate in bytes, for the reference kernels.
pub fn arena_bytes(tables: &Tables) -> u64 {
    let subgraphs = &tables.model.subgraphs;
    let tensors = subgraphs.iter().flat_map(|subgraph| &subgraph.tensors);
    let tensors =
        tensors.map(|tensor| if tensor.is_variable { aligned(tensor.bytes()) } else { 0 }.saturating_add(TENSOR_BYTES));
    let operators = tables.all_calls().map(|call| kept_bytes(call).saturating_add(OPERATOR_BYTES));
    let signature = subgraphs.first().map_or(0, |main| main.inputs.len() + main.outputs.len()) as u64;
    let fixed = [INTERPRETER_BYTES, signature * SIGNATURE_TENSOR_BYTES, placed_bytes(timeline(tables))];
    aligned(tensors.chain(operators).chain(fixed).fold(0, u64::saturating_add))
}

fn aligned(bytes: u64) -> u64 {
    bytes.checked_next_multiple_of(ALIGNMENT).unwrap_or(u64::MAX)
}

/// What an operator's kernel allocates as it prepares: its options, its state, and any tables and copies.
fn kept_bytes(call: Call) -> u64 {
    let bytes = |slot| call.input(slot).map_or(0, Tensor::bytes);
    let channels = call.outputs().next().and_then(|output| output.shape.last()).map_or(0, |size| size.unsigned_abs());
    let rescaling = 2 * aligned(4 * u64::from(channels));
    let has_scales = call.input(1).and_then(|it| it.quantization.as_ref()).is_some_and(|it| it.scale.len() > 1);
    let is_int16 = call.input(0).is_some_and(|input| input.r#type == TensorType::INT16);
    match call.builtin() {
        B::CONV_2D | B::DEPTHWISE_CONV_2D | B::TRANSPOSE_CONV => 112 + rescaling,
        B::FULLY_CONNECTED => 96 + if has_scales { rescaling } else { 0 },
        B::UNIDIRECTIONAL_SEQUENCE_LSTM => 848,
        B::BATCH_MATMUL => {
            let options = BatchMatMulOptions::of(&call.operator.builtin_options);
            let copies = [(options.adj_x, 0), (!options.adj_y, 1)].into_iter().filter(|&(is_copied, _)| is_copied);
            copies.fold(112, |sum, (_, slot)| bytes(slot).saturating_add(64).saturating_add(sum))
        }
        B::SOFTMAX if is_int16 => 2160,
        B::ELU => 256,
        B::ASSIGN_VARIABLE => bytes(1),
        B::SOFTMAX | B::ADD | B::SUB | B::MEAN | B::SUM | B::AVERAGE_POOL_2D | B::MAX_POOL_2D | B::STRIDED_SLICE => 80,
        B::MUL | B::CONCATENATION | B::PAD | B::PADV2 | B::RESHAPE => 48,
        _ => 24,
    }
}

/// The memory that an operator needs only while it runs.
fn scratch_bytes(call: Call) -> u64 {
    let accumulators =
        || call.outputs().find(|output| output.is_quantized()).map_or(0, |it| it.bytes().saturating_mul(4));
    match call.builtin() {
        B::MEAN | B::SUM | B::TRANSPOSE_CONV => accumulators(),
        B::UNIDIRECTIONAL_SEQUENCE_LSTM => call.input(19).map_or(0, |cell| aligned(cell.bytes()).saturating_mul(4)),
        _ => 0,
    }
}

/// The lifetimes in all subgraphs on one clock, on which a callee's operators run within their caller's.
fn timeline(tables: &Tables) -> Vec<Lifetime> {
    let subgraphs = &tables.model.subgraphs;
    // For each subgraph, when each of its operators starts and ends.
    let mut spans: Vec<Option<Vec<(usize, usize)>>> = vec![None; subgraphs.len()];
    enum Step {
        Enter(usize),
        Start(usize, usize),
        End(usize, usize),
    }
    let (mut steps, mut all) = (Vec::from_iter((!subgraphs.is_empty()).then_some(Step::Enter(0))), Vec::new());
    for now in 0.. {
        match steps.pop() {
            Some(Step::Enter(index)) if spans[index].is_none() => {
                let count = subgraphs[index].operators.len();
                spans[index] = Some(vec![(now, now); count.max(1)]);
                steps.extend((0..count).rev().flat_map(|at| [Step::End(index, at), Step::Start(index, at)]));
            }
            Some(Step::Enter(_)) => {}
            Some(Step::Start(index, at)) => {
                let call = Call { tables, subgraph: &subgraphs[index], operator: &subgraphs[index].operators[at] };
                spans[index].iter_mut().for_each(|spans| spans[at].0 = now);
                all.push(Lifetime { bytes: scratch_bytes(call), first: now, last: now });
                steps.extend(call.callees().map(Step::Enter));
            }
            Some(Step::End(index, at)) => spans[index].iter_mut().for_each(|spans| spans[at].1 = now),
            None => break,
        }
    }
    for (subgraph, spans) in subgraphs.iter().zip(spans).filter_map(|(subgraph, spans)| Some((subgraph, spans?))) {
        let planned = lifetimes(tables, subgraph).filter(|(tensor, _)| !subgraph.tensors[*tensor].is_variable);
        all.extend(planned.map(|(_, it)| Lifetime { first: spans[it.first].0, last: spans[it.last].1, ..it }));
    }
    all
}

/// Puts each tensor, the largest first, into the lowest gap that is free throughout its life.
fn placed_bytes(mut lifetimes: Vec<Lifetime>) -> u64 {
    lifetimes.retain(|lifetime| lifetime.bytes > 0);
    if lifetimes.len() > MAX_PLACED {
        return crate::lifetimes::live_bytes(&lifetimes).into_iter().max().unwrap_or(0);
    }
    let mut placed: Vec<(u64, u64, Lifetime)> = Vec::new();
    for new in lifetimes.into_iter().rev().sorted_by_key(|lifetime| Reverse(aligned(lifetime.bytes))) {
        let (size, mut offset) = (aligned(new.bytes), 0_u64);
        for &(start, end, _) in placed.iter().filter(|(.., old)| old.first <= new.last && new.first <= old.last) {
            if start >= offset.saturating_add(size) {
                break;
            }
            offset = offset.max(end);
        }
        placed
            .insert(placed.partition_point(|&(start, ..)| start <= offset), (offset, offset.saturating_add(size), new));
    }
    placed.iter().map(|&(_, end, _)| end).max().unwrap_or(0)
}
