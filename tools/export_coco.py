import sys

from mmrsdet.cli import main

if __name__ == "__main__":
    main(["export-coco", *sys.argv[1:]])
