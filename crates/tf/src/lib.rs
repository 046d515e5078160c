//! Reads TensorFlow models and lowers them to core operators.
