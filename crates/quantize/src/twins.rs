//! Signatures that compute the same, as the two that Keras exports do, are calibrated and quantized once.

use litemill_ir::{Builder, Copier, Graph, Name, Result, Translate, Twin, Values};

use crate::data::Calls;
use crate::{OutputError, Report};

/// The signatures that have been set aside.
pub(crate) struct Twins(Vec<Twin>);

impl Twins {
    /// Empties each signature that has the body and the `samples` of an earlier one, and drops its samples.
    pub fn set_aside(graph: &mut Graph, samples: Option<&mut Vec<Calls>>) -> Result<Self> {
        let has_state = graph.all_nodes().into_iter().any(|node| graph.writes_state(node));
        let inputs = |name: &Name| samples.as_ref()?.iter().find(|it| it.signature == *name).map(|it| &it.inputs);
        let twins = graph.twins(|twin| !has_state && inputs(&twin.name) == inputs(&twin.original));
        for Twin { name: twin, .. } in &twins {
            let body = graph.function(twin)?.body;
            let empty = Builder::at_end(graph, body).new_region([], |_, _| Ok(Values::new()))?;
            graph.replace_body(twin, empty)?;
        }
        if let Some(samples) = samples {
            samples.retain(|calls| twins.iter().all(|twin| twin.name != calls.signature));
        }
        Ok(Self(twins))
    }

    /// Gives each twin a copy of its original's body, and of its figures.
    pub fn restore(self, graph: &mut Graph, mut report: Option<&mut Report>) -> Result<()> {
        for Twin { name: twin, original } in self.0 {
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
