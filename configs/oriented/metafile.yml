Collections:
- Name: oriented
  README: configs/oriented/README.md
  Paper: Oriented R-CNN for Object Detection
Models:
- Name: oriented-rcnn_r50_dior
  In Collection: oriented
  Config: configs/oriented/oriented-rcnn_r50_dior.py
  Metadata:
    Training Data: DIOR-R
    Recorded Runs: 0
- Name: oriented-rcnn-mlff-igiou_r50_dior
  In Collection: oriented
  Config: configs/oriented/oriented-rcnn-mlff-igiou_r50_dior.py
  Metadata:
    Training Data: DIOR-R
    Recorded Runs: 0
- Name: oriented-rcnn_r50_dota
  In Collection: oriented
  Config: configs/oriented/oriented-rcnn_r50_dota.py
  Metadata:
    Training Data: DOTA
    Recorded Runs: 0
- Name: oriented-rcnn-mlff-igiou_r50_dota
  In Collection: oriented
  Config: configs/oriented/oriented-rcnn-mlff-igiou_r50_dota.py
  Metadata:
    Training Data: DOTA
    Recorded Runs: 0
- Name: oriented-cascade_convnext_hrsc
  In Collection: oriented
  Config: configs/oriented/oriented-cascade_convnext_hrsc.py
  Metadata:
    Training Data: HRSC2016
    Recorded Runs: 1
    Parameters: 18619512
  Results:
  - Task: Oriented Object Detection
    Dataset: HRSC2016
    Metrics:
      box AP: 73.8
      box AP50: 97.5
      box GIoU AP: 66.4
- Name: oriented-rcnn_r50_hrsc
  In Collection: oriented
  Config: configs/oriented/oriented-rcnn_r50_hrsc.py
  Metadata:
    Training Data: HRSC2016
    Recorded Runs: 0
- Name: oriented-rcnn-mlff-igiou_r50_hrsc
  In Collection: oriented
  Config: configs/oriented/oriented-rcnn-mlff-igiou_r50_hrsc.py
  Metadata:
    Training Data: HRSC2016
    Recorded Runs: 0
- Name: oriented-rcnn_small_hrsc
  In Collection: oriented
  Config: configs/oriented/oriented-rcnn_small_hrsc.py
  Metadata:
    Training Data: HRSC2016
    Recorded Runs: 3
    Parameters: 12295786
  Results:
  - Task: Oriented Object Detection
    Dataset: HRSC2016
    Metrics:
      box AP: 39.8
      box AP50: 73.1
      box GIoU AP: 28.3
- Name: oriented-rcnn-mlff-igiou_small_hrsc
  In Collection: oriented
  Config: configs/oriented/oriented-rcnn-mlff-igiou_small_hrsc.py
  Metadata:
    Training Data: HRSC2016
    Recorded Runs: 3
    Parameters: 14704234
  Results:
  - Task: Oriented Object Detection
    Dataset: HRSC2016
    Metrics:
      box AP: 36.4
      box AP50: 70.2
      box GIoU AP: 27.1
- Name: oriented-cascade_convnext_ssdd
  In Collection: oriented
  Config: configs/oriented/oriented-cascade_convnext_ssdd.py
  Metadata:
    Training Data: SSDD
    Recorded Runs: 1
    Parameters: 18619512
  Results:
  - Task: Oriented Object Detection
    Dataset: SSDD
    Metrics:
      box AP: 55.8
      box AP50: 96.4
      box GIoU AP: 36.9
