//! How a file suits a target.

use std::fmt;

use itertools::Itertools;
use litemill_ir::printable;
use litemill_tflite::schema::BuiltinOperator;
use litemill_tflite::target::{Target, arena_bytes, micro};
use litemill_tflite::view::Tables;
use serde::Serialize;

/// What a target makes of a file. It prints as a few lines.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Fit {
    /// As `--target` names it.
    pub target: String,
    /// The delegate, or TFLite Micro.
    pub runtime: String,
    /// The operators that it does not take.
    pub misses: Vec<Miss>,
    /// For TFLite Micro, an estimate of the arena that the model needs.
    pub arena_bytes: Option<u64>,
    /// For TFLite Micro, the methods of `MicroMutableOpResolver` to call.
    pub registrations: Vec<String>,
}

/// An operator that a target does not take.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Miss {
    pub subgraph: usize,
    /// Its place among the subgraph's layers.
    pub position: usize,
    pub operator: String,
    pub is_custom: bool,
    pub name: String,
    pub reason: String,
}

impl Fit {
    pub fn new(tables: &Tables, target: Target) -> Self {
        let misses = target.misses(tables).into_iter().map(|miss| Miss {
            subgraph: miss.subgraph,
            position: miss.position,
            operator: miss.call.name(),
            is_custom: miss.call.builtin() == BuiltinOperator::CUSTOM,
            name: miss.call.layer().into(),
            reason: format!("{} {}", target.runtime(), miss.reason),
        });
        let is_micro = target == Target::Micro;
        let registrations = tables.all_calls().filter(|_| is_micro).filter_map(micro::registration);
        Self {
            target: target.to_string(),
            runtime: target.runtime().into(),
            misses: misses.collect(),
            arena_bytes: is_micro.then(|| arena_bytes(tables)),
            registrations: registrations.sorted().dedup().collect(),
        }
    }
}

impl fmt::Display for Fit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.misses.len() {
            0 => write!(f, "{} takes every operator", self.runtime)?,
            1 => write!(f, "1 operator misses {}:", self.runtime)?,
            count => write!(f, "{count} operators miss {}:", self.runtime)?,
        }
        let groups = self.misses.iter().into_group_map_by(|miss| (&miss.operator, &miss.reason));
        for ((operator, reason), group) in groups.into_iter().sorted_by_key(|(key, _)| *key) {
            let place = if group.len() > 1 { "first at" } else { "at" };
            write!(f, "\n  {} {}: {reason} ({place} {})", group.len(), printable(operator), printable(&group[0].name))?;
        }
        if let Some(bytes) = self.arena_bytes {
            write!(f, "\narena: about {bytes} bytes\nregister: {}", self.registrations.iter().format(", "))?;
        }
        Ok(())
    }
}
