"""What words and text share: sequences of symbols, and a model that predicts each next one."""
