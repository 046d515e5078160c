//! Format-independent passes and rewrite rules.
