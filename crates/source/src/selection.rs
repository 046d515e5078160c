/// Which part of a model to read. Whatever is left empty takes its default.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Selection {
    /// Names of a signature's inputs or of the graph's tensors (`node` or `node:1`), in the order wanted.
    pub inputs: Vec<String>,
    /// Likewise for the outputs.
    pub outputs: Vec<String>,
    /// The shapes of inputs, by name, with `None` for a size that stays open.
    pub shapes: Vec<(String, Vec<Option<usize>>)>,
    /// The keys of a SavedModel's signatures; all by default.
    pub signatures: Vec<String>,
    /// The tags of a SavedModel's graph; `serve` by default.
    pub tags: Vec<String>,
}
