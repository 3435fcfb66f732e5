Collections:
- Name: ensemble
  README: configs/ensemble/README.md
  Paper: Weighted Ensemble Object Detection with Optimized Coefficients for Remote
    Sensing Images
Models:
- Name: ensemble_r50_dior
  In Collection: ensemble
  Config: configs/ensemble/ensemble_r50_dior.py
  Metadata:
    Training Data: DIOR
    Recorded Runs: 0
- Name: improved-frcnn_r50_dior
  In Collection: ensemble
  Config: configs/ensemble/improved-frcnn_r50_dior.py
  Metadata:
    Training Data: DIOR
    Recorded Runs: 0
- Name: retinanet_r50_dior
  In Collection: ensemble
  Config: configs/ensemble/retinanet_r50_dior.py
  Metadata:
    Training Data: DIOR
    Recorded Runs: 0
- Name: ssd_r50_dior
  In Collection: ensemble
  Config: configs/ensemble/ssd_r50_dior.py
  Metadata:
    Training Data: DIOR
    Recorded Runs: 0
- Name: ensemble_r50_nwpu
  In Collection: ensemble
  Config: configs/ensemble/ensemble_r50_nwpu.py
  Metadata:
    Training Data: NWPU VHR-10
    Recorded Runs: 0
- Name: improved-frcnn_r50_nwpu
  In Collection: ensemble
  Config: configs/ensemble/improved-frcnn_r50_nwpu.py
  Metadata:
    Training Data: NWPU VHR-10
    Recorded Runs: 0
- Name: retinanet_r50_nwpu
  In Collection: ensemble
  Config: configs/ensemble/retinanet_r50_nwpu.py
  Metadata:
    Training Data: NWPU VHR-10
    Recorded Runs: 0
- Name: ssd_r50_nwpu
  In Collection: ensemble
  Config: configs/ensemble/ssd_r50_nwpu.py
  Metadata:
    Training Data: NWPU VHR-10
    Recorded Runs: 0
- Name: ensemble_small_nwpu
  In Collection: ensemble
  Config: configs/ensemble/ensemble_small_nwpu.py
  Metadata:
    Training Data: NWPU VHR-10
    Recorded Runs: 0
- Name: improved-frcnn_small_nwpu
  In Collection: ensemble
  Config: configs/ensemble/improved-frcnn_small_nwpu.py
  Metadata:
    Training Data: NWPU VHR-10
    Recorded Runs: 0
- Name: joint_small_nwpu
  In Collection: ensemble
  Config: configs/ensemble/joint_small_nwpu.py
  Metadata:
    Training Data: NWPU VHR-10
    Recorded Runs: 0
- Name: retinanet_small_nwpu
  In Collection: ensemble
  Config: configs/ensemble/retinanet_small_nwpu.py
  Metadata:
    Training Data: NWPU VHR-10
    Recorded Runs: 0
- Name: ssd_small_nwpu
  In Collection: ensemble
  Config: configs/ensemble/ssd_small_nwpu.py
  Metadata:
    Training Data: NWPU VHR-10
    Recorded Runs: 0
- Name: ensemble_r50_rsod
  In Collection: ensemble
  Config: configs/ensemble/ensemble_r50_rsod.py
  Metadata:
    Training Data: RSOD
    Recorded Runs: 0
- Name: improved-frcnn_r50_rsod
  In Collection: ensemble
  Config: configs/ensemble/improved-frcnn_r50_rsod.py
  Metadata:
    Training Data: RSOD
    Recorded Runs: 0
- Name: retinanet_r50_rsod
  In Collection: ensemble
  Config: configs/ensemble/retinanet_r50_rsod.py
  Metadata:
    Training Data: RSOD
    Recorded Runs: 0
- Name: ssd_r50_rsod
  In Collection: ensemble
  Config: configs/ensemble/ssd_r50_rsod.py
  Metadata:
    Training Data: RSOD
    Recorded Runs: 0
