//! Runs samples on all cores, and hands their results on in an order that does not depend on how many there are.

use litemill_ir::eval::{Interpreter, Observer};
use litemill_ir::{Error, Graph, Name, Result, Tensor};
use rayon::prelude::*;

use super::reach::Reach;
use crate::Progress;
use crate::data::Calls;

/// One sample of one signature.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Call {
    pub signature: usize,
    pub index: usize,
}

pub(crate) struct Runner<'a> {
    pub reach: Reach,
    /// The float graph, as far as it can be run.
    pub reference: Graph,
    samples: Vec<Calls>,
    /// Calls then run one after the other, in the order given.
    has_state: bool,
    progress: Progress<'a>,
}

/// An interpreter for each of `N` graphs.
pub(crate) struct Session<'a, const N: usize> {
    samples: &'a [Calls],
    interpreters: [Interpreter<'a>; N],
}

impl<const N: usize> Session<'_, N> {
    pub fn run(&mut self, graph: usize, call: Call, observer: &mut Observer) -> Result<Vec<Tensor>> {
        let Calls { signature, inputs, .. } = &self.samples[call.signature];
        let outputs = self.interpreters[graph].observe(signature, &inputs[call.index], observer);
        outputs.map_err(|error| error.context(format!("on calibration sample {}", call.index)))
    }
}

impl<'a> Runner<'a> {
    pub fn new(g: &Graph, samples: Vec<Calls>, progress: Progress<'a>) -> Self {
        let (reach, mut reference) = (Reach::of(g), g.clone());
        reach.cut(&mut reference, &Default::default());
        Self {
            reach,
            reference,
            samples,
            has_state: g.all_nodes().into_iter().any(|node| g.writes_state(node)),
            progress,
        }
    }

    pub fn has_state(&self) -> bool {
        self.has_state
    }

    pub fn signatures(&self) -> impl Iterator<Item = &Name> {
        self.samples.iter().map(|calls| &calls.signature)
    }

    /// How many samples the signature of `call` has.
    pub fn count(&self, call: Call) -> usize {
        self.samples[call.signature].inputs.len()
    }

    /// Up to `limit` calls of each signature. Unless the model has state, the signatures take turns, and any first part
    /// of the list is spread over all samples, since those often come sorted.
    pub fn calls(&self, limit: usize) -> Vec<Call> {
        let mut calls = Vec::new();
        for (signature, Calls { inputs, .. }) in self.samples.iter().enumerate() {
            let mut indices: Vec<usize> = (0..inputs.len()).collect();
            if !self.has_state {
                indices.sort_by_key(|index| index.reverse_bits());
            }
            calls.extend(indices.into_iter().take(limit).map(|index| Call { signature, index }).enumerate());
        }
        let given = |call: Call| self.has_state.then(|| self.samples[call.signature].turns[call.index]);
        calls.sort_by_key(|&(turn, call)| (given(call), turn));
        calls.into_iter().map(|(_, call)| call).collect()
    }

    /// Does `work` for each of `calls`, on any thread, and gives each result to `merge`, in order.
    pub fn for_each<T: Send, const N: usize>(
        &self,
        graphs: [&Graph; N],
        calls: &[Call],
        work: impl Fn(&mut Session<N>, Call) -> Result<T> + Sync,
        mut merge: impl FnMut(Call, T) -> Result<()>,
    ) -> Result<()> {
        let session = || Session { samples: &self.samples, interpreters: graphs.map(Interpreter::new) };
        let (mut lasting, mut done) = (self.has_state.then(session), 0);
        for wave in calls.chunks(2 * rayon::current_num_threads()) {
            if (self.progress)(done, calls.len()).is_break() {
                return Err(Error::new("the calibration was interrupted"));
            }
            let results: Vec<Result<T>> = match &mut lasting {
                Some(session) => wave.iter().map(|&call| work(session, call)).collect(),
                None => wave.par_iter().map(|&call| work(&mut session(), call)).collect(),
            };
            wave.iter().zip(results).try_for_each(|(&call, result)| merge(call, result?))?;
            done += wave.len();
        }
        Ok(())
    }
}
