//! Signatures that compute the same, as the two that Keras exports do, are calibrated and quantized once.

use litemill_ir::{Builder, Copier, Graph, Name, Region, Result, Translate, Value, Values};
use rustc_hash::FxHashMap;

use crate::data::Calls;
use crate::{OutputError, Report};

/// Each signature that has been set aside, with the one that stands for it.
pub(crate) struct Twins(Vec<(Name, Name)>);

impl Twins {
    /// Empties each signature that has the body and the `samples` of an earlier one, and drops its samples.
    pub fn set_aside(graph: &mut Graph, samples: Option<&mut Vec<Calls>>) -> Result<Self> {
        /// Comparing all pairs would be quadratic, and twins come among the first few.
        const MAX_ORIGINALS: usize = 8;
        let (mut twins, mut originals) = (Vec::new(), Vec::<(Name, Region)>::new());
        let has_state = graph.all_nodes().into_iter().any(|node| graph.writes_state(node));
        for function in graph.functions().iter().filter(|function| function.is_entry() && !has_state) {
            let inputs = |name: &Name| samples.as_ref()?.iter().find(|it| it.signature == *name).map(|it| &it.inputs);
            let is_original = |(name, body): &&(Name, Region)| {
                graph.function(name).is_ok_and(|original| original.role == function.role)
                    && are_alike(graph, *body, function.body, &mut FxHashMap::default())
                    && inputs(name) == inputs(&function.name)
            };
            match originals.iter().take(MAX_ORIGINALS).find(is_original) {
                Some((original, _)) => twins.push((function.name.clone(), original.clone())),
                None => originals.push((function.name.clone(), function.body)),
            }
        }
        for (twin, _) in &twins {
            let body = graph.function(twin)?.body;
            let empty = Builder::at_end(graph, body).new_region([], |_, _| Ok(Values::new()))?;
            graph.replace_body(twin, empty)?;
        }
        if let Some(samples) = samples {
            samples.retain(|calls| twins.iter().all(|(twin, _)| *twin != calls.signature));
        }
        Ok(Self(twins))
    }

    /// Gives each twin a copy of its original's body, and of its figures.
    pub fn restore(self, graph: &mut Graph, mut report: Option<&mut Report>) -> Result<()> {
        for (twin, original) in self.0 {
            let body = graph.function(&original)?.body;
            let copy = Copier::default().detached(graph, body)?;
            graph.replace_body(&twin, copy)?;
            if let Some(report) = &mut report {
                let figures = report.outputs.iter().filter(|output| *output.signature == *original);
                let copy = |output: &OutputError| OutputError { signature: twin.to_string(), ..output.clone() };
                report.outputs.extend(figures.map(copy).collect::<Vec<_>>());
            }
        }
        Ok(())
    }
}

/// Whether two regions compute the same, node by node. `pairs` has the value of `a` for each one of `b` so far.
fn are_alike(g: &Graph, a: Region, b: Region, pairs: &mut FxHashMap<Value, Value>) -> bool {
    pairs.extend(g.arguments(b).iter().copied().zip(g.arguments(a).iter().copied()));
    g.general_types(g.arguments(a)) == g.general_types(g.arguments(b))
        && g.nodes(a).count() == g.nodes(b).count()
        && g.nodes(a).zip(g.nodes(b)).all(|(a, b)| {
            pairs.extend(g.results(b).iter().copied().zip(g.results(a).iter().copied()));
            g.op(a) == g.op(b)
                && g.operands(a).iter().map(Some).eq(g.operands(b).iter().map(|operand| pairs.get(operand)))
                && g.regions(a).iter().zip(g.regions(b)).all(|(&a, &b)| are_alike(g, a, b, pairs))
        })
}
