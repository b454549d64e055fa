"""From files and lists to sequences of symbols. Knows nothing of networks."""
