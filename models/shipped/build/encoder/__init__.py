"""Fine-tuning the encoder of the deep model. This needs torch, transformers and onnx."""
