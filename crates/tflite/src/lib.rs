//! Legalises core operators for LiteRT and writes .tflite files.
