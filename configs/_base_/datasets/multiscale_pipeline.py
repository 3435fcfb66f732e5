# Whole images, at 0.7 to 1.3 times the size at which they are tested.
multiscale_pipeline = [
    dict(type="LoadImageFromFile"),
    dict(type="LoadAnnotations"),
    dict(type="RandomResize", scale=(1333, 800), ratio_range=(0.7, 1.3), keep_ratio=True),
    dict(type="RandomQuarterTurn"),
    dict(type="PackDetInputs"),
]
