"""Plumbing that every room uses: errors, options, files, processes, progress and plots."""
