Import:
- configs/ablation/metafile.yml
- configs/baselines/metafile.yml
- configs/demo/metafile.yml
- configs/ensemble/metafile.yml
- configs/oriented/metafile.yml
- configs/recipes/metafile.yml
