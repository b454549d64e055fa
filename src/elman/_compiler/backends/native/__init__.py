"""The native back end: `plan` decides loops and memory, `emit` writes LLVM, `jit` loads it."""
