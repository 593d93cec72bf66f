"""Prediction, neighbours and ONNX."""
