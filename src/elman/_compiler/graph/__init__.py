"""Analyses and passes over the dependency graph: the audit, gradients and scheduling."""
