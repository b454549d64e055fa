"""A network that brings its own loss and inputs: `elman.Trainer`, and the model that it gives."""
