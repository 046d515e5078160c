//! The file's buffers: each distinct constant once, whichever subgraphs use it.

use std::hash::{Hash, Hasher};

use litemill_ir::{DType, Error, Graph, Op, Result, Tensor, Value};
use litemill_stream::{Payload, chunks};
use rustc_hash::FxHashMap;

/// A tensor's bytes as a key. Comparing two leaves neither in memory.
struct Content(Tensor);

impl Content {
    fn of(tensor: &Tensor) -> Result<Self> {
        Ok(Self(match tensor.dtype() {
            DType::Str => Tensor::vector(string_buffer(tensor)?),
            _ => tensor.reinterpreted(DType::U8, &[tensor.bytes().len()])?,
        }))
    }
}

impl Hash for Content {
    fn hash<H: Hasher>(&self, state: &mut H) {
        // Tensors that begin alike, such as masks, are told apart by their ends, so that few are compared in full.
        const END_BYTES: usize = 64;
        self.0.hash(state);
        self.0.bytes().rchunks(END_BYTES).next().hash(state);
    }
}

impl PartialEq for Content {
    fn eq(&self, other: &Self) -> bool {
        let is_equal = |(ours, theirs): (Tensor, Tensor)| {
            let is_equal = ours == theirs;
            if self.0.len() > ours.len() {
                ours.release();
                theirs.release();
            }
            is_equal
        };
        self.0.len() == other.0.len() && chunks(&self.0).zip(chunks(&other.0)).all(is_equal)
    }
}

impl Eq for Content {}

/// The count, then where each string starts and the last one ends, then their bytes.
pub(crate) fn string_buffer(tensor: &Tensor) -> Result<Vec<u8>> {
    let strings = tensor.strings()?;
    let mut numbers = vec![strings.len(), size_of::<i32>() * (strings.len() + 2)];
    for string in strings {
        numbers.push(numbers[numbers.len() - 1] + string.len());
    }
    let mut buffer = Vec::new();
    for number in numbers {
        let number = i32::try_from(number).map_err(|_| Error::new("a tensor of strings holds at most 2 GiB"))?;
        buffer.extend(number.to_le_bytes());
    }
    strings.iter().for_each(|string| buffer.extend_from_slice(string));
    Ok(buffer)
}

/// How a constant is made. Its parts go by their numbers, so equal recipes mean equal results.
#[derive(PartialEq, Eq, Hash)]
enum Recipe {
    Given(Content, DType, Vec<usize>),
    Computed { op: Op, operands: Vec<usize>, result: usize },
}

#[derive(PartialEq, Eq, Hash)]
enum Key {
    Content(Content),
    Recipe(usize),
    Nibbles(usize),
}

#[derive(Default)]
pub(super) struct Constants {
    pub payloads: Vec<Payload>,
    buffers: FxHashMap<Key, u32>,
    recipes: FxHashMap<Recipe, usize>,
    recipe_of: FxHashMap<Value, usize>,
}

impl Constants {
    /// The number of the buffer that holds `tensor`.
    pub fn buffer_of_tensor(&mut self, tensor: &Tensor) -> Result<u32> {
        let content = Content::of(tensor)?;
        let payload = Payload::Ready(content.0.clone());
        Ok(self.buffer(Key::Content(content), payload))
    }

    /// The number of the buffer that holds the constant `value`.
    pub fn buffer_of_value(&mut self, g: &Graph, mut value: Value) -> Result<u32> {
        while let Some(node) = g.node_of(value).filter(|&node| g.kind(node).is_reshape()) {
            value = g.operands(node)[0];
        }
        match g.ty(value).byte_count() {
            Some(size) if g.constant(value).is_none() && g.dtype(value) != DType::Str => {
                let key = Key::Recipe(self.recipe(g, value)?);
                Ok(self.buffer(key, Payload::Deferred { value, size: size as u64 }))
            }
            _ => self.buffer_of_tensor(&g.evaluate(value)?),
        }
    }

    /// The number of the buffer that holds the constant `value` as int4.
    pub fn buffer_of_nibbles(&mut self, g: &Graph, value: Value) -> Result<u32> {
        let (key, size) = (Key::Nibbles(self.recipe(g, value)?), g.ty(value).byte_count().unwrap_or(0).div_ceil(2));
        Ok(self.buffer(key, Payload::Nibbles { value, size: size as u64 }))
    }

    fn buffer(&mut self, key: Key, payload: Payload) -> u32 {
        *self.buffers.entry(key).or_insert_with(|| {
            self.payloads.push(payload);
            self.payloads.len() as u32
        })
    }

    fn recipe(&mut self, g: &Graph, root: Value) -> Result<usize> {
        let mut pending = vec![root];
        while let Some(&value) = pending.last() {
            if self.recipe_of.contains_key(&value) {
                pending.pop();
                continue;
            }
            let litemill_ir::Definition::Result(node, result) = g.definition(value) else {
                return Err(Error::new("a constant depends on an argument"));
            };
            let operands = g.operands(node);
            let Some(numbers) = operands.iter().map(|operand| self.recipe_of.get(operand).copied()).collect() else {
                pending.extend(operands);
                continue;
            };
            let recipe = match g.constant(value) {
                Some(tensor) => Recipe::Given(Content::of(tensor)?, tensor.dtype(), tensor.shape().to_vec()),
                None => Recipe::Computed { op: g.op(node).clone(), operands: numbers, result },
            };
            let next = self.recipes.len();
            self.recipe_of.insert(value, *self.recipes.entry(recipe).or_insert(next));
        }
        Ok(self.recipe_of[&root])
    }
}
