"""Pixels to a mask, on ONNX Runtime."""
