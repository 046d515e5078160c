//! A table whose entries last as long as the region that made them.

use std::collections::hash_map::Entry;
use std::hash::Hash;

use rustc_hash::FxHashMap;

/// The first entry for a key stays until the scope that it was made in ends.
pub struct Scoped<K, V> {
    entries: FxHashMap<K, V>,
    order: Vec<K>,
}

impl<K, V> Default for Scoped<K, V> {
    fn default() -> Self {
        Self { entries: FxHashMap::default(), order: Vec::new() }
    }
}

impl<K: Hash + Eq + Clone, V: Copy> Scoped<K, V> {
    pub fn get(&self, key: &K) -> Option<V> {
        self.entries.get(key).copied()
    }

    /// The entry for `key`, which becomes `value` if there is none.
    pub fn first(&mut self, key: K, value: V) -> V {
        match self.entries.entry(key) {
            Entry::Occupied(entry) => *entry.get(),
            Entry::Vacant(entry) => {
                self.order.push(entry.key().clone());
                *entry.insert(value)
            }
        }
    }

    /// Starts a scope, which [`leave`](Self::leave) ends.
    pub fn enter(&self) -> usize {
        self.order.len()
    }

    pub fn leave(&mut self, scope: usize) {
        for key in self.order.drain(scope..) {
            self.entries.remove(&key);
        }
    }
}
