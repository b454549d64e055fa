"""Everything that is read off the dependency graph: audit, gradient, order."""
