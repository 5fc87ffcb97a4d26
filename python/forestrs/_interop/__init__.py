"""Models in and out: from scikit-learn, and to ONNX and Treelite."""
