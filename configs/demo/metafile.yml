Collections:
- Name: demo
  README: configs/demo/README.md
Models:
- Name: fpn-mlff-igiou_tiny_synthetic
  In Collection: demo
  Config: configs/demo/fpn-mlff-igiou_tiny_synthetic.py
  Metadata:
    Training Data: Drawn scenes
    Recorded Runs: 0
