Collections:
- Name: recipes
  README: configs/recipes/README.md
Models:
- Name: own_data
  In Collection: recipes
  Config: configs/recipes/own_data.py
  Metadata:
    Training Data: Your own
    Recorded Runs: 0
- Name: cascade-mlff-igiou_convnext_dior
  In Collection: recipes
  Config: configs/recipes/cascade-mlff-igiou_convnext_dior.py
  Metadata:
    Training Data: DIOR
    Recorded Runs: 0
- Name: cascade-mlff-igiou_convnext_nwpu
  In Collection: recipes
  Config: configs/recipes/cascade-mlff-igiou_convnext_nwpu.py
  Metadata:
    Training Data: NWPU VHR-10
    Recorded Runs: 1
    Parameters: 43037148
  Results:
  - Task: Object Detection
    Dataset: NWPU VHR-10
    Metrics:
      box AP: 58.6
      box AP50: 90.1
      box GIoU AP: 57.8
- Name: cascade-mlff-igiou-refined_convnext_nwpu
  In Collection: recipes
  Config: configs/recipes/cascade-mlff-igiou-refined_convnext_nwpu.py
  Metadata:
    Training Data: NWPU VHR-10
    Recorded Runs: 1
    Parameters: 43037148
  Results:
  - Task: Object Detection
    Dataset: NWPU VHR-10
    Metrics:
      box AP: 58.9
      box AP50: 89.8
      box GIoU AP: 58.2
- Name: cascade-mlff-igiou_convnext_rsod
  In Collection: recipes
  Config: configs/recipes/cascade-mlff-igiou_convnext_rsod.py
  Metadata:
    Training Data: RSOD
    Recorded Runs: 0
