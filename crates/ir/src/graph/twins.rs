//! Finds signatures that compute the same, as the two that Keras exports do, so that work on them is done once.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Function, Graph, Node, Region, Value};
use crate::{Attr, Name, Op};

/// Comparing all pairs would be quadratic, and twins come among the first few.
const MAX_ORIGINALS: usize = 8;

/// A signature that has the inputs, the outputs and the body of an earlier one.
pub struct Twin {
    pub name: Name,
    pub original: Name,
}

impl Graph {
    /// The twins that `accept` agrees to, in the order of their functions.
    pub fn twins(&self, accept: impl Fn(&Twin) -> bool) -> Vec<Twin> {
        let (mut twins, mut originals) = (Vec::new(), Vec::<&Function>::new());
        for function in self.functions().iter().filter(|function| function.is_entry()) {
            let as_twin = |original: &&Function| {
                let twin = Twin { name: function.name.clone(), original: original.name.clone() };
                (accept(&twin) && Comparison::new(self).functions(original, function)).then_some(twin)
            };
            match originals.iter().take(MAX_ORIGINALS).find_map(as_twin) {
                Some(twin) => twins.push(twin),
                None => originals.push(function),
            }
        }
        twins
    }
}

/// Compares two functions node by node, and then the functions that they name.
struct Comparison<'g> {
    g: &'g Graph,
    /// The value on the left for each one on the right so far.
    values: FxHashMap<Value, Value>,
    /// The pairs of functions that are taken to be alike, and those among them that are still to be compared.
    assumed: FxHashSet<[&'g Name; 2]>,
    pending: Vec<[&'g Name; 2]>,
}

impl<'g> Comparison<'g> {
    fn new(g: &'g Graph) -> Self {
        Self { g, values: FxHashMap::default(), assumed: FxHashSet::default(), pending: Vec::new() }
    }

    fn functions(mut self, mut a: &'g Function, mut b: &'g Function) -> bool {
        // Each function has one counterpart in a twin, so more pairs than functions are not worth the time.
        while a.role == b.role
            && a.attributes == b.attributes
            && self.assumed.len() <= self.g.functions().len()
            && self.regions(a.body, b.body)
        {
            let Some(names) = self.pending.pop() else { return true };
            let [Ok(left), Ok(right)] = names.map(|name| self.g.function(name)) else { return false };
            (a, b) = (left, right);
        }
        false
    }

    fn regions(&mut self, a: Region, b: Region) -> bool {
        let g = self.g;
        // Regions of different lengths differ where the shorter one has its `Yield`.
        self.pair(g.arguments(a), g.arguments(b)) && g.nodes(a).zip(g.nodes(b)).all(|(a, b)| self.nodes(a, b))
    }

    fn nodes(&mut self, a: Node, b: Node) -> bool {
        let g = self.g;
        self.ops(g.op(a), g.op(b))
            && g.operands(a).iter().map(Some).eq(g.operands(b).iter().map(|operand| self.values.get(operand)))
            && g.regions(a).len() == g.regions(b).len()
            && g.regions(a).iter().zip(g.regions(b)).all(|(&a, &b)| self.regions(a, b))
            && self.pair(g.results(a), g.results(b))
    }

    /// Notes that values stand for each other, if their types allow it.
    fn pair(&mut self, a: &[Value], b: &[Value]) -> bool {
        self.values.extend(b.iter().copied().zip(a.iter().copied()));
        let is_alike = |(&a, &b)| {
            let (a, b) = (self.g.ty(a), self.g.ty(b));
            a == b || a.without_symbols() == b.without_symbols()
        };
        a.len() == b.len() && a.iter().zip(b).all(is_alike)
    }

    fn ops(&mut self, a: &'g Op, b: &'g Op) -> bool {
        let (Op::Foreign(a), Op::Foreign(b)) = (a, b) else { return a == b };
        let (left, right) = (a.attributes.iter(), b.attributes.iter());
        (&a.name, a.has_effect, left.len()) == (&b.name, b.has_effect, right.len())
            && left.zip(right).all(|(a, b)| a.0 == b.0 && self.attributes(&a.1, &b.1))
    }

    fn attributes(&mut self, a: &'g Attr, b: &'g Attr) -> bool {
        let (Attr::Symbol(a), Attr::Symbol(b)) = (a, b) else { return a == b };
        if a != b && self.assumed.insert([a, b]) {
            self.pending.push([a, b]);
        }
        true
    }
}
