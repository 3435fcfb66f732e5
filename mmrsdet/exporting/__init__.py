"""Write a trained model for others: as one ONNX file, or as a folder for the Hugging Face hub."""
