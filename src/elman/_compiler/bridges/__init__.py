"""Equations to PyTorch and ONNX, and their recurrent layers to equations."""
